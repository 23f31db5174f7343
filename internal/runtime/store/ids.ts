import { type Clock, idPrefix } from '../api/clock.ts';
import type { Database } from './database.ts';
import type { Metadata } from './metadata.ts';

const PER_MILLISECOND = 0x1000;
/** The saved time runs this far ahead, so that it is seldom written. */
const RESERVE = 16;

/** Makes UUIDs that sort in the order in which a store made them, across restarts and when the clock is set back. */
export class Ids {
  readonly #db: Database;
  readonly #metadata: Metadata;
  readonly #clock: Clock;
  #saved: number;
  #time: number;
  #count = PER_MILLISECOND;

  constructor(db: Database, metadata: Metadata, clock: Clock) {
    this.#db = db;
    this.#metadata = metadata;
    this.#clock = clock;
    this.#saved = metadata.get('idTime') ?? 0;
    this.#time = this.#saved;
  }

  /** Inside a transaction. */
  next(): string {
    const earliest = Math.max(this.#clock.now(), ++this.#count < PER_MILLISECOND ? this.#time : this.#time + 1);
    if (earliest > this.#time) [this.#time, this.#count] = [earliest, 0];
    if (this.#time > this.#saved) {
      this.#saved = this.#time + RESERVE;
      this.#metadata.set('idTime', this.#saved);
      this.#db.onRollback(() => (this.#saved = 0));
    }
    return idPrefix(this.#time) + this.#count.toString(16).padStart(3, '0') + this.#clock.newId().slice(18);
  }
}
