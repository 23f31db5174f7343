import type { Db } from '../api/context.ts';
import type { Origin } from './dead-letters.ts';

/** What an event's gates have decided. Without a veto, all have approved. */
export interface Verdict {
  /** The vetoing event, as it was published. */
  veto?: string;
}

export interface HeldRow {
  seq: number;
  /** The event's identity, which is what a gate's answer names. */
  id: string;
  /** The events in one queue are released in order. */
  queue: string;
  key: string;
  subject: string;
  /** The time that decides which gates it must pass. */
  time: number;
}

/** What it takes to read the message again. */
export interface HeldMessage {
  eventId: string;
  eventTime: number;
  origin: Origin;
  payload: Uint8Array;
}

const ROWS = 'SELECT seq, id, queue, key, subject, time FROM runtime_held';
/** Counting stops here, so that a status stays quick. */
export const MOST_COUNTED = 10_000;

/** Events that wait for their gates, with the answers that have come. The inbox already has them. */
export class HeldEvents {
  /** False only if no event is held, which spares a service without gates every lookup. */
  mayHold: boolean;
  /** The last place that was taken when the store was opened. */
  readonly lastAtStart: number;
  /** Events from before this time are past the retention, and every gate has read them. */
  expiredBefore = Number.NEGATIVE_INFINITY;
  /** False only if no gate's answer is stored. */
  mayHaveAnswers: boolean;
  readonly #db: Db;

  constructor(db: Db) {
    this.#db = db;
    this.lastAtStart = db.get<{ seq: number }>('SELECT seq FROM runtime_held ORDER BY seq DESC')?.seq ?? 0;
    this.mayHold = this.lastAtStart > 0;
    this.mayHaveAnswers = db.get('SELECT 1 FROM runtime_gate_answers') !== undefined;
  }

  add({ id, queue, key, subject, time }: Omit<HeldRow, 'seq'>, { payload, ...message }: HeldMessage): void {
    const sql = 'INSERT INTO runtime_held VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)';
    this.#db.run(sql, id, queue, key, subject, time, JSON.stringify(message), payload);
    this.mayHold = true;
  }

  /** False if it is already gone. */
  remove({ seq, id }: HeldRow): boolean {
    return this.#db.run('DELETE FROM runtime_held WHERE seq = ? AND id = ?', seq, id).changes > 0;
  }

  get oldest(): HeldRow | undefined {
    return this.#db.get(`${ROWS} ORDER BY seq LIMIT 1`);
  }

  get subjects(): string[] {
    return this.#db.all<{ subject: string }>('SELECT DISTINCT subject FROM runtime_held').map(({ subject }) => subject);
  }

  /** The time of the oldest event or answer. */
  get oldestTime(): number | undefined {
    if (!this.mayHold && !this.mayHaveAnswers) return undefined;
    const answer = this.#db.get<{ time: number }>('SELECT time FROM runtime_gate_answers ORDER BY time LIMIT 1');
    return answer && this.oldest ? Math.min(answer.time, this.oldest.time) : (answer ?? this.oldest)?.time;
  }

  head(queue: string): HeldRow | undefined {
    return this.mayHold ? this.#db.get(`${ROWS} WHERE queue = ? ORDER BY seq LIMIT 1`, queue) : undefined;
  }

  withId(id: string): HeldRow | undefined {
    return this.mayHold ? this.#db.get(`${ROWS} WHERE id = ?`, id) : undefined;
  }

  about(key: string): HeldRow[] {
    return this.mayHold ? this.#db.all(`${ROWS} WHERE key = ? ORDER BY seq LIMIT 100`, key) : [];
  }

  after(seq: number, limit: number): HeldRow[] {
    return this.mayHold ? this.#db.all(`${ROWS} WHERE seq > ? ORDER BY seq LIMIT +?`, seq, limit) : [];
  }

  messageOf({ seq }: HeldRow): HeldMessage {
    const sql = 'SELECT message, payload FROM runtime_held WHERE seq = ?';
    const row = this.#db.get<{ message: string; payload: Uint8Array }>(sql, seq);
    if (!row) throw new Error(`no event is held in place ${seq}`);
    return { ...JSON.parse(row.message), payload: row.payload };
  }

  /** How many of the oldest events lack this gate's answer, and the time of the first. */
  waitingFor(gate: string, subject: string, since: number): { count: number; since: number } | undefined {
    const sql = `SELECT count(*) AS count, min(time) AS since
                 FROM (${ROWS} ORDER BY seq LIMIT ${MOST_COUNTED}) AS held
                 WHERE subject = ? AND time >= ?
                   AND NOT EXISTS (SELECT 1 FROM runtime_gate_answers WHERE id = held.id AND gate = ?)
                 HAVING count(*) > 0`;
    return this.#db.get(sql, subject, since, gate);
  }

  /** An answer may come before its event. A veto is kept whole, with its key. */
  addAnswer(id: string, gate: string, veto: { key: string; message: string } | undefined, time: number): void {
    const sql = 'INSERT OR IGNORE INTO runtime_gate_answers VALUES (?, ?, ?, ?, ?)';
    this.#db.run(sql, id, gate, time, veto?.message ?? null, veto?.key ?? null);
    this.mayHaveAnswers = true;
  }

  answersTo(id: string): { gate: string; veto: string | null }[] {
    return this.mayHaveAnswers ? this.#db.all('SELECT gate, veto FROM runtime_gate_answers WHERE id = ?', id) : [];
  }

  vetoOf(id: string): string | undefined {
    return this.answersTo(id).find(({ veto }) => veto !== null)?.veto ?? undefined;
  }

  /** Forgets old answers, but none to an event that is still held or is a dead letter. */
  prune(before: number, limit: number): number {
    this.expiredBefore = before;
    if (!this.mayHaveAnswers) return 0;
    const sql = `DELETE FROM runtime_gate_answers WHERE (id, gate) IN (
                   SELECT id, gate FROM runtime_gate_answers AS answer
                   WHERE time < ? AND NOT EXISTS (SELECT 1 FROM runtime_held WHERE id = answer.id)
                     AND id NOT IN (SELECT coalesce(origin ->> 'identity', '') FROM runtime_dead_letters)
                   LIMIT +?)`;
    return this.#db.run(sql, before, limit).changes;
  }

  /** An approval holds no data, and is pruned. */
  erase(key: string): void {
    if (this.mayHold) this.#db.run('DELETE FROM runtime_held WHERE key = ?', key);
    if (this.mayHaveAnswers) this.#db.run('DELETE FROM runtime_gate_answers WHERE key = ?', key);
  }
}
