import type { Db } from '../api/context.ts';

/** What the service itself has seen go wrong. The broker's delivery count also includes deliveries that nobody saw. */
export interface Failure {
  id: string;
  key: string;
  subject: string;
  attempts: number;
  /** Attempts that began and never ended, because the process did. */
  crashes: number;
  reason: string;
  since: number;
  retryAt: number;
}

const COLUMNS = 'id, key, subject, attempts, crashes, reason, since, retry_at AS retryAt';

/** The messages and timers that are being retried. */
export class Failures {
  readonly #db: Db & { onRollback(undo: () => void): void };
  /** Spares healthy messages a lookup. It holds every id in the table, and may hold more. */
  readonly #ids: Set<string>;

  constructor(db: Db & { onRollback(undo: () => void): void }) {
    this.#db = db;
    this.#ids = new Set(db.all<{ id: string }>('SELECT id FROM runtime_failures').map(({ id }) => id));
  }

  get(id: string): Failure | undefined {
    if (this.#ids.size === 0 || !this.#ids.has(id)) return undefined;
    return this.#db.get(`SELECT ${COLUMNS} FROM runtime_failures WHERE id = ?`, id);
  }

  save({ id, key, subject, attempts, crashes, reason, since, retryAt }: Failure): void {
    const sql = 'INSERT OR REPLACE INTO runtime_failures VALUES (?, ?, ?, ?, ?, ?, ?, ?)';
    this.#db.run(sql, id, key, subject, attempts, crashes, reason, since, retryAt);
    this.#ids.add(id);
  }

  clear(id: string): void {
    if (this.#ids.size === 0 || !this.#ids.delete(id)) return;
    this.#db.onRollback(() => this.#ids.add(id));
    this.#db.run('DELETE FROM runtime_failures WHERE id = ?', id);
  }

  get subjects(): string[] {
    if (this.#ids.size === 0) return [];
    return this.#db.all<{ subject: string }>('SELECT DISTINCT subject FROM runtime_failures').map((row) => row.subject);
  }

  /** Returns those that were being retried. */
  clearSubject(subject: string): Failure[] {
    const failures = this.#db.all<Failure>(`SELECT ${COLUMNS} FROM runtime_failures WHERE subject = ?`, subject);
    for (const { id } of failures) this.clear(id);
    return failures.filter(({ attempts }) => attempts > 0);
  }

  about(key: string): Failure[] {
    return this.#db.all(`SELECT ${COLUMNS} FROM runtime_failures WHERE key = ? AND attempts > 0`, key);
  }

  get count(): number {
    return this.#db.get<{ n: number }>('SELECT count(*) AS n FROM runtime_failures WHERE attempts > 0')?.n ?? 0;
  }

  /** A message that the stream has dropped, or a timer that was cancelled, never comes back to be cleared. */
  prune(before: number, limit: number): number {
    if (this.#ids.size === 0) return 0;
    const sql = 'SELECT id FROM runtime_failures WHERE max(since, retry_at) < ? LIMIT +?';
    const stale = this.#db.all<{ id: string }>(sql, before, limit);
    for (const { id } of stale) this.clear(id);
    return stale.length;
  }

  erase(key: string): void {
    for (const { id } of this.#db.all<{ id: string }>('SELECT id FROM runtime_failures WHERE key = ?', key))
      this.clear(id);
  }
}
