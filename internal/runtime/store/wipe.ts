// Overwrites with zeros what deleted rows have left in a store's file, while the store is in use.
//
// SQLite has nothing that does this. `secure_delete` misses the copies that moving a row leaves in its old page, and
// whatever was deleted before it was switched on. `VACUUM` blocks every write until it has copied the whole store.
// Only bytes that SQLite never reads are changed, so a reader or a power cut in the middle of a write sees no difference.
import { closeSync, fdatasyncSync, openSync, readSync, statSync, writeSync } from 'node:fs';
import type { Database } from './database.ts';
import { type OverflowChain, type Range, unusedIn } from './pages.ts';

const PAGES_PER_STEP = 512;
const BETWEEN_STEPS_MS = 20;
const WHILE_BLOCKED_MS = 1000;
const LOG_HEADER = 32;
const FRAME_HEADER = 24;
const ZEROS = Buffer.alloc(0x10000);

/**
 * Makes one pass over the file, which is open as `fd`, and yields how long to rest after each step. At the end neither
 * the file nor its log holds a row that was deleted before the start. Nothing else may checkpoint the log meanwhile.
 */
export function* wipeUnused(db: Database, fd: number): Generator<number> {
  const log = `${db.connection.name}-wal`;
  const pageSize = Number(db.connection.pragma('page_size', { simple: true }));
  /** SQLite renumbers pages when it splits one, so a page that has changed may now hold what a later one did. */
  const wanted = new Set<number>();
  for (let next = 1, count = 1; next <= count; ) {
    if (next > 1) for (const number of pagesInLog(log, pageSize)) if (number < next) wanted.add(number);
    emptyLog(db);
    const hasRun = db.write(() => {
      // With the write lock held and the log empty, the file is the whole store, and it cannot change.
      if (statSync(log).size > 0) return false;
      const file = new PageFile(fd, pageSize);
      count = file.count;
      for (const end = Math.min(next + PAGES_PER_STEP, count + 1); next < end; next++) wanted.add(next);
      file.wipe(wanted);
      return true;
    });
    // SQLite would write its cached copy of a page back, old bytes included.
    db.exec('PRAGMA shrink_memory');
    if (next <= count) yield hasRun ? BETWEEN_STEPS_MS : WHILE_BLOCKED_MS;
  }
}

/** Fails without waiting if a reader, such as a backup, still needs the log. */
function emptyLog(db: Database): void {
  const timeout = db.connection.pragma('busy_timeout', { simple: true });
  try {
    db.exec('PRAGMA busy_timeout = 0');
    db.checkpoint('TRUNCATE');
  } finally {
    db.connection.pragma(`busy_timeout = ${timeout}`);
  }
}

function pagesInLog(path: string, pageSize: number): number[] {
  const fd = openSync(path, 'r');
  try {
    const [numbers, field]: [number[], Buffer] = [[], Buffer.alloc(4)];
    for (let at = LOG_HEADER; readSync(fd, field, 0, 4, at) === 4; at += FRAME_HEADER + pageSize) {
      numbers.push(field.readUInt32BE());
    }
    return numbers;
  } finally {
    closeSync(fd);
  }
}

/** A store's file as it is during one step. */
class PageFile {
  readonly count: number;
  readonly #fd: number;
  readonly #pageSize: number;
  readonly #page: Buffer;
  readonly #freelist: { first: number; length: number };
  #hasWritten = false;

  constructor(fd: number, pageSize: number) {
    const header = Buffer.alloc(100);
    readSync(fd, header, 0, header.length, 0);
    this.#fd = fd;
    this.#pageSize = pageSize;
    this.#page = Buffer.alloc(pageSize - header.readUInt8(20));
    this.count = header.readUInt32BE(28);
    this.#freelist = { first: header.readUInt32BE(32), length: header.readUInt32BE(36) };
  }

  /** Empties the set. */
  wipe(numbers: Set<number>): void {
    const free = this.#freeAmong(numbers);
    for (const number of numbers) {
      if (number > this.count) continue;
      const page = this.#read(number);
      const from = free.get(number);
      if (from !== undefined) {
        this.#zero(number, [[from, page.length]]);
      } else if (page.readUInt32BE() > this.count) {
        // An overflow page begins with the number of another page, so this is none.
        const { ranges = [], chains = [] } = unusedIn(page, number) ?? {};
        this.#zero(number, ranges);
        for (const chain of chains) this.#wipeTail(chain);
      }
    }
    numbers.clear();
    if (this.#hasWritten) fdatasyncSync(this.#fd);
  }

  /** The free pages, each with where its unused bytes begin. Some of them list the others. */
  #freeAmong(numbers: Set<number>): Map<number, number> {
    const free = new Map<number, number>();
    let left = this.#freelist.length;
    for (let trunk = this.#freelist.first; trunk > 0 && left >= 0; trunk = this.#page.readUInt32BE()) {
      const leaves = this.#read(trunk).readUInt32BE(4);
      const end = 8 + 4 * leaves;
      left -= 1 + leaves;
      free.set(trunk, end);
      for (let at = 8; at < end; at += 4) {
        const leaf = this.#page.readUInt32BE(at);
        if (numbers.has(leaf)) free.set(leaf, 0);
      }
    }
    if (left !== 0) throw new Error('the list of free pages is damaged');
    return free;
  }

  #wipeTail({ first, length, end }: OverflowChain): void {
    let number = first;
    for (let left = Math.min(length, this.count); number > 0 && number <= this.count && left > 0; left--) {
      const next = this.#read(number).readUInt32BE();
      if (left === 1 && next === 0) this.#zero(number, [[end, this.#page.length]]);
      number = next;
    }
  }

  /** The result is valid until the next read. */
  #read(number: number): Buffer {
    const read = readSync(this.#fd, this.#page, 0, this.#page.length, (number - 1) * this.#pageSize);
    return this.#page.fill(0, read);
  }

  /** For the page that was read last. */
  #zero(number: number, ranges: Range[]): void {
    const page = this.#page;
    const dirty = ranges.filter(([from, to]) => page.compare(ZEROS, 0, to - from, from, to) !== 0);
    if (dirty.length === 0) return;
    for (const [from, to] of dirty) page.fill(0, from, to);
    writeSync(this.#fd, page, 0, page.length, (number - 1) * this.#pageSize);
    this.#hasWritten = true;
  }
}
