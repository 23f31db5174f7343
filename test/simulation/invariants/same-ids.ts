import type { Envelope } from '../../../streams/envelope.ts';
import { outboxIn } from '../../support/stores.ts';
import { type Invariant, Violation } from './invariant.ts';

const ONCE =
  /^delivery\.(package\.created|scheduled|completed|cancelled|failed|drone\.(departed|arrived|pickedup|droppedoff))$/;

const occasionOf = ({ type, subject, data }: Envelope<any>) => `${type} ${subject} ${data.assignment ?? ''}`;

/** What happens again after a restore has the id that it had before, and no two events share one. */
export const sameIds: Invariant = {
  always(system) {
    for (const { db } of system.world.processes.values()) {
      const ids = new Set<string>();
      const twin = outboxIn(db).find(({ id }) => ids.size === ids.add(id).size);
      if (twin) throw new Violation(`has two ${twin.type} with one id`, twin.key);
    }
  },

  atEnd({ world, undone }) {
    for (const before of undone) {
      const again = world.record.events.find((event) => occasionOf(event) === occasionOf(before));
      if (ONCE.test(before.type) && again && again.id !== before.id) {
        throw new Violation(`has its ${before.type} again under a new id`, before.subject);
      }
      const namesake = world.record.events.find(({ id }) => id === before.id);
      if (namesake && (namesake.type !== before.type || namesake.subject !== before.subject)) {
        throw new Violation(`has a ${namesake.type} with the id of another event`, namesake.subject);
      }
    }
  },
};
