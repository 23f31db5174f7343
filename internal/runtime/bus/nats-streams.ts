import { isDeepStrictEqual } from 'node:util';
import type { JetStreamManager, JetStreamPublishOptions, MsgRequest, StreamInfo } from '@nats-io/jetstream';
import type { NatsConnection } from '@nats-io/transport-node';
import {
  type CellNames,
  COMPRESSED,
  consumerConfig,
  KEEP_EVERYTHING,
  streamConfig,
} from '../../../streams/jetstream.ts';
import { type ConsumerDefinition, paddingSubject, type StreamDefinition } from '../../../streams/topology.ts';
import { messageOf, Unavailable, UserError } from '../api/errors.ts';
import {
  type ConsumerState,
  type Hole,
  PADDING_BYTES,
  PADDING_END,
  PADDING_MARK,
  type Stored,
  type StreamState,
} from './bus.ts';
import { jetstream } from './client.ts';
import { hedged } from './hedged.ts';
import { hasMajority } from './majority.ts';

const CODES = {
  noConsumer: 10014,
  noStream: 10059,
  noMessage: 10037,
  overlap: 10065,
  notACluster: 10074,
  noStorage: [10047, 10002],
  noMemory: 10028,
  needsMaxBytes: 10113,
  wrongLastSequence: [10071, 10164],
};
/** A consumer can have several filters from 2.10 on. */
const TOO_OLD = /^(1\.|2\.\d\.)/;

/** Short, since a request that a lost node has taken is never answered, and trying again is safe. */
export const CHANGELOG_TIMEOUT_MS = 1000;

const PADDING_MESSAGE_BYTES = 128 * 1024;

const codeOf = (error: unknown) => (error instanceof jetstream.JetStreamApiError ? error.code : 0);

function unlessMissing(error: unknown): undefined {
  if (![CODES.noConsumer, CODES.noStream, CODES.noMessage].includes(codeOf(error))) throw error;
}

function refusalOf(stream: string, error: unknown): unknown {
  if (codeOf(error) === CODES.notACluster) return new UserError('--replicas needs a cluster, and this is one server');
  if (codeOf(error) === CODES.needsMaxBytes) {
    return new UserError(
      'This NATS account requires a size limit on every stream. Add --max-bytes, with a fifth of its storage or less.',
    );
  }
  if (codeOf(error) === CODES.noMemory) {
    return new UserError('--failover needs 1 MB of memory storage on the broker. Raise its max_memory_store.');
  }
  const remedy = CODES.noStorage.includes(codeOf(error)) ? '. Each stream reserves --max-bytes, so lower it' : '';
  return codeOf(error) ? new Error(`the broker refuses the stream ${stream}: ${messageOf(error)}${remedy}`) : error;
}

const stateOf = ({ state, config, cluster, ts }: StreamInfo & { ts?: string }): StreamState => ({
  ...(ts && { time: Date.parse(ts) }),
  firstSeq: state.first_seq,
  lastSeq: state.last_seq,
  maxAge: config.max_age / 1e6,
  missing: state.messages && state.last_seq - state.first_seq + 1 - state.messages,
  room: config.max_bytes > 0 ? config.max_bytes - state.bytes : Number.POSITIVE_INFINITY,
  ...(!hasMajority(cluster) && { mayBeStale: true }),
  ...(cluster?.replicas && { lagging: cluster.replicas.filter(({ current }) => !current).map(({ name }) => name) }),
});

/** RFC 3339 with up to nine decimals, as microseconds. */
function stampOf(time: string): number {
  const decimals = /\.(\d+)/.exec(time)?.[1] ?? '';
  return Date.parse(time.replace(/\.\d+/, '')) * 1000 + Number(decimals.padEnd(6, '0').slice(0, 6));
}

/** The half of the bus that manages streams and consumers, through the JetStream API. */
export abstract class NatsStreams {
  protected abstract readonly names: CellNames;
  abstract readonly connection: NatsConnection | undefined;
  protected abstract manager(): JetStreamManager;

