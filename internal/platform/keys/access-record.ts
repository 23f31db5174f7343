// A second copy of what must survive the loss of keys.db: that keys are required, and which were made and revoked.
// It is append-only, holds no secret, and stays in its folder through a restore.
import { appendFileSync, closeSync, existsSync, fsyncSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const HEADING = '# While this file exists, the gateway requires an API key. "quadrille keys" writes it.\n';

export const accessRecordPath = (dataDir: string): string => join(dataDir, 'access-record');

/** The second file holds only the heading. It keeps keys required if keys.db and the record are deleted together. */
const markers = (dataDir: string): string[] => [accessRecordPath(dataDir), join(dataDir, 'requires-keys')];

export const isMarkedAsRequiringKeys = (dataDir: string): boolean => markers(dataDir).some(existsSync);

export function createAccessRecord(dataDir: string): void {
  const missing = markers(dataDir).filter((path) => !existsSync(path));
  if (missing.length === 0) return;
  for (const path of missing) appendFileSync(path, HEADING, { mode: 0o600, flush: true });
  const folder = openSync(dataDir, 'r');
  try {
    fsyncSync(folder);
  } finally {
    closeSync(folder);
  }
}

export function recordAccess(dataDir: string, what: 'added' | 'revoked', keys: [id: string, time: string][]): void {
  if (keys.length === 0) return;
  createAccessRecord(dataDir);
  appendFileSync(accessRecordPath(dataDir), keys.map(([id, time]) => `${what} ${id} ${time}\n`).join(''), {
    flush: true,
  });
}

/** When each key was revoked, by its id. */
export function recordedRevocations(dataDir: string): Map<string, string> {
  const lines = readFileSync(accessRecordPath(dataDir), 'utf8').matchAll(/revoked (qk_\w+) (\S+Z)/g);
  return new Map([...lines].map(([, id = '', time = '']) => [id, time]));
}
