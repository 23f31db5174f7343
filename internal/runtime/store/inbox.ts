import type { Db } from '../context.ts';
import type { Notes } from './notes.ts';

/** The ids of the events that have taken effect, or have become dead letters. */
export class Inbox {
  /** Of an event this old or older, the inbox can no longer say whether it has been handled. */
  forgotten: number;
  readonly #db: Db;
  readonly #notes: Notes;

  constructor(db: Db, notes: Notes) {
    this.#db = db;
    this.#notes = notes;
    this.forgotten = notes.get('forgotten') ?? Number.NEGATIVE_INFINITY;
  }

  has(id: string): boolean {
    return this.#db.get('SELECT 1 FROM runtime_inbox WHERE id = ?', id) !== undefined;
  }

  /** False for a repeat. */
  add(id: string, time: number): boolean {
    return this.#db.run('INSERT OR IGNORE INTO runtime_inbox VALUES (?, ?)', id, time).changes > 0;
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
    this.#notes.set('forgotten', this.forgotten);
    return pruned.length;
  }
}
