import type { Failure } from '../../../../../streams/delivery/booking.ts';
import type { DroneRefused } from '../../../../../streams/delivery/index.ts';
import type { Flight } from '../flight-records.ts';
import type { Accepted, Booked } from '../records.ts';
import { CREDIT } from './budget.ts';
import { routeFor, runsUntil } from './delays.ts';
import type { CalendarContext, PlanningContext } from './effects.ts';
import type { Impact } from './impact.ts';
import { reviewFlights } from './in-the-air.ts';
import type { Choice, Planner } from './planner.ts';
import { hasLapsed } from './request.ts';
import type { Drone } from './roster.ts';
import { setStanding } from './slots.ts';
import type { Route } from './trip.ts';

const blamed = (job: Booked, fault: boolean): Booked => ({ ...job, reassignments: job.reassignments + Number(fault) });

/** All that flight control may ask of the planner. A booking is moved for a `fault` only a few times. */
export class Assignments {
  readonly #planner: Planner;

  constructor(planner: Planner) {
    this.#planner = planner;
  }

  routeFor(context: PlanningContext, drone: Drone, job: Booked): Route | undefined {
    return routeFor(this.#planner, context, drone, job);
  }

  hasLapsed(job: Booked, now: number): boolean {
    return hasLapsed(job, now);
  }

  runsUntil(context: PlanningContext, drone: Drone, readyAt: number): void {
    runsUntil(this.#planner, context, drone, readyAt);
  }

  /** Checks what is left of the drone's flight against the zones and its range. False if it had to change. */
  review(context: PlanningContext, droneId: string): boolean {
    const { recalled, flights } = reviewFlights(this.#planner, context, [droneId]);
    if (recalled.length > 0) this.#planner.placeAgain(context, recalled);
    return flights.length === 0;
  }

  /** Finds a new place for a job that has not been picked up. With none, it waits for a drone or fails. */
  reassign(context: PlanningContext, job: Booked, { fault }: { fault: boolean }): void {
    this.#planner.placeAgain(context, [blamed(job, fault)]);
  }

  /** Moves the job to another drone, of the first choice that has room, or changes nothing. */
  tryMove(context: PlanningContext, job: Booked, choices: Choice[], options: { isDue: boolean }): boolean {
    return this.#planner.tryMove(context, job, choices, options);
  }

  /** Closes the drone's calendar, and finds new places for these jobs of its. */
  withdraw(context: PlanningContext, drone: Drone, jobs: Booked[], { fault }: { fault: boolean }): Impact {
    setStanding(context, drone, { grounded: true });
    return this.#planner.placeAgain(
      context,
      jobs.map((job) => blamed(job, fault)),
    );
  }

  /** Opens the drone's calendar, first of all to the bookings that wait. */
  reinstate(context: PlanningContext, drone: Drone): Impact {
    setStanding(context, drone, { grounded: false, passedOver: false });
    return this.#planner.reopen(context, [drone]);
  }

  abandon(context: CalendarContext<typeof DroneRefused>, job: Accepted, failure: Failure): void {
    this.#planner.jobs.abandon(context, job, failure);
  }

  bringBack(context: CalendarContext<typeof DroneRefused>, job: Booked, flight: Flight, failure: Failure): void {
    this.#planner.jobs.bringBack(context, job, flight, failure);
  }

  endFlight(context: CalendarContext, drone: Drone, flight: Flight): void {
    this.#planner.jobs.endFlight(context, drone, flight);
    this.#planner.credit.add(context, CREDIT.forFlight);
  }
}
