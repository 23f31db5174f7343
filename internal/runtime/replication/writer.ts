import type { Clock } from '../api/clock.ts';
import { messageOf } from '../api/errors.ts';
import { PADDING_BYTES } from '../bus/bus.ts';
import type { Session } from '../bus/session.ts';
import { StoreFault } from '../store/database.ts';
import type { Changelog } from './changelog.ts';
import { encodeEntry, type Format, type Header, type Term } from './entry.ts';
import { largestChange, PageEncoder } from './page-changes.ts';
import type { ReplicatedDatabase } from './replicated-database.ts';

const LARGEST_ENTRY = 512 * 1024;
/** Room for the headers, and for changes that do not compress. */
const ENTRY_OVERHEAD = 2048;
/** How much of a snapshot travels with each commit. */
const SNAPSHOT_STEP = 256 * 1024;
const RETRY_MS = 50;
/** An entry must have room for a whole page. */
export const SMALLEST_MAX_PAYLOAD = 8192;

/** Where a term's writer begins: after this entry, which is its own first one unless `previous` is given. */
export type Start = Pick<Header, 'term' | 'previous' | 'snapshot' | 'bytesSince' | 'format'> & { seq: number };

export interface WriterOptions {
  changelog: Changelog;
  db: ReplicatedDatabase;
  clock: Clock;
  /** Lasts as long as the term. The writer ends it when the fence refuses an entry. */
  session: Session;
  maxPayload: number;
  /** Awaited before each try at an append, if it gives a promise. It may end the session. */
  beforeAppend(): Promise<void> | undefined;
}

/**
 * Appends a store's commits to its changelog, one entry at a time. A snapshot is a run of commits that also carry whole
 * pages, in turn, so it holds nothing up. A copy that applies every entry from the first to the last of them has the store.
 */
export class ChangelogWriter {
  readonly term: Term;
  /** The last entry that the broker has stored. */
  seq: number;
  snapshot: number;
  /** The same, once the broker has stored its last entry. Earlier entries are then no longer needed. */
  storedSnapshot: number;
  bytesSince: number;
  format: Format;
  /** Since when, and why, the broker has not taken an entry. */
  stall: { since: number; reason: string } | undefined;
  /** How many tries have failed in this term. */
  failures = 0;
  /** No entry is sent until this resolves. */
  paused: Promise<void> | undefined;
  readonly encoder = new PageEncoder();
  readonly #options: WriterOptions;
  readonly #entryLimit: number;
  #previous: string | undefined;
  /** As of the last whole commit. A migration whose entries are unfinished may still be cancelled. */
  #storedFormat: Format;
  /** Each is answered by an entry that has yet to begin. */
  readonly #waiting: (() => void)[] = [];
  #sweep: { first: number; page: number; lastPage: number } | undefined;
  #wanted: { padded: boolean } | undefined;
  #isRunning = false;
  /** Whether changes have been taken from the log that the broker has yet to store. */
  #hasUnstored = false;
  #end: Header['end'];

  constructor(options: WriterOptions, start: Start) {
    this.#options = options;
    this.#entryLimit = Math.min(LARGEST_ENTRY, options.maxPayload - ENTRY_OVERHEAD);
    this.#previous = start.previous;
    ({ term: this.term, seq: this.seq, snapshot: this.snapshot, bytesSince: this.bytesSince } = start);
    this.storedSnapshot = start.snapshot;
    this.format = this.#storedFormat = start.format;
  }

  /** Whether the changelog has every commit so far. */
  get isCurrent(): boolean {
    try {
      return !this.#hasUnstored && !this.#options.db.log.hasChanges;
    } catch (error) {
      this.#options.session.fail(error);
      return false;
    }
  }

  /** Whether a snapshot has been asked for, and is not complete. */
  get isSnapshotting(): boolean {
    return this.#wanted !== undefined || this.#sweep !== undefined;
  }

