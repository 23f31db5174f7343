/** It can ask whether other tasks are waiting for a permit. */
export type Work<T> = (othersWait: () => boolean) => Promise<T>;

/** Runs at most `permits` tasks at once. The others wait, first in, first out. */
export function semaphore(permits: number) {
  const waiting: (() => void)[] = [];
  const othersWait = () => waiting.length > 0;
  let free = permits;
  return async <T>(work: Work<T>): Promise<T> => {
    if (free > 0) free--;
    else await new Promise<void>((admit) => waiting.push(admit));
    try {
      return await work(othersWait);
    } finally {
      const next = waiting.shift();
      if (next) next();
      else free++;
    }
  };
}
