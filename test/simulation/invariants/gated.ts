import {
  DeliveryApproved,
  DeliveryRequested,
  DeliveryVetoed,
  DroneAssigned,
  RescheduleRequested,
} from '../../../streams/delivery/index.ts';
import type { System } from '../system.ts';
import { type Invariant, Violation } from './invariant.ts';

export const isVetoed = ({ world }: System, { id, type }: { id: string; type: string }): boolean =>
  world.record.events.some((event) => event.type === DeliveryVetoed.type && event.answers === `${type} ${id}`);

/** With a gate, no drone is reserved before its approval, and no plan includes a change that it has vetoed. */
export const gated: Invariant = {
  atEnd(system) {
    if (!system.hasGate) return;
    for (const id of system.sagas.keys()) {
      const events = system.eventsAbout(id, DeliveryApproved, DroneAssigned);
      const approvedAt = events.findIndex(({ answers }) => answers?.startsWith(DeliveryRequested.type));
      const plans = system.eventsAbout(id, DroneAssigned);
      if (plans[0] && !(approvedAt >= 0 && approvedAt < events.indexOf(plans[0]))) {
        throw new Violation('got a drone before its gate had approved', id);
      }
      for (const request of system.eventsAbout(id, RescheduleRequested).filter((it) => isVetoed(system, it))) {
        const { revision } = (request.data as any).changes.at(-1);
        if (plans.some(({ data }: any) => data.revision === revision))
          throw new Violation('has a change that was vetoed', id);
      }
    }
  },
};
