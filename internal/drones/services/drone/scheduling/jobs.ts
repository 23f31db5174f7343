import {
  type Booking,
  bookingIn,
  type Failure,
  type Plan,
  type Position,
} from '../../../../../streams/delivery/booking.ts';
import { DroneAssigned, DroneAwaited, DroneRefused } from '../../../../../streams/delivery/index.ts';
import type { Reader } from '../../../../runtime/index.ts';
import type { DroneLink } from '../drone-link.ts';
import { type Flight, flightOf, loadDrone, updateDrone } from '../flight-records.ts';
import { type Accepted, type Booked, jobIn, type Slot, saveJob, type Waiting } from '../records.ts';
import type { CalendarContext } from './effects.ts';
import type { Drone, Roster } from './roster.ts';
import { hold, release, setMissionTimer } from './slots.ts';
import { renewSnapshots } from './snapshots.ts';
import type { Offer } from './trip.ts';
import { delist, enlist, type Wait } from './waiting.ts';

/** What a job carries over from one plan to the next. */
export type History = Pick<Plan, 'assignment' | 'revision'> & Pick<Booked, 'answered' | 'reassignments' | 'firstETA'>;

/** The part of a plan that the planner decides. */
export const termsOf = ({ drone, timing }: Offer) => ({
  droneId: drone.id,
  pickupETA: new Date(timing.pickupAt).toISOString(),
  deliveryETA: new Date(timing.dropOffAt).toISOString(),
  distanceKm: Math.round(timing.route.toDropOff.km * 1000) / 1000,
});

/** The drone's jobs in the slots chosen, without one that is in the air. */
export function jobsOnGround(db: Reader, drone: Drone, chosen: (slot: Slot) => boolean = () => true): Booked[] {
  const slots = drone.calendar.slots.filter(chosen);
  const flight = slots.length > 0 ? loadDrone(db, drone.id).flight : undefined;
  const inTheAir = flight?.stage === 'prepare' ? undefined : flight?.slot.id;
  return slots.filter(({ id }) => id !== inTheAir).flatMap((slot) => jobIn(db, slot) ?? []);
}

/** Takes a job from one state to the next: in the store, in the calendars, and by its events. It decides nothing. */
export class Jobs {
  readonly #roster: Roster;
  readonly link: DroneLink;
  readonly #snapshotRound: number;

  constructor(roster: Roster, link: DroneLink, snapshotRound: number) {
    this.#roster = roster;
    this.link = link;
    this.#snapshotRound = snapshotRound;
  }

  assign(context: CalendarContext<typeof DroneAssigned>, booking: Booking, offer: Offer, history: History): Booked {
    const { assignment, revision } = history;
    const plan: Plan = Object.assign(bookingIn(booking), termsOf(offer), { assignment, revision });
    const job = this.reserve(context, plan, offer, history);
    context.emit(DroneAssigned, plan);
    return job;
  }

  /** Gives a plan its slot, and tells nobody. */
  reserve(
    context: CalendarContext,
    plan: Plan,
    { drone, timing }: Offer,
    { answered, reassignments, firstETA }: Omit<History, keyof Plan>,
  ): Booked {
    const slot = hold(context, drone, plan.deliveryId, timing.from, timing.to);
    renewSnapshots(context.db, this.#roster, slot, this.#snapshotRound);
    const job: Booked = { state: 'booked', plan, slot, answered, reassignments, firstETA };
    saveJob(context.db, plan.deliveryId, job);
    return job;
  }

  /** Stores and announces a job whose plan has changed, while its slot has not. */
  amend(context: CalendarContext<typeof DroneAssigned>, job: Booked): Booked {
    saveJob(context.db, job.plan.deliveryId, job);
    context.emit(DroneAssigned, job.plan);
    return job;
  }

  /** Call once it is vacated. */
  wait(context: CalendarContext<typeof DroneAwaited>, job: Accepted, wait: Wait): void {
    const isKnown = job.state === 'waiting' && job.until === wait.until;
    enlist(context, isKnown ? job : this.announceWait(context, job, wait.until), wait);
  }

  /** Stores and announces the wait, under a new assignment, which voids a clearance. */
  announceWait(context: CalendarContext<typeof DroneAwaited>, job: Accepted, until: number): Waiting {
    const plan = { ...job.plan, assignment: job.plan.assignment + 1 };
    const waiting: Waiting = { ...job, state: 'waiting', plan, until };
    saveJob(context.db, plan.deliveryId, waiting);
    const { assignment, revision } = plan;
    context.emit(DroneAwaited, { ...bookingIn(plan), assignment, revision, until: new Date(until).toISOString() });
    return waiting;
  }

  refuse(
    context: CalendarContext<typeof DroneRefused>,
    booking: Booking,
    answered: number[],
    failure: Failure,
    at?: Position,
  ): void {
    saveJob(context.db, booking.deliveryId, { state: 'over', answered });
    context.emit(DroneRefused, { ...bookingIn(booking), failure, position: at });
  }

  /** Gives up on a delivery that has been accepted. */
  abandon(context: CalendarContext<typeof DroneRefused>, job: Accepted, failure: Failure): void {
    this.vacate(context, job);
    this.refuse(context, job.plan, job.answered, failure, this.link.position(context.db, job.plan.droneId));
  }

  /** Gives up on a delivery whose package is aboard. The flight takes that to its depot. */
  bringBack(context: CalendarContext<typeof DroneRefused>, job: Booked, flight: Flight, failure: Failure): void {
    updateDrone(context.db, job.plan.droneId, { flight: { ...flight, aboard: job.plan } });
    this.abandon(context, job, failure);
  }

  /** Frees what the job holds. A drone in the air is called back instead, and keeps the slot until it has landed. */
  vacate(context: CalendarContext, job: Accepted): void {
    if (job.state === 'waiting') {
      delist(context, job.plan.deliveryId);
      return;
    }
    const drone = this.#roster.drone(job.plan.droneId);
    const flight = flightOf(context.db, job);
    if (!flight) this.#release(context, drone, job.slot);
    else if (flight.stage === 'prepare') this.endFlight(context, drone, flight);
    else this.link.recall(context, drone.id);
  }

  endFlight(context: CalendarContext, drone: Drone, flight: Flight): void {
    updateDrone(context.db, drone.id, { flight: undefined });
    this.#release(context, drone, flight.slot);
    setMissionTimer(context, drone);
    this.link.sendOrders(context, drone.id);
  }

  #release(context: CalendarContext, drone: Drone, slot: Slot): void {
    release(context, drone, slot);
    renewSnapshots(context.db, this.#roster, slot, this.#snapshotRound);
  }
}
