import { type Envelope, isServiceSource } from '../../../streams/envelope.ts';
import type { EventType } from '../../../streams/event.ts';
import { covers } from '../../../streams/topology.ts';
import { ANONYMOUS, type Caller } from '../api/caller.ts';
import type { Context, Db, EmitOptions, EventMetadata, Join, PartsOf, SqlValue, Timer } from '../api/context.ts';
import { handlerFault } from '../api/encode.ts';
import { Rejection } from '../api/errors.ts';
import { unrecordedCause } from '../api/handler-types.ts';
import type {
  AsyncHandler,
  Command,
  DeadlineHandler,
  EventHandler,
  ScheduleHandler,
  StartHandler,
  TimerHandler,
} from '../api/handlers.ts';
import { toJson } from '../api/json.ts';
import type { Span } from '../api/telemetry.ts';
import type { Store } from '../store/store.ts';
import type { Dependencies } from './dependencies.ts';
import { isAboutOwnKey } from './erasing.ts';
import { addToOutbox, noteRequest } from './gates/answering.ts';
import { derivedId, derivedSortableId, stablePartOf } from './identity.ts';
import { decodeParts, encodeParts } from './join-parts.ts';
import { type Cause, Emissions, type EmitDependencies, exceeds } from './outgoing.ts';
import { type Task, timerTaskId } from './tasks.ts';

export type ContextDependencies = EmitDependencies & Pick<Dependencies, 'store' | 'bus' | 'gates' | 'listeningSince'>;

export type SyncHandler = EventHandler | TimerHandler | DeadlineHandler | ScheduleHandler | StartHandler | Command;

/** The last moment of the year 9999, beyond which a time has no usual written form. */
const LATEST_TIME = 253_402_300_799_999;

/** SQLite would turn a number into other text, and mend a broken character, so the key would not come back the same. */
function assertKey(timer: Timer, key: unknown): void {
  if (typeof timer === 'string') throw new Error(`a timer is what defineTimer returns, and not the string "${timer}"`);
  if (typeof key !== 'string') throw handlerFault(`the key of ${timer.name} must be a string, not ${typeof key}`);
  if (/\p{Surrogate}/u.test(key)) throw handlerFault(`the key of ${timer.name} holds half of a character`);
}

/** Runs user code for a task, and returns what to do once that has been committed. */
export function runHandler(
  deps: ContextDependencies,
  handler: SyncHandler | AsyncHandler,
  task: Task,
  span: Span | undefined,
  call: (context: HandlerContext) => unknown,
): (() => void) | undefined {
  noteRequest(deps, task);
  const context = new HandlerContext(deps, handler, task.metadata, span, task.identity);
  context.run(call);
  return context.afterCommit;
}

/** Calls a handler's function with what its kind is given: a join's parts, a schedule's time, or else the data. */
export function invoke({ store }: ContextDependencies, handler: SyncHandler, data: unknown, context: Context): unknown {
  if (handler.kind === 'schedule') return handler.handle(Date.parse(String(data)), context);
  if (handler.kind !== 'join') return handler.handle(data, context);
  const [join, key] = [handler.timer, String(data)];
  const result = handler.handle(
    { key, parts: decodeParts(join, store.joins.get(join.name, key)?.parts ?? {}) },
    context,
  );
  if (!store.timers.has(join.name, key)) store.joins.close(join.name, key, context.now);
  return result;
}

/** The stores that are known to have the note, which spares each command a write. */
const noted = new WeakSet<Store>();

function noteUnrecorded(store: Store, handler: SyncHandler | AsyncHandler): void {
  const cause = noted.has(store) ? undefined : unrecordedCause(handler);
  if (!cause) return;
  if (!store.metadata.get('unrecorded')) store.metadata.set('unrecorded', cause);
  noted.add(store);
  store.db.onRollback(() => noted.delete(store));
}

