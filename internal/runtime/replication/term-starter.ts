import { existsSync, rmSync, statSync } from 'node:fs';
import type { StreamSettings } from '../../../streams/topology.ts';
import { UserError } from '../api/errors.ts';
import type { Session } from '../bus/session.ts';
import { refuseIfRunning } from '../sync/admission.ts';
import { ActiveTerm, type TermOptions } from './active-term.ts';
import type { ChangelogState } from './changelog.ts';
import { ensureCopiesStream, readCopies } from './copies.ts';
import { type Entry, encodeEntry, type Format } from './entry.ts';
import { type Peers, reviewPeers } from './peers.ts';
import { readReplicaState } from './replica-state.ts';
import type { StandbyStore } from './standby-store.ts';
import { outrank } from './standing.ts';
import { SMALLEST_MAX_PAYLOAD, type Start } from './writer.ts';

export interface StarterOptions extends Omit<TermOptions, 'settings'> {
  store: StandbyStore;
  streamSettings(): Promise<StreamSettings>;
}

/** The two ways to become the active copy. Both go through the fence, so of several copies that try, one succeeds. */
export class TermStarter {
  /** The last term that this copy has had or tried to begin. Its lease need not run out before the next. */
  ownTerm: string | undefined;
  readonly #options: StarterOptions;

  constructor(options: StarterOptions) {
    this.#options = options;
  }

  /** Continues the changelog, all of which the store must have. Gives nothing if it has grown meanwhile. */
  async takeOver(session: Session, head: Entry): Promise<ActiveTerm | undefined> {
    const { bus, changelog, clock, copy, path, service, store } = this.#options;
    const [settings, copies] = await Promise.all([
      this.#prepareStreams(session),
      session.guard(readCopies(bus, service)),
    ]);
    // Known from the start, as any of them may take over however short this term is.
    const { peers } = reviewPeers({}, copies, copy, clock.now());
    // An unfinished commit is cancelled, so the store stays as the last whole one left it.
    const { snapshot, bytesSince, format, pageSize } = head;
    const pageCount = statSync(path).size / pageSize;
    const term = { id: clock.newId(), number: head.term.number + 1, origin: head.term.origin };
    const header = { term, previous: head.term.id, snapshot, bytesSince, format, pageSize, pageCount };
    this.ownTerm = term.id;
    // Not given up at a stop, or the changelog could be left in a term that nobody ends.
    if (!(await changelog.append(head.seq, header, encodeEntry(header)))) return undefined;
    store.verify();
    if (!store.follower) return undefined;
    store.close();
    return this.#begin({ term, snapshot, bytesSince, format, seq: head.seq + 1 }, settings, peers);
  }

  /** Begins the changelog again with the whole store, which may be a new one. `forced` overrules every other copy. */
  async seed(session: Session, { stream, head }: ChangelogState, forced: boolean): Promise<ActiveTerm> {
    const { bus, clock, path, service, store } = this.#options;
    const state = readReplicaState(path);
    if (!state) await session.guard(refuseIfRunning(bus, { name: service }));
    const settings = await this.#prepareStreams(session);
    store.close();
    const basis = (state ?? (head?.end === 'closed' ? head : undefined))?.term.number ?? 0;
    // The time makes the number higher than those of terms which the broker has forgotten.
    const number = Math.max(basis + 1, (head?.term.number ?? 0) + 1, clock.now());
    const term = { id: clock.newId(), number, origin: { id: clock.newId(), basis, ...(forced && { forced }) } };
    const format: Format = head?.format ?? [0, 0];
    const start = {
      term,
      previous: head?.term.id ?? '',
      snapshot: 0,
      bytesSince: 0,
      format,
      seq: stream?.lastSeq ?? 0,
    };
    this.ownTerm = term.id;
    return this.#begin(start, settings, state?.role === 'active' && !forced ? state.peers : {}, session);
  }

  async #begin(start: Start, settings: StreamSettings, peers: Peers, session?: Session) {
    const { path } = this.#options;
    const isNew = !existsSync(path);
    const term = new ActiveTerm({ ...this.#options, settings }, start);
    const stopListening = session?.onEnd(term.session.fail);
    try {
      // Before the first snapshot, so that no copy ever has the store without it.
      if (start.snapshot === 0 && start.term.origin.forced) outrank(term.db, term.clock.now());
      await term.begin(peers);
      return term;
    } catch (error) {
      term.session.fail(error);
      await term.close();
      const leftOver = isNew && !readReplicaState(path) ? ['', '-wal', '-shm'] : [];
      for (const suffix of leftOver) rmSync(path + suffix, { force: true });
      throw error;
    } finally {
      stopListening?.();
    }
  }

  /** Creates the streams that are missing. Gives the settings for them, and for the service's other streams. */
  async #prepareStreams(session: Session): Promise<StreamSettings> {
    const { bus, changelog, streamSettings } = this.#options;
    if ((bus.server?.maxPayload ?? SMALLEST_MAX_PAYLOAD) < SMALLEST_MAX_PAYLOAD) {
      throw new UserError(`--failover needs a max_payload of ${SMALLEST_MAX_PAYLOAD} bytes or more on the broker.`);
    }
    const settings = await session.guard(streamSettings());
    await session.guard(Promise.all([changelog.ensure(settings), ensureCopiesStream(bus, settings)]));
    return settings;
  }
}
