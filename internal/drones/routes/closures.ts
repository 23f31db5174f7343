import { looseKeys, text } from '../../../streams/coercion.ts';
import { time } from '../../../streams/delivery/time.ts';
import { CHANGE_TIMEOUT, optional, pageSchema, route } from '../../platform/index.ts';
import { closure, closureChange } from '../services/drone/scheduling/closures.ts';
import type { ApiContext } from './context.ts';
import { dryRunQuery } from './dry-run.ts';
import { drone } from './services.ts';

const closureBody = looseKeys({
  droneId: optional(text(64).nullable()),
  depotId: optional(text(64).nullable()),
  from: time.describe('Absent: now'),
  until: time.refine((moment) => moment !== null, 'is required'),
  reason: optional(text(200).nullable()),
});

export const closureRoutes = ({ directory }: ApiContext) => [
  route({
    method: 'POST',
    path: '/api/closures',
    summary: 'Keep a drone, or all drones of a depot, on the ground for a span of time',
    audience: 'operator',
    query: dryRunQuery,
    body: closureBody,
    status: 201,
    statuses: { 200: 'What a dry run found', 404: 'There is no such drone or depot' },
    answer: closureChange,
    async handle({ body, query: { dryRun }, reply }) {
      const closing = {
        droneId: body.droneId ?? undefined,
        depotId: body.depotId ?? undefined,
        from: body.from ?? undefined,
        until: body.until as string,
        reason: body.reason ?? undefined,
      };
      if (dryRun) reply.code(200);
      return directory.call(drone, drone.calls.addClosure, { ...closing, dryRun }, CHANGE_TIMEOUT);
    },
  }),
  route({
    method: 'GET',
    path: '/api/closures',
    summary: 'List the closures that are not over, by their start',
    audience: 'operator',
    answer: pageSchema(closure),
    handle: async () => ({ items: await directory.call(drone, drone.calls.closures, {}), next: null }),
  }),
  route({
    method: 'DELETE',
    path: '/api/closures/{id}',
    summary: 'Lift a closure',
    audience: 'operator',
    answer: closureChange,
    handle: ({ id }) => directory.call(drone, drone.calls.removeClosure, { id }, CHANGE_TIMEOUT),
  }),
];
