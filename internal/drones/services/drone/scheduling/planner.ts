import { match } from 'ts-pattern';
import type { Booking, Failure } from '../../../../../streams/delivery/booking.ts';
import type { DroneAssigned } from '../../../../../streams/delivery/index.ts';
import { type Accepted, type Booked, loadJob } from '../records.ts';
import { CREDIT, Credit } from './budget.ts';
import { placeAgain } from './displaced.ts';
import { type Decision, Draft } from './draft.ts';
import type { CalendarContext, PlanningContext } from './effects.ts';
import { type Impact, noImpact } from './impact.ts';
import { type History, type Jobs, termsOf } from './jobs.ts';
import { relaxed, requestFor, requestOf } from './request.ts';
import type { Drone, Roster } from './roster.ts';
import { schedule } from './scheduler.ts';
import type { Offer } from './trip.ts';

type AssigningContext = CalendarContext<typeof DroneAssigned>;

interface Step {
  job: Accepted;
  decision: Decision;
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
    const { roster, jobs } = this;
    const request = requestFor(roster, booking, context.now, standing?.plan);
    if ('code' in request) return request;
    // Most bookings find a free gap, and need no draft.
    const tier = roster.open.regular > 0 ? 'regular' : 'passedOver';
    const gap = standing ? undefined : schedule(roster, request, context.now, tier);
    if (gap && 'drone' in gap) {
      this.credit.add(context, CREDIT.forBooking);
      return jobs.assign(context, booking, gap, history);
    }
    if (gap && !gap.crowded) return gap.failure;

    const { result, draft } = this.#draft(context, (draft) => {
      if (standing) draft.lift(standing);
      return draft.place(request, request, gap);
    });
    if (!('drone' in result)) return result.failure;
    draft.decisions.delete(booking.deliveryId);
    if (standing) jobs.vacate(context, standing);
    this.#move(context, stepsOf(context, draft));
    return jobs.assign(context, booking, result, history);
  }

  /** Finds new places for jobs that have not been picked up. Those that have none wait for a drone, or fail. */
  placeAgain(context: PlanningContext, displaced: Accepted[], { dryRun = false } = {}): Impact {
    const { draft } = this.#draft(context, (draft) => placeAgain(draft, displaced), dryRun);
    const steps = stepsOf(context, draft);
    if (!dryRun) {
      this.#move(context, steps);
      for (const { job, decision } of steps) {
        if (decision.kind === 'wait') this.jobs.wait(context, job, decision.request, decision.until);
        if (decision.kind === 'fail') this.jobs.refuse(context, job.plan, job.answered, decision.failure);
      }
    }
    return impactOf(steps, context.now);
  }

  /** Moves a job to one of the allowed drones, or changes nothing. If `strict`, one with no deadline keeps to its hour. */
  tryMove(
    context: AssigningContext,
    job: Booked,
    allowed: (drone: Drone) => boolean,
    { strict = false } = {},
  ): boolean {
    const request = requestOf(this.roster, job);
    if ('code' in request) return false;
    const isOther = (drone: Drone) => drone.id !== job.plan.droneId && allowed(drone);
    const { result, draft } = this.#draft(context, (draft) => {
      draft.lift(job);
      const offer = draft.placeAmong(isOther, request);
      return offer || strict || job.plan.deadline
        ? offer
        : draft.placeAmong(isOther, relaxed(request, draft.now), request);
    });
    if (result) this.#move(context, stepsOf(context, draft));
    return result !== undefined;
  }

  #draft<T>(context: CalendarContext, decide: (draft: Draft) => T, dryRun = false) {
    const credit = new Credit(this.credit.steps);
    const draft = new Draft(this.roster, context, credit);
    try {
      const result = decide(draft);
      if (!dryRun) this.credit.add(context, credit.steps - this.credit.steps);
      return { result, draft };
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
      if (isNews(job, decision.offer, context.now)) this.jobs.assign(context, plan, decision.offer, history);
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
