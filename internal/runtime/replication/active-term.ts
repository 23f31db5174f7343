import { existsSync, rmSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { StreamSettings } from '../../../streams/topology.ts';
import type { Clock } from '../api/clock.ts';
import { messageOf } from '../api/errors.ts';
import type { Bus, StreamState } from '../bus/bus.ts';
import { Session } from '../bus/session.ts';
import type { Replication } from '../processing/dependencies.ts';
import { type CheckpointMode, StoreFault } from '../store/database.ts';
import { openAs, replicaPathOf } from '../store/files.ts';
import type { Changelog } from './changelog.ts';
import { forgetCopy, isLive, REPORT_EVERY_MS, readCopies, writeWitness } from './copies.ts';
import type { Format, Header, Position } from './entry.ts';
import { FreezeWatch } from './freeze-watch.ts';
import { type Heartbeat, LEASE_MS } from './lease.ts';
import { obeyPauses } from './pause.ts';
import { type Peers, reviewPeers } from './peers.ts';
import { type ActiveState, inodeOf, modifiedTimeOf, writeReplicaState } from './replica-state.ts';
import { ReplicatedDatabase, type Replicator } from './replicated-database.ts';
import { clockUntil, fencedBus } from './term-scope.ts';
import { CHANGELOG_LOST, ChangelogWriter, type Start } from './writer.ts';

/** A snapshot is written when the changelog has grown by the store's size since the last, or by this if that is more. */
const LEAST_BETWEEN_SNAPSHOTS = 32 * 1024 * 1024;
/** A stall this long is reported, and calls are refused. It also ends a term that is being stopped. */
const STALL_MS = 2000;
/** Longer than a cluster takes to elect a leader. Another copy may have a better way to the broker. */
const GIVE_UP_LEASE_MS = 15_000;

export interface TermOptions {
  service: string;
  path: string;
  copy: string;
  bus: Bus;
  clock: Clock;
  changelog: Changelog;
  heartbeat: Heartbeat;
  settings: StreamSettings;
}

/** This copy's time as the active one: its open store, and the upkeep of the changelog and the lease. */
export class ActiveTerm implements Replication, Replicator {
  readonly db: ReplicatedDatabase;
  /** What a service must use during the term. */
  readonly bus: Bus;
  readonly clock: Clock;
  readonly settings: StreamSettings;
  /** Ends when this copy may no longer act. */
  readonly session: Session;
  readonly writer: ChangelogWriter;
  /** Whether the term ended with the loss of the changelog, at a time when no other copy can have taken over. */
  hasOutlivedChangelog = false;
  readonly #options: TermOptions;
  /** Absent until the changelog has an entry of this term. */
  #state: ActiveState | undefined;
  #isClosed = false;
  readonly #freezes: FreezeWatch;
  readonly #maxPayload: number;

  constructor(options: TermOptions, start: Start) {
    const { bus, clock, changelog, path } = options;
    this.#options = options;
    this.settings = options.settings;
    this.session = new Session(clock);
    this.db = openAs(ReplicatedDatabase, path);
    const maxPayload = bus.server?.maxPayload ?? Number.POSITIVE_INFINITY;
    this.#freezes = new FreezeWatch(options, this.session);
    const beforeAppend = () => this.#freezes.checkWitness();
    this.writer = new ChangelogWriter(
      { changelog, db: this.db, clock, session: this.session, maxPayload, beforeAppend },
      start,
    );
    this.#maxPayload = maxPayload;
    this.db.replicator = this;
    this.session.onEnd((reason) => (this.hasOutlivedChangelog = reason === CHANGELOG_LOST && !this.#freezes.look()));
    this.bus = fencedBus(bus, this.session, this.writer, () => this.#freezes.look());
    this.clock = clockUntil(clock, () => this.#isClosed);
  }

  /** Writes the first snapshot if the changelog has none. Once this resolves, the store may be used. */
  async begin(peers: Peers): Promise<void> {
    const { bus, service, path, copy, heartbeat } = this.#options;
    const { writer, session } = this;
    heartbeat.setBeating(true);
    session.onEnd(() => heartbeat.setBeating(false));
    this.#keepLease().catch(() => {});
    const isSeeding = writer.snapshot === 0;
    if (isSeeding) await this.#unlessStalled(writer.confirm());
    const { term, seq } = writer;
    this.#save({ role: 'active', copy, file: inodeOf(path), term, seq, confirmed: seq, isClean: false, peers });
    if (isSeeding) {
      writer.requestSnapshot();
      while (writer.isSnapshotting) await this.#unlessStalled(writer.confirm());
      await session.guard(writeWitness(bus, service, this.position));
    }
    session.onEnd(obeyPauses(this.#options, writer));
    this.#freezes.expectWitness();
    this.#keepUp().catch(session.fail);
  }

  get position(): Position {
    return { seq: this.writer.seq, term: this.writer.term };
  }

  get ended(): string | undefined {
    return this.session.ended;
  }

  get isCurrent(): boolean {
    return this.writer.isCurrent;
  }

  get reader() {
    return this.db.replicated.reader;
  }

  get trouble(): string | undefined {
    const stall = this.#stalledFor(STALL_MS);
    return this.ended ?? (stall && `the changelog cannot be written: ${stall}`);
  }

  /** The store has had these migrations, so a copy of an older version must not take over. */
  noteFormat(format: Format): void {
    this.writer.format = format;
  }

  confirm(): Promise<void> {
    return this.writer.confirm();
  }

  onWritten(): void {
    if (this.isCurrent) this.db.noteCurrent();
    else this.writer.nudge();
  }

  beforeCheckpoint(mode: CheckpointMode): void {
    if (mode === 'TRUNCATE') this.writer.encoder.forget();
    this.#update({ confirmed: this.writer.seq });
  }

  /** The next save takes this to disk. Until then, a replay only begins earlier than it has to. */
  afterCheckpoint(): void {
    if (this.#state) this.#state = { ...this.#state, seq: this.writer.seq };
  }

  discardHistory(): () => boolean {
    this.writer.requestSnapshot({ padded: true });
    return () => !this.writer.isSnapshotting;
  }

  /** Ends the term if the changelog stalls before this is done, so that nothing waits for a broker that is away. */
  async unlessStalled(done: Promise<unknown>): Promise<void> {
    await this.#unlessStalled(done).catch(() => {});
  }

  /** Ends the term in the changelog if it still can, and closes the store. Commits that were not confirmed are left out. */
  async close(end: Header['end'] = 'released'): Promise<void> {
    const { changelog, path } = this.#options;
    const { writer, session, db } = this;
    if (!session.ended) await this.unlessStalled(writer.end(end));
    const hasClosed = end === 'closed' && !session.ended;
    // Nothing reads the store from there again, and it may hold data that is erased later.
    if (hasClosed) await changelog.trim(writer.seq).catch(() => {});
    const isClean = writer.isCurrent;
    session.end('the term is over');
    this.#isClosed = true;
    try {
      this.#update({ confirmed: writer.seq });
    } catch {
      db.replicator = undefined; // The log must then stay, as the saved state does not cover a checkpoint.
    }
    db.close();
    if (hasClosed) rmSync(replicaPathOf(path));
    else if (db.isDamaged || db.log.hasLostTrack) this.#update({ file: '' });
    else if (isClean && !existsSync(`${path}-wal`)) {
      this.#update({ isClean, seq: writer.seq, modified: modifiedTimeOf(path) });
    }
  }

  async #unlessStalled(done: Promise<unknown>): Promise<void> {
    const watch = new Session(this.#options.clock);
    const endOnStall = async () => {
      while (!this.trouble) await watch.sleep(STALL_MS / 10);
      this.session.end(this.trouble);
    };
    endOnStall().catch(() => {});
    await done.finally(() => watch.end('done'));
  }

  #stalledFor(milliseconds: number): string | undefined {
    const { stall } = this.writer;
    return stall && this.#options.clock.now() - stall.since >= milliseconds ? stall.reason : undefined;
  }

  #save(state: ActiveState): void {
    try {
      writeReplicaState(this.#options.path, state);
    } catch (error) {
      throw new StoreFault(`the store cannot be written: ${messageOf(error)}`);
    }
    this.#state = state;
  }

  #update(changes: Partial<ActiveState>): void {
    if (this.#state) this.#save({ ...this.#state, ...changes });
  }

  async #keepLease(): Promise<never> {
    const { heartbeat } = this.#options;
    for (;;) {
      await this.session.sleep(LEASE_MS / 4);
      this.#freezes.look();
      heartbeat.setBeating(!this.#stalledFor(GIVE_UP_LEASE_MS));
    }
  }

  /** Trouble with the broker does not end the term. Only the fence does, or the loss of the changelog. */
  async #keepUp(): Promise<never> {
    for (; ; await this.session.sleep(REPORT_EVERY_MS)) {
      await this.#checkChangelog()
        .then(this.#checkCopies)
        .catch(() => {});
    }
  }

  async #checkChangelog(): Promise<void> {
    const { bus, service, changelog } = this.#options;
    const { writer, session, position } = this;
    const { stream, head } = await session.guard(changelog.state());
    if (!stream) return session.end(CHANGELOG_LOST);
    // An entry that is too large never reaches the fence. The next term writes smaller ones.
    if (writer.stall && (bus.server?.maxPayload ?? this.#maxPayload) < this.#maxPayload) {
      return session.end("the broker's max_payload has been lowered");
    }
    // The fence has the last word, as the node that answered may be behind.
    if (head?.term.id !== position.term.id || head.seq < position.seq) await writer.confirm();
    await this.#freezes.checkWitness();
    this.#freezes.noteActive();
    if (!writer.isSnapshotting && this.#needsSnapshot(stream)) writer.requestSnapshot();
    await session.guard(writeWitness(bus, service, position));
    if (stream.firstSeq < writer.storedSnapshot) await session.guard(changelog.trim(writer.storedSnapshot));
  }

  #needsSnapshot({ firstSeq, missing, room }: StreamState): boolean {
    const { storedSnapshot, bytesSince } = this.writer;
    if (firstSeq < storedSnapshot) return false;
    const size = this.db.log.pageCount * this.db.log.pageSize;
    const limit = Math.min(Math.max(size, LEAST_BETWEEN_SNAPSHOTS), Math.max(room - size, size / 4));
    return firstSeq > storedSnapshot || missing > 0 || bytesSince > limit;
  }

  readonly #checkCopies = async (): Promise<void> => {
    const { bus, clock, service, copy } = this.#options;
    const copies = await this.session.guard(readCopies(bus, service));
    const { fault } = this.db;
    const hasStandby = copies.some((one) => one.id !== copy && one.role === 'standby' && isLive(one, clock.now()));
    if (fault && hasStandby) this.session.end(fault);
    const { peers, gone } = reviewPeers(this.#state?.peers ?? {}, copies, copy, clock.now());
    if (!isDeepStrictEqual(peers, this.#state?.peers)) this.#update({ peers });
    for (const one of gone) await this.session.guard(forgetCopy(bus, one));
  };
}
