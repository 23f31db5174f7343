import { z } from 'zod';
import { looseKeys } from '../../../streams/coercion.ts';
import { booking } from '../../../streams/delivery/booking.ts';
import { ownerId, resolutionRequest } from '../../../streams/delivery/request.ts';
import {
  CHANGE_TIMEOUT,
  MAX_STREAMS,
  notFound,
  optional,
  partial,
  route,
  scopeOf,
  trace,
  unavailable,
} from '../../platform/index.ts';
import { resolveDelivery } from '../services/delivery/lost-packages.ts';
import { packageService } from '../services/package/service.ts';
import { findPackage } from '../services/package/uses.ts';
import type { ApiContext } from './context.ts';
import { deliveryView } from './delivery-views.ts';
import { streamEvents } from './event-stream.ts';
import { standingOf } from './explain.ts';
import { delivery as deliveryService } from './services.ts';
import { withWhereabouts } from './whereabouts.ts';

export function deliveryRoutes(gateway: ApiContext) {
  const { deliveries, directory } = gateway;
  return [
    route({
      method: 'GET',
      path: '/api/deliveries/{id}',
      summary: 'Read a delivery',
      audience: 'owner',
      answer: deliveryView,
      handle: ({ id, caller }) => deliveries.view(id, caller),
    }),
    route({
      method: 'GET',
      path: '/api/deliveries/{id}/events',
      summary: "A delivery's events in causal order, as CloudEvents",
      audience: 'owner',
      headers: {
        Accept: `text/event-stream sends them as server-sent events, live, until the outcome. A key may have ${MAX_STREAMS} open`,
        'Last-Event-ID': 'Resumes the stream after that event',
      },
      answer: z.object({ items: z.array(z.looseObject({ id: z.string(), type: z.string() })), unavailable }),
      formats: ['text/event-stream'],
      statuses: { 204: 'The stream has ended, and nothing follows `Last-Event-ID`' },
      async handle({ id, caller, request, reply }) {
        if (request.method === 'GET' && request.headers.accept?.includes('text/event-stream')) {
          return streamEvents(gateway, id, request, reply);
        }
        await deliveries.find(id, caller);
        return partial(await deliveries.events(id));
      },
    }),
    route({
      method: 'POST',
      path: '/api/deliveries/{id}/resolution',
      summary: "Record what became of a failed delivery's package. The same outcome again changes nothing",
      audience: 'operator',
      body: resolutionRequest,
      answer: deliveryView,
      statuses: { 409: 'It has not failed after its pickup, or has another resolution' },
      async handle({ id, body, caller }) {
        const { delivery } = await deliveries.find(id, caller);
        const input = { deliveryId: id, resolution: body };
        const options = { timeout: CHANGE_TIMEOUT, repeatable: true };
        const resolved = await directory.call(deliveryService, resolveDelivery, input, options);
        return { ...delivery, ...resolved };
      },
    }),
    route({
      method: 'GET',
      path: '/api/deliveries/{id}/trace',
      summary: "A delivery's events as a causal tree, and what it is waiting for",
      audience: 'operator',
      answer: trace,
      async handle({ id, caller }) {
        const { delivery } = await deliveries.find(id, caller);
        return gateway.trace(id, async (findings) => standingOf(findings, await withWhereabouts(directory, delivery)));
      },
    }),
    route({
      method: 'GET',
      path: '/api/packages/{id}',
      summary: "Read an owner's package",
      audience: 'owner',
      query: looseKeys({ ownerId: optional(ownerId).describe('Needed only if several owners use the id') }),
      answer: booking.shape.packageInfo.extend({ id: z.string(), ownerId: z.string() }),
      async handle({ id, query, caller }) {
        const scope = scopeOf(caller, query.ownerId);
        const found = scope && (await directory.call(packageService, findPackage, { packageId: id.trim(), ...scope }));
        if (!found) throw notFound('package');
        return found;
      },
    }),
  ];
}
