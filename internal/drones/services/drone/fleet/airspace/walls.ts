// A bounding volume hierarchy over the walls of areas, which finds the zones that a straight flight crosses.
import type { Cartesian } from '../geodesy.ts';
import type { Area } from './areas.ts';
import { type Ball, ballAround, dot, normalTo } from './sphere.ts';

const WALLS_PER_LEAF = 8;
const AXES = ['x', 'y', 'z'] as const;

/** Splits at least two balls into two halves, across the axis along which they are spread most. */
export function halves<Item extends { ball: Ball }>(items: readonly Item[]): [Item[], Item[]] {
  const spreads = AXES.map((axis) => {
    const values = items.map(({ ball }) => ball[axis]);
    return Math.max(...values) - Math.min(...values);
  });
  const axis = AXES[spreads.indexOf(Math.max(...spreads))] ?? 'x';
  const sorted = items.toSorted((a, b) => a.ball[axis] - b.ball[axis]);
  return [sorted.slice(0, sorted.length >> 1), sorted.slice(sorted.length >> 1)];
}

/** Nodes are linked in the order of a depth-first walk, so a search needs no stack. */
interface Node extends Ball {
  /** The zone of all walls below, or -1 if they are of several areas. */
  zone: number;
  /** In a leaf, the ends of consecutive walls. */
  chain: Cartesian[] | undefined;
  /** Where to go on if the flight meets this ball, and if it does not. */
  ifMet: Node | undefined;
  ifMissed: Node | undefined;
}

function nodeOver(points: Cartesian[], zone: number, first: Node | undefined, next: Node | undefined): Node {
  const { x, y, z, radius } = ballAround(points);
  return { x, y, z, radius, zone, chain: first ? undefined : points, ifMet: first ?? next, ifMissed: next };
}

function overChain(chain: Cartesian[], zone: number, next: Node | undefined): Node {
  if (chain.length <= WALLS_PER_LEAF + 1) return nodeOver(chain, zone, undefined, next);
  const middle = chain.length >> 1;
  const second = overChain(chain.slice(middle), zone, next);
  return nodeOver(chain, zone, overChain(chain.slice(0, middle + 1), zone, second), next);
}

function overAreas(areas: readonly Area[], next: Node | undefined): Node | undefined {
  if (areas.length <= 1) {
    const { walls = [], zone = -1 } = areas[0] ?? {};
    return walls.reduce((after, ring) => overChain([...ring, ...ring.slice(0, 1)], zone, after), next);
  }
  const [left, right] = halves(areas);
  const points = areas.flatMap(({ walls }) => walls.flat());
  return nodeOver(points, -1, overAreas(left, overAreas(right, next)), next);
}

export class Walls {
  readonly #root: Node | undefined;

  constructor(areas: readonly Area[]) {
    this.#root = overAreas(areas, undefined);
  }

  /** An active zone that the flight crosses, or -1. Given `all`, it adds every such zone to that list instead. */
  crossed(from: Cartesian, to: Cartesian, active: readonly boolean[], all?: number[]): number {
    if (!this.#root || (from.x === to.x && from.y === to.y && from.z === to.z)) return -1;
    const left = normalTo(from, to);
    const [ahead, behind] = [normalTo(left, from), normalTo(to, left)];
    for (let node: Node | undefined = this.#root; node; ) {
      const { radius, zone, chain }: Node = node;
      const aside: number = node.x * left.x + node.y * left.y + node.z * left.z;
      const missed: boolean =
        aside > radius ||
        aside < -radius ||
        node.x * ahead.x + node.y * ahead.y + node.z * ahead.z < -radius ||
        node.x * behind.x + node.y * behind.y + node.z * behind.z < -radius ||
        (zone >= 0 && (!active[zone] || all?.at(-1) === zone));
      if (!missed && chain && crosses(chain, left, ahead, behind)) {
        if (!all) return zone;
        all.push(zone);
      }
      node = missed ? node.ifMissed : node.ifMet;
    }
    return -1;
  }
}

/** Whether a wall changes sides of the flight's plane, at a point after the flight's start and before its end. */
function crosses(chain: Cartesian[], left: Cartesian, ahead: Cartesian, behind: Cartesian): boolean {
  let p = chain[0] as Cartesian;
  let pAside = p.x * left.x + p.y * left.y + p.z * left.z;
  for (const q of chain) {
    const qAside = q.x * left.x + q.y * left.y + q.z * left.z;
    if (pAside > 0 !== qAside > 0) {
      const share = pAside / (pAside - qAside);
      const along = (direction: Cartesian) => dot(p, direction) * (1 - share) + dot(q, direction) * share;
      if (along(ahead) >= 0 && along(behind) >= 0) return true;
    }
    p = q;
    pAside = qAside;
  }
  return false;
}
