import { resolve } from 'node:path';
import { match } from 'ts-pattern';
import type { StreamSettings } from '../../../streams/topology.ts';
import type { Clock } from '../api/clock.ts';
import { messageOf, Rejection, UserError } from '../api/errors.ts';
import type { Service } from '../api/service.ts';
import type { Log } from '../api/telemetry.ts';
import type { Bus } from '../bus/bus.ts';
import { Session } from '../bus/session.ts';
import { peek } from '../store/files.ts';
import { type Membership, NO_MEMBERSHIP } from '../store/membership.ts';
import { storedFormat } from '../store/migrations.ts';
import { RUNTIME_MIGRATIONS } from '../store/schema.ts';
import { isAnswering } from '../sync/admission.ts';
import { readMembership } from '../sync/registry.ts';
import type { ActiveTerm } from './active-term.ts';
import { Changelog, type ChangelogState } from './changelog.ts';
import {
  type CopyRecord,
  ensureCopiesStream,
  REPORT_EVERY_MS,
  readCopies,
  readWitness,
  writeWitness,
} from './copies.ts';
import type { Entry, Format } from './entry.ts';
import { type Heartbeat, Lease } from './lease.ts';
import { FOREIGN, type Plan, planFor } from './plan.ts';
import { hasTables, isInPlace, readReplicaState } from './replica-state.ts';
import { StandbyStore } from './standby-store.ts';
import { standingOf } from './standing.ts';
import { failoverSettings } from './stream-settings.ts';
import { TermStarter } from './term-starter.ts';

const POLL_MS = 25;
const RETRY_MS = 100;
/** A copy whose disk has failed it leaves the next takeover to the others for this long. */
const AFTER_DISK_FAULT_MS = 10_000;

const OUTDATED = 'a newer version has migrated the store, so this copy must be upgraded';

export type Replicated = Pick<Service, 'name' | 'migrations' | 'replacement'>;

export interface ReplicaOptions {
  service: Replicated;
  /** The store's file, which need not exist. The caller holds its lock. */
  path: string;
  bus: Bus;
  clock: Clock;
  log: Log;
  heartbeat: Heartbeat;
  policy: StreamSettings;
  /** What the other stores in its folder remember of the installation. */
  remembered?(): Membership;
  /** Runs before the copy first reads the changelog. A `UserError` from it ends the copy. */
  admit?(): Promise<void>;
  /** Why the service's migrations fail on an empty store, if they do. */
  migrationFault?: string | undefined;
  onStatus?(): void;
}

export const formatOf = ({ migrations = [], replacement }: Replicated): Format => [
  RUNTIME_MIGRATIONS.length,
  (replacement?.inherited ?? migrations).length,
];

/** One copy of a service's store. It follows the changelog until it can become the active copy. */
export class Replica {
  readonly id: string;
  status: Pick<CopyRecord, 'role' | 'reason'> = { role: 'loading', reason: 'not yet connected to the broker' };
  readonly #options: ReplicaOptions;
  readonly #changelog: Changelog;
  readonly #store: StandbyStore;
  readonly #lease: Lease;
  readonly #starter: TermStarter;
  #term: ActiveTerm | undefined;
  /** The last entry that it knows the changelog to have. */
  #head: Entry | undefined;
  #behindSince: number | undefined;
  #notBefore = 0;
  #isAdmitted = false;
  /** A `provisional` one lapses when another copy writes to the changelog. */
  #promotion: 'provisional' | 'final' | undefined;

