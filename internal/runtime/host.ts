import type { BrokerPolicy } from '../../streams/topology.ts';
import { type Operations, operations } from './admin/operations.ts';
import type { Clock } from './api/clock.ts';
import { messageOf, Unavailable, UserError } from './api/errors.ts';
import type { Command, Query } from './api/handlers.ts';
import type { Service } from './api/service.ts';
import type { Log, Tracer } from './api/telemetry.ts';
import type { Bus } from './bus/bus.ts';
import { Session } from './bus/session.ts';
import { type CallOrigin, runCall, serveCall } from './processing/calls.ts';
import { Committer } from './processing/committer.ts';
import { Counters } from './processing/counters.ts';
import type { Dependencies, Replication } from './processing/dependencies.ts';
import { Dispatcher } from './processing/dispatcher.ts';
import { HandlerContext } from './processing/handler-context.ts';
import { metadataWithoutEnvelope } from './processing/incoming.ts';
import { LoopDetector } from './processing/loop-detector.ts';
import { reconcileSchedules } from './processing/schedules.ts';
import { TimerScheduler } from './processing/timer-scheduler.ts';
import type { Database } from './store/database.ts';
import { gateTableOf, NO_MEMBERSHIP } from './store/membership.ts';
import { openStore, type Store } from './store/store.ts';
import { BrokerSync } from './sync/broker-sync.ts';
import { GateReview } from './sync/gate-review.ts';
import { Pruner } from './sync/pruning.ts';
import type { Surroundings } from './sync/registration.ts';

export interface HostOptions extends Surroundings {
  service: Service;
  db: Database;
  bus: Bus;
  clock: Clock;
  log: Log;
  policy: BrokerPolicy;
  tracer?: Tracer | undefined;
  replication?: Replication | undefined;
  /** Services for which its events are kept even before they have first run. */
  expected?: readonly string[];
  /** Something else has been listening on its behalf, so its absence was no outage. */
  woken?: boolean;
  checkpointEvery?: number;
}

const CHECKPOINT_EVERY = 2000;
/** How long timers wait after an outage, and how long a pause must last to count as one. */
const OUTAGE = 5000;
const STOP_TIMEOUT_MS = 3000;
const DEFAULT_MAX_PAYLOAD = 1024 * 1024;

/** Runs one service: its store, its handlers and its sync with the broker. Make one with `Host.start`. */
export class Host {
  #onReady = () => {};
  #endWith = (_running: Promise<void>) => {};
  readonly service: Service;
  readonly sync: BrokerSync;
  readonly operations: Operations;
  /** Resolves when it first reads from the broker. */
  readonly ready = new Promise<void>((resolve) => {
    this.#onReady = resolve;
  });
  /** Resolves after `stop`. Rejects with a `UserError` if the service must not go on. */
  readonly ended = new Promise<void>((resolve) => {
    this.#endWith = resolve;
  });
  readonly #deps: Dependencies;
  readonly #committer: Committer;
  readonly #dispatcher: Dispatcher;
  readonly #timerScheduler: TimerScheduler;
  readonly #pruner: Pruner;
  readonly #gateReview: GateReview;
  readonly #checkpointEvery: number;
  #session: Session | undefined;
  #trouble: string | undefined = 'not yet connected to the broker';
  #lastHealthy: number;
  /** The calls that it answers, each with how to stop. */
  readonly #served = new Map<Command | Query, () => void>();
  #sendStartNotifications: (() => void) | undefined;
  #stopping = false;

  /** Migrates the store, runs the `onStart` handler and begins to connect. Throws if either of the first two fails. */
  static start(options: HostOptions): Host {
    const host = new Host(options, openStore(options.db, options.service, options.clock));
    host.#start();
    return host;
  }

