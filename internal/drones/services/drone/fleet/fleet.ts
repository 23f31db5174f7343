import { distance } from 'fastest-levenshtein';
import {
  field,
  isBlank,
  looseKeys,
  number,
  oneOf,
  quoted,
  readText,
  refuse,
  text,
} from '../../../../../streams/coercion.ts';
import { SIZES } from '../../../../../streams/delivery/booking.ts';
import { z } from '../../../../runtime/index.ts';
import { hours } from './hours.ts';
import { zones } from './zones.ts';

export const MAX_FLEET_BYTES = 16 * 1024 * 1024;
export const MAX_ENTRIES = 100_000;

/** Places, depots and models are found by name, whatever its letter case and spacing. */
export const nameKey = (name: string): string => name.normalize('NFKC').trim().replace(/\s+/g, ' ').toLowerCase();

/** A field's name or a column's heading, without what people vary in it. */
export const fieldKey = (name: string): string => name.toLowerCase().replace(/[^\p{L}\d]/gu, '');

const isObject = (value: unknown): value is object =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** An object in which an optional field that is null or empty is absent, and the `ignored` ones are too. */
function lenient<Shape extends z.ZodRawShape>(shape: Shape, { ignored = [] as string[], unknown = 'refuse' }) {
  const names = new Map(Object.keys(shape).map((name) => [fieldKey(name), name]));
  const optional = Object.keys(shape).filter((name) => shape[name] instanceof z.ZodOptional);
  // A misspelt field that is required shows as missing. An optional one would be lost without a word.
  const isNear = (key: string, name: string) =>
    distance(key, name) <= Math.floor(name.length / 4.5) || (key.length > 6 && name.startsWith(key.replace(/s$/, '')));
  const meantBy = (key: string) => optional.find((name) => isNear(fieldKey(key), fieldKey(name)));
  return z.preprocess(
    (value, context) => {
      if (!isObject(value)) return value;
      const kept = Object.entries(value).flatMap(([key, inner]) => {
        const name = Object.hasOwn(shape, key) ? key : names.get(fieldKey(key));
        if (name === undefined ? ignored.includes(key) : optional.includes(name) && isBlank(inner)) return [];
        const meant = name === undefined && key.length < 40 && meantBy(key);
        const message = `is not a known field; did you mean ${meant}?`;
        if (meant) context.issues.push({ code: 'custom', input: inner, path: [key], message });
        // Letter case is left to `looseKeys`, which refuses a field that is given in two.
        return [[name && /[^a-z]/i.test(key) && !Object.hasOwn(value, name) ? name : key, inner]];
      });
      return Object.fromEntries(kept);
    },
    looseKeys(shape, { unknown }),
  );
}

const id = text(64);
const coordinates = { latitude: number(-90, 90), longitude: number(-180, 180) };

/** The fields of each list's entries. */
export const FIELDS = {
  depots: { id, ...coordinates, hours: hours.optional() },
  models: {
    id,
    maxWeightKg: number(0, 1e6),
    maxSize: oneOf(SIZES),
    rangeKm: number(0.001, 40_000),
    speedKmh: number(0.1, 1e9),
    turnaroundMinutes: number(0, 1e6),
    pickupMinutes: number(0, 1440).optional(),
    dropOffMinutes: number(0, 1440).optional(),
    reserveKm: number(0, 40_000).optional(),
  },
  drones: { id, model: id, depot: id },
  places: { name: text(200), ...coordinates, altitude: number(-1e5, 1e5).optional(), hours: hours.optional() },
};

/** Entries may carry notes of their own. */
const entries = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z
    .array(lenient(shape, { unknown: 'ignore' }), { error: 'must be a list' })
    .max(MAX_ENTRIES, `has more than ${MAX_ENTRIES} entries`);

const timeZone = field({ type: 'string', examples: ['Europe/Paris'] }, (value) => {
  const name = readText(value, 64);
  const complaint = `${quoted(name)} is not a time zone like Europe/Paris, or UTC`;
  // Intl takes EST, but as a zone without daylight saving, and IST could be one of three.
  if (!/\/|^(UTC|GMT)$/i.test(name)) refuse(complaint);
  try {
    new Intl.DateTimeFormat('en', { timeZone: name });
    return name;
  } catch {
    return refuse(complaint);
  }
});

export const fleetFile = lenient(
  {
    timeZone: timeZone.optional(),
    depots: entries(FIELDS.depots),
    models: entries(FIELDS.models),
    drones: entries(FIELDS.drones),
    places: entries(FIELDS.places).optional(),
    zones: zones.optional(),
  },
  // `demo` is in what the API returns.
  { ignored: ['$schema', 'demo'] },
).superRefine((fleet, context) => {
  const complain = (path: (string | number)[], message: string) => context.addIssue({ code: 'custom', path, message });
  const unique = (list: string, field: string, names: string[]) => {
    const seen = new Set<string>();
    for (const [i, name] of names.entries()) {
      if (seen.size === seen.add(nameKey(name)).size)
        complain([list, i, field], `${JSON.stringify(name)} is used twice`);
    }
    return seen;
  };
  const [depot, model] = (['depots', 'models', 'drones'] as const).map((list) =>
    unique(
      list,
      'id',
      fleet[list].map((entry) => entry.id),
    ),
  );
  unique('places', 'name', fleet.places?.map((place) => place.name) ?? []);
  for (const [i, drone] of fleet.drones.entries()) {
    if (!model?.has(nameKey(drone.model)))
      complain(['drones', i, 'model'], `no model is called ${JSON.stringify(drone.model)}`);
    if (!depot?.has(nameKey(drone.depot)))
      complain(['drones', i, 'depot'], `no depot is called ${JSON.stringify(drone.depot)}`);
  }
  for (const [i, { reserveKm = 0, rangeKm }] of fleet.models.entries()) {
    if (reserveKm >= rangeKm) complain(['models', i, 'reserveKm'], `must be less than rangeKm, which is ${rangeKm}`);
  }
  if (!fleet.timeZone && [...fleet.depots, ...(fleet.places ?? [])].some((entry) => entry.hours)) {
    complain(['timeZone'], 'is required when there are opening hours; give one like Europe/Paris');
  }
});

export type Fleet = z.infer<typeof fleetFile>;
export type Model = Fleet['models'][number];
export type Depot = Fleet['depots'][number];
export type NamedPlace = NonNullable<Fleet['places']>[number];
