import { SimulatedDatabase } from '../../internal/testing/database.ts';

const stores = new Map<string, SimulatedDatabase>();

/** Where a replicated service notes its handlers' effects, so that they are kept or taken back with its commits. */
export const EFFECTS = 'simulation_effects';

/** Triggers keep `uses_by_package`. A migration gives `segments` its row, and no run is long enough to add another. */
const SELF_KEPT = ['uses_by_package', 'segments'];

export const tablesOf = (db: SimulatedDatabase): string[] =>
  db
    .all<{ name: string }>("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE '%migrations'")
    .map(({ name }) => name)
    .filter((name) => name !== EFFECTS && !SELF_KEPT.includes(name));

/** An empty store. Making its tables and preparing its statements would cost more than a run, so they are kept. */
export function emptyStore(service: string): SimulatedDatabase {
  const db = stores.get(service) ?? new SimulatedDatabase();
  stores.set(service, db);
  for (const table of tablesOf(db)) db.run(`DELETE FROM ${table}`);
  return db;
}
