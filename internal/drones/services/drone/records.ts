import type { Change, Plan } from '../../../../streams/delivery/booking.ts';
import type { Db, Reader } from '../../../runtime/index.ts';
import type { Fleet } from './fleet/fleet.ts';

export const migrations = [
  `CREATE TABLE fleet (one INTEGER PRIMARY KEY CHECK (one = 1), file TEXT NOT NULL, demo INTEGER NOT NULL);
   CREATE TABLE jobs (delivery_id TEXT PRIMARY KEY, job TEXT NOT NULL);
   CREATE TABLE slots (
     id INTEGER PRIMARY KEY, drone_id TEXT NOT NULL, delivery_id TEXT NOT NULL,
     from_second INTEGER NOT NULL, to_second INTEGER NOT NULL);
   CREATE TABLE drones (id TEXT PRIMARY KEY, state TEXT NOT NULL)`,
];

/** A reservation, in whole seconds. */
export interface Slot {
  readonly id: number;
  readonly from: number;
  readonly to: number;
}

/** What the service knows of one delivery. `answered` lists the reschedules that it has applied or refused. */
export type Job =
  /** Reschedules have arrived before the booking. */
  | { state: 'early'; changes: Change[] }
  | Booked
  /** Also a tombstone: a booking that arrives after its own failure is ignored. */
  | { state: 'over'; answered: number[] };

export interface Booked {
  state: 'booked';
  plan: Plan;
  slot: Slot;
  answered: number[];
  reassignments: number;
}

export function loadJob(db: Reader, deliveryId: string): Job | undefined {
  const row = db.get<{ job: string }>('SELECT job FROM jobs WHERE delivery_id = ?', deliveryId);
  const job = row && JSON.parse(row.job);
  // Earlier versions stored only the highest revision that they had answered.
  if (typeof job?.answered === 'number') job.answered = Array.from({ length: job.answered }, (_, i) => i + 1);
  return job;
}

export function saveJob(db: Db, deliveryId: string, job: Job): void {
  db.run(
    'INSERT INTO jobs VALUES (?, ?) ON CONFLICT DO UPDATE SET job = excluded.job',
    deliveryId,
    JSON.stringify(job),
  );
}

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
