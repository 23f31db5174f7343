import { anyDrone, droneIdIn, ROLL_CALL, report } from '../../../streams/delivery/drone-link.ts';
import {
  DeliveryCancelled,
  DeliveryFailed,
  DroneAssigned,
  DroneRefused,
  PackageCreated,
  PickupCleared,
  RescheduleRefused,
  RescheduleRequested,
} from '../../../streams/delivery/index.ts';
import { point } from '../../../streams/delivery/place.ts';
import { command, defineService, on, onStart, onTimer, query, z } from '../../runtime/index.ts';
import { Bookings } from './bookings.ts';
import type { Fleet } from './fleet.ts';
import { FLIGHT_EVENTS, Flights } from './flights.ts';
import { Radio } from './radio.ts';
import { dronesOnMissions, loadFleet, loadJob, migrations } from './records.ts';
import { Roster } from './roster.ts';
import { Tick } from './slots.ts';
import { start } from './start.ts';
import { detail, summarise } from './views.ts';

export interface DroneSettings {
  /** If absent: the user's fleet that the store last had, or else the demo fleet. */
  fleet?: Fleet | undefined;
  /** How long a drone on a mission may say nothing. */
  droneSilence: number;
}

export function droneService({ fleet, droneSilence }: DroneSettings) {
  const roster = new Roster();
  const radio = new Radio();
  const bookings = new Bookings(roster, radio);
  const flights = new Flights(roster, radio, bookings, droneSilence);

  const acts = { sets: [Tick], notifies: [anyDrone('orders')] };
  const plans = { ...acts, emits: [DroneAssigned, DroneRefused] };
  const byId = z.object({ droneId: z.string() });

  const calls = {
    ground: command(
      'ground',
      byId.extend({ reason: z.string().min(1).max(200) }),
      plans,
      ({ droneId, reason }, context) => {
        flights.ground(context, roster.drone(droneId), reason, { fault: false });
        return summarise(context.db, radio, roster.drone(droneId));
      },
    ),
    restore: command('restore', byId, acts, ({ droneId }, context) => {
      flights.restore(context, roster.drone(droneId));
      return summarise(context.db, radio, roster.drone(droneId));
    }),
    find: query('find', byId.extend({ after: z.number(), limit: z.number() }), ({ droneId, after, limit }, db) =>
      detail(db, radio, roster.drone(droneId), after, limit),
    ),
    list: query('list', z.object({ offset: z.number(), limit: z.number() }), ({ offset, limit }, db) =>
      [...roster.drones.values()].slice(offset, offset + limit).map((drone) => summarise(db, radio, drone)),
    ),
    fleet: query('fleet', z.object({}), (_, db) => loadFleet(db)),
    whereabouts: query(
      'whereabouts',
      z.object({ deliveryId: z.string(), now: z.number() }),
      ({ deliveryId, now }, db) => {
        const job = loadJob(db, deliveryId);
        return job?.state === 'booked' ? flights.whereabouts(db, job, now) : undefined;
      },
    ),
  };

  const service = defineService({
    name: 'drone',
    summary: "Keeps each drone's calendar, and speaks with the drones.",
    migrations,
    handlers: [
      onStart(plans, (context) => start(context, fleet, roster, bookings, flights)),

      on(
        PackageCreated,
        { ...acts, emits: [...plans.emits, RescheduleRefused], undoneBy: [DeliveryFailed, DeliveryCancelled] },
        bookings.book,
      ),
      on(RescheduleRequested, { ...acts, emits: [DroneAssigned, RescheduleRefused] }, bookings.reschedule),
      on(DeliveryFailed, { ...acts, bounded: 'a job that is over stays over' }, bookings.undo),
      on(DeliveryCancelled, { ...acts, bounded: 'a job that is over stays over' }, bookings.undo),
      on(PickupCleared, { notifies: acts.notifies }, flights.clear),

      onTimer(
        Tick,
        { ...plans, bounded: 'each flight has a deadline, and each booking few reassignments' },
        flights.tick,
      ),

      command(
        'report',
        report,
        { ...acts, subject: anyDrone('report'), emits: [...plans.emits, ...FLIGHT_EVENTS] },
        (said, context) => {
          const drone = roster.drone(droneIdIn(context.event.type));
          flights.report(context, drone, said);
          return radio.orders(context.db, drone.id);
        },
      ),
      command('position', point, { subject: anyDrone('position') }, (position, { event, now }) =>
        radio.hear(roster.drone(droneIdIn(event.type)).id, now, position),
      ),
      command('rollCall', z.unknown(), { subject: ROLL_CALL, notifies: acts.notifies }, (_, context) => {
        for (const droneId of dronesOnMissions(context.db)) radio.sendOrders(context, droneId);
      }),
      ...Object.values(calls),
    ],
  });

  return { ...service, calls };
}

export type DroneCalls = ReturnType<typeof droneService>['calls'];
