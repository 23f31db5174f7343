// Finds requests by owner, by package and by time, through tables that are filled in batches.
import { id } from '../../../../streams/delivery/booking.ts';
import type { Metadata } from '../../../../streams/delivery/metadata.ts';
import { query, type Reader, z } from '../../../runtime/index.ts';
import { INDEXES, METADATA, NEWEST_BATCH, type StoredRequest, selectRequests } from './requests.ts';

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

/** The fields that have an index, with the one that narrows a search most first. */
const INDEXED = ['shortId', 'packageId', 'ownerId'] as const;

/** Newest first. */
export function latestRequests(db: Reader, wanted: Search): StoredRequest[] {
  const { from = 0, to = Number.MAX_SAFE_INTEGER, limit } = wanted;
  const { after, before } = idSpan(db, wanted);
  const given = INDEXED.flatMap((field) => (wanted[field] ? { ...INDEXES[field], key: wanted[field] } : []));
  const matches = [...given.map(({ value }) => `${value} = ?`), 'id > ? AND id < ? AND time >= ? AND time < ?'];
  const newest = `${matches.join(' AND ')} ORDER BY id DESC LIMIT ?`;
  const values = [...given.map(({ key }) => key), after, before, from, to, limit];
  const [index] = given;
  if (!index) return selectRequests(db, newest, ...values);

  const idsIn = (source: string, ...keys: (string | number)[]) =>
    db.all<{ id: string }>(`SELECT id FROM ${source} AND ${newest}`, ...keys, ...values).map((row) => row.id);
  const inSegment = `${index.table} i CROSS JOIN requests ON requests.rowid = request
                     WHERE segment = ? AND i.${index.column} = ?`;
  const segments = `SELECT segment, last_id_time || '~' AS bound FROM request_segments s
                    WHERE first_id_time < ? AND bound > ?
                      AND EXISTS (SELECT 1 FROM ${index.table} WHERE segment = s.segment AND ${index.column} = ?)
                    ORDER BY last_id_time DESC`;
  let ids = idsIn(`requests NOT INDEXED WHERE ${NEWEST_BATCH}`);
  for (const { segment, bound } of db.all<{ segment: number; bound: string }>(segments, before, after, index.key)) {
    if ((ids[limit - 1] ?? '') > bound) break;
    ids = [...new Set([...ids, ...idsIn(inSegment, segment, index.key)])].sort().reverse().slice(0, limit);
  }
  return selectRequests(db, 'id IN (SELECT value FROM json_each(?)) ORDER BY id DESC', JSON.stringify(ids));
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
  const sql = `SELECT id, ${METADATA} AS json FROM requests
               WHERE id IN (SELECT value FROM json_each(?)) AND json NOT NULL`;
  const rows = db.all<{ id: string; json: string }>(sql, JSON.stringify(among));
  return rows.map((row): [string, Metadata] => [row.id, JSON.parse(row.json)]);
});
