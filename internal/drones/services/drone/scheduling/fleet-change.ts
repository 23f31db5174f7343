// Puts a fleet in service: the stored one at a start, and another in its place at any time.
import { isDeepStrictEqual } from 'node:util';
import { type Fleet, type NamedPlace, nameKey } from '../fleet/fleet.ts';
import { loadDrone } from '../flight-records.ts';
import { forecast } from '../forecast.ts';
import { type Booked, type Former, type Slot, saveFleet, waitingJobs } from '../records.ts';
import { storedClosures } from './closures.ts';
import type { PlanningContext } from './effects.ts';
import type { Impact } from './impact.ts';
import { jobsOnGround } from './jobs.ts';
import type { Planner } from './planner.ts';
import { requestOf } from './request.ts';
import { type Drone, Roster } from './roster.ts';
import { allowForDelay } from './slots.ts';
import { Trip } from './trip.ts';

/** With each drone's closures, delay and standing as the store has them. */
export function rosterOf(
  context: PlanningContext,
  fleet: Fleet,
  former: Former,
  slotsOf: (droneId: string) => Slot[],
): Roster {
  const { db, now } = context;
  const roster = new Roster(fleet, former, slotsOf);
  const closuresOf = storedClosures(db, now);
  for (const drone of roster.inUse) {
    const { grounded, passedOver = false, flight, position } = loadDrone(db, drone.id);
    const homeAt = flight && forecast(flight, position, now).homeAt;
    drone.calendar.closures = closuresOf(drone);
    allowForDelay(context, drone, homeAt && homeAt + drone.model.turnaroundMinutes * 60_000);
    // Set last, so that each gap enters the index once.
    drone.standing = { grounded: Boolean(grounded), passedOver };
  }
  return roster;
}

/** Moves the bookings whose flights the new fleet changes. A flight that is in the air goes on, even if its drone is gone. */
export function replaceFleet(
  planner: Planner,
  context: PlanningContext,
  fleet: Fleet,
  { demo = false, dryRun = false } = {},
): Impact {
  const { roster } = planner;
  const { db } = context;
  const waiting = waitingJobs(db);
  const former = formerOf(roster, fleet, waiting.length > 0);
  const slotsOf = (droneId: string) => roster.find(droneId)?.calendar.slots.map((slot) => ({ ...slot })) ?? [];
  const old = roster.become(rosterOf(context, fleet, former, slotsOf));
  context.onRollback(() => roster.become(old));

  const impact = planner.placeAgain(context, [...outdatedJobs(context, old, roster), ...waiting], { dryRun });
  if (dryRun) {
    roster.become(old);
    return impact;
  }
  const kept = new Set(roster.inUse.map(({ id }) => id));
  for (const id of [...old.drones.keys(), ...old.leaving.keys()])
    if (!kept.has(id)) db.run('DELETE FROM drones WHERE id = ?', id);
  saveFleet(db, fleet, demo, { ...former, drones: former.drones.filter(({ id }) => kept.has(id)) });
  return impact;
}

function formerOf(roster: Roster, fleet: Fleet, anyWaiting: boolean): Former {
  const busy = roster.inUse.filter(({ calendar }) => calendar.slots.length > 0);
  const ids = new Set(fleet.drones.map(({ id }) => id));
  const names = new Set(fleet.places?.map(({ name }) => nameKey(name)));
  const spot = ({ latitude, longitude }: NamedPlace) => `${latitude},${longitude}`;
  const bySpot = new Map(fleet.places?.map((place) => [spot(place), place]));
  const known = busy.length > 0 || anyWaiting ? [...roster.former.places, ...(roster.fleet.places ?? [])] : [];
  return {
    drones: busy.filter(({ id }) => !ids.has(id)).map(({ id, model, depot }) => ({ id, model, depot })),
    // A place that has only been renamed goes on with the hours of its new entry.
    places: known
      .filter(({ name }) => !names.has(nameKey(name)))
      .map((place) => ({ ...(bySpot.get(spot(place)) ?? place), name: place.name })),
  };
}

/** The bookings, not yet in the air, that would not be flown as they were planned. */
function outdatedJobs({ db }: PlanningContext, old: Roster, roster: Roster): Booked[] {
  const surroundingsOf = ({ fleet: { places, zones, timeZone } }: Roster) => [places, zones, timeZone];
  const isSameWorld = isDeepStrictEqual(surroundingsOf(old), surroundingsOf(roster));
  return roster.inUse.flatMap((drone) => {
    const was = old.find(drone.id);
    if (drone.removed || !was) return jobsOnGround(db, drone);
    if (isSameWorld && isDeepStrictEqual([was.model, was.depot], [drone.model, drone.depot])) return [];
    return jobsOnGround(db, drone).filter((job) => {
      const timing = timingOf(roster, drone, job);
      return timing?.from !== job.slot.from || !isDeepStrictEqual(timing, timingOf(old, was, job));
    });
  });
}

function timingOf(roster: Roster, drone: Drone, job: Booked) {
  const request = requestOf(roster, job);
  if ('code' in request || !request.capable.some(({ model }) => model === drone.model)) return undefined;
  return Trip.of(request, drone.pool, roster.airspace, job.slot.from)?.soonest(job.slot.from, drone.calendar);
}
