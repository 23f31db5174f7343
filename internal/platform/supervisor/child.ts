import { type ChildProcess, fork } from 'node:child_process';
import { match } from 'ts-pattern';
import { callSubject } from '../../../streams/topology.ts';
import { UserError } from '../../runtime/api/errors.ts';
import type { Log } from '../../runtime/api/telemetry.ts';
import type { NatsBus } from '../../runtime/bus/nats-bus.ts';
import { readSettings } from '../config/settings.ts';
import { DISMISS, type Report, reportIn, supervisionEnv } from '../run/supervision.ts';
import { Activator } from './activator.ts';
import { MALLOC_ENV, nodeFlags } from './memory.ts';
import { Supervised } from './supervised.ts';

export interface ChildOptions {
  /** The CLI's own script. */
  script: string;
  env: NodeJS.ProcessEnv;
  log: Log;
  /** Present with --idle or --with. */
  bus: NatsBus | undefined;
}

/** One `quadrille run` under `quadrille up` or `quadrille dev`. */
export class Child {
  readonly #bus: NatsBus | undefined;
  readonly #log: Log;
  readonly #supervised: Supervised;
  /** The services of a user's module, each with how to stop listening for its dismissal. */
  readonly #services = new Map<string, (() => void) | undefined>();
  readonly #retired: string[] = [];
  #firstStart: { resolve(url?: string): void; reject(error: Error): void } | undefined;
  #onReady: (() => void) | undefined;
  #activator: Activator | undefined;
  #stopped = false;

  constructor(name: string, { script, env, log, bus }: ChildOptions) {
    this.#bus = bus;
    this.#log = log.child({ service: name });
    const launch = () => {
      const child = fork(script, ['run', name], {
        env: { ...MALLOC_ENV, ...env, ...supervisionEnv(this.#activator?.stayedConnected, this.#retired) },
        execArgv: nodeFlags(env),
        stdio: ['ignore', 1, 2, 'ipc'],
      });
      return child.on('message', (message: object) => {
        const report = reportIn(message);
        if (report && !this.#stopped) this.#onReport(child, report);
      });
    };
    this.#supervised = new Supervised(this.#log, launch, readSettings(env).drainTimeout);
  }

  /** Resolves when the process is first ready, with its address if it has one. Rejects if it refuses to start. */
  start(): Promise<string | undefined> {
    return new Promise((resolve, reject) => {
      this.#firstStart = { resolve, reject };
      this.#supervised.start().catch(reject);
    });
  }

  stop(): Promise<void> {
    this.#stopped = true;
    this.#activator?.close();
    for (const unserve of this.#services.values()) unserve?.();
    return this.#supervised.stop();
  }

  #onReport(child: ChildProcess, report: Report): void {
    match(report)
      .with({ kind: 'loaded' }, ({ services }) => {
        for (const service of services) if (!this.#services.has(service)) this.#awaitDismissal(service);
      })
      .with({ kind: 'refused' }, ({ reason }) => {
        if (this.#firstStart) this.#firstStart.reject(new UserError(reason));
        else this.#log.error({}, reason);
      })
      .with({ kind: 'ready' }, ({ url }) => {
        this.#firstStart?.resolve(url);
        this.#firstStart = undefined;
        this.#onReady?.();
        this.#releaseActivator();
      })
      .with({ kind: 'lending' }, () => {
        this.#supervised.onExpectedEnd = () => void this.#supervised.start();
      })
      .with({ kind: 'idle' }, ({ conditions }) => {
        this.#activator = this.#bus && new Activator(this.#bus, conditions);
        void this.#activator?.start().then(() => child.send('sleep', () => {}));
      })
      .with({ kind: 'busy' }, () => this.#releaseActivator())
      .with({ kind: 'asleep' }, ({ conditions }) => {
        this.#supervised.onExpectedEnd = () => {
          this.#log.debug({}, 'stopped while idle');
          this.#activator?.wakeWhenNeeded(conditions, () => void this.#supervised.start());
        };
      })
      .exhaustive();
  }

  #releaseActivator(): void {
    this.#activator?.handOver();
    this.#activator = undefined;
  }

  #awaitDismissal(service: string): void {
    const unserve = this.#bus?.serve(callSubject(service, DISMISS), async (call) => {
      await this.#dismiss(service);
      call.respond('null');
    });
    this.#services.set(service, unserve);
  }

  /** Ends the process. If its module has other services, resolves once it is ready again with only those. */
  async #dismiss(service: string): Promise<void> {
    this.#services.get(service)?.();
    this.#services.delete(service);
    this.#retired.push(service);
    await this.#supervised.stop();
    this.#activator?.close();
    this.#activator = undefined;
    this.#log.info({}, `stopped ${service}, which is being retired`);
    if (this.#services.size === 0 || this.#stopped) return this.#firstStart?.resolve();
    await new Promise<void>((resolve) => {
      this.#onReady = resolve;
      void this.#supervised.resume();
    });
  }
}
