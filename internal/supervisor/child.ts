import { type ChildProcess, fork } from 'node:child_process';
import { type Report, WOKEN } from '../process/unit.ts';
import type { NatsBus } from '../runtime/bus/nats-bus.ts';
import { UserError } from '../runtime/errors.ts';
import type { Log } from '../runtime/telemetry.ts';
import { NightWatch } from './night-watch.ts';
import { Supervised } from './supervised.ts';

export interface Nursery {
  /** The CLI's own script. */
  script: string;
  env: NodeJS.ProcessEnv;
  log: Log;
  /** Present with --idle. */
  bus: NatsBus | undefined;
}

/** One `quadrille run` under `quadrille up`. */
export class Child {
  /** Resolves when it is first at work, with its address if it has one. Rejects if it refuses to start. */
  readonly ready: Promise<string | null>;
  readonly #supervised: Supervised;
  #watch: NightWatch | undefined;

  constructor(name: string, { script, env, log: upLog, bus }: Nursery) {
    const log = upLog.child({ service: name });
    let hasWorked = false;
    let onFirstReport: (report: Report) => void;
    this.ready = new Promise((resolve, reject) => {
      onFirstReport = (report) => {
        if ('ready' in report) resolve(report.ready);
        if ('refused' in report) reject(new UserError(report.refused));
      };
    });

    const onReport = (child: ChildProcess, report: Report) => {
      onFirstReport(report);
      if ('refused' in report && hasWorked) log.error({}, report.refused);
      if ('ready' in report) {
        hasWorked = true;
        this.#watch?.handOver();
        this.#watch = undefined;
      } else if ('idle' in report && bus) {
        this.#watch = new NightWatch(bus, report.idle);
        void this.#watch.listening.then(() => child.send('sleep', () => {}));
      } else if ('asleep' in report) {
        log.debug({}, 'stopped while idle');
        this.#supervised.onExpectedEnd = () =>
          this.#watch?.wakeWhenNeeded(report.asleep, () => void this.#supervised.start());
      }
    };

    this.#supervised = new Supervised(log, () => {
      const woken = this.#watch?.unbroken ? { [WOKEN]: '1' } : {};
      const child = fork(script, ['run', name], { env: { ...env, ...woken }, stdio: ['ignore', 1, 2, 'ipc'] });
      return child.on('message', (report: Report) => onReport(child, report));
    });
    void this.#supervised.start();
  }

  stop(): Promise<void> {
    this.#watch?.close();
    return this.#supervised.stop();
  }
}