/** One run of a synchronous handler, inside a transaction. It holds the handler to what it has declared. */
export class HandlerContext implements Context {
  readonly now: number;
  readonly listeningSince: number;
  readonly event: EventMetadata;
  readonly caller: Caller;
  /** After `run`: the key of the first event that it has emitted, unless that erases the key. */
  about: string | undefined;
  readonly #deps: ContextDependencies;
  readonly #handler: SyncHandler | AsyncHandler;
  readonly #emissions: Emissions;
  #notifications: [subject: string, body: string][] | undefined;
  /** The join at which this run has arrived without completing it. */
  #incomplete: [name: string, key: string] | undefined;
  #returned = false;

  constructor(
    deps: ContextDependencies,
    handler: SyncHandler | AsyncHandler,
    event: EventMetadata,
    span?: Span,
    identity = event.id,
  ) {
    this.now = deps.clock.now();
    this.listeningSince = deps.listeningSince;
    this.event = event;
    this.caller = event.caller ?? ANONYMOUS;
    this.#deps = deps;
    this.#handler = handler;
    this.#emissions = new Emissions(deps, handler, { metadata: event, identity }, this.now, span, (key) =>
      this.#causeOf(key),
    );
  }

  /** Calls the handler's function, or one of its hooks, and saves what that emits. */
  run(call: (context: HandlerContext) => unknown): unknown {
    try {
      // Cursors that the handler leaves open are closed here, as the writes below would read them into memory.
      const result = this.#store.db.scoped(() => call(this));
      if (result instanceof Promise) {
        result.catch(() => {});
        throw new Rejection('the handler returned a promise: decide synchronously, or declare it with onAsync');
      }
      noteUnrecorded(this.#store, this.#handler);
      const rows = this.#emissions.rows();
      for (const row of rows) if (isAboutOwnKey(row)) this.#refuseIfErased(row.key);
      addToOutbox(this.#deps, rows, this.#emissions.identity);
      this.about = rows[0]?.event?.erases ? undefined : rows[0]?.key;
      return result;
    } finally {
      this.#returned = true;
    }
  }

  /** What to call once the transaction has committed. It is seldom anything, so a batch need not keep its contexts. */
  get afterCommit(): (() => void) | undefined {
    const notifications = this.#notifications;
    if (!notifications) return undefined;
    return () => {
      for (const [subject, body] of notifications) this.#deps.bus.notify(subject, body);
    };
  }

  readonly db: Db = {
    get: <Row>(sql: string, ...values: SqlValue[]) => this.#store.db.get<Row>(sql, ...values),
    all: <Row>(sql: string, ...values: SqlValue[]) => this.#store.db.all<Row>(sql, ...values),
    each: <Row>(sql: string, ...values: SqlValue[]) => this.#store.db.each<Row>(sql, ...values),
    run: (sql, ...values) => this.#store.db.run(sql, ...values),
  };

  /** A service's event or a timer comes again after a restore, and must then give the same ids. */
  readonly newId = (): string => {
    const { ids } = this.#store;
    const { madeIds } = this.#emissions;
    const comesAgain = 'event' in this.#handler ? isServiceSource(this.event.source) : 'timer' in this.#handler;
    const cause = this.#emissions.identityOf('newId');
    const id = comesAgain
      ? derivedSortableId(cause, this.#deps.service.name, madeIds.size, this.event.time)
      : ids.next();
    madeIds.add(id);
    return id;
  };

  readonly emit = (event: EventType, data: unknown, options?: EmitOptions): void => {
    const { joins } = this.#store;
    this.#emissions.add(event, data, options);
    if (!this.#incomplete) return;
    const open = joins.get(...this.#incomplete);
    if (open) joins.keep(...this.#incomplete, { ...open, emitted: [...new Set([...open.emitted, event.type])] });
  };

  readonly setTimer = (timer: Timer, key: string, due: number): void => {
    this.#assertSets(timer, key);
    this.#setTimer(timer, key, due, this.#emissions.identityOf(timer.name));
  };

  readonly cancel = (timer: Timer, key: string): void => {
    assertKey(timer, key);
    this.#store.timers.cancel(timer.name, key);
    this.#store.failures.clear(timerTaskId(timer.name, key));
    if ('parts' in timer) this.#store.joins.close(timer.name, key, this.now);
  };

  readonly arrive = <J extends Join>(join: J, key: string, part: Partial<PartsOf<J>>, until: number) => {
    this.#assertSets(join, key);
    const arriving = encodeParts(join, part);
    const earlier = this.#store.joins.get(join.name, key);
    if (!earlier) return undefined;
    const parts = { ...arriving, ...earlier.parts };
    // What comes of a join has one cause, in whichever order its parts arrive.
    const causes = [...new Set([...earlier.causes, this.#emissions.identity])].sort();
    const identity = derivedId(causes.join(' '), `join ${join.name} ${stablePartOf(key)}`);
    if (Object.keys(join.parts).every((name) => parts[name] !== undefined)) {
      this.cancel(join, key);
      this.#emissions.completeJoin(identity, earlier.emitted);
      return decodeParts(join, parts) as PartsOf<J>;
    }
    const isNews = Object.keys(arriving).some((name) => earlier.parts[name] === undefined);
    this.#store.joins.keep(join.name, key, { ...earlier, parts, causes: isNews ? causes : earlier.causes });
    this.#incomplete = [join.name, key];
    this.#setTimer(join, key, until, identity);
    return undefined;
  };

  readonly notify = (subject: string, data: unknown): void => {
    if (!/^[\w.%-]{1,1024}$/.test(subject) || !this.#handler.notifies?.some((pattern) => covers(pattern, subject))) {
      throw new Error(`the handler notifies ${JSON.stringify(subject)}, which it does not declare`);
    }
    this.#assertOpen();
    this.#notifications ??= [];
    const body = toJson(data);
    if (exceeds(body, this.#deps.maxPayload)) throw handlerFault(`${subject} would be larger than the broker allows`);
    this.#notifications.push([subject, body]);
  };

  readonly onRollback = (undo: () => void): void => this.#store.db.onRollback(undo);

  #assertSets(timer: Timer, key: string): void {
    assertKey(timer, key);
    if (!this.#handler.sets?.some(({ name }) => name === timer.name)) {
      throw new Error(`the handler sets ${timer.name}, which it does not declare`);
    }
  }

  #setTimer({ name }: Timer, key: string, due: number, identity: string): void {
    if (typeof due !== 'number' || !(Math.abs(due) <= LATEST_TIME)) {
      throw new Error(`${name} is due at ${due}, which is not a time`);
    }
    this.#refuseIfErased(key);
    const { id, subject, correlationid, traceparent } = this.event;
    this.#store.timers.set(name, key, due, { id, subject, correlationid, traceparent, identity });
    this.#store.failures.clear(timerTaskId(name, key));
  }

  /** A command that would bring an erased key back is refused, which also undoes what it has written. */
  #refuseIfErased(key: string): void {
    if (this.#handler.kind === 'command' && this.#store.erasures.has(key)) {
      throw new Rejection(`${JSON.stringify(key)} has been erased`, { code: 'not_found' });
    }
  }

  #assertOpen(): void {
    if (this.#returned) throw new Error('the handler has returned, so its context can no longer be used');
  }

  get #store() {
    this.#assertOpen();
    return this.#deps.store;
  }

  /** A command, or a timer about something else, continues from what this service last said about the key. */
  #causeOf(key: string): Cause {
    if ('event' in this.#handler || key === this.event.subject) return this.event;
    const latest = this.#emissions.madeIds.has(key) ? undefined : this.#store.outbox.about(key, 1)[0];
    if (!latest) return { ...this.event, correlationid: key };
    const { id, correlationid, traceparent }: Envelope = JSON.parse(latest.body);
    const callers = this.#handler.kind === 'command' ? this.event.traceparent : undefined;
    return { ...this.event, id, correlationid, traceparent: callers ?? traceparent };
  }
}
