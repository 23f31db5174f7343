import type { Delivery, ShownStatus } from '../../../streams/delivery/booking.ts';
import type { Directory } from '../../platform/index.ts';
import { orMissing } from './or-missing.ts';
import { drone } from './services.ts';

type Stored = Pick<Delivery, 'deliveryId' | 'pickupETA'> & { status: ShownStatus };

/**
 * The delivery with its drone's latest position and ETAs, if it is in flight or should be by now. The stored ones are
 * those of its last change of status.
 */
export async function withWhereabouts<D extends Stored>(directory: Directory, delivery: D, unavailable: string[] = []) {
  const { deliveryId, status, pickupETA = '' } = delivery;
  const now = Date.now();
  const isOverdue = status === 'scheduled' && Date.parse(pickupETA) < now;
  if (!isOverdue && status !== 'headedToPickup' && status !== 'headedToDropoff') return delivery;
  const asked = directory.call(drone, drone.calls.whereabouts, { deliveryId, now });
  return { ...delivery, ...(await orMissing(asked, 'drone', unavailable)) };
}
