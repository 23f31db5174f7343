import { match } from 'ts-pattern';
import type { Failure, Plan } from '../../../../../streams/delivery/booking.ts';
import type { Report } from '../../../../../streams/delivery/drone-link.ts';
import {
  DroneArrived,
  DroneDeparted,
  PackageDroppedOff,
  PackagePickedUp,
} from '../../../../../streams/delivery/index.ts';
import { homeward, onward, review } from '../detours.ts';
import { type Flight, flightOf, jobOf, loadDrone, updateDrone } from '../flight-records.ts';
import { loadJob, saveJob } from '../records.ts';
import { type CalendarContext, DroneTimer, type PlanningContext } from '../scheduling/effects.ts';
import * as refusals from '../scheduling/refusals.ts';
import { type Drone, turnaroundMs } from '../scheduling/roster.ts';
import { hold, release } from '../scheduling/slots.ts';
import type { Departures } from './departures.ts';
import type { Losses } from './losses.ts';
import { isStale } from './missions.ts';
import type { FlightContext, Parts } from './parts.ts';
import { noteProgress } from './progress.ts';
import type { Strays } from './strays.ts';
import { tracking } from './tracking.ts';

export const FLIGHT_EVENTS = [DroneDeparted, DroneArrived, PackagePickedUp, PackageDroppedOff];
type FlightEvent = (typeof FLIGHT_EVENTS)[number];
type ReportContext = FlightContext & CalendarContext<FlightEvent>;

/** Takes a flight from one stage to the next, on the drone's reports and on the clearance to pick up. */
export class Flights {
  readonly #parts: Parts;
  readonly #departures: Departures;
  readonly #losses: Losses;
  readonly #strays: Strays;

  constructor(parts: Parts, departures: Departures, losses: Losses, strays: Strays) {
    this.#strays = strays;
    this.#parts = parts;
    this.#departures = departures;
    this.#losses = losses;
  }

  /** A report that is repeated, or is about an earlier mission, changes nothing. */
  report(context: ReportContext, drone: Drone, report: Report): void {
    const { missionId, event, position, reason } = report;
    this.#parts.link.recordContact(drone.id, context.now, position);
    this.#strays.check(context, drone, report);
    this.#losses.endRadioGap(context, drone);
    this.#departures.noteReport(context, drone, event !== 'notReady');
    const { lost, flight = lost } = loadDrone(context.db, drone.id);
    const isCurrent = flight?.mission.id === missionId;
    // Any other event means nothing without its mission.
    const needsNoMission = event === undefined || event === 'aborted' || event === 'notReady';
    if (missionId ? !isCurrent : !needsNoMission) return;
    if (event === 'aborted') this.#losses.abort(context, drone, reason);
    else if (event === 'notReady') this.#departures.decline(context, drone);
    else if (lost && flight === lost) this.#losses.hearAgain(context, drone, lost, event);
    else if (flight) this.#follow(context, drone, flight, report);
  }

  /** Moves the flight from `wait` to `pickUp`, if the clearance is for its assignment and its way is still open. */
  readonly clear = (
    { deliveryId, assignment }: Pick<Plan, 'deliveryId' | 'assignment'>,
    context: PlanningContext,
  ): void => {
    const { db, now } = context;
    const job = loadJob(db, deliveryId);
    if (job?.state !== 'booked' || job.plan.assignment !== assignment) return;
    const flight = flightOf(db, job);
    if (flight?.stage !== 'wait' || isStale(flight, job.plan, now)) return;
    const { link, assignments } = this.#parts;
    if (!assignments.review(context, job.plan.droneId)) return;
    updateDrone(db, job.plan.droneId, { flight: { ...flight, stage: 'pickUp', stageSince: now } });
    link.sendOrders(context, job.plan.droneId);
  };

