// A file that lacks a zone has more often forgotten it than lifted it, and drones would then fly through it.
import { counted } from '../../platform/index.ts';
import { some } from '../services/drone/fleet/change-summary.ts';
import type { Fleet } from '../services/drone/fleet/fleet.ts';
import type { Zone } from '../services/drone/fleet/zones.ts';

const shapeOf = ({ geometry }: Zone) => JSON.stringify(geometry);

/** The number that stands in for a name says nothing about which zone it is. */
const nameOf = ({ properties: { name } }: Zone) => (/^zone \d+$/.test(name) ? undefined : name);

/** Like "2 no-fly zones (Park, Stadium)", if any go. A zone stays if it keeps its shape, or its name with a new shape. */
export function removedZones(before: Fleet, after: Fleet): string | undefined {
  const [old, next] = [before.zones?.features ?? [], after.zones?.features ?? []];
  const withShapesNotIn = (zones: Zone[], others: Zone[]) => {
    const shapes = new Set(others.map(shapeOf));
    return zones.filter((zone) => !shapes.has(shapeOf(zone)));
  };
  const redrawn = new Map<string | undefined, number>();
  for (const name of withShapesNotIn(next, old).map(nameOf)) if (name) redrawn.set(name, (redrawn.get(name) ?? 0) + 1);
  const names = withShapesNotIn(old, next).flatMap((zone) => {
    const left = redrawn.get(nameOf(zone)) ?? 0;
    redrawn.set(nameOf(zone), left - 1);
    return left > 0 ? [] : zone.properties.name;
  });
  return names.length > 0 ? `${counted(names.length, 'no-fly zone')} (${some(names)})` : undefined;
}
