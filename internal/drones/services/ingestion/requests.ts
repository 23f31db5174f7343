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

  `CREATE TABLE requests_by_package (
     segment INTEGER NOT NULL, package_id TEXT NOT NULL, id TEXT NOT NULL, owner_id TEXT NOT NULL,
     PRIMARY KEY (segment, package_id, id)) WITHOUT ROWID;
   INSERT INTO requests_by_package
     SELECT rowid >> 13, booking ->> '$.packageInfo.packageId', id, owner_id FROM requests ORDER BY 1, 2, 3;

   CREATE TABLE requests_by_short_id (
     segment INTEGER NOT NULL, short_id TEXT NOT NULL, request INTEGER NOT NULL,
     PRIMARY KEY (segment, short_id, request)) WITHOUT ROWID;
   INSERT INTO requests_by_short_id SELECT rowid >> 13, substr(id, -8), rowid FROM requests ORDER BY 1, 2, 3;

   CREATE TABLE request_batches (earliest INTEGER NOT NULL, last_id_time TEXT NOT NULL);
   INSERT INTO request_batches SELECT min(time), substr(max(id), 1, 13) FROM requests GROUP BY rowid >> 10;

   ALTER TABLE confirmations ADD COLUMN details TEXT;
   CREATE TABLE blob_parts (
     delivery_id TEXT NOT NULL, hash TEXT NOT NULL, n INTEGER NOT NULL, text TEXT NOT NULL,
     PRIMARY KEY (delivery_id, hash, n))`,
];

/**
 * An index on the owner or the package would make each commit write a page for every request in it. So the tables that
 * searches use are filled once in this many requests, and a search also looks through those that have come since.
 */
const INDEX_BATCH = 1024;
export const NEWEST_BATCH = `rowid > (SELECT max(rowid) FROM requests) - ${INDEX_BATCH}`;
export const PACKAGE_ID = "booking ->> '$.packageInfo.packageId'";
export const SHORT_ID = 'substr(id, -8)';

/** Package ids and short ids come in any order. Sorted only within 8,192 requests, a batch touches few pages. */
const SEGMENT = 'rowid >> 13';

const INDEX_NEWEST_BATCH = [
  'INSERT OR IGNORE INTO requests_by_owner SELECT owner_id, id',
  `INSERT OR IGNORE INTO requests_by_package SELECT ${SEGMENT}, ${PACKAGE_ID}, id, owner_id`,
  `INSERT OR IGNORE INTO requests_by_short_id SELECT ${SEGMENT}, ${SHORT_ID}, rowid`,
  'INSERT INTO request_batches SELECT min(time), substr(max(id), 1, 13)',
].map((insert) => `${insert} FROM requests NOT INDEXED WHERE ${NEWEST_BATCH}`);

export interface StoredRequest {
  booking: Booking;
  time: number;
  /** If so, the booking's places and times may no longer hold. */
  rescheduled: boolean;
}

const REQUESTS = `SELECT booking, time,
                    EXISTS (SELECT 1 FROM changes WHERE delivery_id = id AND reschedule NOT NULL) AS rescheduled
                  FROM requests`;

type Row = { booking: string; time: number; rescheduled: number };
const parsed = ({ booking, time, rescheduled }: Row): StoredRequest => ({
  booking: JSON.parse(booking),
  time,
  rescheduled: rescheduled === 1,
});

export function storeRequest(db: Db, booking: Booking, time: number): void {
  const sql = 'INSERT INTO requests VALUES (?, ?, ?, ?)';
  const { lastInsertRowid } = db.run(sql, booking.deliveryId, booking.ownerId, time, JSON.stringify(booking));
  if (Number(lastInsertRowid) % INDEX_BATCH === 0) for (const sql of INDEX_NEWEST_BATCH) db.run(sql);
}

export function loadRequest(db: Reader, deliveryId: string): StoredRequest | undefined {
  const row = db.get<Row>(`${REQUESTS} WHERE id = ?`, deliveryId);
  return row && parsed(row);
}

export const selectRequests = (db: Reader, condition: string, ...values: (string | number)[]): StoredRequest[] =>
  db.all<Row>(`${REQUESTS} WHERE ${condition}`, ...values).map(parsed);

/** Call before the request's own row is deleted. */
export function unindexRequest(db: Db, deliveryId: string): void {
  for (const [table, key, values] of [
    ['requests_by_owner', 'owner_id, id', 'owner_id, id'],
    ['requests_by_package', 'segment, package_id, id', `${SEGMENT}, ${PACKAGE_ID}, id`],
    ['requests_by_short_id', 'segment, short_id, request', `${SEGMENT}, ${SHORT_ID}, rowid`],
  ]) {
    db.run(`DELETE FROM ${table} WHERE (${key}) = (SELECT ${values} FROM requests WHERE id = ?)`, deliveryId);
  }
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
