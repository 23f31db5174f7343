import { brokerEnvironment } from '../process/data-folder.ts';
import type { Settings } from '../process/settings.ts';
import { NatsBus } from '../runtime/bus/nats-bus.ts';
import { Directory } from '../runtime/directory.ts';

/** Commands reach a running system over NATS, as an operator. */
export async function withDirectory<T>(settings: Settings, use: (directory: Directory) => Promise<T>): Promise<T> {
  const bus = await new NatsBus({ name: 'cli', cell: settings.cell, env: brokerEnvironment(settings) }).connect();
  try {
    return await use(new Directory(bus));
  } finally {
    await bus.close();
  }
}
