import { closeSync, openSync, readSync, rmSync, writeSync } from 'node:fs';

/** Holds the entries of an unfinished commit in a file with no name, as a migration's may not fit in memory. */
export class Spool {
  readonly #path: string;
  #fd: number | undefined;
  #places: { start: number; length: number }[] = [];

  constructor(path: string) {
    this.#path = path;
  }

  /** If this throws, nothing has been added. */
  add(body: Uint8Array): void {
    this.#fd ??= openSync(this.#path, 'w+', 0o600);
    rmSync(this.#path, { force: true });
    const last = this.#places.at(-1);
    const [start, length] = [last ? last.start + last.length : 0, body.length];
    for (let done = 0; done < length; ) done += writeSync(this.#fd, body, done, length - done, start + done);
    this.#places.push({ start, length });
  }

  *bodies(): Generator<Uint8Array> {
    if (this.#fd === undefined) return;
    for (const { start, length } of this.#places) {
      const body = Buffer.alloc(length);
      readSync(this.#fd, body, 0, length, start);
      yield body;
    }
  }

  clear(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    [this.#fd, this.#places] = [undefined, []];
  }
}