  /**
   * Resolves at a moment when the changelog has every commit, and has taken an entry that began after this call. So this
   * copy was still the active one after the call. Rejects with a `StoreFault` if the term ends first.
   */
  confirm(): Promise<void> {
    const { session } = this.#options;
    const confirmed = new Promise<void>((resolve) => this.#waiting.push(resolve));
    this.nudge();
    return session.guard(confirmed).catch(() => Promise.reject(new StoreFault(session.ended)));
  }

  /** `padded` first appends enough for the broker to rewrite the file that holds the entries before the snapshot. */
  requestSnapshot({ padded = false } = {}): void {
    this.#wanted = { padded: padded || (this.#wanted?.padded ?? false) };
    this.nudge();
  }

  /** Appends what is new, in a moment. */
  nudge(): void {
    if (this.#isRunning) return;
    this.#isRunning = true;
    queueMicrotask(() => this.#run().catch(this.#options.session.fail));
  }

  /** Ends the term, after the commit that is on its way. Later ones are left out. */
  end(end: NonNullable<Header['end']>): Promise<void> {
    this.#end = end;
    return this.confirm();
  }

  async #run(): Promise<void> {
    const { db, session } = this.#options;
    const answered: (() => void)[] = [];
    while (!session.ended && (this.#waiting.length > 0 || db.log.hasChanges || this.isSnapshotting)) {
      answered.push(...this.#waiting.splice(0));
      const end = this.#end;
      await (end ? this.#append({ end }) : this.#appendCommit());
      if (!end && db.log.hasChanges) continue;
      if (!end) db.noteCurrent();
      for (const resolve of answered.splice(0)) resolve();
      if (end) return;
    }
    this.#isRunning = false;
  }

  async #appendCommit(): Promise<void> {
    const { log } = this.#options.db;
    if (this.#wanted) await this.#beginSnapshot(this.#wanted.padded);
    const countBefore = log.pageCount;
    for (const [number, page] of log.takeChanges()) {
      this.#hasUnstored = true;
      if (number > log.pageCount) continue; // A later commit has cut it off.
      this.encoder.addChanged(number, page);
      if (this.#isEntryFull) await this.#append({ more: true }, this.encoder.take());
    }
    // A standby drops the pages past the end, so they must be whole if they come back.
    if (log.pageCount < countBefore) this.encoder.forget();
    const sweep = this.#sweep;
    if (sweep) sweep.lastPage = Math.min(sweep.lastPage, log.pageCount);
    for (let bytes = 0; sweep && sweep.page <= sweep.lastPage && bytes < SNAPSHOT_STEP; bytes += log.pageSize) {
      if (this.#isEntryFull) break;
      this.encoder.addWhole(sweep.page, log.page(sweep.page++));
    }
    const isComplete = sweep && sweep.page > sweep.lastPage;
    if (isComplete) [this.snapshot, this.bytesSince] = [sweep.first, 0];
    await this.#append({}, this.encoder.take());
    this.#hasUnstored = false;
    if (!isComplete) return;
    this.#sweep = undefined;
    this.storedSnapshot = sweep.first;
  }

  async #beginSnapshot(isPadded: boolean): Promise<void> {
    for (let left = isPadded ? PADDING_BYTES : 0; left > 0; left -= this.#entryLimit) {
      await this.#append({}, undefined, this.#entryLimit);
    }
    // Pages that are added later are whole the first time, as are those that the sweep has yet to reach.
    this.encoder.forget();
    this.#sweep = { first: this.seq + 1, page: 1, lastPage: this.#options.db.log.pageCount };
    this.#wanted = undefined;
  }

  get #isEntryFull(): boolean {
    return this.encoder.size + largestChange(this.#options.db.log.pageSize) > this.#entryLimit;
  }

  /** Tries until it knows whether the entry is stored. A try that timed out may have been. */
  async #append(flags: Pick<Header, 'more' | 'end'>, changes?: Uint8Array, padding = 0): Promise<void> {
    const { changelog, db, clock, session, beforeAppend } = this.#options;
    const { term, snapshot, bytesSince } = this;
    const format = flags.more ? this.#storedFormat : this.format;
    const { pageSize, pageCount } = db.log;
    const header = { term, previous: this.#previous, snapshot, bytesSince, pageSize, pageCount, format, ...flags };
    const entry = encodeEntry(header, changes, padding);
    if (this.paused) await session.guard(this.paused);
    for (const since = clock.now(); ; await session.sleep(RETRY_MS)) {
      try {
        for (let check = beforeAppend(); check; check = beforeAppend()) await check;
        if (await session.guard(changelog.append(this.seq, header, entry))) break;
        const { head } = await session.guard(changelog.state());
        if (head?.term.id === term.id && head.seq === this.seq + 1) break;
        if (head?.term.id !== term.id || head.seq !== this.seq) session.end(refusalBy(head, term));
      } catch (error) {
        this.failures++;
        this.stall = { since, reason: messageOf(error) };
        // No fence answers for a stream that is gone.
        const state = await session.guard(changelog.state()).catch(() => undefined);
        if (state && !state.stream) session.end(CHANGELOG_LOST);
      }
    }
    this.seq++;
    this.#storedFormat = format;
    this.bytesSince += entry.length;
    this.#previous = this.stall = undefined;
  }
}

export const SUPERSEDED = 'another copy has taken over';
export const CHANGELOG_LOST = 'the broker has lost part of the changelog';

const refusalBy = (head: Header | undefined, term: Term): string =>
  head && head.term.id !== term.id && head.term.number >= term.number ? SUPERSEDED : CHANGELOG_LOST;
