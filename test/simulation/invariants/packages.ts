import { type Invariant, Violation } from './invariant.ts';

/** A completed delivery leaves its package on record, and a failed or cancelled one does not. */
export const packages: Invariant = {
  atEnd(system) {
    const standing = system
      .rows('package', 'SELECT delivery_id AS id FROM uses WHERE NOT withdrawn')
      .map(({ id }) => id);
    for (const [id, { delivery }] of system.sagas) {
      if (standing.includes(id) === (delivery.status === 'completed')) continue;
      throw new Violation(
        `is ${delivery.status}, and its package is ${standing.includes(id) ? 'still' : 'not'} on record`,
        id,
      );
    }
  },
};
