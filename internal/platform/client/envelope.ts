import type { Envelope } from '../../../streams/envelope.ts';
import type { DataOf, EventType } from '../../../streams/event.ts';
import { systemClock } from '../../runtime/api/clock.ts';
import type { HeaderReader } from '../../runtime/api/cloud-event.ts';
import { type ParsedMessage, read } from '../../runtime/processing/incoming.ts';

/** A union of envelopes, which their `type` tells apart. */
export type EnvelopeOf<Event> = Event extends EventType<infer Type> ? Envelope<DataOf<Event>> & { type: Type } : never;

/** Reads a message as a service would. */
export const parse = (subject: string, event: EventType, bytes: Uint8Array, header?: HeaderReader): ParsedMessage =>
  read(subject, event, bytes, { id: systemClock.newId(), time: Date.now(), header });

/** Fills in what an outside publisher has left out. */
export function envelopeOf({ metadata, envelope }: ParsedMessage, data: unknown): Envelope {
  const {
    id,
    source,
    type,
    subject,
    correlationid,
    causationid = '',
    traceparent = '',
    schemaversion,
    depth,
  } = metadata;
  const time = new Date(metadata.time).toISOString();
  const attributes = { id, source, type, subject, time, correlationid, causationid, traceparent, schemaversion, depth };
  return { specversion: '1.0', datacontenttype: 'application/json', ...Object(envelope), ...attributes, data };
}
