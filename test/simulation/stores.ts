import { SimulatedDatabase } from '../../internal/testing/database.ts';

const stores = new Map<string, SimulatedDatabase>();

export const tablesOf = (db: SimulatedDatabase): string[] =>
  db
    .all<{ name: string }>("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE '%migrations'")
    .map(({ name }) => name);

/** An empty store. Making its tables and preparing its statements would cost more than a run, so they are kept. */
export function emptyStore(service: string): SimulatedDatabase {
  const db = stores.get(service) ?? new SimulatedDatabase();
  stores.set(service, db);
  // The one row of `segments` comes from a migration, and no run is long enough to add another.
  for (const table of tablesOf(db)) if (table !== 'segments') db.run(`DELETE FROM ${table}`);
  return db;
}
