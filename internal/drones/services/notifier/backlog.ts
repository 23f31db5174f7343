// Posts that wait for a retry, or for their webhook to be enabled. They wait in the store, and only a few of each
// webhook's are in flight at once. So a dead endpoint takes no memory, and holds up no stream and no other webhook.
import { createHash } from 'node:crypto';
import { type Context, defineTimer, type Reader } from '../../../runtime/index.ts';
import { type Payload, WebhookRetryDue } from './events.ts';
import { findWebhook, isActive, predecessorsOf, saveWebhook, type Webhook, webhooksOf } from './webhooks.ts';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const RETRY_PERIOD = 72 * HOUR;
const LONGEST_DELAY = 6 * HOUR;
const MAX_IN_FLIGHT = 64;
/** A failing endpoint gets this many retries at a time, with a growing pause in between. */
const PROBES = 16;
const LONGEST_PAUSE = 5 * MINUTE;
/** A post in flight is due again after this long, in case its retry has become a dead letter. */
const LEASE = HOUR;
const EXPIRY_STEP = 500;

/** One for each webhook that has waiting posts. */
export const NextRetries = defineTimer('retries');

export type BacklogContext = Pick<Context<never, typeof NextRetries>, 'db' | 'now' | 'setTimer' | 'cancel'>;

export interface Post {
  /** Its `webhook-id`. */
  id: string;
  webhookId: string;
  payload: Payload;
  /** The time of its last attempt. */
  expires: number;
}

export const newPost = (id: string, webhookId: string, payload: Payload, now: number): Post => ({
  id,
  webhookId,
  payload,
  expires: now + RETRY_PERIOD,
});

export function findPost(db: Reader, id: string): Post | undefined {
  const sql = 'SELECT id, webhook_id AS webhookId, expires, payload FROM posts WHERE id = ?';
  const row = db.get<Omit<Post, 'payload'> & { payload: string }>(sql, id);
  return row && { ...row, payload: JSON.parse(row.payload) };
}

export const countPosts = (db: Reader, webhookId: string): number =>
  db.get<{ n: number }>('SELECT count(*) AS n FROM posts WHERE webhook_id = ?', webhookId)?.n ?? 0;

/** About as long as the post has already waited, so that delays double without attempts being counted. */
export function retryDelay({ id, expires }: Post, now: number): number {
  const waited = Math.max(0, now - (expires - RETRY_PERIOD));
  // Unlike a random number, a hash is the same in every run of a simulation.
  const jitter = createHash('sha256').update(`${id} ${now}`).digest().readUInt16BE() / 2 ** 16;
  return Math.ceil(Math.min(waited + 1000, LONGEST_DELAY) * (0.8 + 0.4 * jitter));
}

export function keepPost(context: BacklogContext, { id, webhookId, payload, expires }: Post, delay: number): void {
  const due = Math.min(context.now + delay, expires);
  const values = [id, webhookId, payload.data.deliveryId, payload.type, expires, due, JSON.stringify(payload)];
  context.db.run('INSERT OR REPLACE INTO posts VALUES (?, ?, ?, ?, ?, ?, 0, ?)', ...values);
  schedule(context, webhookId);
}

export function dropPost(context: BacklogContext, id: string): void {
  const post = context.db.get<{ webhook_id: string }>('SELECT webhook_id FROM posts WHERE id = ?', id);
  if (!post) return;
  context.db.run('DELETE FROM posts WHERE id = ?', id);
  schedule(context, post.webhook_id);
}

export function retryNow(context: BacklogContext, webhookId: string): void {
  const { db, now } = context;
  db.run('UPDATE posts SET due = ? WHERE webhook_id = ? AND in_flight = 0 AND due > ?', now, webhookId, now);
  schedule(context, webhookId);
}

/** Gives the waiting posts of removed webhooks to those that replace them. */
export function handOver(context: BacklogContext, ownerId: string): void {
  const sql = 'UPDATE posts SET webhook_id = ? WHERE webhook_id = ? AND type IN (SELECT value FROM json_each(?))';
  for (const webhook of webhooksOf(context.db, ownerId).reverse()) {
    for (const { id } of predecessorsOf(context.db, webhook)) {
      if (context.db.run(sql, webhook.id, id, JSON.stringify(webhook.events)).changes === 0) continue;
      schedule(context, id);
      retryNow(context, webhook.id);
    }
  }
}

