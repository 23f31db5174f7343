import type { Db } from '../api/context.ts';

export interface SettledLetter {
  id: string;
  /** Superseded: a corrected copy of the message had already taken effect, so the replay did nothing. */
  state: 'replayed' | 'superseded' | 'dropped';
  /** The key to trace, or "" if there is none. */
  key: string;
  time: number;
}

const MOST_KEPT = 10_000;

/** What came of the latest dead letters that are gone. It holds nothing of their payloads. */
export class SettledLetters {
  readonly #db: Db;

  constructor(db: Db) {
    this.#db = db;
  }

  add({ id, state, key, time }: SettledLetter): void {
    const sql = 'INSERT OR REPLACE INTO runtime_settled_letters (id, state, key, time) VALUES (?, ?, ?, ?)';
    this.#db.run(sql, id, state, key, time);
    this.#db.run(`DELETE FROM runtime_settled_letters WHERE seq <= last_insert_rowid() - ${MOST_KEPT}`);
  }

  get(id: string): SettledLetter | undefined {
    return this.#db.get('SELECT id, state, key, time FROM runtime_settled_letters WHERE id = ?', id);
  }
}
