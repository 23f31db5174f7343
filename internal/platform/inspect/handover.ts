// Keeps a call going while its service changes from one copy to another.
import { isUnavailable, NoResponders, Unavailable } from '../../runtime/api/errors.ts';

/** The longest that a call waits for a service to get a new active copy. */
export const HANDOVER_TIMEOUT = 15_000;

/** A copy that has died or frozen answers nothing, and its successor never sees what was sent to it. */
const RESEND_MS = 1500;
const FIRST_RETRY_MS = 25;
const LONGEST_RETRY_MS = 250;
/** Failures that are further apart than this may belong to different outages. */
const OUTAGE_GAP_MS = 10_000;

const NO_ANSWER = 'no answer came in time';

/**
 * Sends a call until it is answered, for `timeout` at most. `attempt` gets the time that is left, and rejects with
 * `NoResponders` if it surely had no effect. The result does so only if every attempt did. Any number of attempts may
 * arrive, so the call must be a query or have a key. With `failsFast`, only silence leads to another attempt.
 */
export function untilAnswered<T>(
  attempt: (timeLeft: number) => Promise<T>,
  { timeout, failsFast }: { timeout: number; failsFast: boolean },
): Promise<T> {
  const deadline = performance.now() + timeout;
  const timeLeft = () => Math.max(1, Math.ceil(deadline - performance.now()));
  return new Promise((resolve, reject) => {
    let timer: NodeJS.Timeout | undefined;
    let attempts = 0;
    let undelivered = 0;
    let isSettled = false;

    function settle<Value>(how: (value: Value) => void, value: Value): void {
      isSettled = true;
      clearTimeout(timer);
      how(value);
    }

    const giveUp = (reason: string) =>
      settle(reject, undelivered === attempts ? new NoResponders(reason) : new Unavailable(reason));

    function sendAfter(delay: number, reason: string): void {
      // A timer in a process that was frozen fires long after the caller has given up.
      const isLast = delay >= timeLeft();
      const next = () => (isLast || performance.now() >= deadline ? giveUp(reason) : send());
      clearTimeout(timer);
      timer = setTimeout(next, Math.min(delay, timeLeft())).unref();
    }

    function send(): void {
      const number = ++attempts;
      const sentAt = performance.now();
      sendAfter(RESEND_MS, NO_ANSWER);
      attempt(timeLeft()).then(
        (result) => settle(resolve, result),
        (error) => {
          if (error instanceof NoResponders) undelivered++;
          if (isSettled) return;
          if (!isUnavailable(error)) {
            // A refusal is not remembered, so it is final only if no later attempt can still succeed. The service is
            // slow and not gone, so that attempt gets the time to be answered.
            if (number === attempts) return settle(reject, error);
            return sendAfter(RESEND_MS + performance.now() - sentAt, NO_ANSWER);
          }
          if (number < attempts) return;
          if (failsFast) return giveUp(error.message);
          sendAfter(Math.min(FIRST_RETRY_MS * 2 ** (number - 1), LONGEST_RETRY_MS), error.message);
        },
      );
    }

    send();
  });
}

/** Tells a handover from an outage, so that callers do not each wait for a service that has no copy left. */
export class Outages {
  readonly #lastFailure = new Map<string, number>();

  /** Whether a call has waited for it in vain, and calls have failed ever since. */
  isDown(service: string): boolean {
    return performance.now() - (this.#lastFailure.get(service) ?? Number.NEGATIVE_INFINITY) < OUTAGE_GAP_MS;
  }

  noteFailure(service: string, waited: number): void {
    if (waited >= OUTAGE_GAP_MS || this.isDown(service)) this.#lastFailure.set(service, performance.now());
  }

  noteAnswer(service: string): void {
    this.#lastFailure.delete(service);
  }
}
