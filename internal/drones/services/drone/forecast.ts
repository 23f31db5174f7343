import { match } from 'ts-pattern';
import type { Position } from '../../../../streams/delivery/booking.ts';
import type { Point } from '../../../../streams/delivery/place.ts';
import { flightTime } from './fleet/geodesy.ts';
import type { Flight } from './flight-records.ts';
import { kmAlong, kmOf, restOf, timeAlong } from './legs.ts';

/** A drone this near the end of a leg has reached it. */
const ARRIVED_KM = 0.03;

/** When a drone reaches the pickup, has left the package, and is home. A step that it has passed is at `now`. */
export interface Forecast {
  pickupAt: number;
  dropOffAt: number;
  homeAt: number;
}

/**
 * Follows the mission's waypoints from the drone's last position, with its time on the ground at each end. A drone that
 * has sent no position since then is taken to have flown on.
 */
export function forecast(flight: Flight, position: Position | undefined, now: number): Forecast {
  const { stage, mission, since, stageSince = since } = flight;
  const { toPickup, toDropOff, toDepot } = mission.waypoints;
  const [loading, unloading] = [mission.pickupMinutes * 60_000, mission.dropOffMinutes * 60_000];
  const timeFor = (leg: Point[]) => timeAlong(leg, mission);
  const seenAt = position ? Date.parse(position.time) : 0;
  const left = (leg: Point[]) => (position && seenAt >= stageSince ? restOf(leg, position) : leg);
  const endOf = (leg: Point[]) => Math.max(seenAt, stageSince) + timeFor(left(leg));

  const fromDropOff = (dropOffAt: number) => ({ pickupAt: now, dropOffAt, homeAt: dropOffAt + timeFor(toDepot) });
  const fromPickup = (pickupAt: number, leavesAt = pickupAt + loading) => ({
    ...fromDropOff(leavesAt + timeFor(toDropOff) + unloading),
    pickupAt,
  });
  // No report marks the arrival at the drop-off, so a drone that is there is taken to have flown at its speed.
  const unloadedAt = () =>
    kmAlong(left(toDropOff)) > ARRIVED_KM
      ? endOf(toDropOff) + unloading
      : Math.min(endOf(toDropOff), stageSince + timeFor(toDropOff)) + unloading;

  return match(stage)
    .with('prepare', () => fromPickup(now + timeFor(toPickup)))
    .with('flyToPickup', () => fromPickup(Math.max(now, endOf(toPickup))))
    .with('wait', () => fromPickup(now))
    .with('pickUp', () => fromPickup(now, Math.max(now, stageSince + loading)))
    .with('flyToDropOff', () => fromDropOff(Math.max(now, unloadedAt())))
    .with('return', () => ({ pickupAt: now, dropOffAt: now, homeAt: Math.max(now, endOf(toDepot)) }))
    .with('turnAround', () => ({ pickupAt: now, dropOffAt: now, homeAt: since }))
    .exhaustive();
}

/** How long a flight takes by its plan, from take-off to landing. A leg that was planned anew lacks what had been flown. */
export function durationOf(flight: Flight): number {
  const { mission, totalKm = 0 } = flight;
  const beyondLegs = flightTime(Math.max(0, totalKm - kmOf(mission)), mission.speedKmh);
  return forecast({ ...flight, stage: 'prepare' }, undefined, 0).homeAt + beyondLegs;
}
