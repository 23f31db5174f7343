// The stored webhooks. A removed one stays, without its secrets, so that its posts can find the one that replaces it.
import type { Db, Reader } from '../../../runtime/index.ts';
import { DEFAULT_TYPES } from './events.ts';

export interface Webhook {
  id: string;
  ownerId: string;
  url: string;
  secret: string;
  removed: boolean;
  events: string[];
  /** Each still signs until its time. */
  oldSecrets: { secret: string; until: number }[];
  disabled?: { code: 'gone' | 'failing' | 'requested'; message: string; time: number } | undefined;
  /** Set while no attempt has succeeded since `since`. No retry starts before `pausedUntil`. */
  failing?: { since: number; time: number; message: string; pausedUntil: number } | undefined;
  /** The posts that expired while it was disabled, and the times of the first and the last of their events. */
  missed?: { count: number; from: number; to: number } | undefined;
}

const REMOVED_KEPT = 100;
const HAS_POSTS = 'EXISTS (SELECT 1 FROM posts WHERE webhook_id = webhooks.id)';

type Row = Pick<Webhook, 'id' | 'ownerId' | 'url' | 'secret'> & { removed: number; details: string };

function select(db: Reader, condition: string, ...values: string[]): Webhook[] {
  const sql = `SELECT id, owner_id AS ownerId, url, secret, removed, details FROM webhooks WHERE ${condition}`;
  return db.all<Row>(`${sql} ORDER BY rowid`, ...values).map(({ removed, details, ...row }) => ({
    ...row,
    removed: removed === 1,
    events: DEFAULT_TYPES,
    oldSecrets: [],
    ...JSON.parse(details),
  }));
}

export const findWebhook = (db: Reader, id: string): Webhook | undefined => select(db, 'id = ?', id)[0];

/** Those that have not been removed: one owner's, or all. */
export const webhooksOf = (db: Reader, ownerId: string | undefined): Webhook[] =>
  ownerId === undefined ? select(db, 'removed = 0') : select(db, 'owner_id = ? AND removed = 0', ownerId);

/** The removed webhooks with this one's owner and URL whose posts still wait. */
export const predecessorsOf = (db: Reader, { ownerId, url }: Webhook): Webhook[] =>
  select(db, `owner_id = ? AND removed = 1 AND url = ? AND ${HAS_POSTS}`, ownerId, url);

/** The webhook that a post goes to. A removed one is replaced by its owner's newest with that URL that wants the type. */
export function recipientOf(db: Reader, webhookId: string, type: string): Webhook | undefined {
  const named = findWebhook(db, webhookId);
  if (!named?.removed) return named;
  const replaces = ({ url, events }: Webhook) => url === named.url && events.includes(type);
  return webhooksOf(db, named.ownerId).findLast(replaces) ?? named;
}

export function saveWebhook(db: Db, { id, ownerId, url, secret, removed, ...details }: Webhook): void {
  const sql = `INSERT INTO webhooks (id, owner_id, url, secret, removed, details) VALUES (?, ?, ?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET (url, secret, removed, details) =
                 (excluded.url, excluded.secret, excluded.removed, excluded.details)`;
  db.run(sql, id, ownerId, url, secret, Number(removed), JSON.stringify(details));
}

export function removeWebhook(db: Db, webhook: Webhook): void {
  const older = `SELECT rowid FROM webhooks WHERE owner_id = ? AND removed = 1 AND NOT ${HAS_POSTS}
                 ORDER BY rowid DESC LIMIT -1 OFFSET ${REMOVED_KEPT}`;
  db.run(`DELETE FROM webhooks WHERE rowid IN (${older})`, webhook.ownerId);
  saveWebhook(db, { ...webhook, removed: true, secret: '', oldSecrets: [] });
}

export const isActive = ({ removed, disabled }: Webhook): boolean => !removed && !disabled;

export const secretsAt = ({ secret, oldSecrets }: Webhook, now: number): string[] => [
  secret,
  ...oldSecrets.filter(({ until }) => until > now).map((old) => old.secret),
];

/** Names a webhook for operators. Only the URL's origin is given, as its path or query may hold a token. */
export function labelOf(db: Reader, webhookId: string, ownerId: string): string {
  const url = findWebhook(db, webhookId)?.url;
  return `Webhook ${webhookId} of ${ownerId} at ${url ? new URL(url).origin : 'a forgotten URL'}`;
}
