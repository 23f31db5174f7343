import type { NatsConnection } from '@nats-io/transport-node';
import { Unavailable } from '../api/errors.ts';

/** The client's own way to its socket. It is not public, which is one reason why its version is pinned exactly. */
interface WithProtocol {
  protocol: { sendCommand(frames: Uint8Array): void };
}

/** V8 maps fresh memory for each string of about twice this length, which costs more than another write does. */
const WRITE_CHARACTERS = 60_000;

/**
 * Writes the two busiest kinds of message, events and acks, a whole batch at a time. The client's `publish` allocates
 * several buffers for each message, which costs more than committing it does.
 */
export class NatsFrames {
  readonly #connection: WithProtocol;
  #frames = '';

  constructor(connection: NatsConnection) {
    this.#connection = connection as unknown as WithProtocol;
  }

  /** The subjects and the id are the runtime's own, or the broker's, and never a user's text. */
  publish(subject: string, reply: string, body: string, id: string | undefined, maxPayload: number): void {
    const headers = id === undefined ? '' : `NATS/1.0\r\nNats-Msg-Id: ${id}\r\n\r\n`;
    const size = headers.length + Buffer.byteLength(body);
    // The broker would close the connection, and take every call and ack on it along.
    if (size > maxPayload) {
      throw new Unavailable(
        `an event on ${subject} has ${size} bytes: raise the broker's max_payload of ${maxPayload}`,
      );
    }
    if (id === undefined) this.#add(`PUB ${subject} ${reply} ${size}\r\n${body}\r\n`);
    else this.#add(`HPUB ${subject} ${reply} ${headers.length} ${size}\r\n${headers}${body}\r\n`);
  }

  ack(subject: string): void {
    this.#add(`PUB ${subject} 0\r\n\r\n`);
  }

  #add(frame: string): void {
    if (this.#frames === '') queueMicrotask(this.#flush);
    this.#frames += frame;
    if (this.#frames.length >= WRITE_CHARACTERS) this.#flush();
  }

  readonly #flush = (): void => {
    if (this.#frames !== '') this.#connection.protocol.sendCommand(Buffer.from(this.#frames));
    this.#frames = '';
  };
}
