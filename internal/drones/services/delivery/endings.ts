import { type Delivery, isFinal, type Status } from '../../../../streams/delivery/booking.ts';
import { FailureCode } from '../../../../streams/delivery/failure-codes.ts';
import type { Db } from '../../../runtime/index.ts';

export const notEnded = (status: Status): string =>
  `only a delivery that has ended can be erased, and this one is ${status}`;

/** Why the delivery cannot be erased yet, if it cannot. */
export function whyKept({ status, failure, packageLost, resolution }: Delivery): string | undefined {
  if (!isFinal(status)) return notEnded(status);
  const isLost = (packageLost || failure?.code === FailureCode.recoveryNeeded) && !resolution;
  return isLost ? 'its package is lost: an operator must first record what became of it' : undefined;
}

/** Call when a delivery that has ended changes. Its age counts from when it could first be erased. */
export function noteEnding(db: Db, delivery: Delivery, now: number): void {
  if (whyKept(delivery)) db.run('DELETE FROM endings WHERE delivery_id = ?', delivery.deliveryId);
  else db.run('INSERT OR IGNORE INTO endings VALUES (?, ?)', delivery.deliveryId, now);
}
