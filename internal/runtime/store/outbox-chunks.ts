import { createHash } from 'node:crypto';
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import type { Reader } from '../api/context.ts';
import { messageOf } from '../api/errors.ts';
import { type Database, StoreFault } from './database.ts';

export interface OutboxRow {
  seq: number;
  id: string;
  type: string;
  key: string;
  time: number;
  /** JSON, on one line. */
  body: string;
}

/** Reading one event decompresses its whole chunk. Larger chunks would hardly compress better. */
export const CHUNK = { rows: 64, characters: 128 * 1024 };
/** Enough for the relay to find what has just been committed. */
const CACHED_CHUNKS = 16;

type Heading = [seq: number, id: string, type: string, key: string, time: number];

export const charactersIn = (rows: readonly OutboxRow[]): number => rows.reduce((sum, row) => sum + row.body.length, 0);

/** Faster than any deflate, for a smaller result. The window is the size of a chunk. */
const BROTLI = { params: { [constants.BROTLI_PARAM_QUALITY]: 1, [constants.BROTLI_PARAM_LGWIN]: 17 } };
const CHECKSUM_BYTES = 8;

/** Brotli has no check of its own, and one wrong bit could change every event in the chunk. */
const checksumOf = (bytes: Uint8Array) => createHash('sha256').update(bytes).digest().subarray(0, CHECKSUM_BYTES);

const isIntact = (stored: Buffer) =>
  checksumOf(stored.subarray(CHECKSUM_BYTES)).equals(stored.subarray(0, CHECKSUM_BYTES));

const unreadableAt = (seq: number, reason: string) => `the outbox cannot be read at event ${seq}: ${reason}`;

/** SQLite's own checks do not look inside a chunk. The store may be of any format. */
export function damageInChunks(db: Reader): string | undefined {
  if (!db.get("SELECT 1 FROM sqlite_schema WHERE name = 'runtime_outbox_chunks'")) return undefined;
  for (const { seq, rows } of db.each<{ seq: number; rows: Buffer }>('SELECT seq, rows FROM runtime_outbox_chunks')) {
    if (!isIntact(rows)) return unreadableAt(seq, 'wrong checksum');
  }
  return undefined;
}

/** One line with the other fields of all rows, and then a line for each body. */
function compress(rows: readonly OutboxRow[]): Buffer {
  const lines = [JSON.stringify(rows.map(({ seq, id, type, key, time }): Heading => [seq, id, type, key, time]))];
  for (const { body } of rows) lines.push(body);
  const bytes = brotliCompressSync(lines.join('\n'), BROTLI);
  return Buffer.concat([checksumOf(bytes), bytes]);
}

function decompress(stored: Buffer): OutboxRow[] {
  if (!isIntact(stored)) throw new Error('wrong checksum');
  const bytes = stored.subarray(CHECKSUM_BYTES);
  const [headings = '', ...bodies] = brotliDecompressSync(bytes, { chunkSize: CHUNK.characters })
    .toString()
    .split('\n');
  const fields: Heading[] = JSON.parse(headings);
  return fields.map(([seq, id, type, key, time], i) => ({ seq, id, type, key, time, body: bodies[i] ?? '' }));
}

const distinct = (rows: readonly OutboxRow[], field: 'key' | 'type') =>
  JSON.stringify([...new Set(rows.map((row) => row[field]))]);

/**
 * The older part of an outbox: runs of rows that are compressed together, with an index of their keys. A chunk has the
 * `seq` of the last row that it was made with.
 */
export class OutboxChunks {
  readonly #db: Database;
  readonly #cache = new Map<number, readonly OutboxRow[]>();

  constructor(db: Database) {
    this.#db = db;
  }

  get lastSeq(): number {
    return this.#db.get<{ seq: number | null }>('SELECT max(seq) AS seq FROM runtime_outbox_chunks')?.seq ?? 0;
  }

