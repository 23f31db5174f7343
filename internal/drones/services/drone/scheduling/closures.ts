// Spans of time in which a drone, or every drone of a depot, does not fly.
import { type Reader, Rejection, z } from '../../../../runtime/index.ts';
import { nameKey } from '../fleet/fleet.ts';
import type { Interval } from './calendar.ts';
import type { PlanningContext } from './effects.ts';
import { type Impact, impact } from './impact.ts';
import { jobsOnGround } from './jobs.ts';
import type { Planner } from './planner.ts';
import type { Drone, Roster } from './roster.ts';

const moment = z.iso.datetime({ offset: true });

export const closure = z.object({
  id: z.string(),
  droneId: z.string().optional(),
  depotId: z.string().optional(),
  from: moment,
  until: moment,
  reason: z.string().max(200).optional(),
});

export const closureRequest = closure
  .omit({ id: true })
  .partial({ from: true })
  .extend({ dryRun: z.boolean().default(false) });

export const closureChange = closure.extend(impact.shape);

type Closure = z.infer<typeof closure>;

interface Row {
  id: string;
  droneId: string | null;
  depotId: string | null;
  from: number;
  until: number;
  reason: string | null;
}

const rowsIn = (db: Reader, now: number) =>
  db.all<Row>(
    `SELECT id, drone_id AS droneId, depot_id AS depotId, from_ms AS "from", until_ms AS until, reason
     FROM closures WHERE until_ms > ? ORDER BY from_ms, id`,
    now,
  );

const shown = ({ id, droneId, depotId, from, until, reason }: Row): Closure => ({
  id,
  ...(droneId !== null && { droneId }),
  ...(depotId !== null && { depotId }),
  from: new Date(from).toISOString(),
  until: new Date(until).toISOString(),
  ...(reason !== null && { reason }),
});

/** Those that are not over, by their start. */
export const listClosures = (db: Reader, now: number): Closure[] => rowsIn(db, now).map(shown);

const targetOf = ({ droneId, depotId }: Row) => (depotId === null ? `drone ${droneId}` : `depot ${nameKey(depotId)}`);
const targetsOf = ({ id, depot }: Drone) => [`drone ${id}`, `depot ${nameKey(depot.id)}`];

/** Gives each drone's closures as its calendar takes them: in whole seconds, in order, and apart. */
function intervalsBy(rows: Row[]): (drone: Drone) => Interval[] {
  const byTarget = new Map<string, Row[]>(rows.map((row) => [targetOf(row), []]));
  for (const row of rows) byTarget.get(targetOf(row))?.push(row);
  return (drone) => {
    const own = rows.length === 0 ? [] : targetsOf(drone).flatMap((target) => byTarget.get(target) ?? []);
    const intervals: { from: number; to: number }[] = [];
    for (const row of own.sort((a, b) => a.from - b.from)) {
      const [from, to, last] = [Math.floor(row.from / 1000), Math.ceil(row.until / 1000), intervals.at(-1)];
      if (last && from <= last.to) last.to = Math.max(last.to, to);
      else intervals.push({ from, to });
    }
    return intervals;
  };
}

/** The new id of each depot that has been renamed, by the `nameKey` of its old one. */
export type Renames = ReadonlyMap<string, string>;

const renamedRows = (db: Reader, now: number, renames: Renames) =>
  rowsIn(db, now).map((row) => ({
    ...row,
    depotId: row.depotId && (renames.get(nameKey(row.depotId)) ?? row.depotId),
  }));

export const storedClosures = (db: Reader, now: number, renames: Renames) => intervalsBy(renamedRows(db, now, renames));

/** Gives the closures of renamed depots their new ids. */
export function carryClosuresOver({ db, now }: PlanningContext, renames: Renames): void {
  for (const { id, depotId } of renamedRows(db, now, renames)) {
    db.run('UPDATE closures SET depot_id = ? WHERE id = ?', depotId, id);
  }
}

export class Closures {
  readonly #planner: Planner;

  constructor(planner: Planner) {
    this.#planner = planner;
  }

