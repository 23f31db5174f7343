import { anyDrone } from '../../../../streams/delivery/drone-link.ts';
import {
  DeliveryCancelled,
  DeliveryFailed,
  DroneAssigned,
  DroneRefused,
  PackageCreated,
  RescheduleRefused,
  RescheduleRequested,
} from '../../../../streams/delivery/index.ts';
import { command, defineService, on, onStart, query, z } from '../../../runtime/index.ts';
import { DroneLink } from './drone-link.ts';
import type { Fleet } from './fleet/fleet.ts';
import { FLEET_EVENTS } from './fleet-health.ts';
import { Groundings } from './flight/groundings.ts';
import { flightControl } from './flight/handlers.ts';
import { loadFleet, migrations } from './records.ts';
import { Assignments } from './scheduling/assignments.ts';
import { Bookings } from './scheduling/bookings.ts';
import { Roster } from './scheduling/roster.ts';
import { DroneTimer } from './scheduling/slots.ts';
import { start } from './start.ts';
import { detail, summarise } from './views.ts';

export interface DroneSettings {
  /** If absent: the user's fleet that the store last had, or else the demo fleet. */
  fleet?: Fleet | undefined;
  /** How long a drone on a mission may say nothing. */
  droneSilence: number;
}

const changesCalendar = { sets: [DroneTimer], notifies: [anyDrone('orders')] };
const plans = { ...changesCalendar, emits: [DroneAssigned, DroneRefused, ...FLEET_EVENTS] };
const undoes = { ...changesCalendar, emits: [RescheduleRefused], bounded: 'a job that is over stays over' };

const byId = z.object({ droneId: z.string() });
const grounding = byId.extend({ reason: z.string().min(1).max(200) });
const reservationPage = byId.extend({ after: z.number(), limit: z.number() });
const dronePage = z.object({ offset: z.number(), limit: z.number() });

export function droneService({ fleet, droneSilence }: DroneSettings) {
  const roster = new Roster();
  const link = new DroneLink(roster);
  const assignments = new Assignments(roster, link);
  const bookings = new Bookings(roster, assignments);
  const groundings = new Groundings(roster, assignments);
  const flight = flightControl({ roster, link, assignments, groundings, droneSilence });

  const calls = {
    ground: command('ground', grounding, plans, ({ droneId, reason }, context) => {
      groundings.ground(context, roster.drone(droneId), reason, { fault: false });
      return summarise(context.db, link, roster.drone(droneId));
    }),
    restore: command('restore', byId, plans, ({ droneId }, context) => {
      groundings.restore(context, roster.drone(droneId));
      return summarise(context.db, link, roster.drone(droneId));
    }),
    find: query('find', reservationPage, ({ droneId, after, limit }, db) =>
      detail(db, link, roster.drone(droneId), after, limit),
    ),
    list: query('list', dronePage, ({ offset, limit }, db) =>
      [...roster.drones.values()].slice(offset, offset + limit).map((drone) => summarise(db, link, drone)),
    ),
    fleet: query('fleet', z.object({}), (_, db) => loadFleet(db)),
    ...flight.calls,
  };

  const service = defineService({
    name: 'drone',
    summary: "Keeps each drone's calendar, and speaks with the drones.",
    migrations,
    ...flight.traits,
    handlers: [
      onStart(plans, (context) => start(context, fleet, roster, assignments, groundings)),

      on(
        PackageCreated,
        {
          ...changesCalendar,
          emits: [...plans.emits, RescheduleRefused],
          undoneBy: [DeliveryFailed, DeliveryCancelled],
        },
        bookings.book,
      ),
      on(RescheduleRequested, { ...changesCalendar, emits: [DroneAssigned, RescheduleRefused] }, bookings.reschedule),
      on(DeliveryFailed, undoes, bookings.undo),
      on(DeliveryCancelled, undoes, bookings.undo),

      ...flight.handlers,
      ...Object.values(calls),
    ],
  });

  return { ...service, calls };
}

export type DroneCalls = ReturnType<typeof droneService>['calls'];
