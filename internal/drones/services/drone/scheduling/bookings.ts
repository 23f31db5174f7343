import { isDeepStrictEqual } from 'node:util';
import { match, P } from 'ts-pattern';
import {
  type Booking,
  bookingIn,
  type Change,
  type Failure,
  type Plan,
} from '../../../../../streams/delivery/booking.ts';
import { type DroneAssigned, type DroneAwaited, RescheduleRefused } from '../../../../../streams/delivery/index.ts';
import { flightOf } from '../flight-records.ts';
import { type Accepted, loadJob, saveJob } from '../records.ts';
import { type CalendarContext, type PlanningContext, WaitTimer } from './effects.ts';
import type { Planner } from './planner.ts';
import * as refusals from './refusals.ts';
import { nextBatch } from './waiting.ts';

type RefusalContext = CalendarContext<typeof RescheduleRefused>;
type RescheduleContext = CalendarContext<typeof DroneAssigned | typeof DroneAwaited | typeof RescheduleRefused>;
type Reschedule = Booking & { changes: Change[] };

const revisionsOf = (changes: Change[]) => changes.map(({ revision }) => revision);
const notIn = (answered: number[], changes: Change[]) => changes.filter(({ revision }) => !answered.includes(revision));
const accepted = { state: P.union('booked', 'waiting') } as const;

/** Answers a delivery's booking, its changes and its end, which may come in any order. */
export class Bookings {
  readonly #planner: Planner;

  constructor(planner: Planner) {
    this.#planner = planner;
  }

