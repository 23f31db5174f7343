import { unpackSaga } from '../../internal/drones/services/delivery/packed-saga.ts';
import { deliveryService } from '../../internal/drones/services/delivery/service.ts';
import type { Fleet } from '../../internal/drones/services/drone/fleet/fleet.ts';
import { type DroneCalls, droneService } from '../../internal/drones/services/drone/service.ts';
import { ingestionService } from '../../internal/drones/services/ingestion/service.ts';
import { packageService } from '../../internal/drones/services/package/service.ts';
import { Simulator } from '../../internal/drones/simulator/simulator.ts';
import type { Handler } from '../../internal/runtime/api/handlers.ts';
import { type EventMetadata, type Service, z } from '../../internal/runtime/index.ts';
import { expectedGatesAmong } from '../../internal/runtime/sync/gate-membership.ts';
import { Chance } from '../../internal/testing/chance.ts';
import { World } from '../../internal/testing/world.ts';
import { anyDrone, type Orders } from '../../streams/delivery/drone-link.ts';
import type { Point } from '../../streams/delivery/place.ts';
import { BOOKING_SERVICES } from '../../streams/delivery/services.ts';
import type { Envelope } from '../../streams/envelope.ts';
import type { EventType } from '../../streams/event.ts';
import { Failover } from './failover/failover.ts';
import { creditGate } from './gate.ts';
import { EFFECTS, emptyStore } from './stores.ts';
import { WALL, withZone, zoneOf } from './zones.ts';

export const SECOND = 1000;
export const PLACES = ['north', 'east', 'south'];

/** So fast that a flight takes about as long as an outage, and so few that bookings compete. */
const fleetOf = (drones: number, minutesOnGround: number): Fleet => ({
  depots: [{ id: 'home', latitude: 47.6, longitude: -122.1 }],
  models: [
    {
      id: 'swift',
      maxWeightKg: 5,
      maxSize: 'Large',
      rangeKm: 50,
      speedKmh: 2000,
      turnaroundMinutes: 0.02,
      pickupMinutes: minutesOnGround,
      dropOffMinutes: minutesOnGround,
    },
  ],
  drones: Array.from({ length: drones }, (_, i) => ({ id: `d${i + 1}`, model: 'swift', depot: 'home' })),
  places: [
    { name: 'north', latitude: 47.61, longitude: -122.1 },
    { name: 'east', latitude: 47.6, longitude: -122.08 },
    { name: 'south', latitude: 47.595, longitude: -122.1 },
  ],
});

const brief = new Map<EventType, EventType>();

/** The same event, checked as before, but described as "anything": publishing JSON Schemas would take half of a run. */
function briefly(event: EventType): EventType {
  if (!brief.has(event)) brief.set(event, { ...event, data: z.unknown().pipe(event.data) });
  return brief.get(event)!;
}

/** The four services of a delivery and the drone simulator, with settings that the seed picks. */
export class System {
  readonly world: World;
  readonly chance: Chance;
  /** The id that each client was told, by its idempotency key. */
  readonly accepted = new Map<string, string>();
  /** The effects in the services that are not replicated. */
  plainEffects: { service: string; event: EventMetadata }[] = [];
  /** Present if one of the services runs as several copies. */
  readonly failover: Failover | undefined;
  /** The events that a restore has undone. */
  readonly undone: Envelope[] = [];
  readonly operations: string[] = [];
  readonly droneSilence: number;
  readonly hasWall: boolean;
  readonly hasGate: boolean;
  /** The orders and the positions that have been sent since an invariant last took them. */
  readonly overheard: { orders: Orders[]; positions: Point[] } = { orders: [], positions: [] };
  fleet: Fleet;
  drones: Simulator | undefined;
  dronesFellSilent = false;

