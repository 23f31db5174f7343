// What every flight must keep to. These checks share no code with the planner.
import assert from 'node:assert/strict';
import type { Fleet } from '../../../../internal/drones/services/drone/fleet/fleet.ts';
import type { Mission } from '../../../../streams/delivery/drone-link.ts';
import type { Point } from '../../../../streams/delivery/place.ts';
import { HOUR, MINUTE } from '../samples.ts';

type Hours = Fleet['depots'][number]['hours'];

/** At the equator, where the town lies. */
export const km = (from: Point, to: Point) =>
  Math.hypot(110.574 * (to.latitude - from.latitude), 111.3195 * (to.longitude - from.longitude));

export const kmAlong = (leg: Point[]) => leg.reduce((sum, to, i) => sum + km(leg[i - 1] ?? to, to), 0);

/** When a mission that leaves now reaches each of its steps. */
export function timesOf({ waypoints, speedKmh, pickupMinutes, dropOffMinutes }: Mission, now: number) {
  const time = (leg: Point[]) => Math.round((kmAlong(leg) / speedKmh) * HOUR);
  const arrived = now + time(waypoints.toPickup);
  const pickedUp = arrived + pickupMinutes * MINUTE;
  const droppedOff = pickedUp + time(waypoints.toDropOff) + dropOffMinutes * MINUTE;
  return { arrived, pickedUp, droppedOff, returned: droppedOff + time(waypoints.toDepot) };
}

/** A slot starts on a whole second, and distances here are a little rough. */
export const ROUNDING = 1100;

function assertOpen(what: string, hours: Hours, from: number, until: number) {
  if (!hours) return;
  const isOpen = (time: number) => {
    const local = new Date(time + 5.5 * HOUR);
    const clock = local.toISOString().slice(11, 16);
    const day = (ago: number) =>
      (['Su', 'Mo', 'Tu', 'We', 'Th', 'Fr', 'Sa'] as const)[(local.getUTCDay() + 7 - ago) % 7];
    return hours.some(({ days, from, to }) =>
      from < to
        ? days.includes(day(0)) && from <= clock && clock < to
        : (days.includes(day(0)) && from <= clock) || (days.includes(day(1)) && clock < to),
    );
  };
  for (let time = from; time < until + MINUTE; time += MINUTE) {
    const moment = Math.min(time, until);
    assert.ok(isOpen(moment - ROUNDING) || isOpen(moment + ROUNDING), `closed hours: ${what}`);
  }
}

/** The zones are rectangles. */
function enters(leg: Point[], ring: number[][]): boolean {
  const [[west, south], , [east, north]] = ring;
  return leg.slice(1).some((to, i) =>
    Array.from({ length: 501 }, (_, step) => step / 500).some((share) => {
      const x = leg[i].longitude + share * (to.longitude - leg[i].longitude);
      const y = leg[i].latitude + share * (to.latitude - leg[i].latitude);
      return west < x && x < east && south < y && y < north;
    }),
  );
}

/** A leg that is being flown keeps out of the zones that have been active since the given time. */
export function checkLeg(fleet: Fleet, leg: Point[], since: number, now: number) {
  for (const { properties, geometry } of (fleet.zones?.features ?? []) as any[]) {
    const isOver = Date.parse(properties.until) <= now + HOUR / 4 || Date.parse(properties.from) >= since;
    assert.ok(isOver || !enters(leg, geometry.coordinates[0]), `ordered through zone ${properties.name}`);
  }
}

export function checkMission(fleet: Fleet, droneId: string, mission: Mission, now: number) {
  const drone = fleet.drones.find(({ id }) => id === droneId) ?? assert.fail(`${droneId} is not in the fleet`);
  const model = fleet.models.find(({ id }) => id === drone.model)!;
  const depot = fleet.depots.find(({ id }) => id === drone.depot)!;
  const legs = Object.values(mission.waypoints);
  const { arrived, pickedUp, droppedOff, returned } = timesOf(mission, now);

  assert.ok(mission.packageInfo.weight <= model.maxWeightKg, 'too heavy');
  assert.equal(km(mission.depot, depot), 0, 'another depot');
  assert.ok(kmAlong(legs.flat()) <= model.rangeKm - (model.reserveKm ?? 0) + 0.001, 'beyond range');
  for (const { properties, geometry } of (fleet.zones?.features ?? []) as any[]) {
    const isOver = Date.parse(properties.until) <= now || Date.parse(properties.from) >= returned;
    assert.ok(isOver || !legs.some((leg) => enters(leg, geometry.coordinates[0])), `through zone ${properties.name}`);
  }
  const hoursAt = (point: Point) => fleet.places?.find((place) => km(place, point) === 0)?.hours;
  assertOpen('the depot', depot.hours, now, returned);
  assertOpen('the pickup', hoursAt(mission.pickup), arrived, pickedUp);
  assertOpen('the drop-off', hoursAt(mission.dropOff), droppedOff - mission.dropOffMinutes * MINUTE, droppedOff);
  return { readyAt: returned + model.turnaroundMinutes * MINUTE };
}
