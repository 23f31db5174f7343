import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isPattern } from '../../../streams/declaring.ts';
import { type Envelope, MAX_EVENT_BYTES } from '../../../streams/envelope.ts';
import type { EventType } from '../../../streams/event.ts';
import { writeCaller } from '../../runtime/api/caller.ts';
import { systemClock } from '../../runtime/api/clock.ts';
import { isUnavailable, Rejection, Unavailable } from '../../runtime/api/errors.ts';
import { nextTraceparent } from '../../runtime/api/telemetry.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import type { CallOptions } from '../../runtime/processing/calls.ts';
import { assertIdempotencyKey, fingerprintsOf } from '../../runtime/processing/idempotency.ts';
import { keyIn } from '../../runtime/processing/incoming.ts';
import { eventLimit, exceeds } from '../../runtime/processing/outgoing.ts';
import { envelopeOf, parse } from './envelope.ts';

const SOURCE = '/client';
const RETRY_MS = 200;

/** Readers drop an event whose id they have seen. The data is part of it, so that a reused key never drops new data. */
function idFor(type: string, data: unknown, { caller, idempotencyKey }: CallOptions): string {
  if (idempotencyKey === undefined) return systemClock.newId();
  assertIdempotencyKey(idempotencyKey);
  const named = [writeCaller(caller), idempotencyKey, fingerprintsOf(type, { sent: data, read: undefined })];
  return createHash('sha256').update(JSON.stringify(named)).digest('hex').slice(0, 32);
}

/** Puts an event on its stream. Every attempt has the same id, so it takes effect once. */
export async function publishEvent(
  bus: Bus,
  event: EventType,
  checkedData: () => unknown,
  options: CallOptions & { timeout: number },
): Promise<Envelope> {
  const { type, version = 1 } = event;
  if (!event.external) throw new Rejection(`${type} is not marked as "external", so only a service may emit it`);
  if (isPattern(type)) throw new Rejection(`${type} is a pattern, and not the type of one event`);
  const data = checkedData();
  const id = idFor(type, data, options);
  const body = JSON.stringify({
    specversion: '1.0',
    id,
    source: SOURCE,
    type,
    subject: keyIn(event, data) || id,
    time: new Date().toISOString(),
    datacontenttype: 'application/json',
    traceparent: options.traceparent ?? nextTraceparent(undefined, id),
    schemaversion: version,
    calledby: writeCaller(options.caller),
    data,
  } satisfies Partial<Envelope>);
  const limit = eventLimit({ maxPayload: bus.server?.maxPayload ?? MAX_EVENT_BYTES });
  if (exceeds(body, limit)) {
    throw new Rejection(`${type} is larger than the limit of ${limit} bytes for an event`, { code: 'too_large' });
  }
  for (const deadline = Date.now() + options.timeout; ; await sleep(RETRY_MS)) {
    try {
      await bus.publish([{ subject: type, id, body }]);
      return envelopeOf(parse(type, event, Buffer.from(body)), data);
    } catch (error) {
      if (!isUnavailable(error)) throw error;
      if (Date.now() + RETRY_MS < deadline) continue;
      throw new Unavailable(
        `${type} is not known to be stored: ${error.message}. Once the broker and a service that hears the event ` +
          'have started, publish it again, with the same idempotency key if it had one',
      );
    }
  }
}
