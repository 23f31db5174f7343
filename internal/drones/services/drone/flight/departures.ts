import { type Flight, jobOf, loadDrone, updateDrone } from '../flight-records.ts';
import { forecast } from '../forecast.ts';
import { jobIn } from '../records.ts';
import { DroneTimer } from '../scheduling/effects.ts';
import * as refusals from '../scheduling/refusals.ts';
import { type Drone, turnaroundMs } from '../scheduling/roster.ts';
import { allowForDelay, setMissionTimer } from '../scheduling/slots.ts';
import { isOverdue, missionFor } from './missions.ts';
import type { FlightContext, Parts } from './parts.ts';
import { PassOvers } from './pass-overs.ts';
import { noteProgress } from './progress.ts';

/** How long a drone may take to report `ready`. */
const READY_TIMEOUT_MS = 45_000;
/** A drone that is not ready, and that no other can replace, is asked again after this long. */
const DECLINED_MS = 30_000;
const REPEAT_MS = 10_000;
const MAX_BACK_OFF_MS = 30 * 60_000;

/** Takes a mission from when it is due until its drone takes off, or until it moves to another drone. */
export class Departures {
  readonly #parts: Parts;
  readonly #passOvers: PassOvers;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#passOvers = new PassOvers(parts);
  }

  /** Offers the drone its next mission, if that is due. */
  offer(context: FlightContext, drone: Drone): void {
    const { db, now } = context;
    const [slot] = drone.calendar.slots;
    const job = slot && slot.from * 1000 <= now ? jobIn(db, slot) : undefined;
    if (!job) {
      setMissionTimer(context, drone);
      return;
    }
    const route = this.#parts.assignments.routeFor(context, drone, job);
    if (!route) return;
    const flight: Flight = {
      stage: 'prepare',
      mission: missionFor(drone, job.plan, route),
      slot: job.slot,
      since: now,
    };
    updateDrone(db, drone.id, { flight });
    this.check(context, drone, flight);
  }

  /** Looks at a mission that its drone has not yet taken up. */
  check(context: FlightContext, drone: Drone, flight: Flight): void {
    const { db, now, listeningSince } = context;
    const { link, assignments, droneSilence } = this.#parts;
    const job = jobOf(db, flight);
    if (isOverdue(flight, context) || assignments.hasLapsed(job, now)) {
      assignments.abandon(context, job, refusals.notFlown(drone.id));
      return;
    }
    const firstLinkedAt = this.#passOvers.firstLinkedAt(db);
    if (firstLinkedAt === undefined) {
      this.#awaitFirstDrone(context, drone, flight);
      return;
    }
    const since = Math.max(flight.since, listeningSince, firstLinkedAt);
    const heard = link.lastHeard(drone.id) ?? 0;
    const { linked, passedOver } = loadDrone(db, drone.id);
    const dueAt = Math.min(
      since + READY_TIMEOUT_MS,
      linked ? Math.max(since, heard) + droneSilence : Number.POSITIVE_INFINITY,
    );
    const isDeclined = flight.declinedUntil !== undefined;
    if (now >= dueAt || isDeclined || passedOver) {
      const why = isDeclined ? 'notReady' : heard > since ? 'slow' : 'silent';
      if (this.#passOvers.replace(context, drone, job, why)) return;
    }
    const asked = { ...flight, declinedUntil: now < (flight.declinedUntil ?? 0) ? flight.declinedUntil : undefined };
    if (isDeclined) updateDrone(db, drone.id, { flight: asked });
    link.sendOrders(context, drone.id);
    context.setTimer(DroneTimer, drone.id, Math.min(now + REPEAT_MS, dueAt > now ? dueAt : Number.POSITIVE_INFINITY));
    noteProgress(this.#parts, context, drone, asked);
  }

  /** The drone has made a report, which unless it says `notReady` shows that it can be given missions. */
  noteReport(context: FlightContext, drone: Drone, isReady: boolean): void {
    const { db } = context;
    this.#passOvers.noteReport(context, drone, isReady);
    const { flight } = loadDrone(db, drone.id);
    if (isReady && flight?.declinedUntil !== undefined) {
      updateDrone(db, drone.id, { flight: { ...flight, declinedUntil: undefined } });
    }
  }

  /** The drone reports `notReady`, for the mission that it has been offered or for any. */
  decline(context: FlightContext, drone: Drone): void {
    const { flight } = loadDrone(context.db, drone.id);
    if (flight?.stage !== 'prepare') this.#passOvers.passOver(context, drone);
    else if (flight.declinedUntil === undefined) {
      this.check(context, drone, { ...flight, declinedUntil: context.now + DECLINED_MS });
    }
  }

  /**
   * The flight that takes off now, or undefined if it no longer may. A drone that is slow to get ready has its route
   * checked again, as a place may have closed or a zone begun.
   */
  takeOff(context: FlightContext, drone: Drone, flight: Flight): Flight | undefined {
    const { db, now } = context;
    const airborne: Flight = { ...flight, stage: 'flyToPickup', since: now, stageSince: now };
    if (now - flight.since <= REPEAT_MS) return airborne;
    const job = jobOf(db, flight);
    const route = this.#parts.assignments.routeFor(context, drone, job);
    return route && { ...airborne, mission: missionFor(drone, job.plan, route) };
  }

  /** No drone has ever reported, so the orders are repeated ever less often: a drone asks for them when it connects. */
  #awaitFirstDrone(context: FlightContext, drone: Drone, flight: Flight): void {
    const nextCheck = context.now + Math.min(MAX_BACK_OFF_MS, 30_000 + 2 * (context.now - flight.since));
    this.#parts.link.sendOrders(context, drone.id);
    context.setTimer(DroneTimer, drone.id, nextCheck);
    // It may stand still until the next check, which counts only once it is behind.
    const leavesAt = context.now > flight.since ? nextCheck : context.now;
    const { homeAt } = forecast(flight, undefined, leavesAt);
    allowForDelay(context, drone, homeAt + turnaroundMs(drone.model));
  }
}
