// What an import tells the operator.
import { counted } from '../../platform/index.ts';
import { zonesInReach } from '../services/drone/fleet/airspace/reach.ts';
import type { Fleet } from '../services/drone/fleet/fleet.ts';
import type { Impact } from '../services/drone/scheduling/impact.ts';
import type { Source } from './sources.ts';

const IN_FLIGHT = { recalled: 'turns back', rerouted: 'flies on', bringsBack: 'takes the package to its depot' };

export const describeImpact = ({ moved, waiting, failed, flights = [] }: Impact): string[] => [
  `Bookings: ${moved.length} moved, ${waiting.length} waiting for a drone, ${failed.length} failed.`,
  ...moved.map(
    ({ deliveryId, droneId, pickupETA }) => `  moved    ${deliveryId}  drone ${droneId}, pickup ${pickupETA}`,
  ),
  ...waiting.map(({ deliveryId, until }) => `  waiting  ${deliveryId}  until ${until}`),
  ...failed.map(({ deliveryId, failure }) => `  failed   ${deliveryId}  ${failure.code}: ${failure.message}`),
  ...flights.map(
    ({ deliveryId, droneId, change, hazard }) =>
      `  in flight ${deliveryId}  drone ${droneId} ${IN_FLIGHT[change]}${hazard ? `, and has no lawful way home: ${hazard}` : ''}`,
  ),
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
