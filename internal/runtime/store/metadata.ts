import type { Db } from '../api/context.ts';
import type { Schedule } from '../api/handlers.ts';
import type { Hole } from '../bus/bus.ts';
import type { Membership } from './membership.ts';

export interface Identity {
  service: string;
  storeId: string;
  /** Only in a store made at format 1: the one starting point of all its handlers. */
  since?: number;
}

/** Every message of one subject up to here is settled. The stamp tells this message from a later one in its place. */
export interface Position {
  seq: number;
  /** When the broker stored it, in microseconds. */
  stamp: number;
}

/** Events on these subjects from before this time are not the store's business. */
export interface StartingPoint {
  subject: string;
  since: number;
  /** What the inbox had already forgotten when the subject was first heard, which cannot have been its events. */
  forgotten?: number | undefined;
}

/** The next run of a schedule, with the schedule that it was planned for. */
export interface PlannedRun extends Schedule {
  name: string;
  time: number;
}

interface Known {
  identity: Identity;
  installation: string;
  /** Grows with each checkpoint. The broker keeps a copy, which exposes a store that has gone back in time. */
  epoch: number;
  /** When the store was last restored from a backup. Epochs from before and after that cannot be compared. */
  restoredAt: number;
  membership: Membership;
  startingPoints: StartingPoint[];
  schedules: PlannedRun[];
  /** The first handler that has run with no event to show for it. The store's tables then cannot be rebuilt. */
  unrecorded: string;
  /** What last ran on the store: the path of its module, and its own name if it replaced the service. */
  code: { module?: string | undefined; replacement?: string | undefined };
  /** The broker's limit on a message, as last seen. */
  maxPayload: number;
  /** No id made so far has a later time. */
  idTime: number;
  /** The outbox's last `seq` when rows were last removed, so that no number is used twice. */
  outboxSeq: number;
  /** The time of the newest event that the inbox has forgotten. */
  forgotten: number;
  /** When a key was last erased, and how often erased data has been deleted, from any table. */
  erasure: { time: number; deletions: number };
  /** The count of those deletions when the last complete wipe began. */
  wiped: number;
  /** The time of the last erasure after which the streams have been padded. */
  padded: number;
  /** Written only to learn whether the disk takes writes again. */
  probed: number;
  /** Under failover: how far this consumer had delivered at a takeover. */
  [delivered: `delivered ${string}`]: number;
  [position: `position ${string}`]: Position;
  /**
   * The outbox is published to this stream up to `sent`. `round` counts how often it has needed fresh message ids, and
   * `repaired` lists the holes in the stream that have already been made good.
   */
  [relay: `relay ${string}`]: { sent: number; round: number; repaired?: Hole[] };
}

/** The runtime's small facts about a store. */
export class Metadata {
  readonly #db: Db;

  constructor(db: Db) {
    this.#db = db;
  }

  get<Name extends keyof Known>(name: Name): Known[Name] | undefined {
    const row = this.#db.get<{ value: string }>('SELECT value FROM runtime_notes WHERE name = ?', name);
    return row && JSON.parse(row.value);
  }

  /** What follows the prefix, in the names of such metadata. */
  named(prefix: 'position ' | 'relay '): string[] {
    const rows = this.#db.all<{ name: string }>('SELECT name FROM runtime_notes WHERE name GLOB ?', `${prefix}*`);
    return rows.map(({ name }) => name.slice(prefix.length));
  }

  /** Returns whether that changed anything. */
  set<Name extends keyof Known>(name: Name, value: Known[Name]): boolean {
    const sql = `INSERT INTO runtime_notes VALUES (?, ?)
                 ON CONFLICT DO UPDATE SET value = excluded.value WHERE value != excluded.value`;
    return this.#db.run(sql, name, JSON.stringify(value)).changes > 0;
  }
}
