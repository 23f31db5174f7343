import { copySubject } from '../../../streams/topology.ts';
import { isUnavailable, messageOf, UserError } from '../api/errors.ts';
import { Session } from '../bus/session.ts';
import type { Host } from '../host.ts';
import { serve } from '../processing/calls.ts';
import { VERSION } from '../version.ts';
import type { ActiveTerm } from './active-term.ts';
import { ensureCopiesStream, REPORT_EVERY_MS, writeCopy } from './copies.ts';
import { formatOf, Replica, type ReplicaOptions } from './replica.ts';

export interface CopyOptions extends ReplicaOptions {
  /** Where it runs, for an operator to see. */
  machine: string;
  pid: number;
  /** Starts the service on the term's store, bus and clock. It is called at each takeover. */
  startHost(term: ActiveTerm): Host;
}

/** Runs one copy of a service under `--failover`: it stands by, runs a `Host` while it is active, and stands by again. */
export class ServiceCopy {
  /** Absent unless this copy is the active one. */
  host: Host | undefined;
  #onReady = () => {};
  /** Resolves when it first reads from the broker as the active copy, or could take over. */
  readonly ready = new Promise<void>((resolve) => {
    this.#onReady = resolve;
  });
  /** Resolves after `stop`. Rejects if the service must not go on. */
  readonly ended: Promise<void>;
  readonly #options: CopyOptions;
  readonly #replica: Replica;
  readonly #running: Session;
  #drain: Parameters<Host['stop']> = [];

  static start = (options: CopyOptions): ServiceCopy => new ServiceCopy(options);

  private constructor(options: CopyOptions) {
    this.#options = options;
    this.#running = new Session(options.clock);
    this.#replica = new Replica({ ...options, onStatus: () => this.#onStatus() });
    this.ended = this.#run();
  }

  get record() {
    const { machine, pid } = this.#options;
    return { ...this.#replica.record, machine, pid, version: VERSION };
  }

  /** Why it can neither work nor take over now, if it cannot. */
  get trouble(): string | undefined {
    if (this.host) return this.host.trouble;
    return this.#options.bus.connected ? this.#replica.status.reason : 'the broker is unreachable';
  }

  /** An active copy finishes its work as `Host.stop` does, and then lets a standby take over at once. */
  async stop(...drain: Parameters<Host['stop']>): Promise<void> {
    this.#drain = drain;
    this.#running.end('stopping');
    await this.ended.catch(() => {});
  }

  async #run(): Promise<void> {
    const { bus, clock, log, service } = this.#options;
    const replica = this.#replica;
    const reporting = new Session(clock);
    reporting.onEnd(serve(bus, log, copySubject.promote(service.name, replica.id), () => replica.promote()));
    this.#report(reporting).catch(() => {});
    try {
      for (let term = await replica.standBy(this.#running); term; term = await replica.standBy(this.#running)) {
        try {
          // If the service cannot start, the term ends before anything is awaited, so its migrations are not replicated.
          if (!this.#running.ended) await this.#serve(term, this.#options.startHost(term));
        } finally {
          this.host = undefined;
          if (term.ended) log.warn({ reason: term.ended }, 'this copy is no longer active');
          await term.close();
        }
      }
    } finally {
      reporting.end('stopped');
      replica.close();
      await this.#write().catch(() => {});
    }
  }

  async #serve(term: ActiveTerm, host: Host): Promise<void> {
    term.noteFormat(formatOf(this.#options.service));
    this.host = host;
    host.ready.then(this.#onReady);
    let stopListening: (() => void)[] = [];
    const interrupted = new Promise((resolve) => {
      stopListening = [this.#running.onEnd(resolve), term.session.onEnd(resolve)];
    });
    // A superseded copy can see its successor's claim before it meets the fence, and take its own store for a wrong one.
    const ended = host.ended.catch(async (refusal) => {
      await term.confirm().catch(() => {});
      if (!term.ended) throw refusal;
    });
    try {
      await Promise.race([ended, interrupted]);
    } finally {
      for (const stop of stopListening) stop();
      const [drainTimeout, cutShort] = this.#drain;
      const fenced = new Promise<void>((resolve) => term.session.onEnd(() => resolve()));
      const stopped = host.stop(drainTimeout, Promise.race([fenced, ...(cutShort ? [cutShort] : [])]));
      await term.unlessStalled(stopped.then(() => term.confirm()));
    }
  }

  #onStatus(): void {
    const { role } = this.#replica.status;
    if (role === 'standby') this.#onReady();
    if (role !== 'loading') this.#write().catch(() => {});
  }

  async #report(session: Session): Promise<void> {
    const { bus, log } = this.#options;
    let refusal: string | undefined;
    for (; ; await session.sleep(bus.connected ? REPORT_EVERY_MS : REPORT_EVERY_MS / 10)) {
      try {
        await this.#write().catch(async (error) => {
          if (!isUnavailable(error)) throw error;
          await ensureCopiesStream(bus, await this.#replica.streamSettings());
          await this.#write();
        });
      } catch (error) {
        if (error instanceof UserError && error.message !== refusal) log.error({}, messageOf(error));
        refusal = messageOf(error);
      }
    }
  }

  async #write(): Promise<void> {
    await writeCopy(this.#options.bus, this.record);
  }
}
