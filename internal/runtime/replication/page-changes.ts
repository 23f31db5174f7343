// Changes to a store as ranges of bytes in its pages. Applying them again in order gives the same file, so a copy that
// has crashed can replay the changelog from any earlier point.
import { writeSync } from 'node:fs';

/** Each range begins with its page's number, and with its offset and length in words of four bytes. */
const RANGE_HEADER = 8;
const WORD = 4;
/** Ranges that are closer than this many words are joined, as each costs a standby one write. */
const SMALLEST_GAP = 24;
const PAGES_REMEMBERED = 1024;

/** The most bytes that one page adds. */
export const largestChange = (pageSize: number): number => pageSize + RANGE_HEADER;

/** Collects changes. A page that it has added lately is reduced to what differs, and any other is added whole. */
export class PageEncoder {
  /** The pages as the changelog has them. When `recent` is full, it replaces `older`. */
  #recent = new Map<number, Int32Array>();
  #older = new Map<number, Int32Array>();
  #buffer = Buffer.alloc(0);
  size = 0;

  addChanged(number: number, page: Int32Array): void {
    const before = this.#recent.get(number) ?? this.#older.get(number);
    if (before) this.#addDifferences(number, before, page);
    else this.addWhole(number, page);
    before?.set(page);
    this.#recent.set(number, before ?? page.slice());
    if (this.#recent.size >= PAGES_REMEMBERED) [this.#older, this.#recent] = [this.#recent, new Map()];
  }

  addWhole(number: number, page: Int32Array): void {
    this.#addRange(number, page, 0, page.length);
  }

  /** From now on, each page is whole the first time. */
  forget(): void {
    this.#recent.clear();
    this.#older.clear();
  }

  /** The result is valid until the next page is added. */
  take(): Uint8Array {
    const changes = this.#buffer.subarray(0, this.size);
    this.size = 0;
    return changes;
  }

  #addDifferences(number: number, before: Int32Array, page: Int32Array): void {
    let [start, end] = [0, 0];
    for (let at = 0; at < page.length; at++) {
      if (page[at] === before[at]) continue;
      if (end === 0 || at - end >= SMALLEST_GAP) {
        if (end > 0) this.#addRange(number, page, start, end);
        start = at;
      }
      end = at + 1;
    }
    if (end > 0) this.#addRange(number, page, start, end);
  }

  #addRange(number: number, page: Int32Array, start: number, end: number): void {
    const bytes = new Uint8Array(page.buffer, page.byteOffset + start * WORD, (end - start) * WORD);
    const size = this.size + RANGE_HEADER + bytes.length;
    if (size > this.#buffer.length) this.#buffer = Buffer.concat([this.#buffer], 2 * size);
    this.#buffer.writeUInt32LE(number, this.size);
    this.#buffer.writeUInt16LE(start, this.size + 4);
    this.#buffer.writeUInt16LE(end - start, this.size + 6);
    this.#buffer.set(bytes, this.size + RANGE_HEADER);
    this.size = size;
  }
}

export function applyChanges(fd: number, pageSize: number, changes: Buffer): void {
  for (let at = 0; at < changes.length; ) {
    let offset = (changes.readUInt32LE(at) - 1) * pageSize + changes.readUInt16LE(at + 4) * WORD;
    const end = at + RANGE_HEADER + changes.readUInt16LE(at + 6) * WORD;
    for (at += RANGE_HEADER; at < end; ) {
      const written = writeSync(fd, changes, at, end - at, offset);
      at += written;
      offset += written;
    }
  }
}
