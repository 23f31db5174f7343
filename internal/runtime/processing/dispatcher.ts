import type { EventType } from '../../../streams/event.ts';
import { type ConsumerFilter, covers } from '../../../streams/topology.ts';
import { consumerFilters, declarationOf } from '../api/description.ts';
import { isRejection, Rejection } from '../api/errors.ts';
import type { AsyncHandler } from '../api/handlers.ts';
import { timerTrigger, triggerOf } from '../api/service.ts';
import type { ConsumedMessage } from '../bus/bus.ts';
import { AsyncWork } from './async-work.ts';
import { Attempt, type AttemptDependencies, type Effect } from './attempt.ts';
import type { Committer, Job } from './committer.ts';
import { CrashTracker } from './crash-tracker.ts';
import { Gatekeeper, vetoOf } from './gates/gatekeeper.ts';
import { Releaser } from './gates/releaser.ts';
import { failing } from './giving-up.ts';
import { type ContextDependencies, invoke, runHandler, type SyncHandler } from './handler-context.ts';
import { OrderedJob } from './key-order.ts';
import { MessageTask } from './message-task.ts';
import { type AckHandle, isErased, releasedTask, replayEvent, replayTask, type Task } from './tasks.ts';

type DispatchDependencies = AttemptDependencies & ContextDependencies;

const SYNC_WINDOW = 1024;
const SYNC_RELEASES = { window: 256 };

export interface Subscription {
  readonly filter: ConsumerFilter;
  /** How many messages the service may hold unanswered. */
  readonly window: number;
  /** How many attempts its handler asks for, if it has a retry policy of its own. */
  readonly attempts?: number | undefined;
  /** Whether each key's messages take effect in the stream's order, and before any timer that falls due after them. */
  readonly ordered: boolean;
  take(message: ConsumedMessage, ackHandle: AckHandle): void;
}

/** Passes each task to its handler, unless it is a repeat, its retry is not yet due, or it has crashed too often. */
export class Dispatcher {
  readonly subscriptions: Subscription[];
  readonly gatekeeper: Gatekeeper;
  readonly releaser: Releaser;
  readonly #deps: DispatchDependencies;
  readonly #committer: Committer;
  readonly #handlers = new Map<string, SyncHandler>();
  readonly #events = new Map<string, EventType>();
  readonly #asyncWork = new Map<string, AsyncWork>();
  readonly #crashes: CrashTracker;

