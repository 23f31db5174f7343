import { url as debuggerUrl } from 'node:inspector';
import { Worker } from 'node:worker_threads';
import { supervisorPid } from './supervision.ts';

const TICK_MS = 250;

export interface WatchdogData {
  /** The main thread adds to this whenever it makes progress. */
  beats: Int32Array;
  /** 1 while the limit applies. */
  armed: Int32Array;
  /** The number of the handler that began last, from 1. Their names are posted to the thread in that order. */
  handler: Int32Array;
  tickMs: number;
  limitMs: number;
  supervisorPid: number | undefined;
}

const sharedInteger = () => new Int32Array(new SharedArrayBuffer(4));

/**
 * Kills this process if its main thread stays blocked, since it then hears no signal and frees no lock. The runtime
 * counts that as a crash, and so finds the message that causes it.
 */
export class Watchdog {
  readonly #shared = { beats: sharedInteger(), armed: sharedInteger(), handler: sharedInteger() };
  #thread: Worker | undefined;
  #handlers = 0;

  /** Starts the watching thread. Call it before `register`. */
  start(limitMs: number): void {
    const workerData: WatchdogData = { ...this.#shared, tickMs: TICK_MS, limitMs, supervisorPid };
    // It needs none of this process's preloads, and hardly any heap.
    const lean = { execArgv: [], env: {}, resourceLimits: { maxYoungGenerationSizeMb: 1 } };
    this.#thread = new Worker(new URL('./watchdog-thread.js', import.meta.url), { workerData, ...lean });
    this.#thread.unref();
  }

  /** Starts to apply the limit. Until now only the loss of `quadrille up` could end the process. */
  arm(): void {
    const tick = () => {
      Atomics.add(this.#shared.beats, 0, 1);
      // A breakpoint blocks the thread too.
      Atomics.store(this.#shared.armed, 0, debuggerUrl() ? 0 : 1);
    };
    tick();
    setInterval(tick, TICK_MS).unref();
  }

  /** Lifts the limit until the main thread is next free. */
  allowBlocking(): void {
    Atomics.store(this.#shared.armed, 0, 0);
  }

  /** Returns what to call as that handler begins. A batch is handled without a pause, so each counts as progress. */
  register(name: string): () => void {
    const number = ++this.#handlers;
    this.#thread?.postMessage(name);
    return () => {
      Atomics.store(this.#shared.handler, 0, number);
      Atomics.add(this.#shared.beats, 0, 1);
    };
  }
}
