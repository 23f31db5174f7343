import { randomUUID } from 'node:crypto';

/** Time and random ids, behind one interface so that the simulation can control both. */
export interface Clock {
  now(): number;
  /** A UUID that sorts by time, which keeps index writes on the last page. */
  newId(): string;
  /** Returns a function that cancels the wait. */
  after(milliseconds: number, act: () => void): () => void;
  /** Runs once whatever has already arrived on the sockets has been read. */
  soon(act: () => void): void;
  /** The same, after giving more the briefest time to arrive. */
  shortly(act: () => void): void;
}

let prefixTime = Number.NaN;
let prefix = '';

/** The first fifteen characters of a version 7 UUID made at that time. */
export function idPrefix(time: number): string {
  if (time !== prefixTime) {
    const hex = time.toString(16).padStart(12, '0');
    [prefixTime, prefix] = [time, `${hex.slice(0, 8)}-${hex.slice(8)}-7`];
  }
  return prefix;
}

export const timeOfId = (id: string): number =>
  Number.parseInt(id.slice(0, 8), 16) * 0x10000 + Number.parseInt(id.slice(9, 13), 16);

/** Node fires a longer timeout at once. */
const LONGEST_TIMEOUT = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: Date.now,
  newId: () => idPrefix(Date.now()) + randomUUID().slice(15),
  after(milliseconds, act) {
    let timer: NodeJS.Timeout;
    const wait = (left: number) => {
      timer =
        left > LONGEST_TIMEOUT ? setTimeout(wait, LONGEST_TIMEOUT, left - LONGEST_TIMEOUT) : setTimeout(act, left);
    };
    wait(milliseconds);
    return () => clearTimeout(timer);
  },
  soon: setImmediate,
  shortly: (act) => setTimeout(setImmediate, 1, act),
};
