import Database from 'better-sqlite3';
import { TABLES } from './apps/steps.ts';

/** Throws unless each of the three steps has stored one row for each request. */
export function auditTables(fileOf: (table: string) => string, accepted: number) {
  for (const table of TABLES) {
    const db = new Database(fileOf(table), { readonly: true });
    const rows = db.prepare(`SELECT count(*) FROM ${table}`).pluck().get();
    db.close();
    if (rows !== accepted) throw new Error(`${accepted} requests were accepted, but ${table} has ${rows} rows`);
  }
}
