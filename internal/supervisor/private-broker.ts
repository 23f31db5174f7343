import { rmSync, writeFileSync } from 'node:fs';
import { DEFAULT_NATS_PORT } from '../../streams/topology.ts';
import { startBroker } from '../broker/start.ts';
import { brokerFolder, brokerUrlFile } from '../process/data-folder.ts';
import type { Settings } from '../process/settings.ts';
import { lock } from '../runtime/store/files.ts';
import type { Log } from '../runtime/telemetry.ts';
import { Supervised } from './supervised.ts';

/** Runs nats-server on the data folder, and notes its address there for the other commands. */
export async function privateBroker({ data, natsPort = DEFAULT_NATS_PORT }: Settings, log: Log) {
  const dataDir = brokerFolder(data);
  const unlock = lock(dataDir, `${data} is in use: Quadrille is already running on it.`);
  let url = `nats://127.0.0.1:${natsPort}`;
  const supervised = new Supervised(log.child({ service: 'broker' }), async () => {
    const broker = await startBroker({ dataDir, port: Number(new URL(url).port) });
    url = broker.url;
    return broker.process;
  });
  await supervised.start();
  writeFileSync(brokerUrlFile(data), url);
  return {
    url,
    async stop(): Promise<void> {
      await supervised.stop();
      rmSync(brokerUrlFile(data), { force: true });
      unlock();
    },
  };
}
