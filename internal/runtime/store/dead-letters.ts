import type { Db } from '../api/context.ts';
import { causeOf } from './causes.ts';

/** What a replay needs, beyond the payload, to be the same message again. */
export interface Origin {
  /** From which the ids of the events that it causes are derived. */
  identity?: string;
  headers?: Record<string, string>;
  /** The id under which a corrected copy may still take effect. If one has, the replay does nothing. */
  unclaimed?: string;
  /** The time that decides which gates it must pass. */
  time?: number;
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
  /** Names its group. */
  cause: string;
  reason: string;
  attempts: number;
  time: number;
  size: number;
  payload: Uint8Array;
  /** The store's id for its latest failure, or for the request that is replaying it. Such ids only grow. */
  asOf: string;
  replaying: 0 | 1;
}

/** An operator's data that was replayed in place of the event's, and why that failed. */
export interface FailedEdit {
  data: unknown;
  reason: string;
}

export type WholeDeadLetter = DeadLetterRow & { origin: Origin; failedEdit?: FailedEdit | undefined };

type NewDeadLetter = Omit<WholeDeadLetter, 'cause' | 'size' | 'asOf' | 'replaying'> & {
  /** Its cause, if that does not follow from its reason. */
  group?: string | undefined;
  asOf?: string;
};

/** The letters of one cause. Those that fail later have a greater `asOf`. */
export interface Group {
  cause: string;
  count: number;
  latestId: string;
  asOf: string;
}

export interface DeadLetterFilter {
  key?: string | undefined;
  cause?: string | undefined;
  /** Only ids below this one. Ids sort by time. */
  before?: string | undefined;
  /** Only those that have not failed since. */
  asOf?: string | undefined;
  /** Those that are being replayed, in place of the others. */
  replaying?: boolean | undefined;
  limit: number;
}

export const PREVIEW_BYTES = 2048;

const MOST_GROUPS = 200;

const COLUMNS = `id, event_id AS eventId, event_time AS eventTime, key, trigger, subject, cause, reason, attempts, time,
                 length(payload) AS size, as_of AS asOf, replaying`;
const PREVIEWS = `SELECT ${COLUMNS}, substr(payload, 1, ${PREVIEW_BYTES}) AS payload FROM runtime_dead_letters`;
const WHOLE = `SELECT ${COLUMNS}, payload, origin, failed_edit AS failedEdit FROM runtime_dead_letters`;

type StoredLetter = DeadLetterRow & { origin: string; failedEdit: string | null };

const parsed = (row: StoredLetter): WholeDeadLetter => ({
  ...row,
  origin: JSON.parse(row.origin),
  failedEdit: row.failedEdit ? JSON.parse(row.failedEdit) : undefined,
});

/** Messages that the service gave up on, whole. One that is being replayed stays here until that succeeds. */
export class DeadLetters {
  readonly #db: Db;

  constructor(db: Db) {
    this.#db = db;
  }

  add(letter: NewDeadLetter): void {
    const { id, eventId, eventTime, key, trigger, subject, reason, attempts, time, payload, asOf = id } = letter;
    const sql = 'INSERT OR REPLACE INTO runtime_dead_letters VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ?, ?)';
    const message = [id, eventId, eventTime, key, trigger, subject];
    const failure = [letter.group ?? causeOf(subject, reason), reason, attempts, time];
    const failedEdit = letter.failedEdit ? JSON.stringify(letter.failedEdit) : null;
    this.#db.run(sql, ...message, ...failure, payload, JSON.stringify(letter.origin), asOf, failedEdit);
  }

  get(id: string): WholeDeadLetter | undefined {
    const row = this.#db.get<StoredLetter>(`${WHOLE} WHERE id = ?`, id);
    return row && parsed(row);
  }

  /** Those that are being replayed too. */
  *all(): Iterable<WholeDeadLetter> {
    for (const row of this.#db.each<StoredLetter>(WHOLE)) yield parsed(row);
  }

  /** Newest first, each with only the start of its payload. */
  list({ key, cause, before = '~', asOf = '~', replaying = false, limit }: DeadLetterFilter): DeadLetterRow[] {
    const state = `replaying = ${Number(replaying)}`;
    const page = (where: string, ...values: string[]): DeadLetterRow[] =>
      this.#db.all(
        `${PREVIEWS} WHERE ${where} AND as_of <= ? AND id < ? ORDER BY id DESC LIMIT ?`,
        ...values,
        asOf,
        before,
        limit,
      );
    // The plus sign keeps SQLite off the index of causes, which would make it sort every row.
    if (key) return page(`+${state} AND key = ?`, key);
    if (cause !== undefined) return page(`${state} AND cause = ?`, cause);
    return page(replaying ? state : `+${state}`);
  }

  /** The largest groups first. There may be more. */
  groups(): Group[] {
    return this.#db.all(`SELECT cause, count(*) AS count, max(id) AS latestId, max(as_of) AS asOf FROM runtime_dead_letters
                         WHERE replaying = 0 GROUP BY cause ORDER BY count DESC LIMIT ${MOST_GROUPS}`);
  }

  /** How many have this cause, or any, and the `asOf` that selects just those. */
  tally(cause?: string): { count: number; asOf: string } {
    const sql = `SELECT count(*) AS count, coalesce(max(as_of), '0') AS asOf FROM runtime_dead_letters WHERE replaying = 0`;
    type Tally = { count: number; asOf: string };
    return (cause === undefined ? this.#db.get(sql) : this.#db.get(`${sql} AND cause = ?`, cause)) as Tally;
  }

  get count(): number {
    return this.#db.get<{ n: number }>('SELECT count(*) AS n FROM runtime_dead_letters WHERE replaying = 0')?.n ?? 0;
  }

  get replayingCount(): number {
    return this.#db.get<{ n: number }>('SELECT count(*) AS n FROM runtime_dead_letters WHERE replaying = 1')?.n ?? 0;
  }

  has(id: string): boolean {
    return this.#db.get('SELECT 1 FROM runtime_dead_letters WHERE id = ?', id) !== undefined;
  }

  markReplaying(id: string, requestId: string): void {
    this.#db.run('UPDATE runtime_dead_letters SET replaying = 1, as_of = ? WHERE id = ?', requestId, id);
  }

  remove(id: string): void {
    this.#db.run('DELETE FROM runtime_dead_letters WHERE id = ?', id);
  }

  /** Their events stay in the inbox, and a rebuild leaves out those of an erased key. */
  erase(key: string): void {
    this.#db.run('DELETE FROM runtime_dead_letters WHERE key = ?', key);
  }

  /** Inside a transaction: gives the letters that an older release stored their present cause, and an `asOf`. */
  regroup(): void {
    const next = () =>
      this.#db.all<DeadLetterRow>("SELECT id, subject, reason FROM runtime_dead_letters WHERE as_of = '' LIMIT 1000");
    for (let rows = next(); rows.length > 0; rows = next()) {
      for (const { id, subject, reason } of rows)
        this.#db.run(
          'UPDATE runtime_dead_letters SET cause = ?, as_of = id WHERE id = ?',
          causeOf(subject, reason),
          id,
        );
    }
  }
}
