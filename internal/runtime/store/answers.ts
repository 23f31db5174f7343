import type { Database } from './database.ts';

/** How long an idempotency key is remembered, whatever the retention of events. */
const ANSWERS_KEPT = 7 * 24 * 3_600_000;

const PRUNE_STEP = 500;

/** An idempotency key belongs to one caller and one command. */
export type AnswerId = [caller: string, command: string, key: string];

export interface StoredAnswer {
  /** Hashes of the request. A repeat has at least one of them. */
  fingerprints: string[];
  json: string;
}

/** The first answer to each command that came with an idempotency key. */
export class Answers {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  get(id: AnswerId): StoredAnswer | undefined {
    const sql = 'SELECT fingerprints, json FROM runtime_answers WHERE caller = ? AND command = ? AND key = ?';
    const row = this.#db.get<{ fingerprints: string; json: string }>(sql, ...id);
    return row && { fingerprints: row.fingerprints.split(' '), json: row.json };
  }

  add(id: AnswerId, { fingerprints, json }: StoredAnswer, now: number): void {
    this.#db.run('INSERT INTO runtime_answers VALUES (?, ?, ?, ?, ?, ?)', ...id, fingerprints.join(' '), json, now);
  }

  /** Removes some that have expired, in a transaction of its own. False if there were none. */
  prune(now: number): boolean {
    const expired = 'SELECT rowid FROM runtime_answers WHERE time < ?';
    const before = now - ANSWERS_KEPT;
    if (!this.#db.get(expired, before)) return false;
    this.#db.write(() =>
      this.#db.run(`DELETE FROM runtime_answers WHERE rowid IN (${expired} LIMIT ${PRUNE_STEP})`, before),
    );
    return true;
  }
}
