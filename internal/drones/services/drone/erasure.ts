import type { Point } from '../../../../streams/delivery/place.ts';
import type { DroneLink } from './drone-link.ts';
import { type Flight, loadDrone, updateDrone } from './flight-records.ts';
import { homeOnly } from './legs.ts';
import { eraseJob, loadJob } from './records.ts';
import type { CalendarContext } from './scheduling/effects.ts';
import type { Jobs } from './scheduling/jobs.ts';

const ON_MISSION = `SELECT id FROM drones WHERE state ->> '$.flight.mission.deliveryId' = ?
                    UNION SELECT id FROM drones WHERE state ->> '$.lost.mission.deliveryId' = ?`;

/** Removes a delivery's job, and its details from the mission of a drone that has yet to come home from it. */
export const eraser =
  (jobs: Jobs, link: DroneLink) =>
  ({ deliveryId }: { deliveryId: string }, context: CalendarContext): void => {
    const { db, now } = context;
    const job = loadJob(db, deliveryId);
    // The delivery's end may have become a dead letter, or be published again after this.
    if (job?.state === 'booked' || job?.state === 'waiting') jobs.vacate(context, job);
    eraseJob(db, deliveryId);

    for (const { id } of db.all<{ id: string }>(ON_MISSION, deliveryId, deliveryId)) {
      const { flight, lost } = loadDrone(db, id);
      const erased = (it: Flight | undefined) => {
        if (it?.mission.deliveryId !== deliveryId) return it;
        if (it.stage === 'turnAround') return withOnly([it.mission.depot, it.mission.depot], it);
        const homeward = link.homeward(context, id, it);
        // Its time limit counts from `since`, and is now only that of the way home.
        return withOnly(pastItsStart(homeward.mission.waypoints.toDepot), { ...homeward, since: now });
      };
      updateDrone(db, id, { flight: erased(flight), lost: erased(lost) });
      // A drone in flight soon reports another position. That of a lost one is needed to find it.
      if (flight?.mission.deliveryId === deliveryId) updateDrone(db, id, { position: undefined });
    }
  };

function withOnly(toDepot: Point[], { mission, stage, slot, since, stageSince = since }: Flight): Flight {
  const emptied = { ...mission, ...homeOnly(mission.depot, toDepot, 'erased') };
  return { mission: emptied, stage, slot, since, stageSince };
}

/** The way home may start at the customer's door. It now starts a quarter along its first line, so its path is the same. */
function pastItsStart(leg: Point[]): Point[] {
  const [start] = leg;
  const rest = leg.filter(({ latitude, longitude }) => latitude !== start?.latitude || longitude !== start.longitude);
  const [next] = rest;
  if (!start || !next) return leg;
  const wrapped = (degrees: number) => ((degrees + 540) % 360) - 180;
  const latitude = start.latitude + (next.latitude - start.latitude) / 4;
  const longitude = wrapped(start.longitude + wrapped(next.longitude - start.longitude) / 4);
  return [{ ...start, latitude, longitude }, ...rest];
}
