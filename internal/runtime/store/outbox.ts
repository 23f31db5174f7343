import type { EventType } from '../../../streams/event.ts';
import { streamOf } from '../../../streams/topology.ts';
import type { Db } from '../api/context.ts';

export interface OutboxRow {
  seq: number;
  id: string;
  type: string;
  time: number;
  body: string;
}

/** Proof of publishing: while the stream holds one of these rows in this place, it holds all rows up to `through`. */
export interface Receipt {
  through: number;
  streamSeq: number;
  time: number;
  /** Where the first row since the receipt before it landed. */
  firstSeq: number;
}

export type NewRow = Omit<OutboxRow, 'seq'> & { key: string; event?: Pick<EventType, 'key' | 'erases'> };

const RELAYED_STREAMS = "SELECT substr(name, 7) AS stream FROM runtime_notes WHERE name GLOB 'relay *'";
const RECEIPTS = 'SELECT through, stream_seq AS streamSeq, time, first_seq AS firstSeq FROM runtime_receipts';

/** Everything that the service has emitted, kept until every reader has passed it and the retention is over. */
export class Outbox {
  readonly #db: Db;
  readonly #typesWritten = new Set<string>();
  readonly #beforePruning: (through: number) => void;

  constructor(db: Db, beforePruning: (through: number) => void = () => {}) {
    this.#db = db;
    this.#beforePruning = beforePruning;
  }

  add({ id, type, key, time, body }: NewRow): void {
    const sql = 'INSERT INTO runtime_outbox (id, type, key, time, body) VALUES (?, ?, ?, ?, ?)';
    this.#db.run(sql, id, type, key, time, body);
    this.#typesWritten.add(type);
  }

  /** The streams that have had rows added since this was last asked. */
  takeStreamsWritten(): string[] {
    const streams = [...this.#typesWritten].map(streamOf);
    this.#typesWritten.clear();
    return streams;
  }

  /** When the oldest row was emitted. */
  get oldest(): number | undefined {
    return this.#db.get<{ time: number }>("SELECT time FROM runtime_outbox WHERE type != '' ORDER BY seq")?.time;
  }

  get newest(): number | undefined {
    return this.#db.get<{ time: number }>('SELECT time FROM runtime_outbox ORDER BY seq DESC')?.time;
  }

  get lastSeq(): number {
    return this.#db.get<{ seq: number | null }>('SELECT max(seq) AS seq FROM runtime_outbox')?.seq ?? 0;
  }

  // SQLite plans a statement again on every run if its LIKE or LIMIT is a bare parameter. A plus sign prevents that.
  after(seq: number, stream: string): Iterable<OutboxRow> {
    const sql = 'SELECT seq, id, type, time, body FROM runtime_outbox WHERE seq > ? AND type LIKE +? ORDER BY seq';
    return this.#db.each(sql, seq, `${stream}.%`);
  }

  hasAfter(seq: number, stream: string): boolean {
    return (
      this.#db.get('SELECT 1 FROM runtime_outbox WHERE seq > ? AND type LIKE +?', seq, `${stream}.%`) !== undefined
    );
  }

  has(key: string, id: string): boolean {
    return this.#db.get('SELECT 1 FROM runtime_outbox WHERE key = ? AND id = ?', key, id) !== undefined;
  }

  /** It reads every row. */
  get types(): string[] {
    return this.#db.all<{ type: string }>('SELECT DISTINCT type FROM runtime_outbox').map(({ type }) => type);
  }

  /** Newest first. */
  about(key: string, limit: number): OutboxRow[] {
    const sql = 'SELECT seq, id, type, time, body FROM runtime_outbox WHERE key = ? ORDER BY seq DESC LIMIT +?';
    return this.#db.all(sql, key, limit);
  }

  /** The key of the first row after this one that has any. */
  firstKeyAfter(seq: number): string | undefined {
    return this.#db.get<{ key: string }>(
      "SELECT key FROM runtime_outbox WHERE seq > ? AND +key != '' ORDER BY seq",
      seq,
    )?.key;
  }

  /** The row that a message was published from, if it is one of ours. */
  seqOf(body: string): number | undefined {
    const sql = `SELECT seq FROM runtime_outbox
                 WHERE key = (CASE WHEN json_valid(?) THEN ? ->> 'subject' END) AND body = ?`;
    return this.#db.get<{ seq: number }>(sql, body, body, body)?.seq;
  }

  addReceipt(stream: string, { through, streamSeq, time, firstSeq }: Receipt): void {
    const sql = 'INSERT OR REPLACE INTO runtime_receipts VALUES (?, ?, ?, ?, ?)';
    this.#db.run(sql, stream, through, streamSeq, time, firstSeq);
  }

  latestReceipt(stream: string, notPast = Number.MAX_SAFE_INTEGER): Receipt | undefined {
    return this.#db.get(`${RECEIPTS} WHERE stream = ? AND through <= ? ORDER BY through DESC LIMIT 1`, stream, notPast);
  }

  /** The first place in the stream that is known to hold one of the rows. */
  firstPlace(stream: string): number | undefined {
    const sql = `${RECEIPTS} WHERE stream = ? ORDER BY through LIMIT 1`;
    return this.#db.get<Receipt>(sql, stream)?.firstSeq;
  }

  /** The last row that lies at or before a place in the stream. Nothing if every receipt does. */
  lastUpTo(stream: string, streamSeq: number): number | undefined {
    if ((this.latestReceipt(stream)?.streamSeq ?? 0) <= streamSeq) return undefined;
    const sql = `${RECEIPTS} WHERE stream = ? AND stream_seq > ? ORDER BY through LIMIT 1`;
    const later = this.#db.get<Receipt>(sql, stream, streamSeq);
    return later && (this.latestReceipt(stream, later.through - 1)?.through ?? 0);
  }

  dropReceiptsPast(stream: string, through: number): void {
    this.#db.run('DELETE FROM runtime_receipts WHERE stream = ? AND through > ?', stream, through);
  }

  /** Leaves the row in place, empty, as SQLite numbers each new row from the last. */
  blank(seq: number): void {
    this.#db.run("UPDATE runtime_outbox SET id = '', type = '', key = '', body = '' WHERE seq = ?", seq);
  }

  /** Removes the oldest rows, up to the first that is past `through` or is not older than `before`. */
  prune(before: number, through: number, limit: number): number {
    const sql = "SELECT seq, time FROM runtime_outbox WHERE seq <= ? AND type != '' ORDER BY seq LIMIT +?";
    const rows = this.#db.all<{ seq: number; time: number }>(sql, through, limit);
    const kept = rows.findIndex(({ time }) => time >= before);
    const count = kept < 0 ? rows.length : kept;
    const last = rows[count - 1]?.seq;
    if (last === undefined) return 0;
    this.#beforePruning(last);
    this.#db.run('DELETE FROM runtime_outbox WHERE seq < ?', last);
    this.blank(last);
    for (const { stream } of this.#db.all<{ stream: string }>(RELAYED_STREAMS)) {
      this.#db.run('DELETE FROM runtime_receipts WHERE stream = ? AND through <= ?', stream, last);
    }
    return count;
  }
}
