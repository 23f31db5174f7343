import type { JetStreamManager, MsgRequest, StreamInfo } from '@nats-io/jetstream';
import { type CellNames, consumerConfig, streamConfig } from '../../../streams/jetstream.ts';
import type { ConsumerDefinition, StreamDefinition } from '../../../streams/topology.ts';
import { UserError } from '../errors.ts';
import type { ConsumerState, Stored, StreamState } from './bus.ts';
import { jetstream } from './client.ts';

const CODES = { noConsumer: 10014, noStream: 10059, noMessage: 10037, overlap: 10065, notACluster: 10074 };

const codeOf = (error: unknown) => (error instanceof jetstream.JetStreamApiError ? error.code : 0);

function unlessMissing(error: unknown): undefined {
  if (![CODES.noConsumer, CODES.noStream, CODES.noMessage].includes(codeOf(error))) throw error;
}

/** RFC 3339 with up to nine decimals, as microseconds. */
function stampOf(time: string): number {
  const decimals = /\.(\d+)/.exec(time)?.[1] ?? '';
  return Date.parse(time.replace(/\.\d+/, '')) * 1000 + Number(decimals.padEnd(6, '0').slice(0, 6));
}

/** The half of the bus that manages streams and consumers, through the JetStream API. */
export abstract class NatsStreams {
  protected abstract readonly names: CellNames;
  protected abstract manager(): JetStreamManager;

  async ensureStream(stream: StreamDefinition): Promise<StreamState> {
    const { streams } = this.manager();
    const wanted = streamConfig(stream, this.names);
    try {
      const found = (await streams.info(wanted.name).catch(unlessMissing)) ?? (await streams.add(wanted));
      const { max_age, duplicate_window, num_replicas } = wanted;
      const changes = {
        ...(stream.retention !== undefined && found.config.max_age !== max_age && { max_age, duplicate_window }),
        ...(stream.replicas !== undefined && found.config.num_replicas !== num_replicas && { num_replicas }),
      };
      return this.#stateOf(Object.keys(changes).length > 0 ? await streams.update(wanted.name, changes) : found);
    } catch (error) {
      if (codeOf(error) === CODES.notACluster)
        throw new UserError('--replicas needs a cluster, and this is one server');
      // Of two processes that create the stream at once, the slower can be told that it overlaps with the other's.
      if (codeOf(error) !== CODES.overlap || (await this.stream(stream.name))) throw error;
      throw new UserError(
        `Another stream already takes ${wanted.subjects}. Remove it, or use --cell with another name.`,
      );
    }
  }

  async stream(name: string): Promise<StreamState | undefined> {
    return this.manager().streams.info(this.names.stream(name)).then(this.#stateOf, unlessMissing);
  }

  readonly #stateOf = ({ state, config }: StreamInfo): StreamState => {
    const count = state.messages && state.last_seq - state.first_seq + 1 - state.messages;
    // nats-server 2.9 does not list what it has lost from its files.
    const start = async () => {
      const { deleted = [] } = (await this.manager().streams.info(config.name, { deleted_details: true })).state;
      return deleted.length < count ? 0 : deleted.reduce((lowest, seq) => Math.min(lowest, seq));
    };
    const bounds = { firstSeq: state.first_seq, lastSeq: state.last_seq, retention: config.max_age / 1e6 };
    return count > 0 ? { ...bounds, holes: { count, start } } : bounds;
  };

  read(stream: string, seq: number, subject?: string): Promise<Stored | undefined> {
    return this.#get(stream, { seq, ...(subject && { next_by_subj: this.names.subject(subject) }) });
  }

  readLast(stream: string, subject: string): Promise<Stored | undefined> {
    return this.#get(stream, { last_by_subj: this.names.subject(subject) });
  }

  async #get(stream: string, request: MsgRequest): Promise<Stored | undefined> {
    const message = await this.manager().streams.getMessage(this.names.stream(stream), request).catch(unlessMissing);
    return message ? { seq: message.seq, stamp: stampOf(message.timestamp), body: message.string() } : undefined;
  }

  async publishFirst(subject: string, body: string): Promise<void> {
    try {
      await this.manager()
        .jetstream()
        .publish(this.names.subject(subject), body, { expect: { lastSubjectSequence: 0 } });
    } catch (error) {
      if (codeOf(error) !== jetstream.JetStreamApiCodes.StreamWrongLastSequence) throw error;
    }
  }

  async purge(stream: string, subject: string): Promise<void> {
    const filter = this.names.subject(subject);
    await this.manager().streams.purge(this.names.stream(stream), { filter }).catch(unlessMissing);
  }

  async consumer(stream: string, name: string): Promise<ConsumerState | undefined> {
    const info = await this.manager().consumers.info(this.names.stream(stream), name).catch(unlessMissing);
    return (
      info && {
        deliveredSeq: info.delivered.stream_seq,
        deliveries: info.delivered.consumer_seq,
        pending: info.num_pending,
        unacked: info.num_ack_pending,
        redelivered: info.num_redelivered,
        ackWait: (info.config.ack_wait ?? 0) / 1e6,
        maxDeliver: info.config.max_deliver ?? 0,
      }
    );
  }

  async createConsumer(consumer: ConsumerDefinition, start: { seq: number } | { time: number }): Promise<void> {
    await this.manager().consumers.add(this.names.stream(consumer.stream), {
      ...consumerConfig(consumer, this.names),
      ...('seq' in start
        ? { deliver_policy: 'by_start_sequence', opt_start_seq: start.seq }
        : start.time > 0 && { deliver_policy: 'by_start_time', opt_start_time: new Date(start.time).toISOString() }),
    });
  }

  async deleteConsumer(stream: string, name: string): Promise<void> {
    await this.manager().consumers.delete(this.names.stream(stream), name).catch(unlessMissing);
  }
}
