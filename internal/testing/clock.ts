import { type Clock, idPrefix } from '../runtime/api/clock.ts';
import { RealWork } from './real-work.ts';

interface ScheduledCall {
  readonly time: number;
  act: (() => void) | undefined;
}

/** A tick asked for from within a promise's callback comes only after every other such callback has run. */
const promisesSettled = () => new Promise<void>((resolve) => process.nextTick(resolve));

/** Time that passes only when asked to, and jumps from one scheduled call to the next. */
export class SimulatedClock implements Clock {
  readonly realWork = new RealWork();
  #now: number;
  #ids = 0;
  /** The latest first, so that the next is cheap to take. Those at one time keep the order they were made in. */
  readonly #queue: ScheduledCall[] = [];

  constructor(start: number) {
    this.#now = start;
  }

  now(): number {
    return this.#now;
  }

  newId(): string {
    return `${idPrefix(this.#now)}000-8000-${(++this.#ids).toString(16).padStart(12, '0')}`;
  }

  after(milliseconds: number, act: () => void): () => void {
    const call: ScheduledCall = { time: this.#now + Math.max(0, Math.ceil(milliseconds)), act };
    const queue = this.#queue;
    let i = queue.length;
    for (; i > 0 && (queue[i - 1] as ScheduledCall).time <= call.time; i--) {
      queue[i] = queue[i - 1] as ScheduledCall;
    }
    queue[i] = call;
    return () => {
      call.act = undefined;
    };
  }

  soon(act: () => void): void {
    this.after(0, act);
  }

  shortly(act: () => void): void {
    this.soon(act);
  }

  /** Passes time up to a limit, or only until `done` holds with nothing more due at that moment. Says whether it did. */
  async run(limit: number, done: () => boolean = () => false): Promise<boolean> {
    await promisesSettled();
    for (;;) {
      await promisesSettled();
      while (this.#queue.length > 0 && !this.#queue.at(-1)?.act) this.#queue.pop();
      const next = this.#queue.at(-1);
      if (!next || next.time > this.#now) {
        if (this.realWork.isUnderWay) {
          await this.realWork.anyEnds();
          continue;
        }
        if (done()) return true;
      }
      if (!next || next.time > limit) break;
      this.#queue.pop();
      this.#now = next.time;
      next.act?.();
    }
    this.#now = Math.max(this.#now, limit);
    return false;
  }
}
