import { Webhook } from 'standardwebhooks';
import { Agent, type Dispatcher, request } from 'undici';
import { failedAttempt, Rejection } from '../../../runtime/index.ts';
import type { Targets } from './targets.ts';

export interface Notice {
  id: string;
  body: string;
  now: number;
  signal: AbortSignal;
}

const BODY_TIMEOUT_MS = 250;

/** Only the status counts. A short body is read in the background, so that its connection can be used again. */
function discard(body: Dispatcher.ResponseData['body']): void {
  const timer = setTimeout(() => body.destroy(), BODY_TIMEOUT_MS);
  const done = () => clearTimeout(timer);
  body.dump().then(done, done);
}

/** Posts to the Standard Webhooks specification. */
export function createSender(targets: Targets) {
  const dispatcher = new Agent({ connect: { lookup: targets.lookup } });

  return async (webhook: { url: string; secrets: string[] }, { id, body, now, signal }: Notice): Promise<void> => {
    targets.check(new URL(webhook.url));
    const headers = {
      'content-type': 'application/json',
      'user-agent': 'Quadrille',
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(now / 1000)),
      'webhook-signature': webhook.secrets.map((secret) => new Webhook(secret).sign(id, new Date(now), body)).join(' '),
    };
    // A redirect is not followed: it could lead anywhere, so it counts as a failure like any other status.
    const response = await request(webhook.url, { method: 'POST', headers, body, signal, dispatcher });
    discard(response.body);
    if (response.statusCode === 410) throw new Rejection('the webhook answered 410 Gone', { code: 'gone' });
    if (response.statusCode >= 300) {
      throw failedAttempt(`the webhook answered ${response.statusCode}`, response.headers['retry-after']);
    }
  };
}
