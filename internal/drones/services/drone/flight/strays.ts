import type { Report } from '../../../../../streams/delivery/drone-link.ts';
import type { Reader } from '../../../../runtime/index.ts';
import { UNKNOWN_FLIGHT } from '../fleet-health.ts';
import { type Flight, loadDrone, updateDrone } from '../flight-records.ts';
import { homeOnly } from '../legs.ts';
import { isErased, type Job, loadFleet, loadJob } from '../records.ts';
import * as refusals from '../scheduling/refusals.ts';
import type { Drone } from '../scheduling/roster.ts';
import type { FlightContext, Parts } from './parts.ts';

const STAGES: Flight['stage'][] = ['prepare', 'flyToPickup', 'wait', 'pickUp', 'flyToDropOff', 'return', 'turnAround'];

/** The order that a drone must have had, to make each report. */
const NEEDS: Record<NonNullable<Report['event']>, Flight['stage']> = {
  ready: 'prepare',
  notReady: 'prepare',
  aborted: 'prepare',
  arrived: 'flyToPickup',
  pickupFailed: 'flyToPickup',
  pickedUp: 'pickUp',
  droppedOff: 'flyToDropOff',
  dropOffFailed: 'flyToDropOff',
  returned: 'return',
};

/** Whether the store has never offered this mission of the job. */
function isUnoffered(job: Job | undefined, assignment: number): boolean {
  if (!job || job.state === 'early') return true;
  return job.state !== 'over' && assignment >= job.plan.assignment + Number(job.state === 'waiting');
}

/** Brings home a drone whose flight is ahead of the store, as it is once a backup has been restored. */
export class Strays {
  readonly #parts: Parts;
  /** The drones whose reports have agreed with the store since this start. Undefined if the store is new. */
  #inStep: Set<string> | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Call before the start stores anything. */
  readonly noteStart = (db: Reader): void => {
    this.#inStep = loadFleet(db) && new Set();
  };

  /** A delivery whose package the drone may have taken fails, so that it is not flown twice. */
  check(context: FlightContext, drone: Drone, { missionId, event }: Report): void {
    const { db, now } = context;
    const [, deliveryId, assignment] = /^(.+)\/(\d+)$/.exec(missionId ?? '') ?? [];
    if (!missionId || !deliveryId || this.#inStep?.has(drone.id) !== false) return;
    const { lost, flight } = loadDrone(db, drone.id);
    const needed = event && STAGES.indexOf(NEEDS[event]);
    if (lost?.mission.id === missionId || needed === 0) return;
    const job = loadJob(db, deliveryId);
    if (flight?.mission.id === missionId) {
      if (needed === undefined) return;
      if (needed <= STAGES.indexOf(flight.stage)) {
        this.#inStep.add(drone.id);
        return;
      }
    } else if (!isUnoffered(job, Number(assignment)) || (!job && (event === 'returned' || isErased(db, deliveryId))))
      return;

    const { assignments, groundings, link } = this.#parts;
    const mayHaveTaken = needed === undefined || needed >= STAGES.indexOf('pickUp');
    const taken = mayHaveTaken && (job?.state === 'booked' || job?.state === 'waiting') ? job : undefined;
    if (taken) assignments.abandon(context, taken, refusals.recoveryNeeded(drone.id, UNKNOWN_FLIGHT));
    groundings.declareLost(context, drone, UNKNOWN_FLIGHT);
    const depot = drone.pool.site.point;
    const times = { speedKmh: drone.model.speedKmh, pickupMinutes: 0, dropOffMinutes: 0 };
    const mission = { id: missionId, deliveryId, ...times, ...homeOnly(depot, [depot, depot], 'unknown') };
    const stray: Flight = {
      stage: 'return',
      mission,
      slot: { id: -1, from: 0, to: 0 },
      since: now,
      aboard: taken?.plan,
    };
    updateDrone(db, drone.id, { lost: link.homeward(context, drone.id, stray) });
  }
}
