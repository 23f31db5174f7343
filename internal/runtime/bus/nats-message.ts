import type { NatsConnection } from '@nats-io/transport-node';
import type { CellNames } from '../../../streams/jetstream.ts';
import type { Headers } from './bus.ts';
import { nats } from './client.ts';
import type { NatsFrames } from './nats-frames.ts';
import type { NatsReader, Received } from './nats-reader.ts';

/** A connection, with the names that this installation and this process use on it. */
export interface Wire {
  readonly connection: NatsConnection;
  readonly frames: NatsFrames;
  readonly reader: NatsReader;
  readonly names: CellNames;
  /** What the subjects of the JetStream API begin with. */
  readonly api: string;
  newInbox(): string;
}

export const jetStreamApi = (domain: string | undefined): string => (domain ? `$JS.${domain}.API` : '$JS.API');

/** The most bytes that the broker takes in one message, headers included. */
export const maxPayloadOf = ({ info }: NatsConnection): number => info?.max_payload ?? Number.POSITIVE_INFINITY;

/** The client throws on a header that it would not have written itself. Such a message still counts. */
export function headerOf(message: Received, name: string): string | undefined {
  try {
    return message.headers?.get(name, nats.Match.IgnoreCase) || undefined;
  } catch {
    return undefined;
  }
}

export const headersOf = ({ headers }: Received): Headers | undefined =>
  headers && Object.fromEntries(headers.keys().map((name) => [name, headers.get(name)]));

export const onWire = (headers: Headers | undefined) =>
  headers &&
  nats.MsgHdrsImpl.fromRecord(Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, [value]])));

/** The bytes that headers take of a message's limit. */
export const sizeOf = (headers: Headers | undefined): number => Buffer.byteLength(String(onWire(headers) ?? ''));

/** The status code of a message that the server itself wrote, or zero. */
export const statusOf = (message: Received): number => (message.data.length === 0 && message.headers?.code) || 0;
