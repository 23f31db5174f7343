import {
  type Booking,
  bookingIn,
  type Failure,
  type Plan,
  type Position,
} from '../../../../../streams/delivery/booking.ts';
import { DroneAssigned, DroneRefused } from '../../../../../streams/delivery/index.ts';
import type { DroneLink } from '../drone-link.ts';
import type { FleetEvent } from '../fleet-health.ts';
import { type Flight, flightOf, loadDrone, updateDrone } from '../flight-records.ts';
import { type Booked, saveJob } from '../records.ts';
import { allowForDelay } from './delays.ts';
import * as refusals from './refusals.ts';
import type { Drone, Roster } from './roster.ts';
import { type Offer, schedule } from './scheduler.ts';
import { type CalendarContext, hold, release, setMissionTimer } from './slots.ts';
import type { Route } from './trip.ts';

export type PlanningContext = CalendarContext<typeof DroneAssigned | typeof DroneRefused | FleetEvent>;

/** What a job carries over from one plan to the next. */
type History = Pick<Plan, 'assignment' | 'revision'> & Pick<Booked, 'answered' | 'reassignments'>;

const MAX_REASSIGNMENTS = 3;

/** Reserves and frees the slots of deliveries, and emits the result. */
export class Assignments {
  readonly #roster: Roster;
  readonly #link: DroneLink;

  constructor(roster: Roster, link: DroneLink) {
    this.#roster = roster;
    this.#link = link;
  }

  assign(context: CalendarContext<typeof DroneAssigned>, booking: Booking, offer: Offer, history: History): Booked {
    const { assignment, revision, answered, reassignments } = history;
    const plan: Plan = Object.assign(bookingIn(booking), {
      droneId: offer.drone.id,
      pickupETA: new Date(offer.pickupAt).toISOString(),
      deliveryETA: new Date(offer.dropOffAt).toISOString(),
      distanceKm: Math.round(offer.distanceKm * 1000) / 1000,
      assignment,
      revision,
    });
    const slot = hold(context, offer.drone, booking.deliveryId, offer.from, offer.to);
    const job: Booked = { state: 'booked', plan, slot, answered, reassignments };
    saveJob(context.db, booking.deliveryId, job);
    context.emit(DroneAssigned, plan);
    return job;
  }

  refuse(
    context: CalendarContext<typeof DroneRefused>,
    booking: Booking,
    answered: number[],
    failure: Failure,
    at?: Position,
  ) {
    saveJob(context.db, booking.deliveryId, { state: 'over', answered });
    context.emit(DroneRefused, { ...bookingIn(booking), failure, position: at });
  }

  /** Moves a job that has not been picked up to another slot. Only faults count towards `MAX_REASSIGNMENTS`. */
  reassign(context: PlanningContext, job: Booked, { fault }: { fault: boolean }): void {
    const { plan, answered } = job;
    const reassignments = job.reassignments + Number(fault);
    this.vacate(context, job);
    const offer =
      reassignments > MAX_REASSIGNMENTS
        ? refusals.reassignedTooOften(reassignments)
        : schedule(this.#roster, plan, context.now);
    const history = { assignment: plan.assignment + 1, revision: plan.revision, answered, reassignments };
    if ('code' in offer) this.refuse(context, plan, answered, offer);
    else this.assign(context, plan, offer, history);
  }

  routeFor(_context: PlanningContext, { depot: { latitude, longitude } }: Drone, { plan }: Booked): Route | undefined {
    const [pickup, dropOff] = [this.#roster.locate(plan.pickupLocation), this.#roster.locate(plan.dropOffLocation)];
    if (!pickup || !dropOff) throw new Error(`delivery ${plan.deliveryId} names a place that the fleet file has lost`);
    const leg = { waypoints: [] };
    return { depot: { latitude, longitude }, pickup, dropOff, toPickup: leg, toDropOff: leg, toDepot: leg };
  }

  runsUntil(context: PlanningContext, drone: Drone, _readyAt: number): void {
    allowForDelay(context, drone, loadDrone(context.db, drone.id));
  }

  tryMove(_context: PlanningContext, _job: Booked, _allowed: (drone: Drone) => boolean): boolean {
    return false;
  }

  /** Gives up on a delivery that has a slot. */
  abandon(context: CalendarContext<typeof DroneRefused>, job: Booked, failure: Failure): void {
    this.vacate(context, job);
    this.refuse(context, job.plan, job.answered, failure, this.#link.position(context.db, job.plan.droneId));
  }

  /** Frees the job's slot. A drone in the air is called back instead, and keeps the slot until it has landed. */
  vacate(context: CalendarContext, job: Booked): void {
    const drone = this.#roster.drone(job.plan.droneId);
    const flight = flightOf(context.db, job);
    if (!flight) {
      release(context, drone, job.slot);
    } else if (flight.stage === 'prepare') {
      this.endFlight(context, drone, flight);
    } else {
      this.#link.recall(context, drone.id);
    }
  }

  endFlight(context: CalendarContext, drone: Drone, flight: Flight): void {
    updateDrone(context.db, drone.id, { flight: undefined });
    release(context, drone, flight.slot);
    setMissionTimer(context, drone);
    this.#link.sendOrders(context, drone.id);
  }
}
