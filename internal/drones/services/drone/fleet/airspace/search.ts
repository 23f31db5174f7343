// A* over the visibility graph. The two ends of a path and the corners of their pockets are not in that graph. Lines to
// and from them are queued untested, and tested against the walls only if they come up as the best next step.
import FlatQueue from 'flatqueue';
import { chord } from '../geodesy.ts';
import { type Cluster, Corner, type Graph, type Site } from './graph.ts';

type Step =
  /** The corner has been reached by a line that is known to be clear. */
  | { kind: 'reached'; from: Corner; target: Corner }
  | { kind: 'line'; from: Corner; target: Corner }
  /** Stands for the lines to all corners of the cluster. */
  | { kind: 'cluster'; from: Corner; target: Cluster };

/** Many zones leave many ways of nearly one length. Weighted A* is spared most of them, and is at most 2% off. */
const WEIGHT = 1.02;
const LARGE_GRAPH = 300;

const FIRST_STEPS = 1500;

let searches = 0;

/** The corners between the ends of a shortest path, or undefined if there is none. Neither end is in an active zone. */
export function shortestPath(graph: Graph, origin: Site, destination: Site, active: readonly boolean[]) {
  // If one end is enclosed by zones, a search from there soon runs out, while one from outside would try every corner.
  for (let steps = FIRST_STEPS; ; steps *= 8) {
    const forward = new Search(graph, origin, destination, active).run(steps);
    if (forward !== 'unfinished') return forward;
    const backward = new Search(graph, destination, origin, active).run(2 * steps);
    if (backward !== 'unfinished') return backward?.reverse();
  }
}

class Search {
  readonly #id = ++searches;
  readonly #queue = new FlatQueue<Step>();
  readonly #graph: Graph;
  readonly #active: readonly boolean[];
  readonly #weight: number;
  readonly #start: Corner;
  readonly #goal: Corner;
  readonly #unlinked: Corner[];

  constructor(graph: Graph, origin: Site, destination: Site, active: readonly boolean[]) {
    this.#graph = graph;
    this.#active = active;
    this.#weight = graph.cornerCount > LARGE_GRAPH ? WEIGHT : 1;
    this.#start = new Corner(origin.at, origin.point);
    this.#goal = new Corner(destination.at, destination.point);
    const inPockets = [...new Set([...origin.corners, ...destination.corners])].filter(({ zone }) => active[zone]);
    this.#unlinked = [this.#goal, ...inPockets];
  }

  run(mostSteps: number): Corner[] | undefined | 'unfinished' {
    this.#reset(this.#start).km = 0;
    this.#settle(this.#start);
    let steps = 0;
    for (let step = this.#queue.pop(); step; step = this.#queue.pop()) {
      if (++steps > mostSteps) return 'unfinished';
      if (step.kind === 'cluster') this.#open(step.from, step.target);
      else if (!step.target.isSettled && (step.kind === 'reached' || this.#follow(step.from, step.target))) {
        if (step.target === this.#goal) return this.#path();
        this.#settle(step.target);
      }
    }
    return undefined;
  }

  #reset(corner: Corner): Corner {
    if (corner.search !== this.#id) {
      corner.search = this.#id;
      corner.km = Number.POSITIVE_INFINITY;
      corner.isSettled = false;
      corner.previous = undefined;
    }
    return corner;
  }

  #settle(from: Corner): void {
    from.isSettled = true;
    const active = this.#active;
    const { neighbours, conditions } = from;
    let end = 0;
    for (const to of neighbours) {
      let i = end + 2;
      const isCornerActive = active[conditions[end] as number];
      end = i + (conditions[end + 1] as number);
      while (isCornerActive && i < end && !active[conditions[i] as number]) i++;
      if (!isCornerActive || i < end || this.#reset(to).isSettled) continue;
      const km = from.km + chord(from.at, to.at);
      if (km >= to.km) continue;
      to.km = km;
      to.previous = from;
      this.#queue.push({ kind: 'reached', from, target: to }, km + this.#weight * chord(to.at, this.#goal.at));
    }
    this.#queueLines(from, this.#unlinked);
    const { root } = this.#graph;
    if (root && (from === this.#start || this.#unlinked.includes(from))) this.#open(from, root);
  }

  #open(from: Corner, { parts, corners }: Cluster): void {
    for (const target of parts) {
      const { ball } = target;
      const atLeast =
        chord(from.at, ball.centre) - ball.radius + this.#weight * (chord(ball.centre, this.#goal.at) - ball.radius);
      this.#queue.push({ kind: 'cluster', from, target }, from.km + atLeast);
    }
    if (this.#active[corners[0]?.zone ?? 0]) this.#queueLines(from, corners);
  }

  #queueLines(from: Corner, targets: readonly Corner[]): void {
    for (const target of targets) {
      if (!target.isTangentTo(from) || !from.isTangentTo(target) || this.#reset(target).isSettled) continue;
      const km = from.km + chord(from.at, target.at);
      if (km < target.km)
        this.#queue.push({ kind: 'line', from, target }, km + this.#weight * chord(target.at, this.#goal.at));
    }
  }

  #follow(from: Corner, to: Corner): boolean {
    const km = from.km + chord(from.at, to.at);
    if (km >= to.km || this.#graph.walls.stops(from.at, to.at, this.#active)) return false;
    to.km = km;
    to.previous = from;
    return true;
  }

  #path(): Corner[] {
    const path: Corner[] = [];
    for (let corner = this.#goal.previous; corner?.previous; corner = corner.previous) path.push(corner);
    return path.reverse();
  }
}
