// Reads committed pages from a store's write-ahead log. https://sqlite.org/walformat.html describes both files.
import { closeSync, openSync, readSync } from 'node:fs';

const LOG_HEADER = 32;
const FRAME_HEADER = 24;
/** Places in the header of the log's index, in words. */
const INDEX = { frames: 4, pageCount: 5, salt: 8, checkpointed: 24, length: 25 };

/**
 * Gives each committed change once, provided that the log starts again only when all of it has been taken.
 * Close it after the store's connections, as closing any descriptor of a file releases the process's locks on it.
 */
export class WalReader {
  readonly pageSize: number;
  /** As of the changes that have been taken. */
  pageCount: number;
  /** How many of the log's frames have been taken. */
  frames = 0;
  /** Set if the store's file may hold changes that it has not given. */
  hasLostTrack = false;
  readonly #files: { store: number; log: number; index: number };
  readonly #header = new Uint32Array(INDEX.length);
  readonly #frame: Buffer;
  readonly #page: Int32Array;
  /** The latest frame of each page that the store's file does not have yet. */
  readonly #latest = new Map<number, number>();
  #salt: number | undefined;
  /** Whether SQLite may start the log again, which it does once the store's file has all of it. */
  #mayRestart = true;

  constructor(path: string, pageSize: number, pageCount: number) {
    this.pageSize = pageSize;
    this.pageCount = pageCount;
    this.#frame = Buffer.alloc(FRAME_HEADER + pageSize);
    this.#page = new Int32Array(this.#frame.buffer, FRAME_HEADER, pageSize / 4);
    const open = (suffix: string) => openSync(path + suffix, 'r');
    this.#files = { store: open(''), log: open('-wal'), index: open('-shm') };
  }

  get hasChanges(): boolean {
    return this.#committed() > this.frames;
  }

  /** The pages of the commits so far, oldest first. Each is valid until the next is read. */
  *takeChanges(): Generator<[number: number, page: Int32Array]> {
    const [last, pageCount = 0] = [this.#committed(), this.#header[INDEX.pageCount]];
    if (last === this.frames) return;
    this.#mayRestart = false;
    this.pageCount = pageCount;
    while (this.frames < last) {
      const number = this.#readFrame(++this.frames);
      this.#latest.set(number, this.frames);
      yield [number, this.#page];
    }
  }

  /** A page as of the changes that have been taken. It is valid until the next is read. */
  page(number: number): Int32Array {
    const frame = this.#latest.get(number);
    if (frame) this.#readFrame(frame);
    else readSync(this.#files.store, this.#page.fill(0), 0, this.pageSize, (number - 1) * this.pageSize);
    return this.#page;
  }

  /** Looks whether a checkpoint has completed, which a reader can prevent. */
  noteCheckpoint(): void {
    if (this.#committed() !== this.#header[INDEX.checkpointed]) return;
    this.#mayRestart = true;
    this.#latest.clear();
  }

  /** How many frames a checkpoint would have to copy, at most. */
  get backlog(): number {
    return this.#mayRestart ? 0 : this.frames;
  }

  close(): void {
    for (const fd of Object.values(this.#files)) closeSync(fd);
  }

  #committed(): number {
    if (this.hasLostTrack) throw new Error('another program has written to the store during an erasure');
    readSync(this.#files.index, this.#header, 0, this.#header.byteLength, 0);
    const salt = this.#header[INDEX.salt];
    if (salt !== this.#salt) {
      this.#latest.clear();
      [this.#salt, this.frames] = [salt, 0];
    }
    return this.#header[INDEX.frames] ?? 0;
  }

  #readFrame(frame: number): number {
    const { length } = this.#frame;
    if (readSync(this.#files.log, this.#frame, 0, length, LOG_HEADER + (frame - 1) * length) < length) {
      throw new Error("the store's log has been cut short");
    }
    return this.#frame.readUInt32BE();
  }
}
