import { anyDrone, droneIdIn, ROLL_CALL, report, reportedPoint } from '../../../../../streams/delivery/drone-link.ts';
import { DroneDelayed, PickupCleared } from '../../../../../streams/delivery/index.ts';
import { command, on, onTimer, query, type Reader, Rejection, z } from '../../../../runtime/index.ts';
import { FLEET_EVENTS, fleetHealth } from '../fleet-health.ts';
import { dronesOnMissions, flightOf, loadDrone, lostDrones } from '../flight-records.ts';
import { loadJob } from '../records.ts';
import { DroneTimer, plans } from '../scheduling/effects.ts';
import { Departures } from './departures.ts';
import { FlightMonitor } from './flight-monitor.ts';
import { FLIGHT_EVENTS, Flights } from './flights.ts';
import { Losses } from './losses.ts';
import type { Parts } from './parts.ts';
import { Strays } from './strays.ts';
import { tracking } from './tracking.ts';

const { notifies } = plans;
const followsFlights = { ...plans, emits: [...plans.emits, DroneDelayed, ...FLEET_EVENTS] };
const deliveryAt = z.object({ deliveryId: z.string(), now: z.number() });

/** The part of the drone service that speaks with the drones and follows their flights. */
export function flightControl(parts: Parts) {
  const { roster, link } = parts;
  const [departures, losses, strays] = [new Departures(parts), new Losses(parts), new Strays(parts)];
  const flights = new Flights(parts, departures, losses, strays);
  const monitor = new FlightMonitor(parts, departures, losses);

  const calls = {
    whereabouts: query('whereabouts', deliveryAt, ({ deliveryId, now }, db) => {
      const job = loadJob(db, deliveryId);
      if (job?.state !== 'booked') return undefined;
      const flight = flightOf(db, job);
      return flight && tracking(flight, job.plan, link.position(db, job.plan.droneId), now);
    }),
  };

  const handlers = [
    on(PickupCleared, plans, flights.clear),
    onTimer(
      DroneTimer,
      { ...followsFlights, bounded: 'each flight has a deadline, and each booking few reassignments' },
      monitor.check,
    ),
    command(
      'report',
      report,
      { ...followsFlights, subject: anyDrone('report'), emits: [...followsFlights.emits, ...FLIGHT_EVENTS] },
      (received, context) => {
        const drone = roster.drone(droneIdIn(context.event.type));
        flights.report(context, drone, received);
        return link.orders(context.db, drone.id);
      },
    ),
    command('position', z.unknown(), { subject: anyDrone('position'), notifies }, (received, context) => {
      const { data, error } = reportedPoint.safeParse(received);
      // A drone that has lost its fix is still in contact.
      losses.hearPosition(context, roster.drone(droneIdIn(context.event.type)).id, data);
      const [issue] = error?.issues ?? [];
      if (issue) throw new Rejection(`${['position', ...issue.path].join('.')}: ${issue.message}`);
    }),
    command('rollCall', z.unknown(), { subject: ROLL_CALL, notifies }, (_, context) => {
      for (const droneId of [...dronesOnMissions(context.db), ...lostDrones(context.db)])
        link.sendOrders(context, droneId);
    }),
  ];

  const traits = {
    health: (db: Reader) => fleetHealth(db, roster),
    // The last contact with a drone is kept only in memory, so after scaling to zero the drone would seem silent.
    staysAwake: (db: Reader) => dronesOnMissions(db).some((droneId) => loadDrone(db, droneId).linked),
  };

  return { calls, handlers, traits, noteStart: strays.noteStart };
}
