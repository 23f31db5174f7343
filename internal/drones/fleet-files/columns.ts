// Which of the fleet's lists a table holds, and which field each of its columns is.
import { basename } from 'node:path';
import { Rejection, z } from '../../runtime/index.ts';
import { FIELDS, fieldKey } from '../services/drone/fleet/fleet.ts';

export type List = keyof typeof FIELDS;
export const LISTS = Object.keys(FIELDS) as List[];

const COORDINATES = { latitude: /^lat(itude)?(deg(rees)?)?$/, longitude: /^(lo?ng?|longitude)(deg(rees)?)?$/ };
const HOURS = { hours: /^(open(ing)?)?hours$/ };

/** Other headings for each field, as `fieldKey` leaves them. Of two columns that match, the field's own name wins. */
const HEADINGS: Record<List, Record<string, RegExp>> = {
  depots: { id: /^(depot(id|name)?|name)$/, ...COORDINATES, ...HOURS },
  models: {
    id: /^(model(id|name)?|name)$/,
    maxWeightKg: /^(max(imum)?)?(weight|payload)kg$/,
    maxSize: /^(max(imum)?)?size$/,
    rangeKm: /^(max(imum)?)rangekm$/,
    speedKmh: /^speed(kmh|kph|kmph)$/,
    turnaroundMinutes: /^turnaround(time)?min(ute)?s?$/,
    pickupMinutes: /^pickup(time)?min(ute)?s?$/,
    dropOffMinutes: /^dropoff(time)?min(ute)?s?$/,
    reserveKm: /^(range)?reservekm$/,
  },
  drones: { id: /^(drone(id|name)?|name)$/, model: /^model(id|name)$/, depot: /^(home)?depot(id|name)?$/ },
  places: { name: /^place(name)?$/, ...COORDINATES, altitude: /^alt(itude)?(m|met(re|er)s)?$/, ...HOURS },
};

export const fieldsOf = (list: List, { required }: { required: boolean }): string[] =>
  Object.entries(FIELDS[list]).flatMap(([name, schema]) => (schema instanceof z.ZodOptional === required ? [] : name));

export interface Columns {
  list: List;
  /** For each column, its field. Undefined for one of the user's own. */
  fields: (string | undefined)[];
  /** The required fields that have no column. */
  missing: string[];
}

function columnsAs(list: List, headings: string[]): Columns {
  const keys = headings.map(fieldKey);
  const fields = keys.map((key) =>
    Object.keys(FIELDS[list]).find(
      (name) => key === fieldKey(name) || (HEADINGS[list][name]?.test(key) && !keys.includes(fieldKey(name))),
    ),
  );
  return { list, fields, missing: fieldsOf(list, { required: true }).filter((name) => !fields.includes(name)) };
}

/** How well the headings fit, to choose among rows, separators and lists. */
export const fit = ({ list, missing }: Columns): number =>
  (missing.length === 0 ? 100 : 0) + fieldsOf(list, { required: true }).length - missing.length * 1.1;

export const bestColumns = (headings: string[]): Columns =>
  LISTS.map((list) => columnsAs(list, headings)).reduce((best, next) => (fit(next) > fit(best) ? next : best));

/** Depots and places both have a name and coordinates, so the file's name is what tells them apart best. */
export const listNamedBy = (path: string): List | undefined => {
  const named = (['depots', 'places'] as const).filter((list) =>
    basename(path).toLowerCase().includes(list.slice(0, -1)),
  );
  return named.length === 1 ? named[0] : undefined;
};

function depotsOrPlaces(headings: string[], path: string): List {
  const keys = headings.map(fieldKey);
  const hasId = keys.some((key) => /^(id|depot(id|name)?)$/.test(key));
  const hasName = keys.some((key) => /^(name|place(name)?)$/.test(key));
  const list = listNamedBy(path) ?? (hasId === hasName ? undefined : hasId ? 'depots' : 'places');
  if (list) return list;
  throw new Rejection('it could list depots or places; put one of those words in the name of the file');
}

/** Refuses headings that are not those of one list. */
export function columnsOf(headings: string[], path: string): Columns {
  const best = bestColumns(headings);
  const isLocated = best.fields.includes('latitude') || best.fields.includes('longitude');
  const columns =
    isLocated && (best.missing.length === 0 || listNamedBy(path))
      ? columnsAs(depotsOrPlaces(headings, path), headings)
      : best;
  const { list, fields, missing } = columns;
  if (fields.filter(Boolean).length < 2) {
    const expected = LISTS.map((one) => `${one} need ${fieldsOf(one, { required: true }).join(', ')}`).join('; ');
    throw new Rejection(`no row has the headings of a table: ${expected}`);
  }
  if (missing.length > 0) throw new Rejection(`as a table of ${list}, it lacks a column for ${missing.join(', ')}`);
  const twice = fields.find((name, i) => name && fields.indexOf(name) < i);
  if (twice) throw new Rejection(`two columns give the ${twice}; remove or rename one`);
  return columns;
}
