// Tells the operator, and other services, how much of the fleet is out of service.
import { DroneGrounded, DroneRestored } from '../../../../streams/delivery/index.ts';
import type { Context, Health, Reader } from '../../../runtime/index.ts';
import { loadDrone } from './flight-records.ts';

export const FLEET_EVENTS = [DroneGrounded, DroneRestored];
export type FleetEvent = (typeof FLEET_EVENTS)[number];

/** Why a drone is grounded for as long as it is silent with a package. It is restored when it is heard again. */
export const RADIO_GAP = 'it has gone silent with a package';

export const UNKNOWN_FLIGHT = 'its flight was ahead of the store, as after a restore from a backup';

const HAZARDS = "SELECT id, state ->> '$.flight.hazard' AS hazard FROM drones WHERE hazard NOT NULL";

interface Fleet {
  readonly drones: ReadonlyMap<string, unknown>;
}

function dronesWith(db: Reader, { drones }: Fleet, field: 'grounded' | 'passedOver') {
  const sql = 'SELECT id, state ->> ? AS value FROM drones WHERE value NOT NULL';
  return db.all<{ id: string; value: unknown }>(sql, field).filter(({ id }) => drones.has(id));
}

/** Emits that a drone has just been grounded or restored, as its stored state says. */
export function announce({ db, emit }: Context<FleetEvent, never>, fleet: Fleet, droneId: string): void {
  const reason = loadDrone(db, droneId).grounded;
  const counts = { grounded: dronesWith(db, fleet, 'grounded').length, drones: fleet.drones.size };
  emit(reason === undefined ? DroneRestored : DroneGrounded, { droneId, reason, ...counts });
}

export function fleetHealth(db: Reader, fleet: Fleet): Required<Health> {
  const [grounded, passedOver] = [dronesWith(db, fleet, 'grounded'), dronesWith(db, fleet, 'passedOver')];
  const { size } = fleet.drones;
  const attention = grounded.flatMap(({ id, value }) => {
    if (value === RADIO_GAP) return `Drone ${id} has gone silent, and may be carrying a package.`;
    if (value !== UNKNOWN_FLIGHT) return [];
    return `Drone ${id} was on a flight that the store does not have, and has been called home. Check it for a package, and restore it.`;
  });
  for (const { id, hazard } of db.all<{ id: string; hazard: string }>(HAZARDS)) {
    attention.unshift(`Drone ${id} has no lawful way home: ${hazard}. Have its pilot land it safely.`);
  }
  if (grounded.length > size / 2) {
    attention.unshift(
      `Most drones are grounded: ${grounded.length} of ${size}. GET /api/drones says why. ` +
        'Restore those that are fit to fly.',
    );
  }
  return {
    attention,
    gauges: [
      { name: 'drones', help: 'Drones in the fleet', value: size },
      { name: 'grounded_drones', help: 'Drones that are out of service', value: grounded.length },
      { name: 'passed_over_drones', help: 'Drones that have not taken up a mission', value: passedOver.length },
    ],
  };
}
