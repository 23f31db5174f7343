// The no-fly zones of the simulated fleet, which are boxes, so that checking them needs none of the code under test.
import type { Fleet } from '../../internal/drones/services/drone/fleet/fleet.ts';
import type { Point } from '../../streams/delivery/place.ts';

type Box = [west: number, south: number, east: number, north: number];

/** Between the depot and the place to its east. */
export const WALL: Box = [-122.092, 47.596, -122.088, 47.606];
/** Between the depot and the place to its north. */
export const FAIR: Box = [-122.103, 47.604, -122.097, 47.606];

export const zoneOf = ([west, south, east, north]: Box, properties: object) => ({
  type: 'Feature',
  properties,
  geometry: {
    type: 'Polygon',
    coordinates: [
      [
        [west, south],
        [east, south],
        [east, north],
        [west, north],
        [west, south],
      ],
    ],
  },
});

export const withZone = (fleet: Fleet, zone: object): Fleet =>
  ({ ...fleet, zones: { type: 'FeatureCollection', features: [...(fleet.zones?.features ?? []), zone] } }) as Fleet;

export const isIn = ([west, south, east, north]: Box, { latitude, longitude }: Point): boolean =>
  longitude > west && longitude < east && latitude > south && latitude < north;

const SAMPLES = Array.from({ length: 50 }, (_, i) => i / 50);

export const crosses = (box: Box, leg: Point[]): boolean =>
  leg.slice(1).some((to, i) =>
    SAMPLES.some((part) =>
      isIn(box, {
        latitude: leg[i].latitude + part * (to.latitude - leg[i].latitude),
        longitude: leg[i].longitude + part * (to.longitude - leg[i].longitude),
      }),
    ),
  );
