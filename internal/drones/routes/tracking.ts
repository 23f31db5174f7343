// What a delivery's recipient can see without a key.
import {
  ANONYMOUS,
  HttpProblem,
  isRejection,
  isUnavailable,
  notFound,
  OPERATOR,
  route,
  turns,
} from '../../platform/index.ts';
import { Unavailable } from '../../runtime/index.ts';
import { TRACKING_PATH } from '../services/delivery/tracking-links.ts';
import type { ApiContext } from './context.ts';
import { preferred } from './formats.ts';
import { sharedReads } from './shared-reads.ts';
import { PAGE_HEADERS, type Tracking, tracking, trackingPage } from './tracking-page.ts';
import { withWhereabouts } from './whereabouts.ts';

export function trackingRoutes({ deliveries, directory, links }: ApiContext) {
  // However many ask, they keep the services busy with only this many reads, and one link with only one.
  const inTurn = turns('tracking requests', { all: 4, each: 4, queued: 1000 });
  const read = sharedReads((deliveryId) => inTurn(ANONYMOUS, () => trackingOf(deliveryId)));

  /** The position shows only while the drone has the package. At other times it would show the depot or the sender. */
  async function trackingOf(deliveryId: string): Promise<Tracking | undefined> {
    const found = await deliveries.find(deliveryId, OPERATOR).catch((error) => {
      if (!isRejection(error) || error.code !== 'not_found') throw error;
    });
    if (!found) return undefined;
    if (found.delivery.resolution?.outcome === 'delivered') return { status: 'completed' };
    if (found.delivery.waitingUntil) return { status: found.delivery.status, waitingForDrone: true };
    const { status, deliveryETA, position } = await withWhereabouts(directory, found.delivery);
    if (status === 'failed' || status === 'cancelled') return { status };
    return { status, deliveryETA, position: status === 'headedToDropoff' ? position : undefined };
  }

  async function track(token: string): Promise<Tracking | undefined> {
    const known = await links();
    if (!known) throw new Unavailable('tracking is not available at the moment');
    const deliveryId = known.deliveryIdIn(token);
    return deliveryId === undefined ? undefined : read(deliveryId);
  }

  return [
    route({
      method: 'GET',
      path: `${TRACKING_PATH}/{token}`,
      summary: "A delivery's `trackingUrl`: its status, ETA and position",
      audience: 'anyone',
      secretPath: true,
      headers: { Accept: 'application/json gives JSON. The default is a page, also for an error' },
      answer: tracking,
      formats: ['text/html'],
      statuses: { 429: 'Too many links are being read at once' },
      async handle({ id, request, reply }) {
        reply.headers(PAGE_HEADERS);
        if (preferred(request, ['text/html', 'application/json']) === 'application/json') {
          return (await track(id)) ?? Promise.reject(notFound('tracking link'));
        }
        const found = await track(id).catch((error): Tracking => {
          if (!isUnavailable(error) && !(error instanceof HttpProblem)) throw error;
          reply.code(503).header('retry-after', '2');
          return { status: 'unknown' };
        });
        if (!found) reply.code(404);
        reply.type('text/html; charset=utf-8');
        return trackingPage(found);
      },
    }),
  ];
}
