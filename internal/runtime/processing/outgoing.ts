import { type Envelope, MAX_EVENT_BYTES, sourceOf } from '../../../streams/envelope.ts';
import type { EventType } from '../../../streams/event.ts';
import { writeCaller } from '../api/caller.ts';
import type { EmitOptions, EventMetadata } from '../api/context.ts';
import { encode, handlerFault } from '../api/encode.ts';
import { Rejection } from '../api/errors.ts';
import type { Effects } from '../api/handlers.ts';
import { nextTraceparent, type Span } from '../api/telemetry.ts';
import type { NewRow } from '../store/outbox.ts';
import type { Dependencies } from './dependencies.ts';
import { derivedId, stablePartOf } from './identity.ts';
import { keyIn } from './incoming.ts';

export type EmitDependencies = Pick<Dependencies, 'service' | 'clock' | 'loops' | 'maxPayload'>;

export type Cause = Pick<
  EventMetadata,
  'id' | 'type' | 'correlationid' | 'traceparent' | 'depth' | 'chain' | 'loop' | 'caller'
>;

/** The broker's limit includes headers. */
const HEADER_ROOM = 256;

export const eventLimit = ({ maxPayload }: Pick<Dependencies, 'maxPayload'>): number =>
  Math.min(MAX_EVENT_BYTES, maxPayload - HEADER_ROOM);

export const exceeds = (body: string, limit: number): boolean =>
  body.length * 3 > limit && Buffer.byteLength(body) > limit;

interface Emitted {
  row: NewRow;
  data: unknown;
  /** What its id is derived from. Absent if the handler has given it an identity. */
  origin?: { cause: string; name: string };
}

/** Turns what one run of a handler emits into outbox rows. It is the same for every kind of handler. */
export class Emissions {
  /** That of the message or timer being handled. */
  readonly identity: string;
  /** Ids that the handler has made in this run. They may differ next time, so they do not tell events apart. */
  readonly madeIds = new Set<string>();
  readonly #deps: EmitDependencies;
  readonly #handler: Effects;
  readonly #metadata: EventMetadata;
  readonly #span: Span | undefined;
  readonly #causeOf: (key: string) => Cause;
  readonly #startedAt: number;
  readonly #emitted: Emitted[] = [];
  #join: { identity: string; except: string[] } | undefined;

  constructor(
    deps: EmitDependencies,
    handler: Effects,
    { metadata, identity }: { metadata: EventMetadata; identity: string },
    now: number,
    span: Span | undefined,
    causeOf: (key: string) => Cause = () => metadata,
  ) {
    this.identity = identity;
    this.#deps = deps;
    this.#handler = handler;
    this.#metadata = metadata;
    this.#span = span;
    this.#causeOf = causeOf;
    this.#startedAt = now;
  }

  /** What follows comes of the join, but for the types that its other parts have emitted without it. */
  completeJoin(identity: string, except: string[]): void {
    this.#join = { identity, except };
  }

  /** The identity of the cause of an event or a timer with this name. */
  identityOf(name: string): string {
    return this.#join && !this.#join.except.includes(name) ? this.#join.identity : this.identity;
  }

  /** Throws if the event is undeclared, too large, or does not fit its schema. */
  add(event: EventType, given: unknown, { identity }: EmitOptions = {}): void {
    if (!this.#handler.emits?.some(({ type }) => type === event.type)) {
      if (typeof event === 'string')
        throw new Error(`emit takes what defineEvent returns, and not the string "${event}"`);
      throw new Error(`the handler emits ${event.type}, which it does not declare`);
    }
    if (identity !== undefined && (typeof identity !== 'string' || identity === '')) {
      throw handlerFault(`the identity of ${event.type} must be a string that is not empty`);
    }
    const data = encode(event.type, event.data, given);
    const key = keyIn(event, data) ?? this.#metadata.subject;
    const cause = this.#causeOf(key);
    const type = `${this.#deps.service.name} ${event.type}`;
    const isAboutOwnKey = key === this.#metadata.subject || this.madeIds.has(key);
    const origin = { cause: this.identityOf(event.type), name: isAboutOwnKey ? type : `${type} ${stablePartOf(key)}` };
    const id = identity ? derivedId(identity, type) : derivedId(origin.cause, `event ${origin.name}`);
    // An event that continues another key's history belongs in that key's trace.
    const row = eventRow(
      this.#deps,
      { id, event, data, key },
      cause,
      cause === this.#metadata ? this.#span : undefined,
    );
    this.#emitted.push({ row, data, ...(!identity && { origin }) });
  }

  /**
   * The rows for the outbox, once the handler has returned. Events that share a type and a key are told apart by their
   * data: numbering them would give one event's id to another when a restore changes how many there are.
   */
  rows(): NewRow[] {
    if (this.#emitted.length < 2) return this.#emitted.map(({ row }) => row);
    const counts = new Map<string, number>();
    const count = (name: string) => counts.set(name, (counts.get(name) ?? 0) + 1).get(name);
    for (const { row } of this.#emitted) count(row.id);
    return this.#emitted.map(({ row, data, origin }) => {
      if (!origin || counts.get(row.id) === 1) return row;
      const name = `${origin.name} ${JSON.stringify(data, this.#withoutWhatVaries)}`;
      const id = derivedId(origin.cause, `event ${count(`${origin.cause} ${name}`)} ${name}`);
      return { ...row, id, key: row.key === row.id ? id : row.key, body: row.body.replaceAll(row.id, id) };
    });
  }

  /** The present time and the ids that were made in this run may differ in the next. */
  readonly #withoutWhatVaries = (_field: string, value: unknown): unknown => {
    const isNow = value === this.#startedAt || value === isoTime(this.#startedAt);
    return isNow || (typeof value === 'string' && this.madeIds.has(value)) ? null : value;
  };
}

/** Wraps the data in its envelope. */
export function eventRow(
  deps: EmitDependencies,
  { id, event, data, key }: { id: string; event: EventType; data: unknown; key: string },
  cause: Cause,
  span?: Span,
): NewRow {
  const time = deps.clock.now();
  const { chain, loop } = deps.loops.follow(cause, event.type);
  const envelope: Envelope = {
    specversion: '1.0',
    id,
    source: sourceOf(deps.service.name),
    type: event.type,
    subject: key || cause.correlationid || id,
    time: isoTime(time),
    datacontenttype: 'application/json',
    correlationid: cause.correlationid || key || id,
    causationid: cause.id,
    traceparent: span?.traceparent ?? nextTraceparent(cause.traceparent, id),
    schemaversion: event.version ?? 1,
    depth: cause.depth + 1,
    chain,
    loop,
    calledby: event.external ? writeCaller(cause.caller) : undefined,
    data,
  };
  const body = JSON.stringify(envelope);
  if (exceeds(body, eventLimit(deps))) {
    throw new Rejection(`${event.type} would be larger than the limit of ${eventLimit(deps)} bytes for an event`);
  }
  return { id, type: event.type, key: envelope.subject, time, body, event };
}

let lastTime = 0;
let lastIso = '';

function isoTime(time: number): string {
  if (time !== lastTime) lastIso = new Date(time).toISOString();
  lastTime = time;
  return lastIso;
}
