import type { Database } from '../../internal/runtime/store/database.ts';
import { Outbox } from '../../internal/runtime/store/outbox.ts';

/** Every event that a store's outbox has on disk, oldest first. */
export const outboxIn = (db: Database) => db.connection.transaction(() => [...new Outbox(db).after(0)])();
