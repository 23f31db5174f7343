import type { NatsBus } from '../../runtime/bus/nats-bus.ts';
import type { Settings } from '../config/settings.ts';
import { Directory, type DirectoryOptions } from '../inspect/directory.ts';
import { refuseWrongBroker, withAccessAdvice } from './broker-access.ts';
import { busFor } from './bus.ts';

/** Commands reach a running system over NATS, as an operator. */
export async function withDirectory<T>(
  settings: Settings,
  use: (directory: Directory, bus: NatsBus) => Promise<T>,
  options?: DirectoryOptions,
): Promise<T> {
  await refuseWrongBroker(settings, options?.expected);
  const bus = await busFor('cli', settings)
    .connect()
    .catch(async (error) => {
      throw await withAccessAdvice(error, settings);
    });
  try {
    return await use(new Directory(bus, { failover: settings.failover, ...options }), bus);
  } finally {
    await bus.close();
  }
}
