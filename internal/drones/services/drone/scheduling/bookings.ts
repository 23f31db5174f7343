import { match, P } from 'ts-pattern';
import { type Booking, bookingIn, type Change, type Failure } from '../../../../../streams/delivery/booking.ts';
import { type DroneAssigned, RescheduleRefused } from '../../../../../streams/delivery/index.ts';
import type { Reader } from '../../../../runtime/index.ts';
import { flightOf } from '../flight-records.ts';
import { type Booked, loadJob, saveJob } from '../records.ts';
import type { Assignments, PlanningContext } from './assignments.ts';
import * as refusals from './refusals.ts';
import type { Roster } from './roster.ts';
import { type Offer, schedule } from './scheduler.ts';
import type { CalendarContext } from './slots.ts';

type RefusalContext = CalendarContext<typeof RescheduleRefused>;
type RescheduleContext = CalendarContext<typeof DroneAssigned | typeof RescheduleRefused>;

const revisionsOf = (changes: Change[]) => changes.map(({ revision }) => revision);

/** Answers a delivery's booking, its changes and its end, which may come in any order. */
export class Bookings {
  readonly #roster: Roster;
  readonly #assignments: Assignments;

  constructor(roster: Roster, assignments: Assignments) {
    this.#roster = roster;
    this.#assignments = assignments;
  }

  readonly book = (booking: Booking, context: PlanningContext & RescheduleContext): void => {
    const job = loadJob(context.db, booking.deliveryId);
    if (job && job.state !== 'early') return;
    // Changes that arrived before the booking are tried first: one of them may be what makes it possible.
    if (job && this.#applyInOrder(context, booking, undefined, job.changes)) return;
    const answered = revisionsOf(job?.changes ?? []);
    const offer = schedule(this.#roster, booking, context.now);
    if ('code' in offer) this.#assignments.refuse(context, booking, answered, offer);
    else this.#assignments.assign(context, booking, offer, { assignment: 1, revision: 0, answered, reassignments: 0 });
  };

  readonly reschedule = (
    { changes, ...booking }: Booking & { changes: Change[] },
    context: RescheduleContext,
  ): void => {
    const notIn = (answered: number[]) => changes.filter(({ revision }) => !answered.includes(revision));
    match(loadJob(context.db, booking.deliveryId))
      .with(P.union(undefined, { state: 'early' }), (job) => {
        const byRevision = new Map([...(job?.changes ?? []), ...changes].map((change) => [change.revision, change]));
        const waiting = [...byRevision.values()].sort((a, b) => a.revision - b.revision);
        saveJob(context.db, booking.deliveryId, { state: 'early', changes: waiting });
      })
      .with({ state: 'booked' }, (job) => this.#applyInOrder(context, booking, job, notIn(job.answered)))
      .with({ state: 'over' }, ({ answered }) => close(context, booking, answered, notIn(answered)))
      .exhaustive();
  };

  /** The delivery has failed or was cancelled. */
  readonly undo = (booking: Booking, context: RefusalContext): void =>
    match(loadJob(context.db, booking.deliveryId))
      .with(P.union(undefined, { state: 'early' }), (job) => close(context, booking, [], job?.changes))
      .with({ state: 'booked' }, (job) => {
        this.#assignments.vacate(context, job);
        close(context, booking, job.answered);
      })
      .with({ state: 'over' }, () => {})
      .exhaustive();

  /**
   * Applies or refuses each change, on top of those that were applied. One that is older than a change already answered
   * is refused, as it could undo that change. Returns the job, if it has a slot.
   */
  #applyInOrder(context: RescheduleContext, original: Booking, start: Booked | undefined, changes: Change[]) {
    let job = start;
    let answered = start?.answered ?? [];
    for (const { revision, ...change } of changes) {
      const standing = bookingIn(job?.plan ?? original);
      const wanted = { ...standing, ...change };
      const superseded = answered.some((other) => other > revision);
      const offer = superseded ? refusals.superseded : this.#offerInsteadOf(job, wanted, context);
      answered = [...answered, revision];
      if ('code' in offer) {
        context.emit(RescheduleRefused, { ...standing, revision, failure: offer });
        job &&= { ...job, answered };
        if (job) saveJob(context.db, original.deliveryId, job);
      } else {
        if (job) this.#assignments.vacate(context, job);
        const assignment = (job?.plan.assignment ?? 0) + 1;
        const history = { assignment, revision, answered, reassignments: job?.reassignments ?? 0 };
        job = this.#assignments.assign(context, wanted, offer, history);
      }
    }
    return job;
  }

  /**
   * The job's own slot counts as free, unless its drone is in the air. A drone that waits at the pickup can still be
   * recalled: its arrival may have overtaken the change, and its clearance is void once there is a newer assignment.
   */
  #offerInsteadOf(job: Booked | undefined, wanted: Booking, { db, now }: { db: Reader; now: number }): Offer | Failure {
    const search = () => schedule(this.#roster, wanted, now);
    if (!job) return search();
    return match(flightOf(db, job)?.stage)
      .with(undefined, 'prepare', () => this.#roster.drone(job.plan.droneId).calendar.without(job.slot, search))
      .with('flyToPickup', 'wait', search)
      .with('pickUp', 'flyToDropOff', 'return', 'turnAround', () => refusals.tooLate)
      .exhaustive();
  }
}

/** Stores the tombstone, and refuses the changes that still wait for an answer. */
function close(context: RefusalContext, booking: Booking, answered: number[], waiting: Change[] = []): void {
  for (const { revision } of waiting) {
    context.emit(RescheduleRefused, { ...bookingIn(booking), revision, failure: refusals.tooLate });
  }
  saveJob(context.db, booking.deliveryId, { state: 'over', answered: [...answered, ...revisionsOf(waiting)] });
}
