// What an import tells the operator.
import { isDeepStrictEqual } from 'node:util';
import { counted } from '../../platform/index.ts';
import { zonesInReach } from '../services/drone/fleet/airspace/reach.ts';
import type { Fleet } from '../services/drone/fleet/fleet.ts';
import type { Impact } from '../services/drone/scheduling/impact.ts';
import { LISTS } from './columns.ts';
import type { Source } from './sources.ts';

const MAX_NAMES = 5;

type Changes = Record<'added' | 'changed' | 'removed', string[]>;

/** Several zones may have one name. */
function byName(fleet: Fleet, part: (typeof LISTS)[number] | 'zones'): Map<string, unknown[]> {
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
  const parts = [...LISTS, 'zones' as const].map((part): [string, Changes] => {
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

const some = (names: string[]) => [...names.slice(0, MAX_NAMES), ...(names.length > MAX_NAMES ? ['…'] : [])].join(', ');

export const describeChanges = (changes: Record<string, Changes>): string[] =>
  Object.entries(changes).map(([part, kinds]) => {
    const words = Object.entries(kinds).filter(([, names]) => names.length > 0);
    return `${part}: ${words.map(([kind, names]) => `${names.length} ${kind} (${some(names)})`).join('; ')}`;
  });

export const describeImpact = ({ moved, waiting, failed }: Impact): string[] => [
  `Bookings: ${moved.length} moved, ${waiting.length} waiting for a drone, ${failed.length} failed.`,
  ...moved.map(
    ({ deliveryId, droneId, pickupETA }) => `  moved    ${deliveryId}  drone ${droneId}, pickup ${pickupETA}`,
  ),
  ...waiting.map(({ deliveryId, until }) => `  waiting  ${deliveryId}  until ${until}`),
  ...failed.map(({ deliveryId, failure }) => `  failed   ${deliveryId}  ${failure.code}: ${failure.message}`),
];

/** What was in the files and has no effect. Zones that are all out of range often have their coordinates swapped. */
export function notesOn(sources: Source[], fleet: Fleet): string[] {
  const notes = sources.flatMap((source) => {
    if (source.kind === 'table' && source.table.ignored.length > 0) {
      return `${source.path}: ignored the columns ${source.table.ignored.join(', ')}.`;
    }
    const left = source.kind === 'zones' ? source.unrestricted : 0;
    return left > 0 ? `${source.path}: left out ${counted(left, 'zone')} of the type NO_RESTRICTION.` : [];
  });
  const all = fleet.zones?.features.length ?? 0;
  const near = zonesInReach(fleet).length;
  if (near === all || sources.every(({ kind }) => kind === 'table')) return notes;
  const advice = near === 0 ? ' Check that each position is [longitude, latitude].' : '';
  return [...notes, `Within range of the depots: ${near} of ${counted(all, 'zone')}.${advice}`];
}
