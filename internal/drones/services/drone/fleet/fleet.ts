import { looseKeys, number, oneOf, text } from '../../../../../streams/coercion.ts';
import { SIZES } from '../../../../../streams/delivery/booking.ts';
import { z } from '../../../../runtime/index.ts';
import { hours } from './hours.ts';
import { zones } from './zones.ts';

/** Places, depots and models are found by name, whatever its letter case and spacing. */
export const nameKey = (name: string): string => name.normalize('NFKC').trim().replace(/\s+/g, ' ').toLowerCase();

// Entries may carry notes of their own. A misspelt field is still caught, as the right one is then missing.
const entries = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.array(looseKeys(shape, { unknown: 'ignore' }), { error: 'must be a list' });

const id = text(64);
const coordinates = { latitude: number(-90, 90), longitude: number(-180, 180) };

export const fleetFile = looseKeys({
  timeZone: text(64).optional(),
  depots: entries({ id, ...coordinates, hours: hours.optional() }),
  models: entries({
    id,
    maxWeightKg: number(0, 1e6),
    maxSize: oneOf(SIZES),
    rangeKm: number(0.001, 40_000),
    speedKmh: number(0.1, 1e9),
    turnaroundMinutes: number(0, 1e6),
    pickupMinutes: number(0, 1440).optional(),
    dropOffMinutes: number(0, 1440).optional(),
    reserveKm: number(0, 40_000).optional(),
  }),
  drones: entries({ id, model: id, depot: id }),
  places: entries({
    name: text(200),
    ...coordinates,
    altitude: number(-1e5, 1e5).optional(),
    hours: hours.optional(),
  }).nullish(),
  zones: zones.optional(),
}).superRefine((fleet, context) => {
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
});

export type Fleet = z.infer<typeof fleetFile>;
export type Model = Fleet['models'][number];
export type Depot = Fleet['depots'][number];
export type NamedPlace = NonNullable<Fleet['places']>[number];

export const MAX_FLEET_BYTES = 16 * 1024 * 1024;
