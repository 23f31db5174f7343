// Follows depots and drones through a change of their ids, which must lift no closure and no grounding.
import { isDeepStrictEqual } from 'node:util';
import { Rejection } from '../../../../runtime/index.ts';
import { type Depot, type Fleet, nameKey } from '../fleet/fleet.ts';
import { listClosures, type Renames } from './closures.ts';
import type { Moment } from './draft.ts';
import type { Drone, Roster } from './roster.ts';

export class DoubtfulRename extends Rejection {}

export const spotOf = ({ latitude, longitude }: Pick<Depot, 'latitude' | 'longitude'>) => `${latitude},${longitude}`;

const depotKeys = ({ depots }: Fleet) => new Set(depots.map(({ id }) => nameKey(id)));

/** A depot has been renamed if its id has gone, and a new one has its coordinates. */
export function renamedDepots(old: Fleet, fleet: Fleet): Renames {
  const [before, after] = [depotKeys(old), depotKeys(fleet)];
  const added = new Map(fleet.depots.filter(({ id }) => !before.has(nameKey(id))).map((it) => [spotOf(it), it.id]));
  return new Map(
    old.depots.flatMap((depot) => {
      const id = after.has(nameKey(depot.id)) ? undefined : added.get(spotOf(depot));
      return id === undefined ? [] : [[nameKey(depot.id), id]];
    }),
  );
}

const isAlike = (a: Drone, b: Drone) =>
  (nameKey(a.depot.id) === nameKey(b.depot.id) || spotOf(a.depot) === spotOf(b.depot)) &&
  (nameKey(a.model.id) === nameKey(b.model.id) || isDeepStrictEqual({ ...a.model, id: '' }, { ...b.model, id: '' }));

/** The drones whose ids are new, in groups that are interchangeable. */
function addedDrones(old: Roster, next: Roster): Drone[][] {
  const pools = next.modelGroups.flatMap((group) => group.pools);
  return pools.map(({ drones }) => drones.filter(({ id }) => !old.find(id))).filter(({ length }) => length > 0);
}

const alikeIn = (groups: Drone[][], drone: Drone) => groups.find(([first]) => first && isAlike(drone, first));

/** Pairs each removed drone with an added one of its model and depot, which can fly its calendar as it is. */
export function heirsOf(old: Roster, next: Roster): Map<string, Drone> {
  const added = addedDrones(old, next);
  const heirs = new Map<string, Drone>();
  for (const drone of old.drones.values()) {
    const heir = next.drones.has(drone.id) ? undefined : alikeIn(added, drone)?.shift();
    if (heir) heirs.set(drone.id, heir);
  }
  return heirs;
}

/** Refuses a fleet in which something that is out of service may have been either renamed or replaced. */
export function refuseDoubtfulRenames({ db, now }: Moment, old: Roster, next: Roster, renames: Renames): void {
  const closures = listClosures(db, now);
  const closedDrones = new Set(closures.map(({ droneId }) => droneId));
  const closedDepots = new Set(closures.map(({ depotId = '' }) => nameKey(depotId)));
  const [before, after] = [depotKeys(old.fleet), depotKeys(next.fleet)];
  const added = addedDrones(old, next);
  for (const drone of old.drones.values()) {
    const kept = next.drones.get(drone.id);
    const isOut = drone.standing.grounded || closedDrones.has(drone.id);
    const twin = isOut && !kept && alikeIn(added, drone)?.[0];
    if (twin) {
      const [state, undo] = drone.standing.grounded ? ['is grounded', 'restore it'] : ['has a closure', 'remove that'];
      throw new DoubtfulRename(
        `drone ${JSON.stringify(drone.id)} ${state}, and would be back in service if ${JSON.stringify(twin.id)} is its ` +
          `new id. To rename it, first ${undo}. To replace it, add the new drone in one change and remove it in the next`,
      );
    }
    const key = nameKey(drone.depot.id);
    const isOrphaned = closedDepots.has(key) && !after.has(key) && !renames.has(key);
    if (isOrphaned && kept && !before.has(nameKey(kept.depot.id))) {
      throw new DoubtfulRename(
        `depot ${JSON.stringify(drone.depot.id)} has a closure, which would not apply to its drones at the new depot ` +
          `${JSON.stringify(kept.depot.id)}. Rename it and move it in separate changes, or first remove the closure`,
      );
    }
  }
}
