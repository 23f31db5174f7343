import { type ConsumerDefinition, type StreamDefinition, streamOf } from '../../../streams/topology.ts';
import { NoResponders, Unavailable } from '../../runtime/api/errors.ts';
import type { Bus, Headers, Incoming, Outgoing, Pull, PullListener, Reply } from '../../runtime/bus/bus.ts';
import type { SimulatedBroker, Subscriber } from './broker.ts';
import { Connection, type Receive } from './connection.ts';
import { simulatedPull } from './pull.ts';
import { matcher } from './stream.ts';

/** One client of a simulated broker. */
export class SimulatedBus implements Bus {
  readonly server = { maxPayload: 1024 * 1024, clustered: false };
  readonly #broker: SimulatedBroker;
  readonly #changeListeners = new Set<() => void>();
  readonly #subscribers = new Set<Subscriber>();
  readonly #receive: Receive;
  #connection: Connection;
  #dead = false;

  constructor(broker: SimulatedBroker, receive: Receive = (act) => act()) {
    this.#broker = broker;
    this.#receive = receive;
    this.#connection = new Connection(broker, receive);
  }

  get connected(): boolean {
    return this.#connection.open;
  }

  disconnect(): void {
    if (!this.connected) return;
    const connection = this.#connection;
    connection.open = false;
    this.#announceChange();
    this.#receive(() => connection.abandon());
  }

  reconnect(): void {
    if (this.connected || this.#dead) return;
    this.#connection = new Connection(this.#broker, this.#receive);
    this.#announceChange();
  }

  /** Its process has died, so nobody is told. */
  die(): void {
    this.#dead = true;
    this.#connection.open = false;
    for (const subscriber of this.#subscribers) this.#broker.subscribers.delete(subscriber);
  }

  onChange(listener: () => void): () => void {
    this.#changeListeners.add(listener);
    return () => this.#changeListeners.delete(listener);
  }

  createStream(stream: StreamDefinition) {
    return this.#call((broker) => broker.createStream(stream));
  }

  /** A simulated stream has neither replicas nor limits. */
  async updateStream() {}

  holes(name: string) {
    return this.#call(({ streams }) => streams.get(name)?.holes ?? []);
  }

  stream(name: string) {
    return this.#call(({ streams }) => streams.get(name)?.state);
  }

  read(name: string, seq: number, subject?: string) {
    return this.#call(({ streams }) => {
      if (!subject) return streams.get(name)?.at(seq);
      const [wanted, messages] = [matcher(subject), streams.get(name)?.from(seq)];
      return messages?.find((message) => wanted(message.subject));
    });
  }

  readLast(stream: string, subject: string) {
    return this.#call(({ streams }) => streams.get(stream)?.last(subject));
  }

  readBytes(stream: string, seq: number) {
    return this.#call(({ streams }) => {
      const body = streams.get(stream)?.at(seq)?.body;
      return body === undefined ? undefined : Buffer.from(body, 'latin1');
    });
  }

  append(subject: string, bytes: Uint8Array, { inStream, onSubject }: { inStream: number; onSubject: number }) {
    return this.#call((broker) => {
      const stream = broker.streams.get(streamOf(subject));
      const isUnchanged = !stream || (stream.lastSeq === inStream && (stream.last(subject)?.seq ?? 0) === onSubject);
      if (isUnchanged) broker.store({ subject, body: Buffer.from(bytes).toString('latin1') });
      return isUnchanged;
    });
  }

  /** Each message travels by itself, so a break can leave a batch half stored. */
  async publish(messages: readonly Outgoing[]) {
    return Math.max(...(await Promise.all(messages.map((message) => this.#call((broker) => broker.store(message))))));
  }

  publishAfter(lastSeq: number, subject: string, body: string) {
    return this.#call((broker) => {
      const isUnchanged = (broker.streams.get(streamOf(subject))?.last(subject)?.seq ?? 0) === lastSeq;
      if (isUnchanged) broker.store({ subject, body });
      return isUnchanged;
    });
  }

  purge(stream: string, what: { subject: string } | { through: number }) {
    return this.#call(({ streams }) => streams.get(stream)?.purge(what));
  }

  consumer(stream: string, name: string) {
    return this.#call((broker) => broker.consumer(stream, name)?.state);
  }

  createConsumer(consumer: ConsumerDefinition, startSeq: number) {
    return this.#call((broker) => broker.createConsumer(consumer, startSeq));
  }

  deleteConsumer(stream: string, name: string) {
    return this.#call((broker) => broker.deleteConsumer(stream, name));
  }

  pull(consumer: ConsumerDefinition, listener: PullListener): Pull {
    return simulatedPull(this.#broker, this.#connection, consumer, listener);
  }

  serve(subject: string, listener: (message: Incoming) => void): () => void {
    return this.subscribe(subject, listener, true);
  }

  subscribe(pattern: string, listener: (message: Incoming) => void, shared = false): () => void {
    const wanted = matcher(pattern);
    const subscriber: Subscriber = {
      shared,
      hears: (subject) => wanted(subject) && this.connected,
      take: (subject, body, answer, headers = {}) => {
        const respond: Incoming['respond'] = (...reply) => this.#connection.send('broker', () => answer?.(...reply));
        const header = (name: string) =>
          Object.entries(headers).find(([its]) => its.toLowerCase() === name.toLowerCase())?.[1];
        this.#connection.send('client', () => {
          if (!shared && !this.#subscribers.has(subscriber)) return;
          listener({ subject, bytes: Buffer.from(body), header, wantsAnswer: answer !== undefined, respond });
        });
      },
    };
    const lists = [this.#subscribers, this.#broker.subscribers];
    for (const list of lists) list.add(subscriber);
    return () => {
      for (const list of lists) list.delete(subscriber);
    };
  }

  notify(subject: string, body: string): void {
    this.#connection.send('broker', () => this.#broker.route(subject, body));
  }

  request(subject: string, body: string, timeout: number, headers?: Headers): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const late = () => this.#dead || reject(new Unavailable(`${subject} did not answer in time`));
      const cancel = this.#broker.clock.after(timeout, late);
      const asked = this.#connection.ask<Reply>((answer) => {
        const respond: Incoming['respond'] = (reply, headers) => answer({ bytes: Buffer.from(reply), headers });
        if (!this.#broker.route(subject, body, respond, headers)) throw new NoResponders(`${subject} is not there`);
      });
      asked.then(resolve, reject).finally(cancel);
    });
  }

  #announceChange(): void {
    this.#receive(() => {
      for (const listener of [...this.#changeListeners]) listener();
    });
  }

  #call<T>(act: (broker: SimulatedBroker) => T): Promise<T> {
    return this.#connection.ask((answer) => answer(act(this.#broker)));
  }
}
