// The attempts to post, and what becomes of a post after each.
import {
  type AsyncContext,
  type Context,
  inGroup,
  on,
  onAsync,
  Rejection,
  RetryLater,
} from '../../../runtime/index.ts';
import {
  type BacklogContext,
  dropPost,
  findPost,
  keepPost,
  NextRetries,
  newPost,
  type Post,
  retryDelay,
  schedule,
} from './backlog.ts';
import { type Due, type PostRef, WebhookAccepted, WebhookDue, WebhookRetryDue } from './events.ts';
import type { createSender } from './sender.ts';
import type { Targets } from './targets.ts';
import { findWebhook, isActive, labelOf, recipientOf, saveWebhook, secretsAt, type Webhook } from './webhooks.ts';

const DAY = 86_400_000;
/** Longer than one post is retried, so that it takes more than one refused message to disable an endpoint. */
const DISABLE_AFTER = 5 * DAY;
const LONGEST_MESSAGE = 500;

type GiveUpContext = Context<typeof WebhookDue, typeof NextRetries>;

const codeOf = (error: Error) => (error instanceof Rejection ? error.code : undefined);
const inactive = (reason: string) => new Rejection(reason, { code: 'inactive' });

/** Notes a failed attempt, and disables an endpoint that is gone or that has failed for too long. */
function noteFailure(context: BacklogContext, webhook: Webhook, error: Error): Webhook {
  if (!isActive(webhook) || codeOf(error) === 'inactive') return webhook;
  const { now: time } = context;
  const message = (error.message || String(Reflect.get(error, 'code'))).slice(0, LONGEST_MESSAGE);
  // Retries are hours apart at most. After a longer gap, the endpoint may have worked in between.
  const earlier = webhook.failing && time - webhook.failing.time < DAY ? webhook.failing : undefined;
  const noted: Webhook = { ...webhook, failing: { since: time, pausedUntil: 0, ...earlier, time, message } };
  if (codeOf(error) === 'gone') {
    noted.disabled = { code: 'gone', message, time };
  } else if (earlier && time - earlier.since >= DISABLE_AFTER) {
    noted.disabled = { code: 'failing', message: `every attempt has failed for five days: ${message}`, time };
  }
  saveWebhook(context.db, noted);
  return noted;
}

/** Throwing would make a dead letter too, but would undo what the handler has changed. */
function makeDeadLetter(context: GiveUpContext, { id, webhookId, payload }: Post, reason: string): void {
  dropPost(context, id);
  const givenUp = { postId: id, reason };
  context.emit(WebhookDue, { deliveryId: payload.data.deliveryId, webhookId, payload, givenUp });
}

function afterFailure(context: GiveUpContext, post: Post, webhook: Webhook, error: Error): void {
  const noted = noteFailure(context, webhook, error);
  const kept = { ...post, webhookId: webhook.id };
  if (!isActive(noted) || codeOf(error) === 'inactive') {
    keepPost(context, kept, 0);
  } else if (error instanceof Rejection) {
    makeDeadLetter(context, kept, error.message);
  } else if (context.now >= post.expires) {
    makeDeadLetter(context, kept, `still failing after three days: ${noted.failing?.message}`);
  } else {
    keepPost(context, kept, Math.max(retryDelay(post, context.now), error instanceof RetryLater ? error.delay : 0));
  }
}

/**
 * With `attempts`, the runtime retries a post that often, and then makes a dead letter. Without, a post that fails goes
 * to the backlog, and is retried from there for three days.
 */
