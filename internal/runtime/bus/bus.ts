import type { ConsumerDefinition, StreamDefinition } from '../../../streams/topology.ts';

/**
 * What the runtime needs of JetStream, and no more. NATS implements it, and so does the simulation; one conformance
 * suite holds them to each other. Names are those of topology.ts: a cell's prefix is the bus's own business.
 */
export interface Bus {
  readonly connected: boolean;
  /** What the server says of itself, once the bus has connected. */
  readonly server: { maxPayload: number; clustered: boolean } | undefined;
  /** Called whenever `connected` changes. Returns how to stop listening. */
  onChange(listener: () => void): () => void;

  /** Does nothing if the stream is there. */
  createStream(stream: StreamDefinition): Promise<void>;
  /** Applies the settings that are given, and removes any age limit. */
  updateStream(stream: StreamDefinition): Promise<void>;
  stream(name: string): Promise<StreamState | undefined>;
  /** In ascending order. */
  holes(stream: string): Promise<Hole[]>;
  /** The message in that place; or, with a subject, the first on it from there on. */
  read(stream: string, seq: number, subject?: string): Promise<Stored | undefined>;
  readLast(stream: string, subject: string): Promise<Stored | undefined>;
  /** The bytes of the message in that place. Any node with a copy of the stream answers, so it may lack the newest. */
  readBytes(stream: string, seq: number): Promise<Uint8Array | undefined>;
  /** Stores only if the stream's last message, and the subject's, are in those places. After a rejection it may be stored. */
  append(subject: string, bytes: Uint8Array, last: { inStream: number; onSubject: number }): Promise<boolean>;
  /** Stores in order, and gives the highest sequence number used. After a rejection, any of them may be stored. */
  publish(messages: readonly Outgoing[]): Promise<number>;
  /** Stores only if the subject's last message is still the one in that place, or for 0 if it has none. */
  publishAfter(lastSeq: number, subject: string, body: string): Promise<boolean>;
  /**
   * Appends filler, so that the purge which passes it also removes all earlier messages from the broker's files. False if
   * the last padding is no longer the one in that place. Absent if the broker has no files.
   */
  pad?(stream: string, lastSeq: number): Promise<boolean>;
  /** Removes one subject's messages, or all messages up to and including a place. */
  purge(stream: string, what: { subject: string } | { through: number }): Promise<void>;

  consumer(stream: string, name: string): Promise<ConsumerState | undefined>;
  createConsumer(consumer: ConsumerDefinition, startSeq: number): Promise<void>;
  deleteConsumer(stream: string, name: string): Promise<void>;
  pull(consumer: ConsumerDefinition, listener: PullListener): Pull;

  /** Plain NATS from here on: nothing is stored. A subscription outlives reconnects. */
  subscribe(subject: string, listener: (message: Incoming) => void): () => void;
  /** Like `subscribe`, but where several serve a subject, each message goes to one of them. */
  serve(subject: string, listener: (message: Incoming) => void): () => void;
  notify(subject: string, body: string): void;
  /** Rejects with `NoResponders` if nobody listens, and with `Unavailable` if nobody answers in time. */
  request(subject: string, body: string, timeout: number, headers?: Headers): Promise<Reply>;
}

export type Headers = Readonly<Record<string, string>>;

export interface Reply {
  bytes: Uint8Array;
  headers?: Headers | undefined;
}

export interface StreamState {
  firstSeq: number;
  lastSeq: number;
  /** The age at which the broker itself drops a message. Zero for none, which is how the services keep it. */
  maxAge: number;
  /** How many messages are missing between the first and the last. */
  missing: number;
  /** How many more bytes it takes. Infinite if it has no limit. */
  room: number;
  /** When the broker answered, by its own clock. */
  time?: number;
  /** The answer came from a node of a cluster that has no majority, and may lack the newest messages. */
  mayBeStale?: boolean;
  /** The nodes of a cluster whose copies of it are not up to date. */
  lagging?: string[] | undefined;
}

/** A run of missing messages. */
export type Hole = [first: number, last: number];

export interface Stored {
  subject: string;
  seq: number;
  /** When the broker stored it, in microseconds. */
  stamp: number;
  body: string;
}

export interface Outgoing {
  subject: string;
  /** The broker drops a repeat of an id for a short while. */
  id?: string;
  body: string;
}

export interface ConsumerState {
  /** The furthest place in the stream that the consumer has passed. */
  deliveredSeq: number;
  /** Deliveries so far, repeats included. */
  deliveries: number;
  /** Messages never yet delivered. */
  pending: number;
  unacked: number;
  redelivered: number;
  subjects: string[];
  ackWait: number;
  maxDeliver: number;
  /** Requests for messages that are still open. */
  waiting?: number | undefined;
  /** The node of a cluster that delivers, from its own copy of the stream. */
  leader?: string | undefined;
}

export interface PullListener {
  onDelivery(delivery: ConsumedMessage): void;
  /** The request is over: it was filled, or it expired. */
  onEnd(): void;
  /** The consumer is gone, is silent, or has given up on a message. */
  onTrouble(reason: string): void;
}

export interface Pull {
  /** Asks for up to this many messages. One request at a time. */
  request(count: number): void;
  close(): void;
}

export interface Incoming {
  readonly subject: string;
  readonly bytes: Uint8Array;
  header(name: string): string | undefined;
  readonly wantsAnswer: boolean;
  /** Does nothing if the sender wants no answer. */
  respond(body: string, headers?: Headers): void;
}

export interface ConsumedMessage extends Omit<Incoming, 'respond' | 'wantsAnswer'> {
  readonly seq: number;
  readonly stamp: number;
  /** The consumer numbers its deliveries from 1, repeats included. */
  readonly number: number;
  /** How often the consumer has delivered this message, whether or not anyone saw it. */
  readonly count: number;
  /** How many messages wait behind this one. */
  readonly pending: number;
  ack(): void;
  nak(delay: number): void;
  /** Restarts the ack-wait. */
  working(): void;
}

/** nats-server may keep a compressed block of its store, of up to 8 MiB, until all of it has been purged. */
export const PADDING_BYTES = 8.125 * 1024 * 1024;
/** What every message of a padding begins with. Before format 4 a padding had no such mark, and was half as long. */
export const PADDING_MARK = '{"format":4';
/** The last message of a padding that is complete. */
export const PADDING_END = `${PADDING_MARK},"end":true}`;
