import { isDeepStrictEqual } from 'node:util';
import { loadDrone } from '../../../internal/drones/services/drone/flight-records.ts';
import type { System } from '../system.ts';
import { type Invariant, Violation } from './invariant.ts';

const slotsIn = (system: System) =>
  system.rows(
    'drone',
    `SELECT id, drone_id AS droneId, delivery_id AS deliveryId, from_second AS "from", to_second AS "to"
     FROM slots ORDER BY drone_id, from_second`,
  );

const NEEDS_A_DRONE = ['scheduled', 'headedToPickup', 'headedToDropoff'];

/**
 * No two reservations overlap, and memory agrees with the store. Each live delivery has one reservation, or else waits
 * for a grounded drone.
 */
export const reservations: Invariant = {
  always(system) {
    const slots = slotsIn(system);
    for (const [i, slot] of slots.entries()) {
      const before = slots[i - 1];
      if (before?.droneId === slot.droneId && before.to > slot.from)
        throw new Violation('overlaps another', slot.deliveryId);
    }
    const { host, db } = system.process('drone');
    if (!host) return;
    for (const { id: droneId } of system.fleet.drones) {
      const inMemory = system.droneCalls.find.handle({ droneId, after: 0, limit: 100 }, db);
      const stored = slots.filter((slot) => slot.droneId === droneId && slot.deliveryId !== '');
      const seen = inMemory.reservations.map(({ from, to }) => [Date.parse(from) / 1000, Date.parse(to) / 1000]);
      if (
        inMemory.reservationCount !== stored.length ||
        !isDeepStrictEqual(
          seen,
          stored.map(({ from, to }) => [from, to]),
        )
      ) {
        throw new Violation(`the calendar of ${droneId} in memory differs from the store`);
      }
    }
  },

  atRest(system) {
    const { sagas } = system;
    const { db } = system.process('drone');
    const held = slotsIn(system).filter(({ id, droneId }) => {
      const { flight } = loadDrone(db, droneId);
      return !flight || flight.slot.id !== id || (flight.stage !== 'return' && flight.stage !== 'turnAround');
    });
    for (const { deliveryId } of held) {
      if (!sagas.has(deliveryId)) throw new Violation('is unknown, and holds a reservation', deliveryId);
    }
    const waiting = system.rows('drone', 'SELECT delivery_id AS id FROM waiting').map(({ id }) => id);
    if (waiting.length > 0 && !system.fleet.drones.some(({ id }) => loadDrone(db, id).grounded)) {
      throw new Violation('waits, although no drone is grounded', waiting[0]);
    }
    for (const [id, { delivery }] of sagas) {
      const isLive = NEEDS_A_DRONE.includes(delivery.status);
      if (waiting.includes(id) !== (delivery.status === 'pending' && delivery.waitingUntil !== undefined)) {
        throw new Violation(`is ${delivery.status}, and is wrong about whether it waits for a drone`, id);
      }
      const drones = held.filter(({ deliveryId }) => deliveryId === id).map(({ droneId }) => droneId);
      if (!isDeepStrictEqual(drones, isLive ? [delivery.droneId] : [])) {
        throw new Violation(`is ${delivery.status}, with reservations on [${drones}]`, id);
      }
    }
  },

  atEnd(system) {
    const [slot] = slotsIn(system);
    if (slot) throw new Violation(`${slot.droneId} still has a reservation`);
    const [waiting] = system.rows('drone', 'SELECT delivery_id AS id FROM waiting');
    if (waiting) throw new Violation('still waits for a drone', waiting.id);
  },
};
