import type { Settings } from '../config/settings.ts';
import { Directory, type DirectoryOptions } from '../inspect/directory.ts';
import { refuseWrongBroker, withAccessAdvice } from './broker-access.ts';
import { busFor } from './bus.ts';

/** Commands reach a running system over NATS, as an operator. */
export async function withDirectory<T>(
  settings: Settings,
  use: (directory: Directory) => Promise<T>,
  options?: DirectoryOptions,
): Promise<T> {
  await refuseWrongBroker(settings, options?.expected);
  const bus = await busFor('cli', settings)
    .connect()
    .catch(async (error) => {
      throw await withAccessAdvice(error, settings);
    });
  try {
    return await use(new Directory(bus, { failover: settings.failover, ...options }));
  } finally {
    await bus.close();
  }
}
