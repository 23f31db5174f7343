// Finds requests by owner, by package and by time, through tables that are filled in batches.
import { id } from '../../../../streams/delivery/booking.ts';
import type { Metadata } from '../../../../streams/delivery/metadata.ts';
import { query, type Reader, z } from '../../../runtime/index.ts';
import { NEWEST_BATCH, PACKAGE_ID, type StoredRequest, selectRequests } from './requests.ts';

const search = z.object({
  ownerId: id.optional(),
  packageId: id.optional(),
  before: id.optional(),
  from: z.number().optional().describe('Booked at this time or later'),
  to: z.number().optional().describe('Booked before this time'),
  limit: z.number().int().min(1).max(1001),
});

/** An id starts with the time at which it was made, so these digits sort before every id of that time or later. */
function idsFrom(time: number): string {
  const hex = time.toString(16).padStart(12, '0');
  return `${hex.slice(0, 8)}-${hex.slice(8)}`;
}

/**
 * Bounds on the ids of the requests in a span of time. An id's time is never before its request's, but it runs ahead
 * after the clock has been set back, and the batches tell how far.
 */
function idSpan(db: Reader, { from = 0, to }: { from?: number | undefined; to?: number | undefined }) {
  const after = from > 0 ? idsFrom(from) : '';
  if (to === undefined) return { after, before: '~' };
  const sql = `SELECT max(last) || '~' AS before FROM (
                 SELECT ? AS last
                 UNION ALL SELECT last_id_time FROM request_batches WHERE earliest < ?
                 UNION ALL SELECT substr(id, 1, 13) FROM requests NOT INDEXED WHERE ${NEWEST_BATCH} AND time < ?)`;
  return { after, before: db.get<{ before: string }>(sql, idsFrom(to), to, to)?.before ?? '~' };
}

/** Newest first. */
export function latestRequests(db: Reader, wanted: z.infer<typeof search>): StoredRequest[] {
  const { ownerId, packageId, from = 0, to = Number.MAX_SAFE_INTEGER, limit } = wanted;
  const span = idSpan(db, wanted);
  const before = wanted.before !== undefined && wanted.before < span.before ? wanted.before : span.before;
  const newest = 'id > ? AND id < ? AND time >= ? AND time < ? ORDER BY id DESC LIMIT ?';
  const bounds = [span.after, before, from, to, limit];
  if (ownerId === undefined && packageId === undefined) return selectRequests(db, newest, ...bounds);

  const idsIn = (sql: string, ...values: (string | number | null)[]) =>
    db.all<{ id: string }>(sql, ...values).map((row) => row.id);
  const owner = ownerId ?? null;
  const ids = idsIn(
    `SELECT id FROM requests NOT INDEXED
     WHERE ${NEWEST_BATCH} AND owner_id = coalesce(?, owner_id) AND (? IS NULL OR ${PACKAGE_ID} = ?)`,
    owner,
    packageId ?? null,
    packageId ?? null,
  );
  if (packageId === undefined) {
    const sql = `SELECT id FROM requests_by_owner i CROSS JOIN requests USING (id) WHERE i.owner_id = ? AND ${newest}`;
    ids.push(...idsIn(sql, owner, ...bounds));
  } else {
    const sql = `SELECT id FROM requests_by_package i CROSS JOIN requests USING (id)
                 WHERE segment = ? AND package_id = ? AND i.owner_id = coalesce(?, i.owner_id) AND ${newest}`;
    const last = db.get<{ n: number | null }>('SELECT max(segment) AS n FROM requests_by_package')?.n ?? -1;
    for (let segment = last, enough = ids.length + limit; segment >= 0 && ids.length < enough; segment--) {
      ids.push(...idsIn(sql, segment, packageId, owner, ...bounds));
    }
  }
  return selectRequests(db, `id IN (SELECT value FROM json_each(?)) AND ${newest}`, JSON.stringify(ids), ...bounds);
}

export const listRequests = query('list', search, (wanted, db) => latestRequests(db, wanted));

export const findIdSpan = query('idSpan', search.pick({ from: true, to: true }), (span, db) => idSpan(db, span));

/** By id, for those of the requests that have any. */
export const findMetadata = query('metadata', z.object({ among: z.array(id).max(1001) }), ({ among }, db) => {
  const sql = `SELECT id, booking -> 'metadata' AS json FROM requests
               WHERE id IN (SELECT value FROM json_each(?)) AND json NOT NULL`;
  const rows = db.all<{ id: string; json: string }>(sql, JSON.stringify(among));
  return rows.map((row): [string, Metadata] => [row.id, JSON.parse(row.json)]);
});
