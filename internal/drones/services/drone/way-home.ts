import { match } from 'ts-pattern';
import type { Point } from '../../../../streams/delivery/place.ts';
import type { Airspace } from './fleet/airspace/airspace.ts';
import { flightTime } from './fleet/geodesy.ts';
import type { Flight } from './flight-records.ts';
import { kmAlong, restOf } from './legs.ts';

/**
 * The flight at stage `return`, with a way home from where the drone is that keeps out of the zones. If there is none,
 * as when a new zone covers the drone or its depot, it keeps to the legs that it was given.
 */
export function homeward(airspace: Airspace, flight: Flight, position: Point | undefined, now: number): Flight {
  const { mission } = flight;
  const { toPickup, toDropOff, toDepot } = mission.waypoints;
  const back = [...toPickup].reverse();
  const known = match(flight.stage)
    .with('prepare', 'flyToPickup', () => restOf(back, position ?? mission.depot))
    .with('wait', 'pickUp', () => back)
    .with('flyToDropOff', () => [...restOf(toDropOff, position ?? mission.dropOff).slice(0, -1), ...toDepot])
    .with('return', 'turnAround', () => (position ? restOf(toDepot, position) : toDepot))
    .exhaustive();
  const { latitude, longitude } = known[0] ?? mission.depot;
  const from = { latitude, longitude };
  // A longer way takes longer, so more zones may begin before it ends.
  const clearUntil = (until: number): Point[] | undefined => {
    const route = airspace.route(from, mission.depot, airspace.activeDuring(now, until));
    if (route.kind === 'blocked') return undefined;
    const landsAt = now + flightTime(route.km, mission.speedKmh);
    const leg = [from, ...route.waypoints, mission.depot];
    return landsAt > until && airspace.zoneOn(leg, airspace.activeDuring(now, landsAt)) ? clearUntil(landsAt) : leg;
  };
  const leg = clearUntil(now + flightTime(kmAlong(known), mission.speedKmh)) ?? [from, ...known.slice(1)];
  const waypoints = { ...mission.waypoints, toDepot: leg };
  return { ...flight, stage: 'return', stageSince: now, mission: { ...mission, waypoints } };
}
