import { DeliveryErased } from '../../../../streams/delivery/index.ts';
import { type Context, defineService, on, onTimer } from '../../../runtime/index.ts';
import { dropPost, NextRetries, release } from './backlog.ts';
import { webhookCalls } from './calls.ts';
import { OFFERED, type Payload, WebhookDue, WebhookRetryDue } from './events.ts';
import { migrations } from './migrations.ts';
import { postingHandlers } from './posting.ts';
import { Targets } from './targets.ts';
import { webhooksOf } from './webhooks.ts';

function fanOut(data: Payload['data'], { db, emit, event }: Context<typeof WebhookDue, never>): void {
  for (const webhook of webhooksOf(db, data.ownerId)) {
    if (!webhook.events.includes(event.type)) continue;
    const payload = { type: event.type, timestamp: new Date(event.time).toISOString(), data } as Payload;
    // Without this the ids would follow the order of the webhooks, and shift after a restore if one had been added.
    const identity = `${event.id} ${webhook.id}`;
    emit(WebhookDue, { deliveryId: data.deliveryId, webhookId: webhook.id, payload }, { identity });
  }
}

interface NotifierSettings {
  webhookAllow: readonly string[];
  maxDeliver?: number;
  env?: NodeJS.ProcessEnv;
}

export function notifierService({ webhookAllow, maxDeliver, env }: NotifierSettings) {
  const targets = new Targets(webhookAllow);
  const calls = webhookCalls(targets);
  // `--max-deliver` limits a webhook's attempts only if the operator has given it.
  const attempts = env?.QUADRILLE_MAX_DELIVER?.trim() ? maxDeliver : undefined;

  const service = defineService({
    name: 'notifier',
    summary: "Posts each owner's outcomes to that owner's webhooks.",
    migrations,
    handlers: [
      ...OFFERED.map((offered) => on<Payload['data'], typeof WebhookDue>(offered, { emits: [WebhookDue] }, fanOut)),
      ...postingHandlers(targets, attempts),
      onTimer(NextRetries, { emits: [WebhookRetryDue], sets: [NextRetries], bounded: 'each post expires' }, release),
      on(DeliveryErased, { sets: [NextRetries], startFrom: 'history' }, ({ deliveryId }, context) => {
        const posts = context.db.all<{ id: string }>('SELECT id FROM posts WHERE delivery_id = ?', deliveryId);
        for (const { id } of posts) dropPost(context, id);
      }),
      ...Object.values(calls),
    ],
    // An owner's failing endpoint is no fault of the system, so it is a figure and does not ask for attention.
    health(db) {
      const value = db.get<{ n: number }>('SELECT count(*) AS n FROM posts')?.n ?? 0;
      const help = 'Webhook messages that wait for a retry, or for their webhook to be enabled';
      return { gauges: [{ name: 'webhook_messages_pending', help, value }] };
    },
  });

  return { ...service, calls };
}
