import type { Mission } from '../../../../../streams/delivery/drone-link.ts';
import type { DroneLink } from '../drone-link.ts';
import { type Flight, loadDrone, updateDrone } from '../flight-records.ts';
import { straightLegs } from '../legs.ts';
import { type Booked, jobIn } from '../records.ts';
import type { Assignments, PlanningContext } from '../scheduling/assignments.ts';
import { allowForDelay } from '../scheduling/delays.ts';
import * as refusals from '../scheduling/refusals.ts';
import type { Drone, Roster } from '../scheduling/roster.ts';
import { DroneTimer, setMissionTimer } from '../scheduling/slots.ts';
import type { Groundings } from './groundings.ts';

/** How far past its slot a mission may run, or wait to be taken up. */
const OVERRUN_MS = 30 * 60_000;

/** Handles each drone's timer: a mission comes due, a turnaround ends, a drone is silent or late. */
export class FlightMonitor {
  readonly #roster: Roster;
  readonly #link: DroneLink;
  readonly #assignments: Assignments;
  readonly #groundings: Groundings;
  readonly #silence: number;

  constructor(roster: Roster, link: DroneLink, assignments: Assignments, groundings: Groundings, silence: number) {
    this.#roster = roster;
    this.#link = link;
    this.#assignments = assignments;
    this.#groundings = groundings;
    this.#silence = silence;
  }

  readonly check = (droneId: string, context: PlanningContext): void => {
    const drone = this.#roster.drone(droneId);
    const { flight } = loadDrone(context.db, droneId);
    if (!flight) this.#offerMission(context, drone);
    else if (flight.stage === 'turnAround') this.#assignments.endFlight(context, drone, flight);
    else this.#checkFlight(context, drone, flight);
  };

  #offerMission(context: PlanningContext, drone: Drone): void {
    const [slot] = drone.calendar.slots;
    const job = slot && slot.from * 1000 <= context.now ? jobIn(context.db, slot) : undefined;
    if (!job) {
      setMissionTimer(context, drone);
      return;
    }
    const flight: Flight = {
      stage: 'prepare',
      mission: this.#missionFor(drone, job),
      slot: job.slot,
      since: context.now,
    };
    updateDrone(context.db, drone.id, { flight });
    this.#checkFlight(context, drone, flight);
  }

  #missionFor({ depot: { latitude, longitude }, model: { speedKmh } }: Drone, { plan }: Booked): Mission {
    const { deliveryId, assignment, packageInfo } = plan;
    const [pickup, dropOff] = [this.#roster.locate(plan.pickupLocation), this.#roster.locate(plan.dropOffLocation)];
    if (!pickup || !dropOff) throw new Error(`delivery ${deliveryId} names a place that the fleet file has lost`);
    const depot = { latitude, longitude };
    const waypoints = straightLegs({ depot, pickup, dropOff });
    return {
      id: `${deliveryId}/${assignment}`,
      deliveryId,
      depot,
      pickup,
      dropOff,
      waypoints,
      speedKmh,
      pickupMinutes: 0,
      dropOffMinutes: 0,
      packageInfo,
    };
  }

  /** Silence and lateness count only from `listeningSince`, so an outage of this service grounds no drone. */
  #checkFlight(context: PlanningContext, drone: Drone, flight: Flight): void {
    const { db, now } = context;
    const { linked = false } = loadDrone(db, drone.id);
    const job = jobIn(db, flight.slot);
    const since = Math.max(flight.since, context.listeningSince);
    const silent = linked && now - Math.max(since, this.#link.lastHeard(drone.id) ?? 0) > this.#silence;
    const overdue = now - since > (flight.slot.to - flight.slot.from) * 1000 + OVERRUN_MS;
    const pastDeadline = now > Date.parse(job?.plan.deadline ?? '');
    if (silent) {
      this.#groundings.declareLost(context, drone, 'it has gone silent');
    } else if (job && flight.stage === 'prepare' && (overdue || pastDeadline)) {
      this.#assignments.abandon(context, job, refusals.notFlown(drone.id));
    } else if (job && flight.stage === 'wait' && overdue) {
      // A drone that has waited this long for clearance is not at fault. It gets time to come home, and another tries.
      updateDrone(db, drone.id, { flight: { ...flight, since: now } });
      this.#assignments.reassign(context, job, { fault: true });
      this.#repeatOrders(context, drone, { ...flight, stage: 'return' }, linked);
    } else if (overdue) {
      this.#groundings.declareLost(context, drone, 'it is long overdue');
    } else {
      this.#repeatOrders(context, drone, flight, linked);
    }
  }

  /** Orders can be lost, so they are repeated. For a drone that has never reported this backs off: it asks on connecting. */
  #repeatOrders(context: PlanningContext, drone: Drone, flight: Flight, linked: boolean): void {
    const { db, now } = context;
    const position = linked ? this.#link.position(db, drone.id) : undefined;
    if (linked) updateDrone(db, drone.id, { position });
    this.#link.sendOrders(context, drone.id);
    const interval = linked
      ? Math.min(this.#silence / 3, 10_000)
      : Math.min(OVERRUN_MS, 30_000 + 2 * (now - flight.since));
    context.setTimer(DroneTimer, drone.id, now + interval);
    allowForDelay(context, drone, { flight, position, nextCheck: now + interval });
  }
}
