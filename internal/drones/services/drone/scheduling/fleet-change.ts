// Puts a fleet in service: the stored one at a start, and another in its place at any time.
import { isDeepStrictEqual } from 'node:util';
import { type Fleet, nameKey } from '../fleet/fleet.ts';
import { dronesOnMissions, loadDrone } from '../flight-records.ts';
import { forecast } from '../forecast.ts';
import { type Accepted, type Booked, type Former, saveFleet, type Waiting } from '../records.ts';
import type { SlotSource } from './calendar.ts';
import { carryClosuresOver, type Renames, storedClosures } from './closures.ts';
import type { PlanningContext } from './effects.ts';
import type { Impact } from './impact.ts';
import { reviewFlights } from './in-the-air.ts';
import { jobsOnGround } from './jobs.ts';
import type { Planner } from './planner.ts';
import { heirsOf, refuseDoubtfulRenames, renamedDepots, spotOf } from './renames.ts';
import { requestOf } from './request.ts';
import { type Drone, Roster, turnaroundMs } from './roster.ts';
import { startWithDelay } from './slots.ts';
import { matchSnapshotsTo } from './snapshots.ts';
import { Trip } from './trip.ts';
import { waitingJobs } from './waiting.ts';

/** With each drone's closures, delay and standing as the store has them. */
export function rosterOf(
  { db, now }: PlanningContext,
  fleet: Fleet,
  former: Former,
  slotsOf: (droneId: string) => SlotSource | undefined,
  renames: Renames = new Map(),
): Roster {
  const roster = new Roster(fleet, former, slotsOf);
  const closuresOf = storedClosures(db, now, renames);
  for (const drone of roster.inUse) {
    const { grounded, passedOver = false, flight, position } = loadDrone(db, drone.id);
    const homeAt = flight && forecast(flight, position, now).homeAt;
    drone.calendar.closures = closuresOf(drone);
    startWithDelay(drone, homeAt && homeAt + turnaroundMs(drone.model), now);
    drone.standing = { grounded: Boolean(grounded), passedOver };
  }
  return roster;
}

/**
 * Moves the bookings whose flights the new fleet changes. A flight that is in the air goes on, even if its drone is gone,
 * unless a zone or its range forbids that. A `DoubtfulRename` comes before any change.
 */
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
  const slotsOf = (droneId: string) => {
    const copies = roster.find(droneId)?.calendar.slots.map((slot) => ({ ...slot }));
    return copies && (() => copies);
  };
  const renames = renamedDepots(roster.fleet, fleet);
  const next = rosterOf(context, fleet, former, slotsOf, renames);
  refuseDoubtfulRenames(context, roster, next, renames);
  const old = roster.become(next);
  context.onRollback(() => roster.become(old));

  const { recalled, failed, flights } = reviewFlights(planner, context, dronesOnMissions(db), { dryRun });
  const displaced = [...recalled, ...outdatedJobs(context, old, roster, waiting)];
  const placed = planner.placeAgain(context, displaced, {
    dryRun,
    heirs: heirsOf(old, roster),
    cause: 'The operator has changed the fleet.',
  });
  const impact = { ...placed, failed: [...failed, ...placed.failed], ...(flights.length > 0 && { flights }) };
  if (dryRun) {
    roster.become(old);
    return impact;
  }
  carryClosuresOver(context, renames);
  matchSnapshotsTo(db, roster);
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
  const bySpot = new Map(fleet.places?.map((place) => [spotOf(place), place]));
  const known = busy.length > 0 || anyWaiting ? [...roster.former.places, ...(roster.fleet.places ?? [])] : [];
  return {
    drones: busy.filter(({ id }) => !ids.has(id)).map(({ id, model, depot }) => ({ id, model, depot })),
    // A place that has only been renamed goes on with the hours of its new entry.
    places: known
      .filter(({ name }) => !names.has(nameKey(name)))
      .map((place) => ({ ...(bySpot.get(spotOf(place)) ?? place), name: place.name })),
  };
}

/** The bookings, not yet in the air, that may not be flown as they were planned. It routes only those that a change touches. */
function outdatedJobs({ db }: PlanningContext, old: Roster, roster: Roster, waiting: Waiting[]): Accepted[] {
  const isSame = (...parts: (keyof Fleet)[]) =>
    parts.every((part) => isDeepStrictEqual(old.fleet[part], roster.fleet[part]));
  const isSameAirspace = isSame('timeZone') && (old.airspace === roster.airspace || isSame('zones'));
  const changed = changedPlaces(old, roster);
  const namesChanged = ({ plan }: Accepted) =>
    [plan.pickupLocation, plan.dropOffLocation].some(
      (place) => typeof place === 'string' && changed.has(nameKey(place)),
    );
  const booked = roster.inUse.flatMap((drone) => {
    const was = old.find(drone.id);
    if (drone.removed || !was) return jobsOnGround(db, drone);
    const isAsBefore = isSameAirspace && isDeepStrictEqual([was.model, was.depot], [drone.model, drone.depot]);
    if (isAsBefore && changed.size === 0) return [];
    return jobsOnGround(db, drone).filter((job) => {
      if (isAsBefore && !namesChanged(job)) return false;
      const timing = timingOf(roster, drone, job);
      return timing?.from !== job.slot.from || !isDeepStrictEqual(timing, timingOf(old, was, job));
    });
  });
  const isSameFleet = isSameAirspace && isSame('depots', 'models', 'drones');
  return [...booked, ...(isSameFleet ? waiting.filter(namesChanged) : waiting)];
}

/** The keys of the names that now stand for another point, or for other hours. */
function changedPlaces(old: Roster, roster: Roster): Set<string> {
  const entriesOf = ({ former, fleet }: Roster) =>
    new Map([...former.places, ...(fleet.places ?? [])].map(({ name, ...entry }) => [nameKey(name), entry]));
  const after = entriesOf(roster);
  return new Set([...entriesOf(old)].flatMap(([key, entry]) => (isDeepStrictEqual(entry, after.get(key)) ? [] : key)));
}

function timingOf(roster: Roster, drone: Drone, job: Booked) {
  const request = requestOf(roster, job);
  if ('code' in request || !request.capable.some(({ model }) => model === drone.model)) return undefined;
  return Trip.of(request, drone.pool, roster.airspace, job.slot.from)?.soonest(job.slot.from, drone.calendar);
}
