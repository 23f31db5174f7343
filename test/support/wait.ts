import { setTimeout as sleep } from 'node:timers/promises';

type Truthy<T> = Exclude<T, false | 0 | '' | null | undefined>;

/** Calls `check` until it gives something truthy, and returns that. A throw counts as "not yet". */
export async function until<T>(check: () => T | Promise<T>, what: string, timeoutMs = 20_000): Promise<Truthy<T>> {
  let lastError: unknown;
  let expired = false;
  let timer: NodeJS.Timeout | undefined;
  // Raced against each call, so that a check that hangs still ends in this function's message.
  const deadline = new Promise<void>((resolve) => {
    timer = setTimeout(() => {
      expired = true;
      resolve();
    }, timeoutMs);
  });
  try {
    for (let pauseMs = 2; !expired; pauseMs = Math.min(pauseMs * 2, 50)) {
      try {
        const value = await Promise.race([check(), deadline]);
        if (value) return value as Truthy<T>;
      } catch (error) {
        lastError = error;
      }
      await sleep(pauseMs);
    }
  } finally {
    clearTimeout(timer);
  }
  const detail = lastError === undefined ? '' : `; last error: ${lastError}`;
  throw new Error(`Gave up after ${timeoutMs} ms waiting for ${what}${detail}`, { cause: lastError });
}
