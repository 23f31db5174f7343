import { match } from 'ts-pattern';
import { type Booking, bookingIn, type Failure, type Quote } from '../../../../../streams/delivery/booking.ts';
import type { DroneAssigned } from '../../../../../streams/delivery/index.ts';
import { type Accepted, type Booked, loadJob } from '../records.ts';
import { CREDIT, Credit } from './budget.ts';
import { groundedOffers, placeAgain, type Upheaval } from './displaced.ts';
import { type Decision, Draft, type Moment } from './draft.ts';
import type { CalendarContext, PlanningContext } from './effects.ts';
import { type Impact, noImpact } from './impact.ts';
import { type History, type Jobs, termsOf } from './jobs.ts';
import { type Request, relaxed, requestFor, requestOf } from './request.ts';
import type { Drone, Roster } from './roster.ts';
import { schedule } from './scheduler.ts';
import type { Offer } from './trip.ts';
import { nextBatch, retrySoon, waitingFor, wake } from './waiting.ts';

type AssigningContext = CalendarContext<typeof DroneAssigned>;

/** Which drones may take a job. */
export type Choice = (drone: Drone) => boolean;

interface Step {
  job: Accepted;
  decision: Decision;
}

/** Where a booking would go. With a draft, others may have to move for it. */
interface Placement {
  result: Offer | Failure;
  draft?: Draft;
  earned: number;
}

/** Decides in a draft where bookings go, and then carries that out. */
export class Planner {
  readonly roster: Roster;
  readonly jobs: Jobs;
  readonly credit = new Credit();

  constructor(roster: Roster, jobs: Jobs) {
    this.roster = roster;
    this.jobs = jobs;
  }

  /** Places a new booking, or a changed one instead of `standing`. If it cannot, nothing changes. */
  place(context: AssigningContext, booking: Booking, history: History, standing?: Accepted): Booked | Failure {
    const { result, draft, earned } = this.#decide(context, booking, standing);
    this.credit.add(context, earned);
    if ('code' in result) return result;
    if (draft) {
      draft.decisions.delete(booking.deliveryId);
      if (standing) this.jobs.vacate(context, standing);
      this.#move(context, stepsOf(context, draft));
    }
    return this.jobs.assign(context, booking, result, history);
  }

  /**
   * Lets a new booking wait for a grounded drone, as if it had been given that drone's soonest flight and then lost it.
   * Nobody is told of that plan. False if no grounded drone could serve it.
   */
  awaitGrounded(context: PlanningContext, booking: Booking, answered: number[]): boolean {
    const request = requestFor(this.roster, booking, context.now);
    if ('code' in request) return false;
    const offers = [...groundedOffers(this.roster, request, context.now)];
    const [offer] = offers.sort((a, b) => a.timing.dropOffAt - b.timing.dropOffAt);
    if (!offer) return false;
    const plan = { ...bookingIn(booking), ...termsOf(offer), assignment: 0, revision: 0 };
    const slot = { id: -1, from: offer.timing.from, to: offer.timing.to };
    this.placeAgain(context, [{ state: 'waiting', plan, slot, answered, reassignments: 0 }]);
    return true;
  }

  /** What `place` would give a new booking. It changes nothing, and uses up no credit. */
  quote(moment: Moment, booking: Booking): Quote {
    const { result } = this.#decide(moment, booking);
    if ('code' in result) return { failure: result };
    const { pickupETA, deliveryETA, distanceKm } = termsOf(result);
    return { pickupETA, deliveryETA, distanceKm };
  }

  /** Finds new places for jobs that have not been picked up. Those that have none wait for a drone, or fail. */
  placeAgain(
    context: PlanningContext,
    displaced: Accepted[],
    { dryRun = false, ...upheaval }: Upheaval & { dryRun?: boolean } = {},
  ): Impact {
    const { draft, earned } = this.#draft(context, (draft) => placeAgain(draft, displaced, upheaval));
    const steps = stepsOf(context, draft);
    if (!dryRun) {
      this.credit.add(context, earned);
      this.#move(context, steps);
      for (const { job, decision } of steps) {
        if (decision.kind === 'wait') this.jobs.wait(context, job, decision);
        if (decision.kind === 'fail') this.jobs.refuse(context, job.plan, job.answered, decision.failure);
      }
      retrySoon(context);
    }
    return impactOf(steps, context.now);
  }

  /**
   * These drones have time again. The bookings that waited for them come first, and then one batch of the others. The
   * rest follow through the timer.
   */
  reopen(context: PlanningContext, drones: Drone[]): Impact {
    const { db } = context;
    wake(context);
    const jobs = [...drones.flatMap(({ id }) => waitingFor(db, id)), ...nextBatch(db)];
    return this.placeAgain(context, [...new Map(jobs.map((job) => [job.plan.deliveryId, job])).values()]);
  }

