import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { messageOf } from '../../runtime/api/errors.ts';
import type { Log } from '../../runtime/api/telemetry.ts';

/** A process that ran for this long resets the back-off. */
const STABLE_AFTER_MS = 10_000;
const MAX_RESTART_DELAY_MS = 5000;
const STOP_TIMEOUT_MS = 10_000;

/** A process that is started again whenever it ends, more slowly if it keeps ending. */
export class Supervised {
  readonly #launch: () => ChildProcess | Promise<ChildProcess>;
  readonly #log: Log;
  readonly #drainTimeout: number;
  #process: ChildProcess | undefined;
  #launching: Promise<void> | undefined;
  #restart: NodeJS.Timeout | undefined;
  #earlyExits = 0;
  #stopped = false;
  /** If set, it is called at the next end, in place of the restart. */
  onExpectedEnd: (() => void) | undefined;

  /** A process that is told to stop is killed if it outlasts its `drainTimeout` by much. */
  constructor(log: Log, launch: () => ChildProcess | Promise<ChildProcess>, drainTimeout = 0) {
    this.#drainTimeout = drainTimeout;
    this.#log = log;
    this.#launch = launch;
  }

  /** Rejects if this launch fails. Later ones are tried again. */
  start(): Promise<void> {
    this.#launching = this.#stopped ? Promise.resolve() : this.#launchOnce();
    return this.#launching;
  }

  /** Starts again after `stop`. */
  resume(): Promise<void> {
    this.#stopped = false;
    return this.start();
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#restart);
    await this.#launching?.catch(() => {});
    const running = this.#process;
    if (!running) return;
    running.kill('SIGTERM');
    running.kill('SIGCONT');
    const killTimer = setTimeout(() => running.kill('SIGKILL'), this.#drainTimeout + STOP_TIMEOUT_MS);
    await once(running, 'close');
    clearTimeout(killTimer);
  }

  async #launchOnce(): Promise<void> {
    const startedAt = Date.now();
    this.#process = await this.#launch();
    this.#process.once('close', (code, signal) => {
      const expected = this.onExpectedEnd;
      this.#process = undefined;
      this.onExpectedEnd = undefined;
      if (Date.now() - startedAt > STABLE_AFTER_MS) this.#earlyExits = 0;
      if (expected) expected();
      else this.#restartAfter(`it ended with ${signal ?? `status ${code}`}`);
    });
  }

  #restartAfter(reason: string): void {
    if (this.#stopped) return;
    // The first delay also lets a Ctrl-C, which reaches the children too, reach us.
    const delay = Math.min(100 * 1.5 ** this.#earlyExits++, MAX_RESTART_DELAY_MS);
    this.#restart = setTimeout(() => {
      this.#log.warn({ reason }, 'starting it again');
      this.start().catch((error) => this.#restartAfter(messageOf(error)));
    }, delay);
  }
}
