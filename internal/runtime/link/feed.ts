import { type ConsumerDefinition, consumerOf } from '../../../streams/topology.ts';
import type { ConsumerState, Delivery, Pull, StreamState } from '../bus/bus.ts';
import type { Position } from '../store/notes.ts';
import type { Subscription } from '../work/dispatcher.ts';
import type { Ticket } from '../work/tasks.ts';
import type { Workplace } from '../work/workplace.ts';
import type { Session } from './session.ts';

const LARGEST_PULL = 512;
/** Allows for clocks that differ between brokers, or between a broker and us. In microseconds. */
const STAMP_MARGIN = 10_000_000;

/**
 * One durable consumer, and the service's own record of how far it has come. The broker's record can fall behind or run
 * ahead, after a crash or a lost tail. Whenever the two disagree, the consumer is made again from ours.
 */
export class Feed {
  readonly consumer: ConsumerDefinition;
  readonly subscription: Subscription;
  readonly #place: Workplace;
  /** The newest message delivered. */
  #newest: Position;
  /** For each message not yet settled, in the order they came: the position just before it. */
  readonly #unsettled = new Map<number, Position>();
  #suspectThrough: number | undefined;
  #deliveries = 0;
  #pending = 0;
  #inHand = 0;
  #pull: Pull | undefined;
  #pulling = false;

  constructor(place: Workplace, subscription: Subscription) {
    const { notes, identity } = place.store;
    this.consumer = consumerOf(place.service.name, subscription.subject, place.policy);
    this.subscription = subscription;
    this.#place = place;
    this.#newest = notes.get(`position ${subscription.subject}`) ?? before(identity.since * 1000);
  }

  get position(): Position {
    return this.#unsettled.values().next().value ?? this.#newest;
  }

  get drained(): boolean {
    return this.#pending === 0 && this.#unsettled.size === 0;
  }

  /** Makes sure that the consumer will deliver everything past our position. */
  async seat(session: Session, stream: StreamState): Promise<void> {
    const { bus } = this.#place;
    const { name, stream: streamName } = this.consumer;
    this.#newest = this.position;
    this.#unsettled.clear();
    if (this.#newest.seq > 0) {
      const stored = await session.guard(bus.read(streamName, this.#newest.seq));
      if (stored?.stamp !== this.#newest.stamp) this.#newest = before(this.#newest.stamp);
    }
    const found = await session.guard(bus.consumer(streamName, name));
    this.#suspectThrough ??= found?.deliveredSeq ?? 0;
    const keep = found !== undefined && (await this.#agrees(session, stream, found));
    if (!keep) {
      const { seq, stamp } = this.#newest;
      if (found) await session.guard(bus.deleteConsumer(streamName, name));
      await session.guard(
        bus.createConsumer(this.consumer, seq ? { seq: seq + 1 } : { time: Math.floor(stamp / 1000) }),
      );
    }
    this.#deliveries = keep ? found.deliveries : 0;
    this.#pending = keep ? found.pending : Number.POSITIVE_INFINITY;
  }

  start(session: Session): void {
    this.#inHand = 0;
    this.#pulling = false;
    this.#pull = this.#place.bus.pull(this.consumer, {
      onDelivery: (delivery) => this.#take(session, delivery),
      onEnd: () => {
        this.#pulling = false;
        this.#askForMore();
      },
      onTrouble: (reason) => session.end(`${this.consumer.name}: ${reason}`),
    });
    session.onEnd(() => this.stopPulling());
    this.#askForMore();
  }

  stopPulling(): void {
    this.#pull?.close();
    this.#pull = undefined;
  }

  /** Resolves once everything that the stream holds now has been handed to the service. */
  async readBacklog(session: Session): Promise<void> {
    for (let target = Number.POSITIVE_INFINITY; ; await session.sleep(50)) {
      const state = await session.guard(this.#place.bus.consumer(this.consumer.stream, this.consumer.name));
      if (!state) throw new Error(`${this.consumer.name} is gone`);
      target = Math.min(target, state.deliveries + state.pending);
      if (this.#deliveries >= target) return;
    }
  }

  async #agrees(session: Session, stream: StreamState, found: ConsumerState): Promise<boolean> {
    const { stream: name, subject, ackWait, maxDeliver } = this.consumer;
    if (found.ackWait !== ackWait || found.maxDeliver !== maxDeliver) return false;
    if (found.unacked > 0 || found.deliveredSeq > stream.lastSeq || found.deliveredSeq < this.#newest.seq) return false;
    const next = await session.guard(this.#place.bus.read(name, this.#newest.seq + 1, subject));
    return next === undefined || next.seq > found.deliveredSeq;
  }

  #take(session: Session, delivery: Delivery): void {
    // A position holds only if no delivery has gone astray before it.
    if (delivery.number !== ++this.#deliveries) {
      session.end(`${this.consumer.name}: a delivery went missing`);
      return;
    }
    const { seq, stamp } = delivery;
    if (seq > this.#newest.seq) {
      this.#unsettled.set(seq, this.#newest);
      this.#newest = { seq, stamp };
    }
    this.#pending = delivery.pending;
    this.#inHand++;
    this.subscription.take(delivery, this.#ticketFor(session, delivery));
  }

  #ticketFor(session: Session, delivery: Delivery): Ticket {
    return new FeedTicket(session, delivery, delivery.seq <= (this.#suspectThrough ?? 0), this.#answered);
  }

  readonly #answered = (settledSeq?: number): void => {
    if (settledSeq !== undefined) this.#unsettled.delete(settledSeq);
    this.#inHand--;
    this.#askForMore();
  };

  #askForMore(): void {
    const { window } = this.subscription;
    const size = Math.min(LARGEST_PULL, Math.ceil(window / 2));
    if (this.#pulling || !this.#pull || this.#inHand + size > window) return;
    this.#pulling = true;
    this.#pull.request(size);
  }
}

/** A position that knows only a time. */
const before = (stamp: number): Position => ({ seq: 0, stamp: Math.max(0, stamp - STAMP_MARGIN) });

class FeedTicket implements Ticket {
  readonly suspect: boolean;
  readonly #session: Session;
  readonly #delivery: Delivery;
  readonly #answered: (settledSeq?: number) => void;

  constructor(session: Session, delivery: Delivery, suspect: boolean, answered: (settledSeq?: number) => void) {
    this.suspect = suspect;
    this.#session = session;
    this.#delivery = delivery;
    this.#answered = answered;
  }

  get stale(): boolean {
    return this.#session.ended !== undefined;
  }

  done(): void {
    if (this.stale) return;
    this.#delivery.ack();
    this.#answered(this.#delivery.seq);
  }

  retry(delay: number): void {
    if (this.stale) return;
    this.#delivery.nak(delay);
    this.#answered();
  }

  working(): void {
    if (!this.stale) this.#delivery.working();
  }
}
