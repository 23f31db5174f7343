import { ConfirmationReceived, PackageDroppedOff, PackagePickedUp } from '../../../streams/delivery/index.ts';
import type { EventType } from '../../../streams/event.ts';
import { type Invariant, Violation } from './invariant.ts';

/** The outcome agrees with what became of the package. Above all, none is both cancelled and picked up. */
export const trueOutcome: Invariant = {
  atEnd(system) {
    for (const [id, { delivery }] of system.sagas) {
      const times = (event: EventType) => system.eventsAbout(id, event).length;
      const outcome = delivery.failure?.code ?? delivery.status;
      const possible = times(PackageDroppedOff)
        ? delivery.confirmationRequired === 'None'
          ? ['completed']
          : ['not_confirmed', times(ConfirmationReceived) && 'completed']
        : ['recovery_needed'];
      if (times(PackagePickedUp) > 1) throw new Violation('was picked up twice', id);
      if (times(PackagePickedUp) ? !possible.includes(outcome) : ['completed', 'not_confirmed'].includes(outcome)) {
        throw new Violation(`ended as ${outcome}, and was ${times(PackagePickedUp) ? '' : 'not '}picked up`, id);
      }
    }
  },
};
