import { type ConsumerDefinition, consumerOf } from '../../../streams/topology.ts';
import type { ConsumedMessage, ConsumerState, Pull, StreamState } from '../bus/bus.ts';
import type { Session } from '../bus/session.ts';
import type { Dependencies } from '../processing/dependencies.ts';
import type { Subscription } from '../processing/dispatcher.ts';
import type { Position } from '../store/metadata.ts';
import { MessageAckHandle, type MessageTracker } from './ack-handle.ts';
import { KeyQueues } from './key-queues.ts';
import { lastBeforeUnread, START } from './positions.ts';
import { reconcileConsumer } from './reconcile-consumer.ts';

const LARGEST_PULL = 512;
/** A delivery that has not arrived after this long has gone to another client. */
const IN_TRANSIT_MS = 1000;
const BACKLOG_CHECK_MS = 50;

/**
 * One durable consumer, and the service's own record of how far it has come. The broker's record can fall behind or run
 * ahead, after a crash or a lost tail. Whenever the two disagree, the consumer is made again from ours.
 */
export class Consumer {
  readonly definition: ConsumerDefinition;
  readonly subscription: Subscription;
  readonly #deps: Dependencies;
  /** The newest message delivered. Absent until the saved positions have been found in the stream. */
  #newest: Position | undefined;
  /** For each message not yet settled, in the order they came: the position just before it. */
  readonly #unsettled = new Map<number, Position>();
  /** The last process may have died holding any message up to here. */
  #inFlightThrough = Number.POSITIVE_INFINITY;
  #deliveries = 0;
  #pending = 0;
  #unanswered = 0;
  #pull: Pull | undefined;
  #queues = new KeyQueues();
  /** The count of deliveries when the open request was made. */
  #askedAt: number | undefined;

  constructor(deps: Dependencies, subscription: Subscription) {
    const maxDeliver = Math.max(deps.policy.maxDeliver, subscription.attempts ?? 0);
    this.definition = consumerOf(subscription.filter, { ...deps.policy, maxDeliver });
    this.subscription = subscription;
    this.#deps = deps;
  }

  get position(): Position | undefined {
    return this.#unsettled.values().next().value ?? this.#newest;
  }

