import type { Db } from '../context.ts';

type Parts = Record<string, unknown>;

/** The parts that each join has so far. A closed join is remembered, so that a late part does not reopen it. */
export class Joins {
  readonly #db: Db;

  constructor(db: Db) {
    this.#db = db;
  }

  /** Nothing if the join is closed. */
  parts(name: string, key: string): Parts | undefined {
    const sql = 'SELECT parts, closed FROM runtime_joins WHERE key = ? AND name = ?';
    const row = this.#db.get<{ parts: string; closed: number | null }>(sql, key, name);
    if (!row) return {};
    return row.closed === null ? JSON.parse(row.parts) : undefined;
  }

  keep(name: string, key: string, parts: Parts): void {
    this.#db.run('INSERT OR REPLACE INTO runtime_joins VALUES (?, ?, ?, NULL)', key, name, JSON.stringify(parts));
  }

  close(name: string, key: string, now: number): void {
    this.#db.run("INSERT OR REPLACE INTO runtime_joins VALUES (?, ?, '{}', ?)", key, name, now);
  }

  prune(before: number, limit: number): number {
    const sql = `DELETE FROM runtime_joins
                 WHERE (key, name) IN (SELECT key, name FROM runtime_joins WHERE closed < ? LIMIT +?)`;
    return this.#db.run(sql, before, limit).changes;
  }
}
