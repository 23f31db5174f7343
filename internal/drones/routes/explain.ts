// What a trace says of a delivery beyond its events.
import { type Delivery, isFinal, type ShownStatus } from '../../../streams/delivery/booking.ts';
import { DroneArrived, DroneDeparted, PackageDroppedOff } from '../../../streams/delivery/index.ts';
import type { Directory, Findings, Standing, Wait } from '../../platform/index.ts';
import { findDelivery } from '../services/delivery/sagas.ts';
import { delivery as deliveryService } from './services.ts';
import { withWhereabouts } from './whereabouts.ts';

type Known = Pick<Delivery, 'createdAt' | 'droneId' | 'pickupETA' | 'deliveryETA' | 'waitingUntil'> & {
  status: ShownStatus;
};

export async function explainDelivery(findings: Findings, directory: Directory): Promise<Standing> {
  const found = await directory.call(deliveryService, findDelivery, { deliveryId: findings.key }).catch(() => null);
  return standingOf(findings, found ? await withWhereabouts(directory, found.delivery) : undefined);
}

/** `stored` is the delivery's record in a store, which is kept after its events have expired. */
export function standingOf({ key, sightings, unavailable }: Findings, stored: Known | undefined): Standing {
  const announced = sightings.findLast(({ service, event }) => service === 'delivery' && Object(event.data).status);
  const answered = stored?.status === 'unknown' ? undefined : stored;
  const delivery = answered ?? (announced?.event.data as Known | undefined);
  const requested = stored !== undefined || sightings.some(({ service }) => service === 'ingestion');
  const status = delivery?.status ?? (requested ? 'pending' : undefined);
  if (status === undefined) return {};
  // While the delivery service is down, a status found in the events may be out of date, unless it is final.
  if (!answered && unavailable.includes('delivery') && !isFinal(status)) {
    const summary = `The status of delivery ${key} is unknown: the delivery service does not answer.`;
    return { status: 'unknown', summary };
  }
  const waits = delivery && missionOf(delivery, announced?.event.time ?? delivery.createdAt, unavailable);
  const forDrone = delivery?.waitingUntil && ` It has no drone, and waits for one until ${delivery.waitingUntil}.`;
  return { status, summary: `Delivery ${key} is ${status}.${forDrone ?? ''}`, waits };
}

/** The flight stage that a delivery waits for. The trace cannot find it, as the timers for it are keyed by drone. */
function missionOf({ status, droneId, pickupETA, deliveryETA }: Known, since: string, unavailable: string[]): Wait[] {
  const stages: Partial<Record<ShownStatus, [type: string, stage: string, due: string | undefined]>> = {
    scheduled: [DroneDeparted.type, 'leave for a pickup', pickupETA],
    headedToPickup: [DroneArrived.type, 'pick the package up', pickupETA],
    headedToDropoff: [PackageDroppedOff.type, 'drop the package off', deliveryETA],
  };
  const next = stages[status];
  if (!next) return [];
  const [type, stage, due] = next;
  const down = unavailable.includes('drone');
  const explanation = `drone ${down ? 'does not answer, and is needed' : 'is waiting'} for ${droneId} to ${stage} at ${due}.`;
  return [
    {
      service: 'drone',
      reason: down ? 'not_running' : 'mission',
      subject: type,
      owes: [type],
      since,
      due,
      explanation,
    },
  ];
}