export function postingHandlers(targets: Targets, attempts: number | undefined) {
  // Loaded on first use: the HTTP client is large, and most installations have no webhooks.
  let sender: Promise<ReturnType<typeof createSender>> | undefined;

  async function send({ db, now, signal }: AsyncContext, { id, webhookId, payload }: Omit<Post, 'expires'>) {
    sender ??= import('./sender.ts').then(({ createSender }) => createSender(targets));
    const post = await sender;
    const webhook = recipientOf(db, webhookId, payload.type);
    // An operator may have edited a dead letter's `webhookId`.
    if (webhook?.ownerId !== payload.data.ownerId) {
      throw new Rejection('its owner no longer has this webhook; to post it to another, edit webhookId');
    }
    if (webhook.removed)
      throw inactive('the webhook was removed, and no other of its owner has its URL and event type');
    if (webhook.disabled) throw inactive(`the webhook is disabled: ${webhook.disabled.message}`);
    const endpoint = { url: webhook.url, secrets: secretsAt(webhook, now) };
    await post(endpoint, { id, body: JSON.stringify(payload), now, signal }).catch((error) => {
      // What the former URL has answered, such as 410, says nothing of the new one.
      const hasMoved = findWebhook(db, webhook.id)?.url !== webhook.url;
      throw hasMoved ? new Error('the URL was changed during the attempt') : error;
    });
    return webhook;
  }

  async function postDue(
    { deliveryId, webhookId, payload, givenUp }: Due,
    context: AsyncContext<typeof WebhookAccepted>,
  ) {
    if (givenUp && !context.event.isReplay) throw new Rejection(givenUp.reason);
    const postId = givenUp?.postId ?? context.event.id;
    const webhook = await send(context, { id: postId, webhookId, payload });
    if (webhook.failing) context.emit(WebhookAccepted, { deliveryId, webhookId: webhook.id, postId });
  }

  function onDueFailed({ webhookId, payload, givenUp }: Due, context: GiveUpContext, error: Error): void {
    const { db, now, event } = context;
    const webhook = recipientOf(db, webhookId, payload.type);
    const post = newPost(givenUp?.postId ?? event.id, webhookId, payload, now);
    const code = codeOf(error);
    const mayWait = attempts === undefined || code === 'gone' || code === 'inactive';
    // A dead letter that cannot be posted stays a dead letter, where the operator who replayed it will look.
    const isLetter = givenUp !== undefined || event.isReplay;
    if (webhook && isLetter && code === 'gone') {
      noteFailure(context, webhook, error);
      makeDeadLetter(context, post, error.message);
    } else if (webhook && !isLetter && mayWait) {
      afterFailure(context, post, webhook, error);
    } else {
      throw inGroup(labelOf(db, webhook?.id ?? webhookId, payload.data.ownerId), error);
    }
  }

  async function postAgain(ref: PostRef, context: AsyncContext<typeof WebhookAccepted>) {
    const post = findPost(context.db, ref.postId);
    if (post) context.emit(WebhookAccepted, { ...ref, webhookId: (await send(context, post)).id });
  }

  function onRetryFailed({ postId }: PostRef, context: GiveUpContext, error: Error): void {
    const post = findPost(context.db, postId);
    const webhook = post && recipientOf(context.db, post.webhookId, post.payload.type);
    if (post && webhook) afterFailure(context, post, webhook, error);
  }

  const sets = [NextRetries];
  const common = {
    emits: [WebhookAccepted, WebhookDue],
    sets,
    lane: ({ webhookId }: { webhookId: string }) => webhookId,
    timeout: 15_000,
    bounded: 'a post is given up after three days, and then becomes a dead letter',
  };

  return [
    onAsync(WebhookDue, { ...common, retry: { attempts: attempts ?? 1 }, onGiveUp: onDueFailed }, postDue),
    onAsync(WebhookRetryDue, { ...common, retry: { attempts: 1 }, onGiveUp: onRetryFailed }, postAgain),
    on(WebhookAccepted, { sets }, ({ webhookId, postId }, context) => {
      const webhook = findWebhook(context.db, webhookId);
      if (webhook?.failing) saveWebhook(context.db, { ...webhook, failing: undefined });
      dropPost(context, postId);
      schedule(context, webhookId);
    }),
  ];
}
