import { ConfirmationReceived, PackageDroppedOff, PackagePickedUp } from '../../../streams/delivery/index.ts';
import type { EventType } from '../../../streams/event.ts';
import { type Invariant, Violation } from './invariant.ts';

/** The outcome agrees with what became of the package. Above all, none is both cancelled and picked up. */
export const trueOutcome: Invariant = {
  atEnd(system) {
    for (const [id, { delivery }] of system.sagas) {
      const times = (event: EventType) => system.eventsAbout(id, event).length;
      const outcome = delivery.failure?.code ?? delivery.status;
      if (times(PackagePickedUp) > 1) throw new Violation('was picked up twice', id);
      // A drone that was given up may report its drop-off afterwards.
      if (outcome === 'recovery_needed' && times(PackageDroppedOff) && delivery.resolution) continue;
      const possible = times(PackageDroppedOff)
        ? delivery.confirmationRequired === 'None'
          ? ['completed']
          : ['not_confirmed', times(ConfirmationReceived) && 'completed']
        : ['recovery_needed', 'dropoff_failed'];
      if (
        times(PackagePickedUp)
          ? !possible.includes(outcome)
          : ['completed', 'not_confirmed', 'dropoff_failed'].includes(outcome)
      ) {
        throw new Violation(`ended as ${outcome}, and was ${times(PackagePickedUp) ? '' : 'not '}picked up`, id);
      }
    }
  },
};
