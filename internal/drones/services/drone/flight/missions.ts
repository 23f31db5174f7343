import type { Plan } from '../../../../../streams/delivery/booking.ts';
import type { Mission } from '../../../../../streams/delivery/drone-link.ts';
import type { Flight } from '../flight-records.ts';
import { durationOf } from '../forecast.ts';
import type { Drone } from '../scheduling/roster.ts';
import type { Route } from '../scheduling/trip.ts';

/** How much longer than planned a mission may take, or wait to be taken up. */
const OVERRUN_MS = 30 * 60_000;

export function missionFor({ model }: Drone, { deliveryId, assignment, packageInfo }: Plan, route: Route): Mission {
  const { depot, pickup, dropOff } = route;
  return {
    id: `${deliveryId}/${assignment}`,
    deliveryId,
    depot,
    pickup,
    dropOff,
    waypoints: {
      toPickup: [depot, ...route.toPickup.waypoints, pickup],
      toDropOff: [pickup, ...route.toDropOff.waypoints, dropOff],
      toDepot: [dropOff, ...route.toDepot.waypoints, depot],
    },
    speedKmh: model.speedKmh,
    pickupMinutes: model.pickupMinutes ?? 0,
    dropOffMinutes: model.dropOffMinutes ?? 0,
    packageInfo,
  };
}

/** Time counts only from `listeningSince`, so an outage of this service makes no drone overdue. */
export const isOverdue = (flight: Flight, { now, listeningSince }: { now: number; listeningSince: number }): boolean =>
  now - Math.max(flight.since, listeningSince) > durationOf(flight) + OVERRUN_MS;

/** Whether an outage has held a flight up for so long that its owner no longer expects the pickup. */
export const isStale = (flight: Flight, { deadline }: Plan, now: number): boolean =>
  now - flight.since > durationOf(flight) + 2 * OVERRUN_MS && (deadline === null || now > Date.parse(deadline));
