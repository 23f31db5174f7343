import type { Clock } from '../api/clock.ts';
import { type Database, StoreFault } from '../store/database.ts';
import type { Replication } from './dependencies.ts';

/**
 * One change to the store. When another job in its batch fails, `run` and `recover` may be rolled back and called again.
 * The last call before `settle` is the one that counts.
 */
export interface Job {
  /** Set by `CrashTracker`. It is committed first, and the job then runs in a transaction of its own. */
  readonly crashMarker?: (() => void) | undefined;
  run(): void;
  /** `run` threw, or could not be committed, and was rolled back. What this writes commits with the batch. */
  recover(error: unknown): void;
  /** The batch is on disk, and in the changelog if there is one. Or else it has been refused. */
  settle(fault?: StoreFault): void;
}

/** Jobs that shared a transaction, and why the disk refused it if it did. */
type Outcome = [jobs: Job[], fault: StoreFault | undefined];

const MAX_BATCH = 1024;
const BUSY_BATCH = 3;
const FULL_ENOUGH = 200;
const MAX_LINGER_MS = 5;

/** Commits whatever has arrived in one transaction, so that a busy service pays for one sync and not for hundreds. */
export class Committer {
  readonly #db: Database;
  readonly #clock: Clock;
  readonly #onCommit: () => void;
  readonly #replication: Replication | undefined;
  readonly #waiting: Job[] = [];
  /** Ends when the changelog has the last commit. The next one waits for that, and so gathers more. */
  #confirming: Promise<void> | undefined;
  #scheduled = false;
  #busy = false;

  constructor(db: Database, clock: Clock, onCommit: () => void, replication?: Replication) {
    this.#db = db;
    this.#clock = clock;
    this.#onCommit = onCommit;
    this.#replication = replication;
  }

  submit(job: Job): void {
    this.#waiting.push(job);
    this.#schedule();
  }

  /** Calls back once all that has been submitted so far has been committed, or refused. */
  afterCommit(settle: () => void): void {
    this.submit({ run() {}, recover() {}, settle });
  }

  /** Commits all that waits, now. */
  async flush(): Promise<void> {
    while (this.#waiting.length > 0 || this.#confirming) {
      if (this.#confirming) await this.#confirming;
      else this.#commitNext();
    }
  }

  #schedule(): void {
    if (this.#scheduled || this.#confirming) return;
    this.#scheduled = true;
    this.#clock.soon(() => this.#linger(this.#busy ? MAX_LINGER_MS : 0, 0));
  }

  /** A busy service waits while more keeps coming, as many small commits would take the time that the work needs. */
  #linger(millisecondsLeft: number, countBefore: number): void {
    const count = this.#waiting.length;
    if (millisecondsLeft > 0 && count > countBefore && count < FULL_ENOUGH) {
      this.#clock.shortly(() => this.#linger(millisecondsLeft - 1, count));
      return;
    }
    this.#scheduled = false;
    this.#busy = count >= BUSY_BATCH && !this.#waiting[0]?.crashMarker;
    if (count > 0 && !this.#confirming) this.#commitNext();
    if (this.#waiting.length > 0) this.#schedule();
  }

  #commitNext(): void {
    const firstMarked = this.#waiting.findIndex((job) => job.crashMarker);
    const batch = this.#waiting.splice(0, Math.min(MAX_BATCH, firstMarked < 0 ? MAX_BATCH : firstMarked || 1));
    const { crashMarker } = batch[0] ?? {};
    const commit = (fault?: StoreFault) => this.#settle(fault ? [[batch, fault]] : this.#commit(batch));
    try {
      if (crashMarker) this.#db.write(crashMarker);
    } catch (error) {
      if (!(error instanceof StoreFault)) throw error;
      commit(error);
      return;
    }
    // The copy that takes over must find the marker too.
    if (crashMarker) this.#whenConfirmed(commit);
    else commit();
  }

  #commit(batch: Job[]): Outcome[] {
    try {
      this.#write(batch);
      return [[batch, undefined]];
    } catch (error) {
      if (error instanceof StoreFault) return [[batch, error]];
      if (batch.length === 1) throw error;
      // No savepoint contains a deferred foreign key or an `OR ROLLBACK`. Halving finds the job that is at fault.
      const half = batch.length >> 1;
      const first = this.#commit(batch.slice(0, half));
      // The rest must not overtake a job that the disk has refused.
      const fault = first.at(-1)?.[1];
      return fault ? [...first, [batch.slice(half), fault]] : [...first, ...this.#commit(batch.slice(half))];
    }
  }

  #settle(outcomes: Outcome[]): void {
    // At once, or a checkpoint could take the new events for published. The bus holds them until they are confirmed.
    this.#onCommit();
    this.#whenConfirmed((refusal) => {
      for (const [jobs, fault] of outcomes) for (const job of jobs) job.settle(fault ?? refusal);
    });
  }

  #whenConfirmed(act: (fault?: StoreFault) => void): void {
    if (!this.#replication) {
      act();
      return;
    }
    const proceed = (fault?: StoreFault) => {
      this.#confirming = undefined;
      act(fault);
      if (this.#waiting.length > 0) this.#schedule();
    };
    this.#confirming = this.#replication.confirm().then(() => proceed(), proceed);
  }

  /** Savepoints are slow and handlers seldom throw, so a batch first runs without them. */
  #write(batch: Job[]): void {
    const db = this.#db;
    let running: Job | undefined;
    const runNext = () => running?.run();
    try {
      db.write(() => {
        for (running of batch) db.scoped(runNext);
        if (batch.length > 1) running = undefined;
      });
    } catch (error) {
      if (error instanceof StoreFault || !running) throw error;
      db.write(() => {
        for (const job of batch) {
          if (job === running) job.recover(error);
          else db.isolate(job.run.bind(job), job.recover.bind(job));
        }
      });
    }
  }
}
