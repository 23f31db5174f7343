// Finds new places for accepted bookings that have lost theirs.
import { FailureCode } from '../../../../../streams/delivery/failure-codes.ts';
import type { Accepted } from '../records.ts';
import type { Decision, Draft } from './draft.ts';
import * as refusals from './refusals.ts';
import { hasLapsed, type Request, relaxed, requestOf } from './request.ts';
import type { Drone, Roster } from './roster.ts';
import { type Offer, Trip } from './trip.ts';

const MAX_REASSIGNMENTS = 3;

/** Past this many steps in one call, the bookings that can wait have their search later, through the timer. */
const STEPS_AT_ONCE = 100_000;

export interface Upheaval {
  /** The drones that take over the calendars of removed ones, by the ids of those. */
  heirs?: ReadonlyMap<string, Drone>;
  /** The operator's change, as a sentence for the owners of the bookings that it makes fail. */
  cause?: string;
}

/** Decides for each job: it keeps its drone and time if it can, or else it moves, waits or fails. */
export function placeAgain(draft: Draft, jobs: Accepted[], { heirs, cause }: Upheaval): void {
  for (const job of jobs) draft.lift(job);
  const decide = ({ plan }: Accepted, decision: Decision) => {
    const failure = cause && decision.kind === 'fail' && refusals.displacedBy(cause, decision.failure);
    draft.decisions.set(plan.deliveryId, failure ? { kind: 'fail', failure } : decision);
  };
  const homeless: { job: Accepted; request: Request }[] = [];
  const freeFrom = new Map<Drone, number>();
  for (const job of jobs.toSorted((a, b) => a.slot.from - b.slot.from)) {
    const request =
      job.reassignments > MAX_REASSIGNMENTS
        ? refusals.reassignedTooOften(job.reassignments)
        : requestOf(draft.roster, job);
    if ('code' in request) {
      decide(job, { kind: 'fail', failure: request });
      continue;
    }
    const drone = draft.roster.drones.get(job.plan.droneId) ?? heirs?.get(job.plan.droneId);
    const offer = drone && formerPlace(draft, job, request, drone, freeFrom);
    if (offer) freeFrom.set(offer.drone, draft.hold(request, offer).timing.to);
    else homeless.push({ job, request });
  }
  for (const { job, request } of homeless.sort((a, b) => a.request.lastDropOff - b.request.lastDropOff)) {
    const decision = placeElsewhere(draft, job, request);
    if (decision) decide(job, decision);
  }
}

/**
 * Undefined once it has a place. A booking leaves its window only if there is no drone to wait for, as a grounding may
 * be over in a moment and a move is for good.
 */
function placeElsewhere(draft: Draft, job: Accepted, own: Request): Decision | undefined {
  const { now } = draft;
  const last = lastDropOff(job, own);
  const request = last > own.lastDropOff ? { ...relaxed(own, job.slot.from * 1000), lastDropOff: last } : own;
  const until = endOfWait(draft, request);
  if (until > now && draft.steps > STEPS_AT_ONCE) {
    return draft.placeInGap(request, own) ? undefined : { kind: 'wait', request, until, isWoken: true };
  }
  const strict = draft.place(request, own);
  if ('drone' in strict) return undefined;
  if (until > now) return { kind: 'wait', request, until, isWoken: false };
  if (now > request.lastDropOff && hasLapsed(job, now)) {
    return { kind: 'fail', failure: refusals.notFlown(job.plan.droneId) };
  }
  const found = job.plan.deadline ? strict : draft.place(relaxed(own, now), own);
  if ('drone' in found) return undefined;
  const ranOut = found.crowded || found.failure.code === FailureCode.deadlineUnreachable;
  return { kind: 'fail', failure: job.state === 'waiting' && ranOut ? refusals.noDroneReturned : found.failure };
}

/** On its own drone at its own time, or just after the job before it if that now takes longer. */
function formerPlace(
  draft: Draft,
  job: Accepted,
  request: Request,
  drone: Drone,
  freeFrom: Map<Drone, number>,
): Offer | undefined {
  const { roster, now } = draft;
  if (!drone.tier || job.slot.from * 1000 <= now) return undefined;
  if (!request.capable.some(({ model }) => model === drone.model)) return undefined;
  const trip = Trip.of(request, drone.pool, roster.airspace, Math.ceil(now / 1000));
  if (!trip) return undefined;
  const onTheDot = Date.parse(job.plan.pickupETA) === request.firstPickup;
  const from = Math.max(trip.earliest, onTheDot ? 0 : job.slot.from, freeFrom.get(drone) ?? 0);
  const timing = trip.soonest(from, drone.calendar);
  if (timing?.from !== from || !drone.calendar.isFree(timing)) return undefined;
  return timing.dropOffAt <= lastDropOff(job, request) ? { drone, timing } : undefined;
}

/** A booking with no deadline may already have been moved beyond its hour. */
const lastDropOff = ({ plan }: Accepted, request: Request) =>
  plan.deadline ? request.lastDropOff : Math.max(request.lastDropOff, Date.parse(plan.deliveryETA));

/** For each pool with a grounded drone that could serve it if it were restored: the soonest such flight. */
export function* groundedOffers(roster: Roster, request: Request, now: number): Generator<Offer & { trip: Trip }> {
  for (const pool of request.capable.flatMap(({ pools }) => pools)) {
    const grounded = pool.drones.filter(({ standing }) => standing.grounded);
    const trip = grounded.length > 0 && Trip.of(request, pool, roster.airspace, Math.ceil(now / 1000));
    if (!trip) continue;
    for (const drone of grounded) {
      const timing = trip.within(trip.earliest, drone.calendar);
      if (!timing) continue;
      yield { drone, timing, trip };
      break;
    }
  }
}

/** The last moment at which a grounded drone, if it were restored, could leave for it. With none, it is now. */
function endOfWait({ roster, now }: Draft, request: Request): number {
  let until = now;
  for (const { trip } of groundedOffers(roster, request, now)) until = Math.max(until, trip.latest * 1000);
  return until;
}