  /** Each stage ends with its own reports, and ignores the others. */
  #follow(context: ReportContext, drone: Drone, flight: Flight, { event, position, reason }: Report): void {
    const { now } = context;
    const situation = () => this.#parts.link.situation(context, drone.id, flight);
    const advance = (next: Flight | undefined, emitted: FlightEvent) =>
      next && this.#advance(context, drone, next, emitted);
    const missPickup = () => event === 'pickupFailed' && this.#fail(context, flight, refusals.pickupFailed(reason));
    match(flight.stage)
      .with(
        'prepare',
        () => event === 'ready' && advance(this.#departures.takeOff(context, drone, flight), DroneDeparted),
      )
      .with('flyToPickup', () =>
        event === 'arrived' ? advance({ ...flight, stage: 'wait', stageSince: now }, DroneArrived) : missPickup(),
      )
      .with('wait', missPickup)
      .with('pickUp', () => (event === 'pickedUp' ? this.#leavePickup(context, drone, flight) : missPickup()))
      .with('flyToDropOff', () => {
        if (event === 'droppedOff')
          advance(homeward(flight, { ...situation(), position: undefined }), PackageDroppedOff);
        if (event === 'dropOffFailed') this.#bringBack(context, drone, flight, reason);
        // The drone may have flown on since the position from which it was rerouted.
        if (!event && position && flight.mission.reroutes) {
          updateDrone(context.db, drone.id, { flight: onward(flight, situation()) });
        }
      })
      .with('return', () => {
        if (event === 'returned') this.#land(context, drone, flight);
        else if (event === 'droppedOff' && flight.isTurnedBack) this.#dropOffAfterAll(context, drone, flight);
        // The drone may have flown on since the position from which its way home was planned.
        else if (position && event !== 'droppedOff') this.#reroute(context, drone, flight);
      })
      .with('turnAround', () => {}) // It ends with the timer.
      .exhaustive();
  }

  #advance(context: ReportContext, drone: Drone, flight: Flight, event: FlightEvent): void {
    const { db, now, emit } = context;
    const job = jobOf(context.db, flight);
    const { position, ...times } = tracking(flight, job.plan, this.#parts.link.position(db, drone.id), now);
    updateDrone(db, drone.id, { flight, position });
    const plan = { ...job.plan, ...times };
    const delivered = flight.stage === 'return';
    saveJob(db, plan.deliveryId, delivered ? { state: 'over', answered: job.answered } : { ...job, plan });
    // A report has no id, but each stage of a mission comes once, so the mission gives the event a stable id.
    emit(event, { ...plan, position }, { identity: flight.mission.id });
    noteProgress(this.#parts, context, drone, flight);
  }

  /** Fails the delivery and calls the drone home. The drone is not at fault, and stays in service. */
  #fail(context: ReportContext, flight: Flight, failure: Failure): void {
    this.#parts.assignments.abandon(context, jobOf(context.db, flight), failure);
  }

  /** A zone may have begun while the drone was on the ground. */
  #leavePickup(context: ReportContext, drone: Drone, before: Flight): void {
    const flight: Flight = { ...before, stage: 'flyToDropOff', stageSince: context.now };
    const verdict = review(flight, { ...this.#parts.link.situation(context, drone.id, flight), position: undefined });
    this.#advance(context, drone, verdict.kind === 'rerouted' ? verdict.flight : flight, PackagePickedUp);
    if (verdict.kind === 'bringsBack') this.#bringBack(context, drone, verdict.flight, verdict.why);
  }

  #bringBack(context: ReportContext, drone: Drone, flight: Flight, reason: string | undefined): void {
    this.#parts.assignments.bringBack(context, jobOf(context.db, flight), flight, refusals.broughtBack(drone, reason));
  }

  /** The drone left the package before the order to bring it back had reached it. */
  #dropOffAfterAll(context: ReportContext, drone: Drone, flight: Flight): void {
    this.#losses.noteDropOff(context, drone, flight);
    updateDrone(context.db, drone.id, { flight: { ...flight, aboard: undefined } });
  }

  #reroute(context: ReportContext, drone: Drone, flight: Flight): void {
    updateDrone(context.db, drone.id, { flight: this.#parts.link.homeward(context, drone.id, flight) });
  }

  /** Frees what is left of the slot after the turnaround. */
  #land(context: ReportContext, drone: Drone, flight: Flight): void {
    const readyAt = context.now + turnaroundMs(drone.model);
    const { from, to } = flight.slot;
    release(context, drone, flight.slot);
    const slot = hold(context, drone, '', from, Math.max(from + 1, Math.min(to, Math.ceil(readyAt / 1000))));
    const position = this.#parts.link.position(context.db, drone.id);
    const landed: Flight = {
      ...flight,
      stage: 'turnAround',
      slot,
      since: context.now,
      aboard: undefined,
      hazard: undefined,
    };
    updateDrone(context.db, drone.id, { flight: landed, position });
    context.setTimer(DroneTimer, drone.id, readyAt);
    noteProgress(this.#parts, context, drone, landed);
  }
}
