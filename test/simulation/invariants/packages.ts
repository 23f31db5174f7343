import { type Invariant, Violation } from './invariant.ts';

const FLOWN = ['not_confirmed', 'dropoff_failed', 'recovery_needed'];

/** A delivery leaves its package on record if it was flown, and only then. */
export const packages: Invariant = {
  atEnd(system) {
    const standing = system
      .rows('package', 'SELECT delivery_id AS id FROM uses WHERE NOT withdrawn')
      .map(({ id }) => id);
    for (const [id, { delivery }] of system.sagas) {
      const flown = delivery.status === 'completed' || FLOWN.includes(delivery.failure?.code ?? '');
      if (standing.includes(id) === flown) continue;
      throw new Violation(
        `is ${delivery.status}, and its package is ${standing.includes(id) ? 'still' : 'not'} on record`,
        id,
      );
    }
  },
};
