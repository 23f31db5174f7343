import { readFileSync, rmSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { Service } from '../../../internal/runtime/api/service.ts';
import type { Host } from '../../../internal/runtime/host.ts';
import type { ActiveTerm } from '../../../internal/runtime/replication/active-term.ts';
import { readReplicaState } from '../../../internal/runtime/replication/replica-state.ts';
import type { Database } from '../../../internal/runtime/store/database.ts';
import type { Chance } from '../../../internal/testing/chance.ts';
import { isAtRest, type SimulatedProcess } from '../../../internal/testing/process.ts';
import type { World } from '../../../internal/testing/world.ts';
import { Violation } from '../invariants/invariant.ts';
import { contentsOf, openBytes, scratchFolder } from './disk.ts';
import { Machine } from './machine.ts';
import { LIKELIHOOD, MISHAPS } from './mishaps.ts';

const SECOND = 1000;
const MOST_OF_A_KIND = 2;
/** Far longer than a copy needs to load a snapshot and take over. */
const PATIENCE = 120 * SECOND;

/** One service as two or three copies, each on its own machine. To the rest of the world it is one process. */
export class Failover {
  readonly world: World;
  readonly chance: Chance;
  readonly name: string;
  readonly make: () => Service;
  readonly folder = scratchFolder();
  readonly machines: Machine[];
  /** With a small one, most commits span several entries. */
  readonly maxPayload: number;
  readonly history: string[] = [];
  /** The store of the latest term, or a copy of it as that term left it. */
  db!: Database;
  #latest: { machine: Machine; term: ActiveTerm } | undefined;
  #lastServed: number;
  readonly #likelihood: Record<string, number> = {};
  readonly #loses: { disks: boolean; messages: boolean };
  readonly #pace: number;
  readonly #closing = new Set<Promise<void>>();

  constructor(world: World, chance: Chance, name: string, make: () => Service) {
    this.world = world;
    this.chance = chance;
    this.name = name;
    this.make = make;
    this.maxPayload = chance.pick([16, 64, 1024]) * 1024;
    this.#pace = chance.pick([0, 100, 100, 200]);
    this.#loses = { disks: chance.happens(0.6), messages: chance.happens(0.5) };
    this.#lastServed = world.clock.now();
    for (const [fault, most] of Object.entries(LIKELIHOOD)) {
      this.#likelihood[fault] = chance.happens(0.4) ? most * chance.fraction() : 0;
    }
    this.machines = Array.from({ length: chance.pick([2, 2, 3]) }, (_, i) => new Machine(this, `${name} ${i + 1}`));
    world.processes.set(name, this as unknown as SimulatedProcess);
    for (const machine of this.machines) world.clock.soon(() => machine.start());
  }

  /** That of the latest term. */
  get host(): Host | undefined {
    const { machine, term } = this.#latest ?? {};
    return term && !term.ended && machine?.process?.term === term ? machine.process.host : undefined;
  }

  get idle(): boolean {
    const { host } = this;
    const isAlone = this.machines.every(({ process }) => process && [undefined, host].includes(process.copy.host));
    return host !== undefined && isAlone && this.#latest!.term.isCurrent && isAtRest(this.world, host);
  }

  /** The shortest wait of a copy that is not active. Its polling would otherwise take most of a run's time. */
  get standbyPace(): number {
    return !this.world.faults.on && this.host ? SECOND : this.#pace;
  }

  /** No copy can know what was lost if an empty disk meets an empty broker, so these two keep them apart. */
  get mayLoseDisk(): boolean {
    return this.#loses.disks && this.world.losses === 0;
  }

  get mayLoseData(): boolean {
    return this.#loses.messages && this.machines.every(({ store }) => readReplicaState(store));
  }

  /**
   * Whether every copy is blocked for good, and rightly: the broker has lost data or the first seeding never ended, and
   * the copy that they wait for is gone, or has since gone back to the changelog. Throws if no copy takes over for any other reason.
   */
  get needsOperator(): boolean {
    const { clock, faults, losses } = this.world;
    if (faults.on || this.host || this.machines.some(({ process }) => !process?.bus.connected || process.isFrozen))
      this.#lastServed = clock.now();
    if (clock.now() - this.#lastServed < PATIENCE) return false;
    const records = this.machines.map(({ process }) => process!.copy.record);
    const term = this.#latest?.term.position.term.id;
    const last = records.find(({ wasActive, position }) => wasActive && position?.term.id === term);
    const awaited = last?.reason?.match(/copy (\w+) may have a newer store/)?.[1];
    const isHopeless = term
      ? losses > 0 && (!last || (awaited && !records.some(({ id }) => id === awaited)))
      : losses > 0 || this.history.includes('lost disk');
    if (!isHopeless || records.every(({ role }) => role !== 'blocked')) {
      throw new Violation(`no copy takes over: ${records.map(({ role, reason }) => `${role} (${reason})`).join(', ')}`);
    }
    this.history.push('left to the operator');
    return true;
  }

  outage(): number {
    return this.chance.happens(0.6) ? this.chance.between(2 * SECOND, 12 * SECOND) : this.chance.upTo(20 * SECOND);
  }

  strikes(fault: keyof typeof LIKELIHOOD, machine: Machine): boolean {
    if (!this.world.faults.on || !this.chance.happens(this.#likelihood[fault])) return false;
    return this.history.filter((past) => past === fault).length < MOST_OF_A_KIND && this.note(machine, fault);
  }

  note(machine: Machine, what: string): true {
    this.history.push(what);
    return this.world.record.note(machine.name, what);
  }

  onTerm(machine: Machine, term: ActiveTerm): void {
    const { number, origin } = term.position.term;
    const before = this.#latest?.term.position.term;
    this.note(machine, before?.origin.id === origin.id ? 'takeover' : 'seeding');
    // A copy that was frozen as it took over can begin its term after the next one has begun.
    if (before && before.number > number && !this.#latest?.term.ended) return;
    this.#latest = { machine, term };
    this.db = term.db;
    term.session.onEnd(() => {
      if (this.db === term.db) this.db = openBytes(term.db.connection.serialize());
    });
  }

  /** Passes time without faults until a copy is active. */
  async startQuietly(): Promise<void> {
    const { clock, faults } = this.world;
    faults.on = false;
    await clock.run(clock.now() + PATIENCE, () => this.host !== undefined);
    faults.on = true;
  }

  /** They mostly strike the active copy. */
  planMishaps(duration: number): void {
    const { chance, world } = this;
    const kinds = Object.keys(MISHAPS).filter(() => chance.happens(0.6));
    for (let left = kinds.length && chance.between(1, 8); left > 0; left--) {
      world.later(chance.between(0, duration - 1), () => {
        const machine = (chance.happens(0.7) && this.#latest?.machine) || chance.pick(this.machines);
        const kind = chance.pick(kinds);
        if (machine.process && MISHAPS[kind](machine) !== false) this.note(machine, kind);
      });
    }
  }

  crash(why: string): void {
    this.world.record.note(this.name, `crashes ${why}`);
    this.stopFor(this.outage());
  }

  stopFor(milliseconds: number): void {
    for (const machine of this.machines) machine.stopFor(milliseconds);
  }

  stop(): void {
    for (const machine of this.machines) machine.kill();
  }

  /** Waits until every other copy stands by, with a sound store whose tables are those of the active copy. */
  async checkStandbys(): Promise<void> {
    const { clock, losses, record } = this.world;
    const aside = record.complaints.find(({ message }) => message.includes('moved aside'));
    if (aside && losses === 0) throw new Violation(`${aside.service} gives up a sound store`);
    for (const deadline = clock.now() + PATIENCE; ; await clock.run(clock.now() + SECOND)) {
      const difference = this.machines.map((machine) => this.#differenceOf(machine)).find(Boolean);
      if (!difference) return;
      if (clock.now() > deadline) throw new Violation(difference);
    }
  }

  untilClosed(closed: Promise<void>): void {
    this.#closing.add(closed);
    closed.then(() => this.#closing.delete(closed));
  }

  /** Ends every process of the world, and deletes the files. */
  async close(): Promise<void> {
    const { clock, faults, processes } = this.world;
    faults.on = false;
    for (const process of processes.values()) process.stop();
    const hasClosed = await clock.run(clock.now() + PATIENCE, () => this.#closing.size === 0);
    rmSync(this.folder, { recursive: true });
    if (!hasClosed) throw new Error(`Seed ${this.world.settings.seed}: a copy never stops`);
  }

  #differenceOf({ name, process, store }: Machine): string | undefined {
    if (this.host && process?.host === this.host) return undefined;
    const { role, reason } = process?.copy.record ?? {};
    if (role !== 'standby') return `${name} does not become a standby: it is ${role} (${reason})`;
    const db = openBytes(readFileSync(store));
    try {
      const verdict = db.connection.pragma('integrity_check', { simple: true });
      if (verdict !== 'ok') throw new Violation(`the store of ${name} is damaged: ${verdict}`);
      const [theirs, ours] = [contentsOf(db), contentsOf(this.db)];
      const table = Object.keys({ ...ours, ...theirs }).find((it) => !isDeepStrictEqual(ours[it], theirs[it]));
      return table && `the table ${table} of ${name} is not the active copy's`;
    } finally {
      db.close();
    }
  }
}
