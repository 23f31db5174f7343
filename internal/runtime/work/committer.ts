import type { Clock } from '../clock.ts';
import { type Database, isStorageError, StoreFault } from '../store/database.ts';

/** One change to the store. `run` may be called twice, if a neighbour in its batch throws. */
export interface Job {
  /** If present, this is committed first and the job then runs alone. */
  readonly mark?: (() => void) | undefined;
  run(): void;
  /** `run` threw and was rolled back. What this writes commits with the batch. */
  recover(error: unknown): void;
  /** The batch is on disk, or the disk has refused it. */
  settle(fault?: StoreFault): void;
}

const MAX_BATCH = 1024;
const BUSY_BATCH = 3;
const PLENTY = 200;
const LONGEST_GATHERING = 5;

/** Commits whatever has arrived in one transaction, so that a busy service pays for one sync and not for hundreds. */
export class Committer {
  readonly #db: Database;
  readonly #clock: Clock;
  readonly #afterCommit: () => void;
  readonly #waiting: Job[] = [];
  #scheduled = false;
  #busy = false;

  constructor(db: Database, clock: Clock, afterCommit: () => void) {
    this.#db = db;
    this.#clock = clock;
    this.#afterCommit = afterCommit;
  }

  submit(job: Job): void {
    this.#waiting.push(job);
    this.#schedule();
  }

  /** Commits all that waits, now. */
  flush(): void {
    while (this.#waiting.length > 0) this.#commitNext();
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    this.#clock.soon(() => this.#gather(this.#busy ? LONGEST_GATHERING : 0, 0));
  }

  /** A busy service waits while more keeps coming, as many small commits would take the time that the work needs. */
  #gather(millisecondsLeft: number, countBefore: number): void {
    const count = this.#waiting.length;
    if (millisecondsLeft > 0 && count > countBefore && count < PLENTY) {
      this.#clock.shortly(() => this.#gather(millisecondsLeft - 1, count));
      return;
    }
    this.#scheduled = false;
    this.#busy = count >= BUSY_BATCH && !this.#waiting[0]?.mark;
    if (count > 0) this.#commitNext();
    if (this.#waiting.length > 0) this.#schedule();
  }

  #commitNext(): void {
    const firstMarked = this.#waiting.findIndex((job) => job.mark);
    const batch = this.#waiting.splice(0, Math.min(MAX_BATCH, firstMarked < 0 ? MAX_BATCH : firstMarked || 1));
    let fault: StoreFault | undefined;
    try {
      if (batch[0]?.mark) this.#db.write(batch[0].mark);
      this.#write(batch);
    } catch (error) {
      if (!(error instanceof StoreFault)) throw error;
      fault = error;
    }
    this.#afterCommit();
    for (const job of batch) job.settle(fault);
  }

  /** Savepoints are slow and handlers seldom throw, so a batch first runs without them. */
  #write(batch: Job[]): void {
    let running: Job | undefined;
    try {
      this.#db.write(() => {
        for (running of batch) running.run();
        running = undefined;
      });
    } catch (error) {
      if (error instanceof StoreFault || !running) throw error;
      this.#db.write(() => {
        for (const job of batch) job === running ? job.recover(error) : this.#runIsolated(job);
      });
    }
  }

  #runIsolated(job: Job): void {
    try {
      this.#db.isolate(() => job.run());
    } catch (error) {
      if (isStorageError(error)) throw error;
      job.recover(error);
    }
  }
}
