// What the service stores about each drone and its flight.
import type { Plan, Position } from '../../../../streams/delivery/booking.ts';
import type { Mission, Orders } from '../../../../streams/delivery/drone-link.ts';
import type { Db, Reader } from '../../../runtime/index.ts';
import { straightLegs } from './legs.ts';
import { type Booked, jobIn, type Slot } from './records.ts';

/** A mission from when it is due until the drone is ready again. It holds its slot throughout, even if recalled. */
export interface Flight {
  stage: Exclude<Orders['action'], 'standBy'> | 'turnAround';
  mission: Mission;
  slot: Slot;
  /** When it was offered; from take-off on, when it took off; in the turnaround, when it landed. */
  since: number;
  /** When its stage began, from take-off on. */
  stageSince?: number;
  /** The drone has reported `notReady`, and is not asked again before this time. */
  declinedUntil?: number | undefined;
  /** The deadline that it has announced it will miss. */
  misses?: string;
  /** The delivery that has failed while the drone had its package, or may have. */
  aboard?: Plan | undefined;
  /** It was ordered to bring its package back, and had not itself asked to. */
  isTurnedBack?: boolean;
  /** From take-off to landing, once a leg has been planned anew. Until then, it is the length of the mission's legs. */
  totalKm?: number;
  /** What is wrong with its way home, if no lawful one is left. */
  hazard?: string | undefined;
}

/** It has been told to pick up, and has not yet turned for home. */
export const isCleared = ({ stage }: Flight): boolean => stage === 'pickUp' || stage === 'flyToDropOff';

export interface DroneState {
  /** Why it is out of service. */
  grounded?: string | undefined;
  /** It has reported at least once. */
  linked?: boolean;
  position?: Position | undefined;
  flight?: Flight | undefined;
  /** It has not taken up a mission, and gets bookings only if no other drone can serve them, until it reports. */
  passedOver?: boolean | undefined;
  /** The deliveries that it has lately not taken up although it was in contact. */
  missed?: { deliveryId: string; at: number }[];
  /** The flight on which it was given up as lost. If it is heard again, it is told the way home. */
  lost?: Flight | undefined;
  /** The delivery whose flight ended in an abort or a silence, until the drone is restored. */
  interrupted?: string | undefined;
}

export function loadDrone(db: Reader, droneId: string): DroneState {
  const state = JSON.parse(db.get<{ state: string }>('SELECT state FROM drones WHERE id = ?', droneId)?.state ?? '{}');
  // Earlier versions flew straight legs, with no time on the ground.
  const mission = state.flight?.mission;
  if (mission && !mission.waypoints) {
    Object.assign(mission, { waypoints: straightLegs(mission), pickupMinutes: 0, dropOffMinutes: 0 });
  }
  return state;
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

export const lostDrones = (db: Reader): string[] =>
  db.all<{ id: string }>("SELECT id FROM drones WHERE state -> 'lost' NOT NULL").map(({ id }) => id);

/** Undefined until the job's mission is due. */
export function flightOf(db: Reader, job: Booked): Flight | undefined {
  const { flight } = loadDrone(db, job.plan.droneId);
  return flight?.slot.id === job.slot.id ? flight : undefined;
}

/** The job of a flight that has not yet turned for home. */
export function jobOf(db: Reader, flight: Flight): Booked {
  const job = jobIn(db, flight.slot);
  if (!job) throw new Error(`mission ${flight.mission.id} has no booking`);
  return job;
}
