import { type ConsumerDefinition, type StreamDefinition, streamOf } from '../../../streams/topology.ts';
import type { Clock } from '../../runtime/api/clock.ts';
import { Unavailable } from '../../runtime/api/errors.ts';
import type { Headers, Incoming, Outgoing } from '../../runtime/bus/bus.ts';
import { SimulatedConsumer } from './consumer.ts';
import { Stream } from './stream.ts';

/** How the broker and the way to it behave just now. Times are in milliseconds. */
export interface Conditions {
  latency(): number;
  consumerLag(): number;
  losesAck(): boolean;
  onStored(message: Outgoing): void;
}

export interface Subscriber {
  readonly shared: boolean;
  hears(subject: string): boolean;
  take(subject: string, body: string, respond?: Incoming['respond'], headers?: Headers): void;
}

/** One nats-server in memory: what it stores, and whom it routes to. Clients reach it through a `SimulatedBus`. */
export class SimulatedBroker {
  readonly clock: Clock;
  readonly conditions: Conditions;
  readonly streams = new Map<string, Stream>();
  /** By the names of their stream and of themselves. */
  readonly consumers = new Map<string, SimulatedConsumer>();
  readonly subscribers = new Set<Subscriber>();
  /** How many packets are on their way, in either direction. */
  inFlight = 0;

  constructor(clock: Clock, conditions: Partial<Conditions> = {}) {
    this.clock = clock;
    this.conditions = { latency: () => 0, consumerLag: () => 0, losesAck: () => false, onStored() {}, ...conditions };
  }

  createStream(wanted: StreamDefinition): void {
    if (!this.streams.has(wanted.name)) this.streams.set(wanted.name, new Stream(wanted, this.clock));
  }

  deleteStream(name: string): void {
    for (const { definition } of this.consumersOf(name)) this.deleteConsumer(name, definition.name);
    this.streams.delete(name);
  }

  store(message: Outgoing): number {
    const stream = this.#existing(streamOf(message.subject));
    const seq = stream.append(message);
    for (const consumer of this.consumers.values()) if (consumer.hears(message.subject)) consumer.wake();
    this.route(message.subject, message.body);
    this.conditions.onStored(message);
    return seq;
  }

  consumer(stream: string, name: string): SimulatedConsumer | undefined {
    return this.consumers.get(`${stream} ${name}`);
  }

  consumersOf(stream: string): SimulatedConsumer[] {
    return [...this.consumers.values()].filter(({ definition }) => definition.stream === stream);
  }

  createConsumer(definition: ConsumerDefinition, startSeq: number): void {
    const stream = this.#existing(definition.stream);
    if (this.consumer(definition.stream, definition.name)) return;
    const consumer = new SimulatedConsumer(definition, stream, startSeq, this.clock, this.conditions.consumerLag);
    this.consumers.set(`${definition.stream} ${definition.name}`, consumer);
  }

  deleteConsumer(stream: string, name: string): void {
    this.consumer(stream, name)?.delete();
    this.consumers.delete(`${stream} ${name}`);
  }

  /** Plain NATS. Says whether anyone listens. */
  route(subject: string, body: string, respond?: Incoming['respond'], headers?: Headers): boolean {
    const listening = [...this.subscribers].filter((subscriber) => subscriber.hears(subject));
    const chosen = listening.find(({ shared }) => shared);
    for (const subscriber of listening) {
      if (!subscriber.shared || subscriber === chosen) subscriber.take(subject, body, respond, headers);
    }
    return listening.length > 0;
  }

  #existing(name: string): Stream {
    const stream = this.streams.get(name);
    if (!stream) throw new Unavailable('the stream is not there');
    return stream;
  }
}
