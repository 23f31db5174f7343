import { covers } from '../../../streams/topology.ts';
import type { Operations } from '../../runtime/admin/operations.ts';
import type { ServiceDescription } from '../../runtime/api/description.ts';
import {
  isRejection,
  isUnavailable,
  messageOf,
  NoResponders,
  Rejection,
  Unavailable,
} from '../../runtime/api/errors.ts';
import type { Command, Query } from '../../runtime/api/handlers.ts';
import { type Service, subjectOfCall } from '../../runtime/api/service.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import type { Host } from '../../runtime/host.ts';
import { ask, type CallOptions } from '../../runtime/processing/calls.ts';
import { newRetryKey } from '../../runtime/processing/idempotency.ts';
import { registeredServices } from '../../runtime/sync/registry.ts';
import { HANDOVER_TIMEOUT, Outages, untilAnswered } from './handover.ts';

type Call = Command<never, unknown> | Query<never, unknown> | Command | Query;
export type InputOf<C> = C extends { handle(input: infer Input, context: never): unknown } ? Input : never;
type Returned<C> = C extends { handle(input: never, context: never): infer Result } ? Result : never;
/** JSON has no `undefined`. */
export type ResultOf<C> = undefined extends Returned<C> ? NonNullable<Returned<C>> | null : Returned<C>;

/** Enough of a command or a query to call it. */
type Named = Pick<Call, 'kind' | 'name'> & Pick<Command, 'subject'>;

export interface SendOptions extends CallOptions {
  /** In milliseconds. */
  timeout?: number | undefined;
}

export interface Repetition {
  /**
   * Under failover: the command has the same effect however often it runs, so it is sent again without a key, and its
   * answer is not stored.
   */
  repeatable?: boolean | undefined;
}

export interface Gathered<T> {
  answers: { service: string; answer: T }[];
  /** The services that did not answer, or that failed. */
  unavailable: string[];
  /** Why, for each of those. */
  reasons: Record<string, string>;
}

export interface DirectoryOptions {
  /** A service in the same process. It is called directly, so it answers even without the broker. */
  local?: Host | undefined;
  /** The services have standbys, so a call waits for the next active copy. */
  failover?: boolean | undefined;
  /** The services that the application requires. They are asked even while the broker, which lists services, is away. */
  expected?: readonly string[];
  /** The service that the name `gateway` stands for. Without one, it is the service that stores routes' events. */
  gatewayService?: string | undefined;
}

const QUERY_TIMEOUT = 2000;
const COMMAND_TIMEOUT = 10_000;
const REGISTRY_CACHE_MS = 2000;

const IN_DOUBT = '. The command may have taken effect: repeat it only with the same Idempotency-Key';

/** How an observer finds the services and asks them things. Services never use it: they know only events. */
export class Directory {
  readonly bus: Bus;
  readonly #local: Host | undefined;
  readonly #failover: boolean;
  readonly #outages = new Outages();
  readonly gatewayService: string;
  readonly expected: readonly string[];
  #known: ServiceDescription[] = [];
  #reading: { at: number; services: Promise<ServiceDescription[]> } | undefined;

  constructor(
    bus: Bus,
    {
      local,
      failover = false,
      expected = [],
      gatewayService = local?.service.name ?? 'gateway',
    }: DirectoryOptions = {},
  ) {
    this.bus = bus;
    this.#local = local;
    this.#failover = failover;
    this.expected = expected;
    this.gatewayService = gatewayService;
  }

  /** Every service that has not been retired. While the broker is away, those last seen. */
  services(): Promise<ServiceDescription[]> {
    if (!this.#reading || performance.now() - this.#reading.at > REGISTRY_CACHE_MS) {
      const services = registeredServices(this.bus).then(
        (found) => {
          this.#known = found;
          return found;
        },
        () => this.#known,
      );
      this.#reading = { at: performance.now(), services };
    }
    return this.#reading.services;
  }

  /** Calls one of a service's commands or queries. A number in place of the options is the timeout. */
  call<C extends Call>(
    service: Service,
    call: C,
    input: InputOf<C>,
    options?: number | (SendOptions & Repetition),
  ): Promise<ResultOf<C>> {
    return this.send(service.name, call, input, typeof options === 'number' ? { timeout: options } : options);
  }

  /** The same for input that is already JSON. If a command may have reached its service, `Unavailable` says so. */
  send<Result = unknown>(service: string, call: Named, input: unknown, options: SendOptions = {}): Promise<Result> {
    return this.#failover
      ? this.sendToActive(service, call, input, options)
      : this.#sendOnce(service, call, input, options);
  }

