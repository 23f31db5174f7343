// Finds requests by owner, by package and by time, through tables that are filled in batches.
import { id } from '../../../../streams/delivery/booking.ts';
import type { Metadata } from '../../../../streams/delivery/metadata.ts';
import { query, type Reader, z } from '../../../runtime/index.ts';
import { NEWEST_BATCH, PACKAGE_ID, SHORT_ID, type StoredRequest, selectRequests } from './requests.ts';

const search = z.object({
  ownerId: id.optional(),
  packageId: id.optional(),
  shortId: id.optional().describe('The last eight characters of the id'),
  before: z.string().optional(),
  from: z.number().optional().describe('Booked at this time or later'),
  to: z.number().optional().describe('Booked before this time'),
  limit: z.number().int().min(1).max(1001),
});

type Search = z.infer<typeof search>;

/** An id starts with the time at which it was made, so these digits sort before every id of that time or later. */
function idsFrom(time: number): string {
  const hex = time.toString(16).padStart(12, '0');
  return `${hex.slice(0, 8)}-${hex.slice(8)}`;
}

/**
 * Bounds on the ids of the requests in a span of time. An id's time is never before its request's, but it runs ahead
 * after the clock has been set back, and the batches tell how far.
 */
function idSpan(db: Reader, { from = 0, to, before = '~' }: Pick<Search, 'from' | 'to' | 'before'>) {
  const after = from > 0 ? idsFrom(from) : '';
  if (to === undefined) return { after, before };
  const sql = `SELECT min(max(last) || '~', ?) AS before FROM (
                 SELECT ? AS last
                 UNION ALL SELECT last_id_time FROM request_batches WHERE earliest < ?
                 UNION ALL SELECT substr(id, 1, 13) FROM requests NOT INDEXED WHERE ${NEWEST_BATCH} AND time < ?)`;
  return { after, before: db.get<{ before: string }>(sql, before, idsFrom(to), to, to)?.before ?? before };
}

type Clause = [sql: string, ...values: (string | number)[]];

/** The index that narrows a search most, as the source of a query. One in segments takes the segment first. */
function indexFor({ ownerId, packageId, shortId }: Search): Clause | undefined {
  const joined = 'i CROSS JOIN requests USING (id)';
  if (shortId) {
    const source = 'requests_by_short_id CROSS JOIN requests ON requests.rowid = request';
    return [`${source} WHERE segment = ? AND short_id = ?`, shortId];
  }
  if (packageId) {
    const sql = `requests_by_package ${joined} WHERE segment = ? AND package_id = ?`;
    return ownerId ? [`${sql} AND i.owner_id = ?`, packageId, ownerId] : [sql, packageId];
  }
  return ownerId ? [`requests_by_owner ${joined} WHERE i.owner_id = ?`, ownerId] : undefined;
}

/** What a request must meet, with the order and the limit. */
function matching(db: Reader, wanted: Search): Clause {
  const { ownerId, packageId, shortId, from = 0, to = Number.MAX_SAFE_INTEGER, limit } = wanted;
  const span = idSpan(db, wanted);
  const equals = Object.entries({ 'requests.owner_id': ownerId, [SHORT_ID]: shortId, [PACKAGE_ID]: packageId });
  const given = equals.filter((pair): pair is [string, string] => pair[1] !== undefined);
  const conditions = [...given.map(([column]) => `${column} = ?`), 'id > ? AND id < ? AND time >= ? AND time < ?'];
  const bounds = [span.after, span.before, from, to];
  return [`${conditions.join(' AND ')} ORDER BY id DESC LIMIT ?`, ...given.map(([, value]) => value), ...bounds, limit];
}

/** Newest first. */
export function latestRequests(db: Reader, wanted: Search): StoredRequest[] {
  const [newest, ...values] = matching(db, wanted);
  const index = indexFor(wanted);
  if (!index) return selectRequests(db, newest, ...values);
  const idsIn = (...[source, ...keys]: Clause) =>
    db.all<{ id: string }>(`SELECT id FROM ${source} AND ${newest}`, ...keys, ...values).map((row) => row.id);
  const [source, ...keys] = index;
  const indexed: string[] = [];
  if (wanted.shortId || wanted.packageId) {
    const last = db.get<{ n: number | null }>('SELECT max(segment) AS n FROM requests_by_package')?.n ?? -1;
    for (let n = last; n >= 0 && indexed.length < wanted.limit; n--) indexed.push(...idsIn(source, n, ...keys));
  } else indexed.push(...idsIn(...index));
  const ids = JSON.stringify([...indexed, ...idsIn(`requests NOT INDEXED WHERE ${NEWEST_BATCH}`)]);
  return selectRequests(db, 'id IN (SELECT value FROM json_each(?)) ORDER BY id DESC LIMIT ?', ids, wanted.limit);
}

export const listRequests = query('list', search, (wanted, db) => latestRequests(db, wanted));

/**
 * The span that holds every delivery created in the one given. A delivery's `createdAt` is the time of its first event,
 * which is a moment after that of its request, so the span starts at the request before.
 */
export const findSpan = query('span', search, ({ from: wanted, to, before }, db) => {
  const sql = 'SELECT min(time, ?) AS time FROM requests WHERE id < ? ORDER BY id DESC';
  const from = wanted && (db.get<{ time: number }>(sql, wanted, idsFrom(wanted))?.time ?? 0);
  return { from, ...idSpan(db, { from, to, before }) };
});

/** By id, for those of the requests that have any. */
export const findMetadata = query('metadata', z.object({ among: z.array(id).max(1001) }), ({ among }, db) => {
  const sql = `SELECT id, booking -> 'metadata' AS json FROM requests
               WHERE id IN (SELECT value FROM json_each(?)) AND json NOT NULL`;
  const rows = db.all<{ id: string; json: string }>(sql, JSON.stringify(among));
  return rows.map((row): [string, Metadata] => [row.id, JSON.parse(row.json)]);
});
