import { match, P } from 'ts-pattern';
import {
  type Booking,
  bookingIn,
  type Change,
  type Failure,
  type Plan,
  type Position,
} from '../../../streams/delivery/booking.ts';
import { DroneAssigned, DroneRefused, RescheduleRefused } from '../../../streams/delivery/index.ts';
import type { Context, EventType } from '../../runtime/index.ts';
import type { Radio } from './radio.ts';
import { type Booked, type Flight, loadDrone, loadJob, saveJob, updateDrone } from './records.ts';
import * as refusals from './refusals.ts';
import type { Roster } from './roster.ts';
import { type Offer, schedule } from './scheduler.ts';
import { hold, release, type Tick } from './slots.ts';

export type Acting<Emits extends EventType = never> = Context<Emits, typeof Tick>;
export type Planning = Acting<typeof DroneAssigned | typeof DroneRefused>;
type Changing = Acting<typeof DroneAssigned | typeof RescheduleRefused>;

const MAX_REASSIGNMENTS = 3;

/** Gives each delivery a slot, moves it and frees it. */
export class Bookings {
  readonly #roster: Roster;
  readonly #radio: Radio;

  constructor(roster: Roster, radio: Radio) {
    this.#roster = roster;
    this.#radio = radio;
  }

  readonly book = (booking: Booking, context: Planning & Changing): void => {
    const job = loadJob(context.db, booking.deliveryId);
    if (job && job.state !== 'early') return;
    // Changes that overtook the booking come first: one of them may be what makes it possible.
    if (job && this.#applyInOrder(context, booking, undefined, job.changes)) return;
    const answered = job?.changes.at(-1)?.revision ?? 0;
    const offer = schedule(this.#roster, booking, context.now);
    if ('code' in offer) this.#refuse(context, booking, offer, answered);
    else this.#assign(context, booking, offer, { assignment: 1, revision: 0, answered, reassignments: 0 });
  };

  readonly reschedule = ({ changes, ...booking }: Booking & { changes: Change[] }, context: Changing): void => {
    const job = loadJob(context.db, booking.deliveryId) ?? { state: 'early', changes: [] };
    const unanswered = (answered: number) => changes.filter(({ revision }) => revision > answered);
    match(job)
      .with({ state: 'early' }, (early) => {
        if (changes.length > early.changes.length) saveJob(context.db, booking.deliveryId, { state: 'early', changes });
      })
      .with({ state: 'booked' }, (booked) =>
        this.#applyInOrder(context, booked.plan, booked, unanswered(booked.answered)),
      )
      .with({ state: 'over' }, ({ answered }) => {
        for (const { revision } of unanswered(answered)) {
          context.emit(RescheduleRefused, { ...booking, revision, failure: refusals.tooLate });
          saveJob(context.db, booking.deliveryId, { state: 'over', answered: revision });
        }
      })
      .exhaustive();
  };

  /** The delivery has failed or was cancelled. */
  readonly undo = ({ deliveryId }: Booking, context: Acting): void => {
    const job = loadJob(context.db, deliveryId);
    if (job?.state === 'booked') this.#vacate(context, job);
    saveJob(context.db, deliveryId, { state: 'over', answered: job && 'answered' in job ? job.answered : 0 });
  };

  /** The job's drone can no longer serve it, and has not picked up. An operator's doing is not counted as a fault. */
  reassign(context: Planning, job: Booked, { fault }: { fault: boolean }): void {
    const { plan, answered } = job;
    const reassignments = job.reassignments + Number(fault);
    this.#vacate(context, job);
    const offer =
      reassignments > MAX_REASSIGNMENTS
        ? refusals.reassignedTooOften(reassignments)
        : schedule(this.#roster, plan, context.now);
    const history = { assignment: plan.assignment + 1, revision: plan.revision, answered, reassignments };
    if ('code' in offer) this.#refuse(context, plan, offer, answered);
    else this.#assign(context, plan, offer, history);
  }

  /** Gives up on a delivery that has a slot. */
  abandon(context: Acting<typeof DroneRefused>, job: Booked, failure: Failure): void {
    this.#vacate(context, job);
    this.#refuse(context, job.plan, failure, job.answered, this.#radio.position(context.db, job.plan.droneId));
  }

  #refuse(
    context: Acting<typeof DroneRefused>,
    booking: Booking,
    failure: Failure,
    answered: number,
    position?: Position,
  ) {
    saveJob(context.db, booking.deliveryId, { state: 'over', answered });
    context.emit(DroneRefused, { ...bookingIn(booking), failure, position });
  }

  /** Each change is met or refused by itself, and builds on those that were met. Returns the job, if it has a slot. */
  #applyInOrder(context: Changing, original: Booking, start: Booked | undefined, changes: Change[]) {
    let job = start;
    for (const { revision, ...change } of changes) {
      const wanted = { ...bookingIn(job?.plan ?? original), ...change };
      const offer = job ? this.#offerInsteadOf(context, job, wanted) : schedule(this.#roster, wanted, context.now);
      if ('code' in offer) {
        context.emit(RescheduleRefused, { ...bookingIn(job?.plan ?? original), revision, failure: offer });
        job &&= { ...job, answered: revision };
        if (job) saveJob(context.db, original.deliveryId, job);
      } else {
        if (job) this.#vacate(context, job);
        const assignment = (job?.plan.assignment ?? 0) + 1;
        job = this.#assign(context, wanted, offer, {
          assignment,
          revision,
          answered: revision,
          reassignments: job?.reassignments ?? 0,
        });
      }
    }
    return job;
  }

  /** The job's own slot counts as free, unless its drone is in the air. */
  #offerInsteadOf(context: Acting, job: Booked, wanted: Booking): Offer | Failure {
    const { calendar } = this.#roster.drone(job.plan.droneId);
    return match(this.#flightOf(context, job)?.stage)
      .with(P.union(undefined, 'prepare'), () => {
        calendar.release(job.slot);
        const offer = schedule(this.#roster, wanted, context.now);
        calendar.hold(job.slot);
        return offer;
      })
      .with('flyToPickup', () => schedule(this.#roster, wanted, context.now))
      .otherwise(() => refusals.tooLate);
  }

  #assign(context: Acting<typeof DroneAssigned>, booking: Booking, offer: Offer, history: History): Booked {
    const plan: Plan = Object.assign(bookingIn(booking), {
      droneId: offer.drone.id,
      pickupETA: new Date(offer.pickupAt).toISOString(),
      deliveryETA: new Date(offer.dropOffAt).toISOString(),
      distanceKm: Math.round(offer.distanceKm * 1000) / 1000,
      assignment: history.assignment,
      revision: history.revision,
    });
    const slot = hold(context, offer.drone, booking.deliveryId, offer.from, offer.to);
    const job: Booked = {
      state: 'booked',
      plan,
      slot,
      answered: history.answered,
      reassignments: history.reassignments,
    };
    saveJob(context.db, booking.deliveryId, job);
    context.emit(DroneAssigned, plan);
    return job;
  }

  /** A drone in the air is called back, and keeps the slot until it has landed. */
  #vacate(context: Acting, job: Booked): void {
    const drone = this.#roster.drone(job.plan.droneId);
    const flight = this.#flightOf(context, job);
    const airborne = flight !== undefined && flight.stage !== 'prepare';
    if (flight) {
      updateDrone(context.db, drone.id, { flight: airborne ? { ...flight, stage: 'return' } : undefined });
      this.#radio.sendOrders(context, drone.id);
    }
    if (!airborne) release(context, drone, job.slot);
  }

  #flightOf({ db }: Acting, job: Booked): Flight | undefined {
    const { flight } = loadDrone(db, job.plan.droneId);
    return flight?.slot.id === job.slot.id ? flight : undefined;
  }
}

type History = Pick<Plan, 'assignment' | 'revision'> & Pick<Booked, 'answered' | 'reassignments'>;
