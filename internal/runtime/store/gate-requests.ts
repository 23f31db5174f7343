import type { Db } from '../api/context.ts';

export interface GateRequest {
  /** The event's identity. */
  id: string;
  key: string;
  type: string;
  time: number;
  /** When the gate answered. */
  answered: number | null;
}

const ROWS = 'SELECT id, key, type, time, answered FROM runtime_gate_requests';

/** In a gate's store: the events that it has been given to approve, so that a later answer finds its event. */
export class GateRequests {
  readonly #db: Db;

  constructor(db: Db) {
    this.#db = db;
  }

  /** Does nothing if it is already there. */
  open({ id, key, type, time }: Omit<GateRequest, 'answered'>): void {
    this.#db.run('INSERT OR IGNORE INTO runtime_gate_requests VALUES (NULL, ?, ?, ?, ?, NULL)', id, key, type, time);
  }

  get(id: string): GateRequest | undefined {
    return this.#db.get(`${ROWS} WHERE id = ?`, id);
  }

  /** Oldest first. */
  unanswered(key: string): GateRequest[] {
    return this.#db.all(`${ROWS} WHERE key = ? AND answered IS NULL ORDER BY seq`, key);
  }

  hasUnanswered(type: string, since: number): boolean {
    return this.#db.get(`${ROWS} WHERE answered IS NULL AND type = ? AND time >= ?`, type, since) !== undefined;
  }

  close(id: string, now: number): void {
    this.#db.run('UPDATE runtime_gate_requests SET answered = ? WHERE id = ?', now, id);
  }

  prune(before: number, limit: number): number {
    const sql = `DELETE FROM runtime_gate_requests
                 WHERE seq IN (SELECT seq FROM runtime_gate_requests WHERE answered < ? LIMIT +?)`;
    return this.#db.run(sql, before, limit).changes;
  }

  /** Those that are answered hold no data, and are pruned. */
  erase(key: string): void {
    this.#db.run('DELETE FROM runtime_gate_requests WHERE key = ? AND answered IS NULL', key);
  }
}
