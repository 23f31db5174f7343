import { isServiceSource } from '../../../streams/envelope.ts';
import type { EventType } from '../../../streams/event.ts';
import { type HeaderReader, MEANINGFUL_HEADERS } from '../api/cloud-event.ts';
import type { EventMetadata } from '../api/context.ts';
import { Rejection } from '../api/errors.ts';
import type { ConsumedMessage } from '../bus/bus.ts';
import type { Origin } from '../store/dead-letters.ts';
import { FOR_GOOD } from '../store/inbox.ts';
import type { Store } from '../store/store.ts';
import type { Dependencies } from './dependencies.ts';
import { dataFor, type FallbackMetadata, identityOf, type ParsedMessage, read } from './incoming.ts';
import { deadIdOf, type Task } from './tasks.ts';

/** Only a bare message needs these, so they are worked out on demand. */
class MessageFallback implements FallbackMetadata {
  readonly #message: ConsumedMessage;

  constructor(message: ConsumedMessage) {
    this.#message = message;
  }

  // Sequence numbers are used again after a lost tail, so the stamp is part of the id.
  get id(): string {
    const { subject, stamp, seq } = this.#message;
    const given = this.#message.header('Nats-Msg-Id');
    return given ? `${subject}:${given.slice(0, 256)}` : `${stamp}-${seq}`;
  }

  get time(): number {
    return Math.floor(this.#message.stamp / 1000);
  }

  readonly header: HeaderReader = (name) => this.#message.header(name);

  get traceparent(): string | undefined {
    return this.#message.header('traceparent');
  }
}

/** A message from a stream. Its id in the inbox records it as done. */
export class MessageTask implements Task {
  readonly kind = 'message';
  readonly id: string;
  readonly identity: string;
  readonly trigger: string;
  readonly key: string;
  readonly erases: boolean | undefined;
  readonly metadata: EventMetadata;
  readonly payload: Uint8Array;
  readonly time: number;
  readonly #store: Store;
  readonly #event: EventType;
  readonly #message: ConsumedMessage;
  readonly #parsed: ParsedMessage;
  readonly #predatesHandler: boolean;
  readonly #keepUntil: number;
  readonly #deadId: string | undefined;

  constructor({ store, clock }: Pick<Dependencies, 'store' | 'clock'>, event: EventType, message: ConsumedMessage) {
    const subject = /[*>]/.test(event.type) ? message.subject : event.type;
    const fallback = new MessageFallback(message);
    this.payload = message.bytes;
    this.#parsed = read(subject, event, this.payload, fallback);
    const { metadata } = this.#parsed;
    const isOurs = isServiceSource(metadata.source);
    this.id = this.identity = identityOf(metadata);
    this.trigger = event.type;
    this.key = metadata.subject;
    this.erases = event.erases;
    this.metadata = metadata;
    // A service may publish an old event again, so its own time is used. An outside publisher's clock is not trusted.
    this.time = isOurs ? metadata.time : fallback.time;
    this.#store = store;
    this.#event = event;
    this.#message = message;
    this.#predatesHandler = store.startingPoints.excludes(subject, this.time, clock.now());
    // An outside publisher may repeat a CloudEvent at any time, so its id is kept for good.
    this.#keepUntil = !isOurs && metadata.id !== fallback.id ? FOR_GOOD : Math.max(this.time, fallback.time);
    // A gate's answer names only the id, so it would pass for an answer to the corrected message too.
    this.#deadId = event.gate ? undefined : deadIdOf(metadata, this.payload);
  }

  origin(): Origin {
    const headers = MEANINGFUL_HEADERS.map((name) => [name, this.#message.header(name)]);
    return { identity: this.id, headers: Object.fromEntries(headers), time: this.time };
  }

  isDone(): boolean {
    return this.#isSkipped() || this.#store.inbox.has(this.id);
  }

  claim(): boolean {
    return !this.#isSkipped() && this.#store.inbox.add(this.id, this.#keepUntil);
  }

  claimAsDead(): Origin | undefined {
    if (this.isDone() || !this.#store.inbox.add(this.#deadId ?? this.id, this.#keepUntil)) return undefined;
    return { ...this.origin(), ...(this.#deadId && { unclaimed: this.id }) };
  }

  data(): unknown {
    const { inbox, startingPoints } = this.#store;
    const { source, type } = this.metadata;
    if (this.time <= inbox.forgotten && isServiceSource(source) && startingPoints.predates(type, inbox.forgotten)) {
      throw new Rejection('older than the inbox remembers, so it may have been handled: replay it only if it was not');
    }
    return dataFor(this.#event, this.#parsed);
  }

  #isSkipped(): boolean {
    return this.#predatesHandler || (this.#deadId !== undefined && this.#store.inbox.has(this.#deadId));
  }
}
