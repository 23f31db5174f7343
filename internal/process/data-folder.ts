// The two small files that sit beside the stores.
import { randomUUID } from 'node:crypto';
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Settings } from './settings.ts';

/** Stores made in one folder agree on their installation, even if each first meets an empty broker. */
export function folderInstallation(dataDir: string, known?: string): string {
  const path = join(dataDir, 'installation');
  if (!existsSync(path)) {
    // Linked into place, so that of several processes one wins and none reads half a file.
    const draft = `${path}.${process.pid}`;
    writeFileSync(draft, known ?? randomUUID(), { flush: true });
    try {
      linkSync(draft, path);
    } catch (error) {
      if (!existsSync(path)) throw error;
    } finally {
      rmSync(draft);
    }
  }
  return readFileSync(path, 'utf8');
}

export const brokerUrlFile = (dataDir: string): string => join(dataDir, 'broker-url');

/** NATS_URL, or else --nats-port, or else the private broker that runs on this data, or else the usual port. */
export function brokerEnvironment({ data, natsPort }: Settings): NodeJS.ProcessEnv {
  if (process.env.NATS_URL) return process.env;
  const running = !natsPort && existsSync(brokerUrlFile(data)) && readFileSync(brokerUrlFile(data), 'utf8');
  return { ...process.env, NATS_URL: running || `nats://127.0.0.1:${natsPort || 4222}` };
}
