import { isDeepStrictEqual } from 'node:util';
import { DEMO_FLEET } from './fleet/demo-fleet.ts';
import type { Fleet } from './fleet/fleet.ts';
import type { Groundings } from './flight/groundings.ts';
import { loadDrone } from './flight-records.ts';
import { type Booked, jobIn, loadFleet } from './records.ts';
import type { Assignments, PlanningContext } from './scheduling/assignments.ts';
import { allowForDelay } from './scheduling/delays.ts';
import { type Drone, Roster } from './scheduling/roster.ts';

/** Fills the calendars from the store, and moves the bookings that an edit of the fleet file has invalidated. */
export function start(
  context: PlanningContext,
  given: Fleet | undefined,
  roster: Roster,
  assignments: Assignments,
  groundings: Groundings,
) {
  const { db } = context;
  const previous = loadFleet(db);
  // A store that has had a user's fleet keeps it, even if --fleet is no longer given.
  const own = given ?? (previous?.demo ? undefined : previous?.fleet);
  const fleet = own ?? DEMO_FLEET;
  const edited = JSON.stringify(fleet) !== JSON.stringify(previous?.fleet);
  db.run('INSERT OR REPLACE INTO fleet VALUES (1, ?, ?)', JSON.stringify(fleet), Number(!own));

  roster.load(fleet);
  const old = edited && previous ? new Roster().load(previous.fleet) : undefined;
  const removed = [...(old?.drones.values() ?? [])].filter(({ id }) => !roster.drones.has(id));
  for (const drone of removed) roster.drones.set(drone.id, drone);

  const sql = 'SELECT id, drone_id AS droneId, from_second AS "from", to_second AS "to" FROM slots';
  for (const { id, droneId, from, to } of db.each<{ id: number; droneId: string; from: number; to: number }>(sql)) {
    roster.drone(droneId).calendar.slots.push({ id, from, to });
  }
  for (const drone of roster.drones.values()) {
    const state = loadDrone(db, drone.id);
    // Opened only when full, so that each gap enters the index once instead of being split again and again.
    drone.calendar.slots.sort((a, b) => a.from - b.from);
    drone.calendar.open = !state.grounded && !removed.includes(drone);
    if (drone.calendar.slots.length > 0) allowForDelay(context, drone, state);
  }
  if (!old || !previous) return;

  const placesEdited = !isDeepStrictEqual(fleet.places, previous.fleet.places);
  const outdated = [...roster.drones.values()]
    .filter((drone) => !removed.includes(drone))
    .flatMap((drone) => outdatedJobs(context, drone, old, placesEdited ? roster : undefined));
  for (const drone of removed) {
    groundings.declareLost(context, drone, 'it has been removed from the fleet file', { fault: false });
    db.run('DELETE FROM drones WHERE id = ?', drone.id);
    roster.drones.delete(drone.id);
  }
  for (const job of outdated) assignments.reassign(context, job, { fault: false });
}

/** The bookings, not yet in the air, that were planned for another model, depot or place than there is now. */
function outdatedJobs({ db }: PlanningContext, drone: Drone, old: Roster, newPlaces: Roster | undefined): Booked[] {
  const was = old.drones.get(drone.id);
  const refitted = !isDeepStrictEqual([was?.model, was?.depot], [drone.model, drone.depot]);
  if (!refitted && !newPlaces) return [];
  const { flight } = loadDrone(db, drone.id);
  const moved = ({ plan }: Booked) =>
    [plan.pickupLocation, plan.dropOffLocation].some(
      (place) => !isDeepStrictEqual(old.locate(place), newPlaces?.locate(place)),
    );
  return drone.calendar.slots
    .filter((slot) => slot.id !== flight?.slot.id || flight.stage === 'prepare')
    .flatMap((slot) => jobIn(db, slot) ?? [])
    .filter((job) => refitted || moved(job));
}
