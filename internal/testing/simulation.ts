import type { Envelope } from '../../streams/envelope.ts';
import type { DataOf, EventType } from '../../streams/event.ts';
import type { App } from '../platform/app/application.ts';
import { servicesOfApp } from '../platform/app/catalogue.ts';
import { withDefaults } from '../platform/app/descriptions.ts';
import { bindRoutes } from '../platform/app/routes.ts';
import type { BoundRoute } from '../platform/http/routes/application.ts';
import { type DeadLetter, presentLetter } from '../runtime/admin/dead-letter-operations.ts';
import { type Caller, writeCaller } from '../runtime/api/caller.ts';
import type { Reader } from '../runtime/api/context.ts';
import { describe } from '../runtime/api/description.ts';
import { encode } from '../runtime/api/encode.ts';
import type { Command, Query } from '../runtime/api/handlers.ts';
import { attempt } from '../runtime/api/schema-input.ts';
import { subjectOfCall } from '../runtime/api/service.ts';
import { ask, type CallOptions } from '../runtime/processing/calls.ts';
import { DeadLetters } from '../runtime/store/dead-letters.ts';
import { expectedGatesAmong } from '../runtime/sync/gate-membership.ts';
import { retire } from '../runtime/sync/registry.ts';
import type { SimulatedBus } from './jetstream/bus.ts';
import { type ServiceSource, type SimulatedProcess, serviceFrom } from './process.ts';
import { rebuildIn } from './rebuild.ts';
import { answerRequest, type RouteAnswer, type RouteRequest } from './routes.ts';
import { World } from './world.ts';

export interface SimulationOptions {
  /** Decides every fault. 1 if absent. */
  seed?: number;
  /** Delays, duplicates, crashes and losses at the broker. None if absent. */
  faults?: boolean;
  /** When the clock starts. The first moment of 2030, in UTC, if absent. */
  start?: Date;
  /** Values for an application's settings, as its loaders get them. The others have their defaults. */
  settings?: Readonly<Record<string, unknown>>;
}

/** Attributes to set by hand, such as a `caller`, the `id` of an earlier event, or an older `schemaversion`. */
export type Attributes = Partial<Omit<Envelope, 'type' | 'data' | 'calledby'>> & { caller?: Caller };

export type Call<Input, Result> = Command<Input, Result> | Query<Input, Result>;

const nameOf = (service: ServiceSource | string) => (typeof service === 'string' ? service : serviceFrom(service).name);

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;

/** Starts an application, or these services, on the real runtime, with a simulated broker and clock, and waits until they listen. */
export async function simulate(what: App | ServiceSource[], options: SimulationOptions = {}): Promise<Simulation> {
  const simulation = Array.isArray(what) ? new Simulation(what, options) : await simulationOf(what, options);
  await simulation.settle();
  return simulation;
}

async function simulationOf(app: App, options: SimulationOptions): Promise<Simulation> {
  const settings = { ...withDefaults(app), ...options.settings };
  return new Simulation(await servicesOfApp(settings), options, await bindRoutes(app, settings));
}

export class Simulation {
  readonly #routes: readonly BoundRoute[];
  readonly #world: World;
  readonly #caller: SimulatedBus;

