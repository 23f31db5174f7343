// Keeps a snapshot of each drone's calendar in one row, so that a start need not read a row for each reservation. A
// calendar is its snapshot, less the slots in `released_slots`, plus the rows of `slots` that came after it.
import type { Db, Reader } from '../../../../runtime/index.ts';
import type { Slot } from '../records.ts';
import type { Roster } from './roster.ts';

/** In about this many changes every snapshot is renewed. More make a start slower, and fewer make a booking write more. */
export const SNAPSHOT_ROUND = 100_000;

const SLOTS_AT_ONCE = 10_000;

interface Snapshot {
  droneId: string;
  /** It knows of every slot up to this id. Ids only grow. */
  lastSlot: number;
  /** For each slot in order: its id, the seconds since the one before it ended, and its length. */
  slots: string;
}

/** Reads the calendars of these drones as they are now. Each is unpacked only when it is asked for. */
export function readCalendars(db: Reader, droneIds: string[]): Map<string, () => Slot[]> {
  const rows = db.all<Snapshot>('SELECT drone_id AS droneId, last_slot AS lastSlot, slots FROM calendar_snapshots');
  const stored = new Map(rows.map((row) => [row.droneId, row]));
  const snapshots = droneIds.map((droneId) => stored.get(droneId) ?? { droneId, lastSlot: 0, slots: '[]' });
  const later = slotsAfter(db, snapshots);
  const ids = db.get<{ ids: string }>('SELECT json_group_array(id) AS ids FROM released_slots')?.ids;
  const released = new Set<number>(JSON.parse(ids ?? '[]'));
  return new Map(snapshots.map(({ droneId, slots }) => [droneId, unpacker(slots, released, later.get(droneId) ?? [])]));
}

const unpacker = (packed: string, released: Set<number>, later: Slot[]) => (): Slot[] => {
  const numbers: number[] = JSON.parse(packed);
  const slots: Slot[] = [];
  for (let i = 0, to = 0; i < numbers.length; i += 3) {
    const id = numbers[i] as number;
    const from = to + (numbers[i + 1] as number);
    to = from + (numbers[i + 2] as number);
    if (!released.has(id)) slots.push({ id, from, to });
  }
  return slots.concat(later).sort((a, b) => a.from - b.from);
};

/** By drone. It reads whole columns as JSON, which is several times as fast as a row at a time. */
function slotsAfter(db: Reader, snapshots: Snapshot[]): Map<string, Slot[]> {
  const byDrone = new Map(snapshots.map(({ droneId }): [string, Slot[]] => [droneId, []]));
  const known = new Map(snapshots.map(({ droneId, lastSlot }) => [droneId, lastSlot]));
  const sql = `SELECT json_array(json_group_array(id), json_group_array(drone_id), json_group_array(from_second),
                                 json_group_array(to_second)) AS columns, max(id) AS last
               FROM (SELECT * FROM slots WHERE id > ? ORDER BY id LIMIT ${SLOTS_AT_ONCE})`;
  let after = snapshots.reduce((least, { lastSlot }) => Math.min(least, lastSlot), Number.MAX_SAFE_INTEGER);
  for (;;) {
    const batch = db.get<{ columns: string; last: number | null }>(sql, after);
    if (!batch?.last) return byDrone;
    const [ids, droneIds, froms, tos]: [number[], string[], number[], number[]] = JSON.parse(batch.columns);
    droneIds.forEach((droneId, i) => {
      const slot = { id: ids[i], from: froms[i], to: tos[i] } as Slot;
      if (slot.id > (known.get(droneId) ?? 0)) byDrone.get(droneId)?.push(slot);
    });
    after = batch.last;
  }
}

/**
 * Call when the fleet has changed. A drone with no snapshot makes a start read every slot, and the snapshot of one that
 * is gone would take a turn from the others.
 */
export function matchSnapshotsTo(db: Db, roster: Roster): void {
  const have = new Set(db.all<{ id: string }>('SELECT drone_id AS id FROM calendar_snapshots').map(({ id }) => id));
  const wanted = new Set([...roster.drones.keys(), ...roster.leaving.keys()]);
  for (const id of [...have, ...wanted]) if (have.has(id) !== wanted.has(id)) renew(db, roster, id);
}

/** Call when a slot has been held or released, and never within a draft. Now and then it renews the oldest snapshot. */
export function renewSnapshots(db: Db, roster: Roster, changed: Slot, round: number): void {
  if (changed.id % Math.ceil(round / Math.max(1, roster.drones.size + roster.leaving.size)) !== 0) return;
  const oldest = db.get<{ id: string }>('SELECT drone_id AS id FROM calendar_snapshots ORDER BY rowid LIMIT 1');
  if (oldest) renew(db, roster, oldest.id);
}

/** The new row comes last. A drone that is gone gets none. */
function renew(db: Db, roster: Roster, droneId: string): void {
  db.run('DELETE FROM calendar_snapshots WHERE drone_id = ?', droneId);
  db.run('DELETE FROM released_slots WHERE drone_id = ?', droneId);
  const drone = roster.drones.get(droneId) ?? roster.leaving.get(droneId);
  if (!drone) return;
  const numbers: number[] = [];
  let end = 0;
  for (const { id, from, to } of drone.calendar.slots) {
    numbers.push(id, from - end, to - from);
    end = to;
  }
  const sql = 'INSERT INTO calendar_snapshots VALUES (?, (SELECT coalesce(max(id), 0) FROM slots), ?)';
  db.run(sql, droneId, JSON.stringify(numbers));
}
