// Checks on the stores in a data folder. They need no broker, so they also work when it has lost its data.
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { UserError } from '../../runtime/api/errors.ts';
import { SERVICE_NAME } from '../../runtime/api/service.ts';
import type { Database } from '../../runtime/store/database.ts';
import { peek, replicaPathOf, storePath } from '../../runtime/store/files.ts';
import { type Membership, merge, NO_MEMBERSHIP } from '../../runtime/store/membership.ts';
import { Metadata } from '../../runtime/store/metadata.ts';
import { KEY_STORE } from '../keys/keys.ts';
import { INSTALLATION_FILE } from './data-folder.ts';

/** The names of the stores in a folder. */
export const storesIn = (folder: string): string[] =>
  (existsSync(folder) ? readdirSync(folder) : [])
    .filter((file) => file.endsWith('.db'))
    .map((file) => basename(file, '.db'))
    .filter((name) => SERVICE_NAME.test(name));

/** Throws if services have run in the folder and none of their stores is left, so that they do not start empty. */
export function refuseEmptiedFolder(dataDir: string): void {
  if (!existsSync(join(dataDir, INSTALLATION_FILE)) || storesIn(dataDir).some((name) => name !== KEY_STORE)) return;
  throw new UserError(
    `${dataDir} has run before, but has lost all its stores. Restore a backup with "quadrille restore BACKUP --force", ` +
      'or delete the folder to start afresh.',
  );
}

/** Nothing for a file that is not a service's store. */
export const metadataIn = (db: Database): Metadata | undefined =>
  db.get("SELECT 1 FROM sqlite_schema WHERE name = 'runtime_notes'") ? new Metadata(db) : undefined;

/** Whether only its changelog may change this store. Its file alone may be behind, or hold half of a commit. */
export const isReplicated = (path: string): boolean => existsSync(path) && existsSync(replicaPathOf(path));

function fromEach<T>(paths: string[], read: (metadata: Metadata | undefined) => T | undefined): T[] {
  return paths.flatMap((path) => {
    try {
      return peek(path, (db) => read(metadataIn(db))) ?? [];
    } catch {
      return []; // A damaged store is for its own service to report.
    }
  });
}

const storePathsIn = (dataDir: string) => storesIn(dataDir).map((name) => storePath(dataDir, name));

/** The installations that the folder's stores have joined. */
export const installationsIn = (dataDir: string): string[] =>
  fromEach(storePathsIn(dataDir), (metadata) => metadata?.get('installation'));

/**
 * The membership as the folder's stores remember it. With an installation, for a service that joins it, the stores of any
 * other are left out. So are replicated ones, which a restore may have superseded.
 */
export function rememberedIn(dataDir: string, installation?: string): Membership {
  const paths = storePathsIn(dataDir).filter((path) => installation === undefined || !isReplicated(path));
  const copies = fromEach(paths, (metadata) =>
    installation === undefined || metadata?.get('installation') === installation
      ? metadata?.get('membership')
      : undefined,
  );
  return copies.reduce(merge, NO_MEMBERSHIP);
}

export function removeStore(path: string): void {
  for (const suffix of ['', '-wal', '-shm', '-lock']) rmSync(path + suffix, { force: true });
}
