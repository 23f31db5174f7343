import type { Db } from '../api/context.ts';
import type { Metadata } from './metadata.ts';

/** As a row's time: it is never forgotten. */
export const FOR_GOOD = Number.MAX_SAFE_INTEGER;

/** The ids of the events that have taken effect, or have become dead letters. */
export class Inbox {
  /** Of an event this old or older, the inbox can no longer say whether it has been handled. */
  forgotten: number;
  readonly #db: Db;
  readonly #metadata: Metadata;

  constructor(db: Db, metadata: Metadata) {
    this.#db = db;
    this.#metadata = metadata;
    this.forgotten = metadata.get('forgotten') ?? Number.NEGATIVE_INFINITY;
  }

  get oldest(): number | undefined {
    return this.#db.get<{ time: number | null }>('SELECT min(time) AS time FROM runtime_inbox')?.time ?? undefined;
  }

  get size(): number {
    return this.#db.get<{ n: number }>('SELECT count(*) AS n FROM runtime_inbox')?.n ?? 0;
  }

  has(id: string): boolean {
    return this.#db.get('SELECT 1 FROM runtime_inbox WHERE id = ?', id) !== undefined;
  }

  /** False for a repeat, which is then remembered for as long as its newest copy needs. */
  add(id: string, time: number): boolean {
    if (this.#db.run('INSERT OR IGNORE INTO runtime_inbox VALUES (?, ?)', id, time).changes > 0) return true;
    this.#db.run('UPDATE runtime_inbox SET time = ? WHERE id = ? AND time < ?', time, id, time);
    return false;
  }

  prune(before: number, limit: number): number {
    const pruned = this.#db.all<{ time: number }>(
      `DELETE FROM runtime_inbox WHERE id IN (SELECT id FROM runtime_inbox WHERE time < ? ORDER BY time LIMIT +?)
       RETURNING time`,
      before,
      limit,
    );
    if (pruned.length === 0) return 0;
    this.forgotten = Math.max(this.forgotten, ...pruned.map(({ time }) => time));
    this.#metadata.set('forgotten', this.forgotten);
    return pruned.length;
  }
}
