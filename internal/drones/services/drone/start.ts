import { Rejection } from '../../../runtime/index.ts';
import { withEdit } from './file-edits.ts';
import { Airspace } from './fleet/airspace/airspace.ts';
import { DEMO_FLEET } from './fleet/demo-fleet.ts';
import type { Fleet } from './fleet/fleet.ts';
import { versionOf } from './fleet/intake.ts';
import { isFileUsed, loadFleet, loadFormer, markFileUsed, saveFleet } from './records.ts';
import type { PlanningContext } from './scheduling/effects.ts';
import { replaceFleet, rosterOf } from './scheduling/fleet-change.ts';
import type { Planner } from './scheduling/planner.ts';
import { DoubtfulRename } from './scheduling/renames.ts';
import { matchSnapshotsTo, readCalendars } from './scheduling/snapshots.ts';

const OUTDATED =
  "This copy's fleet file has been replaced by a later one, and is not applied again. Update it, or import it to go back.";

/**
 * Fills the calendars from the store, and then changes to the fleet file if that has been edited. Returns why it could
 * not, if the change was refused. Under failover, `editedAt` is when this copy's file was last edited.
 */
export function start(
  planner: Planner,
  context: PlanningContext,
  file: Fleet | undefined,
  editedAt: number | undefined,
): string | undefined {
  const { db, now } = context;
  const stored = loadFleet(db);
  const version = file && versionOf(file);
  const last = db.get<{ version: string; file: string | null }>('SELECT version, file FROM fleet_file');
  const differs = version !== undefined && version !== last?.version;
  // The last file may have been another copy's, so one that differs from it need not have been edited.
  const isOutdated = differs && editedAt !== undefined && isFileUsed(db, version, editedAt);
  const isEdited = file !== undefined && differs && !isOutdated;
  const running = stored?.demo ? undefined : stored?.fleet;
  // The last change wins: a file that is as it was does not undo a change made while running, nor does its absence.
  const base = isEdited && last?.file ? JSON.parse(last.file) : undefined;
  const own = isEdited ? (running ? withEdit(running, base, file) : file) : running;
  const [fleet, demo] = [own ?? DEMO_FLEET, !own];
  const [before, former] = [stored?.fleet ?? fleet, loadFormer(db)];
  const droneIds = [...before.drones, ...former.drones].map(({ id }) => id);
  const calendars = readCalendars(db, droneIds);
  planner.roster.become(rosterOf(context, before, former, (droneId) => calendars.get(droneId)));
  matchSnapshotsTo(db, planner.roster);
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
  if (isOutdated) return version === versionOf(fleet) ? undefined : OUTDATED;
  if (isEdited) {
    if (last) markFileUsed(db, last.version, now);
    db.run('INSERT OR REPLACE INTO fleet_file VALUES (1, ?, ?)', version, JSON.stringify(file));
  }
  // The copy that replaces this file may have a slower clock, and this edit must not then look like a later one.
  if (version && editedAt) markFileUsed(db, version, editedAt);
  return undefined;
}
