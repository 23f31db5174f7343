// Keeps the flights that are in the air out of zones and within range.
import { match } from 'ts-pattern';
import { review } from '../detours.ts';
import { jobOf, loadDrone, updateDrone } from '../flight-records.ts';
import type { Booked } from '../records.ts';
import type { PlanningContext } from './effects.ts';
import type { Impact } from './impact.ts';
import type { Planner } from './planner.ts';
import * as refusals from './refusals.ts';

/** Reroutes the flights that it can, and turns back those with a package. The caller places the `recalled` jobs anew. */
export function reviewFlights(
  { jobs, roster }: Planner,
  context: PlanningContext,
  droneIds: string[],
  { dryRun = false } = {},
) {
  const { db } = context;
  const recalled: Booked[] = [];
  const failed: Impact['failed'] = [];
  const flights: NonNullable<Impact['flights']> = [];
  for (const droneId of droneIds) {
    const { flight } = loadDrone(db, droneId);
    const verdict = flight && review(flight, jobs.link.situation(context, droneId, flight));
    if (!verdict || verdict.kind === 'unaffected') continue;
    const { deliveryId } = flight.mission;
    const { hazard } = verdict.flight;
    flights.push({ deliveryId, droneId, change: verdict.kind, ...(hazard && { hazard }) });
    match(verdict)
      .with({ kind: 'recalled' }, () => recalled.push(jobOf(db, flight)))
      .with({ kind: 'rerouted' }, (rerouted) => {
        if (dryRun) return;
        updateDrone(db, droneId, { flight: rerouted.flight });
        jobs.link.sendOrders(context, droneId);
      })
      .with({ kind: 'bringsBack' }, ({ flight: home, why }) => {
        // Only its report of the pickup tells where the package is, so the delivery fails then.
        if (flight.stage === 'pickUp') return;
        const failure = refusals.broughtBack(roster.drone(droneId), why);
        failed.push({ deliveryId, failure });
        if (!dryRun) jobs.bringBack(context, jobOf(db, flight), home, failure);
      })
      .exhaustive();
  }
  return { recalled, failed, flights };
}