  /** Inside a transaction. Returns whether the position has moved. */
  save(): boolean {
    const { position } = this;
    const { metadata } = this.#deps.store;
    if (!position) return false;
    return this.definition.subjects
      .map((subject) => metadata.set(this.#positionName(subject), position))
      .includes(true);
  }

  /** The place in the stream up to which nothing is left for this consumer. */
  async readThrough(session: Session, lastSeq: number): Promise<number> {
    const { stream, subjects } = this.definition;
    const { seq } = this.position ?? START;
    if (this.#unsettled.size > 0) return seq;
    const read = subjects.map((subject): [string, number] => [subject, seq]);
    return session.guard(lastBeforeUnread(this.#deps.bus, stream, lastSeq, read));
  }

  /** Whether a message about this key is being retried. */
  holds(key: string): boolean {
    return this.#queues.holds(key);
  }

  get drained(): boolean {
    return this.#pending === 0 && this.#unsettled.size === 0;
  }

  /** Makes sure that the consumer will deliver everything past our position. */
  async reconcile(session: Session, stream: StreamState): Promise<void> {
    this.#newest = this.position;
    this.#unsettled.clear();
    const { metadata, startingPoints } = this.#deps.store;
    const positionIn = (subject: string) =>
      this.#newest ??
      metadata.get(this.#positionName(subject)) ?? {
        seq: 0,
        stamp: this.definition.forAnswers ? 0 : startingPoints.since(subject) * 1000,
      };
    const { position, state, passed } = await reconcileConsumer(
      this.#deps.bus,
      session,
      this.definition,
      stream,
      positionIn,
    );
    this.#newest = position;
    this.#deliveries = state.deliveries;
    this.#pending = state.pending;
    const isFirst = this.#inFlightThrough === Number.POSITIVE_INFINITY;
    // The bound only falls, because a stream that has lost events gives their numbers to new ones.
    this.#inFlightThrough = Math.min(this.#inFlightThrough, passed, stream.lastSeq);
    if (isFirst && this.#inFlightThrough > position.seq) await session.guard(this.#excuseFirstTakeover());
  }

  /**
   * Under failover, each suspect of a crash waits for the changelog twice, which would hold up a takeover for many
   * seconds. So a message becomes a suspect only when a second takeover finds it in flight.
   */
  async #excuseFirstTakeover(): Promise<void> {
    const { store, replication } = this.#deps;
    if (!replication) return;
    const name = `delivered ${this.definition.name}` as const;
    const [earlier, now] = [store.metadata.get(name) ?? 0, this.#inFlightThrough];
    if (now <= earlier) return;
    store.db.write(() => store.metadata.set(name, now));
    this.#inFlightThrough = earlier;
    await replication.confirm();
  }

  /** Whether the stream has dropped a message that we still expect to get again. */
  awaitsDropped(stream: StreamState): boolean {
    return (this.#unsettled.keys().next().value ?? stream.firstSeq) < stream.firstSeq;
  }

  start(session: Session): void {
    this.#unanswered = 0;
    this.#askedAt = undefined;
    this.#queues = new KeyQueues();
    const tracker: MessageTracker = {
      session,
      queues: this.subscription.ordered ? this.#queues : undefined,
      isUnsettled: (seq) => this.#unsettled.has(seq),
      onSettled: (seq) => this.#unsettled.delete(seq),
      onReturned: () => {
        this.#unanswered--;
        this.#askForMore();
      },
    };
    this.#pull = this.#deps.bus.pull(this.definition, {
      onDelivery: (delivery) => this.#take(tracker, delivery),
      onEnd: () => {
        if (this.#askedAt === this.#deliveries) this.#pending = 0;
        this.#askedAt = undefined;
        this.#askForMore();
      },
      onTrouble: (reason) => session.end(`${this.definition.name}: ${reason}`),
    });
    session.onEnd(() => this.stopPulling());
    this.#askForMore();
    // A replaced copy that comes back may ask for messages once more, before the fence stops it.
    if (this.#deps.replication) this.#watchDeliveries(session, () => this.#pull !== undefined);
  }

  stopPulling(): void {
    this.#pull?.close();
    this.#pull = undefined;
  }

  /** Resolves once everything that the stream holds now has been handed to the service. */
  async readBacklog(session: Session): Promise<void> {
    let target = Number.POSITIVE_INFINITY;
    for (let checks = 0; ; checks++, await session.sleep(BACKLOG_CHECK_MS)) {
      const state = await this.#state(session);
      if (!state) throw new Error(`${this.definition.name} is gone`);
      target = Math.min(target, state.deliveries + state.pending);
      if (this.#deliveries >= target) return;
      if (checks === 0) this.#watchDeliveries(session, () => this.#deliveries < target);
    }
  }

  /** Ends the session if a message goes to another client. It would otherwise come again only after the ack wait. */
  #watchDeliveries(session: Session, isWanted: () => boolean): void {
    const watch = async () => {
      for (let sent = 0; isWanted(); await session.sleep(IN_TRANSIT_MS)) {
        if (this.#deliveries < sent) throw new Error(`${this.definition.name}: a delivery went missing`);
        // The pull notices a consumer that is gone or has no leader.
        sent = (await this.#state(session).catch(() => undefined))?.deliveries ?? 0;
      }
    };
    watch().catch(session.fail);
  }

  #state(session: Session): Promise<ConsumerState | undefined> {
    return session.guard(this.#deps.bus.consumer(this.definition.stream, this.definition.name));
  }

  #positionName(subject: string): `position ${string}` {
    return this.definition.forAnswers ? `position of answers ${subject}` : `position ${subject}`;
  }

  #take(tracker: MessageTracker, delivery: ConsumedMessage): void {
    // A missed delivery would let the position pass a message that was never handled.
    if (delivery.number !== ++this.#deliveries) {
      tracker.session.end(`${this.definition.name}: a delivery went missing`);
      return;
    }
    const { seq, stamp } = delivery;
    const newest = this.#newest ?? START;
    if (seq > newest.seq) {
      this.#unsettled.set(seq, newest);
      this.#newest = { seq, stamp };
    }
    this.#pending = delivery.pending;
    this.#unanswered++;
    this.subscription.take(delivery, new MessageAckHandle(tracker, delivery, seq <= this.#inFlightThrough));
  }

  #askForMore(): void {
    const { window } = this.subscription;
    const size = Math.min(LARGEST_PULL, Math.ceil(window / 2));
    if (this.#askedAt !== undefined || !this.#pull || this.#unanswered + size > window) return;
    this.#askedAt = this.#deliveries;
    this.#pull.request(size);
  }
}
