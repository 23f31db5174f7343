import type { EventType } from '../../../streams/event.ts';
import { ANONYMOUS } from '../api/caller.ts';
import type { EmitOptions } from '../api/context.ts';
import { isUnavailable, messageOf, Unavailable } from '../api/errors.ts';
import type { AsyncHandler } from '../api/handlers.ts';
import type { Span } from '../api/telemetry.ts';
import type { NewRow } from '../store/outbox.ts';
import { Attempt, type AttemptDependencies, type Effect, FULL_DISK_DELAY, failureSoFar } from './attempt.ts';
import type { Committer, Job } from './committer.ts';
import type { CrashTracker } from './crash-tracker.ts';
import type { Dependencies } from './dependencies.ts';
import { addToOutbox, asksForApproval, noteRequest } from './gates/answering.ts';
import { failing } from './giving-up.ts';
import type { ContextDependencies } from './handler-context.ts';
import { idempotencyKeyFor } from './incoming.ts';
import { Lanes, MAX_WAITING } from './lanes.ts';
import { Emissions } from './outgoing.ts';
import { type AckHandle, isErased, type Task } from './tasks.ts';

type AsyncDependencies = AttemptDependencies & ContextDependencies & Pick<Dependencies, 'replication'>;

const DEFAULT_CONCURRENCY = 16;
export const DEFAULT_TIMEOUT = 30_000;
const FIRST_SHED_DELAY = 10_000;
const LONGEST_SHED_DELAY = 900_000;
/** Its multiples spread evenly between 0 and 1, and unlike random numbers they are the same in every simulation. */
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;
/** The lane of work that has a crash against it, which waits there for `CrashTracker` to isolate it. */
const QUARANTINE = 'quarantine';
/** How many suspects get their lanes behind one commit of crash markers. A crash sends them all to quarantine. */
const SUSPECTS_PER_COMMIT = 32;

interface Held {
  ackHandle: AckHandle;
  /** Further deliveries of the same event, which wait to learn how this one ends. */
  repeats: [Task, AckHandle][];
}

interface Work {
  task: Task;
  ackHandle: AckHandle;
  /** Whether it must run behind a crash marker. */
  isSuspect: boolean;
  /** How often the broker has delivered it. */
  deliveries: number;
}

type Dispatch = (task: Task, ackHandle: AckHandle) => void;

/** Runs one asynchronous handler outside any transaction, then commits its events together with the inbox row. */
export class AsyncWork {
  readonly window: number;
  readonly handler: AsyncHandler;
  readonly #deps: AsyncDependencies;
  readonly #committer: Committer;
  readonly #crashes: CrashTracker;
  readonly #redispatch: Dispatch;
  readonly #lanes: Lanes;
  readonly #held = new Map<string, Held>();
  readonly #aborts = new Set<AbortController>();
  #cancelHeartbeat: (() => void) | undefined;
  /** Suspects whose lanes are not yet known. */
  readonly #unassigned: Work[] = [];
  #stopping = false;
  #abandoned = false;
  #shedCount = 0;

  constructor(
    deps: AsyncDependencies,
    committer: Committer,
    crashes: CrashTracker,
    handler: AsyncHandler,
    redispatch: Dispatch,
  ) {
    // Lanes shed work long before they fill the window, so new events are always read.
    this.window = handler.lane ? 2 * MAX_WAITING : 4 * (handler.concurrency ?? DEFAULT_CONCURRENCY);
    this.#deps = deps;
    this.#committer = committer;
    this.handler = handler;
    this.#crashes = crashes;
    this.#redispatch = redispatch;
    this.#lanes = new Lanes(deps.clock, { sheds: handler.lane !== undefined });
  }

  get pauses() {
    return this.#lanes.pauses;
  }

  /** Whether the event is already in hand. If so, this delivery is answered when that one ends. */
  holds(task: Task, ackHandle: AckHandle): boolean {
    const held = this.#held.get(task.id);
    if (held) held.repeats = [...held.repeats.filter(([, earlier]) => !earlier.stale), [task, ackHandle]];
    return held !== undefined;
  }