  async createStream(stream: StreamDefinition): Promise<void> {
    const wanted = streamConfig(stream, this.names);
    try {
      const { streams } = this.manager();
      // The server may have a lower limit on the duplicate window. It then applies that one if none is asked for.
      await streams.add(wanted).catch((error) => {
        if (!/duplicates window/.test(messageOf(error))) throw error;
        return streams.add({ ...wanted, duplicate_window: 0 });
      });
    } catch (error) {
      // Of two processes that create the stream at once, the slower can be told that it overlaps with the other's.
      if (await this.stream(stream.name)) return;
      if (codeOf(error) !== CODES.overlap) throw refusalOf(wanted.name, error);
      throw new UserError(
        `Another stream already takes ${wanted.subjects}. Remove it, or use --cell with another name.`,
      );
    }
  }

  async updateStream({ name, replicas, maxBytes, compressed }: StreamDefinition): Promise<void> {
    const { streams } = this.manager();
    const { config } = await this.#ask(() => streams.info(this.names.stream(name)));
    const wanted = {
      ...KEEP_EVERYTHING,
      num_replicas: replicas ?? config.num_replicas,
      max_bytes: maxBytes ?? config.max_bytes,
    };
    if (!isDeepStrictEqual({ ...config, ...wanted }, config)) {
      await streams.update(config.name, wanted).catch((error) => Promise.reject(refusalOf(config.name, error)));
    }
    if (compressed && config.compression !== COMPRESSED.compression) await this.#compress(name);
  }

