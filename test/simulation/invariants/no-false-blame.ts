import { loadDrone } from '../../../internal/drones/services/drone/flight-records.ts';
import { type Invariant, Violation } from './invariant.ts';

/** A drone that kept reporting is never taken for lost, whatever happens to the broker or the services. */
export const noFalseBlame: Invariant = {
  always(system) {
    if (system.dronesFellSilent || system.world.faults.history.includes('disconnect')) return;
    for (const { id } of system.fleet.drones) {
      const { grounded = '' } = loadDrone(system.process('drone').db, id);
      if (/silent|overdue/.test(grounded))
        throw new Violation(`${id} did nothing wrong, and is grounded as ${grounded}`);
    }
  },
};
