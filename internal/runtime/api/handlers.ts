import type { z } from 'zod';
import type { EventType } from '../../../streams/event.ts';
import type { AsyncContext, Context, Join, Reader, Timer } from './context.ts';
import type {
  AsyncHandler,
  Command,
  DeadlineHandler,
  Effects,
  EventHandler,
  Gated,
  Limits,
  Query,
  QueryContext,
  Retrying,
  Schedule,
  ScheduleHandler,
  Start,
  StartHandler,
  Synchronous,
  TimerHandler,
} from './handler-types.ts';
import { checkHandler } from './validate-handler.ts';

export * from './handler-types.ts';

type Decide<Data, Emits extends EventType, Sets extends Timer, Result = Synchronous> = (
  data: Data,
  context: Context<NoInfer<Emits>, NoInfer<Sets>>,
) => Result;

export const defineTimer = <const Name extends string>(name: Name): Timer<Name> => ({ name });

export const defineJoin = <const Name extends string, Parts>(
  name: Name,
  parts: { [Part in keyof Parts]: z.ZodType<Parts[Part]> },
): Join<Name, Parts> => ({ name, parts });

/** Decides on an event, synchronously. It takes effect once, however often and in whatever order it arrives. */
export const on = <Data, Emits extends EventType = never, Sets extends Timer = never, Veto = unknown>(
  event: EventType<string, Data, Veto>,
  effects: Effects<Emits, Sets> & Start & NoInfer<Gated<Data, Veto, Context<Emits, Sets>>>,
  handle: Decide<Data, Emits, Sets>,
): EventHandler => ({ ...effects, kind: 'event', event, handle });

/** Does work outside the process. The broker retries it until it resolves or its attempts run out. */
export const onAsync = <Data, Emits extends EventType = never, Sets extends Timer = never, Veto = unknown>(
  event: EventType<string, Data, Veto>,
  effects: Pick<Effects<Emits, Sets>, 'emits' | 'sets' | 'bounded'> &
    Start &
    NoInfer<Limits<Data> & Gated<Data, Veto, Context<Emits, Sets>> & Retrying<Data, Context<Emits, Sets>>>,
  handle: (data: Data, context: AsyncContext<NoInfer<Emits>>) => Promise<void>,
): AsyncHandler => ({ ...effects, kind: 'async', event, handle });

export const onTimer = <Emits extends EventType = never, Sets extends Timer = never>(
  timer: Timer,
  effects: Effects<Emits, Sets>,
  handle: Decide<string, Emits, Sets>,
): TimerHandler => ({ ...effects, kind: 'timer', timer, handle });

/** A join's deadline has passed with parts missing. The join then closes, unless the handler sets it again. */
export const onDeadline = <Parts, Emits extends EventType = never, Sets extends Timer = never>(
  join: Join<string, Parts>,
  effects: Effects<Emits, Sets>,
  handle: Decide<{ key: string; parts: Partial<Parts> }, Emits, Sets>,
): DeadlineHandler => ({ ...effects, kind: 'join', timer: join, handle });

/** Runs once at each time that the schedule names, and gets that time. Times missed in an outage make one run. */
export const onSchedule = <Emits extends EventType = never, Sets extends Timer = never>(
  name: string,
  schedule: Schedule,
  effects: Effects<Emits, Sets>,
  handle: Decide<number, Emits, Sets>,
): ScheduleHandler => ({ ...effects, kind: 'schedule', timer: { name }, schedule, handle });

/** Runs in a transaction of its own each time the service starts, before anything else. */
export const onStart = <Emits extends EventType = never, Sets extends Timer = never>(
  effects: Effects<Emits, Sets>,
  handle: (context: Context<NoInfer<Emits>, NoInfer<Sets>>) => Synchronous,
): StartHandler => {
  checkHandler('onStart', { ...effects, kind: 'start', handle: handle as () => void });
  return { ...effects, kind: 'start', handle: (_, context) => handle(context) };
};

/** A request that changes state. Its answer is sent once the change is on disk. */
export const command = <Input, Result, Emits extends EventType = never, Sets extends Timer = never, Sent = unknown>(
  name: string,
  input: z.ZodType<Input, Sent>,
  effects: Effects<Emits, Sets> & { subject?: string },
  handle: Decide<Input, Emits, Sets, Result>,
): Command<Input, Result, Sent> => ({ ...effects, kind: 'command', name, input, handle });

/** A request that only reads, served on `rpc.<service>.<name>`. */
export const query = <Input, Result, Sent = unknown>(
  name: string,
  input: z.ZodType<Input, Sent>,
  handle: (input: Input, db: Reader, context: QueryContext) => Result,
): Query<Input, Result, Sent> => ({ kind: 'query', name, input, handle });
