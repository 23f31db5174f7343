import { z } from 'zod';
import { looseKeys } from '../../../../streams/coercion.ts';
import { deadLetter, letterOutcome } from '../../../runtime/admin/dead-letter-operations.ts';
import {
  countDeadLetters,
  dropDeadLetter,
  groupDeadLetters,
  listDeadLetters,
  outcomeOfDeadLetter,
  replayDeadLetter,
  settleDeadLetters,
  showDeadLetter,
} from '../../inspect/dead-letters.ts';
import type { Gateway } from '../gateway.ts';
import { optional, pageSchema, paging, partial, unavailable } from '../paging.ts';
import { route } from '../route.ts';

const counted = {
  service: z.string(),
  count: z.number(),
  asOf: z.string().describe('Send it with a replay or a drop to act only on the letters that are counted here'),
};
const group = deadLetter.pick({ cause: true }).extend({ ...counted, latestId: z.string() });
const services = z.array(
  z.object({ ...counted, replaying: z.number().describe('Of all causes. They are not in `count`') }),
);
const filter = { service: optional(z.string()), cause: optional(z.string()) };
// A mistaken one would compare above every id, and so would select every letter.
const asOf = z.union([z.guid(), z.literal('0')], 'must be the asOf of a count or of a dead letter').optional();

export const deadLetterRoutes = ({ directory }: Gateway) => [
  route({
    method: 'GET',
    path: '/api/deadletters',
    summary: "List all services' dead letters, newest first",
    audience: 'operator',
    query: looseKeys({
      ...filter,
      replaying: optional(z.stringbool()).describe('Lists those that are being replayed instead'),
      ...paging,
    }),
    answer: pageSchema(deadLetter),
    handle: async ({ query }) => partial(await listDeadLetters(directory, query, query.limit, query.cursor)),
  }),
  route({
    method: 'GET',
    path: '/api/deadletters/groups',
    summary: 'Count dead letters by service and cause',
    audience: 'operator',
    answer: z.object({ items: z.array(group).describe("Each service's 200 largest groups"), services, unavailable }),
    handle: async () => partial(await groupDeadLetters(directory)),
  }),
  route({
    method: 'GET',
    path: '/api/deadletters/count',
    summary: "Count each service's dead letters, or those of one cause",
    audience: 'operator',
    query: looseKeys(filter),
    answer: z.object({ services, unavailable }),
    handle: async ({ query }) => partial(await countDeadLetters(directory, query)),
  }),
  ...(['replay', 'drop'] as const).map((action) =>
    route({
      method: 'POST',
      path: `/api/deadletters/groups/${action}`,
      summary: `${action === 'replay' ? 'Replay' : 'Drop'} a service's dead letters, or those of one cause`,
      audience: 'operator',
      body: looseKeys({ service: z.string(), cause: z.string().min(1).optional(), asOf }),
      answer: z.object({ count: z.number(), unavailable }),
      handle: async ({ body }) => partial(await settleDeadLetters(directory, action, body)),
    }),
  ),
  route({
    method: 'GET',
    path: '/api/deadletters/{id}',
    summary: 'Read a dead letter, with its whole payload',
    audience: 'operator',
    answer: deadLetter,
    handle: ({ id }) => showDeadLetter(directory, id),
  }),
  route({
    method: 'GET',
    path: '/api/deadletters/{id}/outcome',
    summary: 'Say what has come of a dead letter, also after it has gone',
    audience: 'operator',
    answer: letterOutcome,
    handle: ({ id }) => outcomeOfDeadLetter(directory, id),
  }),
  route({
    method: 'POST',
    path: '/api/deadletters/{id}/replay',
    summary: 'Have its service, and no other, handle it again',
    audience: 'operator',
    body: looseKeys({
      data: z.unknown().optional().describe('Edited data, sent as a new event caused by the original'),
      asOf,
    }).optional(),
    bodyLimit: 500_000,
    status: 202,
    statuses: { 409: 'It is being replayed, or has changed since it was read' },
    answer: z.object({ id: z.string() }),
    handle: ({ id, body }) => replayDeadLetter(directory, id, { edited: body?.data, asOf: body?.asOf }),
  }),
  route({
    method: 'DELETE',
    path: '/api/deadletters/{id}',
    summary: 'Drop a dead letter for good',
    audience: 'operator',
    query: looseKeys({ asOf }),
    status: 204,
    statuses: { 409: 'It is being replayed, or has changed since it was read' },
    handle: ({ id, query }) => dropDeadLetter(directory, id, query).then(() => null),
  }),
];
