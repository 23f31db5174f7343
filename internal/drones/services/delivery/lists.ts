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
type Clause = [sql: string, ...values: (string | number)[]];

/**
 * The index that narrows a search most. To keep booking fast, the one on owner and status leaves out `pending` and
 * `scheduled`, so an owner's are found by the status and by the owner respectively.
 */
function indexFor({ ownerId, status, lost, among }: Filter): [name: string, condition: string] | undefined {
  if (among || lost) return undefined;
  if (!ownerId || status === 'pending') return status && ['deliveries_by_status', 'true'];
  if (!status) return ['deliveries_by_owner', 'true'];
  return status === 'scheduled'
    ? ['deliveries_by_owner', "EXISTS (SELECT 1 FROM deliveries WHERE status = 'scheduled' AND segment = s.segment)"]
    : ['deliveries_past_booking', "status != 'pending' AND status != 'scheduled'"];
}

/** Where to search, and in which order. */
function sourceFor(wanted: Filter, after: string, before: string): [Clause, order: string] {
  const [index, condition] = indexFor(wanted) ?? [];
  if (!index) return [['deliveries INDEXED BY sqlite_autoindex_deliveries_1 WHERE true'], 'id DESC'];
  const sql = `segments s CROSS JOIN deliveries INDEXED BY ${index} USING (segment)
               WHERE start >= (SELECT max(start) FROM segments WHERE start <= ?) AND start < ? AND ${condition}`;
  return [[sql, after, before], 'start DESC, id DESC'];
}

/** Newest first, as ids sort by time. */
export const listDeliveries = query('list', filter, (wanted, db): Delivery[] => {
  const { ownerId, status, lost, among, after = '', before = '~', from, to, limit } = wanted;
  const [source, order] = sourceFor(wanted, after, before);
  const clauses: Clause[] = [source, ['id >= ? AND id < ?', after, before]];
  if (ownerId) clauses.push(['owner_id = ?', ownerId]);
  if (status) clauses.push(['status = ?', status]);
  if (lost) clauses.push(['id IN lost_packages']);
  if (among) clauses.push(['id IN (SELECT value FROM json_each(?))', JSON.stringify(among)]);
  if (from !== undefined) clauses.push([`${CREATED_AT} >= ?`, from]);
  if (to !== undefined) clauses.push([`${CREATED_AT} < ?`, to]);
  const sql = `SELECT id, status, saga FROM ${clauses.map(([sql]) => sql).join(' AND ')} ORDER BY ${order} LIMIT ?`;
  const values = clauses.flatMap(([, ...values]) => values);
  return db.all<SagaRow>(sql, ...values, limit).map((row) => unpackSaga(row).delivery);
});
