import type { Clock } from '../../../internal/runtime/api/clock.ts';
import { messageOf, Unavailable } from '../../../internal/runtime/api/errors.ts';
import { Host } from '../../../internal/runtime/host.ts';
import type { ActiveTerm } from '../../../internal/runtime/replication/active-term.ts';
import { HEARTBEAT_EVERY_MS } from '../../../internal/runtime/replication/lease.ts';
import { ServiceCopy } from '../../../internal/runtime/replication/service-copy.ts';
import { StoreFault } from '../../../internal/runtime/store/database.ts';
import { SimulatedBus } from '../../../internal/testing/jetstream/bus.ts';
import { withFaults } from '../../../internal/testing/process.ts';
import { heartbeatSubject } from '../../../streams/topology.ts';
import type { Machine } from './machine.ts';

/** A real `ServiceCopy`, from its start until it is killed or stopped. */
export class CopyProcess {
  readonly copy: ServiceCopy;
  readonly bus: SimulatedBus;
  /** Its latest. */
  term: ActiveTerm | undefined;
  isAlive = true;
  /** Until then, its heartbeats are lost though all else works. */
  unheardUntil = 0;
  readonly #machine: Machine;
  /** What has come due while it is frozen. */
  #overdue: (() => void)[] | undefined;

  constructor(machine: Machine) {
    this.#machine = machine;
    const { world, make, maxPayload } = machine.failover;
    const { record, settings } = world;
    const service = make();
    const bus = world.connect(machine.name, new SimulatedBus(world.broker, this.#whenAwake));
    this.bus = bus;
    bus.server.maxPayload = maxPayload;
    this.#injectBusFaults();
    const clock = this.#clock();
    const log = record.logOf(machine.name, () => this.isAlive);
    const handlers = service.handlers.map((handler) => withFaults(world, service.name, handler));
    let isBeating = false;
    const beat = () => {
      if (isBeating && clock.now() >= this.unheardUntil) bus.notify(heartbeatSubject(service.name), '');
      if (this.isAlive) clock.after(HEARTBEAT_EVERY_MS, beat);
    };
    beat();
    record.expect(service);
    this.copy = ServiceCopy.start({
      service,
      path: machine.store,
      bus,
      clock,
      log,
      policy: settings,
      heartbeat: { setBeating: (beats) => (isBeating = beats) },
      machine: machine.name,
      pid: 0,
      startHost: (term) => {
        if (!this.isAlive) throw new Error('killed');
        this.term = term;
        this.#injectStoreFaults(term);
        machine.failover.onTerm(machine, term);
        return Host.start({
          service: { ...service, handlers },
          db: term.db,
          bus: term.bus,
          clock: term.clock,
          replication: term,
          log,
          policy: settings,
          checkpointEvery: settings.checkpointEvery,
          expected: settings.expected,
          expectedGates: settings.expectedGates,
          proposeInstallation: () => 'simulation',
        });
      },
    });
    this.copy.ended.catch(
      (error) => this.isAlive && record.problems.push(`${machine.name} exits: ${messageOf(error)}`),
    );
  }

  get isFrozen(): boolean {
    return this.#overdue !== undefined;
  }

  /** What a gateway in this process would call. It may not know yet that another copy has taken over. */
  get host(): Host | undefined {
    return this.isFrozen ? undefined : this.copy.host;
  }

  /** Its connection stays open meanwhile. */
  freeze(milliseconds: number): void {
    if (this.isFrozen) return;
    this.#overdue = [];
    this.#machine.failover.world.later(milliseconds, () => this.#thaw());
  }

  /** From this instant nothing leaves it. Resolves once it has closed its files. */
  kill(): Promise<void> {
    this.isAlive = false;
    this.#overdue ??= [];
    this.bus.disconnect();
    this.bus.die();
    return new Promise((resolve) =>
      this.#machine.failover.world.clock.soon(() => {
        this.term?.session.end('killed');
        resolve(this.copy.stop(0));
        this.#thaw();
      }),
    );
  }

  readonly #whenAwake = (act: () => void): void => {
    if (this.#overdue) this.#overdue.push(act);
    else act();
  };

  /** Each in a turn of its own, as the event loop would run them. */
  #thaw(): void {
    const next = this.#overdue?.shift();
    if (!next) {
      this.#overdue = undefined;
      return;
    }
    this.#machine.failover.world.clock.soon(() => this.#thaw());
    next();
  }

  #clock(): Clock {
    const { failover } = this.#machine;
    const { clock } = failover.world;
    const after = (milliseconds: number, act: () => void) => {
      let isCancelled = false;
      const cancel = clock.after(milliseconds, () => this.#whenAwake(() => isCancelled || act()));
      return () => {
        isCancelled = true;
        cancel();
      };
    };
    return {
      now: () => clock.now(),
      newId: () => clock.newId(),
      soon: (act) => after(0, act),
      shortly: (act) => after(0, act),
      after: (milliseconds, act) =>
        after(this.copy?.host ? milliseconds : Math.max(milliseconds, failover.standbyPace), act),
    };
  }

  #injectBusFaults(): void {
    const { bus } = this;
    const machine = this.#machine;
    const { failover } = machine;
    const { world, chance } = failover;
    const [append, readBytes] = [bus.append.bind(bus), bus.readBytes.bind(bus)];
    const strikes = (fault: Parameters<typeof failover.strikes>[0]) => this.isAlive && failover.strikes(fault, machine);
    const timeOut = () =>
      new Promise<never>((_, reject) =>
        world.later(chance.upTo(5000), () =>
          this.#whenAwake(() => reject(new Unavailable('the broker did not answer in time'))),
        ),
      );
    bus.append = async (subject, bytes, last) => {
      if (bytes.length > bus.server.maxPayload) world.record.problems.push(`an entry has ${bytes.length} bytes`);
      if (strikes('kill before an append')) machine.crash();
      if (strikes('late append')) {
        world.later(chance.upTo(8000), () => append(subject, bytes, last).catch(() => {}));
        return timeOut();
      }
      const isStored = await append(subject, bytes, last);
      if (strikes('kill after an append')) machine.crash();
      if (!this.isAlive) throw new Unavailable('killed');
      return strikes('lost append acknowledgement') ? timeOut() : isStored;
    };
    bus.readBytes = async (stream, seq) => {
      const bytes = await readBytes(stream, seq);
      return bytes && strikes('read from a node that is behind') ? undefined : bytes;
    };
  }

  #injectStoreFaults({ db }: ActiveTerm): void {
    const machine = this.#machine;
    const { failover } = machine;
    const { world, chance } = failover;
    // They give another result each time, as SQLite's own do, but one that the seed repeats.
    db.connection.function('random', () => BigInt(chance.between(1, 2 ** 31)));
    db.connection.function('current_timestamp', () => new Date(world.clock.now()).toISOString());
    const write = db.write.bind(db);
    db.write = (change) => {
      const result = write(() => {
        const result = change();
        if (this.isAlive && failover.strikes('kill before a commit', machine)) machine.crash();
        if (this.isAlive && this.copy.host && failover.strikes('full disk', machine))
          throw new StoreFault('the simulated disk refuses the commit');
        return result;
      });
      if (this.isAlive && failover.strikes('kill after a commit', machine)) machine.crash();
      return result;
    };
  }
}
