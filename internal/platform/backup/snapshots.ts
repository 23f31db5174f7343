import { setTimeout as sleep } from 'node:timers/promises';
import type Sqlite from 'better-sqlite3';
import { messageOf, UserError } from '../../runtime/api/errors.ts';
import { isDamage, SqliteDatabase, sqliteCode } from '../../runtime/store/database.ts';

/** Half of what a writer waits for its lock, so that a backup gives up before any service does. */
const LOCK_TIMEOUT_MS = 5000;

export const damagedStore = (path: string, detail: string): UserError =>
  new UserError(`${path} is damaged, so no backup was made: ${detail.replace(/\s+/g, ' ')}`);

/** Runs `read`, and adds the store's path to an error about damage, since SQLite's own names no file. */
export function namingDamage<T>(path: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw isDamage(error) ? damagedStore(path, messageOf(error)) : error;
  }
}

export interface Snapshots {
  /** One for each path, each inside a read transaction. The caller closes them. */
  readers: Sqlite.Database[];
  time: Date;
  heldMs: number;
}

export function closeSnapshots({ readers }: Snapshots): void {
  for (const reader of readers) reader.close();
}

/**
 * Shows every store as of one moment. Events flow both ways between services, so in any order of copying one store
 * could hold the effect of an event that another has not yet emitted. Nothing commits while all write locks are held.
 */
export async function openSnapshots(paths: string[]): Promise<Snapshots> {
  const open = (path: string) => new SqliteDatabase(path, { fileMustExist: true });
  const [holders, readers] = [paths.map(open), paths.map(open)];
  try {
    // The first read of a stopped service's store recovers its log, and nobody should wait for that.
    for (const connection of [...holders, ...readers])
      namingDamage(connection.name, () => connection.pragma('schema_version'));
    const began = performance.now();
    for (const holder of holders) await takeWriteLock(holder, began + LOCK_TIMEOUT_MS);
    for (const reader of readers) reader.exec('BEGIN').pragma('schema_version');
    return { readers, time: new Date(), heldMs: Math.ceil(performance.now() - began) };
  } finally {
    for (const holder of holders) holder.close();
  }
}

// SQLite's own waiting backs off to 100 ms between tries, and would seldom hit the gap between a busy writer's batches.
async function takeWriteLock(holder: Sqlite.Database, deadline: number): Promise<void> {
  holder.pragma('busy_timeout = 0');
  for (; performance.now() < deadline; await sleep(1)) {
    try {
      return void holder.exec('BEGIN IMMEDIATE');
    } catch (error) {
      if (!sqliteCode(error).startsWith('SQLITE_BUSY')) throw error;
    }
  }
  throw new UserError(`${holder.name} stays locked: is its service frozen? No backup was made.`);
}