  constructor(deps: DispatchDependencies, committer: Committer) {
    this.#deps = deps;
    this.#committer = committer;
    this.#crashes = new CrashTracker(deps);
    const redispatch = (task: Task, ackHandle: AckHandle) => this.dispatch(task, ackHandle);
    for (const handler of deps.service.handlers) {
      const trigger = triggerOf(deps.service.name, handler);
      if (handler.kind === 'async') {
        this.#asyncWork.set(trigger, new AsyncWork(deps, committer, this.#crashes, handler, redispatch));
      } else if (handler.kind !== 'query') {
        this.#handlers.set(trigger, handler);
      }
      if ('event' in handler) this.#events.set(trigger, handler.event);
    }
    this.subscriptions = consumerFilters(declarationOf(deps.service)).map((filter) => this.#subscription(filter));
    this.gatekeeper = new Gatekeeper(deps);
    this.releaser = new Releaser(deps, this.gatekeeper, {
      windowOf: (subject) => this.#asyncWork.get(this.eventOf(subject)?.type ?? '') ?? SYNC_RELEASES,
      release: (row, decision, ackHandle, deliveries) => {
        // Its key may have been erased while it waited for its turn.
        if (deps.store.erasures.has(row.key)) return ackHandle.done();
        const event = this.eventOf(row.subject);
        if (isRejection(decision)) this.#reject(releasedTask(deps.store, row, event), ackHandle, decision);
        else this.dispatch(releasedTask(deps.store, row, event, decision), ackHandle, deliveries);
      },
    });
  }

  /** The declaration that the service now uses for a subject. */
  readonly eventOf = (subject: string): EventType | undefined =>
    this.#events.get(subject) ?? [...this.#events.values()].find(({ type }) => covers(type, subject));

  dispatch(task: Task, ackHandle: AckHandle, deliveries = 1): void {
    const { service, store, clock } = this.#deps;
    const asyncWork = this.#asyncWork.get(task.trigger);
    const handler = asyncWork?.handler ?? this.#handlers.get(task.trigger);
    if (asyncWork?.holds(task, ackHandle)) return;
    const failure = store.failures.get(task.id);
    const crashes = failure ? this.#crashes.crashesIn(failure) : 0;
    const isSuspect = ackHandle.inFlightAtCrash || crashes > 0 || this.#crashes.isLastChance;
    if ((isSuspect || failure || asyncWork) && (task.isDone() || isErased(store, task))) {
      // The attempt finds that it is a repeat, and records that in the inbox.
      this.#committer.submit(this.#job(task, ackHandle, () => undefined));
    } else if (failure && failure.retryAt > clock.now()) {
      if (task.key) ackHandle.ordering?.hold(task.key);
      ackHandle.retry(failure.retryAt - clock.now());
    } else if (crashes >= this.#crashes.limit) {
      // A give-up runs user code too, so it gets one chance behind a crash marker.
      const rejection = new Rejection(`the process ended ${crashes} times while handling this`);
      if (asyncWork?.handler.onGiveUp && crashes === this.#crashes.limit && this.#isApproved(task)) {
        this.#runSuspect(task, ackHandle, failing(this.#deps, asyncWork.handler, task, rejection));
      } else {
        this.#reject(task, ackHandle, rejection);
      }
    } else if (asyncWork && this.#isApproved(task)) {
      asyncWork.add({ task, ackHandle, isSuspect, deliveries }, crashes > 0);
    } else if (!handler) {
      this.#reject(task, ackHandle, new Rejection(`${service.name} has no handler for ${task.trigger}`));
    } else if (isSuspect) {
      this.#runSuspect(task, ackHandle, this.#effectOf(handler, task));
    } else {
      this.#committer.submit(this.#job(task, ackHandle, this.#effectOf(handler, task)));
    }
  }

  /** An event whose handler has been removed is never delivered again, so nothing else would clear its retry. */
  dropOrphanedRetries(): void {
    const { store, log } = this.#deps;
    for (const subject of store.failures.subjects) {
      // A timer is still fired, and becomes a dead letter.
      if (subject.startsWith(timerTrigger('')) || this.eventOf(subject)) continue;
      const dropped = store.db.write(() => store.failures.clearSubject(subject));
      for (const { id, key, attempts, reason } of dropped) {
        const fields = { type: subject, eventId: id, key, attempts, reason };
        log.warn(fields, `${subject} ${id} will not be retried, as its handler has been removed`);
      }
    }
  }

  /** Starts no more asynchronous work, and resolves when what is running has ended. */
  async drain(): Promise<void> {
    await Promise.all([...this.#asyncWork.values()].map((work) => work.drain()));
  }

  /** Cuts a drain short. The work that it aborts spends no attempt. */
  abort(): void {
    for (const work of this.#asyncWork.values()) work.abort();
  }

  /** Why asynchronous work is held back, if any is. */
  get pauses(): { subject: string; reason: string; since: number }[] {
    return [...this.#asyncWork].flatMap(([subject, work]) => work.pauses.map((pause) => ({ subject, ...pause })));
  }

  #subscription(filter: ConsumerFilter): Subscription {
    if (filter.forAnswers) return { filter, window: SYNC_WINDOW, ordered: false, take: this.#takeAnswer };
    const [subject = ''] = filter.subjects;
    const only = filter.subjects.length === 1 ? this.#events.get(subject) : undefined;
    const replay = this.#events.has(subject) ? undefined : replayEvent(this.#deps.service.name);
    return {
      filter,
      window: this.#asyncWork.get(subject)?.window ?? SYNC_WINDOW,
      attempts: this.#asyncWork.get(subject)?.handler.retry?.attempts,
      ordered: this.#handlers.get(subject)?.kind === 'event',
      take: (message, ackHandle) => {
        const event = replay ?? only ?? this.eventOf(message.subject);
        if (!event) return ackHandle.done();
        const task = new MessageTask(this.#deps, event, message);
        if (replay) this.#replay(task, ackHandle, message.count);
        else this.dispatch(task, ackHandle, message.count);
      },
    };
  }

  readonly #takeAnswer = (message: ConsumedMessage, ackHandle: AckHandle): void => {
    const release = (id: string) => {
      const row = this.#deps.store.held.withId(id);
      if (row) this.releaser.examine(row.queue);
    };
    this.#committer.submit(this.gatekeeper.answerJob(message, ackHandle, release));
  };

  #isApproved(task: Task): boolean {
    const verdict = this.gatekeeper.verdictOn(task);
    return verdict !== undefined && verdict.veto === undefined;
  }

  #runSuspect(task: Task, ackHandle: AckHandle, effect: Effect): void {
    const ordering = task.key ? ackHandle.ordering : undefined;
    if (this.#crashes.isolating) {
      ordering?.hold(task.key);
      this.#crashes.afterIsolation(() => ackHandle.stale || this.dispatch(task, ackHandle));
      return;
    }
    // A task that is behind another with its key will not run, so it gets no marker.
    const crashMarker = () => ordering?.isBehind(task.key) || this.#crashes.mark(task);
    this.#committer.submit(this.#crashes.guard([task], this.#job(task, ackHandle, effect), crashMarker));
  }

  /** The gates are asked in the transaction, as an earlier task in the same batch may be held. */
  #effectOf(handler: SyncHandler | AsyncHandler, task: Task): Effect {
    const deps = this.#deps;
    return (span) => {
      const verdict = this.gatekeeper.verdictOn(task);
      const { veto } = verdict ?? {};
      if (veto !== undefined && 'event' in handler) {
        const { event, onVeto } = handler;
        deps.store.deviations.add(task.identity, deps.clock.now(), { kind: 'vetoed' });
        return (
          onVeto &&
          runHandler(deps, handler, task, span, (context) => onVeto(task.data(), context, vetoOf(event, veto)))
        );
      }
      if (verdict && handler.kind !== 'async') {
        return runHandler(deps, handler, task, span, (context) => invoke(deps, handler, task.data(), context));
      }
      // An asynchronous handler's event that has been approved meanwhile is released at once.
      const queue = this.gatekeeper.hold(task);
      return () => this.releaser.examine(queue);
    };
  }

  #job(task: Task, ackHandle: AckHandle, effect: Effect): Job {
    const { ordering } = ackHandle;
    const { key } = task;
    const attempt = new Attempt(this.#deps, task, ackHandle, effect);
    if (!ordering || !key) return attempt;
    const wait = () => ordering.wait(key, task.payload.length, () => this.dispatch(task, ackHandle));
    return new OrderedJob(this.#deps.store.db, attempt, ordering, key, wait);
  }

  #replay(request: Task, ackHandle: AckHandle, deliveries: number): void {
    try {
      const task = replayTask(this.#deps, request, this.eventOf);
      if (task) this.dispatch(task, ackHandle, deliveries);
      else ackHandle.done();
    } catch (error) {
      if (!isRejection(error)) throw error;
      this.#reject(request, ackHandle, error);
    }
  }

  #reject(task: Task, ackHandle: AckHandle, rejection: Rejection): void {
    const fail = () => {
      throw rejection;
    };
    this.#committer.submit(this.#job(task, ackHandle, fail));
  }
}