  /** The rows must come after all that it has. */
  append(rows: readonly OutboxRow[]): void {
    const most = Math.ceil(rows.length / Math.ceil(rows.length / CHUNK.rows));
    let [chunk, characters]: [OutboxRow[], number] = [[], 0];
    for (const row of rows) {
      characters += row.body.length;
      if (chunk.push(row) < most && characters < CHUNK.characters && row !== rows.at(-1)) continue;
      this.#insert(row.seq, chunk);
      [chunk, characters] = [[], 0];
    }
  }

  /** Oldest first: the chunks that may have a row past `seq`, of a type with that prefix. */
  *after(seq: number, typePrefix = ''): Generator<{ seq: number; rows: readonly OutboxRow[] }> {
    const sql = 'SELECT seq FROM runtime_outbox_chunks WHERE seq > ? AND instr(types, ?) ORDER BY seq LIMIT 1';
    const next = (after: number) => this.#db.get<{ seq: number }>(sql, after, `"${typePrefix}`)?.seq;
    for (let at = next(seq); at !== undefined; at = next(at)) yield { seq: at, rows: this.#rowsOf(at) };
  }

  /** Newest first: the chunks that have a row with this key, and may have one that is not past `through`. */
  *about(key: string, through: number): Generator<readonly OutboxRow[]> {
    // The key goes through JSON as it did into the index, so that a broken character reads the same.
    const sql = "SELECT chunk FROM runtime_outbox_keys WHERE key = ? ->> '$' AND chunk < ? ORDER BY chunk DESC LIMIT 1";
    const previous = (before: number) => this.#db.get<{ chunk: number }>(sql, JSON.stringify(key), before)?.chunk;
    const last = this.#db.get<{ seq: number | null }>(
      'SELECT min(seq) AS seq FROM runtime_outbox_chunks WHERE seq >= ?',
      through,
    );
    for (let at = previous((last?.seq ?? through) + 1); at !== undefined; at = previous(at)) yield this.#rowsOf(at);
  }

  /** Drops from the cache the chunks up to `seq` whose rows all have types with that prefix. */
  uncache(seq: number, typePrefix: string): void {
    for (const [at, rows] of this.#cache) {
      if (at <= seq && rows.every(({ type }) => type.startsWith(typePrefix))) this.#cache.delete(at);
    }
  }

  /** Leaves a chunk with only these of its rows. */
  keep(seq: number, rows: readonly OutboxRow[]): void {
    const sql = 'DELETE FROM runtime_outbox_keys WHERE key IN (SELECT value FROM json_each(?)) AND chunk = ?';
    this.#db.run(sql, distinct(this.#rowsOf(seq), 'key'), seq);
    this.#db.run('DELETE FROM runtime_outbox_chunks WHERE seq = ?', seq);
    this.#cache.delete(seq);
    if (rows.length > 0) this.#insert(seq, rows);
  }

  #insert(seq: number, rows: readonly OutboxRow[]): void {
    this.#db.run('INSERT INTO runtime_outbox_chunks VALUES (?, ?, ?)', seq, distinct(rows, 'type'), compress(rows));
    const sql = 'INSERT OR IGNORE INTO runtime_outbox_keys SELECT value, ? FROM json_each(?)';
    this.#db.run(sql, seq, distinct(rows, 'key'));
    this.#db.onRollback(() => this.#cache.delete(seq));
    this.#remember(seq, rows);
  }

  #rowsOf(seq: number): readonly OutboxRow[] {
    const cached = this.#cache.get(seq);
    if (cached) return cached;
    const chunk = this.#db.get<{ rows: Buffer }>('SELECT rows FROM runtime_outbox_chunks WHERE seq = ?', seq);
    try {
      return this.#remember(seq, decompress(chunk?.rows ?? Buffer.alloc(0)));
    } catch (error) {
      this.#db.noteDamage(unreadableAt(seq, messageOf(error)));
      throw new StoreFault(this.#db.fault);
    }
  }

  #remember(seq: number, rows: readonly OutboxRow[]): readonly OutboxRow[] {
    const [oldest = seq] = this.#cache.keys();
    if (this.#cache.size === CACHED_CHUNKS) this.#cache.delete(oldest);
    this.#cache.set(seq, rows);
    return rows;
  }
}
