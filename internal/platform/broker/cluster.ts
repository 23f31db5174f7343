import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { jetstream } from '../../runtime/bus/client.ts';
import { openConnection } from '../../runtime/bus/connect.ts';
import { CLUSTER_NAME, nodeName } from './identity.ts';

const TRIAL_STREAM = 'quadrille-trial';
/** Longer than an election. */
const FORMATION_TIMEOUT_MS = 12_000;

/**
 * The configuration of one node of a cluster. `routes` holds each node's `host:port` for its peers. A peer can read
 * every message, so peers need the password.
 */
export const nodeConfig = (index: number, routes: string[], password: string) => ({
  server_name: nodeName(index),
  cluster: {
    name: CLUSTER_NAME,
    listen: routes[index],
    authorization: { user: 'peer', password },
    // Its own is listed too. A new cluster takes its size from this list.
    routes: routes.map((route) => `nats://peer:${password}@${route}`),
  },
});

/**
 * Resolves once the cluster can keep a stream on every node. Now and then a new one forms without its last node, or
 * without a leader (seen on nats-server 2.10), and stays so until its nodes are started again.
 */
export async function formed(urls: string[], restartNodes: () => unknown, token?: string): Promise<void> {
  for (let timeout = FORMATION_TIMEOUT_MS; ; timeout *= 2) {
    for (const end = Date.now() + timeout; Date.now() < end; await sleep(100)) {
      if (await holdsEveryCopy(urls, token).catch(() => false)) return;
    }
    await restartNodes();
  }
}

async function holdsEveryCopy(servers: string[], token: string | undefined): Promise<boolean> {
  const connection = await openConnection({ servers, token, reconnect: false });
  try {
    const { streams } = await jetstream.jetstreamManager(connection, { timeout: 1000 });
    await streams.add({ name: TRIAL_STREAM, storage: 'memory', num_replicas: servers.length });
    return await streams.delete(TRIAL_STREAM);
  } finally {
    await connection.close();
  }
}

export async function unusedPorts(count: number): Promise<number[]> {
  const holders = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(holders.map((holder) => once(holder, 'listening')));
  const ports = holders.map((holder) => (holder.address() as AddressInfo).port);
  await Promise.all(holders.map((holder) => once(holder.close(), 'close')));
  return ports;
}