  constructor(seed: number, { hasFailover = false } = {}) {
    const chance = new Chance(~seed);
    this.chance = chance;
    const fleet = fleetOf(chance.between(1, 3), chance.pick([0, 0.03]));
    this.hasWall = chance.happens(0.4);
    this.fleet = this.hasWall ? withZone(fleet, zoneOf(WALL, { name: 'the wall' })) : fleet;
    this.droneSilence = chance.pick([15, 30]) * SECOND;
    this.hasGate = chance.happens(0.25);
    const gates = this.hasGate ? [creditGate] : [];
    this.world = new World({
      seed,
      faults: true,
      start: Date.UTC(2030, 0) + chance.between(0, SECOND),
      ackWait: chance.pick([0.2, 5, 30]) * SECOND,
      maxDeliver: chance.pick([4, 8]),
      checkpointEvery: chance.pick([5, 20, 60]) * SECOND,
      // A short one is less than many an outage.
      retention: chance.pick([undefined, 10 * SECOND, 30 * SECOND]),
      expected: [...BOOKING_SERVICES, ...gates.map(({ name }) => name)],
      expectedGates: expectedGatesAmong(gates),
      openDatabase: emptyStore,
      mayLoseData: () => this.failover?.mayLoseData ?? true,
    });
    const delivery = deliveryService({
      bookingTimeout: chance.pick([0.05, 3, 900, 900]) * SECOND,
      confirmationTimeout: chance.pick([2, 20]) * SECOND,
    });
    const replicated = hasFailover && chance.pick(['ingestion', 'package', 'delivery', 'drone', 'drone']);
    const snapshotRound = 1 + (seed % 13);
    const drone = () => droneService({ fleet: this.fleet, droneSilence: this.droneSilence, snapshotRound });
    for (const service of [ingestionService, packageService, delivery, ...gates, undefined]) {
      const name = service?.name ?? 'drone';
      const make = () => this.#counted(service ?? drone(), name === replicated);
      if (name === replicated) this.failover = new Failover(this.world, chance, name, make);
      else this.world.run(service ? make() : make);
    }
    const radio = this.world.connect('the drones');
    for (const [channel, heard] of [
      ['orders', this.overheard.orders],
      ['position', this.overheard.positions],
    ] as const) {
      if (this.hasWall) radio.subscribe(anyDrone(channel), ({ bytes }) => heard.push(JSON.parse(String(bytes))));
    }
    this.startDrones();
  }

  /** Only while the drone service runs. */
  get droneCalls(): DroneCalls {
    return (this.process('drone').host!.service as ReturnType<typeof droneService>).calls;
  }

  /** Each time that a service's handler has taken effect for an event, in that service's order. */
  get effects() {
    const service = this.failover?.name;
    const rows = service ? this.rows(service, `SELECT event FROM ${EFFECTS} ORDER BY rowid`) : [];
    return [...this.plainEffects, ...rows.map(({ event }) => ({ service, event: JSON.parse(event) }))];
  }

  startDrones(): void {
    this.drones ??= new Simulator(this.world.clients.get('the drones')!, this.world.clock, 4 * SECOND);
  }

  process(service: string) {
    return this.world.processes.get(service)!;
  }

  rows<Row = any>(service: string, sql: string): Row[] {
    return this.process(service).db.all(sql);
  }

  /** Each delivery as the delivery service has it, by its id. */
  get sagas(): Map<string, any> {
    return new Map(
      this.rows('delivery', 'SELECT id, status, saga FROM deliveries').map((row) => [row.id, unpackSaga(row)]),
    );
  }

  /** The ids of the deliveries that the delivery service has erased. */
  get erased(): string[] {
    return this.rows('delivery', 'SELECT key FROM runtime_erased').map(({ key }) => key);
  }

  hasRequest(deliveryId: string): boolean {
    return this.process('ingestion').db.get('SELECT 1 FROM requests WHERE id = ?', deliveryId) !== undefined;
  }

  eventsAbout(deliveryId: string, ...types: EventType[]) {
    return this.world.record.events.filter(
      (event) => event.subject === deliveryId && types.some(({ type }) => type === event.type),
    );
  }

  #counted(service: Service, isReplicated: boolean): Service {
    const handlers = service.handlers.map((handler): Handler => {
      if (handler.kind === 'query') return handler;
      const emits = handler.emits?.map(briefly) ?? [];
      if (handler.kind !== 'event') return { ...handler, emits };
      return {
        ...handler,
        emits,
        event: briefly(handler.event),
        handle: (data, context) => {
          if (isReplicated) {
            context.db.run(`INSERT INTO ${EFFECTS} VALUES (?)`, JSON.stringify(context.event));
          } else {
            this.plainEffects.push({ service: service.name, event: context.event });
            context.onRollback(() => this.plainEffects.pop());
          }
          return handler.handle(data, context);
        },
      };
    });
    if (!isReplicated) return { ...service, handlers };
    return { ...service, handlers, migrations: [...(service.migrations ?? []), `CREATE TABLE ${EFFECTS} (event)`] };
  }
}
