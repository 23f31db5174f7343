import type { Booking, Change, LastChange } from '../../../../streams/delivery/booking.ts';
import { type PackedBooking, packBooking, unpackBooking } from '../../../../streams/delivery/packed.ts';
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

  `DROP TABLE requests_by_owner;
   CREATE TABLE requests_by_owner (
     segment INTEGER NOT NULL, owner_id TEXT NOT NULL, request INTEGER NOT NULL,
     PRIMARY KEY (segment, owner_id, request)) WITHOUT ROWID;
   INSERT INTO requests_by_owner SELECT rowid >> 13, owner_id, rowid FROM requests ORDER BY 1, 2, 3;

   DROP TABLE requests_by_package;
   CREATE TABLE requests_by_package (
     segment INTEGER NOT NULL, package_id TEXT NOT NULL, request INTEGER NOT NULL,
     PRIMARY KEY (segment, package_id, request)) WITHOUT ROWID;
   INSERT INTO requests_by_package
     SELECT rowid >> 13, booking ->> '$.packageInfo.packageId', rowid FROM requests ORDER BY 1, 2, 3;

   CREATE TABLE request_segments (segment INTEGER PRIMARY KEY, first_id_time TEXT NOT NULL, last_id_time TEXT NOT NULL);
   INSERT INTO request_segments
     SELECT rowid >> 13, substr(min(id), 1, 13), substr(max(id), 1, 13) FROM requests GROUP BY 1`,
];

/**
 * An index on the owner or the package would make each commit write a page for every request in it. So the tables that
 * searches use are filled once in this many requests, and a search also looks through those that have come since.
 */
const INDEX_BATCH = 1024;
export const NEWEST_BATCH = `rowid > (SELECT max(rowid) FROM requests) - ${INDEX_BATCH}`;
// A booking is packed, unless a version before 0.4 has stored it.
const PACKAGE_ID = "coalesce(booking ->> 7, booking ->> '$.packageInfo.packageId')";
export const METADATA = "coalesce(nullif(booking -> 11, '0'), booking -> 'metadata')";

/** Owners and ids come in any order. Sorted only within 8,192 requests, a batch touches few pages. */
const SEGMENT = 'rowid >> 13';

/** Each table that searches use, its column, and the value for that in a request's row. */
export const INDEXES = {
  shortId: { table: 'requests_by_short_id', column: 'short_id', value: 'substr(id, -8)' },
  packageId: { table: 'requests_by_package', column: 'package_id', value: PACKAGE_ID },
  ownerId: { table: 'requests_by_owner', column: 'owner_id', value: 'requests.owner_id' },
};

const FROM_NEWEST_BATCH = `FROM requests NOT INDEXED WHERE ${NEWEST_BATCH}`;

const INDEX_NEWEST_BATCH = [
  ...Object.values(INDEXES).map(
    ({ table, value }) => `INSERT OR IGNORE INTO ${table} SELECT ${SEGMENT}, ${value}, rowid ${FROM_NEWEST_BATCH}`,
  ),
  `INSERT INTO request_batches SELECT min(time), substr(max(id), 1, 13) ${FROM_NEWEST_BATCH}`,
  `INSERT INTO request_segments
   SELECT ${SEGMENT}, substr(min(id), 1, 13), substr(max(id), 1, 13) ${FROM_NEWEST_BATCH} GROUP BY 1
   ON CONFLICT DO UPDATE SET first_id_time = min(first_id_time, excluded.first_id_time),
                             last_id_time = max(last_id_time, excluded.last_id_time)`,
];

export interface StoredRequest {
  booking: Booking;
  time: number;
  /** If so, the booking's places and times may no longer hold. */
  rescheduled: boolean;
}

const REQUESTS = `SELECT id, booking, time,
                    EXISTS (SELECT 1 FROM changes WHERE delivery_id = id AND reschedule NOT NULL) AS rescheduled
                  FROM requests`;

type Row = { id: string; booking: string; time: number; rescheduled: number };

function parsed({ id, booking, time, rescheduled }: Row): StoredRequest {
  const stored: PackedBooking | Booking = JSON.parse(booking);
  return { booking: Array.isArray(stored) ? unpackBooking(id, stored) : stored, time, rescheduled: rescheduled === 1 };
}

export function storeRequest(db: Db, booking: Booking, time: number): void {
  const sql = 'INSERT INTO requests VALUES (?, ?, ?, ?)';
  const packed = JSON.stringify(packBooking(booking));
  const { lastInsertRowid } = db.run(sql, booking.deliveryId, booking.ownerId, time, packed);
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
  for (const { table, column, value } of Object.values(INDEXES)) {
    const entry = `SELECT ${SEGMENT}, ${value}, rowid FROM requests WHERE id = ?`;
    db.run(`DELETE FROM ${table} WHERE (segment, ${column}, request) = (${entry})`, deliveryId);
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
