import type { Db, EventMetadata } from '../api/context.ts';

/** What a timer remembers of the event that set it, so that what it emits continues that history. */
export type TimerCause = Pick<EventMetadata, 'id' | 'subject' | 'correlationid' | 'traceparent'> & { identity: string };

export interface TimerRow {
  name: string;
  key: string;
  due: number;
  cause: TimerCause;
}

/** Timers that have yet to fire. One that fires, or is cancelled, leaves nothing behind. */
export class Timers {
  readonly #db: Db;
  #earliestSet = Number.POSITIVE_INFINITY;

  constructor(db: Db) {
    this.#db = db;
  }

  set(name: string, key: string, due: number, { id, subject, correlationid, traceparent, identity }: TimerCause): void {
    const cause = JSON.stringify([id, subject, correlationid, traceparent, ...(identity === id ? [] : [identity])]);
    this.#db.run('INSERT OR REPLACE INTO runtime_timers VALUES (?, ?, ?, ?)', key, name, Math.ceil(due), cause);
    this.#earliestSet = Math.min(this.#earliestSet, due);
  }

  /** The earliest time that a timer has been set to since this was last asked. */
  takeEarliestSet(): number {
    const earliest = this.#earliestSet;
    this.#earliestSet = Number.POSITIVE_INFINITY;
    return earliest;
  }

  cancel(name: string, key: string): void {
    this.#db.run('DELETE FROM runtime_timers WHERE key = ? AND name = ?', key, name);
  }

  has(name: string, key: string): boolean {
    return this.#db.get('SELECT 1 FROM runtime_timers WHERE key = ? AND name = ?', key, name) !== undefined;
  }

  /** False if the timer has been moved or cancelled since it was read. */
  take({ name, key, due }: TimerRow): boolean {
    const sql = 'DELETE FROM runtime_timers WHERE key = ? AND name = ? AND due = ?';
    return this.#db.run(sql, key, name, due).changes > 0;
  }

  postpone({ name, key, due }: TimerRow, until: number): void {
    this.#db.run('UPDATE runtime_timers SET due = ? WHERE key = ? AND name = ? AND due = ?', until, key, name, due);
  }

  get nextDue(): number | undefined {
    return this.#db.get<{ due: number | null }>('SELECT min(due) AS due FROM runtime_timers')?.due ?? undefined;
  }

  dueBy(time: number, limit: number): TimerRow[] {
    const sql = 'SELECT name, key, due, cause FROM runtime_timers WHERE due <= ? ORDER BY due LIMIT +?';
    return this.#db.all<Omit<TimerRow, 'cause'> & { cause: string }>(sql, time, limit).map((row) => {
      const [id, subject, correlationid, traceparent, identity = id] = JSON.parse(row.cause);
      return { ...row, cause: { id, subject, correlationid, traceparent: traceparent ?? undefined, identity } };
    });
  }

  /** Whether the timer with this name and key is still set from the same cause. */
  isPending({ name, key, cause }: TimerRow): boolean {
    const sql = 'SELECT 1 FROM runtime_timers WHERE key = ? AND name = ? AND coalesce(cause ->> 4, cause ->> 0) = ?';
    return this.#db.get(sql, key, name, cause.identity) !== undefined;
  }

  get counts(): { name: string; count: number }[] {
    return this.#db.all('SELECT name, count(*) AS count FROM runtime_timers GROUP BY name');
  }

  about(key: string): { name: string; due: number }[] {
    return this.#db.all('SELECT name, due FROM runtime_timers WHERE key = ?', key);
  }

  erase(key: string): void {
    this.#db.run('DELETE FROM runtime_timers WHERE key = ?', key);
  }
}
