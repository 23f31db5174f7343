// Filling an outline takes time in the square of its crossings, so a scribble is found first, in bounded time.
import type { Paths64 } from 'clipper2-ts';

const MAX_CROSSINGS = 1000;
const MAX_COMPARISONS = 20_000_000;

type Spot = Paths64[number][number];

const side = (a: Spot, b: Spot, { x, y }: Spot) => Math.sign((b.x - a.x) * (y - a.y) - (b.y - a.y) * (x - a.x));

/** Sweeps from south to north, and compares each edge with those beside it. */
export function isTangled(rings: Paths64): boolean {
  const edges = rings
    .flatMap((ring) =>
      ring.map((to, i) => {
        const from = ring.at(i - 1) as Spot;
        return from.y < to.y ? { low: from, high: to } : { low: to, high: from };
      }),
    )
    .sort((a, b) => a.low.y - b.low.y);
  let [crossings, comparisons] = [0, 0];
  for (const [i, { low, high }] of edges.entries()) {
    for (let j = i + 1, other = edges[j]; other && other.low.y <= high.y; other = edges[++j]) {
      const straddles = side(low, high, other.low) * side(low, high, other.high) < 0;
      if (straddles && side(other.low, other.high, low) * side(other.low, other.high, high) < 0) crossings++;
      if (crossings > MAX_CROSSINGS || ++comparisons > MAX_COMPARISONS) return true;
    }
  }
  return false;
}
