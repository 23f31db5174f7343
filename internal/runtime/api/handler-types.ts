import type { z } from 'zod';
import type { EventType } from '../../../streams/event.ts';
import type { Caller } from './caller.ts';
import type { AsyncContext, Context, Join, Reader, Timer } from './context.ts';

/** Anything but a promise: what comes after an `await` would run outside the transaction. */
// biome-ignore lint/suspicious/noConfusingVoidType: void alone would let a promise through
export type Synchronous = void | null | boolean | number | string | (object & { then?: never });

/** What a handler may do. Types and the runtime hold it to this, and `quadrille check` reads it. */
export interface Effects<Emits extends EventType = EventType, Sets extends Timer = Timer> {
  readonly emits?: readonly Emits[];
  /** Timers and joins. */
  readonly sets?: readonly Sets[];
  /** Subjects, or patterns, of plain NATS messages. */
  readonly notifies?: readonly string[];
  /** The step then waits for one of these events, so it must also set a timer or a join. */
  readonly awaits?: readonly EventType[];
  /** The failures on which this service takes the step back. */
  readonly undoneBy?: readonly EventType[];
  /** Why a cycle of events through this handler ends. */
  readonly bounded?: string;
}

export interface Start {
  /** Whether the handler, when it is new, gets the events that the stream still holds. */
  readonly startFrom?: 'history' | 'now';
}

/** How a handler treats the gates of its event. */
export interface Gated<Data = unknown, Veto = unknown, C = Context> {
  /** Gets the event at once, although it has effects that would make it wait for the gates. */
  readonly ungated?: boolean;
  /** Runs in the handler's place, in a transaction, if a gate has vetoed the event. */
  onVeto?(data: Data, context: C, veto: Veto): Synchronous;
}

export interface Retrying<Data = unknown, C = Context> {
  /** How many attempts it gets, and the longest wait between two, in milliseconds. */
  readonly retry?: { readonly attempts?: number; readonly maxDelay?: number };
  /** Runs in a transaction when the last attempt has failed, and the event then does not become a dead letter. */
  onGiveUp?(data: Data, context: C, error: Error): Synchronous;
}

export interface Schedule {
  /** Five fields, or six with seconds first. */
  readonly cron: string;
  /** An IANA name, like `Europe/Paris`. UTC if absent. */
  readonly timeZone?: string;
}

export interface Limits<Data> {
  /** How many run at once in each lane. 16 if absent. */
  readonly concurrency?: number;
  /** Milliseconds after which an attempt has failed. 30 s if absent. */
  readonly timeout?: number;
  /** Work in one lane never waits for work in another. */
  lane?(data: Data): string;
}

export interface EventHandler extends Effects, Start, Gated {
  readonly kind: 'event';
  readonly event: EventType;
  handle(data: unknown, context: Context): unknown;
}

export interface AsyncHandler extends Effects, Start, Gated, Retrying, Limits<unknown> {
  readonly kind: 'async';
  readonly event: EventType;
  handle(data: unknown, context: AsyncContext): Promise<void>;
}

export interface TimerHandler extends Effects {
  readonly kind: 'timer';
  readonly timer: Timer;
  handle(data: unknown, context: Context): unknown;
}

export interface DeadlineHandler extends Effects {
  readonly kind: 'join';
  readonly timer: Join;
  handle(data: unknown, context: Context): unknown;
}

export interface ScheduleHandler extends Effects {
  readonly kind: 'schedule';
  readonly timer: Timer;
  readonly schedule: Schedule;
  handle(data: unknown, context: Context): unknown;
}

export interface StartHandler extends Effects {
  readonly kind: 'start';
  handle(data: unknown, context: Context): unknown;
}

/** `Input` is what the handler gets, and `Sent` what the schema reads it from. */
export interface Command<Input = unknown, Result = unknown, Sent = unknown> extends Effects {
  readonly kind: 'command';
  readonly name: string;
  readonly input: z.ZodType<Input, Sent>;
  /** Serves this subject, or pattern, instead of `rpc.<service>.<name>`. `context.event.type` is the one used. */
  readonly subject?: string;
  handle(input: Input, context: Context): Result;
}

export interface QueryContext {
  readonly caller: Caller;
}

export interface Query<Input = unknown, Result = unknown, Sent = unknown> {
  readonly kind: 'query';
  readonly name: string;
  readonly input: z.ZodType<Input, Sent>;
  handle(input: Input, db: Reader, context?: QueryContext): Result;
}

export type Listener = EventHandler | AsyncHandler;

export type Handler = Listener | TimerHandler | DeadlineHandler | ScheduleHandler | StartHandler | Command | Query;

/** Whether what it does can reach beyond its service's own tables, so that running it over history again would do harm. */
export const hasSideEffects = ({ kind, emits, sets, notifies }: { kind: Handler['kind'] } & Lists): boolean =>
  kind === 'async' || [emits, sets, notifies].some((list) => list?.length);

type Lists = Partial<Record<'emits' | 'sets' | 'notifies', readonly unknown[]>>;

/** Names the handler if it can change its service's tables with no event in any stream to show for it. */
export function unrecordedCause(handler: Handler): string | undefined {
  if (handler.kind === 'command')
    return handler.name.startsWith('runtime.') ? undefined : `the command "${handler.name}"`;
  if (handler.kind === 'schedule') return `the schedule "${handler.timer.name}"`;
  return handler.kind === 'async' && handler.onGiveUp ? `the onGiveUp of ${handler.event.type}` : undefined;
}
