import { readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { checkServerIdentity, createSecureContext, type PeerCertificate } from 'node:tls';
import type { NatsConnection, NodeConnectionOptions } from '@nats-io/transport-node';
import { NodeTransport, nodeResolveHost } from '@nats-io/transport-node/lib/node_transport.js';
import { DEFAULT_NATS_PORT } from '../../../streams/topology.ts';
import { messageOf, UserError } from '../api/errors.ts';
import { nats } from './client.ts';

export const DEFAULT_NATS_URL = `nats://127.0.0.1:${DEFAULT_NATS_PORT}`;

/** Reads the variables that the `nats` CLI reads, with the same meanings. */
export function connectionOptions(env: NodeJS.ProcessEnv): NodeConnectionOptions {
  const urls = (env.NATS_URL || DEFAULT_NATS_URL)
    .split(/[\s,]+/)
    .filter(Boolean)
    .map(parseUrl);
  const login = urls.find((url) => url.username);
  const user = env.NATS_USER || decodeURIComponent(login?.username ?? '');
  const pass = env.NATS_PASSWORD || decodeURIComponent(login?.password ?? '');
  const [creds, ca, cert, key] = ['NATS_CREDS', 'NATS_CA', 'NATS_CERT', 'NATS_KEY'].map((name) => readNamed(env, name));
  if (pass && !user) throw new UserError('NATS_PASSWORD needs NATS_USER.');
  if (Boolean(cert) !== Boolean(key)) throw new UserError('NATS_CERT and NATS_KEY go together.');
  const authenticator = creds ? nats.credsAuthenticator(Buffer.from(creds)) : undefined;
  // Left to the client, these mistakes would look like a broker that is away, and be tried again for ever.
  if (cert) tryOut(() => createSecureContext({ cert, key }), 'NATS_CERT and NATS_KEY are not a pair');
  tryOut(() => authenticator?.('nonce'), 'NATS_CREDS is not a NATS credentials file');
  const tls = { ca, cert, key, checkServerIdentity: identityCheck(urls) };
  const wantsTls = ca || cert || urls.some((url) => url.protocol === 'tls:');
  // The token is read again for each connection, which may be to another broker at the same address.
  const signIn = pass
    ? nats.usernamePasswordAuthenticator(user, pass)
    : nats.tokenAuthenticator(() => env.NATS_TOKEN || user);
  return {
    servers: urls.map((url) => url.host),
    authenticator: authenticator ? [authenticator, signIn] : signIn,
    ...(wantsTls && { tls }),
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

/** The client's own transport leaves its socket open if the server never greets it, as a frozen one does not. */
class Transport extends NodeTransport {
  override async close(error?: Error): Promise<void> {
    if (this.connected) await super.close(error);
    else this.discard();
  }
}

/** As the client's `connect`, but an attempt that fails leaves no socket open. */
export function openConnection(options: NodeConnectionOptions): Promise<NatsConnection> {
  nats.setTransportFactory({ factory: () => new Transport(), dnsResolveFn: nodeResolveHost });
  return nats.NatsConnectionImpl.connect(options);
}

/** Before the client leaves a server, it waits for its socket to drain. If that server is frozen, it never does. */
export function destroySocket(connection: NatsConnection): void {
  (connection as { protocol?: { transport?: { socket?: Socket } } }).protocol?.transport?.socket?.destroy();
}

function parseUrl(text: string): URL {
  const whole = text.includes('://') ? text : `nats://${text}`;
  if (/^(nats|tls):\/\/[^/]/i.test(whole) && URL.canParse(whole)) return new URL(whole);
  throw new UserError('NATS_URL is not a list of addresses like nats://host:4222,tls://other:4222');
}

/** The client takes a server that it dials by IP address for "localhost", and would refuse its certificate. */
const identityCheck = (urls: URL[]) => (name: string, certificate: PeerCertificate) => {
  const names = name === 'localhost' ? urls.map(({ hostname }) => hostname.replace(/^\[|\]$/g, '')) : [name];
  const mismatches = names.map((one) => checkServerIdentity(one, certificate));
  return mismatches.includes(undefined) ? undefined : mismatches[0];
};

function tryOut(use: () => unknown, problem: string): void {
  try {
    use();
  } catch (error) {
    throw new UserError(`${problem}: ${messageOf(error)}`);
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
