import type { Booking, Change, LastChange } from '../../../../streams/delivery/booking.ts';
import type { Db, Reader } from '../../../runtime/index.ts';

export const migrations = [
  `CREATE TABLE requests (id TEXT PRIMARY KEY, owner_id TEXT NOT NULL, time INTEGER NOT NULL, booking TEXT NOT NULL);

   CREATE TABLE idempotency_keys (
     owner_id TEXT NOT NULL, key TEXT NOT NULL, delivery_id TEXT NOT NULL, PRIMARY KEY (owner_id, key)) WITHOUT ROWID;

   CREATE TABLE changes (
     delivery_id TEXT NOT NULL, revision INTEGER NOT NULL, reschedule TEXT,
     PRIMARY KEY (delivery_id, revision)) WITHOUT ROWID;

   CREATE TABLE confirmations (delivery_id TEXT PRIMARY KEY, type TEXT NOT NULL, hash TEXT NOT NULL, blob TEXT NOT NULL)`,

  `CREATE TABLE requests_by_owner (owner_id TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (owner_id, id)) WITHOUT ROWID;
   INSERT INTO requests_by_owner SELECT owner_id, id FROM requests ORDER BY owner_id, id`,

  `CREATE INDEX idempotency_keys_by_delivery ON idempotency_keys (delivery_id);
   CREATE TABLE erased_keys (hash BLOB PRIMARY KEY) WITHOUT ROWID`,
];

/**
 * An index on the owner would make each commit write a page for every owner in it. So `requests_by_owner` is filled
 * once in this many requests, and a search also looks through those that have come since.
 */
const INDEX_BATCH = 1024;

export interface StoredRequest {
  booking: Booking;
  time: number;
  /** If so, the booking's places and times may no longer hold. */
  rescheduled: boolean;
}

const REQUESTS = `SELECT booking, time,
                    EXISTS (SELECT 1 FROM changes WHERE delivery_id = id AND reschedule NOT NULL) AS rescheduled
                  FROM requests`;
const NEWEST_BATCH = `SELECT owner_id, id FROM requests WHERE rowid > (SELECT max(rowid) FROM requests) - ${INDEX_BATCH}`;

type Row = { booking: string; time: number; rescheduled: number };
const parsed = ({ booking, time, rescheduled }: Row): StoredRequest => ({
  booking: JSON.parse(booking),
  time,
  rescheduled: rescheduled === 1,
});

export function storeRequest(db: Db, booking: Booking, time: number): void {
  const sql = 'INSERT INTO requests VALUES (?, ?, ?, ?)';
  const { lastInsertRowid } = db.run(sql, booking.deliveryId, booking.ownerId, time, JSON.stringify(booking));
  if (Number(lastInsertRowid) % INDEX_BATCH === 0) db.run(`INSERT OR IGNORE INTO requests_by_owner ${NEWEST_BATCH}`);
}

export function loadRequest(db: Reader, deliveryId: string): StoredRequest | undefined {
  const row = db.get<Row>(`${REQUESTS} WHERE id = ?`, deliveryId);
  return row && parsed(row);
}

/** Newest first. */
export function latestRequests(db: Reader, ownerId: string | undefined, before: string, limit: number) {
  const newest = 'id < ? ORDER BY id DESC LIMIT ?';
  if (ownerId === undefined) return db.all<Row>(`${REQUESTS} WHERE ${newest}`, before, limit).map(parsed);
  const sql = `${REQUESTS} WHERE id IN (
                 SELECT id FROM (SELECT id FROM requests_by_owner WHERE owner_id = ? AND ${newest})
                 UNION ALL SELECT id FROM (${NEWEST_BATCH}) WHERE owner_id = ?)
               AND ${newest}`;
  return db.all<Row>(sql, ownerId, before, limit, ownerId, before, limit).map(parsed);
}

/** The newest cancel or reschedule, as it stands until the delivery service has answered it. */
export function latestChange(db: Reader, deliveryId: string): LastChange | undefined {
  const sql = `SELECT iif(reschedule IS NULL, 'cancel', 'reschedule') AS type, revision, 'pending' AS status
               FROM changes WHERE delivery_id = ? ORDER BY revision DESC`;
  return db.get(sql, deliveryId);
}

/** Numbers a change. A cancel is one with no new places or times. */
export function storeChange(db: Db, deliveryId: string, reschedule?: Omit<Change, 'revision'>): number {
  const revision = (latestChange(db, deliveryId)?.revision ?? 0) + 1;
  db.run('INSERT INTO changes VALUES (?, ?, ?)', deliveryId, revision, reschedule ? JSON.stringify(reschedule) : null);
  return revision;
}

export function reschedulesOf(db: Reader, deliveryId: string): Change[] {
  const sql =
    'SELECT revision, reschedule FROM changes WHERE delivery_id = ? AND reschedule NOT NULL ORDER BY revision';
  const rows = db.all<{ revision: number; reschedule: string }>(sql, deliveryId);
  return rows.map(({ revision, reschedule }) => ({ revision, ...JSON.parse(reschedule) }));
}
