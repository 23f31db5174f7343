import { isDeepStrictEqual } from 'node:util';
import type { Changes } from './change-summary.ts';
import { FIELDS, type Fleet } from './fleet.ts';

type Part = keyof typeof FIELDS | 'zones';
const PARTS = [...Object.keys(FIELDS), 'zones'] as Part[];

/** Several zones may have one name. */
function byName(fleet: Fleet, part: Part): Map<string, unknown[]> {
  const named = new Map<string, unknown[]>();
  for (const entry of (part === 'zones' ? fleet.zones?.features : fleet[part]) ?? []) {
    const name = 'id' in entry ? entry.id : 'name' in entry ? entry.name : entry.properties.name;
    const entries = named.get(name) ?? [];
    entries.push(entry);
    named.set(name, entries);
  }
  return named;
}

/** For each part of the fleet that differs, the names of its entries that do. */
export function changesBetween(before: Fleet, after: Fleet): Record<string, Changes> {
  const parts = PARTS.map((part): [string, Changes] => {
    const [old, next] = [byName(before, part), byName(after, part)];
    const added = [...next.keys()].filter((name) => !old.has(name));
    const changed = [...next.keys()].filter(
      (name) => old.has(name) && !isDeepStrictEqual(old.get(name), next.get(name)),
    );
    return [part, { added, changed, removed: [...old.keys()].filter((name) => !next.has(name)) }];
  });
  if (before.timeZone !== after.timeZone) {
    parts.push([
      'timeZone',
      { added: [after.timeZone ?? []].flat(), changed: [], removed: [before.timeZone ?? []].flat() },
    ]);
  }
  return Object.fromEntries(parts.filter(([, changes]) => Object.values(changes).flat().length > 0));
}
