import { eventStream, streamOf } from '../../../streams/topology.ts';
import type { StreamState } from '../bus/bus.ts';
import { describeHandlers, emittedSubjects } from '../description.ts';
import type { Subscription } from '../work/dispatcher.ts';
import type { Workplace } from '../work/workplace.ts';
import { Feed } from './feed.ts';
import { excuseGap, noteProgress, reportGap } from './gaps.ts';
import { Membership } from './membership.ts';
import { Relay } from './relay.ts';
import type { Session } from './session.ts';

/** nats-server says that a stream is gone before its files are, and one made in between loses its own files too. */
const DELETION = 1000;

/** All that ties one service to the broker. The stores are the truth, so each tie is checked, and mended, from them. */
export class Link {
  readonly feeds: Feed[];
  readonly relays: Relay[];
  /** All that the streams held before this time has been read. */
  readThrough = 0;
  readonly #place: Workplace;
  readonly #membership: Membership;
  readonly #streams = new Map<string, StreamState | undefined>();

  constructor(place: Workplace, subscriptions: Subscription[], proposeInstallation: () => string) {
    const emitted = emittedSubjects({ name: place.service.name, handlers: describeHandlers(place.service) });
    const written = new Set(emitted.map(streamOf));
    this.feeds = subscriptions.map((subscription) => new Feed(place, subscription));
    this.relays = [...written].map((stream) => new Relay(place, stream));
    this.#place = place;
    this.#membership = new Membership(place, proposeInstallation);
    for (const name of [...written, ...this.feeds.map((feed) => feed.consumer.stream)])
      this.#streams.set(name, undefined);
  }

  /** The longest that any of its streams keeps events. Zero if one keeps them for good. */
  get retention(): number {
    const retentions = [...this.#streams.values()].map((state) => state?.retention ?? 0);
    return retentions.includes(0) ? 0 : Math.max(...retentions);
  }

  /** Creates what is missing and repairs what is lost. Nothing is read or published until all of that is done. */
  async establish(session: Session, { mayHaveMissed }: { mayHaveMissed: boolean }): Promise<void> {
    const { bus, policy, store } = this.#place;
    const hasRun = store.notes.get('installation') !== undefined;
    await this.#membership.join(session);
    await this.#forEachStream(async (name) => {
      if (hasRun && !(await session.guard(bus.stream(name)))) await session.sleep(DELETION);
      const state = await session.guard(bus.ensureStream(eventStream(name, policy)));
      if (mayHaveMissed) reportGap(this.#place, name, state);
      else if (!this.#streams.get(name)) excuseGap(this.#place, name, state);
      this.#streams.set(name, state);
      const relay = this.relays.find(({ stream }) => stream === name);
      if (await relay?.hasLost(session, state)) await relay?.rewind(session, state);
      await Promise.all(this.#feedsOn(name).map((feed) => feed.seat(session, state)));
    });
    if (session.ended) return;
    for (const part of [...this.relays, ...this.feeds]) part.start(session);
  }

  /** Checks that the broker still has what it was given, then saves how far the service has come. */
  async checkpoint(session: Session): Promise<void> {
    const { bus, store } = this.#place;
    const relayProgress = this.relays.map((relay) => relay.progress());
    if (!(await this.#membership.checkClaim(session))) throw new Error('the registry has been lost');
    await this.#forEachStream(async (name) => {
      const state = await session.guard(bus.stream(name));
      const relay = this.relays.find(({ stream }) => stream === name);
      const holed = (state?.holes?.count ?? 0) > (this.#streams.get(name)?.holes?.count ?? 0);
      if (!state || holed || (await relay?.hasLost(session, state))) throw new Error(`${name} has lost events`);
      this.#streams.set(name, state);
      const feeds = this.#feedsOn(name);
      if (feeds.some((feed) => !feed.drained)) reportGap(this.#place, name, state);
      if (feeds.some((feed) => feed.awaitsDropped(state))) throw new Error(`${name} has dropped an unfinished message`);
    });
    const epoch = store.db.write(() => {
      const times = [...this.#streams].flatMap(([name, state]) => {
        const feeds = this.#feedsOn(name);
        return state && feeds.length > 0 ? noteProgress(this.#place, name, state, feeds) : [];
      });
      this.readThrough = Math.min(...times);
      const changes = [
        ...relayProgress.map((save) => save()),
        ...this.feeds.map((feed) => store.notes.set(`position ${feed.consumer.subject}`, feed.position)),
      ];
      if (!changes.includes(true)) return undefined;
      const next = (store.notes.get('epoch') ?? 0) + 1;
      store.notes.set('epoch', next);
      return next;
    });
    if (epoch === undefined) return;
    store.db.foldLog();
    await this.#membership.renewClaim(session, epoch);
  }

  async readBacklog(session: Session): Promise<void> {
    const feeds = this.feeds.filter((feed) => feed.subscription.precedesTimers);
    await Promise.all(feeds.map((feed) => feed.readBacklog(session)));
  }

  /** At most this many events wait in the outbox. */
  get unsent(): number {
    const sent = Math.min(...this.relays.filter((relay) => relay.behind).map((relay) => relay.sent));
    return Number.isFinite(sent) ? this.#place.store.outbox.lastSeq - sent : 0;
  }

  isSent(type: string, seq: number): boolean {
    return seq <= (this.relays.find(({ stream }) => stream === streamOf(type))?.sent ?? 0);
  }

  #feedsOn(stream: string): Feed[] {
    return this.feeds.filter((feed) => feed.consumer.stream === stream);
  }

  async #forEachStream(act: (name: string) => Promise<void>): Promise<void> {
    await Promise.all([...this.#streams.keys()].map(act));
  }
}
