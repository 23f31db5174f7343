// Checks what is left of a flight against the zones and its drone's range, and plans it anew.
import { match } from 'ts-pattern';
import type { Mission } from '../../../../streams/delivery/drone-link.ts';
import type { Point } from '../../../../streams/delivery/place.ts';
import type { Airspace } from './fleet/airspace/airspace.ts';
import type { Model } from './fleet/fleet.ts';
import type { Flight } from './flight-records.ts';
import { kmAlong, kmOf, restOf, timeAlong, usableKm } from './legs.ts';

/** Where a drone is and what it must keep to. With no position, it is taken to be at the start of its leg. */
export interface Situation {
  airspace: Airspace;
  model: Pick<Model, 'rangeKm' | 'reserveKm'>;
  position: Point | undefined;
  now: number;
}

type LegName = keyof Mission['waypoints'];

/** The planner and this file add up a path in different ways. */
const ROUNDING_KM = 0.01;

const totalKmOf = ({ totalKm, mission }: Flight) => totalKm ?? kmOf(mission);
const isBeyond = (flight: Flight, km: number) => totalKmOf(flight) > km + ROUNDING_KM;
const tooFar = (flight: Flight, km: number) =>
  `the flight would be ${totalKmOf(flight).toFixed(1)} km, and the range allows ${km} km`;
const inTheWay = (zone: string) => `the no-fly zone ${JSON.stringify(zone)} is in the way`;

/** What is left of each leg that has not been finished. */
function legsAhead({ stage, mission }: Flight, position: Point | undefined): [LegName, Point[]][] {
  const whole = (name: LegName): [LegName, Point[]] => [name, mission.waypoints[name]];
  const rest = (name: LegName): [LegName, Point[]] =>
    position ? [name, restOf(mission.waypoints[name], position)] : whole(name);
  return match(stage)
    .with('prepare', 'flyToPickup', () => [rest('toPickup'), whole('toDropOff'), whole('toDepot')])
    .with('wait', 'pickUp', () => [whole('toDropOff'), whole('toDepot')])
    .with('flyToDropOff', () => [rest('toDropOff'), whole('toDepot')])
    .with('return', () => [rest('toDepot')])
    .with('turnAround', () => [])
    .exhaustive();
}

const kmAhead = (flight: Flight, position: Point | undefined) =>
  legsAhead(flight, position).reduce((km, [, leg]) => km + kmAlong(leg), 0);

/** The time on the ground before the drone sets out on a leg that lies ahead. */
function stopBefore(name: LegName, { stage, mission }: Flight): number {
  if (name === 'toDropOff' && stage !== 'flyToDropOff') return mission.pickupMinutes * 60_000;
  return name === 'toDepot' && stage !== 'return' ? mission.dropOffMinutes * 60_000 : 0;
}

/** A drone that follows its path may be so near a zone as to count as inside, so the path as planned must meet one too. */
function zoneAcross(airspace: Airspace, leg: Point[], planned: Point[], from: number, until: number) {
  if (airspace.isEmpty) return undefined;
  const zones = airspace.activeDuring(from, until);
  return airspace.zoneOn(planned, zones) === undefined ? undefined : airspace.zoneOn(leg, zones);
}

/** The shortest way between the ends of a known one that keeps out of the zones. Undefined if there is none. */
function shortest(airspace: Airspace, known: Point[], mission: Mission, leavesAt: number): Point[] | undefined {
  const [from, to] = [known[0], known.at(-1)];
  if (!from || !to) return undefined;
  for (let until = leavesAt + timeAlong(known, mission); ; ) {
    const route = airspace.route(from, to, airspace.activeDuring(leavesAt, until));
    if (route.kind === 'blocked') return undefined;
    const leg = [from, ...route.waypoints, to];
    const endsAt = leavesAt + timeAlong(leg, mission);
    // A longer way takes longer, so more zones may begin before it ends.
    if (endsAt <= until || !airspace.zoneOn(leg, airspace.activeDuring(leavesAt, endsAt))) return leg;
    until = endsAt;
  }
}

/** The flight with new legs, of which `addedKm` is how much longer they make it. */
const withLegs = (flight: Flight, legs: Partial<Mission['waypoints']>, addedKm: number): Flight => ({
  ...flight,
  totalKm: totalKmOf(flight) + addedKm,
  mission: { ...flight.mission, waypoints: { ...flight.mission.waypoints, ...legs } },
});

/**
 * The flight at stage `return`, with a way home from the position, or without one from where its stage puts it. It may
 * use the reserve. If no lawful way is left, it has the best that is known, and a `hazard`.
 */
