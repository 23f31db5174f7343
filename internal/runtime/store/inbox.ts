import { idPrefix } from '../api/clock.ts';
import type { Db } from '../api/context.ts';
import type { Metadata } from './metadata.ts';

/** As a row's time: it is never forgotten. */
export const FOR_GOOD = Number.MAX_SAFE_INTEGER;

const VERSION_7 = /^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$/;

const statementsWith = (id: string) => ({
  has: `SELECT 1 FROM runtime_inbox WHERE id = ${id}`,
  add: `INSERT OR IGNORE INTO runtime_inbox VALUES (${id}, ?)`,
  extend: `UPDATE runtime_inbox SET time = ? WHERE id = ${id} AND time < ?`,
});
const [AS_BYTES, AS_TEXT] = [statementsWith("unhex(?, '-')"), statementsWith('?')];
const statementsFor = (id: string) => (VERSION_7.test(id) ? AS_BYTES : AS_TEXT);

/** SQLite sorts all text before any bytes. */
const TEXT_IDS = "runtime_inbox INDEXED BY runtime_inbox_by_time WHERE id < x''";

/** In hexadecimal: the place among the UUIDs at which those of that time begin. */
const placeOf = (time: number) => idPrefix(Math.max(Math.ceil(time), 0)).replace(/-7?$|-/g, '');
const PAST_ALL = 'ff'.repeat(17);

/**
 * The ids of the events that have taken effect, or have become dead letters.
 *
 * Nearly all are version 7 UUIDs, which are stored as 16 bytes. They begin with a time, so they need no index for
 * pruning. Any other id is stored as text, and is indexed by time.
 */
export class Inbox {
  /** Of an event this old or older, the inbox can no longer say whether it has been handled. */
  forgotten: number;
  readonly #db: Db;
  readonly #metadata: Metadata;
  /** The last UUIDs, in hexadecimal, that pruning up to that time has looked at. */
  #swept = { before: Number.NaN, past: '', future: '' };

  constructor(db: Db, metadata: Metadata) {
    this.#db = db;
    this.#metadata = metadata;
    this.forgotten = metadata.get('forgotten') ?? Number.NEGATIVE_INFINITY;
  }

  /** Nothing can be pruned before this time. Absent if the inbox is empty. */
  get oldest(): number | undefined {
    const text = this.#db.get<{ time: number }>(`SELECT time FROM ${TEXT_IDS} ORDER BY time`);
    const uuid = this.#db.get<{ hex: string; time: number }>(
      "SELECT hex(id) AS hex, time FROM runtime_inbox WHERE id > x'' ORDER BY id",
    );
    if (!uuid) return text?.time;
    return Math.min(Number.parseInt(uuid.hex.slice(0, 12), 16), uuid.time, text?.time ?? FOR_GOOD);
  }

  get size(): number {
    return this.#db.get<{ n: number }>('SELECT count(*) AS n FROM runtime_inbox')?.n ?? 0;
  }

  has(id: string): boolean {
    return this.#db.get(statementsFor(id).has, id) !== undefined;
  }

  /** False for a repeat, which is then remembered for as long as its newest copy needs. */
  add(id: string, time: number): boolean {
    const { add, extend } = statementsFor(id);
    if (this.#db.run(add, id, time).changes > 0) return true;
    this.#db.run(extend, time, id, time);
    return false;
  }

  /** Forgets some rows from before that time. Gives `limit` if there may be more. */
  prune(before: number, limit: number, now: number): number {
    const texts = this.#forget(`id IN (SELECT id FROM ${TEXT_IDS} AND time < ? ORDER BY time LIMIT +?)`, before, limit);
    if (this.#swept.before !== before) this.#swept = { before, past: '', future: placeOf(now + 1) };
    // A store whose clock was once far ahead goes on making ids with that time.
    return Math.max(texts, this.#sweep('past', placeOf(before), limit), this.#sweep('future', PAST_ALL, limit));
  }

  /** An id has the time at which its flow began, and its event may be much later. So some that are looked at stay. */
  #sweep(range: 'past' | 'future', end: string, limit: number): number {
    const { before, [range]: from } = this.#swept;
    const next = this.#db.get<{ count: number; through: string }>(
      `SELECT count(*) AS count, hex(max(id)) AS through
       FROM (SELECT id FROM runtime_inbox WHERE id > unhex(?) AND id < unhex(?) ORDER BY id LIMIT +?)`,
      from,
      end,
      limit,
    );
    if (!next?.count) return 0;
    this.#forget('id > unhex(?) AND id <= unhex(?) AND time < ?', from, next.through, before);
    this.#swept[range] = next.through;
    return next.count;
  }

  #forget(condition: string, ...values: (string | number)[]): number {
    const sql = `DELETE FROM runtime_inbox WHERE ${condition} RETURNING time`;
    const pruned = this.#db.all<{ time: number }>(sql, ...values);
    if (pruned.length === 0) return 0;
    this.forgotten = Math.max(this.forgotten, ...pruned.map(({ time }) => time));
    this.#metadata.set('forgotten', this.forgotten);
    return pruned.length;
  }
}
