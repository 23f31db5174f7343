import type { EventType } from '../../../streams/event.ts';
import { streamOf } from '../../../streams/topology.ts';
import type { Database } from './database.ts';
import { Metadata } from './metadata.ts';
import { CHUNK, charactersIn, OutboxChunks, type OutboxRow } from './outbox-chunks.ts';

export type NewRow = Omit<OutboxRow, 'seq'> & { event?: Pick<EventType, 'key' | 'erases'> };

/** A commit with this many rows makes a chunk at once, which costs less than writing them one by one. */
const MANY_ROWS = 12;
const CHUNKS_PER_COMMIT = 256;

/** SQLite mends a broken character in a key, which the body has as it was. */
const firstOfTail = (db: Database, limit = CHUNK.rows): OutboxRow[] =>
  db
    .all<OutboxRow>('SELECT seq, id, type, key, time, body FROM runtime_outbox ORDER BY seq LIMIT +?', limit)
    .map((row) => (row.key.includes('\ufffd') ? { ...row, key: String(subjectIn(row.body)) } : row));

/** Before format 4 every row was in the tail. This moves them to chunks, and goes on from there if it is interrupted. */
export function compressOldRows(db: Database): void {
  const isLong = () => db.get(`SELECT 1 FROM runtime_outbox LIMIT 1 OFFSET ${CHUNK.rows - 1}`) !== undefined;
  const chunks = new OutboxChunks(db);
  while (isLong()) {
    db.write(() => {
      for (let count = 0; count < CHUNKS_PER_COMMIT && isLong(); count++) {
        const rows = firstOfTail(db);
        chunks.append(rows);
        db.run('DELETE FROM runtime_outbox WHERE seq <= ?', rows.at(-1)?.seq ?? 0);
      }
    });
  }
}

/**
 * Everything that the service has emitted, kept until every reader has passed it and the retention is over.
 *
 * The newest rows, the tail, are in a table with no index and also in memory, so a small commit only appends to one
 * page. Once there are enough of them, they move to a compressed chunk.
 */
export class Outbox {
  readonly #db: Database;
  readonly #metadata: Metadata;
  readonly #chunks: OutboxChunks;
  readonly #typesWritten = new Set<string>();
  readonly #onPruned: (rows: OutboxRow[]) => void;
  #tail: OutboxRow[];
  /** How many rows of the tail are in its table. The open transaction has added the rest. */
  #saved: number;
  #lastSeq: number;

  constructor(db: Database, onPruned: (rows: OutboxRow[]) => void = () => {}) {
    this.#db = db;
    this.#metadata = new Metadata(db);
    this.#chunks = new OutboxChunks(db);
    this.#onPruned = onPruned;
    this.#tail = firstOfTail(db, -1);
    this.#saved = this.#tail.length;
    this.#lastSeq = Math.max(this.#tail.at(-1)?.seq ?? this.#chunks.lastSeq, this.#metadata.get('outboxSeq') ?? 0);
  }

  /** Inside a transaction. */
  add({ id, type, key, time, body }: NewRow): void {
    this.#tail.push({ seq: ++this.#lastSeq, id, type, key, time, body });
    this.#db.onRollback(this.#takeBack);
    this.#db.beforeCommit(this.#save);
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
    const [first] = this.after(0);
    return first?.time;
  }

  get lastSeq(): number {
    return this.#lastSeq;
  }

