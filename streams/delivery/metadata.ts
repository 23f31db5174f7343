// The owner's own JSON object on a booking. It is passed on as it is: a zod record would drop a key named `__proto__`.
import { z } from 'zod';
import { field, refuse } from '../coercion.ts';

const MAX_BYTES = 4096;
/** Leaves room, within the depth that a message may have, for the events and answers that carry it. */
const MAX_DEPTH = 20;

export type Metadata = Record<string, unknown>;

const isObject = (value: unknown): value is Metadata =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const description = `The owner's own JSON object, of up to ${MAX_BYTES} bytes`;

export const metadata = z
  .unknown()
  .refine(isObject, 'must be a JSON object')
  .meta({ type: 'object', additionalProperties: true, description }) as z.ZodType<Metadata>;

function assertKeepable(value: unknown, depthLeft: number): void {
  if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    refuse('has a number that is too large to keep exactly; send it as a string');
  }
  if (typeof value !== 'object' || value === null) return;
  if (depthLeft === 0) refuse(`is nested more than ${MAX_DEPTH} levels deep`);
  for (const inner of Object.values(value)) assertKeepable(inner, depthLeft - 1);
}

export const givenMetadata = field({ type: ['object', 'null'], additionalProperties: true, description }, (value) => {
  if (value == null) return undefined;
  if (!isObject(value)) return refuse('must be a JSON object');
  assertKeepable(value, MAX_DEPTH);
  const bytes = new TextEncoder().encode(JSON.stringify(value)).length;
  return bytes <= MAX_BYTES ? value : refuse(`is ${bytes} bytes as JSON, and may be ${MAX_BYTES}`);
});