  readonly book = (booking: Booking, context: PlanningContext & RescheduleContext): void => {
    const job = loadJob(context.db, booking.deliveryId);
    if (job && job.state !== 'early') return;
    // Changes that arrived before the booking are tried first: one of them may be what makes it possible.
    if (job && this.#applyInOrder(context, booking, undefined, job.changes, job.vetoed)) return;
    const answered = job ? [...(job.vetoed ?? []), ...revisionsOf(job.changes)] : [];
    const history = { assignment: 1, revision: 0, answered, reassignments: 0 };
    const placed = this.#planner.place(context, booking, history);
    if (placed === refusals.allGrounded && this.#planner.awaitGrounded(context, booking, answered)) return;
    if ('code' in placed) this.#planner.jobs.refuse(context, booking, answered, placed);
  };

  readonly reschedule = ({ changes, ...booking }: Reschedule, context: RescheduleContext): void => {
    match(loadJob(context.db, booking.deliveryId))
      .with(P.union(undefined, { state: 'early' }), (job) => {
        const byRevision = new Map([...(job?.changes ?? []), ...changes].map((change) => [change.revision, change]));
        const waiting = notIn(job?.vetoed ?? [], [...byRevision.values()]).sort((a, b) => a.revision - b.revision);
        saveJob(context.db, booking.deliveryId, { ...job, state: 'early', changes: waiting });
      })
      .with(accepted, (job) => this.#applyInOrder(context, booking, job, notIn(job.answered, changes)))
      .with({ state: 'over' }, ({ answered }) => close(context, booking, answered, notIn(answered, changes)))
      .exhaustive();
  };

  /** A gate has vetoed the request's own change. Later requests carry that change too, and must not apply it. */
  readonly veto = (request: Reschedule, context: RefusalContext, { failure }: { failure: Failure }): void => {
    const revision = request.changes.at(-1)?.revision;
    const job = loadJob(context.db, request.deliveryId) ?? { state: 'early', changes: [] };
    const answered = job.state === 'early' ? (job.vetoed ?? []) : job.answered;
    if (revision === undefined || answered.includes(revision)) return;
    context.emit(RescheduleRefused, { ...bookingIn('plan' in job ? job.plan : request), revision, failure });
    saveJob(
      context.db,
      request.deliveryId,
      job.state === 'early'
        ? { ...job, changes: notIn([revision], job.changes), vetoed: [...answered, revision] }
        : { ...job, answered: [...answered, revision] },
    );
  };

  /** The delivery has failed or was cancelled. */
  readonly undo = (booking: Booking, context: RefusalContext): void =>
    match(loadJob(context.db, booking.deliveryId))
      .with(P.union(undefined, { state: 'early' }), (job) => close(context, booking, job?.vetoed ?? [], job?.changes))
      .with(accepted, (job) => {
        this.#planner.jobs.vacate(context, job);
        close(context, booking, job.answered);
      })
      .with({ state: 'over' }, () => {})
      .exhaustive();

  /** A booking that waits for a drone tries again. If it can no longer be met, it fails. */
  readonly retry = (deliveryId: string, context: PlanningContext): void => {
    const job = loadJob(context.db, deliveryId);
    if (job?.state === 'waiting') this.#planner.placeAgain(context, [job]);
  };

  readonly retryWoken = (_: string, context: PlanningContext): void => {
    this.#planner.placeAgain(context, nextBatch(context.db));
  };

  /**
   * Applies or refuses each change, on top of those that were applied. One that is older than a change already answered
   * is refused, as it could undo that change. Returns the job, if it has been accepted.
   */
  #applyInOrder(
    context: RescheduleContext,
    original: Booking,
    start: Accepted | undefined,
    changes: Change[],
    vetoed: number[] = [],
  ) {
    let job = start;
    let answered = start?.answered ?? vetoed;
    for (const { revision, ...change } of changes) {
      const standing = bookingIn(job?.plan ?? original);
      const superseded = answered.some((other) => other > revision && !vetoed.includes(other));
      answered = [...answered, revision];
      job &&= { ...job, answered };
      const result = superseded
        ? refusals.superseded
        : this.#apply(context, job, { ...standing, ...change }, revision, answered);
      if ('code' in result) {
        context.emit(RescheduleRefused, { ...standing, revision, failure: result });
        if (job) saveJob(context.db, original.deliveryId, job);
      } else job = result;
    }
    return job;
  }

  /**
   * A drone that waits at the pickup can still be recalled: its arrival may have overtaken the change, and its
   * clearance is void once there is a newer assignment.
   */
  #apply(
    context: RescheduleContext,
    job: Accepted | undefined,
    wanted: Booking,
    revision: number,
    answered: number[],
  ): Accepted | Failure {
    const assignment = (job?.plan.assignment ?? 0) + 1;
    const history = { assignment, revision, answered, reassignments: job?.reassignments ?? 0 };
    const replan = () => this.#planner.place(context, wanted, history, job);
    if (!job) return replan();
    const plan = stillFits(job.plan, wanted) ? { ...job.plan, ...wanted, revision } : undefined;
    if (job.state === 'waiting') {
      const placed = replan();
      if (!('code' in placed) || !plan) return placed;
      // The change is answered now, as the wait may end first. Its timer works out how long it may now wait.
      context.setTimer(WaitTimer, plan.deliveryId, context.now);
      return this.#planner.jobs.announceWait(context, { ...job, plan }, job.until ?? context.now);
    }
    return match(flightOf(context.db, job)?.stage)
      .with(undefined, replan)
      .with('prepare', 'flyToPickup', 'wait', () =>
        plan ? this.#planner.jobs.amend(context, { ...job, plan }) : replan(),
      )
      .with('pickUp', 'flyToDropOff', 'return', 'turnAround', () => refusals.tooLate)
      .exhaustive();
  }
}

/** The places are the same, and the plan suits the new times no worse than the old. */
function stillFits(plan: Plan, wanted: Booking): boolean {
  const timeOf = (time: string | null, otherwise: number) => (time ? Date.parse(time) : otherwise);
  const latest = Math.min(Date.parse(plan.deliveryETA), timeOf(plan.deadline, Number.POSITIVE_INFINITY));
  return (
    isDeepStrictEqual([plan.pickupLocation, plan.dropOffLocation], [wanted.pickupLocation, wanted.dropOffLocation]) &&
    timeOf(wanted.pickupTime, 0) <= Date.parse(plan.pickupETA) &&
    timeOf(wanted.deadline, Number.POSITIVE_INFINITY) >= latest
  );
}

/** Stores the tombstone, and refuses the changes that still wait for an answer. */
function close(context: RefusalContext, booking: Booking, answered: number[], waiting: Change[] = []): void {
  for (const { revision } of waiting) {
    context.emit(RescheduleRefused, { ...bookingIn(booking), revision, failure: refusals.tooLate });
  }
  saveJob(context.db, booking.deliveryId, { state: 'over', answered: [...answered, ...revisionsOf(waiting)] });
}
