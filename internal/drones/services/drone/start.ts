import type { Db } from '../../../runtime/index.ts';
import { DEMO_FLEET } from './fleet/demo-fleet.ts';
import type { Fleet } from './fleet/fleet.ts';
import { versionOf } from './fleet/intake.ts';
import { loadFleet, loadFormer, type Slot, saveFleet } from './records.ts';
import type { PlanningContext } from './scheduling/effects.ts';
import { replaceFleet, rosterOf } from './scheduling/fleet-change.ts';
import type { Planner } from './scheduling/planner.ts';

/** Fills the calendars from the store, and then changes to the fleet file if that has been edited. */
export function start(planner: Planner, context: PlanningContext, file: Fleet | undefined): void {
  const { db } = context;
  const stored = loadFleet(db);
  // The last change wins: a file that is as it was does not undo a change made while running, nor does its absence.
  const own = file && noteFile(db, file) ? file : stored?.demo ? undefined : stored?.fleet;
  const [fleet, demo] = [own ?? DEMO_FLEET, !own];
  const [former, slots] = [loadFormer(db), slotsByDrone(db)];
  planner.roster.become(rosterOf(context, stored?.fleet ?? fleet, former, (droneId) => slots.get(droneId) ?? []));
  if (stored && fleet !== stored.fleet && versionOf(fleet) !== versionOf(stored.fleet)) {
    replaceFleet(planner, context, fleet, { demo });
  } else if (stored?.demo !== demo) {
    saveFleet(db, fleet, demo, former);
  }
}

/** Remembers the file, and says whether it differs from the one given last. */
function noteFile(db: Db, file: Fleet): boolean {
  const sql = `INSERT INTO fleet_file VALUES (1, ?)
               ON CONFLICT DO UPDATE SET version = excluded.version WHERE version != excluded.version`;
  return db.run(sql, versionOf(file)).changes > 0;
}

function slotsByDrone(db: Db): Map<string, Slot[]> {
  const byDrone = new Map<string, Slot[]>();
  const sql = 'SELECT id, drone_id AS droneId, from_second AS "from", to_second AS "to" FROM slots';
  for (const { id, droneId, from, to } of db.each<Slot & { droneId: string }>(sql)) {
    const slots = byDrone.get(droneId) ?? [];
    if (slots.push({ id, from, to }) === 1) byDrone.set(droneId, slots);
  }
  for (const slots of byDrone.values()) slots.sort((a, b) => a.from - b.from);
  return byDrone;
}