  constructor(
    services: ServiceSource[],
    { seed = 1, faults = false, start }: SimulationOptions,
    routes: readonly BoundRoute[] = [],
  ) {
    this.#routes = routes;
    this.#world = new World({
      seed,
      faults,
      start: start?.getTime() ?? Date.UTC(2030, 0),
      ackWait: 30_000,
      maxDeliver: 8,
      expectedGates: expectedGatesAmong(services.map(serviceFrom)),
      // Far rarer than in production, so that a month passes in moments.
      checkpointEvery: faults ? MINUTE : 60 * MINUTE,
    });
    this.#caller = this.#world.connect('the test');
    for (const service of services) this.#world.run(service);
  }

  get now(): number {
    return this.#world.clock.now();
  }

  /**
   * Puts an event on its stream. No service gets it until time passes. The data is encoded as `emit` would encode it.
   * Data that `emit` would refuse, or of another `schemaversion`, is sent as it is.
   */
  publish<Event extends EventType>(
    event: Event,
    given: DataOf<Event>,
    { caller, ...attributes }: Attributes = {},
  ): void {
    const { type, version: schemaversion = 1 } = event;
    const isCurrent = !event.opaque && (attributes.schemaversion ?? schemaversion) === schemaversion;
    const encoded = isCurrent ? attempt(() => encode(type, event.data, given)) : undefined;
    const data = encoded ? encoded.value : given;
    const [id, time] = [this.#world.clock.newId(), new Date(this.now).toISOString()];
    const envelope = {
      specversion: '1.0',
      id,
      source: '/test',
      type,
      time,
      schemaversion,
      calledby: writeCaller(caller),
      ...attributes,
      data,
    };
    this.#world.record.note('the test', `publishes ${type}`);
    this.#world.publish({ subject: type, body: JSON.stringify(envelope) });
  }

  /** Calls a command or a query. With faults it may throw `Unavailable`, whether or not the command took effect. */
  call<Input, Result>(
    service: ServiceSource | string,
    call: Call<Input, Result>,
    input: Input,
    options?: CallOptions,
  ): Promise<Result> {
    return this.request(subjectOfCall(nameOf(service), call as Call<unknown, unknown>), input, options);
  }

  /** The same by subject, as `nats req` would. */
  async request<Result = unknown>(subject: string, input: unknown = {}, options?: CallOptions): Promise<Result> {
    let answered = false;
    const answer = ask<Result>(this.#caller, subject, input, MINUTE, options).finally(() => {
      answered = true;
    });
    answer.catch(() => {});
    await this.#run(DAY, () => answered);
    return answer;
  }

  /** Sends a request such as `GET /orders/7` to one of the application's `routes`. A `caller` stands for its key. */
  http(request: string, options: RouteRequest = {}): Promise<RouteAnswer> {
    return answerRequest(this.#routes, (...call) => this.request(...call), request, options);
  }

  /** Passes time until every event is handled or is a dead letter. Timers that are not due by then stay set. */
  async settle(): Promise<void> {
    const world = this.#world;
    if (!(await this.#run(DAY, () => world.idle))) throw this.#failure('the services are still busy after a day');
    world.faults.renew();
  }

  async advance(milliseconds: number): Promise<void> {
    await this.#run(milliseconds);
  }

  /**
   * Makes a service's tables again from history with this version, as `quadrille rebuild` does, and starts that version.
   * Gives how many events were handled again. If the rebuild is refused, it throws, and the earlier version starts.
   */
  async rebuild(service: ServiceSource): Promise<number> {
    const process = this.#process(nameOf(service));
    await this.settle();
    process.stop();
    let isOver = false;
    const handled = rebuildIn(this.#world, serviceFrom(service), process.db).finally(() => (isOver = true));
    const next = handled.then(
      () => service,
      () => process.source,
    );
    if (!(await this.#run(DAY, () => isOver))) throw this.#failure('the rebuild is still running after a day');
    await this.restart(await next);
    return handled;
  }

  /** Kills a service, which stays down until `restart`. The others can settle without it. */
  stop(service: ServiceSource | string): void {
    this.#process(nameOf(service)).stop();
  }

  /** For a fake that an `onAsync` handler calls: resolves once that much simulated time has passed. `settle` waits for it. */
  sleep(milliseconds: number): Promise<void> {
    const world = this.#world;
    return world.clock.realWork.pause((resume) => world.later(milliseconds, resume));
  }

  /** Like `Math.random`, but decided by the seed. */
  random(): number {
    return this.#world.faults.chance.fraction();
  }

  /** Stops a service and ends its membership, as `quadrille retire` does. */
  async retire(service: ServiceSource): Promise<void> {
    this.stop(service);
    let isRetired = false;
    const tryToRetire = () =>
      retire(this.#caller, describe(serviceFrom(service)), this.#world.clock.now()).then(
        () => (isRetired = true),
        () => this.#world.clock.after(1000, tryToRetire),
      );
    void tryToRetire();
    await this.#run(DAY, () => isRetired);
    await this.settle();
  }

  /** Kills a service and starts it on the same store, or starts a new one. It may be another version. */
  async restart(service: ServiceSource): Promise<void> {
    const process = this.#world.processes.get(serviceFrom(service).name);
    process?.kill();
    await this.advance(0);
    if (process) process.source = service;
    process ? process.start() : this.#world.run(service);
    await this.settle();
  }

  /** Every event that the services have emitted, once each and oldest first. */
  get events(): readonly Envelope[] {
    return this.#world.record.events;
  }

  /** The data of those of one type. */
  emitted<Event extends EventType>({ type }: Event): DataOf<Event>[] {
    return this.events.filter((event) => event.type === type).map(({ data }) => data as DataOf<Event>);
  }

  get deadLetters(): DeadLetter[] {
    return [...this.#world.processes.values()].flatMap(({ name, db }) =>
      new DeadLetters(db).list({ limit: Number.MAX_SAFE_INTEGER }).map((row) => presentLetter(name, row)),
    );
  }

  db(service: ServiceSource | string): Reader {
    return this.#process(nameOf(service)).db.reader;
  }

  /** What has happened, one line each. With a key, the events about other keys are left out. */
  trace(key?: string): string {
    return this.#world.record.trace(key);
  }

  #process(name: string): SimulatedProcess {
    const process = this.#world.processes.get(name);
    if (!process) throw new Error(`no service here is called ${JSON.stringify(name)}`);
    return process;
  }

  async #run(milliseconds: number, done?: () => boolean): Promise<boolean> {
    const { clock, record } = this.#world;
    const finished = await clock.run(this.now + milliseconds, () => record.problems.length > 0 || done?.() === true);
    const [problem] = record.problems.splice(0);
    if (problem) throw this.#failure(problem);
    return finished;
  }

  #failure(what: string): Error {
    const lastLines = this.trace().split('\n').slice(-20);
    return new Error([`Seed ${this.#world.settings.seed}: ${what}`, ...lastLines].join('\n'));
  }
}
