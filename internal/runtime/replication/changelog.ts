import { changelogStream, changelogSubject, type StreamSettings } from '../../../streams/topology.ts';
import { Unavailable, UserError } from '../api/errors.ts';
import type { Bus, StreamState } from '../bus/bus.ts';
import { decodeEntry, type Entry, type Header } from './entry.ts';

export interface ChangelogState {
  /** Absent if the broker has no such stream. */
  stream: StreamState | undefined;
  /** Its last entry. */
  head: Entry | undefined;
}

/** The stream that holds every change to one service's store. */
export class Changelog {
  readonly #bus: Bus;
  readonly #service: string;
  readonly #stream: string;

  constructor(bus: Bus, service: string) {
    this.#bus = bus;
    this.#service = service;
    this.#stream = changelogStream(service, {}).name;
  }

  /** Creates the stream, or gives it these settings. It has a size limit only in an account that requires one. */
  async ensure({ replicas, maxBytes }: StreamSettings): Promise<void> {
    const bus = this.#bus;
    const [free, limited] = [
      changelogStream(this.#service, { replicas }),
      changelogStream(this.#service, { replicas, maxBytes }),
    ];
    const found = await bus.stream(this.#stream);
    if (found) return bus.updateStream(Number.isFinite(found.room) ? limited : free);
    await bus
      .createStream(free)
      .catch((error) => (error instanceof UserError ? bus.createStream(limited) : Promise.reject(error)));
  }

  async state(): Promise<ChangelogState> {
    const stream = await this.#bus.stream(this.#stream);
    if (stream?.mayBeStale) throw new Unavailable('the changelog has no leader');
    if (!stream || stream.lastSeq === 0 || stream.firstSeq > stream.lastSeq) return { stream, head: undefined };
    const head = await this.read(stream.lastSeq);
    if (!head && stream.missing === 0) throw new Unavailable("the changelog's last entry cannot be read yet");
    return { stream, head };
  }

  /** Nothing if it is not there, or has yet to reach the node that answers. */
  async read(seq: number): Promise<Entry | undefined> {
    const message = await this.#bus.readBytes(this.#stream, seq);
    return message && decodeEntry(seq, message);
  }

  /**
   * The fence: stores the entry only if the last one is still `after`, and is of the same term unless this begins one.
   * The second condition matters because a stream that has lost entries gives their numbers to new ones.
   */
  append(after: number, { term, previous }: Header, entry: Uint8Array): Promise<boolean> {
    const subject = changelogSubject(this.#service, term.id);
    return this.#bus.append(subject, entry, { inStream: after, onSubject: previous === undefined ? after : 0 });
  }

  /** Removes the entries before this one. */
  trim(first: number): Promise<void> {
    return this.#bus.purge(this.#stream, { through: first - 1 });
  }
}
