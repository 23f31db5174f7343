import { looseKeys, number, text } from '../../../streams/coercion.ts';
import { time } from '../../../streams/delivery/time.ts';
import { CHANGE_TIMEOUT, limit, optional, pageSchema, route } from '../../platform/index.ts';
import { impact } from '../services/drone/scheduling/impact.ts';
import { droneDetail, droneSummary } from '../services/drone/views.ts';
import type { ApiContext } from './context.ts';
import { drone } from './services.ts';

const droneChange = droneSummary.extend(impact.shape);

export const droneRoutes = ({ directory }: ApiContext) => [
  route({
    method: 'GET',
    path: '/api/drones',
    summary: 'List the drones, in the order of the fleet file',
    audience: 'operator',
    query: looseKeys({ cursor: optional(number(0, 1e9)), limit: limit(1000, 10_000) }),
    answer: pageSchema(droneSummary),
    async handle({ query: { cursor: offset = 0, limit } }) {
      const found = await directory.call(drone, drone.calls.list, { offset, limit: limit + 1 });
      return { items: found.slice(0, limit), next: found.length > limit ? String(offset + limit) : null };
    },
  }),
  route({
    method: 'GET',
    path: '/api/drones/{id}',
    summary: 'Read a drone, with the reservations that it still holds',
    audience: 'operator',
    query: looseKeys({
      after: optional(time).describe('Only reservations that end after this'),
      limit: limit(100_000, 100_000),
    }),
    answer: droneDetail,
    handle: ({ id, query: { after, limit } }) =>
      directory.call(drone, drone.calls.find, { droneId: id, after: after ? Date.parse(after) : 0, limit }),
  }),
  route({
    method: 'POST',
    path: '/api/drones/{id}/ground',
    summary: 'Take a drone out of service, and move its bookings to others',
    audience: 'operator',
    body: looseKeys({ reason: text(200).optional() }).optional(),
    answer: droneChange,
    handle({ id, body }) {
      const reason = body?.reason ?? 'an operator has grounded it';
      return directory.call(drone, drone.calls.ground, { droneId: id, reason }, CHANGE_TIMEOUT);
    },
  }),
  route({
    method: 'POST',
    path: '/api/drones/{id}/restore',
    summary: 'Put a drone back in service',
    audience: 'operator',
    answer: droneChange,
    handle: ({ id }) => directory.call(drone, drone.calls.restore, { droneId: id }, CHANGE_TIMEOUT),
  }),
];
