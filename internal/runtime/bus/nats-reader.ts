import type { MsgHdrs, NatsConnection, Subscription } from '@nats-io/transport-node';
import { nats } from './client.ts';

/** The part of the client's `Msg` that the runtime reads. */
export interface Received {
  readonly subject: string;
  readonly reply?: string | undefined;
  readonly headers?: MsgHdrs | undefined;
  readonly data: Uint8Array;
  string(): string;
}

type Callback = (error: Error | null, message: Received) => void;

/** The client's own parser, which it replaces at each reconnect. It is not public. */
interface Parser {
  readonly state: number;
  parse(bytes: Buffer): void;
}

const BETWEEN_FRAMES = 0;
const NEWLINE = 10;
const CRLF = '\r\n';
const MSG = /^MSG ([^ ]+) (\d+) (?:([^ ]+) )?()(\d+)\r$/;
const HMSG = /^HMSG ([^ ]+) (\d+) (?:([^ ]+) )?(\d+) (\d+)\r$/;

/**
 * Reads the two busiest kinds of message, deliveries and publish acks, straight from the socket's bytes. The client's
 * parser goes byte by byte and allocates a buffer for each word. It still gets every other frame, and any that is split
 * between two reads, so messages arrive in the same order.
 */
export class NatsReader {
  readonly #connection: NatsConnection;
  readonly #callbacks = new Map<number, { subscription: Subscription; callback: Callback }>();

  constructor(connection: NatsConnection) {
    this.#connection = connection;
    const { protocol } = connection as unknown as { protocol: { parser: Parser } };
    let { parser } = protocol;
    const inFront = { parse: (bytes: Buffer) => this.#read(bytes, parser) };
    Object.defineProperty(protocol, 'parser', {
      get: () => inFront,
      set(next: Parser) {
        parser = next;
      },
    });
  }

  subscribe(subject: string, callback: Callback): Subscription {
    const subscription = this.#connection.subscribe(subject, { callback });
    const id = subscription.getID();
    this.#callbacks.set(id, { subscription, callback });
    void subscription.closed.then(() => this.#callbacks.delete(id));
    return subscription;
  }

  #read(bytes: Buffer, parser: Parser): void {
    for (let at = 0; at < bytes.length; ) {
      at = (parser.state === BETWEEN_FRAMES && this.#readMessage(bytes, at, parser)) || passLine(bytes, at, parser);
    }
  }

  /** Returns where the message ends, or nothing if no message starts here. */
  #readMessage(bytes: Buffer, start: number, parser: Parser): number | undefined {
    const from = bytes.indexOf(NEWLINE, start) + 1;
    const line = bytes.toString('utf8', start, from - 1);
    const words = MSG.exec(line) ?? HMSG.exec(line);
    if (!words) return undefined;
    const [, subject = '', id, reply, headerSize, size] = words;
    const to = from + Number(size);
    const end = to + CRLF.length;
    const ours = this.#callbacks.get(Number(id));
    if (!ours || ours.subscription.isClosed() || end > bytes.length) parser.parse(bytes.subarray(start, end));
    else ours.callback(null, new Frame(subject, reply, bytes, from, from + Number(headerSize), to));
    return end;
  }
}

/** Gives the client no more than a line, as the next may start a frame of ours. Returns where it ends. */
function passLine(bytes: Buffer, start: number, parser: Parser): number {
  const found = bytes.indexOf(CRLF, start);
  const end = found < 0 ? bytes.length : found + CRLF.length;
  parser.parse(bytes.subarray(start, end));
  return end;
}

class Frame implements Received {
  readonly subject: string;
  readonly reply: string | undefined;
  readonly #bytes: Buffer;
  readonly #headersAt: number;
  readonly #dataAt: number;
  readonly #end: number;
  #headers: MsgHdrs | undefined;

  constructor(
    subject: string,
    reply: string | undefined,
    bytes: Buffer,
    headersAt: number,
    dataAt: number,
    end: number,
  ) {
    this.subject = subject;
    this.reply = reply;
    this.#bytes = bytes;
    this.#headersAt = headersAt;
    this.#dataAt = dataAt;
    this.#end = end;
  }

  get headers(): MsgHdrs | undefined {
    if (this.#dataAt === this.#headersAt) return undefined;
    this.#headers ??= nats.MsgHdrsImpl.decode(this.#bytes.subarray(this.#headersAt, this.#dataAt));
    return this.#headers;
  }

  get data(): Uint8Array {
    return this.#bytes.subarray(this.#dataAt, this.#end);
  }

  string(): string {
    return this.#bytes.toString('utf8', this.#dataAt, this.#end);
  }
}
