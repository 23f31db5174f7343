import type { Change, Plan } from '../../../../streams/delivery/booking.ts';
import {
  type PackedBooking,
  type PackedTerms,
  packBooking,
  packTerms,
  unpackBooking,
  unpackTerms,
} from '../../../../streams/delivery/packed.ts';
import type { Db, Reader } from '../../../runtime/index.ts';
import type { Depot, Fleet, Model, NamedPlace } from './fleet/fleet.ts';

export const migrations = [
  `CREATE TABLE fleet (one INTEGER PRIMARY KEY CHECK (one = 1), file TEXT NOT NULL, demo INTEGER NOT NULL);
   CREATE TABLE jobs (delivery_id TEXT PRIMARY KEY, job TEXT NOT NULL);
   CREATE TABLE slots (
     id INTEGER PRIMARY KEY, drone_id TEXT NOT NULL, delivery_id TEXT NOT NULL,
     from_second INTEGER NOT NULL, to_second INTEGER NOT NULL);
   CREATE TABLE drones (id TEXT PRIMARY KEY, state TEXT NOT NULL)`,
  `ALTER TABLE fleet ADD COLUMN former TEXT NOT NULL DEFAULT '{"places":[],"drones":[]}';
   CREATE TABLE fleet_file (one INTEGER PRIMARY KEY CHECK (one = 1), version TEXT NOT NULL);
   CREATE TABLE waiting (delivery_id TEXT PRIMARY KEY, from_second INTEGER NOT NULL, to_second INTEGER NOT NULL);
   CREATE TABLE closures (
     id TEXT PRIMARY KEY, drone_id TEXT, depot_id TEXT,
     from_ms INTEGER NOT NULL, until_ms INTEGER NOT NULL, reason TEXT)`,

  `CREATE INDEX drones_by_mission ON drones (state ->> '$.flight.mission.deliveryId');
   CREATE INDEX drones_by_lost_mission ON drones (state ->> '$.lost.mission.deliveryId')`,

  `ALTER TABLE waiting ADD COLUMN drone_id TEXT;
   ALTER TABLE waiting ADD COLUMN woken INTEGER NOT NULL DEFAULT 0;
   UPDATE waiting SET drone_id = (SELECT job ->> '$.plan.droneId' FROM jobs WHERE delivery_id = waiting.delivery_id);
   CREATE INDEX waiting_by_drone ON waiting (drone_id);
   CREATE INDEX waiting_woken ON waiting (to_second, delivery_id) WHERE woken;
   CREATE INDEX linked_drones ON drones (id) WHERE state ->> 'linked';
   ALTER TABLE fleet_file ADD COLUMN file TEXT`,

  'CREATE TABLE erased_jobs (delivery_id TEXT PRIMARY KEY) WITHOUT ROWID',

  // A snapshot of a calendar relies on a slot never changing, and on its id never being used again. This service keeps
  // to that. If a replacement does not, the triggers drop the snapshots, and the next start reads every row.
  `CREATE TABLE new_slots (
     id INTEGER PRIMARY KEY AUTOINCREMENT, drone_id TEXT NOT NULL, delivery_id TEXT NOT NULL,
     from_second INTEGER NOT NULL, to_second INTEGER NOT NULL);
   INSERT INTO new_slots SELECT * FROM slots;
   DROP TABLE slots;
   ALTER TABLE new_slots RENAME TO slots;
   CREATE TABLE calendar_snapshots (drone_id TEXT NOT NULL UNIQUE, last_slot INTEGER NOT NULL, slots TEXT NOT NULL);
   CREATE TABLE released_slots (drone_id TEXT, id INTEGER, PRIMARY KEY (drone_id, id)) WITHOUT ROWID;
   CREATE TRIGGER note_release AFTER DELETE ON slots BEGIN
     INSERT INTO released_slots
     SELECT drone_id, old.id FROM calendar_snapshots WHERE drone_id = old.drone_id AND last_slot >= old.id;
   END;
   CREATE TRIGGER note_change AFTER UPDATE ON slots BEGIN
     DELETE FROM calendar_snapshots;
     DELETE FROM released_slots;
   END;
   CREATE TRIGGER note_chosen_id BEFORE INSERT ON slots WHEN new.id > 0 BEGIN
     DELETE FROM calendar_snapshots;
     DELETE FROM released_slots;
   END`,

  // Each fleet file that has been applied. A copy that has had it since `until_ms`, or longer, brings no news with it.
  'CREATE TABLE used_fleet_files (version TEXT PRIMARY KEY, until_ms INTEGER NOT NULL) WITHOUT ROWID',
];

/** A reservation, in whole seconds. */
export interface Slot {
  readonly id: number;
  readonly from: number;
  readonly to: number;
}

/** What the service knows of one delivery. `answered` lists the reschedules that it has applied or refused. */
export type Job =
  /** Reschedules have arrived before the booking. A gate has refused those in `vetoed`. */
  | { state: 'early'; changes: Change[]; vetoed?: number[] }
  | Booked
  | Waiting
  /** Also a tombstone: a booking that arrives after its own failure is ignored. */
  | { state: 'over'; answered: number[] };

