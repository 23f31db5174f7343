// How owners manage their webhooks. A call with an `ownerId` reaches only that owner's.
import { createHash, randomBytes } from 'node:crypto';
import { id } from '../../../../streams/delivery/booking.ts';
import { command, query, type Reader, Rejection, z } from '../../../runtime/index.ts';
import { countPosts, handOver, NextRetries, retryNow, schedule } from './backlog.ts';
import { DEFAULT_TYPES, OFFERED_TYPES } from './events.ts';
import type { Targets } from './targets.ts';
import { findWebhook, removeWebhook, saveWebhook, secretsAt, type Webhook, webhooksOf } from './webhooks.ts';

const MAX_WEBHOOKS = 10;
const MAX_OLD_SECRETS = 10;
export const DEFAULT_OVERLAP_HOURS = 24;
export const MAX_OVERLAP_HOURS = 168;

const time = z.iso.datetime();

export const shownWebhook = z.object({
  id: z.string(),
  ownerId: z.string(),
  url: z.string(),
  events: z.array(z.enum(OFFERED_TYPES)),
  enabled: z.boolean(),
  pending: z.number().describe('How many messages wait for a retry, or for the webhook to be enabled'),
  disabled: z
    .object({ code: z.enum(['gone', 'failing', 'requested']), message: z.string(), time })
    .optional()
    .describe('Why and when it was disabled'),
  failing: z
    .object({ since: time, message: z.string() })
    .optional()
    .describe('Since when every attempt has failed, and why the latest did'),
  missed: z
    .object({ count: z.number(), from: time, to: time })
    .optional()
    .describe('The messages that were dropped after waiting three days for it to be enabled'),
  oldSecretsExpireAt: time.optional().describe('When the overlap of its latest rotation ends, or ended'),
});

const iso = (milliseconds: number) => new Date(milliseconds).toISOString();

function show(db: Reader, webhook: Webhook): z.infer<typeof shownWebhook> {
  const { id, ownerId, url, events, disabled, failing, missed, oldSecrets } = webhook;
  return {
    id,
    ownerId,
    url,
    events,
    enabled: !disabled,
    pending: countPosts(db, id),
    disabled: disabled && { ...disabled, time: iso(disabled.time) },
    failing: failing && { since: iso(failing.since), message: failing.message },
    missed: missed && { ...missed, from: iso(missed.from), to: iso(missed.to) },
    oldSecretsExpireAt: oldSecrets[0] && iso(oldSecrets[0].until),
  };
}

const newSecret = () => `whsec_${randomBytes(32).toString('base64')}`;

export const hashOfSecret = (secret: string): string => createHash('sha256').update(secret).digest('hex');

const url = z.url({ protocol: /^https?$/ });
const events = z.array(z.enum(OFFERED_TYPES)).min(1);
const one = z.object({ id: z.string(), ownerId: id.optional() });

function find(db: Reader, { id, ownerId }: z.infer<typeof one>): Webhook | undefined {
  const webhook = findWebhook(db, id);
  return webhook && !webhook.removed && webhook.ownerId === (ownerId ?? webhook.ownerId) ? webhook : undefined;
}

const sets = [NextRetries];

export const webhookCalls = (targets: Targets) => ({
  add: command('add', z.object({ ownerId: id, url, events: events.optional() }), { sets }, (input, context) => {
    const { db } = context;
    const { ownerId, url, events = DEFAULT_TYPES } = input;
    targets.check(new URL(url));
    if (webhooksOf(db, ownerId).length >= MAX_WEBHOOKS) {
      throw new Rejection(`an owner can have ${MAX_WEBHOOKS} webhooks; remove one first`, { code: 'conflict' });
    }
    const webhook = { id: context.newId(), ownerId, url, events, secret: newSecret(), oldSecrets: [], removed: false };
    saveWebhook(db, webhook);
    handOver(context, ownerId);
    return { ...show(db, webhook), secret: webhook.secret };
  }),

  change: command(
    'change',
    one.extend({ url: url.optional(), events: events.optional(), enabled: z.boolean().optional() }),
    { sets },
    (input, context) => {
      const { db, now } = context;
      const before = find(db, input);
      if (!before) return undefined;
      const { url = before.url, events = before.events, enabled = !before.disabled } = input;
      if (input.url) targets.check(new URL(url));
      const requested = { code: 'requested', message: 'it was disabled on request', time: now } as const;
      const startsAfresh = enabled && (url !== before.url || before.disabled !== undefined);
      const disabled = enabled ? undefined : (before.disabled ?? requested);
      const webhook = { ...before, url, events, disabled, failing: startsAfresh ? undefined : before.failing };
      saveWebhook(db, webhook);
      handOver(context, webhook.ownerId);
      if (startsAfresh) retryNow(context, webhook.id);
      else schedule(context, webhook.id);
      return show(db, webhook);
    },
  ),

  /** Every secret that still signs goes on doing so, as the receiver may never have got the answer to a rotation. */
  rotate: command(
    'rotate',
    one.extend({ overlapHours: z.number().min(0).max(MAX_OVERLAP_HOURS).optional() }),
    {},
    ({ overlapHours = DEFAULT_OVERLAP_HOURS, ...input }, { db, now }) => {
      const before = find(db, input);
      if (!before) return undefined;
      const until = now + Math.ceil(overlapHours * 3_600_000);
      const oldSecrets = [{ secret: before.secret, until }, ...before.oldSecrets]
        .map((old) => ({ ...old, until: Math.min(old.until, until) }))
        .filter((old) => old.until > now);
      if (oldSecrets.length > MAX_OLD_SECRETS) {
        const message = `${MAX_OLD_SECRETS} old secrets still sign; wait, or end them all with an overlapHours of 0`;
        throw new Rejection(message, { code: 'conflict' });
      }
      const webhook = { ...before, secret: newSecret(), oldSecrets };
      saveWebhook(db, webhook);
      return { ...show(db, webhook), secret: webhook.secret };
    },
  ),

  /** Whether a secret that a rotation gave has been ended since, by a later one. */
  hasEnded: query('hasEnded', one.extend({ secretHash: z.string() }), ({ secretHash, ...input }, db) => {
    const webhook = find(db, input);
    return webhook !== undefined && !secretsAt(webhook, Date.now()).map(hashOfSecret).includes(secretHash);
  }),

  remove: command('remove', one, { sets }, (input, context) => {
    const webhook = find(context.db, input);
    if (!webhook) return false;
    removeWebhook(context.db, webhook);
    handOver(context, webhook.ownerId);
    schedule(context, webhook.id);
    return true;
  }),

  get: query('get', one, (input, db) => {
    const webhook = find(db, input);
    return webhook && show(db, webhook);
  }),

  list: query('list', z.object({ ownerId: id.optional() }), ({ ownerId }, db) =>
    webhooksOf(db, ownerId).map((webhook) => show(db, webhook)),
  ),
});