  /**
   * Moves a job to another drone, of the first choice that has room in its window, or changes nothing. One with no
   * deadline goes beyond its hour only if it `isDue`, and no choice has room within that.
   */
  tryMove(context: AssigningContext, job: Booked, choices: Choice[], { isDue }: { isDue: boolean }): boolean {
    const request = requestOf(this.roster, job);
    if ('code' in request) return false;
    const attempts = isDue && !job.plan.deadline ? [request, relaxed(request, context.now)] : [request];
    const { result, draft, earned } = this.#draft(context, (draft) => {
      draft.lift(job);
      const place = (attempt: Request, fits: Choice) =>
        draft.placeAmong((drone) => drone.id !== job.plan.droneId && fits(drone), attempt, request);
      return attempts.some((attempt) => choices.some((fits) => place(attempt, fits)));
    });
    this.credit.add(context, earned);
    if (result) this.#move(context, stepsOf(context, draft));
    return result;
  }

  #decide(moment: Moment, booking: Booking, standing?: Accepted): Placement {
    const { roster } = this;
    const request = requestFor(roster, booking, moment.now, standing?.plan);
    if ('code' in request) return { result: request, earned: 0 };
    // Most bookings find a free gap, and need no draft.
    const tier = roster.open.regular > 0 ? 'regular' : 'passedOver';
    const gap = standing ? undefined : schedule(roster, request, moment.now, tier);
    if (gap && 'drone' in gap) return { result: gap, earned: CREDIT.forBooking };
    if (gap && !gap.crowded) return { result: gap.failure, earned: 0 };
    return this.#draft(moment, (draft) => {
      if (standing) draft.lift(standing);
      const found = draft.place(request, request, gap);
      return 'drone' in found ? found : found.failure;
    });
  }

  /** Changes nothing. `earned` is what it would add to the credit, which is zero or less. */
  #draft<T>(moment: Moment, decide: (draft: Draft) => T) {
    const credit = new Credit(this.credit.steps);
    const draft = new Draft(this.roster, moment, credit);
    try {
      const result = decide(draft);
      return { result, draft, earned: credit.steps - this.credit.steps };
    } finally {
      draft.undo();
    }
  }

  /** Frees every old slot before it takes any new one, as they may overlap. */
  #move(context: AssigningContext, steps: Step[]): void {
    for (const { job } of steps) this.jobs.vacate(context, job);
    for (const { job, decision } of steps) {
      if (decision.kind !== 'place') continue;
      const { plan, answered, reassignments, firstETA = plan.deliveryETA } = job;
      const history = { assignment: plan.assignment + 1, revision: plan.revision, answered, reassignments, firstETA };
      if (job.state === 'waiting' || isNews(job, decision.offer, context.now))
        this.jobs.assign(context, plan, decision.offer, history);
      else this.jobs.reserve(context, plan, decision.offer, history);
    }
  }
}

function stepsOf({ db }: CalendarContext, { decisions, lifted }: Draft): Step[] {
  return [...decisions].map(([deliveryId, decision]) => {
    const job = lifted.get(deliveryId) ?? loadJob(db, deliveryId);
    if (job?.state !== 'booked' && job?.state !== 'waiting') throw new Error(`delivery ${deliveryId} has no plan`);
    return { job, decision };
  });
}

/** A mission that may have been offered is never offered again under the same assignment. */
function isNews({ plan, slot }: Accepted, offer: Offer, now: number): boolean {
  const { droneId, pickupETA, deliveryETA, distanceKm } = termsOf(offer);
  const isSame =
    droneId === plan.droneId &&
    pickupETA === plan.pickupETA &&
    deliveryETA === plan.deliveryETA &&
    distanceKm === plan.distanceKm;
  return !isSame || slot.from * 1000 <= now;
}

function impactOf(steps: Step[], now: number): Impact {
  const { moved, waiting, failed } = noImpact();
  for (const { job, decision } of steps) {
    const { deliveryId } = job.plan;
    match(decision)
      .with({ kind: 'place' }, ({ offer }) => {
        const { droneId, pickupETA, deliveryETA } = termsOf(offer);
        if (isNews(job, offer, now)) moved.push({ deliveryId, droneId, pickupETA, deliveryETA });
      })
      .with({ kind: 'wait' }, ({ until }) => waiting.push({ deliveryId, until: new Date(until).toISOString() }))
      .with({ kind: 'fail' }, ({ failure }) => failed.push({ deliveryId, failure }))
      .exhaustive();
  }
  return { moved, waiting, failed };
}
