import { isLive, type KnownCopy } from './copies.ts';

const HOUR = 3_600_000;
const FORGET_AFTER_MS = 24 * HOUR;

/** The other copies that an active one knows of, any of which may take over, and when it last heard of each. */
export type Peers = Record<string, number>;

/**
 * Adds what the broker says of a service's copies to those that are known. A copy is `gone` when it has been silent for a
 * day, or when a new one runs in its place, as after its disk was replaced.
 */
export function reviewPeers(known: Peers, copies: KnownCopy[], self: string, now: number) {
  const isRecent = (time: number) => now - time < FORGET_AFTER_MS;
  const isReplaced = (old: KnownCopy) =>
    !isLive(old, now) &&
    copies.some((copy) => isLive(copy, now) && copy.machine === old.machine && copy.store === old.store);
  const others = copies.filter(({ id }) => id !== self);
  const gone = others.filter((copy) => !isRecent(copy.time) || isReplaced(copy));
  // Times are kept to the hour, so that the list seldom changes.
  const seen = others.map(({ id, time }) => [id, time - (time % HOUR)] as const);
  const kept = [...Object.entries(known), ...seen].filter(
    ([id, time]) => isRecent(time) && !gone.some((copy) => copy.id === id),
  );
  return { peers: Object.fromEntries(kept), gone };
}
