import type { Booking } from '../../../../streams/delivery/booking.ts';
import { isAfterPickup } from '../../../../streams/delivery/failure-codes.ts';
import {
  DeliveryCancelled,
  DeliveryErased,
  DeliveryFailed,
  DeliveryRequested,
  PackageCreated,
} from '../../../../streams/delivery/index.ts';
import { type Context, defineService, on } from '../../../runtime/index.ts';
import { findPackage, migrations } from './uses.ts';

const columnsOf = ({ deliveryId, ownerId, packageInfo: { packageId, size, weight, tag } }: Booking) =>
  [packageId, ownerId, deliveryId, size, weight, tag] as const;

/** If this comes before the request, the row is a tombstone, and the request is ignored. */
function withdraw(booking: Booking, { db }: Context<never, never>): void {
  db.run('INSERT OR REPLACE INTO uses VALUES (?, ?, ?, ?, ?, ?, 1)', ...columnsOf(booking));
}

export const packageService = defineService({
  name: 'package',
  summary: "Keeps each owner's packages.",
  migrations,
  handlers: [
    on(
      DeliveryRequested,
      { emits: [PackageCreated], undoneBy: [DeliveryFailed, DeliveryCancelled] },
      (booking, { db, emit }) => {
        const { changes } = db.run('INSERT OR IGNORE INTO uses VALUES (?, ?, ?, ?, ?, ?, 0)', ...columnsOf(booking));
        if (changes > 0) emit(PackageCreated, booking);
      },
    ),
    on(DeliveryFailed, {}, (delivery, context) => {
      if (!isAfterPickup(delivery.failure?.code)) withdraw(delivery, context);
    }),
    on(DeliveryCancelled, {}, withdraw),
    on(DeliveryErased, { startFrom: 'history' }, ({ deliveryId }, { db }) => {
      db.run('DELETE FROM uses WHERE delivery_id = ?', deliveryId);
    }),
    findPackage,
  ],
});
