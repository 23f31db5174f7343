import type { Reader } from '../../../../runtime/index.ts';
import type { DroneLink } from '../drone-link.ts';
import { flightTime, kilometres, toCartesian } from '../fleet/geodesy.ts';
import { flightOf } from '../flight-records.ts';
import type { Booked } from '../records.ts';

const iso = (time: number) => new Date(time).toISOString();

/** The position of a job's drone, and the ETAs from there. Undefined until it has taken off. */
export function tracking(db: Reader, link: DroneLink, job: Booked, now: number) {
  const flight = flightOf(db, job);
  if (!flight || flight.stage === 'prepare') return undefined;
  const { depot, pickup, dropOff, speedKmh } = flight.mission;
  const position = link.position(db, job.plan.droneId);
  const timeFor = (from = depot, to = dropOff) =>
    Math.round(flightTime(kilometres(toCartesian(from), toCartesian(to)), speedKmh));
  if (flight.stage === 'flyToDropOff' || flight.stage === 'return') {
    return { position, pickupETA: job.plan.pickupETA, deliveryETA: iso(now + timeFor(position)) };
  }
  const pickupAt = Math.max(now + timeFor(position, pickup), Date.parse(job.plan.pickupTime ?? '') || 0);
  return { position, pickupETA: iso(pickupAt), deliveryETA: iso(pickupAt + timeFor(pickup)) };
}
