import type { Clock } from '../api/clock.ts';
import { type Database, StoreFault } from '../store/database.ts';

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
  /** The batch is on disk, or the disk has refused it. */
  settle(fault?: StoreFault): void;
}

const MAX_BATCH = 1024;
const BUSY_BATCH = 3;
const FULL_ENOUGH = 200;
const MAX_LINGER_MS = 5;

/** Commits whatever has arrived in one transaction, so that a busy service pays for one sync and not for hundreds. */
export class Committer {
  readonly #db: Database;
  readonly #clock: Clock;
  readonly #onCommit: () => void;
  readonly #waiting: Job[] = [];
  #scheduled = false;
  #busy = false;

  constructor(db: Database, clock: Clock, onCommit: () => void) {
    this.#db = db;
    this.#clock = clock;
    this.#onCommit = onCommit;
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
  flush(): void {
    while (this.#waiting.length > 0) this.#commitNext();
  }

  #schedule(): void {
    if (this.#scheduled) return;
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
    if (count > 0) this.#commitNext();
    if (this.#waiting.length > 0) this.#schedule();
  }

  #commitNext(): void {
    const firstMarked = this.#waiting.findIndex((job) => job.crashMarker);
    const batch = this.#waiting.splice(0, Math.min(MAX_BATCH, firstMarked < 0 ? MAX_BATCH : firstMarked || 1));
    this.#commit(batch);
  }

  #commit(batch: Job[]): void {
    let fault: StoreFault | undefined;
    try {
      if (batch[0]?.crashMarker) this.#db.write(batch[0].crashMarker);
      this.#write(batch);
    } catch (error) {
      if (error instanceof StoreFault) {
        fault = error;
      } else if (batch.length === 1) {
        throw error;
      } else {
        // No savepoint contains a deferred foreign key or an `OR ROLLBACK`. Halving finds the job that is at fault.
        const half = batch.length >> 1;
        this.#commit(batch.slice(0, half));
        this.#commit(batch.slice(half));
        return;
      }
    }
    this.#onCommit();
    for (const job of batch) job.settle(fault);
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
