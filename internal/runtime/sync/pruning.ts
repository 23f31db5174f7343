// Retention follows the readers. Each step waits for the one before it, so that nothing is dropped while it is needed:
//   1. An outbox drops an event once it is older than the retention, and every reader of its stream has passed it.
//   2. A stream drops it once every outbox has.
//   3. An inbox forgets it once no outbox and no stream can deliver it again.
import { REPLAYS } from '../../../streams/topology.ts';
import type { Bus, StreamState } from '../bus/bus.ts';
import type { Session } from '../bus/session.ts';
import type { Dependencies } from '../processing/dependencies.ts';
import { activeMembers, type Member, retentionOf } from '../store/membership.ts';
import type { BrokerSync } from './broker-sync.ts';
import { ErasureCleanup } from './erasure-cleanup.ts';
import { isIntact, lastBefore, positionAt, START } from './positions.ts';
import type { Claim, Progress } from './registry.ts';

const STEP = 500;
const BETWEEN_STEPS = 2;
const LONGEST_BETWEEN_ROUNDS = 600_000;

/** Another service, or this one. One without progress needs everything. */
interface Peer extends Pick<Member, 'reads' | 'writes'> {
  progress: Progress | undefined;
}

/** How far a service has come in a stream as it is now. What it said of a stream that has lost events counts for nothing. */
export async function placesOf(bus: Bus, stream: string, progress: Progress | undefined) {
  const said = progress?.streams[stream];
  const holds = said && (await isIntact(bus, stream, said.read));
  return holds ? { read: said.read.seq, released: Math.min(said.read.seq, said.released) } : { read: 0, released: 0 };
}

/** Tells the others how far this service has come, and prunes what all have finished with. */
export class Pruner {
  readonly #deps: Dependencies;
  readonly #sync: BrokerSync;
  readonly #expected: readonly string[];
  readonly #cleanup: ErasureCleanup;

  /** The `expected` services need every event from the start, even before they have first run. */
  constructor(deps: Dependencies, sync: BrokerSync, expected: readonly string[]) {
    this.#deps = deps;
    this.#sync = sync;
    this.#expected = expected;
    this.#cleanup = new ErasureCleanup(deps, sync);
  }

  async run(session: Session, checkpointEvery: number): Promise<never> {
    this.#cleanup.run(session, checkpointEvery).catch(session.fail);
    for (;;) {
      const holdsUp = await this.report(session);
      await this.#prune(session);
      while (this.#deps.store.answers.prune(this.#deps.clock.now())) await session.sleep(BETWEEN_STEPS);
      const rest = holdsUp ? 0 : Math.min(this.#retention / 10, LONGEST_BETWEEN_ROUNDS);
      await session.sleep(Math.max(rest, checkpointEvery));
    }
  }

  /** Renews the service's claim with its progress, and says whether it has yet to read something that has expired. */
  async report(session: Session): Promise<boolean> {
    const { bus, store, clock } = this.#deps;
    const progress: Progress = { streams: {}, oldest: store.outbox.oldest ?? clock.now() };
    let holdsUp = false;
    await this.#sync.forEachStream(async (stream) => {
      const { lastSeq } = await this.#sync.stateOf(session, stream);
      const places = await Promise.all(
        this.#sync.consumersOn(stream).map((consumer) => consumer.readThrough(session, lastSeq)),
      );
      const seq = Math.min(lastSeq, ...places);
      const read = (await session.guard(positionAt(bus, stream, seq))) ?? START;
      progress.streams[stream] = { read, released: (this.#sync.relayTo(stream)?.firstKept ?? seq + 1) - 1 };
      holdsUp ||= seq < lastSeq && read.stamp / 1000 < clock.now() - this.#retention;
    });
    await this.#sync.registration.renewClaim(session, progress);
    return holdsUp;
  }

  async #prune(session: Session): Promise<void> {
    const { bus, store, clock } = this.#deps;
    const sync = this.#sync;
    const expired = clock.now() - this.#retention;
    const oldestStamps = new Map<string, number>();
    await sync.forEachStream(async (stream) => {
      const first = await session.guard(bus.read(stream, 1, '>'));
      if (first) oldestStamps.set(stream, first.stamp / 1000);
    });
    const times = [...oldestStamps.values(), store.outbox.oldest, store.inbox.oldest, store.held.oldestTime];
    if (times.every((time = expired) => time >= expired) && !store.joins.hasClosedBefore(expired)) return;

    const peers = this.#peersIn(await sync.registration.readClaims(session));
    let passedRow = store.outbox.lastSeq;
    await sync.forEachStream(async (stream) => {
      const users = peers.filter(({ reads, writes }) => reads.includes(stream) || writes.includes(stream));
      const places = await session.guard(Promise.all(users.map(({ progress }) => placesOf(bus, stream, progress))));
      // Checked after the readers' places, so that a reader cannot have passed over an event that was lost.
      const state = await sync.verify(session, stream);
      const read = Math.min(...places.filter((_, i) => users[i]?.reads.includes(stream)).map(({ read }) => read));
      passedRow = Math.min(passedRow, sync.relayTo(stream)?.lastPassed(read) ?? passedRow);
      if ((oldestStamps.get(stream) ?? expired) >= expired) return;
      await this.#purge(session, stream, state, Math.min(...places.map(({ released }) => released)), expired);
    });

    const heard = new Set(sync.consumers.map(({ definition }) => definition.stream));
    // Every service writes to the stream of replays, but hears only its own there.
    const writers = peers.filter(({ writes }) => writes.some((stream) => heard.has(stream) && stream !== REPLAYS));
    // The margin allows for clocks that differ.
    const forgettable =
      Math.min(
        expired,
        store.outbox.oldest ?? expired,
        ...writers.map(({ progress }) => progress?.oldest ?? 0),
        ...[...heard].map((stream) => (stream === REPLAYS ? undefined : oldestStamps.get(stream)) ?? expired),
      ) - Math.max(this.#retention / 4, 1000);
    const step = () => [
      store.outbox.prune(expired, passedRow, STEP),
      store.inbox.prune(forgettable, STEP, clock.now()),
      ...[store.joins, store.failures, store.held, store.gateRequests, store.deviations].map((table) =>
        table.prune(forgettable, STEP),
      ),
    ];
    // In steps small enough for messages to be handled between them.
    while (await sync.exclusively(() => store.db.write(step).includes(STEP))) await session.sleep(BETWEEN_STEPS);
  }

  async #purge(session: Session, stream: string, state: StreamState, released: number, expired: number) {
    const { bus } = this.#deps;
    if (released < state.firstSeq) return;
    const through = await session.guard(lastBefore(bus, stream, { ...state, lastSeq: released }, expired * 1000));
    if (through >= state.firstSeq) await session.guard(bus.purge(stream, { through }));
  }

  #peersIn(claims: Map<string, Claim>): Peer[] {
    const { membership } = this.#sync.registration;
    const { streams } = this.#sync;
    const awaited = this.#expected.some((name) => !Object.hasOwn(membership.members, name));
    return [
      ...activeMembers(membership).map(([name, member]) => ({ ...member, progress: claims.get(name)?.progress })),
      ...(awaited ? [{ reads: streams, writes: streams, progress: undefined }] : []),
    ];
  }

  get #retention(): number {
    return retentionOf(this.#sync.registration.membership);
  }
}
