import { assertFields, mistake } from '../../../streams/declaring.ts';
import type { DataOf, EventType } from '../../../streams/event.ts';
import { type Caller, writeCaller } from '../../runtime/api/caller.ts';
import type { Command, Query } from '../../runtime/api/handlers.ts';
import type { Service } from '../../runtime/api/service.ts';
import { validTraceparent } from '../../runtime/api/telemetry.ts';
import { jsonFor } from '../../runtime/api/wire.ts';
import type { NatsBus } from '../../runtime/bus/nats-bus.ts';
import { findProject } from '../config/project.ts';
import { readSettings, variableOf, withFlags } from '../config/settings.ts';
import { refuseWrongBroker, withAccessAdvice } from '../data/broker-access.ts';
import { busFor } from '../data/bus.ts';
import { Directory, type SendOptions } from '../inspect/directory.ts';
import type { EnvelopeOf } from './envelope.ts';
import { failoverLookup } from './failover-lookup.ts';
import { publishEvent } from './publish.ts';
import { Waiters, type WaitOptions } from './waiters.ts';

export type CallOptions = SendOptions;

export interface ConnectOptions extends Pick<CallOptions, 'caller' | 'timeout'> {
  /** In place of `NATS_URL`. */
  natsUrl?: string | undefined;
  /** The data folder whose private broker to use, in place of `QUADRILLE_DATA`. */
  data?: string | undefined;
  cell?: string | undefined;
  jsDomain?: string | undefined;
  /** Variables, such as `NATS_USER`, that are added to those of the process. */
  env?: NodeJS.ProcessEnv | undefined;
}

/** What is left of a value once it has been JSON. A result has no schema, which could bring a Date back. */
type AsJson<T> = unknown extends T
  ? T
  : T extends { toJSON(): infer Json }
    ? Json
    : T extends object
      ? { [Field in keyof T]: AsJson<T[Field]> }
      : T;

// biome-ignore lint/suspicious/noConfusingVoidType: a handler without a result returns void
type Answer<Result> = Result extends undefined | void ? null : AsJson<Result>;

const DEFAULT_TIMEOUT = 15_000;
const LONGEST_TIMEOUT = 2 ** 31 - 1;

export async function openClient(options: ConnectOptions = {}): Promise<Client> {
  assertFields('connect', options, ['natsUrl', 'data', 'cell', 'jsDomain', 'env', 'caller', 'timeout']);
  const { natsUrl, cell, jsDomain, caller, timeout = DEFAULT_TIMEOUT } = options;
  writeCaller(caller);
  const env: NodeJS.ProcessEnv = { ...process.env, ...options.env, ...(natsUrl && { NATS_URL: natsUrl }) };
  const data = options.data ?? (env[variableOf('data')]?.trim() || findProject()?.data);
  const settings = readSettings(withFlags(env, { data, cell, jsDomain }));
  await refuseWrongBroker(settings);
  const bus = await busFor('client', settings)
    .connect()
    .catch(async (error) => {
      throw await withAccessAdvice(error, settings);
    });
  return new Client(
    bus,
    { caller, timeout },
    {
      spansServers: Boolean(bus.server?.clustered || settings.jsDomain),
      failover: settings.failover ?? false,
    },
  );
}

/** One connection to a running application. It reconnects by itself, and serves any number of requests at once. */
export class Client {
  readonly #bus: NatsBus;
  readonly #directory: Directory;
  readonly #hasFailover: (service: string) => Promise<boolean>;
  readonly #waiters: Waiters;
  readonly #defaults: { caller: Caller | undefined; timeout: number };
  readonly #inFlight = new Set<Promise<unknown>>();
  #closing: Promise<void> | undefined;

  constructor(
    bus: NatsBus,
    defaults: { caller: Caller | undefined; timeout: number },
    { spansServers, failover }: { spansServers: boolean; failover: boolean },
  ) {
    this.#bus = bus;
    this.#directory = new Directory(bus);
    this.#hasFailover = failover ? async () => true : failoverLookup(bus);
    this.#waiters = new Waiters(this.#directory, spansServers);
    this.#defaults = defaults;
  }

  /** Gives the result of a command or a query. Throws the service's `Rejection`, or `Unavailable`. */
  call<Input, Result, Sent>(
    service: Service | string,
    call: Command<Input, Result, Sent> | Query<Input, Result, Sent>,
    input: NoInfer<Input | (unknown extends Sent ? never : Sent)>,
    options?: CallOptions,
  ): Promise<Answer<Result>> {
    return this.#request('call', options, async (settled) => {
      const name = typeof service === 'string' ? service : (service?.replaces ?? service?.name);
      if (!name || !call?.input) mistake('call takes a service, one of its commands or queries, and the input');
      const isIts = ({ handlers }: Service) => handlers.some((one) => 'name' in one && one.name === call.name);
      if (typeof service !== 'string' && !isIts(service)) mistake(`${name} has no command or query ${call.name}`);
      const json = jsonFor(call.input, input === undefined ? {} : input);
      return (await this.#hasFailover(name))
        ? this.#directory.sendToActive(name, call, json, settled)
        : this.#directory.send(name, call, json, settled);
    });
  }

  /** Publishes an `external` event. Resolves once the broker has stored it, and keeps trying until the timeout. */
  publish<Event extends EventType>(
    event: Event,
    data: DataOf<Event>,
    options?: CallOptions,
  ): Promise<EnvelopeOf<Event>> {
    return this.#request('publish', options, async (settled) => {
      if (!event?.data) mistake('publish takes what defineEvent returns, and its data');
      const envelope = await publishEvent(this.#bus, event, () => jsonFor(event.data, data), settled);
      return { ...envelope, data } as EnvelopeOf<Event>;
    });
  }

  /** Gives an event of one of these types about the key, whether it came before this call or comes after it. */
  async waitFor<Event extends EventType>(
    key: string | number,
    events: Event | readonly Event[],
    options?: WaitOptions,
  ): Promise<EnvelopeOf<Event>> {
    this.#assertOpen();
    return this.#waiters.add(key, [events].flat() as EventType[], options) as Promise<EnvelopeOf<Event>>;
  }

  /** Rejects every `waitFor`, lets the calls and events that are under way finish, and disconnects. */
  close(): Promise<void> {
    this.#waiters.close();
    this.#closing ??= Promise.allSettled(this.#inFlight).then(() => this.#bus.close());
    return this.#closing;
  }

  async #request<T>(
    method: string,
    options: CallOptions = {},
    send: (options: CallOptions & { timeout: number }) => Promise<T>,
  ): Promise<T> {
    this.#assertOpen();
    assertFields(method, options, ['caller', 'idempotencyKey', 'timeout', 'traceparent']);
    const { caller = this.#defaults.caller, timeout = this.#defaults.timeout, idempotencyKey } = options;
    if (!(timeout > 0)) mistake(`${method}: timeout must be a number of milliseconds above 0`);
    const traceparent = validTraceparent(options.traceparent);
    const sending = send({ caller, idempotencyKey, traceparent, timeout: Math.min(timeout, LONGEST_TIMEOUT) });
    this.#inFlight.add(sending);
    return sending.finally(() => this.#inFlight.delete(sending));
  }

  #assertOpen(): void {
    if (this.#closing) throw new Error('the client is closed');
  }
}
