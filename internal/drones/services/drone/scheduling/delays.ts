// What the planner does about a drone that is behind its calendar.
import type { Booked, Slot } from '../records.ts';
import { jobIn } from '../records.ts';
import { requestIn } from './draft.ts';
import type { PlanningContext } from './effects.ts';
import { termsOf } from './jobs.ts';
import type { Planner } from './planner.ts';
import * as refusals from './refusals.ts';
import { hasLapsed, requestOf } from './request.ts';
import type { Drone } from './roster.ts';
import { allowForDelay, IGNORED_DELAY_MS } from './slots.ts';
import { type Route, type Timing, Trip } from './trip.ts';

/** How many queued bookings one check looks at. The rest have their turn as the queue moves up. */
const MAX_QUEUED = 50;

/** An owner is told of an ETA that is off by a minute, and by a tenth of the time that is left. */
const isWorthTelling = (error: number, timeLeft: number) => Math.abs(error) >= Math.max(60_000, timeLeft / 10);

/**
 * The drone will be ready for its next mission at `readyAt`. A booking that this holds up beyond its window moves to
 * another drone if it can. The others keep their slots, and their owners get true ETAs. One that has lapsed, as in an
 * outage, fails.
 */
export function runsUntil(planner: Planner, context: PlanningContext, drone: Drone, readyAt: number): void {
  const { roster, jobs } = planner;
  const { db, now } = context;
  const { calendar } = drone;
  const heldUpUntil = calendar.busyUntil;
  allowForDelay(context, drone, readyAt);
  // Those that were held up before are looked at too, as the drone may have caught up.
  const isHeldUp = ({ from }: Slot) => from < Math.max(heldUpUntil, calendar.busyUntil);
  let free = Math.ceil(readyAt / 1000);
  for (const slot of calendar.slots.slice(1, 1 + MAX_QUEUED).filter(isHeldUp)) {
    // An earlier move may have taken this slot's job along.
    const job = jobIn(db, slot);
    if (!job) continue;
    if (hasLapsed(job, now)) {
      jobs.abandon(context, job, refusals.notFlown(drone.id));
      continue;
    }
    const from = Math.max(free, slot.from);
    const request = requestIn(db, roster, slot);
    const trip = request && Trip.of(request, drone.pool, roster.airspace, from);
    const timing = trip?.soonest(from, calendar);
    if (!trip || !timing) continue;
    const isNews = hasNews(job, timing, now);
    const isOnCourse = timing.from === from && trip.meets(timing);
    if (isNews && !isOnCourse && planner.tryMove(context, job, [() => true], { isDue: false })) continue;
    if (timing.from === from) free = timing.to;
    if (!isNews) continue;
    const { plan, firstETA = plan.deliveryETA } = job;
    const terms = termsOf({ drone, timing });
    jobs.amend(context, { ...job, firstETA, plan: { ...plan, ...terms, assignment: plan.assignment + 1 } });
  }
  allowForDelay(context, drone, readyAt);
}

function hasNews({ plan }: Booked, { dropOffAt }: Timing, now: number): boolean {
  const [told, deadline] = [Date.parse(plan.deliveryETA), Date.parse(plan.deadline ?? '')];
  return (dropOffAt > deadline && told <= deadline) || isWorthTelling(dropOffAt - told, told - now);
}

/**
 * The route of a job that is due, if its drone may leave now. If it may not, as after an outage, the job is moved or
 * fails.
 */
export function routeFor(planner: Planner, context: PlanningContext, drone: Drone, job: Booked): Route | undefined {
  const { roster, jobs } = planner;
  const { now } = context;
  if (hasLapsed(job, now)) {
    jobs.abandon(context, job, refusals.notFlown(drone.id));
    return undefined;
  }
  const from = now <= job.slot.from * 1000 + IGNORED_DELAY_MS ? job.slot.from : Math.floor(now / 1000);
  const request = requestOf(roster, job);
  const trip = 'code' in request ? undefined : Trip.of(request, drone.pool, roster.airspace, from);
  const timing = trip?.soonest(from, drone.calendar);
  if (timing?.from === from) return timing.route;
  planner.placeAgain(context, [job]);
  return undefined;
}