interface Planned {
  plan: Plan;
  slot: Slot;
  answered: number[];
  reassignments: number;
  /** The `deliveryETA` that the owner was first given for these places and times, once the plan has another. */
  firstETA?: string | undefined;
}

export interface Booked extends Planned {
  state: 'booked';
}

/** Its drone is out of service, and no other can take it. `plan` and `slot` are those it had last, or would have had. */
export interface Waiting extends Planned {
  state: 'waiting';
  /** The end of the wait, as it was last announced. */
  until?: number | undefined;
}

export type Accepted = Booked | Waiting;

/** What has left the fleet and is still needed: places that bookings name, and drones that have yet to land. */
export interface Former {
  places: NamedPlace[];
  drones: { id: string; model: Model; depot: Depot }[];
}

/** Nearly every job is booked, so that state is stored without the names of its fields. */
type PackedJob = [
  booking: PackedBooking,
  terms: PackedTerms,
  assignment: number,
  revision: number,
  slot: [id: number, from: number, seconds: number],
  answered: number[],
  reassignments: number,
  firstETA: string | 0,
];

const packJob = ({ plan, slot, answered, reassignments, firstETA }: Booked): PackedJob => [
  packBooking(plan),
  packTerms(plan, plan),
  plan.assignment,
  plan.revision,
  [slot.id, slot.from, slot.to - slot.from],
  answered,
  reassignments,
  firstETA ?? 0,
];

function unpackJob(deliveryId: string, packed: PackedJob): Booked {
  const [stored, terms, assignment, revision, [id, from, seconds], answered, reassignments, firstETA] = packed;
  const booking = unpackBooking(deliveryId, stored);
  const plan = Object.assign(booking, unpackTerms(booking, terms), { assignment, revision });
  const slot = { id, from, to: from + seconds };
  return { state: 'booked', plan, slot, answered, reassignments, firstETA: firstETA || undefined };
}

export function loadJob(db: Reader, deliveryId: string): Job | undefined {
  const row = db.get<{ job: string }>('SELECT job FROM jobs WHERE delivery_id = ?', deliveryId);
  const job = row && JSON.parse(row.job);
  if (Array.isArray(job)) return unpackJob(deliveryId, job as PackedJob);
  // Earlier versions stored only the highest revision that they had answered.
  if (typeof job?.answered === 'number') job.answered = Array.from({ length: job.answered }, (_, i) => i + 1);
  return job;
}

export function saveJob(db: Db, deliveryId: string, job: Job): void {
  const json = JSON.stringify(job.state === 'booked' ? packJob(job) : job);
  db.run('INSERT INTO jobs VALUES (?, ?) ON CONFLICT DO UPDATE SET job = excluded.job', deliveryId, json);
}

/** Only the id stays, as a drone may still report a mission for it. */
export function eraseJob(db: Db, deliveryId: string): void {
  const { changes } = db.run('DELETE FROM jobs WHERE delivery_id = ?', deliveryId);
  if (changes > 0) db.run('INSERT OR IGNORE INTO erased_jobs VALUES (?)', deliveryId);
}

export const isErased = (db: Reader, deliveryId: string): boolean =>
  db.get('SELECT 1 FROM erased_jobs WHERE delivery_id = ?', deliveryId) !== undefined;

export const deliveryIn = (db: Reader, slot: Slot): string =>
  db.get<{ id: string }>('SELECT delivery_id AS id FROM slots WHERE id = ?', slot.id)?.id ?? '';

/** Undefined if the slot's drone is only returning or turning around. */
export function jobIn(db: Reader, slot: Slot): Booked | undefined {
  const job = loadJob(db, deliveryIn(db, slot));
  return job?.state === 'booked' && job.slot.id === slot.id ? job : undefined;
}

/** The fleet that the service last ran with. */
export function loadFleet(db: Reader): { fleet: Fleet; demo: boolean } | undefined {
  const row = db.get<{ file: string; demo: number }>('SELECT file, demo FROM fleet');
  return row && { fleet: JSON.parse(row.file), demo: row.demo === 1 };
}

/** The version of the fleet file that the service was last given. */
export const lastFileVersion = (db: Reader): string | undefined =>
  db.get<{ version: string }>('SELECT version FROM fleet_file')?.version;

/** Whether a copy's fleet file has already had its effect, and the copy has not gone back to it since. */
export const isFileUsed = (db: Reader, version: string, editedAt: number): boolean =>
  db.get('SELECT 1 FROM used_fleet_files WHERE version = ? AND until_ms >= ?', version, editedAt) !== undefined;

export function markFileUsed(db: Db, version: string, until: number): void {
  const sql = `INSERT INTO used_fleet_files VALUES (?, ?)
    ON CONFLICT DO UPDATE SET until_ms = excluded.until_ms WHERE excluded.until_ms > until_ms`;
  db.run(sql, version, until);
}

export const loadFormer = (db: Reader): Former =>
  JSON.parse(db.get<{ former: string }>('SELECT former FROM fleet')?.former ?? '{"places":[],"drones":[]}');

export function saveFleet(db: Db, fleet: Fleet, demo: boolean, former: Former): void {
  const sql = 'INSERT OR REPLACE INTO fleet VALUES (1, ?, ?, ?)';
  db.run(sql, JSON.stringify(fleet), Number(demo), JSON.stringify(former));
}
