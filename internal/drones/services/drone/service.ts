import { booking } from '../../../../streams/delivery/booking.ts';
import {
  DeliveryCancelled,
  DeliveryErased,
  DeliveryFailed,
  DroneAssigned,
  DroneAwaited,
  PackageCreated,
  RescheduleRefused,
  RescheduleRequested,
} from '../../../../streams/delivery/index.ts';
import { command, defineService, on, onStart, onTimer, query, z } from '../../../runtime/index.ts';
import { DroneLink } from './drone-link.ts';
import { eraser } from './erasure.ts';
import type { Fleet } from './fleet/fleet.ts';
import { FleetIntake, fleetChange, versionOf } from './fleet/intake.ts';
import { FLEET_EVENTS } from './fleet-health.ts';
import { Groundings } from './flight/groundings.ts';
import { flightControl } from './flight/handlers.ts';
import { loadFleet, migrations } from './records.ts';
import { Assignments } from './scheduling/assignments.ts';
import { Bookings } from './scheduling/bookings.ts';
import { Closures, closureRequest, listClosures } from './scheduling/closures.ts';
import { changesCalendar, plans, RetryTimer, WaitTimer } from './scheduling/effects.ts';
import { replaceFleet } from './scheduling/fleet-change.ts';
import { noImpact } from './scheduling/impact.ts';
import { Jobs } from './scheduling/jobs.ts';
import { Planner } from './scheduling/planner.ts';
import { Roster } from './scheduling/roster.ts';
import { SNAPSHOT_ROUND } from './scheduling/snapshots.ts';
import { start } from './start.ts';
import { detail, summarise } from './views.ts';

export interface DroneSettings {
  /** The fleet file. If it is absent or unchanged, the fleet is the one that the store last had, or else the demo. */
  fleet?: Fleet | undefined;
  /** Only under failover: when this copy first started with that file in place of another, or 0 if it has had no other. */
  fleetEditedAt?: number | undefined;
  /** Why the fleet file could not be used. */
  fleetProblem?: string | undefined;
  /** How long a drone on a mission may say nothing. */
  droneSilence: number;
  /** In how many changes every calendar's snapshot is renewed. Tests make it small. */
  snapshotRound?: number;
}

const grounds = { ...plans, emits: [...plans.emits, ...FLEET_EVENTS] };
const undoes = { ...changesCalendar, emits: [RescheduleRefused], bounded: 'a job that is over stays over' };

const byId = z.object({ droneId: z.string() });
const grounding = byId.extend({ reason: z.string().min(1).max(200) });
const reservationPage = byId.extend({ after: z.number(), limit: z.number() });
const dronePage = z.object({ offset: z.number(), limit: z.number() });
const asOf = z.object({ now: z.number().optional() });

export function droneService(settings: DroneSettings) {
  const { fleet, fleetEditedAt, fleetProblem, droneSilence, snapshotRound = SNAPSHOT_ROUND } = settings;
  const roster = new Roster();
  const link = new DroneLink(roster);
  const intake = new FleetIntake(fleetProblem);
  const planner = new Planner(roster, new Jobs(roster, link, snapshotRound));
  const assignments = new Assignments(planner);
  const bookings = new Bookings(planner);
  const closures = new Closures(planner);
  const groundings = new Groundings(roster, assignments);
  const flight = flightControl({ roster, link, assignments, groundings, droneSilence });

  /** Why the fleet file was refused at this start, until the fleet is next changed. */
  let refusedFile: string | undefined;

  const calls = {
    ground: command('ground', grounding, grounds, ({ droneId, reason }, context) => {
      const drone = roster.drone(droneId);
      const impact = groundings.ground(context, drone, reason, { fault: false });
      return { ...summarise(context.db, link, drone), ...impact };
    }),
    restore: command('restore', byId, grounds, ({ droneId }, context) => {
      const drone = roster.drone(droneId);
      const impact = groundings.restore(context, drone);
      return { ...summarise(context.db, link, drone), ...impact };
    }),
    find: query('find', reservationPage, ({ droneId, after, limit }, db) =>
      detail(db, link, roster.drone(droneId), after, limit),
    ),
    list: query('list', dronePage, ({ offset, limit }, db) =>
      [...roster.drones.values()].slice(offset, offset + limit).map((drone) => summarise(db, link, drone)),
    ),
    quote: query('quote', asOf.extend({ booking }), ({ booking, now = Date.now() }, db) =>
      planner.quote({ db, now }, booking),
    ),
    fleet: query('fleet', z.object({}), (_, db) => loadFleet(db)),
    stageFleet: intake.stage,
    replaceFleet: command('replaceFleet', fleetChange, plans, (change, context) => {
      const next = intake.take(change, roster.fleet);
      if (versionOf(next) === versionOf(roster.fleet)) return noImpact();
      const impact = replaceFleet(planner, context, next, { dryRun: change.dryRun });
      if (!change.dryRun) refusedFile = undefined;
      return impact;
    }),
    addClosure: command('addClosure', closureRequest, plans, closures.add),
    removeClosure: command('removeClosure', z.object({ id: z.string() }), plans, closures.remove),
    closures: query('closures', asOf, ({ now = Date.now() }, db) => listClosures(db, now)),
    ...flight.calls,
  };

  const service = defineService({
    name: 'drone',
    summary: "Keeps each drone's calendar, and speaks with the drones.",
    migrations,
    ...flight.traits,
    health(db) {
      const { attention, gauges } = flight.traits.health(db);
      return { attention: [...intake.attention(), ...(refusedFile ? [refusedFile] : []), ...attention], gauges };
    },
    handlers: [
      onStart(plans, (context) => {
        link.forgetContacts();
        flight.noteStart(context.db);
        refusedFile = start(planner, context, fleet, fleetEditedAt);
      }),

      on(
        PackageCreated,
        { ...plans, emits: [...plans.emits, RescheduleRefused], undoneBy: [DeliveryFailed, DeliveryCancelled] },
        bookings.book,
      ),
      on(
        RescheduleRequested,
        { ...changesCalendar, emits: [DroneAssigned, DroneAwaited, RescheduleRefused], onVeto: bookings.veto },
        bookings.reschedule,
      ),
      on(DeliveryFailed, undoes, bookings.undo),
      on(DeliveryCancelled, undoes, bookings.undo),
      on(DeliveryErased, { ...changesCalendar, startFrom: 'history' }, eraser(planner.jobs, link)),
      onTimer(WaitTimer, { ...plans, bounded: 'a booking waits only until it can no longer be met' }, bookings.retry),
      onTimer(RetryTimer, { ...plans, bounded: 'each batch leaves fewer bookings woken' }, bookings.retryWoken),

      ...flight.handlers,
      ...Object.values(calls),
    ],
  });

  return { ...service, calls };
}

export type DroneCalls = ReturnType<typeof droneService>['calls'];
