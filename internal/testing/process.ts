import type { Clock } from '../runtime/api/clock.ts';
import type { AsyncContext, Context } from '../runtime/api/context.ts';
import { messageOf } from '../runtime/api/errors.ts';
import type { Handler } from '../runtime/api/handlers.ts';
import { inPlace, type Service } from '../runtime/api/service.ts';
import { Host } from '../runtime/host.ts';
import { DEFAULT_TIMEOUT } from '../runtime/processing/async-work.ts';
import type { SimulatedDatabase } from './database.ts';
import type { Environment } from './environment.ts';

/** A function makes the service anew at each start, so that a crash also costs it what it keeps in memory. */
export type ServiceSource = Service | (() => Service);

export const INJECTED_ERROR = 'a simulated fault struck the handler';

export const serviceFrom = (source: ServiceSource): Service =>
  inPlace(typeof source === 'function' ? source() : source);

/** The real `Host` of one service, in a process that can die at any commit and then starts again. */
export class SimulatedProcess {
  readonly name: string;
  readonly db: SimulatedDatabase;
  source: ServiceSource;
  /** Absent while the process is down. */
  host: Host | undefined;
  readonly #world: Environment;
  #kill = () => {};
  #stops = 0;
  #isStopped = false;

  constructor(world: Environment, name: string, source: ServiceSource, db: SimulatedDatabase) {
    this.name = name;
    this.db = db;
    this.source = source;
    this.#world = world;
  }

  /** At rest, or else stopped on purpose. */
  get idle(): boolean {
    return this.host ? isAtRest(this.#world, this.host) : this.#isStopped;
  }

  start(service = serviceFrom(this.source)): void {
    const { record, settings, faults } = this.#world;
    const bus = this.#world.connect(this.name);
    let alive = true;
    this.#isStopped = false;
    this.#kill = () => {
      alive = false;
      bus.die();
      this.host = undefined;
    };
    const survives = (fault: 'crashBeforeCommit' | 'crashAfterCommit', when: string) => {
      if (this.host && faults.strikes(fault, this.name)) this.crash(when);
      return alive;
    };
    const hasRoom = () => !(this.host && faults.strikes('fullDisk') && record.note(this.name, 'finds its disk full'));
    this.db.disk = {
      beforeCommit: () => survives('crashBeforeCommit', 'before a commit') && hasRoom(),
      afterCommit: () => survives('crashAfterCommit', 'after a commit'),
    };
    record.expect(service);
    this.host = Host.start({
      service: { ...service, handlers: service.handlers.map((handler) => withFaults(this.#world, this.name, handler)) },
      db: this.db,
      bus,
      clock: this.#clockWhile(() => alive),
      log: record.logOf(this.name, () => alive),
      policy: settings,
      checkpointEvery: settings.checkpointEvery,
      expected: settings.expected,
      expectedGates: settings.expectedGates,
      proposeInstallation: () => 'simulation',
    });
    this.host.ended.catch((error) => record.problems.push(`${this.name} refuses to run: ${messageOf(error)}`));
  }

  kill(): void {
    this.#kill();
  }

  /** Kills it, and calls off any planned start. */
  stop(): void {
    this.#stops++;
    this.#isStopped = true;
    this.kill();
  }

  crash(when: string): void {
    this.#world.record.note(this.name, `crashes ${when}`);
    this.stopFor(this.#world.faults.outage());
  }

  stopFor(milliseconds: number): void {
    const world = this.#world;
    const stop = ++this.#stops;
    this.kill();
    world.later(milliseconds, () => {
      if (this.host || stop !== this.#stops) return;
      world.record.note(this.name, 'starts again');
      this.start();
    });
  }

  #clockWhile(alive: () => boolean): Clock {
    const { clock, faults } = this.#world;
    return {
      now: () => clock.now(),
      newId: () => clock.newId(),
      soon: (act) => clock.soon(() => alive() && act()),
      shortly: (act) => clock.shortly(() => alive() && act()),
      after(milliseconds, act) {
        const wait = faults.strikes('earlyTimer') ? milliseconds * faults.chance.fraction() : milliseconds;
        return clock.after(wait, () => alive() && act());
      },
    };
  }
}

export function withFaults({ clock, faults }: Environment, service: string, handler: Handler): Handler {
  const injectError = () => {
    if (faults.strikes('handlerError', service)) throw new Error(INJECTED_ERROR);
  };
  if (handler.kind === 'async') {
    return {
      ...handler,
      handle(data: unknown, context: AsyncContext) {
        const work = clock.realWork.run(() => handler.handle(data, context), handler.timeout ?? DEFAULT_TIMEOUT);
        return work.then(injectError);
      },
    };
  }
  if (handler.kind === 'command' || handler.kind === 'query' || handler.kind === 'start') return handler;
  return {
    ...handler,
    handle(data: unknown, context: Context) {
      const result = handler.handle(data, context);
      // Only now, so that all of its work has to be taken back.
      injectError();
      return result;
    },
  };
}

/** Connected, with nothing to read, to publish or to fire. */
export const isAtRest = ({ broker, clock }: Environment, host: Host): boolean =>
  host.trouble === undefined &&
  host.sync.unsent === 0 &&
  !host.isReleasing &&
  host.sync.consumers.every(({ definition: { stream, name } }) => broker.consumer(stream, name)?.drained) &&
  (host.store.timers.nextDue ?? Number.POSITIVE_INFINITY) > clock.now();
