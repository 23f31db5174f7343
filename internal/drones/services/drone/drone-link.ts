import type { Position } from '../../../../streams/delivery/booking.ts';
import { droneSubject, type Orders } from '../../../../streams/delivery/drone-link.ts';
import type { Point } from '../../../../streams/delivery/place.ts';
import type { Context, Reader } from '../../../runtime/index.ts';
import { loadDrone } from './flight-records.ts';

/**
 * Sends drones their orders, and keeps each drone's last contact and position in memory. Positions arrive too often to
 * store each one, so the flight monitor saves the latest periodically.
 */
export class DroneLink {
  readonly #contacts = new Map<string, { at: number; position: Position | undefined }>();

  recordContact(droneId: string, at: number, point: Point | undefined): void {
    const position = point ? { ...point, time: new Date(at).toISOString() } : this.#contacts.get(droneId)?.position;
    this.#contacts.set(droneId, { at, position });
  }

  lastHeard(droneId: string): number | undefined {
    return this.#contacts.get(droneId)?.at;
  }

  position(db: Reader, droneId: string): Position | undefined {
    return this.#contacts.get(droneId)?.position ?? loadDrone(db, droneId).position;
  }

  orders(db: Reader, droneId: string): Orders {
    const { flight } = loadDrone(db, droneId);
    const position = this.position(db, droneId) ?? null;
    if (!flight || flight.stage === 'turnAround') return { droneId, action: 'standBy', mission: null, position };
    return { droneId, action: flight.stage, mission: flight.mission, position };
  }

  sendOrders({ db, notify }: Context<never, never>, droneId: string): void {
    notify(droneSubject(droneId, 'orders'), this.orders(db, droneId));
  }
}
