import type { z } from 'zod';
import type { DataOf, EventType } from '../../../streams/event.ts';
import type { Caller } from './caller.ts';

export type SqlValue = string | number | bigint | Uint8Array | null;

/** Plain SQL on the service's own store. Statements are prepared once, so pass values as `?` parameters. */
export interface Reader {
  get<Row>(sql: string, ...values: SqlValue[]): Row | undefined;
  all<Row>(sql: string, ...values: SqlValue[]): Row[];
  each<Row>(sql: string, ...values: SqlValue[]): Iterable<Row>;
}

export interface Db extends Reader {
  run(sql: string, ...values: SqlValue[]): { changes: number; lastInsertRowid: number | bigint };
}

/** A durable timer. There is one for each key, so setting it again moves it. */
export interface Timer<Name extends string = string> {
  readonly name: Name;
}

/** "Wait for all of these parts, until a deadline." Parts may come in any order. */
export interface Join<Name extends string = string, Parts = unknown> extends Timer<Name> {
  readonly parts: Readonly<Record<keyof Parts, z.ZodType>>;
}

export type PartsOf<J> = J extends Join<string, infer Parts> ? Parts : never;

/** The event being handled. */
export interface EventMetadata {
  id: string;
  type: string;
  source: string;
  subject: string;
  time: number;
  correlationid: string;
  causationid: string | undefined;
  traceparent: string | undefined;
  schemaversion: number;
  depth: number;
  chain: string | undefined;
  loop: string | undefined;
  /** What an outside sender has named the message, if anything. Messages with one key are one request. */
  idempotencyKey?: string | undefined;
  /** Who sent the command or the external event, if that is known. */
  caller?: Caller | undefined;
  /** Whether an operator has replayed it as a dead letter. */
  isReplay?: boolean | undefined;
  /** On a gate's answer: the event that it answers. */
  answers?: { type: string; id: string } | undefined;
}

export interface EmitOptions {
  /**
   * Names something that happens once, whatever message brings it about. The event's id is then derived from this and
   * its type, instead of from the message being handled.
   */
  identity?: string;
}

export interface Emitter<Emits extends EventType = EventType> {
  /** Published only once everything else that the handler did is on disk. Throws if the data does not fit the event. */
  emit<Event extends Emits>(event: Event, data: DataOf<Event>, options?: EmitOptions): void;
}

/** All that a handler may do. It commits as one, or not at all, and it may not be used after the handler returns. */
export interface Context<Emits extends EventType = EventType, Sets extends Timer = Timer> extends Emitter<Emits> {
  readonly db: Db;
  readonly now: number;
  /** Since when the service has been connected without a break. Plain messages sent before that may have been missed. */
  readonly listeningSince: number;
  readonly event: EventMetadata;
  /** Who sent the command or the external event. Anonymous for anything else. */
  readonly caller: Caller;
  newId(): string;
  setTimer(timer: Sets, key: string, due: number): void;
  /** Stops a timer, or closes a join so that late parts are ignored. */
  cancel(timer: Timer, key: string): void;
  /** Adds a part and moves the deadline. Returns all parts exactly once: when the last of them arrives. */
  arrive<J extends Sets & Join>(join: J, key: string, part: Partial<PartsOf<J>>, until: number): PartsOf<J> | undefined;
  /** Sends a plain NATS message after the commit. It may be lost. */
  notify(subject: string, data: unknown): void;
  /** For a service that keeps an index in memory: how to take a change back if the transaction fails. */
  onRollback(undo: () => void): void;
}

/** For work that leaves the process. It may run more than once, so pass its `idempotencyKey` on. */
export interface AsyncContext<Emits extends EventType = EventType> extends Emitter<Emits> {
  readonly db: Reader;
  readonly now: number;
  readonly event: EventMetadata;
  /** Who sent the command or the external event. Anonymous for anything else. */
  readonly caller: Caller;
  /** The number of this attempt, from 1. */
  readonly attempt: number;
  /** The same for every attempt and after a restore, and different for every other event. */
  readonly idempotencyKey: string;
  /** The `traceparent` to send with outgoing requests. */
  readonly traceparent: string | undefined;
  /** Aborted when the attempt times out or the service has to stop before it ends. */
  readonly signal: AbortSignal;
}
