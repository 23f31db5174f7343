import { createHash } from 'node:crypto';
import { isServiceSource, MAX_CHAIN_DEPTH } from '../../../streams/envelope.ts';
import type { EventType } from '../../../streams/event.ts';
import { readCaller } from '../api/caller.ts';
import { type HeaderReader, idempotencyKeyOf, readMessage, salvageIdentity } from '../api/cloud-event.ts';
import type { EventMetadata } from '../api/context.ts';
import { messageOf, Rejection } from '../api/errors.ts';
import { validate } from '../api/json.ts';
import { validTraceparent } from '../api/telemetry.ts';

/** A message as far as it could be read. One that could not still needs an id, to become a single dead letter. */
export interface ParsedMessage {
  metadata: EventMetadata;
  data: unknown;
  envelope?: unknown;
  unreadable?: unknown;
}

/** What stands in for the envelope of a bare message. */
export interface FallbackMetadata {
  readonly id: string;
  readonly time: number;
  readonly traceparent?: string | undefined;
  readonly header?: HeaderReader | undefined;
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null;

/** A longer key is cut to this. */
export const MAX_KEY_LENGTH = 512;

export function keyIn(event: EventType | undefined, data: unknown): string | undefined {
  const key = event?.key && isRecord(data) ? data[event.key] : undefined;
  return typeof key === 'string' || typeof key === 'number' ? String(key).slice(0, MAX_KEY_LENGTH) : undefined;
}

const NO_SOURCE = '/outside';

/** The id by which repeats are recognised. Another publisher's ids are unique only within its source. */
export const identityOf = (metadata: EventMetadata): string =>
  isServiceSource(metadata.source) || metadata.source === NO_SOURCE ? metadata.id : `${metadata.source} ${metadata.id}`;

/** Unique to the event, and fit for a header. For a service's event it is the event's id. */
export function idempotencyKeyFor(event: EventMetadata): string {
  const identity = identityOf(event);
  return /^[\x21-\x7e]{1,255}$/.test(identity) ? identity : createHash('sha256').update(identity).digest('hex');
}

/** For whatever starts a history without an envelope: a bare message, a command, a timer. */
export const metadataWithoutEnvelope = (
  type: string,
  key: string,
  { id, time, traceparent }: FallbackMetadata,
): EventMetadata => ({
  id,
  type,
  source: NO_SOURCE,
  subject: key,
  time,
  correlationid: key,
  causationid: undefined,
  traceparent: validTraceparent(traceparent),
  schemaversion: 1,
  depth: 0,
  chain: undefined,
  loop: undefined,
});

function answeredIn(attribute: string): EventMetadata['answers'] {
  const [type = '', ...id] = attribute.split(' ');
  return { type, id: id.join(' ') };
}

/** Takes a CloudEvent, or the bare data that `nats pub` sends. */
export function read(
  type: string,
  event: EventType | undefined,
  bytes: Uint8Array,
  fallback: FallbackMetadata,
): ParsedMessage {
  const { header = () => undefined } = fallback;
  try {
    const message = readMessage(bytes, header);
    const envelope = message.event;
    if (!envelope) {
      const metadata = metadataWithoutEnvelope(type, keyIn(event, message.data) ?? '', fallback);
      const idempotencyKey = idempotencyKeyOf(message, header);
      return { metadata: { ...metadata, schemaversion: event?.version ?? 1, idempotencyKey }, data: message.data };
    }
    const source = envelope.source ?? NO_SOURCE;
    const subject = keyIn(event, envelope.data) ?? envelope.subject ?? '';
    const metadata: EventMetadata = {
      id: envelope.id,
      type,
      source,
      subject,
      time: Date.parse(envelope.time ?? '') || fallback.time,
      correlationid: envelope.correlationid ?? subject,
      causationid: envelope.causationid ?? undefined,
      traceparent: validTraceparent(envelope.traceparent ?? header('traceparent')),
      schemaversion: envelope.schemaversion ?? 1,
      depth: envelope.depth ?? 0,
      chain: envelope.chain ?? undefined,
      loop: envelope.loop ?? undefined,
      idempotencyKey: isServiceSource(source) ? undefined : idempotencyKeyOf(message, header),
    };
    if (envelope.answers) metadata.answers = answeredIn(envelope.answers);
    if (envelope.calledby !== undefined) metadata.caller = readCaller(envelope.calledby);
    return { metadata, data: message.data, envelope: message.envelope };
  } catch (unreadable) {
    const message = salvageIdentity(bytes, header);
    const { id = fallback.id, source } = message.event ?? {};
    const named = { id, source: source ?? NO_SOURCE, idempotencyKey: idempotencyKeyOf(message, header) };
    const metadata = { ...metadataWithoutEnvelope(type, '', fallback), ...named };
    return { metadata, data: undefined, unreadable };
  }
}

/** The data as the handler knows it today. Throws a `Rejection` for anything that a retry would not fix. */
export function dataFor(event: EventType, { metadata, data, envelope, unreadable }: ParsedMessage): unknown {
  if (unreadable) throw unreadable;
  if (metadata.depth > MAX_CHAIN_DEPTH) {
    throw new Rejection(
      `more than ${MAX_CHAIN_DEPTH} events in a chain, which looks like a loop: ${metadata.chain} > ${metadata.type}`,
    );
  }
  if (event.opaque) return { data, envelope };
  const current = event.version ?? 1;
  try {
    let upgraded = data;
    for (let version = metadata.schemaversion; version < current; version++) {
      const upgrade = event.upgrades?.[version];
      if (upgrade && isRecord(upgraded)) upgraded = upgrade(upgraded);
    }
    if (metadata.schemaversion <= current) return validate(event.data, upgraded);
  } catch (error) {
    throw new Rejection(messageOf(error));
  }
  throw new Rejection(
    `schema version ${metadata.schemaversion} is newer than this service's ${current}: upgrade the service, then replay`,
  );
}