  constructor(options: ReplicaOptions) {
    const { bus, clock, log, path, service } = options;
    const state = readReplicaState(path);
    // A folder that has been copied gets an id of its own.
    const isOwn = state !== undefined && isInPlace(path, state);
    this.id = isOwn ? state.copy : clock.newId().slice(-8);
    this.#options = options;
    this.#changelog = new Changelog(bus, service.name);
    this.#store = new StandbyStore(path, this.id, this.#changelog, log);
    this.#lease = new Lease(bus, clock, service.name);
    const parts = { copy: this.id, changelog: this.#changelog, store: this.#store };
    this.#starter = new TermStarter({
      ...options,
      ...parts,
      service: service.name,
      streamSettings: () => this.streamSettings(),
    });
    if (isOwn && state.role === 'active') this.#starter.ownTerm = state.term.id;
  }

  get record(): Omit<CopyRecord, 'machine' | 'pid' | 'version'> {
    const { clock, path, service } = this.#options;
    const [state, follower] = [readReplicaState(path), this.#store.follower];
    const entries = follower && this.#head ? Math.max(0, this.#head.seq + 1 - follower.next) : 0;
    const position = this.#term?.position ?? (follower?.path === path ? follower.position : state);
    return {
      service: service.name,
      id: this.id,
      store: resolve(path),
      ...this.status,
      lag: { entries, ms: entries > 0 ? clock.now() - (this.#behindSince ?? clock.now()) : 0 },
      position: position && { seq: position.seq, term: position.term },
      wasActive: state?.role === 'active',
    };
  }

  /** Whether the active copy has been heard lately. */
  get hearsActive(): boolean {
    return this.#lease.isHeard;
  }

  /** An operator gives up the work that this store lacks, and so none that another copy does from now on. */
  async promote(): Promise<void> {
    const { bus, path, service } = this.#options;
    // A process without failover has no record of a copy, and no fence would stop it.
    if (await isAnswering(bus, service.name)) {
      throw new Rejection(`${service.name} is running without --failover. Start it with the flag, or stop it first`);
    }
    const standing = await this.#standing();
    if (standing === 'foreign') throw new Rejection(FOREIGN);
    if (standing === 'other') {
      throw new Rejection('this copy has no store that the service has run on. Restore a backup instead');
    }
    if (this.status.role !== 'blocked') throw new Rejection('this copy is no longer blocked');
    this.#store.close();
    const format = peek(path, storedFormat);
    if (format && this.#unfitFor(format) === OUTDATED) {
      throw new Rejection(`${OUTDATED}. To go back a version, restore a backup`);
    }
    this.overrule();
    this.#promotion = 'provisional';
  }

  /** Makes this store the service's, whatever the changelog and the other copies hold. */
  overrule(): void {
    const { path } = this.#options;
    this.#store.close();
    const verdict = peek(path, (db) => db.connection.pragma('quick_check(1)', { simple: true })) ?? 'it is empty';
    if (verdict !== 'ok') throw new Rejection(`the store of this copy cannot be used: ${verdict}`);
    this.#promotion = 'final';
  }

  /** Resolves when this copy is the active one, or with nothing once `until` has ended. */
  async standBy(until: Session): Promise<ActiveTerm | undefined> {
    const { bus, clock } = this.#options;
    const last = this.#term;
    if (last?.db.fault) this.#notBefore = clock.now() + AFTER_DISK_FAULT_MS;
    this.#term = undefined;
    let wasJustActive = last?.hasOutlivedChangelog ?? false;
    if (last) this.status = { role: 'loading', reason: last.ended };
    this.#lease.renew();
    while (!until.ended) {
      // What it has read of the broker holds only for as long as it stays connected.
      const session = new Session(clock);
      const stopListening = [bus.onChange(() => session.end('the broker is unreachable')), until.onEnd(session.fail)];
      try {
        this.#term = await this.#step(session, wasJustActive);
        if (this.#term) break;
        wasJustActive &&= this.#store.follower === undefined;
      } catch (error) {
        if (error instanceof UserError) throw error;
        const isDisk = /^(ENOSPC|EDQUOT|EIO|EROFS)\b/.test(messageOf(error));
        // A session ends whenever the connection comes or goes, which is no reason to promote this copy.
        if (!session.ended && bus.connected) this.#setStatus('blocked', messageOf(error), isDisk ? 'warn' : 'debug');
        else if (!until.ended) this.#setStatus('loading', 'the broker is unreachable', 'debug');
        await until.sleep(isDisk ? AFTER_DISK_FAULT_MS / 2 : RETRY_MS).catch(() => {});
      } finally {
        for (const stop of stopListening) stop();
        session.end('done');
      }
    }
    if (!this.#term) return undefined;
    this.#setStatus('active');
    this.#promotion = undefined;
    return this.#term;
  }

  close(): void {
    this.status = { role: 'stopped' };
    this.#lease.close();
    this.#store.close();
  }

  async #step(session: Session, wasJustActive: boolean): Promise<ActiveTerm | undefined> {
    const { admit, bus, service, path } = this.#options;
    if (admit && !this.#isAdmitted) await session.guard(admit());
    this.#isAdmitted = true;
    const [changelog, witness] = await session.guard(
      Promise.all([this.#changelog.state(), readWitness(bus, service.name)]),
    );
    this.#noteHead(changelog.head);
    this.#store.save();
    const plan: Plan = this.#promotion
      ? { kind: 'seed' }
      : await session.guard(
          planFor({
            state: readReplicaState(path),
            hasStore: () => hasTables(path),
            wasJustActive,
            head: changelog.head,
            witness,
            standing: () => this.#standing(),
            others: async () => (await readCopies(bus, service.name)).filter(({ id }) => id !== this.id),
          }),
        );
    return match(plan)
      .with({ kind: 'follow' }, ({ head, doubt }) =>
        this.#follow(session, head, changelog.stream?.firstSeq ?? 0, doubt),
      )
      .with({ kind: 'seed' }, () => this.#seed(session, changelog))
      .with({ kind: 'vouch' }, async ({ head: { seq, term } }) => {
        await session.guard(ensureCopiesStream(bus, await this.streamSettings()));
        await session.guard(writeWitness(bus, service.name, { seq, term }));
        return undefined;
      })
      .with({ kind: 'wait' }, async ({ reason }) => {
        // While the active copy is heard, it is about to write a new snapshot.
        if (this.#lease.hasExpired || (changelog.head?.snapshot && !changelog.head.end))
          this.#setStatus('blocked', reason, 'warn');
        else this.#setStatus('loading', 'waiting for the changelog');
        await session.sleep(REPORT_EVERY_MS / 4);
        return undefined;
      })
      .exhaustive();
  }

  /** Follows for a while, or takes over. */
  async #follow(session: Session, head: Entry, firstSeq: number, doubt: string | undefined) {
    const { clock } = this.#options;
    const store = this.#store;
    store.follow(head, firstSeq);
    const unfit = this.#unfitFor(head.format);
    const obstacle = unfit ?? doubt;
    for (const deadline = clock.now() + REPORT_EVERY_MS; clock.now() < deadline; ) {
      store.verify();
      if (!store.follower) break;
      const hasHead = store.follower.isWhole && store.follower.next > head.seq;
      if (hasHead) this.#behindSince = undefined;
      if (hasHead && obstacle && (unfit || this.#lease.hasExpired)) this.#setStatus('blocked', obstacle, 'warn');
      else if (hasHead && obstacle) this.#setStatus('loading', 'waiting for the active copy');
      else if (hasHead) this.#setStatus('standby');
      else if (this.status.role !== 'standby' || !store.follower.isWhole)
        this.#setStatus('loading', 'catching up with the changelog');
      if (hasHead && !obstacle && this.#isFree(this.#head)) {
        return store.follower.next === head.seq + 1 ? this.#starter.takeOver(session, head) : undefined;
      }
      const entries = await session.guard(store.follower.read());
      for (const entry of entries) store.apply(entry);
      const newest = entries.at(-1);
      if (newest && newest.seq > head.seq) this.#noteHead(newest);
      if (!newest) await session.sleep(POLL_MS);
    }
    return undefined;
  }

  /** Why this version could not run a store of that format. A deployment then stops while the old version still works. */
  #unfitFor(format: Format): string | undefined {
    const { migrationFault, service } = this.#options;
    const ahead = formatOf(service).map((count, i) => count - (format[i] ?? 0));
    if (ahead.some((count) => count < 0)) return OUTDATED;
    if (!migrationFault || ahead.every((count) => count === 0)) return undefined;
    return `this version's migrations fail on an empty store: ${migrationFault}`;
  }

  async #seed(session: Session, changelog: ChangelogState): Promise<ActiveTerm | undefined> {
    // The wait also lets the other copies report, and the broker finish deleting a stream.
    if (!this.#lease.hasExpired && changelog.head?.end !== 'closed') {
      this.#setStatus('loading', 'listening for another copy');
      return session.sleep(RETRY_MS).then(() => undefined);
    }
    this.#setStatus('loading', 'writing the store to the changelog');
    return this.#starter.seed(session, changelog, this.#promotion !== undefined);
  }

  async streamSettings(): Promise<StreamSettings> {
    const { bus, policy } = this.#options;
    return failoverSettings(bus, (await readMembership(bus)).settings, policy);
  }

  #standing() {
    const { bus, service, path, remembered } = this.#options;
    return standingOf(bus, service.name, path, remembered?.() ?? NO_MEMBERSHIP);
  }

  #isFree(head: Entry | undefined): boolean {
    const isOver = this.#lease.hasExpired || head?.end !== undefined || head?.term.id === this.#starter.ownTerm;
    return isOver && this.#options.clock.now() >= this.#notBefore;
  }

  /** A new entry shows that the active copy is alive, as a heartbeat does. */
  #noteHead(head: Entry | undefined): void {
    if (head && (head.seq !== this.#head?.seq || head.term.id !== this.#head.term.id)) {
      this.#lease.renew();
      if (this.#promotion === 'provisional' && head.term.id !== this.#starter.ownTerm) this.#promotion = undefined;
    }
    this.#head = head;
    this.#behindSince ??= this.#options.clock.now();
  }

  #setStatus(role: CopyRecord['role'], reason?: string, level: 'debug' | 'info' | 'warn' = 'info'): void {
    if (role === this.status.role && reason === this.status.reason) return;
    this.status = { role, reason };
    this.#options.log[level](
      { copy: this.id },
      reason ? `not active: ${reason}` : role === 'active' ? 'active' : 'standing by',
    );
    this.#options.onStatus?.();
  }
}
