// The part of the audit that reads the copies' own files.
import { copyFileSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import Sqlite from 'better-sqlite3';
import { tempDir } from '../../../support/scratch.ts';

/** Reads a copy of the files, so that a running process is not disturbed. It is sound only if that was idle. */
function reading<T>(store: string, read: (db: Sqlite.Database) => T): T {
  const folder = tempDir();
  for (const suffix of ['', '-wal']) {
    if (existsSync(store + suffix)) copyFileSync(store + suffix, join(folder, `store${suffix}`));
  }
  const db = new Sqlite(join(folder, 'store'), { fileMustExist: true }).defaultSafeIntegers();
  try {
    return read(db);
  } finally {
    db.close();
    rmSync(folder, { recursive: true });
  }
}

/** Compares two stores row by row, the runtime's tables and the schema included. */
export const compareStores = (active: string, standby: string) =>
  reading(active, (ours) =>
    reading(standby, (theirs) => {
      const tables = ours.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").pluck().all() as string[];
      let rows = 0;
      const differs = (table: string) => {
        const [left, right] = [ours, theirs].map((db) => db.prepare(`SELECT * FROM "${table}"`).raw().iterate());
        try {
          for (const row of left) {
            if (!isDeepStrictEqual(row, right.next().value)) return true;
            rows++;
          }
          return !right.next().done;
        } finally {
          right.return();
        }
      };
      const unequal = differs('sqlite_schema') ? ['sqlite_schema'] : tables.filter(differs);
      return { rows, unequal };
    }),
  );

/**
 * Holds the witness's calls against its table. A call may be repeated under its key, but one with a number that the
 * table lacks came from work that was not kept.
 */
export function checkWitness(store: string, callsFile: string, scheduled: Iterable<string>) {
  const draws = reading(store, (db) => db.prepare('SELECT delivery_id, number FROM draws').raw().all()) as string[][];
  const lines = existsSync(callsFile) ? readFileSync(callsFile, 'utf8').split('\n').slice(0, -1) : [];
  const calls = [...new Set(lines)].map((line) => line.split(' '));
  const [drawn, called] = [draws, calls].map((rows) => new Map(rows.map(([id, number]) => [id, number])));
  const repeated = (rows: string[][]) => {
    const seen = new Set<string>();
    return rows.map(([id]) => id).filter((id) => seen.size === seen.add(id).size);
  };
  const faults = {
    drawnTwice: repeated(draws),
    calledDifferently: [
      ...repeated(calls),
      ...calls.filter(([id, number]) => drawn.get(id) !== number).map(([id]) => id),
    ],
    neverCalled: [...new Set([...scheduled, ...drawn.keys()])].filter((id) => !called.has(id)),
  };
  return { calls: calls.length, repeats: lines.length - calls.length, faults };
}
