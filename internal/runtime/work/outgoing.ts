import { type Envelope, MAX_CHAIN_DEPTH, MAX_EVENT_BYTES, sourceOf } from '../../../streams/envelope.ts';
import type { EventType } from '../../../streams/event.ts';
import type { Heard } from '../context.ts';
import { Rejection } from '../errors.ts';
import type { Effects } from '../handlers.ts';
import { nextTraceparent, type Span } from '../telemetry.ts';
import type { Workplace } from './workplace.ts';

export type Cause = Pick<Heard, 'id' | 'type' | 'time' | 'correlationid' | 'traceparent' | 'depth' | 'chain'>;

export function assertEmits(handler: Effects, event: EventType): void {
  if (handler.emits?.some(({ type }) => type === event.type)) return;
  if (typeof event === 'string') throw new Error(`emit takes what defineEvent returns, and not the string "${event}"`);
  throw new Error(`the handler emits ${event.type}, which it does not declare`);
}

/** Inside a transaction: wraps the data in its envelope and adds it to the outbox. */
export function recordEvent(place: Workplace, event: EventType, data: unknown, key: string, cause: Cause, span?: Span) {
  const id = place.clock.newId();
  const time = place.clock.now();
  const envelope: Envelope = {
    specversion: '1.0',
    id,
    source: sourceOf(place.service.name),
    type: event.type,
    subject: key || cause.correlationid || id,
    time: isoTime(time),
    datacontenttype: 'application/json',
    correlationid: cause.correlationid || key || id,
    causationid: cause.id,
    traceparent: span?.traceparent ?? nextTraceparent(cause.traceparent, id),
    schemaversion: event.version ?? 1,
    depth: cause.depth + 1,
    chain: cause.depth < MAX_CHAIN_DEPTH / 2 ? undefined : `${cause.chain ?? '…'} > ${cause.type}`,
    data,
  };
  const body = JSON.stringify(envelope);
  if (body.length * 3 > MAX_EVENT_BYTES && Buffer.byteLength(body) > MAX_EVENT_BYTES) {
    throw new Rejection(`${event.type} would be larger than the limit of ${MAX_EVENT_BYTES} bytes for an event`);
  }
  place.store.outbox.add(id, event.type, envelope.subject, time, body);
}

let lastTime = 0;
let lastIso = '';

function isoTime(time: number): string {
  if (time !== lastTime) lastIso = new Date(time).toISOString();
  lastTime = time;
  return lastIso;
}
