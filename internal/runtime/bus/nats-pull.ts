import type { Subscription } from '@nats-io/transport-node';
import { nanos } from '../../../streams/jetstream.ts';
import type { ConsumerDefinition } from '../../../streams/topology.ts';
import { messageOf } from '../api/errors.ts';
import type { ConsumedMessage, Pull, PullListener } from './bus.ts';
import { headerOf, statusOf, type Wire } from './nats-message.ts';
import type { Received } from './nats-reader.ts';

const EXPIRY = 3000;
const PATIENCE = 2000;
/** In a cluster, a new consumer can be reported as made before our node has heard where its requests go. */
const EARLY_TRIES = 20;
const EARLY_PAUSE = 25;
const MAX_BYTES = 16 * 1024 * 1024;
/**
 * These versions read a whole block from disk again for each message of a consumer with several filters, unless something
 * else has loaded that block (nats-server issue 7014). A backlog would drain at about a thousand messages a second.
 */
const RELOADS_BLOCKS = /^2\.(10\.|11\.[0-5](?!\d))/;
const EXCEEDED = /Exceeded MaxRequest(Batch|MaxBytes|Expires) of ([\d.]+)(ms|s)?$/;

/**
 * Pulls over plain NATS. The client's own `consume()` has no back-pressure, takes a slow handler for a dead broker and
 * hides a deleted consumer; the protocol beneath it is one request and a few statuses.
 */
export class NatsPull implements Pull {
  readonly #wire: Wire;
  readonly #listener: PullListener;
  readonly #next: string;
  /** Where to ask for a single message, if the broker needs that to load its block. */
  readonly #preload: string | undefined;
  readonly #inbox: string;
  readonly #subscriptions: Subscription[];
  readonly #watchdog: NodeJS.Timeout;
  /** The most that one request may ask for. They fall to the broker's own limits, which it names when it refuses. */
  readonly #limits = { Batch: Number.POSITIVE_INFINITY, MaxBytes: MAX_BYTES, Expires: EXPIRY };
  #requests = 0;
  #asked = 0;
  #wanted = 0;
  #earlyTry: NodeJS.Timeout | undefined;
  #unheard = 0;
  #latest: ConsumedMessage | undefined;
  #closed = false;

  constructor(wire: Wire, consumer: ConsumerDefinition, listener: PullListener) {
    const path = `${wire.names.stream(consumer.stream)}.${consumer.name}`;
    this.#wire = wire;
    this.#listener = listener;
    this.#next = `${wire.api}.CONSUMER.MSG.NEXT.${path}`;
    const reloadsBlocks = consumer.subjects.length > 1 && RELOADS_BLOCKS.test(wire.connection.info?.version ?? '');
    this.#preload = reloadsBlocks ? `${wire.api}.STREAM.MSG.GET.${wire.names.stream(consumer.stream)}` : undefined;
    this.#inbox = wire.newInbox();
    this.#watchdog = setTimeout(
      () => this.#wanted > 0 && listener.onTrouble('the broker is silent'),
      EXPIRY + PATIENCE,
    );
    this.#subscriptions = [
      wire.reader.subscribe(`${this.#inbox}.*`, (error, message) =>
        error ? listener.onTrouble(error.message) : this.#onMessage(message),
      ),
      wire.connection.subscribe(`$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.${path}`, {
        callback: (error) => listener.onTrouble(error?.message ?? 'a message ran out of deliveries'),
      }),
    ];
  }

  request(count: number): void {
    const send = () => this.#closed || this.#send(Math.min(count, this.#limits.Batch), this.#limits.MaxBytes);
    const latest = this.#latest;
    if (!this.#preload || !latest || latest.pending < count) return void send();
    this.#wire.connection
      .request(this.#preload, `{"seq":${latest.seq}}`, { timeout: PATIENCE })
      .then(send, send)
      .catch((error) => this.#listener.onTrouble(messageOf(error)));
  }

  /** A `maxBytes` of zero sets no limit. */
  #send(count: number, maxBytes: number): void {
    this.#asked = count;
    this.#wanted = count;
    this.#watchdog.refresh();
    const body = `{"batch":${count},"max_bytes":${maxBytes},"expires":${nanos(this.#limits.Expires)}}`;
    this.#wire.connection.publish(this.#next, body, { reply: `${this.#inbox}.${++this.#requests}` });
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#watchdog);
    clearTimeout(this.#earlyTry);
    for (const subscription of this.#subscriptions) subscription.unsubscribe();
  }

  #onMessage(message: Received): void {
    if (message.reply) {
      this.#latest = new NatsConsumedMessage(this.#wire, message);
      this.#listener.onDelivery(this.#latest);
      if (--this.#wanted === 0) this.#listener.onEnd();
    } else if (this.#wanted > 0 && message.subject === `${this.#inbox}.${this.#requests}`) {
      if (statusOf(message) === 503 && ++this.#unheard === this.#requests && this.#requests < EARLY_TRIES) {
        this.#earlyTry = setTimeout(() => this.request(this.#wanted), EARLY_PAUSE);
        return;
      }
      const status = `${statusOf(message)} ${message.headers?.description ?? ''}`;
      // In a cluster this overtakes the batch itself, which waits to be replicated.
      if (status.includes('Batch Completed')) return;
      if (this.#lowerLimit(status)) this.request(this.#wanted);
      // A message that is larger than a whole request may be would never come.
      else if (status.includes('Size Exceeds MaxBytes') && this.#wanted === this.#asked) this.#send(1, 0);
      else this.#end(status);
    }
  }

  /** Returns whether the status names a limit that is lower than ours was. */
  #lowerLimit(status: string): boolean {
    const [, name, amount, unit] = EXCEEDED.exec(status) ?? [];
    const key = name as 'Batch' | 'MaxBytes' | 'Expires';
    const limit = Math.floor(Number(amount) * (unit === 's' ? 1000 : 1));
    if (!(limit < this.#limits[key])) return false;
    this.#limits[key] = limit;
    return true;
  }

  #end(status: string): void {
    this.#wanted = 0;
    if (/^40[48]|Size Exceeds MaxBytes/.test(status)) this.#listener.onEnd();
    else this.#listener.onTrouble(`the consumer answered ${status}`);
  }
}

class NatsConsumedMessage implements ConsumedMessage {
  readonly seq: number;
  readonly stamp: number;
  readonly number: number;
  readonly count: number;
  readonly pending: number;
  readonly #wire: Wire;
  readonly #message: Received;

  constructor(wire: Wire, message: Received) {
    // $JS.ACK.[domain.account.]stream.consumer.count.seq.number.nanoseconds.pending
    const words = (message.reply ?? '').split('.');
    const at = words.length === 9 ? 4 : 6;
    this.count = Number(words[at]);
    this.seq = Number(words[at + 1]);
    this.number = Number(words[at + 2]);
    this.stamp = Number(words[at + 3]?.slice(0, -3));
    this.pending = Number(words[at + 4]);
    this.#wire = wire;
    this.#message = message;
  }

  get subject(): string {
    return this.#wire.names.localSubject(this.#message.subject);
  }

  get bytes(): Uint8Array {
    return this.#message.data;
  }

  header(name: string): string | undefined {
    return headerOf(this.#message, name);
  }

  ack(): void {
    this.#wire.frames.ack(this.#message.reply ?? '');
  }

  nak(delay: number): void {
    this.#wire.connection.publish(this.#message.reply ?? '', `-NAK {"delay":${nanos(delay)}}`);
  }

  working(): void {
    this.#wire.connection.publish(this.#message.reply ?? '', '+WPI');
  }
}
