import { anyDrone, droneIdIn, ROLL_CALL, report } from '../../../../../streams/delivery/drone-link.ts';
import { DroneAssigned, DroneRefused, PickupCleared } from '../../../../../streams/delivery/index.ts';
import { point } from '../../../../../streams/delivery/place.ts';
import { command, on, onTimer, query, type Reader, z } from '../../../../runtime/index.ts';
import type { DroneLink } from '../drone-link.ts';
import { dronesOnMissions, flightOf, loadDrone } from '../flight-records.ts';
import { loadJob } from '../records.ts';
import type { Assignments } from '../scheduling/assignments.ts';
import type { Roster } from '../scheduling/roster.ts';
import { DroneTimer } from '../scheduling/slots.ts';
import { FlightMonitor } from './flight-monitor.ts';
import { FLIGHT_EVENTS, Flights } from './flights.ts';
import type { Groundings } from './groundings.ts';
import { tracking } from './tracking.ts';

interface Parts {
  roster: Roster;
  link: DroneLink;
  assignments: Assignments;
  groundings: Groundings;
  droneSilence: number;
}

const notifies = [anyDrone('orders')];
const plans = { sets: [DroneTimer], notifies, emits: [DroneAssigned, DroneRefused] };
const deliveryAt = z.object({ deliveryId: z.string(), now: z.number() });

/** The part of the drone service that speaks with the drones and follows their flights. */
export function flightControl({ roster, link, assignments, groundings, droneSilence }: Parts) {
  const flights = new Flights(link, groundings);
  const monitor = new FlightMonitor(roster, link, assignments, groundings, droneSilence);

  const calls = {
    whereabouts: query('whereabouts', deliveryAt, ({ deliveryId, now }, db) => {
      const job = loadJob(db, deliveryId);
      if (job?.state !== 'booked') return undefined;
      const flight = flightOf(db, job);
      return flight && tracking(flight, job.plan, link.position(db, job.plan.droneId), now);
    }),
  };

  const handlers = [
    on(PickupCleared, { notifies }, flights.clear),
    onTimer(
      DroneTimer,
      { ...plans, bounded: 'each flight has a deadline, and each booking few reassignments' },
      monitor.check,
    ),
    command(
      'report',
      report,
      { ...plans, subject: anyDrone('report'), emits: [...plans.emits, ...FLIGHT_EVENTS] },
      (received, context) => {
        const drone = roster.drone(droneIdIn(context.event.type));
        flights.report(context, drone, received);
        return link.orders(context.db, drone.id);
      },
    ),
    command('position', point, { subject: anyDrone('position') }, (position, { event, now }) =>
      link.recordContact(roster.drone(droneIdIn(event.type)).id, now, position),
    ),
    command('rollCall', z.unknown(), { subject: ROLL_CALL, notifies }, (_, context) => {
      for (const droneId of dronesOnMissions(context.db)) link.sendOrders(context, droneId);
    }),
  ];

  const traits = {
    // The last contact with a drone is kept only in memory, so after scaling to zero the drone would seem silent.
    staysAwake: (db: Reader) => dronesOnMissions(db).some((droneId) => loadDrone(db, droneId).linked),
  };

  return { calls, handlers, traits };
}
