import { existsSync, readFileSync } from 'node:fs';
import { isUnavailable, messageOf } from '../../../internal/runtime/api/errors.ts';
import type { Command, Query } from '../../../internal/runtime/api/handlers.ts';
import { subjectOfCall } from '../../../internal/runtime/api/service.ts';
import type { Bus } from '../../../internal/runtime/bus/bus.ts';
import { ask } from '../../../internal/runtime/processing/calls.ts';
import { Chance } from '../../../internal/testing/chance.ts';
import { World } from '../../../internal/testing/world.ts';
import { Violation } from '../invariants/invariant.ts';
import { noErrors } from '../invariants/no-errors.ts';
import { Failover } from './failover.ts';
import { Added, Asked, add, erase, ledger, list, ORDERS, Reported, type Row, SECRET } from './ledger.ts';

const SECOND = 1000;
const STORM = 25 * SECOND;
const PATIENCE = 900 * SECOND;

/** The ledger as several copies, and clients that hold it to everything that it has ever let out. */
export class LedgerSystem {
  readonly world: World;
  readonly failover: Failover;
  readonly operations: string[] = [];
  readonly #chance: Chance;
  readonly #client: Bus;
  readonly #wanted: string[] = [];
  /** Each row that has been seen outside the service, and where first. */
  readonly #seen = new Map<string, { luck: number; where: string }>();
  readonly #ordered = new Set<string>();
  readonly #reported = new Set<string>();
  #unanswered = 0;

  constructor(seed: number) {
    const chance = new Chance(~seed);
    this.#chance = chance;
    this.world = new World({
      seed,
      faults: true,
      start: Date.UTC(2030, 0),
      ackWait: chance.pick([2, 10]) * SECOND,
      maxDeliver: 8,
      checkpointEvery: chance.pick([2, 5]) * SECOND,
      mayLoseData: () => this.failover.mayLoseData,
    });
    this.failover = new Failover(this.world, chance, 'ledger', () => ledger((row) => this.#callOut(row)));
    this.#client = this.world.connect('the client');
    this.#client.subscribe(ORDERS, ({ bytes }) => {
      const row: Row = JSON.parse(String(bytes));
      this.#see(row, 'an order');
      if (this.#ordered.size === this.#ordered.add(row.name).size) this.#fail(`${row.name} is ordered twice`);
    });
    this.world.record.onEvent = ({ type, data }) => {
      if (type === Added.type) this.#see(data as Row, 'an event');
      if (type === Reported.type) this.#reported.add((data as Row).name);
    };
  }

  async play(): Promise<void> {
    const { world, failover } = this;
    const { clock, faults } = world;
    const deadline = clock.now() + PATIENCE;
    this.#planWork();
    failover.planMishaps(STORM);
    world.later(STORM, () => {
      faults.on = false;
      world.record.note('', 'the faults stop');
    });
    while (
      !world.idle ||
      this.#unanswered > 0 ||
      failover.host?.store.erasures.unwiped !== undefined ||
      this.#hasRetries
    ) {
      await clock.run(clock.now() + SECOND);
      noErrors.always!(this as never);
      if (failover.needsOperator) return;
      if (clock.now() > deadline) throw new Violation(`it never comes to rest: ${failover.host?.trouble}`);
    }
    this.#checkTables();
    await failover.checkStandbys();
    await this.#checkErased();
    noErrors.always!(this as never);
  }

  get #hasRetries(): boolean {
    return this.failover.db.get('SELECT 1 FROM runtime_failures WHERE attempts > 0') !== undefined;
  }

