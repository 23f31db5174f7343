import { match, P } from 'ts-pattern';
import type { Plan } from '../../../streams/delivery/booking.ts';
import type { Mission, Report } from '../../../streams/delivery/drone-link.ts';
import { DroneArrived, DroneDeparted, PackageDroppedOff, PackagePickedUp } from '../../../streams/delivery/index.ts';
import type { Reader } from '../../runtime/index.ts';
import type { Acting, Bookings, Planning } from './bookings.ts';
import { flightTime, kilometres, spotOf } from './geodesy.ts';
import type { Radio } from './radio.ts';
import { type Booked, type Flight, jobIn, loadDrone, loadJob, saveJob, updateDrone } from './records.ts';
import * as refusals from './refusals.ts';
import type { Drone, Roster } from './roster.ts';
import { awaitNextMission, hold, release, setInService, Tick } from './slots.ts';

export const FLIGHT_EVENTS = [DroneDeparted, DroneArrived, PackagePickedUp, PackageDroppedOff];
type Flying = Acting<(typeof FLIGHT_EVENTS)[number]>;

/** How far past its slot a mission may run, or wait to be taken up. */
const OVERRUN = 30 * 60_000;

const mayHavePackage = (flight: Flight | undefined) => flight?.stage === 'pickUp' || flight?.stage === 'flyToDropOff';

/** Takes each drone through its missions, and takes a drone that fails out of service. */
export class Flights {
  readonly #roster: Roster;
  readonly #radio: Radio;
  readonly #bookings: Bookings;
  readonly #silence: number;

  constructor(roster: Roster, radio: Radio, bookings: Bookings, silence: number) {
    this.#roster = roster;
    this.#radio = radio;
    this.#bookings = bookings;
    this.#silence = silence;
  }

  readonly tick = (droneId: string, context: Planning): void => {
    const drone = this.#roster.drone(droneId);
    const { flight } = loadDrone(context.db, droneId);
    if (!flight) this.#offerMission(context, drone);
    else if (flight.stage === 'turnAround') this.#endFlight(context, drone, flight);
    else this.#watch(context, drone, flight);
  };

