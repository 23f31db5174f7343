import { setImmediate as endOfTurn } from 'node:timers/promises';

/** Coalesces the reads of one key that are asked for in one turn of the event loop. None waits for an earlier read. */
export function readsPerTurn<T>(read: (key: string) => Promise<T>): (key: string) => Promise<T> {
  const planned = new Map<string, Promise<T>>();

  async function plan(key: string): Promise<T> {
    await endOfTurn();
    planned.delete(key);
    return read(key);
  }

  return (key) => {
    const reading = planned.get(key) ?? plan(key);
    planned.set(key, reading);
    return reading;
  };
}

/**
 * Coalesces concurrent reads of one key. A caller that arrives during a read shares the next one, so no answer is
 * older than its request.
 */
export function sharedReads<T>(read: (key: string) => Promise<T>): (key: string) => Promise<T> {
  const reads = new Map<string, { running: Promise<T>; next?: Promise<T> }>();

  function begin(key: string): Promise<T> {
    const running = read(key).finally(() => {
      if (!reads.get(key)?.next) reads.delete(key);
    });
    reads.set(key, { running });
    return running;
  }

  return (key) => {
    const current = reads.get(key);
    if (!current) return begin(key);
    current.next ??= Promise.allSettled([current.running]).then(() => begin(key));
    return current.next;
  };
}
