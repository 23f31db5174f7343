import { setTimeout as sleep } from 'node:timers/promises';
import type { NatsConnection } from '@nats-io/transport-node';
import type { Log } from '../telemetry.ts';

export const JETSTREAM_INFO = '$JS.API.INFO';

const ASK_EVERY = 1000;
const MOST_MISSES = 3;

/** In a cluster only the elected leader answers this, so an answer shows that our node is with the majority. */
export const reachesJetStream = (connection: NatsConnection): Promise<boolean> =>
  connection.request(JETSTREAM_INFO, '', { timeout: ASK_EVERY }).then(
    (answer) => !answer.json<{ error?: unknown }>().error,
    () => false,
  );

/** A node that has lost its peers still answers pings, so its clients would wait there for as long as that lasts. */
export async function stayWithMajority(connection: NatsConnection, log: Log | undefined): Promise<void> {
  for (let misses = 0; !connection.isClosed(); ) {
    const node = connection.info;
    const [reached] = await Promise.all([
      !node?.cluster || reachesJetStream(connection),
      sleep(ASK_EVERY, null, { ref: false }),
    ]);
    misses = reached || connection.info?.server_id !== node?.server_id ? 0 : misses + 1;
    if (misses < MOST_MISSES) continue;
    misses = 0;
    log?.warn({ node: node?.server_name }, 'this node reaches no leader: trying another');
    await connection.reconnect().catch(() => {});
  }
}