  /** Oldest first, for one stream or for all. */
  *after(seq: number, stream?: string): Generator<OutboxRow> {
    const prefix = stream === undefined ? '' : `${stream.toLowerCase()}.`;
    const isWanted = (row: OutboxRow) => row.seq > seq && row.type.startsWith(prefix);
    if (seq < (this.#tail[0]?.seq ?? this.#lastSeq + 1) - 1) {
      for (const { rows } of this.#chunks.after(seq, prefix)) yield* rows.filter(isWanted);
    }
    yield* this.#tail.filter(isWanted);
  }

  /** Lets go of the rows that a stream now has. Kept for longer, each would be copied by two garbage collections. */
  notePublished(seq: number, stream: string): void {
    this.#chunks.uncache(seq, `${stream.toLowerCase()}.`);
  }

  hasAfter(seq: number, stream: string): boolean {
    return !this.after(seq, stream).next().done;
  }

  /** Whether a message was published from one of the rows up to `through`. */
  hasPublished(body: string, through: number): boolean {
    const key = subjectIn(body);
    if (typeof key === 'string') for (const row of this.#about(key, through)) if (row.body === body) return true;
    return false;
  }

  /** Newest first. */
  about(key: string, limit: number): OutboxRow[] {
    const rows: OutboxRow[] = [];
    for (const row of this.#about(key)) if (rows.push(row) === limit) break;
    return rows;
  }

  /** The key of the first row after this one that has any. */
  firstKeyAfter(seq: number): string | undefined {
    for (const { key } of this.after(seq)) if (key !== '') return key;
    return undefined;
  }

  /** Inside a transaction. The rows are in ascending order. */
  remove(rows: readonly OutboxRow[]): void {
    const [first, last] = [rows[0]?.seq, rows.at(-1)?.seq];
    if (first === undefined || last === undefined) return;
    const seqs = new Set(rows.map(({ seq }) => seq));
    const isKept = ({ seq }: OutboxRow) => !seqs.has(seq);
    this.#save();
    for (const chunk of this.#chunks.after(first - 1)) {
      if (!chunk.rows.every(isKept)) this.#chunks.keep(chunk.seq, chunk.rows.filter(isKept));
      if (chunk.seq >= last) break;
    }
    for (const row of this.#tail) if (!isKept(row)) this.#db.run('DELETE FROM runtime_outbox WHERE seq = ?', row.seq);
    this.#noteSaved(this.#tail.filter(isKept));
    this.#metadata.set('outboxSeq', this.#lastSeq);
  }

  /** Removes the oldest rows, up to the first that is past `through` or is not older than `before`. */
  prune(before: number, through: number, limit: number): number {
    const rows: OutboxRow[] = [];
    for (const row of this.after(0)) if (row.seq > through || row.time >= before || rows.push(row) === limit) break;
    this.remove(rows);
    if (rows.length > 0) this.#onPruned(rows);
    return rows.length;
  }

  *#about(key: string, through = this.#lastSeq): Generator<OutboxRow> {
    const isWanted = (row: OutboxRow) => row.key === key && row.seq <= through;
    yield* this.#tail.filter(isWanted).reverse();
    for (const rows of this.#chunks.about(key, through)) yield* rows.filter(isWanted).reverse();
  }

  readonly #takeBack = (): void => {
    this.#tail.pop();
    this.#lastSeq--;
  };

  readonly #save = (): void => {
    const tail = this.#tail;
    const added = tail.slice(this.#saved);
    if (added.length === 0) return;
    if (added.length >= MANY_ROWS || tail.length >= CHUNK.rows || charactersIn(tail) >= CHUNK.characters) {
      this.#chunks.append(tail);
      if (this.#saved > 0) this.#db.run('DELETE FROM runtime_outbox');
      this.#noteSaved([]);
    } else {
      for (const { seq, id, type, key, time, body } of added) {
        this.#db.run('INSERT INTO runtime_outbox VALUES (?, ?, ?, ?, ?, ?)', seq, id, type, key, time, body);
      }
      this.#noteSaved(tail);
    }
  };

  /** The tail's table now has exactly these rows. */
  #noteSaved(rows: OutboxRow[]): void {
    const [tail, saved] = [this.#tail, this.#saved];
    this.#db.onRollback(() => {
      [this.#tail, this.#saved] = [tail, saved];
    });
    [this.#tail, this.#saved] = [rows, rows.length];
  }
}

function subjectIn(body: string): unknown {
  try {
    return JSON.parse(body).subject;
  } catch {
    return undefined;
  }
}
