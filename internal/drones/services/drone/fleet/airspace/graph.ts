// The reduced visibility graph: a shortest path turns only at convex corners, and is tangent to the outline there.
// It is built once for all zones. An edge lists the timed zones that it crosses, so it serves at any time.
import { polygonArea, polygonContains, polygonHull } from 'd3-polygon';
import type { Point } from '../../../../../../streams/delivery/place.ts';
import { Rejection } from '../../../../../runtime/index.ts';
import { type Cartesian, chord } from '../geodesy.ts';
import type { Area, Vertex } from './areas.ts';
import { type Ball, ballAround, dot, type Flat, normalTo } from './sphere.ts';
import { halves, Walls } from './walls.ts';

const MAX_CORNERS = 25_000;
/** A search links the corners of a pocket by itself, which takes too long for a larger one. */
const MAX_POCKET_CORNERS = 24;
/** A point within a millimetre of a line is on it. */
const ON_LINE_KM = 1e-6;

/** A point at which a path may turn, or one of its ends. */
export class Corner implements Cartesian {
  readonly x: number;
  readonly y: number;
  readonly z: number;
  readonly point: Point;
  /** -1 for the end of a path. */
  readonly zone: number;
  /** The normals of the outline's edges before and after it. Zero for the end of a path, which any line may touch. */
  readonly #before: Cartesian;
  readonly #after: Cartesian;
  readonly edges: Edge[] = [];
  /** The state of the search that last reached it. */
  search = 0;
  km = Number.POSITIVE_INFINITY;
  isSettled = false;
  previous: Corner | undefined;

  constructor(at: Cartesian, point: Point, zone = -1, before = at, after = at) {
    this.x = at.x;
    this.y = at.y;
    this.z = at.z;
    this.point = point;
    this.zone = zone;
    this.#before = normalTo(before, at);
    this.#after = normalTo(at, after);
  }

  /** Whether the line to the other corner touches the outline here without entering it. */
  isTangentTo({ x, y, z }: Corner): boolean {
    const before = x * this.#before.x + y * this.#before.y + z * this.#before.z;
    const after = x * this.#after.x + y * this.#after.y + z * this.#after.z;
    return before * after <= 0 || Math.abs(before) < ON_LINE_KM || Math.abs(after) < ON_LINE_KM;
  }
}

interface Edge {
  readonly to: Corner;
  readonly km: number;
  readonly timedZones: readonly number[];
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

const NO_ZONES: readonly number[] = [];

const isInside = (rings: Flat[][], flat: Flat) => rings.filter((ring) => polygonContains(ring, flat)).length % 2 === 1;

function clusterOf(clusters: Cluster[]): Cluster | undefined {
  if (clusters.length <= 1) return clusters[0];
  const parts = halves(clusters).flatMap((half) => clusterOf(half) ?? []);
  const cornersIn = (cluster: Cluster): Corner[] => [...cluster.corners, ...cluster.parts.flatMap(cornersIn)];
  return { ball: ballAround(parts.flatMap(cornersIn)), parts, corners: [] };
}

export class Graph {
  readonly walls: Walls;
  readonly root: Cluster | undefined;
  /** True for every zone. */
  readonly everyZone: readonly boolean[];
  readonly #obstacles: Obstacle[];

  /** No edge is longer than `longestKm`, as no drone could fly it. */
  constructor(areas: Area[], isTimed: readonly boolean[], longestKm: number) {
    this.everyZone = isTimed.map(() => true);
    this.walls = new Walls(areas);
    this.#obstacles = areas.map((area) => {
      const rings = area.outline.map((ring) => ring.map(({ flat }) => flat));
      return { ...area, rings, corners: [], pockets: [] };
    });
    const permanent = this.#obstacles.filter(({ zone }) => !isTimed[zone]);
    for (const obstacle of this.#obstacles) {
      const { ball } = obstacle;
      const overlapping = permanent.filter(
        (other) => other !== obstacle && chord(other.ball, ball) < other.ball.radius + ball.radius,
      );
      for (const ring of obstacle.outline) this.#findCorners(obstacle, ring, overlapping);
    }
    const clusters = this.#obstacles
      .filter(({ corners }) => corners.length > 0)
      .map(({ corners }) => ({ ball: ballAround(corners), parts: [], corners }));
    const count = clusters.reduce((sum, { corners }) => sum + corners.length, 0);
    if (count > MAX_CORNERS) {
      const limit = `${count} corners to fly round, and the limit is ${MAX_CORNERS}; simplify their outlines`;
      throw new Rejection(`zones: those within range of the depots have ${limit}`, { field: 'zones' });
    }
    this.root = clusterOf(clusters);
    this.#link(clusters, new Walls(permanent), new Walls(areas.filter(({ zone }) => isTimed[zone])), longestKm);
  }

  siteOf(at: Cartesian, point: Point): Site {
    const zones: number[] = [];
    const corners: Corner[] = [];
    for (const { ball, plane, rings, pockets, zone } of this.#obstacles) {
      if (chord(ball, at) > ball.radius) continue;
      const flat = plane.project(at);
      if (isInside(rings, flat)) zones.push(zone);
      else for (const pocket of pockets) if (polygonContains(pocket.ring, flat)) corners.push(...pocket.corners);
    }
    return { at, point, zones, corners };
  }

  /** Sorts the convex corners of a ring into those of the graph and those of pockets. */
  #findCorners(obstacle: Obstacle, ring: Vertex[], overlapping: Obstacle[]): void {
    const vertex = (i: number) => ring.at(i % ring.length) as Vertex;
    const isCovered = (at: Vertex) =>
      overlapping.some(({ ball, plane, rings }) => chord(ball, at) < ball.radius && isInside(rings, plane.project(at)));
    const range = (from: number, until: number) => Array.from({ length: until - from }, (_, i) => from + i);
    const cornersAt = (indexes: number[]) =>
      indexes
        .filter((i) => dot(normalTo(vertex(i - 1), vertex(i)), vertex(i + 1)) > -ON_LINE_KM && !isCovered(vertex(i)))
        .map((i) => new Corner(vertex(i), vertex(i).point, obstacle.zone, vertex(i - 1), vertex(i + 1)));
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
      const isMouthClear = () => this.walls.crossed(vertex(first), vertex(last), this.everyZone) < 0;
      addPocket(border, cornersAt(range(first + 1, last)), isMouthClear);
    }
  }

  #link(clusters: Cluster[], permanent: Walls, timed: Walls, longestKm: number): void {
    const link = (a: Corner, b: Corner) => {
      const km = chord(a, b);
      if (km > longestKm || permanent.crossed(a, b, this.everyZone) >= 0) return;
      const crossed: number[] = [];
      timed.crossed(a, b, this.everyZone, crossed);
      const timedZones = crossed.length > 0 ? crossed.slice() : NO_ZONES;
      a.edges.push({ to: b, km, timedZones });
      b.edges.push({ to: a, km, timedZones });
    };
    for (const [k, own] of clusters.entries()) {
      const near = clusters
        .slice(k + 1)
        .filter(({ ball }) => chord(ball, own.ball) - ball.radius - own.ball.radius <= longestKm);
      const corners = [own, ...near].flatMap((cluster) => cluster.corners);
      for (const [i, a] of own.corners.entries()) {
        for (let j = i + 1; j < corners.length; j++) {
          const b = corners[j] as Corner;
          if (a.isTangentTo(b) && b.isTangentTo(a)) link(a, b);
        }
      }
    }
  }
}