  /**
   * Sends a call until the service's active copy answers it, so that it outlasts a handover. A command that has no key
   * gets one, and takes effect once. `inProcess` may make an attempt in place of the broker.
   */
  async sendToActive<Result>(
    service: string,
    call: Named,
    input: unknown,
    options: SendOptions & Repetition,
    inProcess?: (origin: CallOptions) => Promise<Result> | undefined,
  ): Promise<Result> {
    const { caller, traceparent, repeatable = call.kind === 'query' } = options;
    const idempotencyKey = options.idempotencyKey ?? (repeatable ? undefined : newRetryKey());
    const origin = { caller, traceparent, idempotencyKey };
    const attempt = (timeLeft: number) =>
      inProcess?.(origin) ?? this.#ask<Result>(service, call, input, timeLeft, origin);
    const failsFast = this.#outages.isDown(service);
    const timeout = options.timeout ?? (failsFast && call.kind === 'query' ? QUERY_TIMEOUT : HANDOVER_TIMEOUT);
    const startedAt = performance.now();
    try {
      const result = await untilAnswered(attempt, { timeout, failsFast });
      this.#outages.noteAnswer(service);
      return result;
    } catch (error) {
      if (isUnavailable(error)) this.#outages.noteFailure(service, performance.now() - startedAt);
      else this.#outages.noteAnswer(service);
      return this.#explain(service, call, error);
    }
  }

  #sendOnce<Result>(service: string, call: Named, input: unknown, options: SendOptions): Promise<Result> {
    const asked = this.#ask<Result>(service, call, input, options.timeout ?? QUERY_TIMEOUT, options);
    return asked.catch((error) => this.#explain(service, call, error));
  }

  #ask<Result>(service: string, call: Named, input: unknown, timeout: number, origin: CallOptions): Promise<Result> {
    if (!this.bus.connected) return Promise.reject(new NoResponders('the broker is unreachable'));
    return ask(this.bus, subjectOfCall(service, call as Command), input, timeout, origin);
  }

  async #explain(service: string, call: Named, error: unknown): Promise<never> {
    if (!isUnavailable(error)) throw error;
    const message = `the ${service} service is unavailable: ${error.message}`;
    if (!(error instanceof NoResponders)) throw new Unavailable(call.kind === 'command' ? message + IN_DOUBT : message);
    if (this.bus.connected) await this.#refuseIfLeftOut(service, call);
    throw new NoResponders(message);
  }

  /** A call that a service's replacement does not have will not succeed later either. */
  async #refuseIfLeftOut(service: string, call: Named): Promise<void> {
    const subject = subjectOfCall(service, call as Command);
    const { replacement, handlers = [] } = (await this.services()).find(({ name }) => name === service) ?? {};
    if (!replacement || call.name.startsWith('runtime.') || handlers.some(({ trigger }) => covers(trigger, subject)))
      return;
    const message = `${replacement} runs in the place of ${service}, and has no ${call.kind} "${call.name}"`;
    throw new Rejection(message, { code: 'not_implemented' });
  }

  /** The same by name, for a caller that has no declaration. */
  request<Result = unknown>(service: string, name: string, input: unknown, timeout?: number): Promise<Result> {
    // It may be a command, and a query ignores the key.
    const idempotencyKey = this.#failover ? newRetryKey() : undefined;
    return this.send(service, { kind: 'query', name }, input, { timeout, idempotencyKey });
  }

  /** Calls one of the operations that every service has. */
  async operate<Name extends keyof Operations>(service: string, name: Name, input: InputOf<Operations[Name]>) {
    type Result = ResultOf<Operations[Name]>;
    if (service === this.#local?.service.name) {
      return ((await this.#local.call(this.#local.operations[name] as Query, input)) ?? null) as Result;
    }
    // A status says how things stand now, so it does not wait for a handover.
    if (this.#failover && name !== 'status') return this.request<Result>(service, `runtime.${name}`, input);
    const timeout = name === 'settleLetters' ? COMMAND_TIMEOUT : QUERY_TIMEOUT;
    return this.#sendOnce<Result>(service, { kind: 'query', name: `runtime.${name}` }, input, { timeout });
  }

  /** Asks every service, or those named, and keeps whatever answers come. */
  async gather<Name extends keyof Operations>(name: Name, input: InputOf<Operations[Name]>, only?: readonly string[]) {
    const gathered: Gathered<ResultOf<Operations[Name]>> = { answers: [], unavailable: [], reasons: {} };
    const services = only ?? (await this.serviceNames());
    const results = await Promise.allSettled(services.map((service) => this.operate(service, name, input)));
    for (const [i, result] of results.entries()) {
      const service = services[i] as string;
      if (result.status === 'fulfilled') {
        gathered.answers.push({ service, answer: result.value });
      } else if (isRejection(result.reason)) {
        throw result.reason;
      } else {
        gathered.unavailable.push(service);
        gathered.reasons[service] = messageOf(result.reason);
      }
    }
    return gathered;
  }

  async serviceNames(): Promise<string[]> {
    const names = (await this.services()).map(({ name }) => name);
    const presumed = this.bus.connected ? [] : this.expected;
    return [...new Set([...names, ...presumed, ...(this.#local ? [this.#local.service.name] : [])])].sort();
  }
}
