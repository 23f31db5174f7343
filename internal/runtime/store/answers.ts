import { createHash } from 'node:crypto';
import type { Database } from './database.ts';

/** How long an idempotency key is remembered, whatever the retention of events. */
const ANSWERS_KEPT = 7 * 24 * 3_600_000;

/** The same for a key that was made only for the retries of one call. */
const BRIEF_ANSWERS_KEPT = 3_600_000;

const PRUNE_STEP = 500;

/** An idempotency key belongs to one caller and one command. */
export type AnswerId = [caller: string, command: string, key: string];

export interface StoredAnswer {
  /** Hashes of the request. A repeat has at least one of them. */
  fingerprints: string[];
  /** Empty once it has been erased. */
  json: string;
}

/** No idempotency key begins with a space. */
const erasedForm = (key: string) => ` ${createHash('sha256').update(key).digest('base64url')}`;

/** The first answer to each command that came with an idempotency key. */
export class Answers {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  get([caller, command, key]: AnswerId): StoredAnswer | undefined {
    const sql = 'SELECT fingerprints, json FROM runtime_answers WHERE caller = ? AND command = ? AND key IN (?, ?)';
    const row = this.#db.get<{ fingerprints: string; json: string }>(sql, caller, command, key, erasedForm(key));
    return row && { fingerprints: row.fingerprints.split(' '), json: row.json };
  }

  /** It is erased with the key that it is `about`. A brief one is backdated, so that it expires sooner. */
  add(
    id: AnswerId,
    { fingerprints, json, isBrief }: StoredAnswer & { isBrief?: boolean },
    about: string | undefined,
    now: number,
  ): void {
    const time = isBrief ? now - ANSWERS_KEPT + BRIEF_ANSWERS_KEPT : now;
    const sql = 'INSERT INTO runtime_answers VALUES (?, ?, ?, ?, ?, ?, ?)';
    this.#db.run(sql, ...id, fingerprints.join(' '), json, time, about ?? null);
  }

  /** Keeps a hash of each idempotency key, so that a repeat does not run the command again. */
  erase(about: string): void {
    const rows = this.#db.all<{ rowid: number; key: string }>(
      'SELECT rowid, key FROM runtime_answers WHERE about = ?',
      about,
    );
    const sql =
      "UPDATE OR REPLACE runtime_answers SET key = ?, fingerprints = '', json = '', about = NULL WHERE rowid = ?";
    for (const { rowid, key } of rows) this.#db.run(sql, erasedForm(key), rowid);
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
