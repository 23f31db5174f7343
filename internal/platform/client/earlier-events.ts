// Finds events that came before somebody began to wait for them. A stream has no index by key, but the outbox of each
// service has. So the emitters are asked, and a stream is searched only for what they cannot answer for.
import { overlap } from '../../../streams/declaring.ts';
import type { EventType } from '../../../streams/event.ts';
import { streamOf } from '../../../streams/topology.ts';
import type { ServiceDescription } from '../../runtime/api/description.ts';
import { type Membership, retentionOf } from '../../runtime/store/membership.ts';
import { readMembership } from '../../runtime/sync/registry.ts';
import type { Directory } from '../inspect/directory.ts';
import { newestFirst } from './newest-first.ts';

export interface Wanted {
  readonly key: string;
  readonly events: readonly EventType[];
  readonly settled: boolean;
  /** By type, the place in the stream up to which it has been searched. */
  readonly searched: Map<string, number>;
}

/** A service's history of a key has at most this many events, so one this long may lack older ones. */
const LONGEST_HISTORY = 500;
const KEYS_AT_ONCE = 64;
/** About the last 500 places of a stream. */
const RECENT_BATCHES = 4;
const RETRY_MS = 2000;

const emittersOf = (services: ServiceDescription[], { type }: EventType): string[] =>
  services
    // A service that has not run since the broker lost its store has no description, and may have emitted anything.
    .filter(
      ({ handlers }) => handlers.length === 0 || handlers.some(({ emits }) => emits.some((one) => overlap(one, type))),
    )
    .map(({ name }) => name);

/** Whether the stream may still hold such an event from a service that has been retired, and so cannot be asked. */
const hasRetiredEmitter = (membership: Membership, { type }: EventType): boolean =>
  Object.values(membership.members).some(({ retired, left, writes }) =>
    left
      ? Date.now() - left.at < retentionOf(membership) && left.emits.some((one) => overlap(one, type))
      : retired && writes.includes(streamOf(type)),
  );

/** Works on one batch at a time. Whatever is added meanwhile makes up the next, so thousands share one pass. */
function inBatches(work: (batch: Wanted[]) => Promise<void>, onFailure: (batch: Wanted[]) => void) {
  const queued = new Set<Wanted>();
  let running = false;
  async function drain() {
    while (queued.size > 0) {
      const batch = [...queued].filter(({ settled }) => !settled);
      queued.clear();
      if (batch.length > 0) await work(batch).catch(() => onFailure(batch));
    }
    running = false;
  }
  return (wanted: Wanted): void => {
    queued.add(wanted);
    if (!running) setImmediate(drain);
    running = true;
  };
}

export class EarlierEvents {
  readonly #directory: Directory;
  readonly #offer: (subject: string, body: string) => void;
  readonly #searches = new Map<string, (wanted: Wanted) => void>();

  /** Each message that is found goes to `offer`, which settles whoever wants it. */
  constructor(directory: Directory, offer: (subject: string, body: string) => void) {
    this.#directory = directory;
    this.#offer = offer;
  }

  readonly #retry = (batch: Wanted[]): void => {
    setTimeout(() => batch.forEach(this.find), RETRY_MS).unref();
  };

  readonly find: (wanted: Wanted) => void = inBatches((batch) => this.#askEmitters(batch), this.#retry);

  async #askEmitters(batch: Wanted[]): Promise<void> {
    const [services, membership] = await Promise.all([this.#directory.services(), readMembership(this.#directory.bus)]);
    const silent = new Set<string>();
    const ask = async (wanted: Wanted) => {
      if (wanted.settled) return;
      const { key, events } = wanted;
      const emitters = new Set(events.flatMap((event) => emittersOf(services, event)));
      const asked = [...emitters].filter((name) => !silent.has(name));
      const { answers, unavailable } = await this.#directory.gather('history', { key }, asked);
      for (const name of unavailable) silent.add(name);
      const emitted = answers.flatMap(({ answer }) => answer.events.map(({ event }) => event));
      for (const event of emitted.sort((a, b) => Date.parse(a.time) - Date.parse(b.time))) {
        if (events.some(({ type }) => overlap(type, event.type))) this.#offer(event.type, JSON.stringify(event));
      }
      const whole = answers
        .filter(({ answer }) => answer.events.length < LONGEST_HISTORY)
        .map(({ service }) => service);
      for (const event of events) {
        const its = emittersOf(services, event);
        const isAnswered = !event.external && its.length > 0 && its.every((name) => whole.includes(name));
        if (!isAnswered || hasRetiredEmitter(membership, event)) this.#searchOf(event.type)(wanted);
      }
    };
    for (let i = 0; i < batch.length; i += KEYS_AT_ONCE) await Promise.all(batch.slice(i, i + KEYS_AT_ONCE).map(ask));
    // An emitter that is starting will soon answer faster than a long stream can be searched.
    if (silent.size > 0) this.#retry(batch);
  }

  /** The end of a stream is searched apart from the rest, so that a recent event never waits behind a long search. */
  #searchOf(type: string): (wanted: Wanted) => void {
    let search = this.#searches.get(type);
    if (!search) {
      const searchAll = inBatches((batch) => this.#search(type, batch).then(() => {}), this.#retry);
      search = inBatches(async (batch) => {
        if (!(await this.#search(type, batch, RECENT_BATCHES))) batch.forEach(searchAll);
      }, this.#retry);
      this.#searches.set(type, search);
    }
    return search;
  }

  /** False if it has stopped at the limit. */
  async #search(type: string, batch: Wanted[], limit = Number.POSITIVE_INFINITY): Promise<boolean> {
    const after = batch.reduce(
      (least, { searched }) => Math.min(least, searched.get(type) ?? 0),
      Number.MAX_SAFE_INTEGER,
    );
    let [newest, batches] = [after, 0];
    for await (const messages of newestFirst(this.#directory.bus, type, after)) {
      newest = Math.max(newest, messages[0]?.seq ?? 0);
      for (const { subject, body } of messages) this.#offer(subject, body);
      if (batch.every(({ settled }) => settled)) return true;
      if (++batches >= limit) return false;
    }
    for (const { searched } of batch) searched.set(type, newest);
    return true;
  }
}
