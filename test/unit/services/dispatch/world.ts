// Random fleets and bookings in a town that is small enough to be crowded.
import { type Fleet, fleetFile } from '../../../../internal/drones/services/drone/fleet/fleet.ts';
import type { Chance } from '../../../../internal/testing/chance.ts';
import { at, bookingOf, HOUR, MINUTE, START } from '../samples.ts';

export const DRONE_IDS = ['d0', 'd1', 'd2', 'd3'];
export const DEPOT_IDS = ['north', 'south'];
export const PLACE_NAMES = ['Mill', 'Market', 'Clinic'];

/** The test clock starts at 05:30 there. */
const TIME_ZONE = 'Asia/Kolkata';

const spot = (chance: Chance) => ({ latitude: chance.between(0, 400) / 1e4, longitude: chance.between(0, 400) / 1e4 });

function hours(chance: Chance) {
  const periods = [
    [{ from: '06:15', to: '11:00' }],
    [
      { from: '05:00', to: '07:00' },
      { from: '07:30', to: '09:30' },
    ],
    [{ days: ['Mo'], from: '22:00', to: '08:10' }],
  ];
  return chance.happens(0.4) ? { hours: chance.pick(periods) } : {};
}

function zone(chance: Chance, name: number) {
  const { latitude: south, longitude: west } = spot(chance);
  const [north, east] = [south + chance.between(50, 250) / 1e4, west + chance.between(10, 40) / 1e4];
  const from = chance.between(0, 240) * MINUTE;
  const span = chance.happens(0.5) ? { from: at(from), until: at(from + chance.between(10, 90) * MINUTE) } : {};
  const ring = [west, east, east, west, west].map((x, i) => [x, i === 2 || i === 3 ? north : south]);
  return {
    type: 'Feature',
    properties: { name: `${name}`, ...span },
    geometry: { type: 'Polygon', coordinates: [ring] },
  };
}

const PARTS = {
  depots: (chance: Chance) => DEPOT_IDS.map((id) => ({ id, ...spot(chance), ...hours(chance) })),
  models: (chance: Chance) =>
    [2, 8].map((maxWeightKg) => ({
      id: `${maxWeightKg} kg`,
      maxWeightKg,
      maxSize: 'Large',
      rangeKm: chance.between(8, 14),
      reserveKm: chance.pick([0, 2]),
      speedKmh: chance.pick([40, 60]),
      turnaroundMinutes: chance.pick([0, 4]),
      pickupMinutes: chance.pick([0, 2]),
      dropOffMinutes: chance.pick([0, 1.5]),
    })),
  drones: (chance: Chance) =>
    DRONE_IDS.filter(() => chance.happens(0.8)).map((id) => ({
      id,
      model: chance.pick(['2 kg', '8 kg']),
      depot: chance.pick(DEPOT_IDS),
    })),
  places: (chance: Chance) =>
    PLACE_NAMES.filter(() => chance.happens(0.8)).map((name) => ({ name, ...spot(chance), ...hours(chance) })),
  zones: (chance: Chance) => ({
    type: 'FeatureCollection',
    features: Array.from({ length: chance.between(0, 5) }, (_, i) => zone(chance, i)),
  }),
};

export const someFleet = (chance: Chance): Fleet =>
  fleetFile.parse({
    timeZone: TIME_ZONE,
    ...Object.fromEntries(Object.entries(PARTS).map(([part, make]) => [part, make(chance)])),
  });

export function edited(fleet: Fleet, chance: Chance): Fleet {
  const [part, make] = chance.pick(Object.entries(PARTS));
  return fleetFile.parse({ ...fleet, [part]: make(chance) });
}

export function someWindow(chance: Chance, now: number) {
  const from = now - START + (chance.happens(0.2) ? 0 : chance.between(0, 2 * HOUR));
  const deadline = chance.happens(0.3) ? null : at(from + chance.pick([10, 15, 40, 120]) * MINUTE);
  return { pickupTime: from > now - START ? at(from) : null, deadline };
}

export function someBooking(chance: Chance, deliveryId: string, now: number) {
  const place = () => (chance.happens(0.3) ? chance.pick(PLACE_NAMES) : spot(chance));
  const { packageInfo } = bookingOf(deliveryId);
  return bookingOf(deliveryId, {
    pickupLocation: place(),
    dropOffLocation: place(),
    ...someWindow(chance, now),
    expedited: chance.happens(0.2),
    packageInfo: { ...packageInfo, weight: chance.pick([1, 1, 1, 5]) },
  });
}
