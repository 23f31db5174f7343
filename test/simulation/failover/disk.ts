// The real files of the simulated copies. Replication reads SQLite's log, so their stores cannot be in memory.
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import {
  inodeOf,
  isInPlace,
  modifiedTimeOf,
  readReplicaState,
  writeReplicaState,
} from '../../../internal/runtime/replication/replica-state.ts';
import { Database, SqliteDatabase } from '../../../internal/runtime/store/database.ts';

/** Syncs cost nothing there. */
const MEMORY = '/dev/shm';

export const scratchFolder = (): string => mkdtempSync(join(existsSync(MEMORY) ? MEMORY : tmpdir(), 'quadrille-'));

/**
 * Copies a store's files as they are at this instant, which is what a kill leaves. The killed copy's code can then run
 * to its end and close its own files, with no effect on these.
 */
export function imageOf(store: string, folder: string): string {
  mkdirSync(folder);
  for (const file of readdirSync(dirname(store), { withFileTypes: true })) {
    if (file.isFile()) copyFileSync(join(dirname(store), file.name), join(folder, file.name));
  }
  const [image, state] = [join(folder, basename(store)), readReplicaState(store)];
  if (!state || !isInPlace(store, state)) return image;
  // A kill changes neither the file's inode nor its time, but copying does.
  const modified = state.modified === modifiedTimeOf(store) ? modifiedTimeOf(image) : state.modified;
  writeReplicaState(image, { ...state, file: inodeOf(image), modified });
  return image;
}

/** Opens the bytes of a store in memory, where it can have no write-ahead log. */
export const openBytes = (bytes: Buffer): Database => new Database(new SqliteDatabase(bytes.fill(1, 18, 20)));

/** Every row of every table, by the table's name. */
export function contentsOf({ connection }: Database): Record<string, unknown[]> {
  const tables = connection.prepare<[], string>("SELECT name FROM sqlite_schema WHERE type = 'table'").pluck().all();
  return Object.fromEntries(
    tables.map((table) => [table, connection.prepare(`SELECT * FROM ${table}`).raw().safeIntegers().all()]),
  );
}
