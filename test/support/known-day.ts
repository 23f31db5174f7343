// Days of orders that one known schedule serves whole, so that every refusal is the planner's own loss.
import type { Fleet } from '../../internal/drones/services/drone/fleet/fleet.ts';
import { kilometres, toCartesian } from '../../internal/drones/services/drone/fleet/geodesy.ts';
import { Chance } from '../../internal/testing/chance.ts';
import type { Booking } from '../../streams/delivery/index.ts';

const MINUTE = 60_000;
const DRONES = 12;
const ORDERS = 350;
const BUSY = 0.87;
const URGENT_SHARE = 0.25;
const URGENT_SLACK = 5 * MINUTE;

const MODELS: Fleet['models'] = [
  { id: 'light', maxWeightKg: 2.5, maxSize: 'Large', rangeKm: 30, speedKmh: 70, turnaroundMinutes: 4 },
  { id: 'heavy', maxWeightKg: 10, maxSize: 'Large', rangeKm: 30, speedKmh: 55, turnaroundMinutes: 6 },
];

export interface DayShape {
  depots: number;
  /** With two, a third of the drones are heavy, and half of their parcels need them. */
  models: 1 | 2;
  /** The least and the most slack of the orders that are not urgent, in minutes. */
  slack: [number, number];
}

export const DAY_SHAPES: Record<string, DayShape> = {
  'One depot, 1 to 3 hours of slack': { depots: 1, models: 1, slack: [60, 180] },
  'Three depots, two models, 1 to 3 hours': { depots: 3, models: 2, slack: [60, 180] },
  'Three depots, two models, 30 to 60 minutes': { depots: 3, models: 2, slack: [30, 60] },
};

export interface Day {
  fleet: Fleet;
  /** In random order. */
  orders: { booking: Booking; urgent: boolean }[];
}

/** The first flights leave at `start`, and each order's window holds its flight in the known schedule. */
export function knownDay(seed: number, { depots: depotCount, models, slack }: DayShape, start: number): Day {
  const chance = new Chance(seed);
  const within = (km: number) => (2 * chance.fraction() - 1) * (km / 111);
  const near = ({ latitude, longitude }: Fleet['depots'][number] | typeof centre, km: number) => ({
    latitude: latitude + within(km),
    longitude: longitude + within(km) * 1.5,
  });
  const centre = { latitude: 47.6, longitude: -122.2 };
  const depots = Array.from({ length: depotCount }, (_, i) => ({ id: `depot-${i}`, ...near(centre, 4) }));
  const drones = Array.from({ length: DRONES }, (_, i) => ({
    id: `drone-${i}`,
    model: MODELS[models === 2 && i % 3 === 0 ? 1 : 0],
    depot: depots[Math.floor((i * depotCount) / DRONES)],
    free: start,
  }));

  const orders = Array.from({ length: ORDERS }, (_, i) => {
    const drone = drones.reduce((soonest, one) => (one.free < soonest.free ? one : soonest));
    const { model, depot } = drone;
    const stops = [depot, near(depot, 4), near(depot, 4), depot];
    const [approach, carrying, home] = [0, 1, 2].map(
      (leg) => (kilometres(toCartesian(stops[leg]), toCartesian(stops[leg + 1])) / model.speedKmh) * 60 * MINUTE,
    );
    const pickupAt = drone.free + approach;
    const length = approach + carrying + home + model.turnaroundMinutes * MINUTE;
    drone.free += Math.ceil((length * (1 + 2 * chance.fraction() * (1 / BUSY - 1))) / 1000) * 1000;

    const urgent = chance.happens(URGENT_SHARE);
    const spare = urgent ? URGENT_SLACK : chance.between(slack[0] * MINUTE, slack[1] * MINUTE);
    const before = Math.min(chance.fraction() * spare, pickupAt - approach - start);
    const booking: Booking = {
      deliveryId: `order-${i}`,
      ownerId: 'acme',
      pickupLocation: stops[1],
      dropOffLocation: stops[2],
      pickupTime: new Date(pickupAt - before).toISOString(),
      deadline: new Date(pickupAt + carrying + spare - before + 2).toISOString(),
      expedited: false,
      confirmationRequired: 'None',
      packageInfo: { packageId: `p-${i}`, size: 'Small', weight: chance.pick([1, model.maxWeightKg]), tag: null },
    };
    return { booking, urgent, place: chance.fraction() };
  });

  return {
    fleet: {
      depots,
      models: MODELS.slice(0, models),
      drones: drones.map(({ id, model, depot }) => ({ id, model: model.id, depot: depot.id })),
    },
    orders: orders.sort((a, b) => a.place - b.place),
  };
}
