import { chmodSync, closeSync, existsSync, mkdirSync, openSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type Sqlite from 'better-sqlite3';
import { messageOf, UserError } from '../api/errors.ts';
import { Database, describeDamage, isDamage, SqliteDatabase, sqliteCode } from './database.ts';
import { Scrubber } from './scrub.ts';
import { wipeUnused } from './wipe.ts';

/** How long the write-ahead log may grow before it is checkpointed. */
export const CHECKPOINT_FRAMES = 1500;

export const storePath = (dataDir: string, service: string): string => join(dataDir, `${service}.db`);

/** Exists while the store is replicated, and says where in the changelog it is. */
export const replicaPathOf = (store: string): string => `${store}-replica`;

/** Where `quadrille rebuild` makes a store's new tables. */
export const scratchPathOf = (store: string): string => `${store}-rebuild`;

/** Opens, or creates, a file that only its owner can read. SQLite gives a new log the mode of the file. */
function openPrivate(path: string, timeout: number): Sqlite.Database {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  // Only a new file is opened here: closing one that this process has locked would release the lock.
  ignoring(['EEXIST'], () => writeFileSync(path, '', { flag: 'wx', mode: 0o600 }));
  const connection = new SqliteDatabase(path, { timeout });
  for (const file of [path, `${path}-wal`, `${path}-shm`]) {
    // Another account's file, or one on a volume without modes, has to stay as it is.
    ignoring(['ENOENT', 'EPERM', 'ENOTSUP', 'EROFS'], () => chmodSync(file, statSync(file).mode & 0o600));
  }
  return connection;
}

function ignoring(codes: string[], act: () => void): void {
  try {
    act();
  } catch (error) {
    if (!codes.includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
  }
}

export class FileDatabase extends Database {
  readonly #scrubber = new Scrubber(this);
  /** It stays open for as long as the connection, as closing it would release SQLite's locks on the file. */
  #fd: number | undefined;
  #wiping = false;
  readonly #autocheckpoint: string;

  /** With no `checkpointFrames`, SQLite itself never checkpoints during a commit. */
  constructor(connection: Sqlite.Database, checkpointFrames = CHECKPOINT_FRAMES) {
    super(connection);
    this.#autocheckpoint = `wal_autocheckpoint = ${checkpointFrames}`;
    connection.pragma(this.#autocheckpoint);
  }

  override *wipe(): Generator<number> {
    this.#fd ??= openSync(this.connection.name, 'r+');
    this.#wiping = true;
    this.connection.pragma('wal_autocheckpoint = 0');
    try {
      yield* wipeUnused(this, this.#fd);
    } finally {
      this.#wiping = false;
      if (this.connection.open) this.connection.pragma(this.#autocheckpoint);
    }
  }

  override foldLog(): void {
    if (!this.#wiping) super.foldLog();
  }

  override close(): void {
    this.#scrubber.stop();
    super.close();
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
  }
}

/** Opens, or creates, a file whose commits survive a power cut, and checks it for damage while it is open. */
export const openDurable = (path: string): Database => openAs(FileDatabase, path);

/** The same, for a kind of store that adds to what a file does. */
export function openAs<Kind extends FileDatabase>(Kind: new (connection: Sqlite.Database) => Kind, path: string): Kind {
  let connection: Sqlite.Database | undefined;
  try {
    // A backup holds the write lock for a moment, and writers wait for it.
    connection = openPrivate(path, 10_000);
    connection.pragma('journal_mode = WAL');
    connection.pragma('synchronous = FULL');
    // On macOS a plain fsync stops at the drive's cache.
    connection.pragma('fullfsync = ON');
    connection.pragma('cache_size = -8000');
    connection.pragma('temp_store = MEMORY');
    return new Kind(connection);
  } catch (error) {
    connection?.close();
    if (isDamage(error)) throw new UserError(`${describeDamage(path, messageOf(error))}.`);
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
    db.close();
  }
}

/**
 * Makes this process the one writer of a path, and returns how to let go. The lock is on a file beside it, so that
 * others can still read the store, and the system frees it however the process ends.
 */
export function lock(path: string, whenTaken: string): () => void {
  let guard: Sqlite.Database | undefined;
  try {
    guard = openPrivate(`${path}-lock`, 500);
    guard.pragma('journal_mode = MEMORY');
    guard.exec('BEGIN EXCLUSIVE');
    return () => guard?.close();
  } catch (error) {
    guard?.close();
    throw new UserError(sqliteCode(error) === 'SQLITE_BUSY' ? whenTaken : `Cannot open ${path}: ${messageOf(error)}`);
  }
}
