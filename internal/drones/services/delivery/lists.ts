import { type Delivery, id, STATUSES } from '../../../../streams/delivery/booking.ts';
import { query, z } from '../../../runtime/index.ts';
import { CREATED_AT, type SagaRow, unpackSaga } from './packed-saga.ts';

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

type Filter = z.infer<typeof filter>;
type Clause = [sql: string, ...values: string[]];

const OLDEST_SCHEDULED = "(SELECT min(id) FROM deliveries WHERE status = 'scheduled')";
const BY_SEGMENT = 'segments CROSS JOIN deliveries INDEXED BY deliveries_by_owner USING (segment)';

/** The segments that hold ids from `lowest`, an expression, to below `before`. */
const segmentsBetween = (lowest: string) =>
  `start >= (SELECT max(start) FROM segments WHERE start <= ${lowest}) AND start < ?`;

/**
 * Where to search, and in which order. To keep booking fast, the index on owner and status leaves out `pending` and
 * `scheduled`, so an owner's are found by the status and by the owner respectively.
 */
function sourceFor({ ownerId, status, lost, among, after = '', before = '~' }: Filter): [Clause, order: string] {
  if (!ownerId || among || lost) return [['deliveries WHERE true'], 'id DESC'];
  if (status === 'pending') return [['deliveries INDEXED BY deliveries_by_status WHERE true'], 'id DESC'];
  if (status && status !== 'scheduled') {
    return [["deliveries WHERE status != 'pending' AND status != 'scheduled'"], 'id DESC'];
  }
  const lowest = status ? `max(?, ${OLDEST_SCHEDULED})` : '?';
  return [[`${BY_SEGMENT} WHERE ${segmentsBetween(lowest)}`, after, before], 'start DESC, id DESC'];
}

/** Newest first, as ids sort by time. */
export const listDeliveries = query('list', filter, (wanted, db): Delivery[] => {
  const { ownerId, status, lost, among, after = '', before = '~', limit } = wanted;
  const [from, to] = [wanted.from, wanted.to].map((time) => (time === undefined ? time : new Date(time).toISOString()));
  const [source, order] = sourceFor(wanted);
  const clauses: Clause[] = [source, ['id >= ? AND id < ?', after, before]];
  if (ownerId) clauses.push(['owner_id = ?', ownerId]);
  if (status) clauses.push(['status = ?', status]);
  if (lost) clauses.push(['id IN lost_packages']);
  if (among) clauses.push(['id IN (SELECT value FROM json_each(?))', JSON.stringify(among)]);
  if (from) clauses.push([`${CREATED_AT} >= ?`, from]);
  if (to) clauses.push([`${CREATED_AT} < ?`, to]);
  const sql = `SELECT id, status, saga FROM ${clauses.map(([sql]) => sql).join(' AND ')} ORDER BY ${order} LIMIT ?`;
  const values = clauses.flatMap(([, ...values]) => values);
  return db.all<SagaRow>(sql, ...values, limit).map((row) => unpackSaga(row).delivery);
});
