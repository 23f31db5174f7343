import type { Point } from '../../../../../streams/delivery/place.ts';

// WGS 84, in kilometres.
const EQUATOR = 6378.137;
const ECCENTRICITY_SQUARED = 0.00669437999014;
export const MEAN_RADIUS = 6371.0088;
export const RADIANS = Math.PI / 180;

/** No degree of latitude is shorter, so this bounds a distance from below. */
export const KM_PER_DEGREE = 110.574;

/** A point in coordinates centred on the Earth, from which distances are cheap. */
export interface Cartesian {
  x: number;
  y: number;
  z: number;
}

export function toCartesian({ latitude, longitude }: Point): Cartesian {
  const sine = Math.sin(latitude * RADIANS);
  const normal = EQUATOR / Math.sqrt(1 - ECCENTRICITY_SQUARED * sine * sine);
  const fromAxis = normal * Math.cos(latitude * RADIANS);
  return {
    x: fromAxis * Math.cos(longitude * RADIANS),
    y: fromAxis * Math.sin(longitude * RADIANS),
    z: normal * (1 - ECCENTRICITY_SQUARED) * sine,
  };
}

/** The point on the ground in this direction from the centre of the Earth, to about a centimetre. */
export function toPoint({ x, y, z }: Cartesian): Point {
  const degrees = (radians: number) => Math.round((radians / RADIANS) * 1e7) / 1e7;
  return {
    latitude: degrees(Math.atan2(z, (1 - ECCENTRICITY_SQUARED) * Math.sqrt(x * x + y * y))),
    longitude: degrees(Math.atan2(y, x)),
  };
}

/** The straight line through the Earth. */
export const chord = (from: Cartesian, to: Cartesian): number =>
  Math.sqrt((from.x - to.x) ** 2 + (from.y - to.y) ** 2 + (from.z - to.z) ** 2);

/**
 * The geodesic, as the arc over the ellipsoid's exact chord. Up to 200 km that is within 10 cm of GeographicLib's
 * answer, and up to 2,000 km within 100 m. It is far cheaper, and the scheduler needs dozens for each booking.
 */
export function kilometres(from: Cartesian, to: Cartesian): number {
  return 2 * MEAN_RADIUS * Math.asin(Math.min(1, chord(from, to) / (2 * MEAN_RADIUS)));
}

export const flightTime = (km: number, speedKmh: number): number => (km / speedKmh) * 3_600_000;
