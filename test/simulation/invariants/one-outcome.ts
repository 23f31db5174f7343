import {
  DeliveryCancelled,
  DeliveryCompleted,
  DeliveryFailed,
  DeliveryScheduled,
} from '../../../streams/delivery/index.ts';
import { type Invariant, Violation } from './invariant.ts';

/** Each accepted request is stored once, is scheduled at most once, and ends in the one outcome that its status shows. */
export const oneOutcome: Invariant = {
  atEnd(system) {
    const { accepted, sagas, erased } = system;
    const stored = system.rows('ingestion', 'SELECT id FROM requests').length + erased.length;
    if (stored !== accepted.size) throw new Violation(`${accepted.size} requests were accepted, and ${stored} stored`);
    for (const id of accepted.values()) {
      const outcomes = system.eventsAbout(id, DeliveryCompleted, DeliveryCancelled, DeliveryFailed);
      const status = sagas.get(id)?.delivery.status ?? 'unknown';
      if (outcomes.length !== 1 || !(erased.includes(id) || outcomes[0]?.type === `delivery.${status}`)) {
        throw new Violation(`is ${status}, with the outcomes [${outcomes.map(({ type }) => type)}]`, id);
      }
      if (system.eventsAbout(id, DeliveryScheduled).length > 1) throw new Violation('was scheduled twice', id);
    }
  },
};
