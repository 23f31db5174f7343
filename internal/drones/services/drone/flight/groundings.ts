import { announce } from '../fleet-health.ts';
import { type Flight, loadDrone, updateDrone } from '../flight-records.ts';
import { jobIn } from '../records.ts';
import type { Assignments, PlanningContext } from '../scheduling/assignments.ts';
import * as refusals from '../scheduling/refusals.ts';
import type { Drone, Roster } from '../scheduling/roster.ts';
import { setInService, setPassedOver } from '../scheduling/slots.ts';

const mayHavePackage = ({ stage }: Flight) => stage === 'pickUp' || stage === 'flyToDropOff';

/** Takes drones out of service, and puts them back. */
export class Groundings {
  readonly #roster: Roster;
  readonly #assignments: Assignments;

  constructor(roster: Roster, assignments: Assignments) {
    this.#roster = roster;
    this.#assignments = assignments;
  }

  /** Moves the drone's bookings to others. If it is carrying a package, it finishes that first. */
  ground(context: PlanningContext, drone: Drone, reason: string, { fault }: { fault: boolean }): void {
    const { flight, grounded } = loadDrone(context.db, drone.id);
    const carried = flight && mayHavePackage(flight) ? flight.slot.id : undefined;
    updateDrone(context.db, drone.id, { grounded: reason });
    if (!grounded) announce(context, this.#roster, drone.id);
    setInService(context, drone, false);
    for (const slot of drone.calendar.slots.filter(({ id }) => id !== carried)) {
      const job = jobIn(context.db, slot);
      if (job) this.#assignments.reassign(context, job, { fault });
    }
  }

  /** Grounds the drone and ends its flight. If it may be carrying a package, that delivery fails as `recovery_needed`. */
  declareLost(context: PlanningContext, drone: Drone, what: string, { fault } = { fault: true }): void {
    this.ground(context, drone, what, { fault });
    const { flight } = loadDrone(context.db, drone.id);
    if (!flight) return;
    const job = jobIn(context.db, flight.slot);
    if (job) this.#assignments.abandon(context, job, refusals.recoveryNeeded(drone.id, what));
    this.#assignments.endFlight(context, drone, flight);
  }

  restore(context: PlanningContext, drone: Drone): void {
    const { grounded } = loadDrone(context.db, drone.id);
    updateDrone(context.db, drone.id, { grounded: undefined, passedOver: undefined, lost: undefined });
    if (grounded) announce(context, this.#roster, drone.id);
    setPassedOver(context, drone, false);
    setInService(context, drone, true);
  }
}
