import type { Position } from '../../../../streams/delivery/booking.ts';
import { droneSubject, type Orders } from '../../../../streams/delivery/drone-link.ts';
import type { Point } from '../../../../streams/delivery/place.ts';
import type { Context, Reader } from '../../../runtime/index.ts';
import { homeward, type Situation } from './detours.ts';
import { type Flight, loadDrone, updateDrone } from './flight-records.ts';

interface Roster {
  readonly airspace: Situation['airspace'];
  find(droneId: string): Pick<Situation, 'model'> | undefined;
}

type Moment = { db: Reader; now: number };

const UNKNOWN_RANGE = { rangeKm: Number.POSITIVE_INFINITY };

/**
 * Sends drones their orders, and keeps each drone's last contact and position in memory. Positions arrive too often to
 * store each one, so the flight monitor saves the latest periodically.
 */
export class DroneLink {
  readonly #roster: Roster;
  readonly #contacts = new Map<string, { at: number; position: Position | undefined }>();

  constructor(roster: Roster) {
    this.#roster = roster;
  }

  recordContact(droneId: string, at: number, point: Point | undefined): void {
    const position = point ? { ...point, time: new Date(at).toISOString() } : this.#contacts.get(droneId)?.position;
    this.#contacts.set(droneId, { at, position });
  }

  /** Call at each start: another copy of the service may have heard from the drones since this one did. */
  forgetContacts(): void {
    this.#contacts.clear();
  }

  lastHeard(droneId: string): number | undefined {
    return this.#contacts.get(droneId)?.at;
  }

  position(db: Reader, droneId: string): Position | undefined {
    return this.#contacts.get(droneId)?.position ?? loadDrone(db, droneId).position;
  }

  orders(db: Reader, droneId: string): Orders {
    const { lost, flight = lost } = loadDrone(db, droneId);
    const position = this.position(db, droneId) ?? null;
    if (!flight || flight.stage === 'turnAround' || flight.declinedUntil !== undefined) {
      return { droneId, action: 'standBy', mission: null, position };
    }
    return { droneId, action: flight.stage, mission: flight.mission, position };
  }

  sendOrders({ db, notify }: Context<never, never>, droneId: string): void {
    notify(droneSubject(droneId, 'orders'), this.orders(db, droneId));
  }

  /** With the drone's last position, if it has sent one in the flight's stage. */
  situation({ db, now }: Moment, droneId: string, flight: Flight): Situation {
    const { airspace } = this.#roster;
    // A drone that was lost may since have been removed.
    const model = this.#roster.find(droneId)?.model ?? UNKNOWN_RANGE;
    const seen = this.position(db, droneId);
    if (!seen || Date.parse(seen.time) < (flight.stageSince ?? flight.since)) {
      return { airspace, model, position: undefined, now };
    }
    const { time: _, ...position } = seen;
    return { airspace, model, position, now };
  }

  /** The flight with a way home from where the drone is. */
  homeward(moment: Moment, droneId: string, flight: Flight): Flight {
    return homeward(flight, this.situation(moment, droneId, flight));
  }

  /** Orders a drone that is in the air to fly home. For one that already does, it plans the way anew. */
  recall(context: Context<never, never>, droneId: string): void {
    const { flight } = loadDrone(context.db, droneId);
    if (!flight) return;
    updateDrone(context.db, droneId, { flight: this.homeward(context, droneId, flight) });
    this.sendOrders(context, droneId);
  }
}
