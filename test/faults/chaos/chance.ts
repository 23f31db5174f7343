import { createHash } from 'node:crypto';

/** Random choices that a seed repeats. */
export function seeded(seed: number) {
  let drawn = 0;
  const chance = () => createHash('sha256').update(`${seed} ${drawn++}`).digest().readUInt32LE() / 2 ** 32;
  return {
    chance,
    pick: <T>(values: readonly T[]) => values[Math.floor(chance() * values.length)],
    /** Each card comes once before any comes again, so that even a short run meets many kinds. */
    deal<T>(deck: (() => T)[], count: number): T[] {
      let hand: typeof deck = [];
      return Array.from({ length: count }, () => {
        if (hand.length === 0) hand = [...deck];
        return hand.splice(Math.floor(chance() * hand.length), 1)[0]();
      });
    },
  };
}
