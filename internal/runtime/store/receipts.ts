import type { Db } from '../api/context.ts';

/** Proof of publishing: while the stream holds one of these rows in this place, it holds all rows up to `through`. */
export interface Receipt {
  through: number;
  streamSeq: number;
  time: number;
  /** Where the first row since the receipt before it landed. */
  firstSeq: number;
}

const RELAYED_STREAMS = "SELECT substr(name, 7) AS stream FROM runtime_notes WHERE name GLOB 'relay *'";
const RECEIPTS = 'SELECT through, stream_seq AS streamSeq, time, first_seq AS firstSeq FROM runtime_receipts';

/** Where in its streams the outbox has been published. */
export class Receipts {
  readonly #db: Db;

  constructor(db: Db) {
    this.#db = db;
  }

  add(stream: string, { through, streamSeq, time, firstSeq }: Receipt): void {
    const sql = 'INSERT OR REPLACE INTO runtime_receipts VALUES (?, ?, ?, ?, ?)';
    this.#db.run(sql, stream, through, streamSeq, time, firstSeq);
  }

  latest(stream: string, notPast = Number.MAX_SAFE_INTEGER): Receipt | undefined {
    return this.#db.get(`${RECEIPTS} WHERE stream = ? AND through <= ? ORDER BY through DESC LIMIT 1`, stream, notPast);
  }

  /** The first place in the stream that is known to hold one of the rows. */
  firstPlace(stream: string): number | undefined {
    const sql = `${RECEIPTS} WHERE stream = ? ORDER BY through LIMIT 1`;
    return this.#db.get<Receipt>(sql, stream)?.firstSeq;
  }

  /** The last row that lies at or before a place in the stream. Nothing if every receipt does. */
  lastUpTo(stream: string, streamSeq: number): number | undefined {
    if ((this.latest(stream)?.streamSeq ?? 0) <= streamSeq) return undefined;
    const sql = `${RECEIPTS} WHERE stream = ? AND stream_seq > ? ORDER BY through LIMIT 1`;
    const later = this.#db.get<Receipt>(sql, stream, streamSeq);
    return later && (this.latest(stream, later.through - 1)?.through ?? 0);
  }

  dropPast(stream: string, through: number): void {
    this.#db.run('DELETE FROM runtime_receipts WHERE stream = ? AND through > ?', stream, through);
  }

  /** For rows that have been pruned. */
  dropThrough(seq: number): void {
    for (const { stream } of this.#db.all<{ stream: string }>(RELAYED_STREAMS)) {
      this.#db.run('DELETE FROM runtime_receipts WHERE stream = ? AND through <= ?', stream, seq);
    }
  }
}
