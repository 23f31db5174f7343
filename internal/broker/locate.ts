import { accessSync, constants, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { UserError } from '../runtime/errors.ts';

// Debian installs the server here, and leaves these off an ordinary user's PATH.
const SBIN = ['/usr/local/sbin', '/usr/sbin', '/sbin'];

/** The path of a nats-server: the one in NATS_SERVER_BIN, an installed one, or a download kept in the user's cache. */
export async function findBroker(): Promise<string> {
  const chosen = process.env.NATS_SERVER_BIN;
  if (chosen) {
    const binary = chosen.includes('/') ? [resolve(chosen)].find(isProgram) : installed(chosen);
    if (binary) return binary;
    throw new UserError(`NATS_SERVER_BIN is ${JSON.stringify(chosen)}, which is not a program that can be run.`);
  }

  const present = installed('nats-server');
  if (present) return present;

  const cached = resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'quadrille', 'nats-server');
  if (!isProgram(cached)) {
    const { obtainBroker } = await import('./obtain.ts');
    process.stderr.write(`No nats-server is installed. Downloading one to ${cached}, this once.\n`);
    await obtainBroker(cached);
  }
  return cached;
}

function installed(name: string): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter).filter(Boolean), ...SBIN];
  return folders.map((folder) => resolve(folder, name)).find(isProgram);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