  add(work: Work, hasCrashed: boolean): void {
    this.#held.set(work.task.id, { ackHandle: work.ackHandle, repeats: [] });
    this.#keepAlive();
    if (asksForApproval(this.#deps, work.task)) {
      // The other side may call back with its answer before this call has ended.
      this.#committer.submit({ run: () => noteRequest(this.#deps, work.task), recover() {}, settle() {} });
    }
    if (hasCrashed) this.#enqueue(QUARANTINE, work);
    else if (!work.isSuspect || !this.handler.lane) this.#enqueue(this.#laneOf(work.task), work);
    else if (this.#unassigned.push(work) === 1) this.#assignSuspectsSoon();
  }

  async drain(): Promise<void> {
    this.#stopping = true;
    await this.#lanes.close();
    this.#cancelHeartbeat?.();
  }

  abort(): void {
    this.#abandoned = true;
    for (const abort of this.#aborts) abort.abort(new Error('the service is stopping'));
  }

  #enqueue(lane: string, work: Work): void {
    this.#lanes.add(lane, lane === QUARANTINE ? 1 : (this.handler.concurrency ?? DEFAULT_CONCURRENCY), {
      run: () => this.#attempt(lane, work),
      shed: (failure) => (failure === undefined ? this.#handBack(work) : this.#failUntried(work, failure)),
    });
  }

  #assignSuspectsSoon(): void {
    this.#deps.clock.soon(() => this.#crashes.afterIsolation(() => this.#stopping || this.#assignSuspects()));
  }

  /** `lane` and the event's schema are user code too, so for suspects they run behind crash markers. */
  #assignSuspects(): void {
    const batch = this.#unassigned.splice(0, SUSPECTS_PER_COMMIT);
    const tasks = batch.map(({ task }) => task);
    let assigned: [lane: string, work: Work][] = [];
    const job: Job = {
      run: () => {
        assigned = batch.map((work) => [this.#laneOf(work.task), work]);
        for (const task of tasks) this.#crashes.unmark(task);
      },
      recover() {},
      settle: (fault) => {
        if (fault) for (const work of batch) this.#retry(work, FULL_DISK_DELAY);
        else for (const [lane, work] of assigned) this.#enqueue(lane, work);
      },
    };
    const crashMarker = () => {
      for (const task of tasks) this.#crashes.mark(task);
    };
    this.#committer.submit(this.#crashes.guard(tasks, job, crashMarker));
    if (this.#unassigned.length > 0) this.#assignSuspectsSoon();
  }

  /** The delays are spread out: events that all came back together would overflow again, and leave the lane idle. */
  #handBack(work: Work): void {
    const longest = Math.min(FIRST_SHED_DELAY * 2 ** (work.deliveries - 1), LONGEST_SHED_DELAY);
    const spread = (this.#shedCount++ * GOLDEN_RATIO) % 1;
    this.#retry(work, Math.ceil(longest * (1 - spread / 2)));
  }

  #retry({ task, ackHandle }: Work, delay: number): void {
    ackHandle.retry(delay);
    this.#release(task);
  }

  /** A lane that keeps failing may never have room, so an event that it turns away spends an attempt. */
  #failUntried({ task, ackHandle }: Work, failure: string): void {
    const error = new Error(`not tried, as its lane is full and failing: ${failure}`);
    this.#commit(task, new Attempt(this.#deps, task, ackHandle, failing(this.#deps, this.handler, task, error)));
  }

