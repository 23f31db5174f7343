// Applies an edit of the fleet file to a fleet that may have been changed while it ran.
import { isDeepStrictEqual } from 'node:util';
import { type Fleet, fleetFile } from './fleet/fleet.ts';

const PARTS = ['timeZone', 'depots', 'models', 'drones', 'places'] as const;

const zonesIn = (fleet: Fleet | undefined) =>
  new Map(fleet?.zones?.features.map((zone) => [JSON.stringify(zone), zone]));

/**
 * Takes from the file the lists in which it differs from the `base`, which is the file as it was last given. If those do
 * not fit the others, it takes them all. A zone goes only if the edit has removed it.
 */
export function withEdit(running: Fleet, base: Fleet | undefined, file: Fleet): Fleet {
  if (isDeepStrictEqual(running, base)) return file;
  const unedited = PARTS.filter((part) => base && isDeepStrictEqual(base[part], file[part]));
  const merged: Fleet = { ...file, ...Object.fromEntries(unedited.map((part) => [part, running[part]])) };
  const lists = fleetFile.safeParse({ ...merged, zones: undefined }).success ? merged : file;
  const [before, edited, live] = [zonesIn(base), zonesIn(file), zonesIn(running)];
  const isKept = (key: string) => !before.has(key) || (edited.has(key) && live.has(key));
  const features = [...new Map([...edited, ...live])].filter(([key]) => isKept(key)).map(([, zone]) => zone);
  const zones = file.zones ?? running.zones;
  return zones ? { ...lists, zones: { ...zones, features } } : lists;
}