  /** Moves the bookings that it overlaps. A flight that is in the air goes on. */
  readonly add = ({ dryRun, ...asked }: z.infer<typeof closureRequest>, context: PlanningContext): Closure & Impact => {
    const { db, now } = context;
    const rows = rowsIn(db, now);
    const wanted = rowFor(asked, this.#planner.roster, context);
    // A repeat adds nothing, so that one removal lifts the closure. Without `from`, a repeat starts a little later.
    const isRepeated = (row: Row) =>
      targetOf(row) === targetOf(wanted) &&
      row.until === wanted.until &&
      row.reason === wanted.reason &&
      (asked.from ? row.from === wanted.from : row.from <= now);
    const row = rows.find(isRepeated) ?? wanted;
    if (row === wanted && !dryRun) {
      db.run('DELETE FROM closures WHERE until_ms <= ?', now);
      const { id, droneId, depotId, from, until, reason } = row;
      db.run('INSERT INTO closures VALUES (?, ?, ?, ?, ?, ?)', id, droneId, depotId, from, until, reason);
    }
    const overlapped = (drone: Drone) =>
      jobsOnGround(db, drone, ({ from, to }) => from * 1000 < row.until && to * 1000 > row.from);
    const cause = `The operator has closed its ${row.depotId === null ? 'drone' : 'depot'} until ${shown(row).until}.`;
    const move = (drones: Drone[]) => this.#planner.placeAgain(context, drones.flatMap(overlapped), { dryRun, cause });
    return this.#change(context, row, [...rows, row], move, dryRun);
  };

  /** Bookings that it has moved stay where they are. */
  readonly remove = ({ id }: { id: string }, context: PlanningContext): Closure & Impact => {
    const { db, now } = context;
    const rows = rowsIn(db, now);
    const row = rows.find((one) => one.id === id);
    if (!row) throw new Rejection(`there is no closure ${JSON.stringify(id)}, or it is over`, { code: 'not_found' });
    db.run('DELETE FROM closures WHERE id = ?', id);
    const rest = rows.filter((one) => one !== row);
    return this.#change(context, row, rest, (drones) => this.#planner.reopen(context, drones), false);
  };

  #change(context: PlanningContext, row: Row, rows: Row[], replan: (drones: Drone[]) => Impact, dryRun: boolean) {
    const target = targetOf(row);
    const drones = this.#planner.roster.inUse.filter((drone) => targetsOf(drone).includes(target));
    const before = drones.map(({ calendar }) => [calendar, calendar.closures] as const);
    const undo = () => {
      for (const [calendar, closures] of before) calendar.closures = closures;
    };
    context.onRollback(undo);
    const intervalsOf = intervalsBy(rows);
    for (const drone of drones) drone.calendar.closures = intervalsOf(drone);
    const result = replan(drones);
    if (dryRun) undo();
    return { ...shown(row), ...result };
  }
}

function rowFor(
  { droneId, depotId, from: start, until: end, reason }: Omit<Closure, 'id' | 'from'> & { from?: string | undefined },
  roster: Roster,
  { now, newId }: PlanningContext,
): Row {
  const [from, until] = [start ? Date.parse(start) : now, Date.parse(end)];
  if ((droneId === undefined) === (depotId === undefined)) throw new Rejection('give either droneId or depotId');
  if (until <= now) throw new Rejection(`until: ${end} has already passed`, { field: 'until' });
  if (until <= from) throw new Rejection('until: must be later than from', { field: 'until' });
  const depot = roster.fleet.depots.find(({ id }) => depotId !== undefined && nameKey(id) === nameKey(depotId));
  if (depotId !== undefined && !depot) {
    throw new Rejection(`there is no depot ${JSON.stringify(depotId)} in the fleet`, { code: 'not_found' });
  }
  const drone = droneId === undefined ? undefined : roster.drone(droneId);
  return { id: newId(), droneId: drone?.id ?? null, depotId: depot?.id ?? null, from, until, reason: reason ?? null };
}
