import type { Msg } from '@nats-io/transport-node';
import { NoResponders, Rejection, StreamFull, Unavailable } from '../api/errors.ts';
import type { Headers, Outgoing, Reply } from './bus.ts';
import { headerOf, headersOf, maxPayloadOf, onWire, sizeOf, statusOf, type Wire } from './nats-message.ts';
import type { Received } from './nats-reader.ts';

const PUBLISH_TIMEOUT = 3000;
/** The default limit, which another server on the way may have even if ours allows more. */
const MAX_PART_BYTES = 1024 * 1024;
const NO_ROOM = /refused: (maximum (bytes|messages) exceeded|resource limits exceeded|insufficient resources)/;
const MORE = 'Quadrille-More';
const MORE_FOLLOWS = { [MORE]: 'yes' };

interface Waiting {
  onReply(message: Received): void;
  fail(reason: string): void;
}

/**
 * Matches replies to what asked for them, over one shared inbox. The client's `js.publish` builds an Error and a timer
 * for every message; here a whole batch shares one timer.
 */
export class NatsReplies {
  readonly #wire: Wire;
  readonly #inbox: string;
  readonly #waiting = new Map<number, Waiting>();
  #tickets = 0;

  constructor(wire: Wire) {
    this.#wire = wire;
    this.#inbox = wire.newInbox();
    wire.reader.subscribe(`${this.#inbox}.*`, (error, message) => {
      if (!error) this.#waiting.get(Number(message.subject.slice(this.#inbox.length + 1)))?.onReply(message);
    });
  }

  publish(messages: readonly Outgoing[]): Promise<number> {
    const { connection, frames, names } = this.#wire;
    const limit = maxPayloadOf(connection);
    let acks = 0;
    let highest = 0;
    const send = (reply: string) => {
      for (const { subject, id, body } of messages) frames.publish(names.subject(subject), reply, body, id, limit);
    };
    return this.#ask('the stream', PUBLISH_TIMEOUT, send, (message) => {
      const ack: { stream: string; seq: number; error?: { description: string } } = JSON.parse(message.string());
      if (ack.error) throw new Error(this.#mend(ack.stream, ack.error.description));
      highest = Math.max(highest, ack.seq);
      return ++acks === messages.length ? highest : undefined;
    });
  }

  request(subject: string, body: string, timeout: number, headers?: Headers): Promise<Reply> {
    const { connection, names } = this.#wire;
    const parts: Uint8Array[] = [];
    const send = (reply: string) => {
      const [size, limit] = [Buffer.byteLength(body) + sizeOf(headers), maxPayloadOf(connection)];
      if (size > limit) {
        throw new Rejection(`the request has ${size} bytes, and the broker's max_payload is ${limit}`, {
          code: 'too_large',
        });
      }
      connection.publish(names.subject(subject), body, { reply, headers: onWire(headers) });
    };
    return this.#ask(subject, timeout, send, (message) => {
      parts.push(message.data);
      return headerOf(message, MORE) ? undefined : { bytes: Buffer.concat(parts), headers: headersOf(message) };
    });
  }

  /** Whatever was sent before a disconnect will never be answered. */
  abandon(): void {
    for (const waiting of this.#waiting.values()) waiting.fail('the broker is unreachable');
  }

  /**
   * A stream whose folder is gone refuses everything from then on. That can happen when one is made
   * while its namesake is still being deleted. A purge makes the folder again, and the services then restore the events.
   */
  #mend(stream: string, refusal: string): string {
    if (!/msg block file.*no such file or directory/.test(refusal)) return refusal;
    this.#wire.connection.request(`${this.#wire.api}.STREAM.PURGE.${stream}`).catch(() => {});
    return `${refusal}. Its files are gone, so it needs a purge, which has been asked for`;
  }

  #ask<T>(whom: string, timeout: number, send: (reply: string) => void, collect: (reply: Received) => T | undefined) {
    return new Promise<T>((resolve, reject) => {
      const ticket = ++this.#tickets;
      send(`${this.#inbox}.${ticket}`);
      const finish = () => {
        clearTimeout(timer);
        this.#waiting.delete(ticket);
      };
      const fail = (reason: string, Failure = NO_ROOM.test(reason) ? StreamFull : Unavailable) => {
        finish();
        reject(new Failure(reason));
      };
      const timer = setTimeout(fail, timeout, `${whom} did not answer in time`);
      const onReply = (message: Received) => {
        try {
          if (statusOf(message)) return fail(`${whom} is not there`, NoResponders);
          const result = collect(message);
          if (result === undefined) return;
          finish();
          resolve(result);
        } catch (error) {
          fail(`${whom} refused: ${(error as Error).message}`);
        }
      };
      this.#waiting.set(ticket, { onReply, fail });
    });
  }
}

/** An answer larger than the broker allows travels in parts. The last of them has the headers. */
export function respondInParts(request: Msg, maxPayload: number, body: string, headers?: Headers): void {
  if (!request.reply) return;
  const limit = Math.min(maxPayload, MAX_PART_BYTES);
  const roomInLast = Math.max(0, limit - sizeOf(headers));
  let rest = Buffer.from(body);
  while (rest.length > roomInLast) {
    const part = rest.subarray(0, limit - sizeOf(MORE_FOLLOWS));
    request.respond(part, { headers: onWire(MORE_FOLLOWS) });
    rest = rest.subarray(part.length);
  }
  request.respond(rest, { headers: onWire(headers) });
}
