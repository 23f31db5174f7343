import { id } from '../../../../streams/delivery/booking.ts';
import { type Db, query, type Reader, z } from '../../../runtime/index.ts';
import { packSaga, type SagaRow, unpackSaga } from './packed-saga.ts';
import type { Saga } from './saga.ts';

export const migrations = [
  `CREATE TABLE deliveries (id TEXT PRIMARY KEY, owner_id TEXT NOT NULL, status TEXT NOT NULL, saga TEXT NOT NULL);
   CREATE INDEX deliveries_by_owner ON deliveries (owner_id, id);
   CREATE INDEX deliveries_by_status ON deliveries (status, id);
   CREATE INDEX deliveries_past_booking ON deliveries (owner_id, status, id)
     WHERE status != 'pending' AND status != 'scheduled'`,

  // The deliveries whose package is lost and not yet resolved, so that a status need not search for them.
  'CREATE TABLE lost_packages (delivery_id TEXT PRIMARY KEY) WITHOUT ROWID',

  // Since when each delivery could be erased. For those already stored, it is the latest time that they name.
  `CREATE TABLE endings (delivery_id TEXT PRIMARY KEY, time INTEGER NOT NULL) WITHOUT ROWID;
   INSERT INTO endings
     SELECT id, 1000 * min(unixepoch(), max(
       coalesce(unixepoch(saga ->> '$.delivery.createdAt'), unixepoch()),
       coalesce(unixepoch(saga ->> '$.delivery.pickupTime'), 0),
       coalesce(unixepoch(saga ->> '$.delivery.deliveryETA'), 0),
       coalesce(unixepoch(saga ->> '$.delivery.resolution.time'), 0)))
     FROM deliveries
     WHERE status IN ('completed', 'cancelled', 'failed') AND id NOT IN lost_packages
       AND (saga ->> '$.delivery.failure.code' IS NOT 'recovery_needed' OR saga -> '$.delivery.resolution' NOT NULL)
     ORDER BY id;
   CREATE INDEX endings_by_time ON endings (time);
   CREATE TABLE last_keep (one INTEGER PRIMARY KEY CHECK (one = 1), keep INTEGER NOT NULL)`,

  'CREATE TABLE tracking_key (key TEXT NOT NULL)',

  `DROP INDEX deliveries_by_owner;
   DROP INDEX deliveries_by_status;
   DROP INDEX deliveries_past_booking;
   CREATE TABLE segments (start TEXT PRIMARY KEY, segment INTEGER NOT NULL) WITHOUT ROWID;
   INSERT INTO segments VALUES ('', 0);
   INSERT OR IGNORE INTO segments
     SELECT substr(id, 1, 13), n >> 11 FROM (SELECT id, row_number() OVER (ORDER BY id) AS n FROM deliveries)
     WHERE n % 2048 = 0;
   ALTER TABLE deliveries ADD COLUMN segment INTEGER NOT NULL DEFAULT 0;
   UPDATE deliveries SET segment = (SELECT segment FROM segments WHERE start <= id ORDER BY start DESC);
   CREATE INDEX deliveries_by_owner ON deliveries (segment, owner_id);
   CREATE INDEX deliveries_by_status ON deliveries (status, segment);
   CREATE INDEX deliveries_past_booking ON deliveries (segment, owner_id, status)
     WHERE status != 'pending' AND status != 'scheduled'`,
];

export function load(db: Reader, deliveryId: string): Saga | undefined {
  const row = db.get<Omit<SagaRow, 'id'>>('SELECT status, saga FROM deliveries WHERE id = ?', deliveryId);
  return row && unpackSaga({ id: deliveryId, status: row.status, saga: row.saga });
}

/**
 * A plain index on the owner would make each commit write a page for every delivery in it. So the ids are divided into
 * ranges of about this many, the segments, and the index is sorted by owner only within each. As the segments are in
 * order, no index needs the id, and a list sorts only those that it reaches.
 */
const SEGMENT_SIZE = 2048;

/** Splits the segment that holds this id at the id's time. Few deliveries lie beyond that, as ids come nearly in order. */
function startSegment(db: Db, deliveryId: string): void {
  const start = deliveryId.slice(0, 13);
  db.run('INSERT OR IGNORE INTO segments SELECT ?, max(segment) + 1 FROM segments', start);
  // The last segment has no end, and any text sorts before a blob.
  const sql = `UPDATE deliveries SET segment = (SELECT segment FROM segments WHERE start = ?)
               WHERE id >= ? AND id < coalesce((SELECT min(start) FROM segments WHERE start > ?), x'')`;
  db.run(sql, start, start, start);
}

export function insert(db: Db, saga: Saga): void {
  const { deliveryId, ownerId, status } = saga.delivery;
  const sql = `INSERT INTO deliveries
               VALUES (?, ?, ?, ?, (SELECT segment FROM segments WHERE start <= ? ORDER BY start DESC))`;
  const { lastInsertRowid } = db.run(sql, deliveryId, ownerId, status, packSaga(saga), deliveryId);
  if (Number(lastInsertRowid) % SEGMENT_SIZE === 0) startSegment(db, deliveryId);
}

export function update(db: Db, saga: Saga): void {
  const { deliveryId, status } = saga.delivery;
  db.run('UPDATE deliveries SET status = ?, saga = ? WHERE id = ?', status, packSaga(saga), deliveryId);
}

export const findDelivery = query('find', z.object({ deliveryId: id }), ({ deliveryId }, db) => {
  const saga = load(db, deliveryId);
  return saga && { delivery: saga.delivery, cleared: saga.cleared };
});
