// Finds places in a stream by reading single messages. The stream itself is trusted here, and no consumer's state.
import type { Bus, StreamState } from '../bus/bus.ts';
import type { Position } from '../store/metadata.ts';

/** Allows for clocks that differ between brokers, or between a broker and us. In microseconds. */
const STAMP_MARGIN = 10_000_000;

export const START: Position = { seq: 0, stamp: 0 };

export async function positionAt(bus: Bus, stream: string, seq: number): Promise<Position | undefined> {
  const stored = seq > 0 ? await bus.read(stream, seq) : undefined;
  return stored && { seq, stamp: stored.stamp };
}

/** Whether the stream still has that very message. It gives a lost message's number to another. */
export const isIntact = async (bus: Bus, stream: string, { seq, stamp }: Position): Promise<boolean> =>
  (await positionAt(bus, stream, seq))?.stamp === stamp;

/** The last place up to `state.lastSeq` that was written before that stamp. */
export async function lastBefore(bus: Bus, stream: string, state: StreamState, stamp: number): Promise<number> {
  let [low, high] = [state.firstSeq || 1, state.lastSeq + 1];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    const stored = await bus.read(stream, middle, '>');
    // A read skips removed messages, so it may land past the range, for example during another service's purge.
    if (stored && stored.stamp < stamp) low = Math.min(stored.seq + 1, high);
    else high = middle;
  }
  return low - 1;
}

/** Where a saved position lies in the stream as it is now. If its message is gone, this errs toward reading again. */
export async function locate(bus: Bus, stream: string, state: StreamState, position: Position): Promise<number> {
  if (position.seq > 0 && (await isIntact(bus, stream, position))) return position.seq;
  const mayBePruned = position.seq > 0 && position.seq < state.firstSeq;
  return mayBePruned || position.stamp === 0 ? 0 : lastBefore(bus, stream, state, position.stamp - STAMP_MARGIN);
}

/** How far a reader has come that has read each subject up to its own place, since other subjects need no reading. */
export async function lastBeforeUnread(bus: Bus, stream: string, lastSeq: number, read: [string, number][]) {
  const unread = await Promise.all(
    read.map(([subject, seq]) => (seq < lastSeq ? bus.read(stream, seq + 1, subject) : undefined)),
  );
  return Math.min(lastSeq, ...unread.map((next) => (next ? next.seq - 1 : lastSeq)));
}
