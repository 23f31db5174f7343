import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Database } from '../../internal/runtime/store/database.ts';
import { peek } from '../../internal/runtime/store/files.ts';
import { Outbox } from '../../internal/runtime/store/outbox.ts';

/** Every event that a store's outbox has on disk, oldest first. */
export const outboxIn = (db: Database) => db.connection.transaction(() => [...new Outbox(db).after(0)])();

/** Each match of a global pattern in the outboxes of a data folder, which `foundIn` misses once they are compressed. */
export function foundInOutboxes(folder: string, pattern: RegExp): { file: string; text: string }[] {
  const stores = readdirSync(folder).filter((file) => file.endsWith('.db') && file !== 'keys.db');
  return stores.flatMap((file) =>
    (peek(join(folder, file), outboxIn) ?? []).flatMap(({ body }) =>
      (body.match(pattern) ?? []).map((text) => ({ file, text })),
    ),
  );
}