export function homeward(flight: Flight, { airspace, model, position: seen, now }: Situation): Flight {
  const { mission, stage } = flight;
  const { toPickup, toDropOff, toDepot } = mission.waypoints;
  const back = [...toPickup].reverse();
  const position = seen ?? (stage === 'flyToDropOff' ? mission.dropOff : undefined);
  const ways = match(stage)
    .with('prepare', 'flyToPickup', () => [{ planned: back, leg: restOf(back, position ?? mission.depot) }])
    .with('wait', 'pickUp', () => [{ planned: back, leg: position ? restOf(back, position) : back }])
    .with('flyToDropOff', () => {
      if (!seen) return [{ planned: toDepot, leg: toDepot }];
      const via = (first: Point[], second: Point[]) => ({
        planned: [...first, ...second],
        leg: [...restOf(first, seen), ...second.slice(1)],
      });
      return [via(toDropOff, toDepot), via([...toDropOff].reverse(), back)];
    })
    .with('return', 'turnAround', () => [{ planned: toDepot, leg: position ? restOf(toDepot, position) : toDepot }])
    .exhaustive()
    .map(({ leg, planned }) => ({ leg, zone: zoneAcross(airspace, leg, planned, now, now + timeAlong(leg, mission)) }));
  const known = ways.reduce((best, way) => {
    const isShorter = kmAlong(way.leg) < kmAlong(best.leg);
    return (Boolean(way.zone) === Boolean(best.zone) ? isShorter : !way.zone) ? way : best;
  });
  const lawful = shortest(airspace, known.leg, mission, now);
  const leg = lawful ?? known.leg;
  const turned = withLegs(flight, { toDepot: leg }, kmAlong(leg) - kmAhead(flight, position));
  const zone = lawful ? undefined : known.zone;
  const hazard = zone ? inTheWay(zone) : isBeyond(turned, model.rangeKm) ? tooFar(turned, model.rangeKm) : undefined;
  return { ...turned, stage: 'return', stageSince: now, hazard };
}

/** The legs ahead, each led round the zones that have come to lie across it. `blocked` are those that have no way. */
function detour(flight: Flight, { airspace, position, now }: Situation) {
  const { mission } = flight;
  const legs: Partial<Mission['waypoints']> = {};
  const blocked: Partial<Record<LegName, string>> = {};
  let [time, addedKm] = [now, 0];
  for (const [name, leg] of legsAhead(flight, position)) {
    time += stopBefore(name, flight);
    const zone = zoneAcross(airspace, leg, mission.waypoints[name], time, time + timeAlong(leg, mission));
    const way = zone === undefined ? undefined : shortest(airspace, leg, mission, time);
    if (way) {
      legs[name] = way;
      addedKm += kmAlong(way) - kmAlong(leg);
    } else if (zone !== undefined) blocked[name] = inTheWay(zone);
    time += timeAlong(way ?? leg, mission);
  }
  return { detoured: withLegs(flight, legs, addedKm), hasDetour: Object.keys(legs).length > 0, blocked };
}

export type Review =
  | { kind: 'unaffected' }
  /** It has not been cleared, so its booking can be placed anew. */
  | { kind: 'recalled'; flight: Flight }
  | { kind: 'rerouted'; flight: Flight }
  | { kind: 'bringsBack'; flight: Flight; why: string };

const UNAFFECTED: Review = { kind: 'unaffected' };

/** Whether the rest of a flight keeps out of the zones and within range, and if not, how it must go on. */
export function review(flight: Flight, situation: Situation): Review {
  const { model, position, now } = situation;
  const { mission, stage } = flight;
  const { detoured, hasDetour, blocked } = detour(flight, situation);
  const isCrossed = hasDetour || Object.keys(blocked).length > 0;
  const limitKm = stage === 'return' ? model.rangeKm : usableKm(model);
  if (!isCrossed && !isBeyond(flight, limitKm) && !flight.hazard) return UNAFFECTED;
  const start = stage === 'flyToDropOff' ? mission.waypoints.toDropOff[0] : undefined;
  const home = homeward(flight, { ...situation, position: position ?? start });
  const rerouted = (next: Flight): Review => ({
    kind: 'rerouted',
    flight: { ...next, mission: { ...next.mission, reroutes: (mission.reroutes ?? 0) + 1 } },
  });
  return match(stage)
    .returnType<Review>()
    .with('prepare', 'turnAround', () => UNAFFECTED)
    .with('flyToPickup', 'wait', () => ({ kind: 'recalled', flight: home }))
    .with('pickUp', 'flyToDropOff', () => {
      const why =
        blocked.toDropOff ?? blocked.toDepot ?? (isBeyond(detoured, limitKm) ? tooFar(detoured, limitKm) : undefined);
      // Turning back is of no use if the depot cannot be reached from here either.
      const isFutile = home.hazard && !blocked.toDropOff && !isBeyond(detoured, model.rangeKm);
      if (why && !isFutile) return { kind: 'bringsBack', flight: { ...home, isTurnedBack: true }, why };
      if (!hasDetour && flight.hazard === blocked.toDepot) return UNAFFECTED;
      const isNewLeg = stage === 'flyToDropOff' && detoured.mission.waypoints.toDropOff !== mission.waypoints.toDropOff;
      return rerouted({ ...detoured, hazard: blocked.toDepot, ...(isNewLeg && { stageSince: now }) });
    })
    .with('return', () => (flight.hazard && home.hazard && !hasDetour ? UNAFFECTED : rerouted(home)))
    .exhaustive();
}

/** The flight with its way to the drop-off planned from the position, if there is a lawful one. */
export function onward(flight: Flight, { airspace, position, now }: Situation): Flight {
  const { mission } = flight;
  const rest = position && restOf(mission.waypoints.toDropOff, position);
  const toDropOff = rest && shortest(airspace, rest, mission, now);
  if (!toDropOff) return flight;
  return { ...withLegs(flight, { toDropOff }, kmAlong(toDropOff) - kmAlong(rest)), stageSince: now };
}
