import type { Envelope } from '../../../streams/envelope.ts';
import type { EventType } from '../../../streams/event.ts';
import { covers } from '../../../streams/topology.ts';
import type { Context, Db, Heard, Join, PartsOf, SqlValue, Timer } from '../context.ts';
import { Rejection } from '../errors.ts';
import type { Command, EventHandler, StartHandler, TimerHandler } from '../handlers.ts';
import type { Span } from '../telemetry.ts';
import { keyIn } from './incoming.ts';
import { assertEmits, type Cause, recordEvent } from './outgoing.ts';
import { timerTaskId } from './tasks.ts';
import type { Workplace } from './workplace.ts';

export type DecidingHandler = EventHandler | TimerHandler | StartHandler | Command;

/** One run of a synchronous handler, inside a transaction. It holds the handler to what it has declared. */
export class Turn implements Context {
  readonly now: number;
  readonly listeningSince: number;
  readonly event: Heard;
  readonly #place: Workplace;
  readonly #handler: DecidingHandler;
  readonly #span: Span | undefined;
  #notices: [subject: string, body: string][] | undefined;
  #newestId: string | undefined;
  #over = false;

  constructor(place: Workplace, handler: DecidingHandler, event: Heard, span?: Span) {
    this.now = place.clock.now();
    this.listeningSince = place.listeningSince;
    this.event = event;
    this.#place = place;
    this.#handler = handler;
    this.#span = span;
  }

  play(data: unknown): unknown {
    try {
      const result = this.#handler.kind === 'join' ? this.#expire(String(data)) : this.#handler.handle(data, this);
      if (!(result instanceof Promise)) return result;
      result.catch(() => {});
      throw new Rejection('the handler returned a promise: decide synchronously, or declare it with onAsync');
    } finally {
      this.#over = true;
    }
  }

  /** Call once the turn is on disk. */
  sendNotices(): void {
    if (this.#notices) for (const [subject, body] of this.#notices) this.#place.bus.notify(subject, body);
  }

  readonly db: Db = {
    get: <Row>(sql: string, ...values: SqlValue[]) => this.#store.db.get<Row>(sql, ...values),
    all: <Row>(sql: string, ...values: SqlValue[]) => this.#store.db.all<Row>(sql, ...values),
    each: <Row>(sql: string, ...values: SqlValue[]) => this.#store.db.each<Row>(sql, ...values),
    run: (sql, ...values) => this.#store.db.run(sql, ...values),
  };

  readonly newId = (): string => {
    this.#newestId = this.#place.clock.newId();
    return this.#newestId;
  };

  readonly emit = (event: EventType, data: unknown): void => {
    assertEmits(this.#handler, event);
    const key = keyIn(event, data) ?? this.event.subject;
    const cause = this.#causeOf(key);
    // What continues another key's story belongs in that story's trace.
    recordEvent(this.#openPlace, event, data, key, cause, cause === this.event ? this.#span : undefined);
  };

  readonly setTimer = (timer: Timer, key: string, due: number): void => {
    if (typeof timer === 'string')
      throw new Error(`a timer is what defineTimer returns, and not the string "${timer}"`);
    if (!this.#handler.sets?.some(({ name }) => name === timer.name)) {
      throw new Error(`the handler sets ${timer.name}, which it does not declare`);
    }
    if (!Number.isFinite(due)) throw new Error(`${timer.name} is due at ${due}, which is not a time`);
    this.#store.timers.set(timer.name, key, due, this.event);
    this.#store.failures.clear(timerTaskId(timer.name, key));
  };

  readonly cancel = (timer: Timer, key: string): void => {
    this.#store.timers.cancel(timer.name, key);
    this.#store.failures.clear(timerTaskId(timer.name, key));
    if ('parts' in timer) this.#store.joins.close(timer.name, key, this.now);
  };

  readonly arrive = <J extends Join>(join: J, key: string, part: Partial<PartsOf<J>>, until: number) => {
    const earlier = this.#store.joins.parts(join.name, key);
    if (!earlier) return undefined;
    const parts: Record<string, unknown> = { ...part, ...earlier };
    if (Object.keys(join.parts).every((name) => parts[name] !== undefined)) {
      this.cancel(join, key);
      return parts as PartsOf<J>;
    }
    this.#store.joins.keep(join.name, key, parts);
    this.setTimer(join, key, until);
    return undefined;
  };

  readonly notify = (subject: string, data: unknown): void => {
    if (!/^[\w.%-]{1,1024}$/.test(subject) || !this.#handler.notifies?.some((pattern) => covers(pattern, subject))) {
      throw new Error(`the handler notifies ${JSON.stringify(subject)}, which it does not declare`);
    }
    this.#assertOpen();
    this.#notices ??= [];
    this.#notices.push([subject, JSON.stringify(data)]);
  };

  readonly onRollback = (undo: () => void): void => this.#store.db.onRollback(undo);

  #assertOpen(): void {
    if (this.#over) throw new Error('the handler has returned, so its context can no longer be used');
  }

  get #openPlace(): Workplace {
    this.#assertOpen();
    return this.#place;
  }

  get #store() {
    return this.#openPlace.store;
  }

  #expire(key: string): unknown {
    const { name } = (this.#handler as TimerHandler).timer;
    const { joins, timers } = this.#store;
    const result = this.#handler.handle({ key, parts: joins.parts(name, key) ?? {} }, this);
    if (!timers.has(name, key)) joins.close(name, key, this.now);
    return result;
  }

  /** A command, or a timer about something else, continues from what this service last said about the key. */
  #causeOf(key: string): Cause {
    if (this.#handler.kind === 'event' || key === this.event.subject) return this.event;
    const latest = key === this.#newestId ? undefined : this.#store.outbox.about(key, 1)[0];
    if (!latest) return { ...this.event, correlationid: key };
    const { id, correlationid, traceparent }: Envelope = JSON.parse(latest.body);
    const callers = this.#handler.kind === 'command' ? this.event.traceparent : undefined;
    return { ...this.event, id, correlationid, traceparent: callers ?? traceparent };
  }
}
