// Turns the shapes of a zone into areas with simple outlines, which keep a margin from the zone on every side.
import { EndType, FillRule, inflatePaths, JoinType, type Paths64, union, xor } from 'clipper2-ts';
import simplify from 'simplify-js';
import { match } from 'ts-pattern';
import type { Point } from '../../../../../../streams/delivery/place.ts';
import { type Cartesian, MEAN_RADIUS, toCartesian, toPoint } from '../geodesy.ts';
import type { Position, Shape } from '../zones.ts';
import { alongDegrees, type Ball, ballAround, type Flat, Plane } from './sphere.ts';
import { isTangled } from './tangles.ts';

/** Clipper works in whole numbers, which here are decimetres. */
const UNITS_PER_KM = 10_000;
/** Finer detail is dropped. With half a metre each for the bend of an edge and of a leg, the walls keep 5 m clear. */
const TOLERANCE = 40;
/** A ring is simplified this many edges at a time, as that may recurse once for each. */
const PIECE = 1000;
const WALL_OFFSET = 100;
const OUTLINE_OFFSET = 110;
/** Keeps a right angle as one corner, and cuts off sharper ones. */
const MITER_LIMIT = 1.45;

/** One polygon with its holes. Without rings, it is the circle of its ball. */
export interface Figure {
  ball: Ball;
  rings?: Point[][];
}

export interface Vertex {
  readonly at: Cartesian;
  readonly point: Point;
  readonly flat: Flat;
}

export interface Area {
  readonly zone: number;
  readonly plane: Plane;
  readonly ball: Ball;
  /** Rings with the area on their left. Paths turn at their corners, and no path starts or ends inside them. */
  readonly outline: Vertex[][];
  /** Rings that no path crosses. They lie a metre inside the outline, so rounding never decides whether one does. */
  readonly walls: Cartesian[][];
  readonly flatWalls: Flat[][];
}

const pointAt = ([longitude, latitude]: Position): Point => ({ latitude, longitude });

function polygon(positions: Position[][]): Figure {
  const rings = positions.map((ring) => ring.map(pointAt));
  return { rings, ball: ballAround(rings.flat().map(toCartesian)) };
}

export const figuresOf = (shape: Shape): Figure[] =>
  match(shape)
    .with({ type: 'Polygon' }, ({ coordinates }) => [polygon(coordinates)])
    .with({ type: 'MultiPolygon' }, ({ coordinates }) => coordinates.map(polygon))
    .with({ type: 'Point' }, ({ coordinates, extent }) => [
      { ball: { centre: toCartesian(pointAt(coordinates)), radius: extent.radius / 1000 } },
    ])
    .exhaustive();

const inUnits = ([east, north]: Flat) => ({ x: Math.round(east * UNITS_PER_KM), y: Math.round(north * UNITS_PER_KM) });

function circle(radiusKm: number): Paths64 {
  const radius = MEAN_RADIUS * Math.tan(radiusKm / MEAN_RADIUS);
  const sides = Math.max(6, Math.ceil(Math.PI / Math.acos(Math.max(0, 1 - TOLERANCE / UNITS_PER_KM / radius))));
  const angles = Array.from({ length: sides }, (_, i) => (2 * Math.PI * i) / sides);
  return [angles.map((angle) => inUnits([radius * Math.cos(angle), radius * Math.sin(angle)]))];
}

/** Each reading is an outer ring and its holes. Long edges have two: straight in degrees, and geodesic. */
function readingsOf(figure: Figure, plane: Plane): Paths64[] {
  if (!figure.rings) return [circle(figure.ball.radius)];
  const inDegrees = figure.rings.map((ring) => ring.flatMap((to, i) => [...alongDegrees(ring[i - 1] ?? to, to), to]));
  const differ = inDegrees.some((ring, i) => ring.length !== figure.rings?.[i]?.length);
  const simplified = (ring: Point[]) => {
    const spots = ring.map((point) => inUnits(plane.project(toCartesian(point))));
    const corners = Array.from({ length: Math.ceil((spots.length - 1) / PIECE) }, (_, i) =>
      simplify(spots.slice(i * PIECE, (i + 1) * PIECE + 1), TOLERANCE, true).slice(1),
    ).flat();
    // A ring within the tolerance shrinks to a point, and Clipper draws a margin only along a line.
    return corners.length > 1
      ? corners
      : corners.flatMap(({ x, y }) => [
          { x, y },
          { x: x + 1, y },
        ]);
  };
  return (differ ? [figure.rings, inDegrees] : [figure.rings]).map((rings) => rings.map(simplified));
}

/** Undefined if its rings are too tangled. */
export function areaOf(figure: Figure, zone: number): Area | undefined {
  const plane = new Plane(toCartesian(toPoint(figure.ball.centre)));
  const readings = readingsOf(figure, plane);
  if (readings.some(isTangled)) return undefined;
  // Each ring is filled by itself, so that its direction does not matter, nor whether it crosses itself.
  const filled = (ring: Paths64[number]) => union([ring], FillRule.NonZero);
  // What a further ring covers outside the first is no hole, but more of the zone.
  const inside = readings.flatMap(([outer = [], ...holes]) =>
    xor(filled(outer), holes.flatMap(filled), FillRule.NonZero),
  );
  // The margin is drawn along the rings, and so also covers a spike or a sliver that has no area.
  const grown = (offset: number): Flat[][] => {
    const margins = readings
      .flat()
      .flatMap((ring) => inflatePaths([ring], offset, JoinType.Miter, EndType.Joined, MITER_LIMIT));
    return union([...inside, ...margins], FillRule.NonZero).map((ring) =>
      ring.map(({ x, y }) => [x / UNITS_PER_KM, y / UNITS_PER_KM]),
    );
  };
  const vertexAt = (flat: Flat): Vertex => {
    const point = toPoint(plane.unproject(flat));
    const at = toCartesian(point);
    return { at, point, flat: plane.project(at) };
  };
  const outline = grown(OUTLINE_OFFSET).map((ring) => ring.map(vertexAt));
  const flatWalls = grown(WALL_OFFSET);
  const walls = flatWalls.map((ring) => ring.map((flat) => toCartesian(toPoint(plane.unproject(flat)))));
  return { zone, plane, ball: ballAround(outline.flat().map(({ at }) => at)), outline, walls, flatWalls };
}
