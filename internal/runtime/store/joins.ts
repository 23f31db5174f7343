import type { Db } from '../api/context.ts';

export interface OpenJoin {
  /** As JSON holds them. */
  parts: Record<string, unknown>;
  /** The identities of the messages that brought them. */
  causes: string[];
  /** The types of event that those messages went on to emit although the join was not complete. */
  emitted: string[];
}

/** The parts that each join has so far. A closed join is remembered, so that a late part does not reopen it. */
export class Joins {
  readonly #db: Db;

  constructor(db: Db) {
    this.#db = db;
  }

  /** Nothing if the join is closed. */
  get(name: string, key: string): OpenJoin | undefined {
    const sql = 'SELECT parts, origin, closed FROM runtime_joins WHERE key = ? AND name = ?';
    const row = this.#db.get<{ parts: string; origin: string; closed: number | null }>(sql, key, name);
    if (row && row.closed !== null) return undefined;
    return { parts: JSON.parse(row?.parts ?? '{}'), causes: [], emitted: [], ...JSON.parse(row?.origin ?? '{}') };
  }

  keep(name: string, key: string, { parts, ...origin }: OpenJoin): void {
    const sql = 'INSERT OR REPLACE INTO runtime_joins VALUES (?, ?, ?, NULL, ?)';
    this.#db.run(sql, key, name, JSON.stringify(parts), JSON.stringify(origin));
  }

  close(name: string, key: string, now: number): void {
    this.#db.run("INSERT OR REPLACE INTO runtime_joins VALUES (?, ?, '{}', ?, '{}')", key, name, now);
  }

  hasClosedBefore(time: number): boolean {
    return this.#db.get('SELECT 1 FROM runtime_joins WHERE closed < ?', time) !== undefined;
  }

  prune(before: number, limit: number): number {
    const sql = `DELETE FROM runtime_joins
                 WHERE (key, name) IN (SELECT key, name FROM runtime_joins WHERE closed < ? LIMIT +?)`;
    return this.#db.run(sql, before, limit).changes;
  }

  erase(key: string): void {
    this.#db.run('DELETE FROM runtime_joins WHERE key = ?', key);
  }
}
