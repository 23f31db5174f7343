// A bounding volume hierarchy over the walls of areas, which finds the zones that a straight flight crosses.
import type { Cartesian } from '../geodesy.ts';
import type { Area } from './areas.ts';
import { type Ball, ballAround, normalTo } from './sphere.ts';

const WALLS_PER_LEAF = 8;
const AXES = ['x', 'y', 'z'] as const;

/** Splits at least two balls into two halves, across the axis along which they are spread most. */
export function halves<Item extends { ball: Ball }>(items: readonly Item[]): [Item[], Item[]] {
  const spreads = AXES.map((axis) => {
    const values = items.map(({ ball }) => ball.centre[axis]);
    return Math.max(...values) - Math.min(...values);
  });
  const axis = AXES[spreads.indexOf(Math.max(...spreads))] ?? 'x';
  const sorted = items.toSorted((a, b) => a.ball.centre[axis] - b.ball.centre[axis]);
  return [sorted.slice(0, sorted.length >> 1), sorted.slice(sorted.length >> 1)];
}

/** For each: x, y, z and radius. */
export const packedBalls = (items: readonly { ball: Ball }[]): Float64Array =>
  Float64Array.from(items.flatMap(({ ball: { centre, radius } }) => [centre.x, centre.y, centre.z, radius]));

interface Node {
  ball: Ball;
  /** The zone of all walls below, or -1 if they are of several areas. */
  zone: number;
  /** In a leaf, the ends of consecutive walls. */
  chain: Cartesian[];
  /** How many nodes it and those below it are. */
  size: number;
}

/** A parent, and then its descendants: the order of a depth-first walk. */
const parentOf = (points: Cartesian[], zone: number, below: Node[]): Node[] => [
  { ball: ballAround(points), zone, chain: below.length > 0 ? [] : points, size: below.length + 1 },
  ...below,
];

function overChain(chain: Cartesian[], zone: number): Node[] {
  const middle = chain.length >> 1;
  const parts = chain.length > WALLS_PER_LEAF + 1 ? [chain.slice(0, middle + 1), chain.slice(middle)] : [];
  return parentOf(
    chain,
    zone,
    parts.flatMap((part) => overChain(part, zone)),
  );
}

function overAreas(areas: readonly Area[]): Node[] {
  if (areas.length > 1)
    return parentOf(
      areas.flatMap(({ walls }) => walls.flat()),
      -1,
      halves(areas).flatMap(overAreas),
    );
  return areas.flatMap(({ walls, zone }) => walls.flatMap((ring) => overChain([...ring, ...ring.slice(0, 1)], zone)));
}

/** A straight flight, as three planes through the centre of the Earth: along it, and across each end. */
interface Flight {
  left: Cartesian;
  ahead: Cartesian;
  behind: Cartesian;
}

function flightOf(from: Cartesian, to: Cartesian): Flight {
  const left = normalTo(from, to);
  return { left, ahead: normalTo(left, from), behind: normalTo(to, left) };
}

/** The tree is packed into arrays of numbers, which makes a walk several times as fast as one over objects. */
export class Walls {
  readonly #balls: Float64Array;
  readonly #zones: Int32Array;
  readonly #sizes: Int32Array;
  /** Where each node's chain starts in `#points`. It ends where that of the next starts. */
  readonly #chains: Int32Array;
  /** For each point: x, y and z. */
  readonly #points: Float64Array;
  /** The leaf that last stopped a flight. It is likely to stop the next one too. */
  #lastLeaf = 0;

  constructor(areas: readonly Area[]) {
    const nodes = overAreas(areas);
    this.#balls = packedBalls(nodes);
    this.#zones = Int32Array.from(nodes, ({ zone }) => zone);
    this.#sizes = Int32Array.from(nodes, ({ size }) => size);
    this.#points = Float64Array.from(nodes.flatMap(({ chain }) => chain.flatMap(({ x, y, z }) => [x, y, z])));
    let end = 0;
    this.#chains = new Int32Array(nodes.length + 1);
    for (const [i, { chain }] of nodes.entries()) {
      end += chain.length * 3;
      this.#chains[i + 1] = end;
    }
  }

  /** Whether the flight crosses a wall of an active zone. */
  stops(from: Cartesian, to: Cartesian, active: readonly boolean[]): boolean {
    if (this.#sizes.length === 0) return false;
    const flight = flightOf(from, to);
    if (active[this.#zones[this.#lastLeaf] as number] && this.#crosses(this.#lastLeaf, flight)) return true;
    const leaf = this.#nextCrossed(0, flight, active, -1);
    if (leaf >= 0) this.#lastLeaf = leaf;
    return leaf >= 0;
  }

  /** The active zones whose walls the flight crosses. */
  zonesCrossed(from: Cartesian, to: Cartesian, active: readonly boolean[]): number[] {
    const zones: number[] = [];
    if (this.#sizes.length === 0) return zones;
    const flight = flightOf(from, to);
    for (let leaf = this.#nextCrossed(0, flight, active, -1); leaf >= 0; ) {
      const zone = this.#zones[leaf] as number;
      zones.push(zone);
      leaf = this.#nextCrossed(leaf + 1, flight, active, zone);
    }
    return zones;
  }

  /** The first leaf from a node on that the flight crosses, or -1. It passes over one zone, which is already known. */
  #nextCrossed(first: number, flight: Flight, active: readonly boolean[], known: number): number {
    const { left, ahead, behind } = flight;
    const balls = this.#balls;
    const sizes = this.#sizes;
    for (let node = first; node < sizes.length; ) {
      const x = balls[4 * node] as number;
      const y = balls[4 * node + 1] as number;
      const z = balls[4 * node + 2] as number;
      const radius = balls[4 * node + 3] as number;
      const zone = this.#zones[node] as number;
      const isMet =
        Math.abs(x * left.x + y * left.y + z * left.z) <= radius &&
        x * ahead.x + y * ahead.y + z * ahead.z >= -radius &&
        x * behind.x + y * behind.y + z * behind.z >= -radius &&
        (zone < 0 || (active[zone] && zone !== known));
      if (isMet && sizes[node] === 1 && this.#crosses(node, flight)) return node;
      node += isMet ? 1 : (sizes[node] as number);
    }
    return -1;
  }

  /** Whether a wall changes sides of the flight's plane, at a point after the flight's start and before its end. */
  #crosses(leaf: number, { left, ahead, behind }: Flight): boolean {
    const start = this.#chains[leaf] as number;
    const end = this.#chains[leaf + 1] as number;
    let before = this.#dot(start, left);
    for (let i = start + 3; i < end; i += 3) {
      const after = this.#dot(i, left);
      if (before > 0 !== after > 0) {
        const share = before / (before - after);
        const isPastStart = this.#dot(i - 3, ahead) * (1 - share) + this.#dot(i, ahead) * share >= 0;
        if (isPastStart && this.#dot(i - 3, behind) * (1 - share) + this.#dot(i, behind) * share >= 0) return true;
      }
      before = after;
    }
    return false;
  }

  #dot(i: number, { x, y, z }: Cartesian): number {
    const points = this.#points;
    return (points[i] as number) * x + (points[i + 1] as number) * y + (points[i + 2] as number) * z;
  }
}
