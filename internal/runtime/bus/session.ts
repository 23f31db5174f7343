import type { Clock } from '../api/clock.ts';
import { messageOf, Unavailable } from '../api/errors.ts';

/**
 * A stretch of time in which what a service has checked about the broker still holds. Any trouble ends it, and the
 * next session checks everything again, so there is one path of recovery for every kind of fault.
 */
export class Session {
  /** Why it ended. */
  ended: string | undefined;
  readonly #clock: Clock;
  readonly #onEnd = new Set<(reason: string) => void>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  end(reason: string): void {
    if (this.ended !== undefined) return;
    this.ended = reason;
    for (const act of this.#onEnd) act(reason);
    this.#onEnd.clear();
  }

  readonly fail = (error: unknown): void => this.end(messageOf(error));

  /** Returns how to stop listening. */
  onEnd(act: (reason: string) => void): () => void {
    if (this.ended === undefined) this.#onEnd.add(act);
    else act(this.ended);
    return () => this.#onEnd.delete(act);
  }

  /** Rejects when the session ends, so that nothing acts on an answer from before the trouble. */
  guard<T>(promise: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const abort = (reason: string) => reject(new Unavailable(reason));
      this.onEnd(abort);
      promise.then(resolve, reject).finally(() => this.#onEnd.delete(abort));
    });
  }

  sleep(milliseconds: number): Promise<void> {
    let cancel: () => void;
    const slept = new Promise<void>((wake) => {
      cancel = this.#clock.after(milliseconds, wake);
    });
    return this.guard(slept).finally(() => cancel());
  }
}