  #commit(task: Task, attempt: Attempt, afterwards?: () => void): void {
    const settle = () => {
      afterwards?.();
      this.#release(task);
    };
    this.#committer.submit(attempt);
    this.#committer.afterCommit(settle);
  }

  #laneOf(task: Task): string {
    try {
      return `lane ${this.handler.lane?.(task.data()) ?? ''}`;
    } catch {
      return 'lane '; // The attempt reads the data again, and makes the dead letter.
    }
  }

  /** Resolves to why the other side is unreachable, if the lane should pause and run this work again. */
  async #attempt(queue: string, work: Work): Promise<string | undefined> {
    const { task, ackHandle } = work;
    const isSuspect = work.isSuspect || this.#crashes.isLastChance;
    const isolated = queue === QUARANTINE;
    const leave = isSuspect ? await this.#crashes.admit(task, { isolated }) : undefined;
    if (leave && this.#stopping) return void leave();
    let lane = queue;
    let effect: Effect;
    const attempt = new Attempt(this.#deps, task, ackHandle, (span) => effect(span));
    try {
      if (isSuspect) this.#deps.store.db.write(() => this.#crashes.mark(task));
      if (this.#deps.replication) await this.#deps.replication.confirm();
      if (this.#abandoned) throw new Unavailable('the service is stopping');
      if (isolated) lane = this.#laneOf(task);
      const events = await this.#call(task, attempt.span);
      this.#lanes.noteOutcome(lane, undefined);
      effect = () => {
        noteRequest(this.#deps, task);
        addToOutbox(this.#deps, events, task.identity);
        return undefined;
      };
    } catch (error) {
      this.#lanes.noteOutcome(lane, isUnavailable(error) ? undefined : messageOf(error));
      if (isUnavailable(error) || this.#abandoned) {
        attempt.span?.end(error);
        // Without a marker nothing has run, so the crashes from before still stand.
        const hasRun = !isolated || lane !== QUARANTINE;
        if (leave)
          this.#committer.submit({ run: () => hasRun && this.#crashes.unmark(task), recover() {}, settle: leave });
        if (!isolated || !hasRun) return messageOf(error);
        // It has run without a crash, so it waits in its own lane, and does not pause the quarantine.
        this.#enqueue(lane, work);
        return undefined;
      }
      effect = failing(this.#deps, this.handler, task, error);
    }
    this.#commit(task, attempt, leave);
    return undefined;
  }

  async #call(task: Task, span: Span | undefined): Promise<NewRow[]> {
    const { clock, store, replication } = this.#deps;
    // While it waited in its lane, its key may have been erased, or its dead letter dropped.
    if (isErased(store, task) || (task.replayOf && task.isDone())) return [];
    const timeout = this.handler.timeout ?? DEFAULT_TIMEOUT;
    const now = clock.now();
    const emissions = new Emissions(this.#deps, this.handler, task, now, span);
    const abort = new AbortController();
    const cancel = clock.after(timeout, () => abort.abort(new Error(`no answer within ${timeout} ms`)));
    const emit = (event: EventType, data: unknown, options?: EmitOptions) => {
      if (!this.#aborts.has(abort)) throw new Error('the handler has returned, so it can no longer emit');
      emissions.add(event, data, options);
    };
    const traceparent = span?.traceparent ?? task.metadata.traceparent;
    const context = {
      db: (replication ?? store.db).reader,
      now,
      attempt: failureSoFar(this.#deps, task).attempts + 1,
      idempotencyKey: idempotencyKeyFor(task.metadata),
      event: task.metadata,
      caller: task.metadata.caller ?? ANONYMOUS,
      traceparent,
      signal: abort.signal,
      emit,
    };
    this.#aborts.add(abort);
    try {
      await new Promise((resolve, reject) => {
        abort.signal.addEventListener('abort', () => reject(abort.signal.reason));
        Promise.resolve(this.handler.handle(task.data(), context)).then(resolve, reject);
      });
      return emissions.rows();
    } finally {
      cancel();
      this.#aborts.delete(abort);
    }
  }

  #release(task: Task): void {
    const repeats = this.#held.get(task.id)?.repeats ?? [];
    this.#held.delete(task.id);
    for (const [repeat, ackHandle] of repeats) if (!ackHandle.stale) this.#redispatch(repeat, ackHandle);
  }

  /** Ack-wait runs while a message queues here, so the broker is told that it is still wanted. */
  #keepAlive(): void {
    if (this.#cancelHeartbeat || this.#held.size === 0) return;
    this.#cancelHeartbeat = this.#deps.clock.after(this.#deps.policy.ackWait / 3, () => {
      for (const { ackHandle, repeats } of this.#held.values()) {
        ackHandle.working();
        for (const [, repeat] of repeats) repeat.working();
      }
      this.#cancelHeartbeat = undefined;
      this.#keepAlive();
    });
  }
}
