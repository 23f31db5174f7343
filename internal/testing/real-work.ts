import { AsyncLocalStorage } from 'node:async_hooks';

interface Call {
  /** How many sleeps on the simulated clock it is in. */
  pauses: number;
  hold(): void;
  release(): void;
}

/** The calls of asynchronous handlers, which may do real I/O. Simulated time stands still while one is under way. */
export class RealWork {
  readonly #holds = new Set<Promise<void>>();
  static readonly #current = new AsyncLocalStorage<Call>();

  get isUnderWay(): boolean {
    return this.#holds.size > 0;
  }

  anyEnds(): Promise<void> {
    return Promise.race(this.#holds);
  }

  /** The work is under way until it ends, pauses or has had that much real time. */
  run<T>(work: () => Promise<T>, timeout: number): Promise<T> {
    let hasEnded = false;
    const call: Call = {
      pauses: 0,
      release() {},
      hold: () => {
        if (hasEnded || call.pauses > 0) return;
        const hold = new Promise<void>((resolve) => {
          const timer = setTimeout(() => call.release(), timeout);
          call.release = () => {
            clearTimeout(timer);
            this.#holds.delete(hold);
            resolve();
          };
        });
        this.#holds.add(hold);
      },
    };
    const result = Promise.resolve(RealWork.#current.run(call, work));
    const end = () => {
      hasEnded = true;
      call.release();
    };
    call.hold();
    result.then(end, end);
    return result;
  }

  /** Lets time pass for the work that calls this, until `schedule` resumes it. */
  pause(schedule: (resume: () => void) => void): Promise<void> {
    const call = RealWork.#current.getStore();
    if (call) call.pauses++;
    call?.release();
    return new Promise((resolve) =>
      schedule(() => {
        if (call) call.pauses--;
        call?.hold();
        resolve();
      }),
    );
  }
}
