import { z } from 'zod';
import type { Reader } from '../api/context.ts';
import { messageOf } from '../api/errors.ts';
import { validate } from '../api/json.ts';
import type { Health, Service } from '../api/service.ts';

const MAX_ATTENTION = 20;
const MAX_SENTENCE_LENGTH = 1000;

const gauge = z.object({
  name: z.string().regex(/^[a-z][a-z0-9_]{0,63}$/, 'use up to 64 of a-z, 0-9 and "_", starting with a letter'),
  help: z.string().min(1).max(200),
  value: z.number(),
});

const health = z.strictObject({
  attention: z.array(z.string()).default([]),
  gauges: z
    .array(gauge)
    .max(100)
    .refine((gauges) => new Set(gauges.map(({ name }) => name)).size === gauges.length, 'two have the same name')
    .default([]),
});

/** What a service's `health` reports, cut to a size that fits a status. A mistake in it needs attention itself. */
export function ownHealth(service: Service, db: Reader): Required<Health> {
  try {
    const reported = service.health?.(db) ?? {};
    if (reported instanceof Promise) {
      reported.catch(() => {});
      throw new Error('the function must not be async');
    }
    const { attention, gauges } = validate(health, reported);
    const shown = attention.slice(0, MAX_ATTENTION).map((sentence) => sentence.slice(0, MAX_SENTENCE_LENGTH));
    const more = attention.length - shown.length;
    return { attention: more > 0 ? [...shown, `${service.name} reports ${more} more`] : shown, gauges };
  } catch (error) {
    return { attention: [`${service.name} cannot report its health: ${messageOf(error)}`], gauges: [] };
  }
}
