import type { ChildProcess } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DEFAULT_NATS_PORT } from '../../streams/topology.ts';
import { formed, nodeFlags, nodeName, unusedPorts } from '../broker/cluster.ts';
import { findBroker } from '../broker/locate.ts';
import { startBroker } from '../broker/start.ts';
import { brokerFolder, brokerUrlFile } from '../process/data-folder.ts';
import { createLog } from '../process/logger.ts';
import type { Settings } from '../process/settings.ts';
import { stopSignal } from '../process/signals.ts';
import { print } from '../process/terminal.ts';
import { UserError } from '../runtime/errors.ts';
import { lock } from '../runtime/store/files.ts';
import { Supervised } from '../supervisor/supervised.ts';

const NODES = 3;

/** A cluster to try failover on. It takes the private broker's place in the data folder. */
export async function runCluster({ data, natsPort = DEFAULT_NATS_PORT, logLevel }: Settings): Promise<void> {
  if (natsPort + NODES > 65_536) throw new UserError(`--nats-port must leave room for ${NODES} ports in a row.`);
  // Before the signals are taken over, so that Ctrl-C ends a download.
  await findBroker();
  const stopped = stopSignal();
  const log = createLog(logLevel);
  const unlock = lock(brokerFolder(data), `${data} is in use: a broker is already running on it.`);
  const spare = await unusedPorts(2 * NODES);
  const routes = spare.splice(NODES).map((port) => `127.0.0.1:${port}`);
  const ports = spare.map((port, i) => (natsPort ? natsPort + i : port));
  const url = ports.map((port) => `nats://127.0.0.1:${port}`).join(',');
  const running: ChildProcess[] = [];
  const nodes = ports.map(
    (port, i) =>
      new Supervised(log.child({ service: nodeName(i) }), async () => {
        const dataDir = join(brokerFolder(data), nodeName(i));
        const node = (await startBroker({ dataDir, port, args: nodeFlags(i, routes) })).process;
        running[i] = node;
        return node;
      }),
  );
  try {
    await Promise.all(nodes.map((node) => node.start()));
    const ready = formed(url.split(','), () => running.map((node) => node.kill('SIGKILL')));
    if (await Promise.race([ready.then(() => true), stopped])) {
      const pids = running.map(({ pid }) => pid);
      writeFileSync(brokerUrlFile(data), url);
      print(
        `The cluster is ready. Its nodes are processes ${pids.join(', ')}; one that ends is started again.`,
        '',
        `  export NATS_URL=${url}`,
        '  quadrille up --replicas 3',
      );
    }
    await stopped;
  } finally {
    await Promise.all(nodes.map((node) => node.stop()));
    rmSync(brokerUrlFile(data), { force: true });
    unlock();
  }
}
