import { type Delivery, type FINAL_STATUSES, id, STATUSES, type Status } from '../../../../streams/delivery/booking.ts';
import type { DeliveryScheduled } from '../../../../streams/delivery/index.ts';
import { type DataOf, type Db, query, type Reader, z } from '../../../runtime/index.ts';

interface SagaOf<State extends Delivery> {
  delivery: State;
  /** The number of the newest plan received, or 0. Events about older plans are ignored. */
  assignment: number;
  /** The latest reschedule that its plan includes. Absent from what earlier versions stored. */
  revision?: number;
  /** While it waits for a drone: its owner has had `delivery.scheduled`, and this is what it was last told. */
  told?: string | undefined;
  /** The deadline that it has announced it will miss. */
  misses?: string | undefined;
  /** The drone has been told that it may pick up, so a cancel is too late. */
  cleared: boolean;
  /** The drone of this assignment waits at the pickup, and a timer will clear it. */
  clearanceDeferred?: true;
}

type FinalStatus = (typeof FINAL_STATUSES)[number];
export type ActiveStatus = Exclude<Status, 'pending' | FinalStatus>;

/** Waits for its first drone or, with `waitingUntil`, for another. */
type PendingSaga = SagaOf<Delivery & { status: 'pending' }>;
/** Has a drone and ETAs. */
export type ActiveSaga = SagaOf<DataOf<typeof DeliveryScheduled> & { status: ActiveStatus }>;
type EndedSaga = SagaOf<Delivery & { status: FinalStatus }>;

/** A delivery and the service's private state for it, tagged by `delivery.status`. */
export type Saga = PendingSaga | ActiveSaga | EndedSaga;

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
];

export function load(db: Reader, deliveryId: string): Saga | undefined {
  const row = db.get<{ saga: string }>('SELECT saga FROM deliveries WHERE id = ?', deliveryId);
  return row && JSON.parse(row.saga);
}

export function save(db: Db, saga: Saga): void {
  const { deliveryId, ownerId, status } = saga.delivery;
  const sql = `INSERT INTO deliveries VALUES (?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET status = excluded.status, saga = excluded.saga`;
  db.run(sql, deliveryId, ownerId, status, JSON.stringify(saga));
}

export const findDelivery = query('find', z.object({ deliveryId: id }), ({ deliveryId }, db) => {
  const saga = load(db, deliveryId);
  return saga && { delivery: saga.delivery, cleared: saga.cleared };
});

const filter = z.object({
  ownerId: id.optional(),
  status: z.enum(STATUSES).optional(),
  lost: z.boolean().optional().describe('Only those whose package is lost, with no resolution'),
  after: z.string().optional(),
  before: z.string().optional(),
  from: z.number().optional().describe('Created at this time or later. Bound the ids too, as no index has the time'),
  to: z.number().optional().describe('Created before this time'),
  among: z.array(id).max(1001).optional(),
  limit: z.number().int().min(1).max(1001),
});

/**
 * To keep booking fast, the index on owner and status leaves out `pending` and `scheduled`. These conditions steer
 * SQLite to another index for each: a `+` stops it from using the index on that column.
 */
const OWNERS_WITH: Partial<Record<Status, string>> = {
  pending: '+owner_id = ? AND status = ?',
  scheduled: 'owner_id = ? AND +status = ?',
};
const OLDEST_SCHEDULED = "(SELECT min(id) FROM deliveries WHERE status = 'scheduled')";
const CREATED_AT = "saga ->> '$.delivery.createdAt'";
const OWNERS_PAST_BOOKING = "owner_id = ? AND status = ? AND status != 'pending' AND status != 'scheduled'";

/** Newest first, as ids sort by time. */
export const listDeliveries = query('list', filter, (wanted, db): Delivery[] => {
  const { ownerId, status, lost, among, after = '', before = '~', limit } = wanted;
  const [from, to] = [wanted.from, wanted.to].map((time) => (time === undefined ? time : new Date(time).toISOString()));
  const conditions = [
    ownerId && (status ? (OWNERS_WITH[status] ?? OWNERS_PAST_BOOKING) : 'owner_id = ?'),
    status && !ownerId && 'status = ?',
    lost && 'id IN lost_packages',
    among && 'id IN (SELECT value FROM json_each(?))',
    from && `${CREATED_AT} >= ?`,
    to && `${CREATED_AT} < ?`,
  ].filter(Boolean);
  const values = [ownerId, status, among && JSON.stringify(among), from, to].filter((value) => value !== undefined);
  // SQLite bounds a search by only one of two lower limits, so they are joined.
  const isSparse = ownerId && status === 'scheduled';
  conditions.push(isSparse ? `id >= max(?, ${OLDEST_SCHEDULED}) AND id < ?` : 'id >= ? AND id < ?');
  const sql = `SELECT saga FROM deliveries WHERE ${conditions.join(' AND ')} ORDER BY id DESC LIMIT ?`;
  return db.all<{ saga: string }>(sql, ...values, after, before, limit).map(({ saga }) => JSON.parse(saga).delivery);
});
