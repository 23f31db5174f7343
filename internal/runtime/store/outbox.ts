import { streamOf } from '../../../streams/topology.ts';
import type { Db } from '../context.ts';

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
}

/** Everything that the service has emitted, kept for as long as the stream would keep it. */
export class Outbox {
  readonly #db: Db;
  readonly #typesWritten = new Set<string>();

  constructor(db: Db) {
    this.#db = db;
  }

  add(id: string, type: string, key: string, time: number, body: string): void {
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

  get firstSeq(): number {
    return this.#db.get<{ seq: number | null }>('SELECT min(seq) AS seq FROM runtime_outbox')?.seq ?? 0;
  }

  get lastSeq(): number {
    return this.#db.get<{ seq: number | null }>('SELECT max(seq) AS seq FROM runtime_outbox')?.seq ?? 0;
  }

  /** The end of the run of oldest rows that all predate the time. */
  lastBefore(time: number): number {
    const next = this.#db.get<{ seq: number }>('SELECT seq FROM runtime_outbox WHERE time >= ? ORDER BY seq', time);
    return next ? next.seq - 1 : this.lastSeq;
  }

  // SQLite plans a statement again on every run if its LIKE or LIMIT is a bare parameter. A plus sign prevents that.
  after(seq: number, stream: string): Iterable<OutboxRow> {
    const sql = 'SELECT seq, id, type, time, body FROM runtime_outbox WHERE seq > ? AND type LIKE +? ORDER BY seq';
    return this.#db.each(sql, seq, `${stream}.%`);
  }

  /** Newest first. */
  about(key: string, limit: number): OutboxRow[] {
    const sql = 'SELECT seq, id, type, time, body FROM runtime_outbox WHERE key = ? ORDER BY seq DESC LIMIT +?';
    return this.#db.all(sql, key, limit);
  }

  /** The row that a message was published from, if it is one of ours. */
  seqOf(body: string): number | undefined {
    const sql = `SELECT seq FROM runtime_outbox
                 WHERE key = (CASE WHEN json_valid(?) THEN ? ->> 'subject' END) AND body = ?`;
    return this.#db.get<{ seq: number }>(sql, body, body, body)?.seq;
  }

  addReceipt(stream: string, { through, streamSeq, time }: Receipt): void {
    const sql = 'INSERT OR REPLACE INTO runtime_receipts VALUES (?, ?, ?, ?)';
    this.#db.run(sql, stream, through, streamSeq, time);
  }

  latestReceipt(stream: string, notPast = Number.MAX_SAFE_INTEGER): Receipt | undefined {
    const sql = `SELECT through, stream_seq AS streamSeq, time FROM runtime_receipts
                 WHERE stream = ? AND through <= ? ORDER BY through DESC LIMIT 1`;
    return this.#db.get(sql, stream, notPast);
  }

  dropReceiptsPast(stream: string, through: number): void {
    this.#db.run('DELETE FROM runtime_receipts WHERE stream = ? AND through > ?', stream, through);
  }

  /** Never touches an unsent row, nor the last one, from which SQLite numbers the next. */
  prune(before: number, sentThrough: number, limit: number): number {
    const oldest = this.#db.get<{ seq: number; time: number }>('SELECT seq, time FROM runtime_outbox ORDER BY seq');
    if (!oldest || oldest.time >= before) return 0;
    const through = Math.min(oldest.seq + limit - 1, sentThrough, this.lastSeq - 1);
    return this.#db.run('DELETE FROM runtime_outbox WHERE seq <= ? AND time < ?', through, before).changes;
  }

  pruneReceipts(stream: string): void {
    const sql = 'DELETE FROM runtime_receipts WHERE stream = ? AND through < (SELECT min(seq) FROM runtime_outbox)';
    this.#db.run(sql, stream);
  }
}
