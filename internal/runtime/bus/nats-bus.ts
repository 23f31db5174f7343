import { setTimeout as sleep } from 'node:timers/promises';
import type { JetStreamManager } from '@nats-io/jetstream';
import type { Msg, NatsConnection, NodeConnectionOptions, Subscription } from '@nats-io/transport-node';
import { type CellNames, cellNames } from '../../../streams/jetstream.ts';
import type { ConsumerDefinition } from '../../../streams/topology.ts';
import { messageOf, Unavailable, UserError } from '../api/errors.ts';
import type { Log } from '../api/telemetry.ts';
import type { Bus, Headers, Incoming, Outgoing, Pull, PullListener, Reply } from './bus.ts';
import { jetstream, nats } from './client.ts';
import { connectionOptions, destroySocket, openConnection } from './connect.ts';
import { Majority } from './majority.ts';
import { NatsFrames } from './nats-frames.ts';
import { headerOf, jetStreamApi, maxPayloadOf, statusOf, type Wire } from './nats-message.ts';
import { NatsPull } from './nats-pull.ts';
import { NatsReader } from './nats-reader.ts';
import { NatsReplies, respondInParts } from './nats-replies.ts';
import { CHANGELOG_TIMEOUT_MS, NatsStreams } from './nats-streams.ts';

export interface NatsBusOptions {
  /** Names the connection and its reply inboxes, so that permissions can keep one process's replies from another. */
  name: string;
  cell?: string | undefined;
  /** Needed where JetStream runs on the other side of a leaf node. */
  jsDomain?: string | undefined;
  env?: NodeJS.ProcessEnv;
  log?: Log;
}

interface Listening {
  subject: string;
  queue: string | undefined;
  listener(message: Incoming): void;
  subscription?: Subscription;
}

export const inboxPrefix = (name: string, names: CellNames): string => `_INBOX.${names.subject(name)}`;

/** NATS checks no permission on a reply subject, so one device could have an answer sent to another's subject. */
const isAimedAtPeer = ({ subject, reply }: Msg) => reply?.startsWith(`${subject.split('.', 1)[0]}.`);

/** The bus on a real NATS connection. It can be used before it connects, and it reconnects for ever. */
export class NatsBus extends NatsStreams implements Bus {
  connected = false;
  protected readonly names: CellNames;
  readonly #options: NodeConnectionOptions;
  readonly #api: string;
  readonly #log: Log | undefined;
  readonly #changeListeners = new Set<() => void>();
  readonly #listening = new Set<Listening>();
  #open: { wire: Wire; replies: NatsReplies; manager: JetStreamManager } | undefined;
  #closed = false;

  constructor({ name, cell, jsDomain, env = process.env, log }: NatsBusOptions) {
    super();
    this.names = cellNames(cell);
    this.#options = { ...connectionOptions(env), name, inboxPrefix: inboxPrefix(name, this.names) };
    this.#api = jetStreamApi(jsDomain);
    this.#log = log;
  }

