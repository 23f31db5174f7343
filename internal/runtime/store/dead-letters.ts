import type { Db } from '../api/context.ts';

/** What an event's gates have decided. Without a veto, all have approved. */
export interface Verdict {
  /** The vetoing event, as it was published. */
  veto?: string;
}

/** What a replay needs, beyond the payload, to be the same message again. */
export interface Origin {
  /** From which the ids of the events that it causes are derived. */
  identity?: string;
  headers?: Record<string, string>;
  /** The id under which a corrected copy may still take effect. If one has, the replay does nothing. */
  unclaimed?: string;
  /** The time that decides which gates it must pass. */
  time?: number;
  verdict?: Verdict | undefined;
}

export interface DeadLetterRow {
  id: string;
  eventId: string;
  eventTime: number;
  /** What the event was about, or "" if it could not be read. */
  key: string;
  /** Names the handler: the subject, unless the handler hears a pattern. */
  trigger: string;
  subject: string;
  /** The subject and the reason without its quoted values, ids and long numbers, for grouping. */
  cause: string;
  reason: string;
  attempts: number;
  time: number;
  size: number;
  payload: Uint8Array;
}

export type WholeDeadLetter = DeadLetterRow & { origin: Origin };

export interface DeadLetterFilter {
  key?: string | undefined;
  cause?: string | undefined;
  /** Only ids below this one. Ids sort by time. */
  before?: string | undefined;
  limit: number;
}

export const PREVIEW_BYTES = 2048;

const COLUMNS = `id, event_id AS eventId, event_time AS eventTime, key, trigger, subject, cause, reason, attempts, time,
                 length(payload) AS size`;
const PREVIEWS = `SELECT ${COLUMNS}, substr(payload, 1, ${PREVIEW_BYTES}) AS payload FROM runtime_dead_letters`;

const causeOf = (subject: string, reason: string) =>
  `${subject}: ${reason.replace(/"[^"]*"|[0-9a-f]{8}-[0-9a-f-]{27}|\d{4,}/g, '#').slice(0, 160)}`;

/** Messages that the service gave up on, whole. One that is being replayed stays here, hidden, until that succeeds. */
export class DeadLetters {
  readonly #db: Db;

  constructor(db: Db) {
    this.#db = db;
  }

  add(letter: Omit<WholeDeadLetter, 'cause' | 'size'> & { group?: string | undefined }): void {
    const { id, eventId, eventTime, key, trigger, subject, reason, attempts, time, payload } = letter;
    const origin = JSON.stringify(letter.origin);
    const sql = 'INSERT OR REPLACE INTO runtime_dead_letters VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?)';
    const cause = letter.group ?? causeOf(subject, reason);
    this.#db.run(sql, id, eventId, eventTime, key, trigger, subject, cause, reason, attempts, time, payload, origin);
  }

  get(id: string, { replaying = false } = {}): WholeDeadLetter | undefined {
    const sql = `SELECT ${COLUMNS}, payload, origin FROM runtime_dead_letters WHERE id = ? AND replaying = ?`;
    const row = this.#db.get<DeadLetterRow & { origin: string }>(sql, id, Number(replaying));
    return row && { ...row, origin: JSON.parse(row.origin) };
  }

  /** Those that are being replayed too. */
  *all(): Iterable<WholeDeadLetter> {
    const sql = `SELECT ${COLUMNS}, payload, origin FROM runtime_dead_letters`;
    for (const row of this.#db.each<DeadLetterRow & { origin: string }>(sql))
      yield { ...row, origin: JSON.parse(row.origin) };
  }

  /** Newest first, each with only the start of its payload. */
  list({ key, cause, before = '~', limit }: DeadLetterFilter): DeadLetterRow[] {
    const page = 'id < ? ORDER BY id DESC LIMIT ?';
    // The plus sign keeps SQLite off the index of causes, which would make it sort every row.
    if (key) return this.#db.all(`${PREVIEWS} WHERE +replaying = 0 AND key = ? AND ${page}`, key, before, limit);
    if (cause) return this.#db.all(`${PREVIEWS} WHERE replaying = 0 AND cause = ? AND ${page}`, cause, before, limit);
    return this.#db.all(`${PREVIEWS} WHERE +replaying = 0 AND ${page}`, before, limit);
  }

  /** The largest groups first. */
  groups(): { cause: string; count: number; latestId: string }[] {
    return this.#db.all(`SELECT cause, count(*) AS count, max(id) AS latestId FROM runtime_dead_letters
                         WHERE replaying = 0 GROUP BY cause ORDER BY count DESC LIMIT 200`);
  }

  get count(): number {
    return this.#db.get<{ n: number }>('SELECT count(*) AS n FROM runtime_dead_letters WHERE replaying = 0')?.n ?? 0;
  }

  markReplaying(id: string): void {
    this.#db.run('UPDATE runtime_dead_letters SET replaying = 1 WHERE id = ?', id);
  }

  remove(id: string): void {
    this.#db.run('DELETE FROM runtime_dead_letters WHERE id = ?', id);
  }
}
