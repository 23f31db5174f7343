import { PackageDroppedOff, PackageLost } from '../../../streams/delivery/index.ts';
import { type Invariant, Violation } from './invariant.ts';

/** A delivery shows no plan that will not happen, is `late` if it was, and has its lost package on the operator's list. */
export const trueEndings: Invariant = {
  atEnd(system) {
    const listed = system.rows('delivery', 'SELECT delivery_id AS id FROM lost_packages').map(({ id }) => id);
    for (const [id, { delivery }] of system.sagas) {
      const { status, failure, droneId, deliveryETA, deadline, packageLost = false, resolution } = delivery;
      const isDelivered = status === 'completed' || failure?.code === 'not_confirmed';
      const [dropOff] = system.eventsAbout(id, PackageDroppedOff);
      const wasLate = isDelivered && deadline !== null && Date.parse(dropOff.time) > Date.parse(deadline);
      const claims: [boolean, string][] = [
        [Boolean(droneId) === (status === 'completed' || packageLost), `the drone ${droneId}`],
        [Boolean(deliveryETA) === isDelivered, `the ETA ${deliveryETA}`],
        [Boolean(delivery.late) === wasLate, `late: ${delivery.late}`],
        [packageLost || failure?.code !== 'recovery_needed', 'no lost package'],
        [system.eventsAbout(id, PackageLost).length === Number(packageLost), 'a loss that is not announced once'],
        [listed.includes(id) === (packageLost && !resolution), 'the wrong entry in the list of lost packages'],
      ];
      for (const [holds, what] of claims) if (!holds) throw new Violation(`is ${status}, and has ${what}`, id);
    }
  },
};
