// Runs a service's handlers over its history in a scratch store, of which only the service's own tables are kept.
import { match } from 'ts-pattern';
import { z } from 'zod';
import type { EventType } from '../../../streams/event.ts';
import { covers } from '../../../streams/topology.ts';
import type { Context, Db } from '../api/context.ts';
import { messageOf } from '../api/errors.ts';
import type { Listener } from '../api/handlers.ts';
import { validate } from '../api/json.ts';
import type { Service } from '../api/service.ts';
import type { ConsumedMessage } from '../bus/bus.ts';
import type { Dependencies } from '../processing/dependencies.ts';
import { vetoOf } from '../processing/gates/gatekeeper.ts';
import { type ContextDependencies, HandlerContext, runHandler } from '../processing/handler-context.ts';
import { metadataWithoutEnvelope } from '../processing/incoming.ts';
import { LoopDetector } from '../processing/loop-detector.ts';
import { MessageTask } from '../processing/message-task.ts';
import { deadIdOf, inboxIdOf, isErased, type Task, timerTask } from '../processing/tasks.ts';
import { type Database, StoreFault } from '../store/database.ts';
import { Ids } from '../store/ids.ts';
import { type NewRow, Outbox } from '../store/outbox.ts';
import { openStore, type RuntimeTables, type Store } from '../store/store.ts';
import type { TimerRow } from '../store/timers.ts';

/** The tables depend on something that the streams do not hold. */
class NotInHistory extends Error {}

/** Keeps nothing. Gates change the order in which events are handled, so with them it checks that each decision stands. */
class DiscardingOutbox extends Outbox {
  readonly #scratch: Database;
  readonly #checkedTypes = new Set<string>();

  constructor(scratch: Database, { outbox, held }: RuntimeTables) {
    super(scratch);
    this.#scratch = scratch;
    if (!held.mayHaveAnswers) return;
    // The outbox has no index of ids, and a search by key would decompress the key's whole history for each event.
    scratch.write(() => {
      scratch.exec('CREATE TABLE runtime_emitted (id TEXT, key TEXT, PRIMARY KEY (id, key)) WITHOUT ROWID');
      for (const { id, type, key } of outbox.after(0)) {
        scratch.run('INSERT OR IGNORE INTO runtime_emitted VALUES (?, ?)', id, key);
        this.#checkedTypes.add(type);
      }
    });
  }

  override add({ id, type, key }: NewRow): void {
    const sql = 'SELECT 1 FROM runtime_emitted WHERE id = ? AND key = ?';
    if (!this.#checkedTypes.has(type) || this.#scratch.get(sql, id, key)) return;
    throw new NotInHistory(
      `it would emit a ${type} that it did not emit then, and no event shows in which order its gates released them`,
    );
  }
}

class NoFreshIds extends Ids {
  override next(): never {
    throw new NotInHistory('newId() gave a random id there, which cannot be made again');
  }
}

const UNHEARD: EventType = { type: '>', summary: 'Has no handler now.', data: z.unknown() };
const DROPPED = { kind: 'dropped' } as const;

export class Replay {
  /** How many events a handler has run for. */
  handled = 0;
  /** Why the tables cannot be made. From then on, messages are only counted. */
  failure: string | undefined;
  readonly #live: RuntimeTables;
  readonly #deps: ContextDependencies;
  readonly #listeners: Listener[];
  readonly #hasTimers: boolean;
  readonly #startedAt: number;
  readonly #skipped: readonly string[];
  #now: number;

