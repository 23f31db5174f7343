// What a changelog holds. An entry is a header in JSON, followed by compressed changes to a store's pages.
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';

/** The time for which one copy is active. */
export interface Term {
  id: string;
  /** Higher than that of every term which this one follows from. */
  number: number;
  origin: Origin;
}

/** The seeding from which a changelog descends: one copy wrote its whole store, without reading what was there. */
export interface Origin {
  id: string;
  /** The number of the last term whose work that store held. Zero for a store that had not been replicated. */
  basis: number;
  /** An operator chose that store, so it also replaces the work of later terms. */
  forced?: true;
}

/** A place in a changelog. A term never writes two entries with one sequence number. */
export interface Position {
  seq: number;
  term: Term;
}

/** How many migrations a store has had: the runtime's, and the service's. */
export type Format = [runtime: number, service: number];

export interface Header {
  term: Term;
  /** On a term's first entry: the id of the term of the entry before it. */
  previous?: string | undefined;
  /** Where the latest complete snapshot begins. Zero while the seeding is unfinished. */
  snapshot: number;
  /** The size of the entries since that snapshot. */
  bytesSince: number;
  pageSize: number;
  pageCount: number;
  format: Format;
  /** The commit continues in the next entry. A new term cancels a commit that is unfinished. */
  more?: true;
  /** The term is over: another copy may take over at once, or failover has been turned off. */
  end?: 'released' | 'closed';
}

export interface Entry extends Header, Position {
  /** Still compressed. */
  body: Uint8Array;
}

const LENGTH_BYTES = 4;
const FASTEST = { params: { [constants.BROTLI_PARAM_QUALITY]: 0 }, chunkSize: 64 * 1024 };

/** `padding` adds that many bytes which mean nothing. */
export function encodeEntry(header: Header, changes?: Uint8Array, padding = 0): Buffer {
  const json = Buffer.from(JSON.stringify(header) + ' '.repeat(padding));
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt32LE(json.length);
  return Buffer.concat([length, json, ...(changes?.length ? [brotliCompressSync(changes, FASTEST)] : [])]);
}

export function decodeEntry(seq: number, message: Uint8Array): Entry {
  const bytes = Buffer.from(message.buffer, message.byteOffset, message.length);
  const end = LENGTH_BYTES + bytes.readUInt32LE();
  return { ...JSON.parse(bytes.toString('utf8', LENGTH_BYTES, end)), seq, body: bytes.subarray(end) };
}

export const changesIn = ({ body }: Pick<Entry, 'body'>): Buffer =>
  body.length > 0 ? brotliDecompressSync(body, FASTEST) : Buffer.alloc(0);
