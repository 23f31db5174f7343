import { eventStream, streamOf } from '../../../streams/topology.ts';
import { declarationOf, emittedSubjects } from '../api/description.ts';
import type { StreamState } from '../bus/bus.ts';
import type { Session } from '../bus/session.ts';
import type { Dependencies } from '../processing/dependencies.ts';
import type { Subscription } from '../processing/dispatcher.ts';
import { Consumer } from './consumer.ts';
import { Registration, type Surroundings } from './registration.ts';
import { Relay } from './relay.ts';

const LOOK_AGAIN_MS = 100;

/**
 * Keeps the broker in step with one service's store: its streams, its consumers and what it has published. The store is
 * the source of truth, so whatever the broker has lost is made again from it.
 */
export class BrokerSync {
  readonly consumers: Consumer[];
  readonly relays: Relay[];
  /** Those that it reads or writes. */
  readonly streams: string[];
  readonly registration: Registration;
  readonly #deps: Dependencies;
  /** How many messages each stream lacked when it was last looked at. */
  readonly #missing = new Map<string, number>();
  #checks: Promise<unknown> = Promise.resolve();
  /** The outbox's last row when this session began to publish. Absent until then. */
  #backlogEnd: number | undefined;

  constructor(deps: Dependencies, subscriptions: Subscription[], surroundings: Surroundings) {
    const declared = emittedSubjects(declarationOf(deps.service)).map(streamOf);
    // An earlier version of the service may have left events unsent for a stream that this one does not write.
    const { metadata, outbox } = deps.store;
    const owed = metadata
      .named('relay ')
      .filter(
        (stream) => !declared.includes(stream) && outbox.hasAfter(metadata.get(`relay ${stream}`)?.sent ?? 0, stream),
      );
    const written = new Set([...declared, ...owed]);
    this.consumers = subscriptions.map((subscription) => new Consumer(deps, subscription));
    this.relays = [...written].map((stream) => new Relay(deps, stream));
    this.streams = [...new Set([...written, ...this.consumers.map((consumer) => consumer.definition.stream)])];
    this.registration = new Registration(deps, surroundings, this.#isCatchingUp);
    this.#deps = deps;
  }

  /** Creates what is missing and repairs what is lost. Nothing is read or published until all of that is done. */
  async establish(session: Session): Promise<void> {
    this.#backlogEnd = undefined;
    this.#noteMaxPayload();
    await this.registration.join(session);
    await this.forEachStream(async (name) => {
      const state = await this.registration.streams.ensure(session, (settings) => eventStream(name, settings));
      this.#missing.set(name, state.missing);
      const relay = this.relayTo(name);
      if (await relay?.hasLost(session, state)) await relay?.rewind(session, state);
      await Promise.all(this.consumersOn(name).map((consumer) => consumer.reconcile(session, state)));
    });
    await this.registration.streams.adoptSettings(session);
    if (session.ended) return;
    for (const part of [...this.relays, ...this.consumers]) part.start(session);
    this.#announceWhenCaughtUp(session).catch(session.fail);
  }

  /** Checks that the broker still has what it was given, then saves how far the service has come. */
  checkpoint(session: Session): Promise<void> {
    return this.exclusively(async () => {
      const { store } = this.#deps;
      const relayProgress = this.relays.map((relay) => relay.progress());
      await this.registration.check(session);
      await this.forEachStream((name) => this.#verify(session, name));
      const changed = store.db.write(() => {
        this.registration.save();
        const changes = [...relayProgress, ...this.consumers].map((part) => part.save());
        if (changes.includes(true)) store.metadata.set('epoch', (store.metadata.get('epoch') ?? 0) + 1);
        return changes.includes(true);
      });
      for (const { saved } of relayProgress) saved();
      if (!changed) return;
      store.db.foldLog();
      await this.registration.renewClaim(session);
    });
  }

  /** Gives the stream's state, or throws if it has lost something that this service gave it or still expects of it. */
  verify(session: Session, name: string): Promise<StreamState> {
    return this.exclusively(() => this.#verify(session, name));
  }

  /** Receipts must not be pruned while they are being checked, or their events would seem to be lost. */
  exclusively<T>(act: () => T | Promise<T>): Promise<T> {
    const result = this.#checks.then(act);
    this.#checks = result.catch(() => {});
    return result;
  }

  async stateOf(session: Session, name: string): Promise<StreamState> {
    const state = await session.guard(this.#deps.bus.stream(name));
    if (!state) throw new Error(`${name} has lost events`);
    return state;
  }

  /** Resolves once the service has been handed all that the other services had stored for its ordered consumers. */
  async readBacklog(session: Session): Promise<void> {
    const consumers = this.consumers.filter((consumer) => consumer.subscription.ordered);
    const streams = consumers.map(({ definition }) => definition.stream);
    while (this.registration.awaitsWriterOf(streams)) await session.sleep(LOOK_AGAIN_MS);
    await Promise.all(consumers.map((consumer) => consumer.readBacklog(session)));
  }

  /** At most this many events wait in the outbox. */
  get unsent(): number {
    const sent = Math.min(...this.relays.filter((relay) => relay.behind).map((relay) => relay.sent));
    return Number.isFinite(sent) ? this.#deps.store.outbox.lastSeq - sent : 0;
  }

  isSent(type: string, seq: number): boolean {
    return seq <= (this.relayTo(streamOf(type))?.sent ?? seq);
  }

  relayTo(stream: string): Relay | undefined {
    return this.relays.find((relay) => relay.stream === stream);
  }

  consumersOn(stream: string): Consumer[] {
    return this.consumers.filter((consumer) => consumer.definition.stream === stream);
  }

  async forEachStream(act: (name: string) => Promise<unknown>): Promise<void> {
    await Promise.all(this.streams.map(act));
  }

  async #announceWhenCaughtUp(session: Session): Promise<void> {
    this.#backlogEnd = this.#deps.store.outbox.lastSeq;
    while (this.#isCatchingUp()) await session.sleep(LOOK_AGAIN_MS);
    await this.registration.announceCaughtUp(session);
  }

  readonly #isCatchingUp = (): boolean => {
    const end = this.#backlogEnd;
    return end === undefined || this.relays.some(({ behind, sent }) => behind && sent < end);
  };

  async #verify(session: Session, name: string): Promise<StreamState> {
    const state = await this.stateOf(session, name);
    if (state.maxAge > 0) throw new Error(`${name} has been given an age limit`);
    const hasNewHole = state.missing > (this.#missing.get(name) ?? 0);
    if (hasNewHole || (await this.relayTo(name)?.hasLost(session, state))) throw new Error(`${name} has lost events`);
    this.#missing.set(name, state.missing);
    if (this.consumersOn(name).some((consumer) => consumer.awaitsDropped(state))) {
      throw new Error(`${name} has dropped an unfinished message`);
    }
    return state;
  }

  /** Remembered, so that an event is refused at `emit` while the broker is away too. */
  #noteMaxPayload(): void {
    const { bus, store } = this.#deps;
    const maxPayload = bus.server?.maxPayload;
    if (maxPayload === undefined || maxPayload === this.#deps.maxPayload) return;
    store.db.write(() => store.metadata.set('maxPayload', maxPayload));
    this.#deps.maxPayload = maxPayload;
  }
}
