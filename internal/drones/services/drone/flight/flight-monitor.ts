import { match, P } from 'ts-pattern';
import { type Flight, loadDrone, updateDrone } from '../flight-records.ts';
import { durationOf, forecast } from '../forecast.ts';
import { jobIn } from '../records.ts';
import { DroneTimer } from '../scheduling/effects.ts';
import * as refusals from '../scheduling/refusals.ts';
import type { Drone } from '../scheduling/roster.ts';
import type { Departures } from './departures.ts';
import type { Losses } from './losses.ts';
import { isOverdue, isStale } from './missions.ts';
import type { FlightContext, Parts } from './parts.ts';
import { noteProgress } from './progress.ts';

/** Handles each drone's timer: a mission comes due, a turnaround ends, a drone is silent or late. */
export class FlightMonitor {
  readonly #parts: Parts;
  readonly #departures: Departures;
  readonly #losses: Losses;

  constructor(parts: Parts, departures: Departures, losses: Losses) {
    this.#parts = parts;
    this.#departures = departures;
    this.#losses = losses;
  }

  readonly check = (droneId: string, context: FlightContext): void => {
    const drone = this.#parts.roster.drone(droneId);
    this.#losses.endRadioGap(context, drone);
    const inTheAir = P.union('flyToPickup', 'wait', 'pickUp', 'flyToDropOff', 'return');
    match(loadDrone(context.db, droneId).flight)
      .with(undefined, () => this.#departures.offer(context, drone))
      .with({ stage: 'prepare' }, (flight) => this.#departures.check(context, drone, flight))
      .with({ stage: inTheAir }, (flight) => this.#checkFlight(context, drone, flight))
      .with({ stage: 'turnAround' }, (flight) => this.#parts.assignments.endFlight(context, drone, flight))
      .exhaustive();
  };

  #checkFlight(context: FlightContext, drone: Drone, flight: Flight): void {
    const { db, now } = context;
    const { assignments } = this.#parts;
    if (this.#losses.checkSilence(context, drone, flight)) return;
    const uncleared = flight.stage === 'flyToPickup' || flight.stage === 'wait' ? jobIn(db, flight.slot) : undefined;
    if (uncleared && isStale(flight, uncleared.plan, now)) {
      assignments.abandon(context, uncleared, refusals.notFlown(drone.id));
    } else if (uncleared && flight.stage === 'wait' && isOverdue(flight, context)) {
      // A drone that has waited this long for clearance is not at fault. It gets time to come home, and another tries.
      updateDrone(db, drone.id, { flight: { ...flight, since: now } });
      assignments.reassign(context, uncleared, { fault: true });
    } else if (isOverdue(flight, context)) {
      this.#losses.giveUp(context, drone, flight, 'it is long overdue');
      return;
    } else if (this.#needsReview(context, drone, flight)) assignments.review(context, drone.id);
    this.#repeatOrders(context, drone);
  }

  /**
   * A late flight may meet a zone that its plan did not, and one with a hazard may have reached a lawful way. Of a silent
   * drone, it is not known where it is.
   */
  #needsReview({ db, now }: FlightContext, drone: Drone, flight: Flight): boolean {
    const { link, roster, droneSilence } = this.#parts;
    if (roster.airspace.isEmpty || now - (link.lastHeard(drone.id) ?? 0) > droneSilence) return false;
    if (flight.hazard) return true;
    return forecast(flight, link.position(db, drone.id), now).homeAt > flight.since + durationOf(flight) + 1000;
  }

  /** Orders can be lost, so they are repeated. */
  #repeatOrders(context: FlightContext, drone: Drone): void {
    const { db, now } = context;
    const { link, droneSilence } = this.#parts;
    updateDrone(db, drone.id, { position: link.position(db, drone.id) });
    link.sendOrders(context, drone.id);
    context.setTimer(DroneTimer, drone.id, now + Math.min(droneSilence / 3, 10_000));
    const { flight } = loadDrone(db, drone.id);
    if (flight) noteProgress(this.#parts, context, drone, flight);
  }
}
