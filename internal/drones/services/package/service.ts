import type { Booking } from '../../../../streams/delivery/booking.ts';
import { isAfterPickup } from '../../../../streams/delivery/failure-codes.ts';
import {
  DeliveryCancelled,
  DeliveryErased,
  DeliveryFailed,
  DeliveryRequested,
  PackageCreated,
} from '../../../../streams/delivery/index.ts';
import { type Context, defineService, on, query, Rejection, z } from '../../../runtime/index.ts';

// One row for each delivery of a package. A query returns the newest row that is not withdrawn, so undoing a delivery
// restores the details from the previous one, in whatever order the events arrive.
const migrations = [
  `CREATE TABLE uses (
     package_id TEXT NOT NULL, owner_id TEXT NOT NULL, delivery_id TEXT NOT NULL,
     size TEXT NOT NULL, weight REAL NOT NULL, tag TEXT, withdrawn INTEGER NOT NULL,
     PRIMARY KEY (package_id, owner_id, delivery_id)) WITHOUT ROWID`,

  'CREATE INDEX uses_by_delivery ON uses (delivery_id)',
];

const columnsOf = ({ deliveryId, ownerId, packageInfo: { packageId, size, weight, tag } }: Booking) =>
  [packageId, ownerId, deliveryId, size, weight, tag] as const;

/** If this comes before the request, the row is a tombstone, and the request is ignored. */
function withdraw(booking: Booking, { db }: Context<never, never>): void {
  db.run('INSERT OR REPLACE INTO uses VALUES (?, ?, ?, ?, ?, ?, 1)', ...columnsOf(booking));
}

export type Package = Booking['packageInfo'] & { id: string; ownerId: string };

const PACKAGES = `SELECT package_id AS id, package_id AS packageId, owner_id AS ownerId, size, weight, tag
                  FROM uses WHERE package_id = ? AND NOT withdrawn`;

export const findPackage = query(
  'find',
  z.object({ packageId: z.string(), ownerId: z.string().optional() }),
  ({ packageId, ownerId }, db) => {
    if (ownerId) return db.get<Package>(`${PACKAGES} AND owner_id = ? ORDER BY delivery_id DESC`, packageId, ownerId);
    const last = db.get<Package>(`${PACKAGES} ORDER BY owner_id DESC, delivery_id DESC`, packageId);
    if (!last || !db.get(`${PACKAGES} AND owner_id < ?`, packageId, last.ownerId)) return last;
    throw new Rejection('ownerId: several owners have a package with this id; say which', { field: 'ownerId' });
  },
);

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
