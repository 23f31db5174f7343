import { AsyncLocalStorage } from 'node:async_hooks';
import { existsSync, realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import type { Handler } from '../../runtime/api/handlers.ts';
import { type Service, triggerOf } from '../../runtime/api/service.ts';
import type { Log } from '../../runtime/api/telemetry.ts';
import { type AppSettings, isServiceOf } from '../app/application.ts';
import { servicesIn } from '../app/catalogue.ts';
import { Watchdog } from './watchdog.ts';

const OWN_CODE = new URL('../../..', import.meta.url).href;

/** Whose code began a piece of work. */
type Origin = { module: string } | { service: string; handler: string };

/**
 * Runs users' modules so that a mistake in one costs as little as it can. An error that their code leaves uncaught is
 * logged, and any other still ends the process. Code that blocks the process ends it. Only a process with such a
 * module pays for this.
 */
export class UserCode {
  readonly #origins = new AsyncLocalStorage<Origin>();
  /** Each module, by the URL of its folder. */
  readonly #modules = new Map<string, string>();
  readonly #settings: AppSettings;
  readonly #log: Log;
  readonly #watchdog = new Watchdog();

  constructor(settings: AppSettings, log: Log) {
    this.#settings = settings;
    this.#log = log;
  }

  /** Starts the watchdog's thread, and takes over uncaught errors. */
  start(): void {
    this.#watchdog.start(this.#settings.blockTimeout);
    process.on('uncaughtException', this.#onUncaught).on('unhandledRejection', this.#onUncaught);
  }

  async load(nameOrPath: string): Promise<Service[]> {
    const { app, appModule } = this.#settings;
    const module = (isServiceOf(app, nameOrPath) && appModule) || nameOrPath;
    if (existsSync(module)) this.#modules.set(pathToFileURL(`${dirname(realpathSync(module))}/`).href, module);
    const services = await this.#origins.run({ module }, () => servicesIn(nameOrPath, this.#settings));
    return services.map((service) => ({
      ...service,
      handlers: service.handlers.map((handler) => this.#tracked(service.name, handler)),
    }));
  }

  /** Applies `--block-timeout`. Called after loading, migrations and `onStart`, which have no time limit. */
  armWatchdog(): void {
    this.#watchdog.arm();
  }

  /** The same holds for the migrations and `onStart` of a takeover, which run later. */
  allowBlocking(): void {
    this.#watchdog.allowBlocking();
  }

  /** Stops catching uncaught errors, so that a failing process shows them. */
  release(): void {
    process.off('uncaughtException', this.#onUncaught).off('unhandledRejection', this.#onUncaught);
  }

  #tracked<H extends Handler>(service: string, handler: H): H {
    const origin = { service, handler: triggerOf(service, handler) };
    const onBegin = this.#watchdog.register(`${service} on ${origin.handler}`);
    const handle = (...args: unknown[]) => {
      onBegin();
      return this.#origins.run(origin, () => Reflect.apply(handler.handle, handler, args));
    };
    return { ...handler, handle };
  }

  readonly #onUncaught = (error: unknown): void => {
    const origin = this.#origins.getStore() ?? this.#throwerOf(error);
    if (origin) {
      this.#log.error({ ...origin, stack: inspect(error) }, 'its code left an error uncaught');
    } else {
      console.error(error);
      process.exit(1);
    }
  };

  /** Some callbacks, such as a microtask or a listener on a handler's `signal`, throw outside their origin's context. */
  #throwerOf(error: unknown): Origin | undefined {
    const stack = (error instanceof Error && error.stack) || '';
    const [, scheme, path] = /^ +at (?:.*?\()?(file:\/\/)?(\/.*):\d+:\d+\)?$/m.exec(stack) ?? [];
    if (!path) return undefined;
    const file = scheme ? scheme + path : pathToFileURL(path).href;
    for (const [folder, module] of file.startsWith(OWN_CODE) ? [] : this.#modules) {
      if (file.startsWith(folder) && !file.includes('node_modules/', folder.length)) return { module };
    }
    return undefined;
  }
}
