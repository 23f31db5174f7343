// The reduced visibility graph: a shortest path turns only at convex corners, and is tangent to the outline there.
// It is built once for all zones. An edge lists the timed zones that it crosses, so it serves at any time.
import { polygonArea, polygonContains, polygonHull } from 'd3-polygon';
import type { Point } from '../../../../../../streams/delivery/place.ts';
import { Rejection } from '../../../../../runtime/index.ts';
import { type Cartesian, chord } from '../geodesy.ts';
import type { Area, Vertex } from './areas.ts';
import { type Ball, ballAround, dot, type Flat, normalTo } from './sphere.ts';
import { halves, packedBalls, Walls } from './walls.ts';

const MAX_CORNERS = 25_000;
/** A search links the corners of a pocket by itself, which takes too long for a larger one. */
const MAX_POCKET_CORNERS = 24;
/** A point within a millimetre of a line is on it. */
const ON_LINE_KM = 1e-6;

/** A point at which a path may turn, or one of its ends. */
export class Corner {
  readonly at: Cartesian;
  readonly point: Point;
  /** -1 for the end of a path. */
  readonly zone: number;
  /** The normals of the outline's edges before and after it. Zero for the end of a path, which any line may touch. */
  readonly #before: Cartesian;
  readonly #after: Cartesian;
  readonly neighbours: Corner[] = [];
  /** For each neighbour in turn: its zone, how many timed zones lie across the edge, and those. One list is faster. */
  readonly conditions: number[] = [];
  /** The state of the search that last reached it. */
  search = 0;
  km = Number.POSITIVE_INFINITY;
  isSettled = false;
  previous: Corner | undefined;

  constructor(at: Cartesian, point: Point, zone = -1, before = at, after = at) {
    this.at = at;
    this.point = point;
    this.zone = zone;
    this.#before = normalTo(before, at);
    this.#after = normalTo(at, after);
  }

  link(neighbour: Corner, timedZones: number[]): void {
    this.neighbours.push(neighbour);
    this.conditions.push(neighbour.zone, timedZones.length, ...timedZones);
  }

  /** Whether the line to the other corner touches the outline here without entering it. */
  isTangentTo({ at }: Corner): boolean {
    const before = dot(at, this.#before);
    const after = dot(at, this.#after);
    return before * after <= 0 || Math.abs(before) < ON_LINE_KM || Math.abs(after) < ON_LINE_KM;
  }
}

/**
 * A hole, or a bay between an outline and its convex hull. If nothing lies across the mouth of a bay, only a path that
 * starts or ends in it turns there. Leaving such corners out of the graph keeps it small, however ragged the zones.
 */
interface Pocket {
  readonly ring: Flat[];
  readonly corners: Corner[];
}

interface Obstacle extends Area {
  readonly rings: Flat[][];
  readonly corners: Corner[];
  readonly pockets: Pocket[];
}

/** A tree of the graph's corners, so that a search looks only at those near its way. */
export interface Cluster {
  readonly ball: Ball;
  readonly parts: readonly Cluster[];
  readonly corners: readonly Corner[];
}

/** Where a point lies, whichever zones are active. */
export interface Site {
  readonly at: Cartesian;
  readonly point: Point;
  readonly zones: readonly number[];
  /** The corners of the pockets that hold it. */
  readonly corners: readonly Corner[];
}

const isInside = (rings: Flat[][], flat: Flat) => rings.filter((ring) => polygonContains(ring, flat)).length % 2 === 1;

const ballOver = (corners: Corner[]) => ballAround(corners.map(({ at }) => at));

const gapBetween = (a: Ball, b: Ball) => chord(a.centre, b.centre) - a.radius - b.radius;

function clusterOf(clusters: Cluster[]): Cluster | undefined {
  if (clusters.length <= 1) return clusters[0];
  const parts = halves(clusters).flatMap((half) => clusterOf(half) ?? []);
  const cornersIn = (cluster: Cluster): Corner[] => [...cluster.corners, ...cluster.parts.flatMap(cornersIn)];
  return { ball: ballOver(parts.flatMap(cornersIn)), parts, corners: [] };
}

export class Graph {
  readonly walls: Walls;
  readonly root: Cluster | undefined;
  /** True for every zone. */
  readonly everyZone: readonly boolean[];
  readonly cornerCount: number;
  readonly #obstacles: Obstacle[];
  readonly #balls: Float64Array;

  /** No edge is longer than `longestKm`, as no drone could fly it. */
  constructor(areas: Area[], isTimed: readonly boolean[], longestKm: number) {
    this.everyZone = isTimed.map(() => true);
    this.walls = new Walls(areas);
    this.#balls = packedBalls(areas);
    this.#obstacles = areas.map((area) => {
      const rings = area.outline.map((ring) => ring.map(({ flat }) => flat));
      return { ...area, rings, corners: [], pockets: [] };
    });
    const permanent = this.#obstacles.filter(({ zone }) => !isTimed[zone]);
    const outlines = new Set<string>();
    for (const obstacle of this.#obstacles) {
      const { ball, zone, outline } = obstacle;
      // Of permanent zones with one shape, the first gives the corners.
      const shape = JSON.stringify(outline.map((ring) => ring.map(({ point }) => point)));
      if (outlines.has(shape)) continue;
      if (!isTimed[zone]) outlines.add(shape);
      const overlapping = permanent.filter((other) => other !== obstacle && gapBetween(other.ball, ball) < 0);
      for (const ring of outline) this.#findCorners(obstacle, ring, overlapping);
    }
    const clusters = this.#obstacles
      .filter(({ corners }) => corners.length > 0)
      .map(({ corners }) => ({ ball: ballOver(corners), parts: [], corners }));
    const count = clusters.reduce((sum, { corners }) => sum + corners.length, 0);
    if (count > MAX_CORNERS) {
      const limit = `${count} corners to fly round, and the limit is ${MAX_CORNERS}; simplify their outlines`;
      throw new Rejection(`zones: those within range of the depots have ${limit}`, { field: 'zones' });
    }
    this.cornerCount = count;
    this.root = clusterOf(clusters);
    const timed = areas.filter(({ zone }) => isTimed[zone]);
    this.#link(clusters, timed.length > 0 ? new Walls(permanent) : this.walls, new Walls(timed), longestKm);
  }