  private constructor(options: HostOptions, store: Store) {
    const { service, db, bus, clock, log, policy, tracer, replication, woken } = options;
    const listeningSince = woken ? 0 : clock.now();
    const maxPayload = store.metadata.get('maxPayload') ?? DEFAULT_MAX_PAYLOAD;
    this.service = service;
    this.#deps = {
      service,
      store,
      bus,
      clock,
      log,
      policy,
      tracer,
      replication,
      tally: new Counters(clock.now()),
      loops: new LoopDetector(),
      gates: gateTableOf(store.metadata.get('membership') ?? NO_MEMBERSHIP),
      listeningSince,
      maxPayload,
    };
    this.#lastHealthy = woken ? clock.now() : Number.NEGATIVE_INFINITY;
    this.#checkpointEvery = options.checkpointEvery ?? CHECKPOINT_EVERY;
    this.#committer = new Committer(db, clock, () => this.#afterCommit(), replication);
    this.#dispatcher = new Dispatcher(this.#deps, this.#committer);
    this.#timerScheduler = new TimerScheduler(this.#deps, this.#dispatcher, (key) =>
      this.sync.consumers.some((consumer) => consumer.holds(key)),
    );
    this.sync = new BrokerSync(this.#deps, this.#dispatcher.subscriptions, options);
    this.#gateReview = new GateReview(this.#dispatcher, this.#committer, this.sync.consumers);
    // The changelog's fence has already settled that, and an earlier copy may still answer for a moment.
    this.sync.registration.isAlone = replication !== undefined;
    this.sync.registration.onGatesChanged = () => this.#gateReview.review();
    this.#pruner = new Pruner(this.#deps, this.sync, options.expected ?? []);
    this.operations = operations(this.#deps, this.sync, this.#dispatcher, () => this.trouble);
  }

  get store() {
    return this.#deps.store;
  }

  get bus() {
    return this.#deps.bus;
  }

  get log() {
    return this.#deps.log;
  }

  get tally() {
    return this.#deps.tally;
  }

  /** Whether events that were held for their gates are being handed to their handlers, or soon will be. */
  get isReleasing(): boolean {
    return this.#gateReview.isBusy;
  }

  get trouble(): string | undefined {
    const { store, replication } = this.#deps;
    return (
      store.db.fault ??
      replication?.trouble ??
      this.#trouble ??
      this.sync.relays.find((relay) => relay.refusal)?.refusal
    );
  }

  /** Calls the service from its own process, which works without the broker. */
  call<Input, Result>(call: Command<Input, Result> | Query<Input, Result>, input: Input, origin: CallOrigin = {}) {
    if (this.#stopping) return Promise.reject<Result>(new Unavailable(`${this.service.name} is stopping`));
    return runCall(this.#deps, this.#committer, call, input, origin);
  }

  /**
   * Takes no more work, finishes what it holds, publishes what that emitted and saves its positions. Calls out of the
   * process that are running get `drainTimeout` to end, or until `cutShort` resolves.
   */
  async stop(drainTimeout = STOP_TIMEOUT_MS, cutShort?: Promise<void>): Promise<void> {
    await this.#drain(drainTimeout, cutShort);
    this.#stopping = true;
    this.#dispatcher.releaser.stop();
    for (const unserve of this.#served.values()) unserve();
    this.#served.clear();
    for (const consumer of this.sync.consumers) consumer.stopPulling();
    await this.#committer.flush();
    const session = this.#session;
    if (session && this.#trouble === undefined) {
      const cancel = this.#deps.clock.after(STOP_TIMEOUT_MS, () => session.end('stopping'));
      await Promise.all(this.sync.relays.map((relay) => relay.drained()));
      await this.sync
        .checkpoint(session)
        .then(() => this.#pruner.report(session))
        .catch(() => {});
      cancel();
    }
    this.#session?.end('stopping');
    await this.ended.catch(() => {});
    await this.#committer.flush();
  }

  /** Everything else goes on meanwhile, so that one slow call does not make the whole service unavailable. */
  async #drain(timeout: number, cutShort: Promise<void> | undefined): Promise<void> {
    const { clock, log } = this.#deps;
    const abort = () => this.#dispatcher.abort();
    const cancels = [
      clock.after(timeout, abort),
      clock.after(1000, () => log.info({ timeoutMs: timeout }, 'waiting for running calls to end')),
    ];
    cutShort?.then(abort);
    // A service that has been refused its store must not go on calling out.
    this.ended.catch(abort);
    await this.#dispatcher.drain();
    for (const cancel of cancels) cancel();
  }

  #start(): void {
    this.#dispatcher.dropOrphanedRetries();
    reconcileSchedules(this.#deps);
    this.#runStartHandler();
    this.#endWith(this.#runSessions());
  }

  #runStartHandler(): void {
    const { service, store, clock } = this.#deps;
    const handler = service.handlers.find((candidate) => candidate.kind === 'start');
    if (!handler) return;
    const context = new HandlerContext(
      this.#deps,
      handler,
      metadataWithoutEnvelope('start', '', { id: clock.newId(), time: clock.now() }),
    );
    store.db.write(() => context.run(() => handler.handle(undefined, context)));
    this.#sendStartNotifications = context.afterCommit;
  }

  #afterCommit(): void {
    const streams = this.#deps.store.outbox.takeStreamsWritten();
    for (const relay of this.sync.relays) if (streams.includes(relay.stream)) relay.nudge();
    this.#timerScheduler.reconsider();
  }

  async #runSessions(): Promise<void> {
    const { bus, clock, log } = this.#deps;
    const unlisten = bus.onChange(() => {
      if (!bus.connected) this.#lastHealthy = Number.NEGATIVE_INFINITY;
      this.#session?.end('the broker is unreachable');
    });
    try {
      for (let failures = 0; !this.#stopping; failures++) {
        const session = new Session(clock);
        this.#session = session;
        try {
          for (this.#probeDisk(); !bus.connected; this.#probeDisk()) await session.sleep(this.#checkpointEvery);
          await this.#runSession(session, () => {
            failures = 0;
          });
        } catch (error) {
          session.fail(error);
          if (error instanceof UserError) throw error;
          if (this.#trouble === undefined || failures % 20 === 5) {
            if (!this.#stopping) log.warn({ reason: messageOf(error) }, 'checking the broker again');
          }
          this.#trouble = messageOf(error);
          // Answers status calls meanwhile, so that an operator can see the reason.
          if (this.sync.registration.isAlone && !this.#stopping) this.#serve([this.operations.status]);
        }
        if (this.#stopping) break;
        this.#session = new Session(clock);
        if (failures > 0 || this.#served.size > 0)
          await this.#session.sleep(Math.min(50 * 2 ** failures, 1000)).catch(() => {});
      }
    } finally {
      unlisten();
    }
  }

  /** A session has lasted once it passes a checkpoint. One that is established and then fails at once must still back off. */
  async #runSession(session: Session, onLasted: () => void): Promise<void> {
    const { clock } = this.#deps;
    this.#gateReview.suspend();
    await this.sync.establish(session);
    if (session.ended || this.#stopping) throw new Error(session.ended ?? 'stopping');
    this.#serve([...this.#ownCalls, ...Object.values(this.operations)]);
    this.#sendStartNotifications?.();
    this.#sendStartNotifications = undefined;
    this.#trouble = undefined;
    this.#gateReview.resume(session);
    if (this.#hadOutage) {
      this.#deps.listeningSince = clock.now();
      this.#timerScheduler.holdUntil(clock.now() + OUTAGE);
    }
    this.#lastHealthy = clock.now();
    this.#onReady();
    this.#timerScheduler
      .run(session, () => this.sync.readBacklog(session).then(this.#assertNoOutage))
      .catch(session.fail);
    this.#pruner.run(session, this.#checkpointEvery).catch(session.fail);
    for (;;) {
      await session.sleep(this.#checkpointEvery);
      this.#assertNoOutage();
      this.#lastHealthy = clock.now();
      this.#probeDisk();
      if (!this.#stopping) await this.sync.checkpoint(session);
      this.#dispatcher.releaser.examineExpired();
      onLasted();
    }
  }

  get #hadOutage(): boolean {
    return this.#deps.clock.now() - this.#lastHealthy > this.#checkpointEvery + OUTAGE;
  }

  /** A process that was frozen has had an outage like any other, though its connection may have survived. */
  readonly #assertNoOutage = (): void => {
    if (this.#hadOutage) throw new Error('the process has been paused');
  };

  /** A gateway that is not ready gets no requests, so nothing else would show that the disk has room again. */
  #probeDisk(): void {
    const { store, clock } = this.#deps;
    if (store.db.fault === undefined) return;
    this.#committer.submit({ run: () => store.metadata.set('probed', clock.now()), recover() {}, settle() {} });
  }

  get #ownCalls(): (Command | Query)[] {
    return this.service.handlers.filter((handler) => handler.kind === 'command' || handler.kind === 'query');
  }

  #serve(calls: (Command | Query)[]): void {
    for (const call of calls) {
      if (!this.#served.has(call)) this.#served.set(call, serveCall(this.#deps, this.#committer, call));
    }
  }
}
