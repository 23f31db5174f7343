// No-fly zones over the benchmark's city, and requests that begin and end outside them.
import { kilometres, toCartesian } from '../../../internal/drones/services/drone/fleet/geodesy.ts';
import { Chance } from '../../../internal/testing/chance.ts';
import { type Point, place } from '../../../streams/delivery/place.ts';
import { CITY_KM, fleetOf, placeAt } from '../load/city.ts';

export const ZONES = 200;
const CORNERS = 12;
const CLEARANCE_KM = 0.1;

const chance = new Chance(1);
const circles: { east: number; north: number; radius: number; centre: ReturnType<typeof toCartesian> }[] = [];
const depots = fleetOf(0).depots.map(toCartesian);
while (circles.length < ZONES) {
  const [east, north] = [chance.fraction() * CITY_KM.east, chance.fraction() * CITY_KM.north];
  const [radius, centre] = [0.2 + 0.4 * chance.fraction(), toCartesian(placeAt(east, north))];
  if (depots.every((depot) => kilometres(depot, centre) > radius + CLEARANCE_KM)) {
    circles.push({ east, north, radius, centre });
  }
}

/** They cover an eighth of the city, and some overlap. */
export const zones = {
  type: 'FeatureCollection',
  features: circles.map(({ east, north, radius }, i) => {
    const ring = Array.from({ length: CORNERS + 1 }, (_, corner) => {
      const angle = (2 * Math.PI * (corner % CORNERS)) / CORNERS;
      const { latitude, longitude } = placeAt(east + radius * Math.cos(angle), north + radius * Math.sin(angle));
      return [longitude, latitude];
    });
    return { type: 'Feature', properties: { name: `zone-${i}` }, geometry: { type: 'Polygon', coordinates: [ring] } };
  }),
};

function clearOfZones(written: unknown): Point {
  const point = place.parse(written) as Point;
  const location = toCartesian(point);
  const isInside = circles.some(({ centre, radius }) => kilometres(centre, location) < radius + CLEARANCE_KM);
  return isInside ? clearOfZones({ ...point, latitude: point.latitude + 0.002 }) : point;
}

/** A refusal is cheaper than a booking, and would flatter the rate. */
export const outsideZones = ({ pickupLocation, dropOffLocation }) => ({
  pickupLocation: clearOfZones(pickupLocation),
  dropOffLocation: clearOfZones(dropOffLocation),
});
