// Looking deliveries up: a page of JSON, or all of them as CSV.
import { field, looseKeys, oneOf, readText, refuse, text } from '../../../streams/coercion.ts';
import { STATUSES } from '../../../streams/delivery/booking.ts';
import { ownerId } from '../../../streams/delivery/request.ts';
import { timeInQuery } from '../../../streams/delivery/time.ts';
import { type Caller, optional, pageSchema, paging, route, scopeOf, turns } from '../../platform/index.ts';
import { Rejection, Unavailable } from '../../runtime/index.ts';
import type { ApiContext } from './context.ts';
import type { ListFilter } from './delivery-lists.ts';
import { deliveryView } from './delivery-views.ts';
import { preferred } from './formats.ts';
import { sendParts } from './streaming.ts';

/** Few enough that a booking which arrives meanwhile waits only some milliseconds. */
const EXPORT_PAGE = 200;

/** Each holds a page in memory for as long as its client takes to read it. */
const MAX_EXPORTS = 16;

const CSV_HEADERS = {
  'content-type': 'text/csv; charset=utf-8',
  'content-disposition': 'attachment; filename="deliveries.csv"',
  vary: 'Accept',
};

const shortId = field({ type: 'string', description: "The last eight characters of a delivery's id" }, (value) => {
  const digits = readText(value, 128).toLowerCase();
  return /^[0-9a-f]{8}$/.test(digits) ? digits : refuse("must be the last eight characters of a delivery's id");
});

export function searchRoutes(gateway: ApiContext) {
  const { lists } = gateway;
  const admitted = turns('exports', { all: Number.POSITIVE_INFINITY, each: MAX_EXPORTS, queued: MAX_EXPORTS });
  const inTurn = turns('pages', { all: 2, each: 1, queued: MAX_EXPORTS });

  /** Without a filter, there is only the header. */
  async function* csvOf(caller: Caller, filter: ListFilter | null): AsyncIterable<string> {
    const { CSV_HEADER, csvRows } = await import('./delivery-csv.ts');
    if (!filter) return yield CSV_HEADER;
    for (let [header, before] = [CSV_HEADER, filter.before]; ; header = '') {
      const page = await inTurn(caller, () => lists.page({ ...filter, before, limit: EXPORT_PAGE }));
      if ('unavailable' in page) throw new Unavailable('an export needs the delivery service, which does not answer');
      yield header + csvRows(page.items);
      if (page.next === null) return;
      before = page.next;
    }
  }

  return [
    route({
      method: 'GET',
      path: '/api/deliveries',
      summary: 'List deliveries, newest first. A filter by status needs the delivery service',
      audience: 'owner',
      headers: { Accept: 'text/csv gives all matching deliveries, whatever the `limit`' },
      query: looseKeys({
        // An empty one is refused: from an unset variable it would match everything, in a script that may erase it all.
        ownerId: ownerId.optional(),
        status: optional(oneOf(STATUSES)),
        lost: optional(oneOf(['true'])).describe('Only those whose package is lost, with no resolution yet'),
        packageId: text(128).optional(),
        shortId: shortId.optional(),
        from: timeInQuery.optional().describe('Booked at this time or later: ISO 8601 with an offset'),
        to: timeInQuery.optional().describe('Booked before this time'),
        ...paging,
      }),
      answer: pageSchema(deliveryView),
      formats: ['text/csv'],
      answerHeaders: { 'Content-Disposition': "A CSV file's name" },
      handle({ query: { cursor, ...query }, caller, request, reply }) {
        if ((query.from ?? 0) > (query.to ?? Number.POSITIVE_INFINITY)) {
          throw new Rejection('to: is earlier than from', { field: 'to' });
        }
        const scope = scopeOf(caller, query.ownerId);
        const filter = scope && { ...query, ...scope, lost: query.lost !== undefined, before: cursor };
        if (preferred(request, ['application/json', 'text/csv']) === 'text/csv') {
          return admitted(caller, () => sendParts(gateway, reply, CSV_HEADERS, csvOf(caller, filter)));
        }
        reply.header('vary', 'Accept');
        return filter ? lists.page(filter) : { items: [], next: null };
      },
    }),
  ];
}
