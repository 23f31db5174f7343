import { type Db, Rejection } from '../../../runtime/index.ts';
import { withEdit } from './file-edits.ts';
import { Airspace } from './fleet/airspace/airspace.ts';
import { DEMO_FLEET } from './fleet/demo-fleet.ts';
import type { Fleet } from './fleet/fleet.ts';
import { versionOf } from './fleet/intake.ts';
import { loadFleet, loadFormer, type Slot, saveFleet } from './records.ts';
import type { PlanningContext } from './scheduling/effects.ts';
import { replaceFleet, rosterOf } from './scheduling/fleet-change.ts';
import type { Planner } from './scheduling/planner.ts';
import { DoubtfulRename } from './scheduling/renames.ts';

/**
 * Fills the calendars from the store, and then changes to the fleet file if that has been edited. Returns why it could
 * not, if the change was refused.
 */
export function start(planner: Planner, context: PlanningContext, file: Fleet | undefined): string | undefined {
  const { db } = context;
  const stored = loadFleet(db);
  const version = file && versionOf(file);
  const last = db.get<{ version: string; file: string | null }>('SELECT version, file FROM fleet_file');
  const isEdited = file !== undefined && version !== last?.version;
  const running = stored?.demo ? undefined : stored?.fleet;
  // The last change wins: a file that is as it was does not undo a change made while running, nor does its absence.
  const base = isEdited && last?.file ? JSON.parse(last.file) : undefined;
  const own = isEdited ? (running ? withEdit(running, base, file) : file) : running;
  const [fleet, demo] = [own ?? DEMO_FLEET, !own];
  const [former, slots] = [loadFormer(db), slotsByDrone(db)];
  planner.roster.become(rosterOf(context, stored?.fleet ?? fleet, former, (droneId) => slots.get(droneId) ?? []));
  if (stored && fleet !== stored.fleet && versionOf(fleet) !== versionOf(stored.fleet)) {
    let isPrepared = false;
    try {
      // The file was within the limits on zones, but it may not be once merged with the running fleet.
      Airspace.of(fleet);
      isPrepared = true;
      replaceFleet(planner, context, fleet, { demo });
    } catch (error) {
      // Only these two are thrown before anything has changed.
      if (!(error instanceof DoubtfulRename || (!isPrepared && error instanceof Rejection))) throw error;
      return `The fleet file has not been applied, and the last fleet stays in use: ${error.message}.`;
    }
  } else if (stored?.demo !== demo) {
    saveFleet(db, fleet, demo, former);
  }
  if (isEdited) db.run('INSERT OR REPLACE INTO fleet_file VALUES (1, ?, ?)', version ?? '', JSON.stringify(file));
  return undefined;
}

const SLOTS_AT_ONCE = 10_000;

/** Reads whole columns as JSON, which is several times as fast as a row at a time. */
function slotsByDrone(db: Db): Map<string, Slot[]> {
  const byDrone = new Map<string, Slot[]>();
  const sql = `SELECT json_array(json_group_array(id), json_group_array(drone_id), json_group_array(from_second),
                                 json_group_array(to_second)) AS columns, max(id) AS last
               FROM (SELECT * FROM slots WHERE id > ? ORDER BY id LIMIT ${SLOTS_AT_ONCE})`;
  for (let after = 0; ; ) {
    const batch = db.get<{ columns: string; last: number | null }>(sql, after);
    if (!batch?.last) break;
    const [ids, droneIds, froms, tos]: [number[], string[], number[], number[]] = JSON.parse(batch.columns);
    droneIds.forEach((droneId, i) => {
      const slots = byDrone.get(droneId) ?? [];
      if (slots.push({ id: ids[i], from: froms[i], to: tos[i] } as Slot) === 1) byDrone.set(droneId, slots);
    });
    after = batch.last;
  }
  for (const slots of byDrone.values()) slots.sort((a, b) => a.from - b.from);
  return byDrone;
}