  /** A report that is repeated, or is about an earlier mission, changes nothing. */
  report(context: Planning & Flying, drone: Drone, { missionId, event, position, reason }: Report): void {
    const { flight, linked } = loadDrone(context.db, drone.id);
    this.#radio.hear(drone.id, context.now, position);
    if (!linked) updateDrone(context.db, drone.id, { linked: true });
    if (!flight || flight.mission.id !== missionId) {
      if (event === 'aborted' && !missionId) this.lose(context, drone, `it aborted: ${reason ?? 'no reason given'}`);
      return;
    }
    match([flight.stage, event])
      .with(['prepare', 'ready'], () =>
        this.#advance(context, drone, { ...flight, stage: 'flyToPickup', since: context.now }, DroneDeparted),
      )
      .with(['flyToPickup', 'arrived'], () => this.#advance(context, drone, { ...flight, stage: 'wait' }, DroneArrived))
      .with(['pickUp', 'pickedUp'], () =>
        this.#advance(context, drone, { ...flight, stage: 'flyToDropOff' }, PackagePickedUp),
      )
      .with(['flyToDropOff', 'droppedOff'], () =>
        this.#advance(context, drone, { ...flight, stage: 'return' }, PackageDroppedOff),
      )
      .with(['return', 'returned'], () => this.#land(context, drone, flight))
      .with([P._, 'aborted'], () => this.lose(context, drone, `it aborted: ${reason ?? 'no reason given'}`))
      .otherwise(() => {});
  }

  readonly clear = ({ deliveryId, assignment }: Pick<Plan, 'deliveryId' | 'assignment'>, context: Acting): void => {
    const job = loadJob(context.db, deliveryId);
    if (job?.state !== 'booked' || job.plan.assignment !== assignment) return;
    const { flight } = loadDrone(context.db, job.plan.droneId);
    if (flight?.stage !== 'wait' || flight.slot.id !== job.slot.id) return;
    updateDrone(context.db, job.plan.droneId, { flight: { ...flight, stage: 'pickUp' } });
    this.#radio.sendOrders(context, job.plan.droneId);
  };

  /** Takes a drone out of service and moves its bookings. One that is carrying a package finishes that first. */
  ground(context: Planning, drone: Drone, reason: string, { fault }: { fault: boolean }): void {
    const { flight } = loadDrone(context.db, drone.id);
    updateDrone(context.db, drone.id, { grounded: reason });
    setInService(context, drone, false);
    for (const slot of [...drone.calendar.slots]) {
      const job = jobIn(context.db, slot);
      if (job && !(slot.id === flight?.slot.id && mayHavePackage(flight)))
        this.#bookings.reassign(context, job, { fault });
    }
  }

  restore(context: Acting, drone: Drone): void {
    updateDrone(context.db, drone.id, { grounded: undefined });
    setInService(context, drone, true);
  }

  /** The drone will not finish what it was doing. */
  lose(context: Planning, drone: Drone, what: string, { fault } = { fault: true }): void {
    this.ground(context, drone, what, { fault });
    const { flight } = loadDrone(context.db, drone.id);
    const job = flight && jobIn(context.db, flight.slot);
    if (job) this.#bookings.abandon(context, job, refusals.recoveryNeeded(drone.id, what));
    if (flight) this.#endFlight(context, drone, flight);
  }

  /** Where the delivery's drone is, and when it will be at each end from there. */
  whereabouts(db: Reader, job: Booked, now: number) {
    const { flight } = loadDrone(db, job.plan.droneId);
    if (flight?.slot.id !== job.slot.id || flight.stage === 'prepare') return undefined;
    const { depot, pickup, dropOff, speedKmh } = flight.mission;
    const position = this.#radio.position(db, job.plan.droneId);
    const timeFor = (from = depot, to = dropOff) =>
      Math.round(flightTime(kilometres(spotOf(from), spotOf(to)), speedKmh));
    const iso = (time: number) => new Date(time).toISOString();
    const pickupAt = Math.max(now + timeFor(position, pickup), Date.parse(job.plan.pickupTime ?? '') || 0);
    const carrying = flight.stage === 'flyToDropOff' || flight.stage === 'return';
    return {
      position,
      pickupETA: carrying ? job.plan.pickupETA : iso(pickupAt),
      deliveryETA: iso(carrying ? now + timeFor(position) : pickupAt + timeFor(pickup)),
    };
  }

  #offerMission(context: Planning, drone: Drone): void {
    const [slot] = drone.calendar.slots;
    const job = slot && slot.from * 1000 <= context.now ? jobIn(context.db, slot) : undefined;
    if (!job) {
      awaitNextMission(context, drone);
      return;
    }
    const { deliveryId, assignment, pickupLocation, dropOffLocation, packageInfo } = job.plan;
    const [pickup, dropOff] = [this.#roster.locate(pickupLocation), this.#roster.locate(dropOffLocation)];
    if (!pickup || !dropOff) throw new Error(`delivery ${deliveryId} names a place that the fleet file has lost`);
    const depot = { latitude: drone.depot.latitude, longitude: drone.depot.longitude };
    const { speedKmh } = drone.model;
    const mission: Mission = {
      id: `${deliveryId}/${assignment}`,
      deliveryId,
      depot,
      pickup,
      dropOff,
      speedKmh,
      packageInfo,
    };
    const flight: Flight = { stage: 'prepare', mission, slot: job.slot, since: context.now };
    updateDrone(context.db, drone.id, { flight });
    this.#watch(context, drone, flight);
  }

  /** Only time spent listening counts against a drone, so an outage on our side grounds nobody. */
  #watch(context: Planning, drone: Drone, flight: Flight): void {
    const { db, now } = context;
    const { linked } = loadDrone(db, drone.id);
    const job = jobIn(db, flight.slot);
    const since = Math.max(flight.since, context.listeningSince);
    const silent = linked && now - Math.max(since, this.#radio.lastHeard(drone.id) ?? 0) > this.#silence;
    const overdue = now - since > (flight.slot.to - flight.slot.from) * 1000 + OVERRUN;
    const pastDeadline = now > Date.parse(job?.plan.deadline ?? '');
    if (silent) {
      this.lose(context, drone, 'it has gone silent');
    } else if (job && flight.stage === 'prepare' && (overdue || pastDeadline)) {
      this.#bookings.abandon(context, job, refusals.notFlown(drone.id));
    } else if (overdue && !(job && flight.stage === 'wait')) {
      this.lose(context, drone, 'it is long overdue');
    } else {
      // A drone that has waited this long for clearance is not at fault. It comes home, and another tries.
      if (overdue && job) this.#recall(context, drone, flight, job);
      else if (linked) updateDrone(db, drone.id, { position: this.#radio.position(db, drone.id) });
      this.#radio.sendOrders(context, drone.id);
      // A fleet that has never connected is called ever more seldom. When it does connect, it asks.
      const interval = linked
        ? Math.min(this.#silence / 3, 10_000)
        : Math.min(OVERRUN, 30_000 + 2 * (now - flight.since));
      context.setTimer(Tick, drone.id, now + interval);
    }
  }

  #recall(context: Planning, drone: Drone, flight: Flight, job: Booked): void {
    updateDrone(context.db, drone.id, { flight: { ...flight, since: context.now } });
    this.#bookings.reassign(context, job, { fault: true });
  }

  #advance(context: Flying, drone: Drone, flight: Flight, event: (typeof FLIGHT_EVENTS)[number]): void {
    const { db, now } = context;
    const job = jobIn(db, flight.slot);
    if (!job) throw new Error(`the flight of ${drone.id} has no booking`);
    updateDrone(db, drone.id, { flight, position: this.#radio.position(db, drone.id) });
    const { position, ...times } = this.whereabouts(db, job, now) ?? {};
    const plan = { ...job.plan, ...times };
    const over = flight.stage === 'return';
    saveJob(db, plan.deliveryId, over ? { state: 'over', answered: job.answered } : { ...job, plan });
    context.emit(event, { ...plan, position });
  }

  /** Frees what is left of the slot after the turnaround. */
  #land(context: Acting, drone: Drone, flight: Flight): void {
    const readyAt = context.now + drone.model.turnaroundMinutes * 60_000;
    const { from, to } = flight.slot;
    release(context, drone, flight.slot);
    const slot = hold(context, drone, '', from, Math.max(from + 1, Math.min(to, Math.ceil(readyAt / 1000))));
    const position = this.#radio.position(context.db, drone.id);
    updateDrone(context.db, drone.id, { flight: { ...flight, stage: 'turnAround', slot }, position });
    context.setTimer(Tick, drone.id, readyAt);
  }

  #endFlight(context: Acting, drone: Drone, flight: Flight): void {
    updateDrone(context.db, drone.id, { flight: undefined });
    release(context, drone, flight.slot);
    awaitNextMission(context, drone);
    this.#radio.sendOrders(context, drone.id);
  }
}
