import { readFileSync } from 'node:fs';
import type { NodeConnectionOptions } from '@nats-io/transport-node';
import { messageOf, UserError } from '../errors.ts';
import { nats } from './client.ts';

export const DEFAULT_NATS_URL = 'nats://127.0.0.1:4222';

/** Reads the variables that the `nats` CLI reads, with the same meanings. */
export function connectionOptions(env: NodeJS.ProcessEnv): NodeConnectionOptions {
  const urls = (env.NATS_URL || DEFAULT_NATS_URL)
    .split(/[\s,]+/)
    .filter(Boolean)
    .map(parseUrl);
  const login = urls.find((url) => url.username);
  const user = env.NATS_USER || decodeURIComponent(login?.username ?? '');
  const pass = env.NATS_PASSWORD || decodeURIComponent(login?.password ?? '');
  const token = env.NATS_TOKEN || (pass ? '' : user);
  const [creds, ca, cert, key] = ['NATS_CREDS', 'NATS_CA', 'NATS_CERT', 'NATS_KEY'].map((name) => readNamed(env, name));
  const wantsTls = ca || cert || urls.some((url) => url.protocol === 'tls:');
  return {
    servers: urls.map((url) => url.host),
    ...(creds && { authenticator: nats.credsAuthenticator(Buffer.from(creds)) }),
    ...(pass ? { user, pass } : token && { token }),
    ...(wantsTls && { tls: { ca, cert, key } }),
    noAsyncTraces: true,
    // Short enough to leave a node that has been cut off, long enough to sit out a busy machine.
    pingInterval: 2000,
    maxPingOut: 3,
    timeout: 3000,
    reconnectTimeWait: 200,
    maxReconnectAttempts: -1,
    ignoreAuthErrorAbort: true,
  };
}

function parseUrl(text: string): URL {
  try {
    return new URL(text.includes('://') ? text : `nats://${text}`);
  } catch {
    throw new UserError('NATS_URL is not a list of addresses like nats://host:4222,nats://other:4222');
  }
}

function readNamed(env: NodeJS.ProcessEnv, name: string): string | undefined {
  const path = env[name];
  try {
    return path ? readFileSync(path, 'utf8') : undefined;
  } catch (error) {
    throw new UserError(`Cannot read ${name}: ${messageOf(error)}`);
  }
}
