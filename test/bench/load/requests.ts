// Request number n is the same for every system in a sitting, and the generated fleet can serve all of them.
import { createHash } from 'node:crypto';
import { CITY_KM, modelNeeded, placeAt } from './city.ts';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const TODAY = Date.now();
const OWNERS = 2000;
const TAGS = ['books', 'groceries', 'medicine', 'spare parts', 'flowers', null];
const CONFIRMATIONS = ['None', 'None', 'None', 'None', 'Picture', 'FingerPrint', 'Voice'];

// These all compete for the next 24 hours, in which the fleet can fly about 200,000 trips.
const AS_SOON_AS_POSSIBLE = 0.1;

/** Up to 16 numbers in [0, 1) that depend only on the request's number. */
function chancesFor(n: number) {
  const bits = createHash('sha512').update(`request ${n}`).digest();
  let used = 0;
  return () => bits.readUInt32LE(4 * used++) / 2 ** 32;
}

function timesFor(chance: () => number) {
  if (chance() < AS_SOON_AS_POSSIBLE) return {};
  const pickup = TODAY + HOUR + Math.floor(chance() * 89.9 * DAY);
  const pickupTime = new Date(pickup).toISOString();
  // On the crowded first two days a deadline could rightly be refused.
  if (pickup < TODAY + 2 * DAY || chance() > 0.3) return { pickupTime };
  return { pickupTime, deadline: new Date(pickup + (2 + 4 * chance()) * HOUR).toISOString() };
}

export function bodyOf(n: number): string {
  const chance = chancesFor(n);
  const pick = <T>(values: T[]) => values[Math.floor(chance() * values.length)];
  const [east, north] = [chance() * CITY_KM.east, chance() * CITY_KM.north];
  const [km, bearing] = [0.5 + 5.5 * chance(), 2 * Math.PI * chance()];
  const pickup = placeAt(east, north);
  const model = modelNeeded(chance());
  return JSON.stringify({
    ownerId: `owner-${Math.floor(chance() ** 2 * OWNERS)}`,
    pickupLocation: `${pickup.latitude},${pickup.longitude}`,
    dropOffLocation: placeAt(east + km * Math.cos(bearing), north + km * Math.sin(bearing)),
    ...timesFor(chance),
    expedited: chance() < 0.1,
    confirmationRequired: pick(CONFIRMATIONS),
    packageInfo: {
      // The random part comes first so that no index sees ascending keys.
      packageId: `${Math.floor(chance() * 2 ** 32).toString(36)}-${n}`,
      size: model.maxSize,
      weight: Math.ceil(chance() * model.maxWeightKg * 100) / 100,
      tag: pick(TAGS),
    },
  });
}

export const numberOf = (packageId: string) => Number(packageId.slice(packageId.indexOf('-') + 1));

/** A string field of compact JSON, found without the cost of parsing it. */
export function fieldIn(json: string, name: string): string | undefined {
  const key = `"${name}":"`;
  const at = json.indexOf(key);
  return at < 0 ? undefined : json.slice(at + key.length, json.indexOf('"', at + key.length));
}
