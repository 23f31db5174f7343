import { closeSync, constants, fdatasyncSync, ftruncateSync, openSync } from 'node:fs';
import type { Changelog } from './changelog.ts';
import { changesIn, type Entry, type Position } from './entry.ts';
import { applyChanges } from './page-changes.ts';
import { modifiedTimeOf } from './replica-state.ts';
import { Spool } from './spool.ts';

const MOST_READS_AT_ONCE = 16;

/** The changelog does not continue from the file that the follower has. */
export class Diverged extends Error {}

/** Applies a changelog to a store's file, which no connection may have open. It applies each commit whole. */
export class Follower {
  readonly path: string;
  /** The end of the last commit that it has applied. */
  position: Position | undefined;
  /** The last entry that it has read, which may be part of an unfinished commit. */
  last: Entry | undefined;
  /** Whether the file is a whole store, which it is not until a snapshot has ended. */
  isWhole: boolean;
  readonly #changelog: Changelog;
  readonly #fd: number;
  readonly #first: number;
  readonly #unfinished: Spool;
  #length: number | undefined;
  #modified: string;
  #readsAtOnce = 1;

  /** Continues a file that has everything up to a position, or fills a new one from the snapshot that begins at an entry. */
  constructor(changelog: Changelog, path: string, start: { after: Position } | { snapshot: number }) {
    this.#changelog = changelog;
    this.path = path;
    this.#unfinished = new Spool(`${path}-unfinished`);
    this.isWhole = 'after' in start;
    this.position = 'after' in start ? start.after : undefined;
    this.#first = 'after' in start ? start.after.seq + 1 : start.snapshot;
    this.#fd = openSync(path, constants.O_RDWR | (this.isWhole ? 0 : constants.O_CREAT | constants.O_TRUNC), 0o600);
    this.#modified = modifiedTimeOf(path);
  }

  get next(): number {
    return this.last ? this.last.seq + 1 : this.#first;
  }

  /** Whether another program has written to the file. Changes to bytes would then leave it damaged. */
  get isEdited(): boolean {
    return this.#modified !== modifiedTimeOf(this.path);
  }

  /** The next few entries that the changelog has, up to `through`. Pass each to `apply`. */
  async read(through = Number.POSITIVE_INFINITY): Promise<Entry[]> {
    const length = Math.min(this.#readsAtOnce, through + 1 - this.next);
    const entries = await Promise.all(Array.from({ length }, (_, i) => this.#changelog.read(this.next + i)));
    const absent = entries.indexOf(undefined);
    this.#readsAtOnce = absent < 0 ? Math.min(this.#readsAtOnce + 1, MOST_READS_AT_ONCE) : Math.max(1, absent);
    return entries.slice(0, absent < 0 ? length : absent).filter((entry) => entry !== undefined);
  }

  apply(entry: Entry): void {
    const { term } = this.last ?? this.position ?? { term: { ...entry.term, id: entry.previous ?? entry.term.id } };
    if (term.id !== (entry.previous ?? entry.term.id) || term.origin.id !== entry.term.origin.id) {
      throw new Diverged('the changelog does not continue from this store');
    }
    if (entry.previous !== undefined) this.#unfinished.clear();
    if (entry.more) {
      this.#unfinished.add(entry.body);
    } else {
      this.#commit(entry);
      this.position = { seq: entry.seq, term: entry.term };
      this.isWhole ||= entry.snapshot >= this.#first;
    }
    this.last = entry;
  }

  sync(): void {
    fdatasyncSync(this.#fd);
  }

  close(): void {
    this.#unfinished.clear();
    closeSync(this.#fd);
  }

  #commit(last: Entry): void {
    const length = last.pageCount * last.pageSize;
    try {
      for (const body of this.#unfinished.bodies()) applyChanges(this.#fd, last.pageSize, changesIn({ body }));
      applyChanges(this.#fd, last.pageSize, changesIn(last));
      if (length !== this.#length) ftruncateSync(this.#fd, length);
      this.#length = length;
      this.#unfinished.clear();
    } finally {
      this.#modified = modifiedTimeOf(this.path);
    }
  }
}