  siteOf(at: Cartesian, point: Point): Site {
    const zones: number[] = [];
    const corners: Corner[] = [];
    const balls = this.#balls;
    const { x, y, z } = at;
    for (let i = 0; i < balls.length; i += 4) {
      const squared =
        ((balls[i] as number) - x) ** 2 + ((balls[i + 1] as number) - y) ** 2 + ((balls[i + 2] as number) - z) ** 2;
      if (squared > (balls[i + 3] as number) ** 2) continue;
      const { plane, rings, pockets, zone } = this.#obstacles[i / 4] as Obstacle;
      const flat = plane.project(at);
      if (isInside(rings, flat)) zones.push(zone);
      else for (const pocket of pockets) if (polygonContains(pocket.ring, flat)) corners.push(...pocket.corners);
    }
    return { at, point, zones, corners };
  }

  /** Sorts the convex corners of a ring into those of the graph and those of pockets. */
  #findCorners(obstacle: Obstacle, ring: Vertex[], overlapping: Obstacle[]): void {
    const vertex = (i: number) => ring.at(i % ring.length) as Vertex;
    const place = (i: number) => vertex(i).at;
    // By the walls, as a corner lies on the outline of any zone that shares it.
    const isCovered = (at: Cartesian) =>
      overlapping.some(
        ({ ball, plane, flatWalls }) => chord(ball.centre, at) < ball.radius && isInside(flatWalls, plane.project(at)),
      );
    const range = (from: number, until: number) => Array.from({ length: until - from }, (_, i) => from + i);
    const cornersAt = (indexes: number[]) =>
      indexes
        .filter((i) => dot(normalTo(place(i - 1), place(i)), place(i + 1)) > -ON_LINE_KM && !isCovered(place(i)))
        .map((i) => new Corner(place(i), vertex(i).point, obstacle.zone, place(i - 1), place(i + 1)));
    const addPocket = (border: Flat[], corners: Corner[], isUndisturbed: () => boolean) => {
      if (corners.length === 0) return;
      if (corners.length <= MAX_POCKET_CORNERS && isUndisturbed()) obstacle.pockets.push({ ring: border, corners });
      else for (const corner of corners) obstacle.corners.push(corner);
    };

    const flats = ring.map(({ flat }) => flat);
    // d3 counts the area of a clockwise ring as positive, as its y axis points down.
    const isHole = polygonArea(flats) > 0;
    if (isHole) {
      addPocket(flats, cornersAt(range(0, ring.length)), () => true);
      return;
    }
    const hull = new Set(polygonHull(flats));
    const onHull = range(0, ring.length).filter((i) => hull.has(vertex(i).flat));
    obstacle.corners.push(...cornersAt(onHull));
    for (const [k, first] of onHull.entries()) {
      const last = onHull[k + 1] ?? (onHull[0] as number) + ring.length;
      const border = range(first, last + 1).map((i) => vertex(i).flat);
      const isMouthClear = () => !this.walls.stops(place(first), place(last), this.everyZone);
      addPocket(border, cornersAt(range(first + 1, last)), isMouthClear);
    }
  }

  #link(clusters: Cluster[], permanent: Walls, timed: Walls, longestKm: number): void {
    // A corner is used only while its zone is active, so an edge that crosses that zone is never of use.
    const own = this.everyZone.map(() => false);
    const crossesOwnZone = (a: Corner, b: Corner) => {
      own[a.zone] = own[b.zone] = true;
      const crosses = timed.stops(a.at, b.at, own);
      own[a.zone] = own[b.zone] = false;
      return crosses;
    };
    const link = (a: Corner, b: Corner) => {
      if (chord(a.at, b.at) > longestKm || permanent.stops(a.at, b.at, this.everyZone) || crossesOwnZone(a, b)) return;
      const crossed = timed.zonesCrossed(a.at, b.at, this.everyZone);
      a.link(b, crossed);
      b.link(a, crossed);
    };
    for (const [k, cluster] of clusters.entries()) {
      const near = clusters.slice(k + 1).filter(({ ball }) => gapBetween(ball, cluster.ball) <= longestKm);
      const corners = [cluster, ...near].flatMap(({ corners }) => corners);
      for (const [i, a] of cluster.corners.entries()) {
        for (let j = i + 1; j < corners.length; j++) {
          const b = corners[j] as Corner;
          if (a.isTangentTo(b) && b.isTangentTo(a)) link(a, b);
        }
      }
    }
  }
}