  /** For a stream from before format 4. It works as well uncompressed, so this may be left to a later start. */
  async #compress(stream: string): Promise<void> {
    // An old padding is too short to clear a compressed block, which would keep what has been erased.
    const padding = await this.read(stream, 1, paddingSubject(stream));
    if (padding && !padding.body.startsWith(PADDING_MARK)) return;
    const { streams } = this.manager();
    await streams.update(this.names.stream(stream), COMPRESSED).catch(() => {});
  }

  async stream(name: string): Promise<StreamState | undefined> {
    const version = this.connection?.info?.version ?? '';
    if (TOO_OLD.test(version))
      throw new UserError(`The broker is nats-server ${version}. Upgrade it to 2.10 or later.`);
    return this.#ask(({ streams }) => streams.info(this.names.stream(name))).then(stateOf, (error) => {
      if (error?.name !== 'JetStreamNotEnabled') return unlessMissing(error);
      throw new Unavailable(
        'JetStream does not answer on this broker. Enable it or, behind a leaf node, add --js-domain',
      );
    });
  }

  async holes(stream: string): Promise<Hole[]> {
    const info = await this.manager().streams.info(this.names.stream(stream), { deleted_details: true });
    const { deleted = [] } = info.state;
    const holes: Hole[] = [];
    for (const seq of deleted.toSorted((a, b) => a - b)) {
      const latest = holes.at(-1);
      if (latest?.[1] === seq - 1) latest[1] = seq;
      else holes.push([seq, seq]);
    }
    return holes;
  }

  read(stream: string, seq: number, subject?: string): Promise<Stored | undefined> {
    return this.#get(stream, { seq, ...(subject && { next_by_subj: this.names.subject(subject) }) });
  }

  readLast(stream: string, subject: string): Promise<Stored | undefined> {
    return this.#get(stream, { last_by_subj: this.names.subject(subject) });
  }

  /** For requests that change nothing. */
  #ask<T>(request: (manager: JetStreamManager) => Promise<T>): Promise<T> {
    const ask = async () => request(this.manager());
    return this.connection?.info?.cluster ? hedged(ask) : ask();
  }

  async #get(stream: string, request: MsgRequest): Promise<Stored | undefined> {
    const message = await this.#ask(({ streams }) => streams.getMessage(this.names.stream(stream), request)).catch(
      unlessMissing,
    );
    if (!message) return undefined;
    const subject = this.names.localSubject(message.subject);
    return { subject, seq: message.seq, stamp: stampOf(message.timestamp), body: message.string() };
  }

  publishAfter(lastSubjectSequence: number, subject: string, body: string): Promise<boolean> {
    return this.#publishIf(subject, body, { expect: { lastSubjectSequence } });
  }

  append(subject: string, bytes: Uint8Array, last: { inStream: number; onSubject: number }): Promise<boolean> {
    const expect = { lastSequence: last.inStream, lastSubjectSequence: last.onSubject };
    return this.#publishIf(subject, bytes, { expect, timeout: CHANGELOG_TIMEOUT_MS });
  }

  async #publishIf(subject: string, body: string | Uint8Array, options: Partial<JetStreamPublishOptions>) {
    try {
      await this.manager().jetstream().publish(this.names.subject(subject), body, options);
      return true;
    } catch (error) {
      if (CODES.wrongLastSequence.includes(codeOf(error))) return false;
      // The client gives this name to a publish that no stream answers.
      throw (error as Error).name === 'JetStreamNotEnabled' ? new Unavailable(`no stream takes ${subject}`) : error;
    }
  }

  async pad(stream: string, lastSeq: number): Promise<boolean> {
    const subject = this.names.subject(paddingSubject(stream));
    const { config } = await this.manager().streams.info(this.names.stream(stream));
    if (!config.subjects.includes(subject)) {
      await this.manager().streams.update(config.name, { subjects: [...config.subjects, subject] });
    }
    // Of several services that try at once, only one goes on.
    const empty = `${PADDING_MARK}}`;
    if (!(await this.publishAfter(lastSeq, paddingSubject(stream), empty))) return false;
    const filler = empty.padEnd(
      Math.min(PADDING_MESSAGE_BYTES, this.connection?.info?.max_payload ?? Number.POSITIVE_INFINITY),
    );
    const bodies = Array.from({ length: Math.ceil(PADDING_BYTES / filler.length) }, () => filler);
    await Promise.all([...bodies, PADDING_END].map((body) => this.manager().jetstream().publish(subject, body)));
    return true;
  }

  async purge(stream: string, what: { subject: string } | { through: number }): Promise<void> {
    const request = 'subject' in what ? { filter: this.names.subject(what.subject) } : { seq: what.through + 1 };
    await this.manager().streams.purge(this.names.stream(stream), request).catch(unlessMissing);
  }

  async consumer(stream: string, name: string): Promise<ConsumerState | undefined> {
    const info = await this.#ask(({ consumers }) => consumers.info(this.names.stream(stream), name)).catch(
      unlessMissing,
    );
    return (
      info && {
        deliveredSeq: info.delivered.stream_seq,
        deliveries: info.delivered.consumer_seq,
        pending: info.num_pending,
        unacked: info.num_ack_pending,
        redelivered: info.num_redelivered,
        subjects: (info.config.filter_subjects ?? [info.config.filter_subject ?? '']).map(this.names.localSubject),
        ackWait: (info.config.ack_wait ?? 0) / 1e6,
        maxDeliver: info.config.max_deliver ?? 0,
        ...(info.num_waiting > 0 && { waiting: info.num_waiting }),
        ...(info.cluster?.replicas && { leader: info.cluster.leader }),
      }
    );
  }

  async createConsumer(consumer: ConsumerDefinition, startSeq: number): Promise<void> {
    await this.manager().consumers.add(this.names.stream(consumer.stream), {
      ...consumerConfig(consumer, this.names),
      deliver_policy: 'by_start_sequence',
      opt_start_seq: startSeq,
    });
  }

  async deleteConsumer(stream: string, name: string): Promise<void> {
    await this.manager().consumers.delete(this.names.stream(stream), name).catch(unlessMissing);
  }
}
