// Geometry with vectors from the centre of the Earth, in kilometres. A straight flight lies in a plane through that
// centre, so the same arithmetic holds everywhere, across the antimeridian and near the poles too.
import type { Point } from '../../../../../../streams/delivery/place.ts';
import { type Cartesian, chord, MEAN_RADIUS, RADIANS } from '../geodesy.ts';
import { degreesEast } from '../zones.ts';

export const dot = (a: Cartesian, b: Cartesian): number => a.x * b.x + a.y * b.y + a.z * b.z;

/** The unit vector at right angles to both. For two points, it points to the left of the way from `a` to `b`. */
export function normalTo(a: Cartesian, b: Cartesian): Cartesian {
  const x = a.y * b.z - a.z * b.y;
  const y = a.z * b.x - a.x * b.z;
  const z = a.x * b.y - a.y * b.x;
  const length = Math.sqrt(x * x + y * y + z * z) || 1;
  return { x: x / length, y: y / length, z: z / length };
}

export const between = (a: Cartesian, b: Cartesian, share: number): Cartesian => ({
  x: a.x + (b.x - a.x) * share,
  y: a.y + (b.y - a.y) * share,
  z: a.z + (b.z - a.z) * share,
});

export interface Ball {
  centre: Cartesian;
  radius: number;
}

/** Holds the points, and the ground between them. */
export function ballAround(points: readonly Cartesian[]): Ball {
  const least = { x: Number.POSITIVE_INFINITY, y: Number.POSITIVE_INFINITY, z: Number.POSITIVE_INFINITY };
  const most = { x: Number.NEGATIVE_INFINITY, y: Number.NEGATIVE_INFINITY, z: Number.NEGATIVE_INFINITY };
  for (const { x, y, z } of points) {
    least.x = Math.min(least.x, x);
    least.y = Math.min(least.y, y);
    least.z = Math.min(least.z, z);
    most.x = Math.max(most.x, x);
    most.y = Math.max(most.y, y);
    most.z = Math.max(most.z, z);
  }
  const centre = between(least, most, 0.5);
  const radius = points.reduce((km, point) => Math.max(km, chord(centre, point)), 0);
  return { centre, radius: radius + (radius * radius) / MEAN_RADIUS + 0.001 };
}

export type Flat = [east: number, north: number];

/** The gnomonic projection around a point, on which every straight flight is a straight line. */
export class Plane {
  readonly #centre: Cartesian;
  readonly #east: Cartesian;
  readonly #north: Cartesian;

  constructor(centre: Cartesian) {
    this.#centre = centre;
    this.#east = normalTo(Math.abs(centre.z) < 6000 ? { x: 0, y: 0, z: 1 } : { x: 1, y: 0, z: 0 }, centre);
    this.#north = normalTo(centre, this.#east);
  }

  project(point: Cartesian): Flat {
    const scale = dot(this.#centre, this.#centre) / dot(this.#centre, point);
    return [dot(point, this.#east) * scale, dot(point, this.#north) * scale];
  }

  /** Above the ground, in the right direction. */
  unproject([east, north]: Flat): Cartesian {
    const along = (axis: keyof Cartesian) => this.#centre[axis] + east * this.#east[axis] + north * this.#north[axis];
    return { x: along('x'), y: along('y'), z: along('z') };
  }
}

/**
 * A line that is straight in degrees, as GeoJSON and most maps draw it, bends away from the geodesic. Gives the points
 * between its ends at which to cut it, so that each piece keeps within half a metre of a geodesic.
 */
export function alongDegrees(from: Point, to: Point): Point[] {
  const [north, east] = [to.latitude - from.latitude, degreesEast(from.longitude, to.longitude)];
  // The line turns by sin(latitude) for each radian east. Twice its length times its turn, over 8, bounds the bend.
  const cosine = Math.cos(Math.min(Math.abs(from.latitude), Math.abs(to.latitude)) * RADIANS);
  const sine = Math.sin(Math.max(Math.abs(from.latitude), Math.abs(to.latitude)) * RADIANS);
  const km = Math.sqrt(north ** 2 + (east * cosine) ** 2) * RADIANS * MEAN_RADIUS;
  const pieces = Math.ceil(Math.sqrt((km * Math.abs(east) * RADIANS * sine) / 4 / 0.0005));
  const points: Point[] = [];
  for (let i = 1; i < pieces; i++) {
    points.push({ latitude: from.latitude + (north * i) / pieces, longitude: from.longitude + (east * i) / pieces });
  }
  return points;
}
