// Zones drawn in metres around an origin, and a slow planner that shares no code with the real one.
import geodesic from 'geographiclib-geodesic';
import { Airspace } from '../../../internal/drones/services/drone/fleet/airspace/airspace.ts';
import { fleetFile } from '../../../internal/drones/services/drone/fleet/fleet.ts';

export type XY = [east: number, north: number];
/** An outer ring and its holes, none of them closed. */
export type Polygon = XY[][];

const { WGS84 } = geodesic.Geodesic;

export function randomFrom(seed: number) {
  let state = (seed * 2654435761 + 1) % 2147483647;
  return (least = 0, most = 1) => {
    state = (state * 48271) % 2147483647;
    return least + (state / 2147483647) * (most - least);
  };
}

export function mapAround(latitude: number, longitude: number) {
  function point([east, north]: XY) {
    const bearing = (Math.atan2(east, north) * 180) / Math.PI;
    const { lat2, lon2 } = WGS84.Direct(latitude, longitude, bearing, Math.hypot(east, north));
    return { latitude: lat2!, longitude: lon2! };
  }
  function xy(to): XY {
    const { s12, azi1 } = WGS84.Inverse(latitude, longitude, to.latitude, to.longitude);
    return [s12! * Math.sin((azi1! * Math.PI) / 180), s12! * Math.cos((azi1! * Math.PI) / 180)];
  }
  const position = (at: XY) => [point(at).longitude, point(at).latitude];
  const rings = (polygon: Polygon) => polygon.map((ring) => [...ring, ring[0]!].map(position));
  const zone = (polygon: Polygon, properties = {}) => ({
    type: 'Feature',
    properties,
    geometry: { type: 'Polygon', coordinates: rings(polygon) },
  });
  const fleet = (features, more = {}) =>
    fleetFile.parse({
      depots: [{ id: 'hub', latitude, longitude }],
      models: [{ id: 'm', maxWeightKg: 5, maxSize: 'Large', rangeKm: 200, speedKmh: 60, turnaroundMinutes: 1 }],
      drones: [{ id: 'd', model: 'm', depot: 'hub' }],
      zones: { type: 'FeatureCollection', features },
      ...more,
    });
  return {
    point,
    xy,
    position,
    rings,
    zone,
    fleet,
    airspace: (features, more = {}) => Airspace.of(fleet(features, more)),
  };
}

export const box = (west: number, south: number, east: number, north: number): XY[] => [
  [west, south],
  [east, south],
  [east, north],
  [west, north],
];

/** A ring whose corners lie at the given distances from its centre. */
export const star = ([x, y]: XY, radii: number[], turn = 0): XY[] =>
  radii.map((radius, i) => {
    const angle = turn + (2 * Math.PI * i) / radii.length;
    return [x + radius * Math.cos(angle), y + radius * Math.sin(angle)];
  });

/** Rough at every scale, like a shore or the edge of a park. */
export function ragged(random, centre: XY, radius: number, corners: number): XY[] {
  const waves = Array.from({ length: 40 }, (_, i) => [i + 2, random(0, 0.35) / (i + 2), random(0, 7)] as const);
  const radii = Array.from({ length: corners }, (_, i) => {
    const swell = waves.reduce(
      (sum, [n, size, phase]) => sum + size * Math.sin((2 * Math.PI * n * i) / corners + phase),
      0,
    );
    return radius * (1 + swell) + random(-8, 8);
  });
  return star(centre, radii);
}

const distance = (a: XY, b: XY) => Math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2);
const side = (a: XY, b: XY, p: XY) => (b[0] - a[0]) * (p[1] - a[1]) - (b[1] - a[1]) * (p[0] - a[0]);

function toSegment(p: XY, a: XY, b: XY) {
  const along = ((p[0] - a[0]) * (b[0] - a[0]) + (p[1] - a[1]) * (b[1] - a[1])) / (distance(a, b) ** 2 || 1);
  const share = Math.max(0, Math.min(1, along));
  return distance(p, [a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1])]);
}

const edgesOf = (ring: XY[]) => ring.map((to, i) => [ring.at(i - 1)!, to] as const);

const isInRing = (ring: XY[], p: XY) =>
  edgesOf(ring).filter(([a, b]) => a[1] > p[1] !== b[1] > p[1] && side(a, b, p) > 0 === b[1] > a[1]).length % 2 === 1;

/** Measures how near a segment comes to the polygons: 0 if it enters one. It may stop once that is below `enough`. */
export function clearanceFrom(polygons: Polygon[]) {
  const edges = polygons.flat().flatMap(edgesOf);
  return (from: XY, to: XY, enough = 0) => {
    let least = Number.POSITIVE_INFINITY;
    for (const [a, b] of edges) {
      if (side(a, b, from) * side(a, b, to) < 0 && side(from, to, a) * side(from, to, b) < 0) return 0;
      least = Math.min(least, toSegment(a, from, to), toSegment(from, a, b), toSegment(to, a, b));
      if (least < enough) return least;
    }
    const isInside = ([outer, ...holes]: Polygon) => isInRing(outer!, from) && !holes.some((it) => isInRing(it, from));
    return polygons.some(isInside) ? 0 : least;
  };
}

/** Dijkstra over points scattered round every corner. Gives the metres of a path that keeps `margin` clear, if any. */
export function slowPlanner(polygons: Polygon[], margin: number) {
  const clearance = clearanceFrom(polygons);
  const isClear = (a: XY, b: XY) => clearance(a, b, margin) >= margin;
  const around = polygons.flat(2).flatMap((corner) => star(corner, Array(6).fill(margin * 1.6)));
  const free = around.filter((point) => isClear(point, point));
  return (from: XY, to: XY): number => {
    const open = new Map([to, ...free].map((point) => [point, Number.POSITIVE_INFINITY]));
    for (let [at, metres] = [from, 0]; at !== to; open.delete(at)) {
      let best: [XY, number, number] | undefined;
      for (const [point, known] of open) {
        const through = metres + distance(at, point);
        const shortest = through < known && isClear(at, point) ? through : known;
        open.set(point, shortest);
        const estimate = shortest + distance(point, to);
        if (estimate < (best?.[2] ?? Number.POSITIVE_INFINITY)) best = [point, shortest, estimate];
      }
      if (!best) return Number.POSITIVE_INFINITY;
      [at, metres] = best;
      if (at === to) return metres;
    }
    return 0;
  };
}
