import type { Db } from '../api/context.ts';
import type { Erasures } from './erasures.ts';

/** How an event in the inbox has ended, if not by its handler running on its data. */
export type Deviation = { kind: 'dropped' } | { kind: 'vetoed' } | { kind: 'edited'; data: unknown };

/** What a rebuild cannot learn from the streams. Each row is kept for as long as the inbox keeps its event. */
export class Deviations {
  readonly #db: Db;
  readonly #erasures: Erasures;

  constructor(db: Db, erasures: Erasures) {
    this.#db = db;
    this.#erasures = erasures;
  }

  /** One that holds data needs the event's `key`, by which it is erased. */
  add(id: string, time: number, deviation: Deviation, key: string | null = null): void {
    const sql = 'INSERT OR REPLACE INTO runtime_deviations VALUES (?, ?, ?, ?)';
    this.#db.run(sql, id, time, JSON.stringify(deviation), key);
  }

  get(id: string): Deviation | undefined {
    const row = this.#db.get<{ deviation: string }>('SELECT deviation FROM runtime_deviations WHERE id = ?', id);
    return row && JSON.parse(row.deviation);
  }

  prune(before: number, limit: number): number {
    const sql = `DELETE FROM runtime_deviations WHERE id IN (SELECT id FROM runtime_deviations WHERE time < ? LIMIT +?)
                 RETURNING key`;
    const pruned = this.#db.all<{ key: string | null }>(sql, before, limit);
    // The edit of a letter that had no key.
    if (pruned.some(({ key }) => key === '')) this.#erasures.noteKeylessDeletion();
    return pruned.length;
  }

  erase(key: string): void {
    this.#db.run('DELETE FROM runtime_deviations WHERE key = ?', key);
  }
}
