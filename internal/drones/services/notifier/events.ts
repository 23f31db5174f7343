// What an owner can have posted, and the notifier's own events.
import { delivery, id } from '../../../../streams/delivery/booking.ts';
import {
  CancelRefused,
  DeliveryCancelled,
  DeliveryCompleted,
  DeliveryDelayed,
  DeliveryFailed,
  DeliveryProgressed,
  DeliveryRescheduled,
  DeliveryResolved,
  DeliveryScheduled,
  PackageLost,
  RescheduleRefused,
} from '../../../../streams/delivery/index.ts';
import { type DataOf, defineEvent, z } from '../../../runtime/index.ts';

const BY_DEFAULT = [DeliveryScheduled, DeliveryRescheduled, DeliveryCompleted, DeliveryCancelled, DeliveryFailed];
const WITH_DELIVERY = [...BY_DEFAULT, DeliveryProgressed, DeliveryDelayed, PackageLost, DeliveryResolved];
const REFUSALS = [CancelRefused, RescheduleRefused];

const typesOf = (events: { type: string }[]) => events.map(({ type }) => type);

export const OFFERED = [...WITH_DELIVERY, ...REFUSALS];
export const OFFERED_TYPES = typesOf(OFFERED);
export const DEFAULT_TYPES = typesOf(BY_DEFAULT);

const payload = z.discriminatedUnion('type', [
  z.object({ type: z.enum(typesOf(WITH_DELIVERY)), timestamp: z.string(), data: delivery }),
  z.object({ type: z.enum(typesOf(REFUSALS)), timestamp: z.string(), data: CancelRefused.data }),
]);

export type Payload = z.infer<typeof payload>;

/** One for each webhook, so that each is retried, and dead-lettered, by itself. */
export const WebhookDue = defineEvent({
  type: 'notifier.webhook.due',
  summary: "An outcome is to be posted to one of its owner's webhooks.",
  key: 'deliveryId',
  data: z.object({
    deliveryId: id,
    webhookId: id,
    payload,
    givenUp: z
      .object({ postId: z.string(), reason: z.string() })
      .optional()
      .describe('Retries have ended, so this becomes a dead letter, and only a replay posts it'),
  }),
});

const waitingPost = z.object({ deliveryId: id, webhookId: id, postId: z.string() });

export const WebhookRetryDue = defineEvent({
  type: 'notifier.webhook.retry',
  summary: "A post that waits in the notifier's store is to be tried.",
  key: 'deliveryId',
  data: waitingPost,
});

export const WebhookAccepted = defineEvent({
  type: 'notifier.webhook.accepted',
  summary: 'An endpoint has accepted a post that had waited, or its first since a failure.',
  key: 'deliveryId',
  data: waitingPost,
});

export type Due = DataOf<typeof WebhookDue>;
export type PostRef = z.infer<typeof waitingPost>;
