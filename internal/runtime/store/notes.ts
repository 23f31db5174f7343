import type { Db } from '../context.ts';

export interface Identity {
  service: string;
  storeId: string;
  /** Events from before this time are not this store's business. */
  since: number;
}

/** Every message of one subject up to here is settled. The stamp tells this message from a later one in its place. */
export interface Position {
  seq: number;
  /** When the broker stored it, in microseconds. */
  stamp: number;
}

interface Known {
  identity: Identity;
  installation: string;
  /** Grows with each checkpoint. The broker keeps a copy, which exposes a store that has gone back in time. */
  epoch: number;
  /** The time of the newest event that the inbox has forgotten. */
  forgotten: number;
  /** Written only to learn whether the disk takes writes again. */
  probed: number;
  [position: `position ${string}`]: Position;
  /**
   * The outbox is published to this stream up to `sent`. `round` counts how often it has needed fresh message ids, and
   * `holes` how many messages the stream lacks that have already been made good.
   */
  [relay: `relay ${string}`]: { sent: number; round: number; holes?: number };
  /** The stream's last sequence number when the service last had nothing left to read in it. */
  [caughtUp: `caught up ${string}`]: { seq: number; time: number };
}

/** The runtime's small facts about a store. */
export class Notes {
  readonly #db: Db;

  constructor(db: Db) {
    this.#db = db;
  }

  get<Name extends keyof Known>(name: Name): Known[Name] | undefined {
    const row = this.#db.get<{ value: string }>('SELECT value FROM runtime_notes WHERE name = ?', name);
    return row && JSON.parse(row.value);
  }

  /** Returns whether that changed anything. */
  set<Name extends keyof Known>(name: Name, value: Known[Name]): boolean {
    const sql = `INSERT INTO runtime_notes VALUES (?, ?)
                 ON CONFLICT DO UPDATE SET value = excluded.value WHERE value != excluded.value`;
    return this.#db.run(sql, name, JSON.stringify(value)).changes > 0;
  }
}
