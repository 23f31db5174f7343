// One row for each delivery of a package. A query returns the newest row that is not withdrawn, so undoing a delivery
// restores the details from the previous one, in whatever order the events arrive.
import type { Booking } from '../../../../streams/delivery/booking.ts';
import { query, Rejection, z } from '../../../runtime/index.ts';

export const migrations = [
  `CREATE TABLE uses (
     package_id TEXT NOT NULL, owner_id TEXT NOT NULL, delivery_id TEXT NOT NULL,
     size TEXT NOT NULL, weight REAL NOT NULL, tag TEXT, withdrawn INTEGER NOT NULL,
     PRIMARY KEY (package_id, owner_id, delivery_id)) WITHOUT ROWID`,

  'CREATE INDEX uses_by_delivery ON uses (delivery_id)',

  // Package ids come in any order, so an index on them would make each commit write a page for every row in it.
  // `uses_by_package` is sorted by package only within a segment of 2,048 rows, and a search visits each segment.
  // Triggers fill it, so that it is also right after a replacement has written to `uses`.
  `ALTER TABLE uses RENAME TO former_uses;
   CREATE TABLE uses (
     package_id TEXT NOT NULL, owner_id TEXT NOT NULL, delivery_id TEXT PRIMARY KEY NOT NULL,
     size TEXT NOT NULL, weight REAL NOT NULL, tag TEXT, withdrawn INTEGER NOT NULL);
   INSERT OR IGNORE INTO uses SELECT * FROM former_uses ORDER BY delivery_id, withdrawn;
   DROP TABLE former_uses;

   CREATE TABLE uses_by_package (
     segment INTEGER NOT NULL, package_id TEXT NOT NULL, use INTEGER NOT NULL,
     PRIMARY KEY (segment, package_id, use)) WITHOUT ROWID;
   INSERT INTO uses_by_package SELECT rowid >> 11, package_id, rowid FROM uses WHERE NOT withdrawn ORDER BY 1, 2, 3;

   CREATE TRIGGER use_added AFTER INSERT ON uses WHEN NOT new.withdrawn BEGIN
     INSERT INTO uses_by_package VALUES (new.rowid >> 11, new.package_id, new.rowid);
   END;
   CREATE TRIGGER use_withdrawn BEFORE INSERT ON uses WHEN new.withdrawn BEGIN
     DELETE FROM uses WHERE delivery_id = new.delivery_id;
   END;
   CREATE TRIGGER use_deleted AFTER DELETE ON uses BEGIN
     DELETE FROM uses_by_package WHERE (segment, package_id, use) = (old.rowid >> 11, old.package_id, old.rowid);
   END`,
];

export type Package = Booking['packageInfo'] & { id: string; ownerId: string };

/** For each of two owners at most, the row with the highest delivery id. */
const NEWEST_USES = `
  WITH RECURSIVE segments (n) AS (SELECT max(rowid) >> 11 FROM uses UNION ALL SELECT n - 1 FROM segments WHERE n > 0)
  SELECT max(delivery_id) AS newest, owner_id AS ownerId, size, weight, tag
  FROM segments CROSS JOIN uses_by_package i ON segment = n CROSS JOIN uses ON (uses.rowid, uses.package_id) = (use, i.package_id)
  WHERE i.package_id = ? AND owner_id = coalesce(?, owner_id) AND NOT withdrawn
  GROUP BY owner_id LIMIT 2`;

/** Spares an owner who gives every package the same id a search through all of them. */
const RECENT_USE = `
  SELECT owner_id AS ownerId, size, weight, tag FROM (SELECT * FROM uses ORDER BY delivery_id DESC LIMIT 2048)
  WHERE package_id = ? AND owner_id = ? AND NOT withdrawn ORDER BY delivery_id DESC LIMIT 1`;

type Use = Omit<Package, 'id' | 'packageId'>;

export const findPackage = query(
  'find',
  z.object({ packageId: z.string(), ownerId: z.string().optional() }),
  ({ packageId, ownerId }, db): Package | undefined => {
    const recent = ownerId && db.get<Use>(RECENT_USE, packageId, ownerId);
    const [use, another] = recent ? [recent] : db.all<Use>(NEWEST_USES, packageId, ownerId || null);
    if (another) {
      throw new Rejection('ownerId: several owners have a package with this id; say which', { field: 'ownerId' });
    }
    return use && { id: packageId, packageId, ownerId: use.ownerId, size: use.size, weight: use.weight, tag: use.tag };
  },
);
