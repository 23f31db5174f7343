import {
  type Booking,
  bookingIn,
  type Failure,
  type Plan,
  type Position,
} from '../../../../../streams/delivery/booking.ts';
import { DroneAssigned, DroneRefused } from '../../../../../streams/delivery/index.ts';
import type { Reader } from '../../../../runtime/index.ts';
import type { DroneLink } from '../drone-link.ts';
import { type Flight, flightOf, loadDrone, updateDrone } from '../flight-records.ts';
import { type Accepted, type Booked, jobIn, type Slot, saveJob, type Waiting } from '../records.ts';
import { type CalendarContext, WaitTimer } from './effects.ts';
import type { Request } from './request.ts';
import type { Drone, Roster } from './roster.ts';
import { hold, release, setMissionTimer } from './slots.ts';
import type { Offer } from './trip.ts';

/** What a job carries over from one plan to the next. */
export type History = Pick<Plan, 'assignment' | 'revision'> & Pick<Booked, 'answered' | 'reassignments' | 'firstETA'>;

/** How many waiting bookings try for a slot that comes free. */
const MAX_WOKEN = 10;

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
  readonly #link: DroneLink;

  constructor(roster: Roster, link: DroneLink) {
    this.#roster = roster;
    this.#link = link;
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
    const job: Booked = { state: 'booked', plan, slot, answered, reassignments, firstETA };
    saveJob(context.db, plan.deliveryId, job);
    return job;
  }

  /** Stores and announces a job whose plan has changed, while its slot has not. */
  amend<Job extends Accepted>(context: CalendarContext<typeof DroneAssigned>, job: Job): Job {
    saveJob(context.db, job.plan.deliveryId, job);
    context.emit(DroneAssigned, job.plan);
    return job;
  }

  /** Call once it is vacated. Its owner is told only if its drone is being called back, which voids a clearance. */
  wait(context: CalendarContext<typeof DroneAssigned>, job: Accepted, request: Request, until: number): void {
    const { db, setTimer } = context;
    const { deliveryId, firstPickup, lastDropOff } = request;
    const waiting: Waiting = { ...job, state: 'waiting' };
    if (job.state === 'booked' && flightOf(db, job)) {
      this.amend(context, { ...waiting, plan: { ...job.plan, assignment: job.plan.assignment + 1 } });
    } else saveJob(db, deliveryId, waiting);
    const [from, to] = [Math.floor(firstPickup / 1000), Math.ceil(lastDropOff / 1000)];
    db.run('INSERT INTO waiting VALUES (?, ?, ?)', deliveryId, from, to);
    setTimer(WaitTimer, deliveryId, until);
  }

  /** Has the waiting bookings that could use this time try again. */
  wake({ db, now, setTimer }: CalendarContext, { from, to }: Slot): void {
    const sql = `SELECT delivery_id AS id FROM waiting WHERE from_second < ? AND to_second > ?
                 ORDER BY to_second, delivery_id LIMIT ?`;
    for (const { id } of db.all<{ id: string }>(sql, to, from, MAX_WOKEN)) setTimer(WaitTimer, id, now);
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

  /** Gives up on a delivery that has a slot. */
  abandon(context: CalendarContext<typeof DroneRefused>, job: Booked, failure: Failure): void {
    this.vacate(context, job);
    this.refuse(context, job.plan, job.answered, failure, this.#link.position(context.db, job.plan.droneId));
  }

  /** Frees what the job holds. A drone in the air is called back instead, and keeps the slot until it has landed. */
  vacate(context: CalendarContext, job: Accepted): void {
    if (job.state === 'waiting') {
      context.db.run('DELETE FROM waiting WHERE delivery_id = ?', job.plan.deliveryId);
      context.cancel(WaitTimer, job.plan.deliveryId);
      return;
    }
    const drone = this.#roster.drone(job.plan.droneId);
    const flight = flightOf(context.db, job);
    if (!flight) release(context, drone, job.slot);
    else if (flight.stage === 'prepare') this.endFlight(context, drone, flight);
    else this.#link.recall(context, drone.id);
  }

  endFlight(context: CalendarContext, drone: Drone, flight: Flight): void {
    updateDrone(context.db, drone.id, { flight: undefined });
    release(context, drone, flight.slot);
    setMissionTimer(context, drone);
    this.#link.sendOrders(context, drone.id);
  }
}
