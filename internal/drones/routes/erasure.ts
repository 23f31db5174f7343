import { CHANGE_TIMEOUT, isUnavailable, route } from '../../platform/index.ts';
import { Rejection } from '../../runtime/index.ts';
import { notEnded } from '../services/delivery/endings.ts';
import { eraseDelivery, eraseExpired } from '../services/delivery/erasure.ts';
import { forgetRequests } from '../services/ingestion/erasure.ts';
import type { ApiContext } from './context.ts';
import { delivery as deliveryService } from './services.ts';

const BETWEEN_BATCHES_MS = 100;
const WHILE_UNAVAILABLE_MS = 2000;
const AFTER_REFUSAL_MS = 60_000;
/** A timer does not count the time that the machine is suspended. */
const LONGEST_WAIT_MS = 3_600_000;

export const erasureRoutes = ({ deliveries, directory, ingestion }: ApiContext) => [
  route({
    method: 'DELETE',
    path: '/api/deliveries/{id}',
    summary: 'Erase a delivery that has ended, for good. It is 409 before that, and while its package is lost',
    audience: 'owner',
    status: 204,
    statuses: { 409: 'It has not ended, or its package is lost' },
    async handle({ id, caller }) {
      const { delivery } = await deliveries.find(id, caller);
      // The delivery service may not have heard of it yet.
      if (delivery.status === 'pending') {
        throw new Rejection(notEnded(delivery.status), { code: 'conflict' });
      }
      await directory.call(deliveryService, eraseDelivery, { deliveryId: id }, CHANGE_TIMEOUT);
      await ingestion.call(forgetRequests, { deliveryIds: [id] });
    },
  }),
];

/** Has the delivery service erase what is older than `--keep`, for as long as the gateway runs. Returns how to stop. */
export function eraseByAge({ settings: { keep }, directory, ingestion, log }: ApiContext): () => void {
  let timer: NodeJS.Timeout | undefined;
  let stopped = false;

  async function eraseSome(keep: number): Promise<number> {
    try {
      const { deliveryIds, nextIn } = await directory.call(deliveryService, eraseExpired, { keep }, CHANGE_TIMEOUT);
      if (deliveryIds.length > 0) await ingestion.call(forgetRequests, { deliveryIds });
      return Math.min(Math.max(nextIn, BETWEEN_BATCHES_MS), LONGEST_WAIT_MS);
    } catch (error) {
      if (isUnavailable(error)) return WHILE_UNAVAILABLE_MS;
      log.error({ reason: error instanceof Error ? error.message : error }, 'old deliveries are not being erased');
      return AFTER_REFUSAL_MS;
    }
  }

  async function run(keep: number): Promise<void> {
    const wait = await eraseSome(keep);
    if (!stopped) timer = setTimeout(run, wait, keep);
  }

  if (keep !== undefined) void run(keep);
  return () => {
    stopped = true;
    clearTimeout(timer);
  };
}