  /** Tries once, for commands that should fail at once without a broker. */
  async connect(): Promise<this> {
    const majority = new Majority(this.#options, this.#log);
    const connection = await openConnection(majority.options).catch((error) => {
      throw new UserError(`Cannot connect to NATS at ${this.#options.servers}: ${messageOf(error)}`, { cause: error });
    });
    if (this.#closed) return connection.close().then(() => this);
    const wire = {
      connection,
      frames: new NatsFrames(connection),
      reader: new NatsReader(connection),
      names: this.names,
      api: this.#api,
      newInbox: () => nats.createInbox(this.#options.inboxPrefix),
    };
    const manager = await jetstream.jetstreamManager(connection, {
      apiPrefix: this.#api,
      checkAPI: false,
      timeout: 3000,
    });
    this.#open = { wire, manager, replies: new NatsReplies(wire) };
    void majority.watch(wire);
    for (const listening of this.#listening) this.#attach(listening, wire);
    void this.#watch(connection);
    this.#setConnected(true);
    return this;
  }

  /** Keeps trying, for services, which may start before the broker. Rejects only if it refuses the credentials. */
  async connectPatiently(): Promise<void> {
    for (let failures = 0; !this.#closed && !this.#open; failures++) {
      try {
        await this.connect();
      } catch (error) {
        if (error instanceof Error && error.cause instanceof nats.AuthorizationError) throw error;
        if (failures % 100 === 10) this.#log?.warn({}, `${messageOf(error)}. Still trying.`);
        await sleep(Math.min(20 * (failures + 1), 300));
      }
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    const connection = this.#open?.wire.connection;
    if (this.connected) await Promise.race([connection?.flush().catch(() => {}), sleep(1000, null, { ref: false })]);
    this.#setConnected(false);
    await connection?.close();
  }

  /** For subjects that no cell owns, such as service discovery. */
  get connection(): NatsConnection | undefined {
    return this.#open?.wire.connection;
  }

  get server(): Bus['server'] {
    const info = this.connection?.info;
    return info && { maxPayload: info.max_payload, clustered: Boolean(info.cluster) };
  }

  onChange(listener: () => void): () => void {
    this.#changeListeners.add(listener);
    return () => this.#changeListeners.delete(listener);
  }

  async publish(messages: readonly Outgoing[]): Promise<number> {
    return this.#live().replies.publish(messages);
  }

  async readBytes(stream: string, seq: number): Promise<Uint8Array | undefined> {
    const subject = `${this.#api}.DIRECT.GET.${this.names.stream(stream)}`;
    const { connection } = this.#live().wire;
    const message = await connection.request(subject, `{"seq":${seq}}`, { timeout: CHANGELOG_TIMEOUT_MS });
    return statusOf(message) ? undefined : message.data;
  }

  async request(subject: string, body: string, timeout: number, headers?: Headers): Promise<Reply> {
    return this.#live().replies.request(subject, body, timeout, headers);
  }

  pull(consumer: ConsumerDefinition, listener: PullListener): Pull {
    return new NatsPull(this.#live().wire, consumer, listener);
  }

  notify(subject: string, body: string): void {
    try {
      if (this.connected) this.connection?.publish(this.names.subject(subject), body);
    } catch (error) {
      this.#log?.error({ subject, reason: messageOf(error) }, 'a notification was not sent');
    }
  }

  serve(subject: string, listener: (message: Incoming) => void): () => void {
    return this.subscribe(subject, listener, 'quadrille');
  }

  subscribe(subject: string, listener: (message: Incoming) => void, queue?: string): () => void {
    const listening: Listening = { subject, queue, listener };
    this.#listening.add(listening);
    if (this.#open && !this.#closed) this.#attach(listening, this.#open.wire);
    return () => {
      this.#listening.delete(listening);
      // A request that is already on its way to us has gone to nobody else.
      if (queue && this.connected) listening.subscription?.drain().catch(() => {});
      else listening.subscription?.unsubscribe();
    };
  }

  /** For `restore`. No service ever does this. */
  async deleteStream(name: string): Promise<void> {
    await this.manager().streams.delete(this.names.stream(name));
  }

  protected manager(): JetStreamManager {
    return this.#live().manager;
  }

  #live() {
    if (!this.#open || !this.connected) throw new Unavailable('the broker is unreachable');
    return this.#open;
  }

  #attach(listening: Listening, { connection, names }: Wire): void {
    listening.subscription = connection.subscribe(names.subject(listening.subject), {
      queue: listening.queue,
      callback: (error, message) => {
        if (error) return;
        listening.listener({
          subject: names.localSubject(message.subject),
          bytes: message.data,
          header: (name) => headerOf(message, name),
          wantsAnswer: Boolean(message.reply),
          respond: (body, headers) =>
            this.connected &&
            !isAimedAtPeer(message) &&
            respondInParts(message, maxPayloadOf(connection), body, headers),
        });
      },
    });
  }

  async #watch(connection: NatsConnection): Promise<void> {
    for await (const status of connection.status()) {
      if (status.type === 'error') this.#log?.error({}, `NATS: ${status.error.message}`);
      if (status.type === 'staleConnection' || status.type === 'forceReconnect') destroySocket(connection);
      if (status.type === 'disconnect') this.#setConnected(false);
      if (status.type === 'reconnect') this.#setConnected(!this.#closed);
    }
  }

  #setConnected(connected: boolean): void {
    if (connected === this.connected) return;
    this.connected = connected;
    for (const listener of [...this.#changeListeners]) listener();
    if (!connected) this.#open?.replies.abandon();
  }
}
