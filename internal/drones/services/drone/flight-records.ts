// What the service stores about each drone and its flight.
import type { Position } from '../../../../streams/delivery/booking.ts';
import type { Mission, Orders } from '../../../../streams/delivery/drone-link.ts';
import type { Db, Reader } from '../../../runtime/index.ts';
import type { Booked, Slot } from './records.ts';

/** A mission from when it is due until the drone is ready again. It holds its slot throughout, even if recalled. */
export interface Flight {
  stage: Exclude<Orders['action'], 'standBy'> | 'turnAround';
  mission: Mission;
  slot: Slot;
  /** When it was offered; from take-off on, when it took off; in the turnaround, when it landed. */
  since: number;
}

export interface DroneState {
  /** Why it is out of service. */
  grounded?: string | undefined;
  /** It has reported at least once. Only such a drone is grounded for silence. */
  linked?: boolean;
  position?: Position | undefined;
  flight?: Flight | undefined;
}

export function loadDrone(db: Reader, droneId: string): DroneState {
  return JSON.parse(db.get<{ state: string }>('SELECT state FROM drones WHERE id = ?', droneId)?.state ?? '{}');
}

export function updateDrone(db: Db, droneId: string, changes: DroneState): void {
  db.run(
    'INSERT OR REPLACE INTO drones VALUES (?, ?)',
    droneId,
    JSON.stringify({ ...loadDrone(db, droneId), ...changes }),
  );
}

export const dronesOnMissions = (db: Reader): string[] =>
  db.all<{ id: string }>("SELECT id FROM drones WHERE state -> 'flight' NOT NULL").map(({ id }) => id);

/** Undefined until the job's mission is due. */
export function flightOf(db: Reader, job: Booked): Flight | undefined {
  const { flight } = loadDrone(db, job.plan.droneId);
  return flight?.slot.id === job.slot.id ? flight : undefined;
}