  /** `live` is the service's store, which says what became of each event. `skipped` are ids of events to leave out. */
  constructor(
    { service, bus, clock }: Pick<Dependencies, 'service' | 'bus' | 'clock'>,
    live: RuntimeTables,
    scratch: Database,
    skipped: readonly string[],
  ) {
    const store = openStore(scratch, fromTheStart(service), clock);
    this.#live = live;
    this.#skipped = skipped;
    this.#startedAt = this.#now = clock.now();
    this.#listeners = service.handlers.filter((handler) => 'event' in handler);
    this.#hasTimers = service.handlers.some((handler) => 'timer' in handler);
    this.#deps = {
      service: fromTheStart(service),
      bus,
      store: {
        ...store,
        outbox: new DiscardingOutbox(scratch, live),
        ids: new NoFreshIds(scratch, store.metadata, clock),
      },
      clock: Object.assign(Object.create(clock), { now: () => this.#now }),
      loops: new LoopDetector(),
      // Which events passed their gates is known from the live store.
      gates: new Map(),
      listeningSince: 0,
      maxPayload: Number.POSITIVE_INFINITY,
    };
  }

  get store(): Store {
    return this.#deps.store;
  }

  /** Inside a transaction, before the first message. */
  begin(): void {
    const { service, store, clock } = this.#deps;
    for (const letter of this.#live.deadLetters.all()) store.deviations.add(inboxIdOf(letter), 0, DROPPED);
    const handler = service.handlers.find((candidate) => candidate.kind === 'start');
    if (!handler) return;
    const metadata = metadataWithoutEnvelope('start', '', { id: clock.newId(), time: this.#now });
    const context = new HandlerContext(this.#deps, handler, metadata);
    this.#attempt(
      () => 'in onStart',
      () => context.run(() => handler.handle(undefined, context)),
    );
  }

  /** Inside a transaction. */
  take(messages: ConsumedMessage[]): void {
    for (const message of messages) this.#take(message);
  }

  /** Adds the message to the scratch inbox if the live one has it, and repeats what it did. */
  #take(message: ConsumedMessage): void {
    const { inbox, deviations, held } = this.#live;
    const handler = this.#listeners.find(
      ({ event }) => event.type === message.subject || covers(event.type, message.subject),
    );
    const task = new MessageTask(this.#deps, handler?.event ?? UNHEARD, message);
    // A message that failed, and the corrected copy that its publisher has sent, are told apart by their bytes.
    const deadId = deadIdOf(task.metadata, task.payload);
    const id = deadId !== undefined && inbox.has(deadId) ? deadId : task.id;
    if (!inbox.has(id) || !this.store.inbox.add(id, 0)) return;
    const deviation =
      this.store.deviations.get(id) ?? deviations.get(id) ?? (id === task.id ? undefined : deviations.get(task.id));
    if (id !== task.id && (deviation?.kind === 'dropped' || !inbox.has(task.id) || !this.store.inbox.add(task.id, 0)))
      return;
    if (isErased(this.#live, task)) return;
    if (!handler || held.withId(task.id) || this.#skipped.includes(task.metadata.id)) return;
    const handle = (data: () => unknown) =>
      handler.kind === 'event' ? (context: Context) => handler.handle(data(), context) : undefined;
    const call = match(deviation)
      .with(undefined, () => handle(() => task.data()))
      .with({ kind: 'edited' }, ({ data }) => handle(() => validate(handler.event.data, data)))
      .with({ kind: 'vetoed' }, () => this.#onVeto(handler, task))
      .with({ kind: 'dropped' }, () => undefined)
      .exhaustive();
    if (!call) return;
    const { type, id: eventId, time } = task.metadata;
    this.passTime(task.time);
    this.#now = time;
    this.handled++;
    this.#attempt(
      () => `on ${type} ${eventId}`,
      () => runHandler(this.#deps, handler, task, undefined, call),
    );
  }

  /** Inside a transaction. Fires the scratch timers that are due by then, or by the present if that is earlier. */
  passTime(time = this.#startedAt): void {
    while (this.#hasTimers && this.failure === undefined) {
      const [row] = this.store.timers.dueBy(Math.min(time, this.#startedAt), 1);
      if (!row) return;
      this.store.timers.take(row);
      if (!this.#live.timers.isPending(row))
        this.#attempt(
          () => `at the timer ${row.name} of ${row.key}`,
          () => this.#fire(row),
        );
    }
  }

  /** Nothing records whether a timer fired, or between which events. So it must make no difference to the tables. */
  #fire(row: TimerRow): void {
    const { service, store } = this.#deps;
    const handler = service.handlers.find((it) => 'timer' in it && it.timer.name === row.name);
    if (handler?.kind === 'join')
      throw new NotInHistory('the join ran out, and no event shows which parts came in time');
    if (handler?.kind !== 'timer') return;
    const db: Db = {
      ...store.db.reader,
      run(sql, ...values) {
        const result = store.db.run(sql, ...values);
        if (result.changes > 0) throw new NotInHistory('it changes the tables, and no event shows when it fired');
        return result;
      },
    };
    this.#now = row.due;
    runHandler(this.#deps, handler, timerTask(store, row), undefined, (context) =>
      handler.handle(row.key, { ...context, db }),
    );
    if (store.timers.about(row.key).some(({ name, due }) => name === row.name && due <= row.due)) {
      throw new NotInHistory('it sets itself again for a time that has passed, and no event shows how often');
    }
  }

  #onVeto({ event, onVeto }: Listener, task: Task) {
    if (!onVeto) return undefined;
    return (context: Context) => {
      const veto = this.#live.held.vetoOf(task.id);
      if (!veto) throw new NotInHistory('its veto has been pruned');
      return onVeto(task.data(), context, vetoOf(event, veto));
    };
  }

  #attempt(where: () => string, act: () => unknown): void {
    try {
      if (this.failure === undefined) act();
    } catch (error) {
      if (error instanceof StoreFault) throw error;
      this.failure =
        error instanceof NotInHistory ? `${where()}, ${error.message}` : `it fails ${where()}: ${messageOf(error)}`;
    }
  }
}

/** The live inbox decides which events count, so no starting point may. And nothing is owed to a gate's events. */
const fromTheStart = ({ gates: _, ...service }: Service): Service => ({
  ...service,
  handlers: service.handlers.map((handler) => ('event' in handler ? { ...handler, startFrom: 'history' } : handler)),
});
