import { bookingIn } from '../../../../../streams/delivery/booking.ts';
import type { Report } from '../../../../../streams/delivery/drone-link.ts';
import { DroneRefused, PackageDroppedOff } from '../../../../../streams/delivery/index.ts';
import type { Point } from '../../../../../streams/delivery/place.ts';
import type { Context } from '../../../../runtime/index.ts';
import { RADIO_GAP } from '../fleet-health.ts';
import { type Flight, isCleared, loadDrone, updateDrone } from '../flight-records.ts';
import { jobIn } from '../records.ts';
import type { CalendarContext } from '../scheduling/effects.ts';
import * as refusals from '../scheduling/refusals.ts';
import type { Drone } from '../scheduling/roster.ts';
import type { FlightContext, Parts } from './parts.ts';

/** A drone with a package may be silent for this many times `droneSilence`. */
const SILENCES_UNTIL_LOST = 10;

/** Decides when a drone is lost, and brings home one that is heard again. */
export class Losses {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /**
   * Grounds a drone in the air that is silent, and says whether it is lost. One with a package keeps its orders for a
   * while, as it may only be out of radio range. Silence counts from `listeningSince`, so an outage grounds no drone.
   */
  checkSilence(context: FlightContext, drone: Drone, flight: Flight): boolean {
    const { db, now, listeningSince } = context;
    const { link, groundings, droneSilence } = this.#parts;
    const heard = Math.max(flight.since, listeningSince, link.lastHeard(drone.id) ?? 0);
    if (now - heard <= droneSilence) return false;
    const mayHavePackage = isCleared(flight) || flight.aboard !== undefined;
    if (!mayHavePackage || now - heard > SILENCES_UNTIL_LOST * droneSilence) {
      this.giveUp(context, drone, flight, 'it has gone silent');
      return true;
    }
    if (!loadDrone(db, drone.id).grounded) groundings.ground(context, drone, RADIO_GAP, { fault: false });
    return false;
  }

  /** Restores a drone that was grounded for a radio gap, if that is over. */
  endRadioGap(context: FlightContext, drone: Drone): void {
    const { link, groundings, droneSilence } = this.#parts;
    const isHeard = context.now - (link.lastHeard(drone.id) ?? 0) <= droneSilence;
    if (isHeard && loadDrone(context.db, drone.id).grounded === RADIO_GAP) groundings.restore(context, drone);
  }

  /** Ends the flight of a drone that may still be in the air. Its orders are to fly home. */
  giveUp(context: FlightContext, drone: Drone, flight: Flight, what: string): void {
    const { db } = context;
    const aboard = isCleared(flight) ? jobIn(db, flight.slot)?.plan : flight.aboard;
    const lost = { ...this.#parts.link.homeward(context, drone.id, flight), aboard };
    updateDrone(db, drone.id, { lost });
    this.#end(context, drone, what);
  }

  /** The drone itself says that it cannot go on, so it gets no orders. */
  abort(context: FlightContext, drone: Drone, reason: string | undefined): void {
    updateDrone(context.db, drone.id, { lost: undefined });
    this.#end(context, drone, `it aborted: ${reason ?? 'no reason given'}`);
  }

  /** A report about the flight on which the drone was given up. It stays grounded until an operator restores it. */
  hearAgain(
    context: FlightContext & CalendarContext<typeof PackageDroppedOff>,
    drone: Drone,
    lost: Flight,
    event: Report['event'],
  ): void {
    const { db } = context;
    const { link } = this.#parts;
    const { aboard } = lost;
    if (event === 'droppedOff') this.noteDropOff(context, drone, lost);
    const flown = { ...link.homeward(context, drone.id, lost), aboard: event === 'droppedOff' ? undefined : aboard };
    updateDrone(db, drone.id, { lost: event === 'returned' ? undefined : flown });
  }

  /** Announces the drop-off of a package whose delivery has already failed. */
  noteDropOff(
    { db, now, emit }: CalendarContext<typeof PackageDroppedOff>,
    drone: Drone,
    { aboard, mission }: Flight,
  ): void {
    const dropOff = { deliveryETA: new Date(now).toISOString(), position: this.#parts.link.position(db, drone.id) };
    if (aboard) emit(PackageDroppedOff, { ...aboard, ...dropOff }, { identity: mission.id });
  }

  /** A drone that was given up gets no regular orders, so its first position after a silence is answered with them. */
  hearPosition(context: Context<never, never>, droneId: string, position: Point | undefined): void {
    const { db, now } = context;
    const { link, droneSilence } = this.#parts;
    const wasSilent = now - (link.lastHeard(droneId) ?? 0) > droneSilence;
    link.recordContact(droneId, now, position);
    const lost = wasSilent && loadDrone(db, droneId).lost;
    if (!lost) return;
    updateDrone(db, droneId, { lost: link.homeward(context, droneId, lost) });
    link.sendOrders(context, droneId);
  }

  #end(context: FlightContext, drone: Drone, what: string): void {
    const { link, groundings } = this.#parts;
    const aboard = loadDrone(context.db, drone.id).flight?.aboard;
    groundings.declareLost(context, drone, what);
    if (!aboard) return;
    const whereabouts = { droneId: drone.id, position: link.position(context.db, drone.id) };
    context.emit(DroneRefused, {
      ...bookingIn(aboard),
      failure: refusals.recoveryNeeded(drone.id, what),
      ...whereabouts,
    });
  }
}
