// Finds new places for accepted bookings that have lost theirs.
import { FailureCode } from '../../../../../streams/delivery/failure-codes.ts';
import type { Accepted } from '../records.ts';
import type { Decision, Draft } from './draft.ts';
import * as refusals from './refusals.ts';
import { type Request, relaxed, requestOf } from './request.ts';
import type { Drone } from './roster.ts';
import { type Offer, Trip } from './trip.ts';

const MAX_REASSIGNMENTS = 3;

/** Decides for each job: it keeps its drone and time if it can, or else it moves, waits or fails. */
export function placeAgain(draft: Draft, jobs: Accepted[]): void {
  for (const job of jobs) draft.lift(job);
  const homeless: { job: Accepted; request: Request }[] = [];
  const freeFrom = new Map<Drone, number>();
  for (const job of jobs.toSorted((a, b) => a.slot.from - b.slot.from)) {
    const request =
      job.reassignments > MAX_REASSIGNMENTS
        ? refusals.reassignedTooOften(job.reassignments)
        : requestOf(draft.roster, job);
    if ('code' in request) {
      draft.decisions.set(job.plan.deliveryId, { kind: 'fail', failure: request });
      continue;
    }
    const offer = formerPlace(draft, job, request, freeFrom);
    if (offer) freeFrom.set(offer.drone, draft.hold(request, offer).timing.to);
    else homeless.push({ job, request });
  }
  for (const { job, request } of homeless.sort((a, b) => a.request.lastDropOff - b.request.lastDropOff)) {
    const strict = draft.place(request);
    const found = 'drone' in strict || job.plan.deadline ? strict : draft.place(relaxed(request, draft.now), request);
    if ('drone' in found) continue;
    const ranOut = found.crowded || found.failure.code === FailureCode.deadlineUnreachable;
    const failure = job.state === 'waiting' && ranOut ? refusals.noDroneReturned : found.failure;
    draft.decisions.set(request.deliveryId, waitForDrone(draft, job, request) ?? { kind: 'fail', failure });
  }
}

/** On its own drone at its own time, or just after the job before it if that now takes longer. */
function formerPlace(draft: Draft, job: Accepted, request: Request, freeFrom: Map<Drone, number>): Offer | undefined {
  const { roster, now } = draft;
  const drone = roster.drones.get(job.plan.droneId);
  if (!drone?.tier || job.slot.from * 1000 <= now) return undefined;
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

/** Until the last moment at which a grounded drone, if it were restored, could leave for it. */
function waitForDrone({ roster, now }: Draft, job: Accepted, own: Request): Decision | undefined {
  const request = { ...own, lastDropOff: lastDropOff(job, own) };
  let until = now;
  for (const pool of request.capable.flatMap(({ pools }) => pools)) {
    const grounded = pool.drones.filter(({ standing }) => standing.grounded);
    const trip = grounded.length > 0 && Trip.of(request, pool, roster.airspace, Math.ceil(now / 1000));
    if (trip && grounded.some(({ calendar }) => trip.within(trip.earliest, calendar))) {
      until = Math.max(until, trip.latest * 1000);
    }
  }
  return until > now ? { kind: 'wait', request, until } : undefined;
}
