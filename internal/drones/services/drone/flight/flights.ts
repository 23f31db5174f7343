import { match } from 'ts-pattern';
import type { Plan } from '../../../../../streams/delivery/booking.ts';
import type { Report } from '../../../../../streams/delivery/drone-link.ts';
import {
  DroneArrived,
  DroneDeparted,
  PackageDroppedOff,
  PackagePickedUp,
} from '../../../../../streams/delivery/index.ts';
import type { DroneLink } from '../drone-link.ts';
import { type Flight, flightOf, loadDrone, updateDrone } from '../flight-records.ts';
import { jobIn, loadJob, saveJob } from '../records.ts';
import type { PlanningContext } from '../scheduling/assignments.ts';
import { allowForDelay } from '../scheduling/delays.ts';
import type { Drone } from '../scheduling/roster.ts';
import { type CalendarContext, DroneTimer, hold, release } from '../scheduling/slots.ts';
import type { Groundings } from './groundings.ts';
import { tracking } from './tracking.ts';

export const FLIGHT_EVENTS = [DroneDeparted, DroneArrived, PackagePickedUp, PackageDroppedOff];
type FlightEvent = (typeof FLIGHT_EVENTS)[number];

/** Takes a flight from one stage to the next, on the drone's reports and on the clearance to pick up. */
export class Flights {
  readonly #link: DroneLink;
  readonly #groundings: Groundings;

  constructor(link: DroneLink, groundings: Groundings) {
    this.#link = link;
    this.#groundings = groundings;
  }

  /** A report that is repeated, or is about an earlier mission, changes nothing. */
  report(
    context: PlanningContext & CalendarContext<FlightEvent>,
    drone: Drone,
    { missionId, event, position, reason }: Report,
  ): void {
    const { flight, linked } = loadDrone(context.db, drone.id);
    const current = flight !== undefined && flight.mission.id === missionId;
    this.#link.recordContact(drone.id, context.now, position);
    if (!linked) updateDrone(context.db, drone.id, { linked: true });
    // A drone that has never reported is checked rarely, so its timer may be far off.
    if (!linked && flight) context.setTimer(DroneTimer, drone.id, context.now);
    if (event === 'aborted' && (current || !missionId)) {
      this.#groundings.declareLost(context, drone, `it aborted: ${reason ?? 'no reason given'}`);
    }
    if (!current) return;
    const advance = (changes: Partial<Flight>, emitted: FlightEvent) =>
      this.#advance(context, drone, { ...flight, ...changes, stageSince: context.now }, emitted);
    // Each stage ends with one report, and ignores the others.
    match(flight.stage)
      .with('prepare', () => event === 'ready' && advance({ stage: 'flyToPickup', since: context.now }, DroneDeparted))
      .with('flyToPickup', () => event === 'arrived' && advance({ stage: 'wait' }, DroneArrived))
      .with('pickUp', () => event === 'pickedUp' && advance({ stage: 'flyToDropOff' }, PackagePickedUp))
      .with('flyToDropOff', () => event === 'droppedOff' && advance({ stage: 'return' }, PackageDroppedOff))
      .with('return', () => event === 'returned' && this.#land(context, drone, flight))
      .with('wait', 'turnAround', () => {}) // These end with the clearance, and with the timer.
      .exhaustive();
  }

  /** Moves the flight from `wait` to `pickUp`, if the clearance is for its assignment. */
  readonly clear = (
    { deliveryId, assignment }: Pick<Plan, 'deliveryId' | 'assignment'>,
    context: CalendarContext,
  ): void => {
    const job = loadJob(context.db, deliveryId);
    if (job?.state !== 'booked' || job.plan.assignment !== assignment) return;
    const flight = flightOf(context.db, job);
    if (flight?.stage !== 'wait') return;
    updateDrone(context.db, job.plan.droneId, { flight: { ...flight, stage: 'pickUp' } });
    this.#link.sendOrders(context, job.plan.droneId);
  };

  #advance({ db, now, emit }: CalendarContext<FlightEvent>, drone: Drone, flight: Flight, event: FlightEvent): void {
    const job = jobIn(db, flight.slot);
    if (!job) throw new Error(`the flight of ${drone.id} has no booking`);
    updateDrone(db, drone.id, { flight, position: this.#link.position(db, drone.id) });
    const { position, ...times } = tracking(flight, job.plan, this.#link.position(db, drone.id), now);
    const plan = { ...job.plan, ...times };
    const delivered = flight.stage === 'return';
    saveJob(db, plan.deliveryId, delivered ? { state: 'over', answered: job.answered } : { ...job, plan });
    // A report has no id, but each stage of a mission comes once, so the mission gives the event a stable id.
    emit(event, { ...plan, position }, { identity: flight.mission.id });
  }

  /** Frees what is left of the slot after the turnaround. */
  #land(context: CalendarContext, drone: Drone, flight: Flight): void {
    const readyAt = context.now + drone.model.turnaroundMinutes * 60_000;
    const { from, to } = flight.slot;
    release(context, drone, flight.slot);
    const slot = hold(context, drone, '', from, Math.max(from + 1, Math.min(to, Math.ceil(readyAt / 1000))));
    const position = this.#link.position(context.db, drone.id);
    const landed: Flight = { ...flight, stage: 'turnAround', slot, since: context.now };
    updateDrone(context.db, drone.id, { flight: landed, position });
    allowForDelay(context, drone, { flight: landed });
    context.setTimer(DroneTimer, drone.id, readyAt);
  }
}
