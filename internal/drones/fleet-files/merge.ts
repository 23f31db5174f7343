// Makes the next fleet from the running one and the files. A file replaces the part that it holds, and no other.
import { UserError } from '../../platform/index.ts';
import { type Fleet, fleetFile, nameKey } from '../services/drone/fleet/fleet.ts';
import { fieldsOf, LISTS, type List } from './columns.ts';
import type { Source } from './sources.ts';

type Part = keyof Fleet;
const PARTS: Part[] = ['timeZone', ...LISTS, 'zones'];

type Fields = Record<string, unknown>;

const keyOf = (entry: Fields): string => nameKey(String(entry.id ?? entry.name));

export interface Input {
  sources: Source[];
  timeZone: string | undefined;
  /** Whether zones that the files lack may go. */
  removeZones?: boolean | undefined;
}

const tablesOf = (sources: Source[], list: List) =>
  sources.flatMap((source) => (source.kind === 'table' && source.table.list === list ? [source] : []));

export function partsIn({ sources, timeZone }: Input): Part[] {
  if (sources.some(({ kind }) => kind === 'fleet')) return PARTS;
  const isGiven = (part: Part) => {
    if (part === 'timeZone') return timeZone !== undefined;
    return part === 'zones' ? sources.some(({ kind }) => kind === 'zones') : tablesOf(sources, part).length > 0;
  };
  return PARTS.filter(isGiven);
}

/** An entry keeps those of its optional fields for which its table has no column. */
function entriesFor(list: List, sources: Source[], base: Fleet) {
  const before = new Map(base[list]?.map((entry: Fields) => [keyOf(entry), entry]));
  const optional = fieldsOf(list, { required: false });
  return tablesOf(sources, list).flatMap(({ path, table }) =>
    table.entries.map(({ where, fields }) => {
      const old = before.get(nameKey(String(list === 'places' ? fields.name : fields.id)));
      const kept = Object.fromEntries(optional.map((name) => [name, old?.[name]]));
      return { where: `Bad file ${path}: ${where}`, fields: { ...kept, ...fields } };
    }),
  );
}

/** Throws a `UserError` that names the file and row of the first mistake. */
export function merge(running: { fleet: Fleet; demo: boolean }, input: Input): Fleet {
  const { sources, timeZone } = input;
  const [file, second] = sources.filter((source) => source.kind === 'fleet');
  if (file && second) throw new UserError(`${file.path} and ${second.path} are both whole fleets. Give one of them.`);
  const given = partsIn(input);
  const isAllNew = running.demo && (['depots', 'models', 'drones'] as const).every((list) => given.includes(list));
  // The demo's places are of no use to a fleet that is somewhere else.
  const base = file?.fleet ?? { ...running.fleet, ...(isAllNew && { places: undefined }) };

  const rows = new Map(LISTS.map((list) => [list as PropertyKey, entriesFor(list, sources, base)]));
  const lists = [...rows].flatMap(([list, entries]) =>
    entries.length > 0 ? [[list, entries.map(({ fields }) => fields)]] : [],
  );
  const zoneFiles = sources.filter((source) => source.kind === 'zones');
  const zones = zoneFiles.length > 0 ? { features: zoneFiles.flatMap(({ zones }) => zones) } : base.zones;
  const result = fleetFile.safeParse({
    ...base,
    ...Object.fromEntries(lists),
    zones,
    timeZone: timeZone ?? base.timeZone,
  });
  if (result.success) return result.data;

  const [{ path, message } = { path: [], message: '' }, ...others] = result.error.issues;
  const [part = '', index, field] = path;
  const more = others.length > 0 ? ` (and ${others.length} more)` : '';
  const row = rows.get(part)?.[Number(index)];
  if (row) throw new UserError(`${row.where}: ${String(field)}: ${message}${more}`);
  if (part === 'timeZone') throw new UserError(`--time-zone ${message}${more}`);
  const drone = part === 'drones' && base.drones[Number(index)];
  if (!drone) throw new UserError(`Bad files: ${path.join('.')}: ${message}${more}`);
  const needed = `The drone ${JSON.stringify(drone.id)} would be left without its ${String(field)}`;
  throw new UserError(`${needed}: ${message}${more}. Import the drones in the same command.`);
}