  #planWork(): void {
    const [chance, { world }] = [this.#chance, this];
    const sometime = (act: () => void) => world.later(chance.between(0, STORM), act);
    for (let i = chance.between(4, 16); i > 0; i--) {
      const input = { name: `row ${i}`, bytes: chance.upTo(40_000) };
      this.#wanted.push(input.name);
      if (chance.happens(0.3)) sometime(() => this.#publish(input));
      else sometime(() => this.#insist(add, input, (row) => this.#see(row, 'an answer')));
    }
    for (let i = 0; i < 30; i++) sometime(() => this.#read());
    if (chance.happens(0.15))
      sometime(() => this.#insist(erase, { name: 'secret' }, () => this.operations.push('wipe')));
  }

  #publish(data: { name: string }): void {
    const { clock } = this.world;
    const [type, id, time] = [Asked.type, clock.newId(), new Date(clock.now()).toISOString()];
    const envelope = { specversion: '1.0', id, source: '/test', type, subject: data.name, time, data };
    this.world.publish({ subject: type, body: JSON.stringify(envelope) });
  }

  /** Through the broker, or as a gateway does in the process of any copy that takes itself for the active one. */
  async #call<Input, Result>(
    call: Command<Input, Result> | Query<Input, Result>,
    input: Input,
    idempotencyKey?: string,
  ) {
    const { process } = this.#chance.pick(this.failover.machines);
    try {
      if (!process?.host)
        return {
          result: await ask<Result>(this.#client, subjectOfCall('ledger', call as Query), input, 3 * SECOND, {
            idempotencyKey,
          }),
        };
      const result = await process.host.call(call, input, { idempotencyKey });
      return process.isAlive ? { result } : undefined;
    } catch (error) {
      if (!isUnavailable(error)) this.#fail(`${call.name} fails: ${messageOf(error)}`);
      return undefined;
    }
  }

  #insist<Input extends { name: string }, Result>(
    command: Command<Input, Result>,
    input: Input,
    then: (result: Result) => void,
  ): void {
    let isAnswered = false;
    this.#unanswered++;
    const attempt = async () => {
      if (isAnswered) return;
      this.world.clock.after(2 * SECOND, attempt);
      const answer = await this.#call(command, input, input.name.replace(' ', '-'));
      if (!answer) return;
      if (!isAnswered) this.#unanswered--;
      isAnswered = true;
      then(answer.result);
    };
    void attempt();
  }

  /** An answer must have every row that anyone had seen when it was asked for. */
  async #read(): Promise<void> {
    const known = [...this.#seen];
    const rows = (await this.#call(list, {}))?.result;
    if (!rows) return;
    for (const row of rows) this.#see(row, 'a query');
    const lacking = known.find(([name]) => !rows.some((row) => row.name === name));
    if (lacking) this.#fail(`a stale answer lacks ${lacking[0]}, which was in ${lacking[1].where}`);
  }

  /** A call may be made again, but not once its success has been announced. */
  #callOut(row: Row): Promise<void> {
    const { world } = this;
    this.#see(row, 'an outside call');
    if (this.#reported.has(row.name)) this.#fail(`${row.name} is reported again`);
    return world.clock.realWork.pause((resume) => world.later(this.#chance.upTo(SECOND), resume));
  }

  #see({ name, luck }: Row, where: string): void {
    const first = this.#seen.get(name);
    if (first && first.luck !== luck) this.#fail(`${name} was in ${first.where}, and ${where} has another ${name}`);
    if (first) return;
    this.#seen.set(name, { luck, where });
    this.world.record.note('the client', `sees ${name} in ${where}`);
  }

  #checkTables(): void {
    const { db } = this.failover;
    const events = (type: string) =>
      this.world.record.events.filter((event) => event.type === type).map(({ data }) => data as Row);
    const places = {
      'the table of rows': db.all<Row>('SELECT name, luck FROM rows'),
      'the table of events heard': db.all<Row>('SELECT name, luck FROM heard'),
      [Added.type]: events(Added.type),
      [Reported.type]: events(Reported.type),
    };
    for (const [where, rows] of Object.entries(places)) {
      for (const row of rows) this.#see(row, where);
      for (const name of this.#wanted) {
        const times = rows.filter((row) => row.name === name).length;
        if (times !== 1) throw new Violation(`${name} is ${times} times in ${where}`);
      }
    }
  }

  async #checkErased(): Promise<void> {
    if (!this.operations.includes('wipe')) return;
    const { clock } = this.world;
    await clock.run(clock.now() + 10 * SECOND);
    for (const { name, store } of this.failover.machines) {
      const file = [store, `${store}-wal`].find((it) => existsSync(it) && readFileSync(it).includes(SECRET));
      if (file) throw new Violation(`${name} still has erased data in its ${file === store ? 'store' : 'log'}`);
    }
  }

  #fail(what: string): void {
    this.world.record.problems.push(what);
    this.world.record.note('the client', `finds that ${what}`);
  }
}
