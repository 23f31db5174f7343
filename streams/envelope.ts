import { z } from 'zod';

/** What services publish: CloudEvents 1.0 in structured JSON, with the attributes that link one hop to the next. */
export interface Envelope<Data = unknown> {
  specversion: '1.0';
  id: string;
  source: string;
  type: string;
  /** What the event is about, such as an order's id. */
  subject: string;
  time: string;
  datacontenttype: 'application/json';
  correlationid: string;
  causationid: string;
  traceparent: string;
  schemaversion: number;
  /** How many events in a row led to this one, with no request or timer between them. */
  depth: number;
  /** The types of those events, each once. */
  chain?: string;
  /** Once a type has come twice in the chain: the id of the event at which that began. */
  loop?: string;
  /** On a gate's answer: the type of the event that it answers, a space, and that event's identity. */
  answers?: string;
  /** On an external event: who sent it, as `operator` or `owner:ID`. */
  calledby?: string;
  data: Data;
}

/** The `source` of a service's events. */
export const sourceOf = (service: string): string => `/quadrille/${service}`;

const ANY_SERVICE = sourceOf('');

export const isServiceSource = (source: string): boolean => source.startsWith(ANY_SERVICE);

export const serviceOf = (source: string): string => source.slice(ANY_SERVICE.length);

const name = z.string().min(1).max(512);

/** What consumers accept: other publishers may leave out all that CloudEvents makes optional. */
export const incomingEnvelope = z.object({
  id: name,
  source: name.nullish(),
  subject: name.nullish(),
  time: z.string().nullish(),
  correlationid: name.nullish(),
  causationid: name.nullish(),
  traceparent: name.nullish(),
  schemaversion: z.coerce.number().int().min(1).nullish(),
  depth: z.coerce.number().int().min(0).nullish(),
  chain: z.string().max(16_384).nullish(),
  loop: name.nullish(),
  answers: z.string().max(2048).nullish(),
  calledby: z.unknown().optional(),
  data: z.unknown().optional(),
});

/** Half of the broker's default payload limit. A broker with a lower limit lowers this too. */
export const MAX_EVENT_BYTES = 512 * 1024;
export const MAX_CHAIN_DEPTH = 64;
