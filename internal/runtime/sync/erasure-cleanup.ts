// Deleting a row, or purging a message, leaves its bytes in a file. After an erasure, this gets rid of those too.
import { paddingSubject } from '../../../streams/topology.ts';
import { messageOf } from '../api/errors.ts';
import { PADDING_BYTES, PADDING_END } from '../bus/bus.ts';
import type { Session } from '../bus/session.ts';
import type { Dependencies } from '../processing/dependencies.ts';
import { retentionOf } from '../store/membership.ts';
import type { Store } from '../store/store.ts';
import type { BrokerSync } from './broker-sync.ts';

/** The rest after a wipe is this many times the work that it took, but no longer than an interval. */
const REST_FACTOR = 1000;
const SHORTEST_INTERVAL = 3000;
const AFTER_FAILURE = 60_000;
/** Beyond twice the retention, for a short one. */
const SETTLING = 60_000;
/** How many paddings a stream with a size limit must have room for: to get any, and to get one in each interval. */
const ROOM = { least: 2, ample: 32 };

/** However many keys are erased, a stream is padded once in this time at most. */
const intervalOf = (retention: number) => Math.max(retention / 10, SHORTEST_INTERVAL);

/** When a stopped service should run again, so that what it has erased leaves the files on time. */
export function nextCleanup({ erasures }: Store, retention: number, now: number): number | undefined {
  const { latest, unwiped } = erasures;
  const isSettled = latest === undefined || (unwiped === undefined && now > latest + 2 * retention + SETTLING);
  return isSettled ? undefined : now + intervalOf(retention / 2);
}

export class ErasureCleanup {
  readonly #deps: Dependencies;
  readonly #sync: BrokerSync;
  #nextWipe = 0;

  constructor(deps: Dependencies, sync: BrokerSync) {
    this.#deps = deps;
    this.#sync = sync;
  }

  /** A failure here must not end the session, as the service's own work does not depend on it. */
  async run(session: Session, checkEvery: number): Promise<never> {
    // Checked once in each session, since a broker that has lost its data has lost the padding too.
    let padded: number | undefined;
    for (;;) {
      try {
        await this.#wipe(session);
        const { latest } = this.#deps.store.erasures;
        if (latest !== undefined && latest !== padded && (await this.#padAfter(session, latest))) padded = latest;
      } catch (error) {
        if (session.ended) throw error;
        this.#deps.log.warn({ reason: messageOf(error) }, 'erased data is still in a file: trying again in a minute');
        await session.sleep(AFTER_FAILURE);
      }
      await session.sleep(checkEvery);
    }
  }

  async #wipe(session: Session): Promise<void> {
    const { store, clock } = this.#deps;
    const { unwiped } = store.erasures;
    if (unwiped === undefined || clock.now() < this.#nextWipe) return;
    let [work, resumed] = [0, clock.now()];
    for (const rest of store.db.wipe()) {
      work += clock.now() - resumed;
      await session.sleep(rest);
      resumed = clock.now();
    }
    work += clock.now() - resumed;
    store.db.write(() => store.erasures.noteWiped(unwiped));
    this.#nextWipe = clock.now() + Math.min(work * REST_FACTOR, intervalOf(this.#retention));
  }

  /** Whether each stream now has padding behind all that was published before that time, or needs none. */
  async #padAfter(session: Session, time: number): Promise<boolean> {
    const { store, clock, bus } = this.#deps;
    if (!bus.pad || (store.metadata.get('padded') === time && clock.now() > time + this.#retention)) return true;
    if (this.#sync.unsent > 0 || clock.now() === time) return false;
    const results = await Promise.all(this.#sync.streams.map((stream) => this.#pad(session, stream, time)));
    if (results.includes(false)) return false;
    store.db.write(() => store.metadata.set('padded', time));
    return true;
  }

  async #pad(session: Session, stream: string, time: number): Promise<boolean> {
    const { bus, clock, log } = this.#deps;
    const { firstSeq, lastSeq, room } = await this.#sync.stateOf(session, stream);
    const last = await session.guard(bus.readLast(stream, paddingSubject(stream)));
    const paddedAt = (last?.stamp ?? 0) / 1000;
    // The broker keeps nothing of a stream that it has emptied.
    if (lastSeq === 0 || firstSeq > lastSeq || (paddedAt > time && last?.body === PADDING_END)) return true;
    if (room < ROOM.least * PADDING_BYTES) {
      log.warn({ stream }, "erased events may stay in the broker's files past the retention: raise --max-bytes");
      return true;
    }
    const interval = room < ROOM.ample * PADDING_BYTES ? this.#retention : intervalOf(this.#retention);
    if (clock.now() < paddedAt + interval || !bus.pad) return false;
    return session.guard(bus.pad(stream, last?.seq ?? 0));
  }

  get #retention(): number {
    return retentionOf(this.#sync.registration.membership);
  }
}
