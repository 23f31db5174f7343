import { cellNames, streamConfig } from '../../../streams/jetstream.ts';
import { covers, type StreamDefinition } from '../../../streams/topology.ts';
import type { Clock } from '../../runtime/api/clock.ts';
import type { Hole, Outgoing, Stored, StreamState } from '../../runtime/bus/bus.ts';

export interface Message extends Stored, Outgoing {}

export const matcher = (pattern: string): ((subject: string) => boolean) =>
  /[*>]/.test(pattern) ? (subject) => covers(pattern, subject) : (subject) => subject === pattern;

/** A stream with limits retention. */
export class Stream {
  readonly definition: StreamDefinition;
  lastSeq = 0;
  readonly #clock: Clock;
  #messages: Message[] = [];
  #recentIds = new Map<string | undefined, Message>();
  #lastStamp = 0;

  constructor(definition: StreamDefinition, clock: Clock) {
    this.definition = definition;
    this.#clock = clock;
  }

  get state(): StreamState {
    const { length } = this.#messages;
    const firstSeq = this.#messages[0]?.seq ?? (this.lastSeq && this.lastSeq + 1);
    const missing = length && this.lastSeq - firstSeq + 1 - length;
    return { firstSeq, lastSeq: this.lastSeq, maxAge: 0, missing, room: Number.POSITIVE_INFINITY };
  }

  get holes(): Hole[] {
    return this.#messages.flatMap(({ seq }, i): Hole[] => {
      const next = this.#messages[i + 1]?.seq ?? this.lastSeq + 1;
      return next > seq + 1 ? [[seq + 1, next - 1]] : [];
    });
  }

  /** Gives the message's place, which for a repeat within the duplicate window is that of the first. */
  append({ subject, id, body }: Outgoing): number {
    const now = this.#clock.now() * 1000;
    const earlier = id === undefined ? undefined : this.#recentIds.get(id);
    if (earlier && now - earlier.stamp < this.#config.duplicate_window / 1000) return earlier.seq;
    if (this.definition.latestOnly) this.purge({ subject });
    this.#lastStamp = Math.max(now, this.#lastStamp + 1);
    const message = { subject, id, body, seq: ++this.lastSeq, stamp: this.#lastStamp };
    this.#messages.push(message);
    this.#recentIds.set(id, message);
    return message.seq;
  }

  /** The messages from that place on. */
  from(seq: number): Message[] {
    const messages = this.#messages;
    return messages.slice(messages.findLastIndex((message) => message.seq < seq) + 1);
  }

  at(seq: number): Message | undefined {
    const found = this.#messages.findLast((message) => message.seq <= seq);
    return found?.seq === seq ? found : undefined;
  }

  last(subject: string): Message | undefined {
    const wanted = matcher(subject);
    return this.#messages.findLast((message) => wanted(message.subject));
  }

  /** The memory of ids outlives this. */
  purge(what: { subject: string } | { through: number }): void {
    this.#messages = this.#messages.filter(({ subject, seq }) =>
      'subject' in what ? subject !== what.subject : seq > what.through,
    );
  }

  /** As after a power cut: the last places are empty again, and will be used for other messages. */
  loseTail(count: number): void {
    this.lastSeq = Math.max(0, this.lastSeq - count);
    this.lose(this.lastSeq + 1, Number.POSITIVE_INFINITY);
  }

  /** As when one of its files is damaged. */
  lose(first: number, last: number): void {
    this.#messages = this.#messages.filter(({ seq }) => seq < first || seq > last);
    this.#recentIds = new Map(this.#messages.map((message) => [message.id, message]));
  }

  get #config() {
    return streamConfig(this.definition, cellNames(undefined));
  }
}
