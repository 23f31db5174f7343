// Reads the stores of a backup or of a data folder.
import assert from 'node:assert/strict';
import { peek, storePath } from '../../../internal/runtime/store/files.ts';
import { outboxIn } from '../../support/stores.ts';

/** The `id` of each row that the query gives. */
export const column = (folder: string, store: string, sql: string): string[] =>
  peek(storePath(folder, store), (db) => db.all<{ id: string }>(sql).map(({ id }) => id))!;

/** Stores that show one moment have handled no event that its writer has yet to emit. */
export function assertOneMoment(folder: string, services: string[]): void {
  const emitted = new Set(
    services.flatMap((store) => peek(storePath(folder, store), outboxIn)!).map(({ id }) => id.replaceAll('-', '')),
  );
  const handled = services.flatMap((store) => column(folder, store, 'SELECT lower(hex(id)) AS id FROM runtime_inbox'));
  assert.ok(handled.length > 0);
  assert.deepEqual(
    handled.filter((id) => !emitted.has(id)),
    [],
  );
}
