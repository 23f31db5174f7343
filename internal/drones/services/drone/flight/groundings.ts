import { announce, type FleetEvent } from '../fleet-health.ts';
import { isCleared, loadDrone, updateDrone } from '../flight-records.ts';
import { jobIn } from '../records.ts';
import type { Assignments } from '../scheduling/assignments.ts';
import type { CalendarContext, PlanningContext } from '../scheduling/effects.ts';
import type { Impact } from '../scheduling/impact.ts';
import * as refusals from '../scheduling/refusals.ts';
import type { Drone, Roster } from '../scheduling/roster.ts';

export type GroundingContext = PlanningContext & CalendarContext<FleetEvent>;

/** Takes drones out of service, and puts them back. */
export class Groundings {
  readonly #roster: Roster;
  readonly #assignments: Assignments;

  constructor(roster: Roster, assignments: Assignments) {
    this.#roster = roster;
    this.#assignments = assignments;
  }

  /** The drone's bookings move to others, or wait. If it is carrying a package, it finishes that first. */
  ground(context: GroundingContext, drone: Drone, reason: string, { fault }: { fault: boolean }): Impact {
    const { flight, grounded } = loadDrone(context.db, drone.id);
    const carried = flight && isCleared(flight) ? flight.slot.id : undefined;
    updateDrone(context.db, drone.id, { grounded: reason });
    if (!grounded) announce(context, this.#roster, drone.id);
    const jobs = drone.calendar.slots
      .filter(({ id }) => id !== carried)
      .flatMap((slot) => jobIn(context.db, slot) ?? []);
    return this.#assignments.withdraw(context, drone, jobs, { fault });
  }

  /** Grounds the drone and ends its flight. If it may be carrying a package, that delivery fails as `recovery_needed`. */
  declareLost(context: GroundingContext, drone: Drone, what: string): void {
    this.ground(context, drone, what, { fault: true });
    const { flight } = loadDrone(context.db, drone.id);
    if (!flight) return;
    if (flight.stage !== 'turnAround') updateDrone(context.db, drone.id, { interrupted: flight.mission.deliveryId });
    const job = jobIn(context.db, flight.slot);
    if (job) this.#assignments.abandon(context, job, refusals.recoveryNeeded(drone.id, what));
    this.#assignments.endFlight(context, drone, flight);
  }

  restore(context: GroundingContext, drone: Drone): Impact {
    const { grounded } = loadDrone(context.db, drone.id);
    updateDrone(context.db, drone.id, {
      grounded: undefined,
      passedOver: undefined,
      lost: undefined,
      interrupted: undefined,
    });
    if (grounded) announce(context, this.#roster, drone.id);
    return this.#assignments.reinstate(context, drone);
  }
}
