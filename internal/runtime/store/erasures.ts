import type { Db } from '../api/context.ts';
import type { Metadata } from './metadata.ts';

/** The keys that have been erased, which are kept for good, and whether the store's file may still hold their data. */
export class Erasures {
  readonly #db: Db;
  readonly #metadata: Metadata;
  /** False only if no key has been erased, which spares such a service every lookup. */
  #mayHaveKeys: boolean;

  constructor(db: Db, metadata: Metadata) {
    this.#db = db;
    this.#metadata = metadata;
    this.#mayHaveKeys = metadata.get('erasure') !== undefined;
  }

  has(key: string): boolean {
    return this.#mayHaveKeys && this.#db.get('SELECT 1 FROM runtime_erased WHERE key = ?', key) !== undefined;
  }

  /** When a key was last erased. */
  get latest(): number | undefined {
    return this.#mayHaveKeys ? this.#metadata.get('erasure')?.time : undefined;
  }

  /** If erased data has been deleted since the last wipe began: what to give `noteWiped` after the next. */
  get unwiped(): number | undefined {
    const deletions = this.#mayHaveKeys ? this.#metadata.get('erasure')?.deletions : undefined;
    return deletions && deletions !== this.#metadata.get('wiped') ? deletions : undefined;
  }

  add(key: string, now: number): void {
    this.#db.run('INSERT OR IGNORE INTO runtime_erased VALUES (?)', key);
    this.#mayHaveKeys = true;
    this.#noteDeletion(now);
  }

  /** Call when the outbox drops these rows. */
  notePruning(rows: { key: string }[]): void {
    const { latest } = this;
    if (latest !== undefined && rows.some(({ key }) => this.has(key))) this.#noteDeletion(latest);
  }

  /** Call when data has been deleted that no key names, as it may be about one that is erased. */
  noteKeylessDeletion(): void {
    const { latest } = this;
    if (latest !== undefined) this.#noteDeletion(latest);
  }

  noteWiped(deletions: number): void {
    this.#metadata.set('wiped', deletions);
  }

  #noteDeletion(time: number): void {
    this.#metadata.set('erasure', { time, deletions: (this.#metadata.get('erasure')?.deletions ?? 0) + 1 });
  }
}
