import { existsSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { messageOf, UserError } from '../errors.ts';
import { Database, SqliteDatabase, sqliteCode } from './database.ts';

export const storePath = (dataDir: string, service: string): string => join(dataDir, `${service}.db`);

/** Opens, or creates, a file whose commits survive a power cut. */
export function openDurable(path: string): Database {
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    // A backup holds the write lock for a moment, and writers wait for it.
    const connection = new SqliteDatabase(path, { timeout: 10_000 });
    connection.pragma('journal_mode = WAL');
    connection.pragma('synchronous = FULL');
    // On macOS a plain fsync stops at the drive's cache.
    connection.pragma('fullfsync = ON');
    connection.pragma('wal_autocheckpoint = 1500');
    connection.pragma('cache_size = -8000');
    connection.pragma('temp_store = MEMORY');
    return new Database(connection);
  } catch (error) {
    throw new UserError(`Cannot open ${path}: ${messageOf(error)}`);
  }
}

/** Reads a store that its service may be writing. Gives nothing if there is no such store yet. */
export function peek<T>(path: string, read: (db: Database) => T): T | undefined {
  if (!existsSync(path)) return undefined;
  const db = new Database(new SqliteDatabase(path, { readonly: true }));
  try {
    return db.get('SELECT 1 FROM sqlite_schema') ? read(db) : undefined;
  } finally {
    db.connection.close();
  }
}

/**
 * Makes this process the one writer of a path, and returns how to let go. The lock is on a file beside it, so that
 * others can still read the store, and the system frees it however the process ends.
 */
export function lock(path: string, whenTaken: string): () => void {
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    const guard = new SqliteDatabase(`${path}-lock`, { timeout: 500 });
    guard.pragma('journal_mode = MEMORY');
    guard.exec('BEGIN EXCLUSIVE');
    return () => guard.close();
  } catch (error) {
    throw new UserError(sqliteCode(error) === 'SQLITE_BUSY' ? whenTaken : `Cannot open ${path}: ${messageOf(error)}`);
  }
}