function roomFor(db: Reader, { id, failing }: Webhook): number {
  const sql = 'SELECT count(*) AS n FROM posts WHERE webhook_id = ? AND in_flight = 1';
  return Math.max(0, (failing ? PROBES : MAX_IN_FLIGHT) - (db.get<{ n: number }>(sql, id)?.n ?? 0));
}

/** Sets the webhook's timer to when `release` next has something to do. */
export function schedule({ db, setTimer, cancel }: BacklogContext, webhookId: string): void {
  const earliest = (column: 'due' | 'expires', inFlight: 0 | 1) => {
    const sql = `SELECT min(${column}) AS time FROM posts WHERE webhook_id = ? AND in_flight = ?`;
    return db.get<{ time: number | null }>(sql, webhookId, inFlight)?.time ?? Number.POSITIVE_INFINITY;
  };
  const webhook = findWebhook(db, webhookId);
  const times = [earliest('due', 1)];
  if (webhook && !isActive(webhook)) {
    times.push(earliest('expires', 0));
  } else if (webhook && roomFor(db, webhook) > 0) {
    times.push(earliest('expires', 0), Math.max(earliest('due', 0), webhook.failing?.pausedUntil ?? 0));
  }
  const next = Math.min(...times);
  if (Number.isFinite(next)) setTimer(NextRetries, webhookId, next);
  else cancel(NextRetries, webhookId);
}

type ReleaseContext = Context<typeof WebhookRetryDue, typeof NextRetries>;

export function release(webhookId: string, context: ReleaseContext): void {
  const { db, now } = context;
  const webhook = findWebhook(db, webhookId);
  if (!webhook) return;
  db.run('UPDATE posts SET in_flight = 0 WHERE webhook_id = ? AND in_flight = 1 AND due <= ?', webhookId, now);
  if (isActive(webhook)) startRetries(context, webhook);
  else expire(context, webhook);
  schedule(context, webhookId);
}

function startRetries({ db, now, emit }: ReleaseContext, webhook: Webhook): void {
  const { id: webhookId, failing } = webhook;
  const start = (column: 'due' | 'expires') => {
    const sql = `SELECT id AS postId, delivery_id AS deliveryId FROM posts
                 WHERE webhook_id = ? AND in_flight = 0 AND ${column} <= ? ORDER BY ${column} LIMIT +?`;
    for (const post of db.all<{ postId: string; deliveryId: string }>(sql, webhookId, now, roomFor(db, webhook))) {
      db.run('UPDATE posts SET in_flight = 1, due = ? WHERE id = ?', now + LEASE, post.postId);
      emit(WebhookRetryDue, { ...post, webhookId });
    }
  };
  // A pause never takes away a post's last attempt.
  start('expires');
  if (failing && failing.pausedUntil > now) return;
  start('due');
  if (!failing) return;
  const pausedUntil = now + Math.min(Math.ceil((now - failing.since) / 4), LONGEST_PAUSE);
  saveWebhook(db, { ...webhook, failing: { ...failing, pausedUntil } });
}

/** Drops the posts that have waited for three days for their webhook to be enabled, and counts them for its owner. */
function expire({ db, now }: BacklogContext, webhook: Webhook): void {
  const sql = `SELECT id, payload ->> 'timestamp' AS timestamp FROM posts
               WHERE webhook_id = ? AND in_flight = 0 AND expires <= ? LIMIT ${EXPIRY_STEP}`;
  const expired = db.all<{ id: string; timestamp: string }>(sql, webhook.id, now);
  let { missed } = webhook;
  for (const { id, timestamp } of expired) {
    const time = Date.parse(timestamp);
    db.run('DELETE FROM posts WHERE id = ?', id);
    const { count = 0, from = time, to = time } = missed ?? {};
    missed = { count: count + 1, from: Math.min(from, time), to: Math.max(to, time) };
  }
  saveWebhook(db, { ...webhook, missed });
}
