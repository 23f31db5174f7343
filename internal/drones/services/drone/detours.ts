// Plans a leg anew for a drone that is in the air.
import { match } from 'ts-pattern';
import type { Mission } from '../../../../streams/delivery/drone-link.ts';
import type { Point } from '../../../../streams/delivery/place.ts';
import type { Airspace } from './fleet/airspace/airspace.ts';
import type { Flight } from './flight-records.ts';
import { restOf, timeAlong } from './legs.ts';

const withLegs = (flight: Flight, legs: Partial<Mission['waypoints']>): Flight => ({
  ...flight,
  mission: { ...flight.mission, waypoints: { ...flight.mission.waypoints, ...legs } },
});

/**
 * The shortest way between the ends of a known one that keeps out of the zones, leaving now. If there is none, as when
 * a new zone covers the drone or its goal, it is the known one.
 */
function shortest(airspace: Airspace, known: Point[], mission: Mission, now: number): Point[] {
  const [from, to] = [known[0], known.at(-1)];
  if (!from || !to) return known;
  for (let until = now + timeAlong(known, mission); ; ) {
    const route = airspace.route(from, to, airspace.activeDuring(now, until));
    if (route.kind === 'blocked') return known;
    const leg = [from, ...route.waypoints, to];
    const endsAt = now + timeAlong(leg, mission);
    // A longer way takes longer, so more zones may begin before it ends.
    if (endsAt <= until || !airspace.zoneOn(leg, airspace.activeDuring(now, endsAt))) return leg;
    until = endsAt;
  }
}

/** The flight at stage `return`, with a way home from the position, or without one from where its stage puts it. */
export function homeward(airspace: Airspace, flight: Flight, position: Point | undefined, now: number): Flight {
  const { mission } = flight;
  const { toPickup, toDropOff, toDepot } = mission.waypoints;
  const back = [...toPickup].reverse();
  const known = match(flight.stage)
    .with('prepare', 'flyToPickup', () => restOf(back, position ?? mission.depot))
    .with('wait', 'pickUp', () => (position ? restOf(back, position) : back))
    .with('flyToDropOff', () => (position ? [...restOf(toDropOff, position), ...toDepot.slice(1)] : toDepot))
    .with('return', 'turnAround', () => (position ? restOf(toDepot, position) : toDepot))
    .exhaustive();
  const turned = withLegs(flight, { toDepot: shortest(airspace, known, mission, now) });
  return { ...turned, stage: 'return', stageSince: now };
}

/** The flight as it leaves the pickup. Its next leg changes only if a zone has come to lie across it. */
export function onward(airspace: Airspace, flight: Flight, now: number): Flight {
  const { mission } = flight;
  const leg = mission.waypoints.toDropOff;
  const isBlocked = airspace.zoneOn(leg, airspace.activeDuring(now, now + timeAlong(leg, mission))) !== undefined;
  const toDropOff = isBlocked ? shortest(airspace, leg, mission, now) : leg;
  return { ...withLegs(flight, { toDropOff }), stage: 'flyToDropOff', stageSince: now };
}
