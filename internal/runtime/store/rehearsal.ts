import type { Clock } from '../api/clock.ts';
import { messageOf } from '../api/errors.ts';
import type { Service } from '../api/service.ts';
import { Database, SqliteDatabase } from './database.ts';
import { openStore } from './store.ts';

/** Runs a service's migrations on an empty store in memory. Gives the error, if one fails. */
export function tryMigrations(service: Service, clock: Clock): string | undefined {
  const db = new Database(new SqliteDatabase(':memory:'));
  try {
    openStore(db, service, clock);
    return undefined;
  } catch (error) {
    return messageOf(error);
  } finally {
    db.close();
  }
}
