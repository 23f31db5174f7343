// What sits beside the stores.

import { randomUUID } from 'node:crypto';
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DEFAULT_NATS_PORT } from '../../streams/topology.ts';
import { UserError } from '../runtime/errors.ts';
import type { Settings } from './settings.ts';

export const INSTALLATION_FILE = 'installation';

/** Stores made in one folder agree on their installation, even if each first meets an empty broker. */
export function folderInstallation(dataDir: string, known?: string): string {
  const path = join(dataDir, INSTALLATION_FILE);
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

/** Where `restore` gathers the stores before it moves them into place. */
export const restoringFolder = (dataDir: string): string => join(dataDir, 'restoring');

/** Some stores of a backup beside new, empty ones would look like a whole system. */
export function refuseHalfRestored(dataDir: string): void {
  if (!existsSync(restoringFolder(dataDir))) return;
  throw new UserError(`A restore into ${dataDir} has not finished. Run "quadrille restore" again, with --force.`);
}

export const brokerFolder = (dataDir: string): string => join(dataDir, 'broker');

export const brokerUrlFile = (dataDir: string): string => join(dataDir, 'broker-url');

/** NATS_URL, or else --nats-port, or else the private broker that runs on this data, or else the usual port. */
export function brokerEnvironment({ data, natsPort }: Settings): NodeJS.ProcessEnv {
  if (process.env.NATS_URL) return process.env;
  const running = !natsPort && existsSync(brokerUrlFile(data)) && readFileSync(brokerUrlFile(data), 'utf8');
  return { ...process.env, NATS_URL: running || `nats://127.0.0.1:${natsPort || DEFAULT_NATS_PORT}` };
}
