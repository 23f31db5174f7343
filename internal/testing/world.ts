import { eventStream, streamOf } from '../../streams/topology.ts';
import type { Outgoing } from '../runtime/bus/bus.ts';
import { injectBrokerFaults } from './broker-faults.ts';
import { Chance } from './chance.ts';
import { SimulatedClock } from './clock.ts';
import { SimulatedDatabase } from './database.ts';
import type { Environment, WorldSettings } from './environment.ts';
import { Faults } from './faults.ts';
import { SimulatedBroker } from './jetstream/broker.ts';
import { SimulatedBus } from './jetstream/bus.ts';
import { type ServiceSource, SimulatedProcess, serviceFrom } from './process.ts';
import { RunRecord } from './record.ts';

const SLOWEST_RECONNECT = 9000;
/** What copies write is no event, and is so frequent that it would use up every fault at once. */
const REPLICATION = /^quadrille_(changelog|copies)/;

/** A broker, a clock and some services, in which the seed decides every random choice. */
export class World implements Environment {
  readonly settings: WorldSettings;
  readonly clock: SimulatedClock;
  readonly faults: Faults;
  readonly broker: SimulatedBroker;
  readonly record: RunRecord;
  readonly processes = new Map<string, SimulatedProcess>();
  readonly clients = new Map<string, SimulatedBus>();
  /** How often the broker has lost messages. */
  losses = 0;
  readonly #published: Outgoing[] = [];
  readonly #lastArrivals = new Map<string, number>();
  #planned = 0;
  #brokerBackAt = 0;

  constructor(settings: WorldSettings) {
    this.settings = settings;
    this.clock = new SimulatedClock(settings.start);
    this.faults = new Faults(new Chance(settings.seed), settings.faults);
    this.record = new RunRecord(this.clock);
    this.broker = new SimulatedBroker(this.clock, {
      latency: this.faults.latency,
      consumerLag: this.faults.consumerLag,
      losesAck: () => this.faults.strikes('lostAck') && this.record.note('broker', 'loses an ack'),
      onStored: (message) => {
        if (REPLICATION.test(message.subject)) return;
        this.record.stored(message);
        injectBrokerFaults(this, message);
      },
    });
  }

  /** Nothing is under way or planned. Services may still have timers that are not yet due. */
  get idle(): boolean {
    return this.#planned === 0 && this.broker.inFlight === 0 && [...this.processes.values()].every(({ idle }) => idle);
  }

  run(source: ServiceSource): SimulatedProcess {
    const service = serviceFrom(source);
    const { name } = service;
    if (this.processes.has(name)) throw new Error(`two services are called ${name}`);
    const db = this.settings.openDatabase?.(name) ?? new SimulatedDatabase();
    const process = new SimulatedProcess(this, name, source, db);
    this.processes.set(name, process);
    process.start(service);
    return process;
  }

  connect(client: string, bus = new SimulatedBus(this.broker)): SimulatedBus {
    this.clients.set(client, bus);
    if (this.clock.now() < this.#brokerBackAt) this.cutOff(bus, 0);
    return bus;
  }

  /** The client reconnects after that long, or in its own time once the broker is back. */
  cutOff(bus: SimulatedBus, milliseconds: number): void {
    bus.disconnect();
    this.clock.after(milliseconds, () => {
      const wait = this.#brokerBackAt - this.clock.now();
      if (wait > 0) this.cutOff(bus, wait + this.faults.chance.upTo(SLOWEST_RECONNECT));
      else bus.reconnect();
    });
  }

  stopBroker(milliseconds: number): void {
    this.#brokerBackAt = Math.max(this.#brokerBackAt, this.clock.now() + milliseconds);
    for (const bus of this.clients.values()) this.cutOff(bus, 0);
  }

  /** Like the clock's `after`, but the world is not idle until it has happened. */
  later(milliseconds: number, act: () => void): void {
    this.#planned++;
    this.clock.after(milliseconds, () => {
      this.#planned--;
      act();
    });
  }

  /** Publishes on behalf of a service that is not here. Like a real one, it does so again after the broker's losses. */
  publish(message: Outgoing): void {
    this.#published.push(message);
    this.#send(message);
  }

  afterLoss(): void {
    this.losses++;
    // A writer may notice the loss only at its next checkpoint.
    this.later(this.settings.checkpointEvery + SLOWEST_RECONNECT, () => {});
    for (const message of this.#published) this.#send(message);
  }

  /** Each type of event may have a publisher of its own, and with faults one can fall behind another. */
  #send(message: Outgoing): void {
    const now = this.clock.now();
    const time = Math.max(this.#lastArrivals.get(message.subject) ?? now, now + this.faults.consumerLag());
    this.#lastArrivals.set(message.subject, time);
    if (this.settings.faults) this.later(time - now, () => this.#store(message));
    else this.#store(message);
  }

  #store(message: Outgoing): void {
    this.broker.createStream(eventStream(streamOf(message.subject), this.settings));
    this.broker.store(message);
  }
}
