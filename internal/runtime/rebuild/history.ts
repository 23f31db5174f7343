// Reads the streams from their start, through consumers of its own, so that the service's positions stay as they are.
import { overlap } from '../../../streams/declaring.ts';
import { type ConsumerDefinition, consumerName, streamOf, subjectsOf } from '../../../streams/topology.ts';
import type { Clock } from '../api/clock.ts';
import { Unavailable } from '../api/errors.ts';
import type { Bus, ConsumedMessage } from '../bus/bus.ts';

const PAGE = 1000;
const ACK_WAIT = 600_000;
const MAX_FAILURES = 20;
const RETRY_DELAY = 1000;

/**
 * Gives, a page at a time, the messages on these subjects that the streams held at the start. They come in the order in
 * which the broker stored them, across streams too.
 */
export async function* readHistory(bus: Bus, clock: Clock, service: string, subjects: string[]) {
  const readers = [...new Set(subjects.map(streamOf))].map((stream) => {
    const own = [...new Set(subjects.filter((subject) => streamOf(subject) === stream))];
    // A consumer's filters may not overlap.
    const filters = own.some((one) => own.some((other) => one !== other && overlap(one, other)))
      ? [subjectsOf(stream)]
      : own;
    const name = consumerName(service, 'quadrille.rebuild');
    return new StreamReader(bus, clock, { stream, name, subjects: filters, ackWait: ACK_WAIT, maxDeliver: 2 });
  });
  try {
    for (;;) {
      for (const reader of readers) await reader.fill();
      const active = readers.filter(({ unread }) => unread.length > 0);
      if (active.length === 0) return;
      const stampOf = ({ unread }: StreamReader) => unread.at(-1)?.stamp ?? 0;
      const page: ConsumedMessage[] = [];
      while (active.every(({ unread }) => unread.length > 0)) {
        const earliest = active.reduce((one, other) => (stampOf(other) < stampOf(one) ? other : one));
        page.push(earliest.unread.pop() as ConsumedMessage);
      }
      yield page;
    }
  } finally {
    for (const reader of readers) await reader.close();
  }
}

class StreamReader {
  /** Newest first. */
  unread: ConsumedMessage[] = [];
  readonly #bus: Bus;
  readonly #clock: Clock;
  readonly #consumer: ConsumerDefinition;
  #end: number | undefined;
  #position = 0;
  /** How many messages the consumer has delivered, and has yet to. Absent while there is no consumer to trust. */
  #counts: { delivered: number; pending: number } | undefined;

  constructor(bus: Bus, clock: Clock, consumer: ConsumerDefinition) {
    this.#bus = bus;
    this.#clock = clock;
    this.#consumer = consumer;
  }

  /** Leaves `unread` empty only at the end. After any trouble it makes the consumer again, where it had come to. */
  async fill(): Promise<void> {
    for (let failures = 1; this.unread.length === 0 && !this.#isAtEnd; failures++) {
      try {
        await (this.#counts ? this.#pull(this.#counts) : this.#open());
      } catch (error) {
        this.#counts = undefined;
        if (failures >= MAX_FAILURES) throw error;
        await new Promise<void>((wake) => this.#clock.after(RETRY_DELAY, wake));
      }
    }
  }

  /** A consumer that is left behind holds nothing up, and the next rebuild replaces it. */
  async close(): Promise<void> {
    if (this.#end) await this.#bus.deleteConsumer(this.#consumer.stream, this.#consumer.name).catch(() => {});
  }

  get #isAtEnd(): boolean {
    return this.#position >= (this.#end ?? Number.POSITIVE_INFINITY) || this.#counts?.pending === 0;
  }

  async #open(): Promise<void> {
    const { stream, name } = this.#consumer;
    this.#end ??= (await this.#bus.stream(stream))?.lastSeq ?? 0;
    if (this.#end === 0) return;
    await this.#bus.deleteConsumer(stream, name);
    await this.#bus.createConsumer(this.#consumer, this.#position + 1);
    const state = await this.#bus.consumer(stream, name);
    if (!state) throw new Unavailable(`${stream} has lost the consumer ${name}`);
    this.#counts = { delivered: 0, pending: state.pending };
  }

  #pull(counts: { delivered: number; pending: number }): Promise<void> {
    const page: ConsumedMessage[] = [];
    return new Promise((resolve, reject) => {
      const fail = (reason: string) => {
        pull.close();
        reject(new Unavailable(`${this.#consumer.stream} cannot be read: ${reason}`));
      };
      const pull = this.#bus.pull(this.#consumer, {
        onDelivery(message) {
          if (message.number !== ++counts.delivered) return fail('a delivery went missing');
          message.ack();
          if (message.count > 1) return;
          counts.pending = message.pending;
          page.push(message);
        },
        onEnd: () => {
          const last = page.at(-1);
          if (!last) return fail('nothing was delivered');
          pull.close();
          this.#position = last.seq;
          this.unread = page.reverse();
          resolve();
        },
        onTrouble: fail,
      });
      pull.request(Math.min(PAGE, counts.pending));
    });
  }
}
