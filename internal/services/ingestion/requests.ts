import type { Booking, Change, LastChange } from '../../../streams/delivery/booking.ts';
import type { Db, Reader } from '../../runtime/index.ts';

export const migrations = [
  `CREATE TABLE requests (id TEXT PRIMARY KEY, owner_id TEXT NOT NULL, time INTEGER NOT NULL, booking TEXT NOT NULL);

   CREATE TABLE idempotency_keys (
     owner_id TEXT NOT NULL, key TEXT NOT NULL, delivery_id TEXT NOT NULL, PRIMARY KEY (owner_id, key)) WITHOUT ROWID;

   CREATE TABLE changes (
     delivery_id TEXT NOT NULL, revision INTEGER NOT NULL, reschedule TEXT,
     PRIMARY KEY (delivery_id, revision)) WITHOUT ROWID;

   CREATE TABLE confirmations (delivery_id TEXT PRIMARY KEY, type TEXT NOT NULL, hash TEXT NOT NULL, blob TEXT NOT NULL)`,
];

export interface StoredRequest {
  booking: Booking;
  time: number;
}

type Row = { booking: string; time: number };
const parsed = ({ booking, time }: Row): StoredRequest => ({ booking: JSON.parse(booking), time });

export function storeRequest(db: Db, booking: Booking, time: number): void {
  db.run(
    'INSERT INTO requests VALUES (?, ?, ?, ?)',
    booking.deliveryId,
    booking.ownerId,
    time,
    JSON.stringify(booking),
  );
}

export function loadRequest(db: Reader, deliveryId: string): StoredRequest | undefined {
  const row = db.get<Row>('SELECT booking, time FROM requests WHERE id = ?', deliveryId);
  return row && parsed(row);
}

/** Newest first. Owners have no index here, so a search by owner looks only through the latest requests. */
export function latestRequests(db: Reader, ownerId: string | undefined, before: string, limit: number) {
  const sql = `SELECT booking, time FROM (SELECT * FROM requests WHERE id < ? ORDER BY id DESC LIMIT 5000)
               WHERE owner_id = coalesce(?, owner_id) LIMIT ?`;
  return db.all<Row>(sql, before, ownerId ?? null, limit).map(parsed);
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
