import { deepEqual, equal, rejects } from 'node:assert/strict';
import { test } from 'uvu';
import {
  command,
  defineEvent,
  defineJoin,
  defineService,
  defineTimer,
  on,
  onAsync,
  onDeadline,
  onSchedule,
  onTimer,
  Rejection,
  z,
} from '../../../internal/runtime/index.ts';
import { simulate } from '../../../internal/testing/index.ts';

const data = z.object({ id: z.string(), cents: z.number().default(0) });
const event = (type, more = {}) => defineEvent({ type, summary: '', key: 'id', data, ...more });
const [Placed, Paid, Billed] = [event('order.placed'), event('bank.paid'), event('billing.billed')];
const Reminder = defineTimer('reminder');
const HOUR = 3_600_000;

const TABLE = 'CREATE TABLE lines (id TEXT, cents INTEGER)';
const record =
  (factor) =>
  (order, { db }) =>
    void db.run('INSERT INTO lines VALUES (?, ?)', order.id, order.cents * factor);
const billing = (handlers, more = {}) => defineService({ name: 'billing', migrations: [TABLE], handlers, ...more });
const lines = (simulation, table = 'lines') =>
  simulation
    .db('billing')
    .all(`SELECT id || ' ' || cents AS line FROM ${table} ORDER BY id`)
    .map(({ line }) => line);
const runtimeRows = (simulation) =>
  ['inbox', 'outbox', 'timers', 'dead_letters'].map((name) =>
    simulation.db('billing').all(`SELECT * FROM runtime_${name}`),
  );

async function given(services, orders: Record<string, number>, options = {}) {
  const simulation = await simulate(services, options);
  for (const [id, cents] of Object.entries(orders)) simulation.publish(Placed, { id, cents }, { id });
  await simulation.settle();
  return simulation;
}

test('under faults, a fixed handler corrects the rows, and nothing is emitted, called or set again', async () => {
  for (let seed = 1; seed <= 10; seed++) {
    let calls = 0;
    const shop = defineService({
      name: 'shop',
      handlers: [on(Placed, { emits: [Paid] }, (order, { emit }) => emit(Paid, order))],
    });
    const version = (factor) =>
      billing(
        [
          on(Paid, { emits: [Billed], sets: [Reminder] }, (order, { db, emit, setTimer, now, newId }) => {
            db.run('INSERT INTO lines VALUES (?, ?, ?)', order.id, order.cents * factor, newId());
            emit(Billed, order);
            setTimer(Reminder, order.id, now + 999 * HOUR);
          }),
          onTimer(Reminder, {}, (id, { db }) => void db.run('DELETE FROM lines WHERE id = ?', id)),
          onAsync(Billed, {}, async () => void calls++),
        ],
        { migrations: [TABLE, 'ALTER TABLE lines ADD COLUMN made'] },
      );
    const orders = Object.fromEntries(Array.from({ length: 30 }, (_, i) => [`o-${i + 10}`, i]));
    const simulation = await given([shop, version(-1)], orders, { seed, faults: true });
    const state = () => [
      simulation.events.length,
      calls,
      simulation.db('billing').all('SELECT made FROM lines ORDER BY id'),
      simulation.db('billing').all('SELECT * FROM runtime_timers'),
    ];
    const before = state();
    equal(await simulation.rebuild(version(1)), 30);
    deepEqual(
      lines(simulation),
      Object.entries(orders).map(([id, cents]) => `${id} ${cents}`),
    );
    deepEqual(state(), before, `seed ${seed}`);
  }
});

test("streams are read in the order of storing, a repeat counts once, and now is the event's time", async () => {
  const note = (order, { db, now }) =>
    void db.run('INSERT INTO lines VALUES (?, ?)', order.id, (now % (24 * HOUR)) / HOUR);
  const service = billing([on(Placed, {}, note), on(Paid, {}, note)]);
  const simulation = await simulate([service]);
  for (const [type, id] of [
    [Placed, 'a'],
    [Paid, 'b'],
    [Placed, 'a'],
    [Placed, 'c'],
    [Paid, 'd'],
  ] as const) {
    simulation.publish(type, { id, cents: 0 }, { id });
    await simulation.advance(HOUR);
  }
  await simulation.rebuild(service);
  const rows = simulation.db(service).all<any>('SELECT id, round(cents) AS hour FROM lines ORDER BY rowid');
  deepEqual(
    rows.map(({ id, hour }) => id + hour),
    ['a0', 'b1', 'c3', 'd4'],
  );
});

test('dead letters and unread events take effect once, when their turn comes', async () => {
  const picky = on(Placed, {}, (order, context) => {
    if (order.cents < 0) throw new Rejection('negative');
    record(1)(order, context);
  });
  const simulation = await given([billing([picky])], { dead: -1, dropped: -2, edited: -3, fine: 4 });
  const letter = (key) => ({ id: simulation.deadLetters.find((it) => it.key === key).id });
  await simulation.request('rpc.billing.runtime.dropLetter', letter('dropped'));
  await simulation.request('rpc.billing.runtime.replayLetter', {
    ...letter('edited'),
    edited: { id: 'edited', cents: 3 },
  });
  await simulation.settle();
  simulation.stop('billing');
  simulation.publish(Placed, { id: 'unread', cents: 5 });
  await simulation.rebuild(billing([on(Placed, {}, record(10))]));
  deepEqual(lines(simulation), ['edited 30', 'fine 40', 'unread 50']);
  await simulation.request('rpc.billing.runtime.replayLetter', letter('dead'));
  await simulation.settle();
  deepEqual(lines(simulation), ['dead -10', 'edited 30', 'fine 40', 'unread 50']);
});

test('a vetoed event runs onVeto, and one that is held waits for its gate', async () => {
  const [Approved, Vetoed] = [event('order.approved'), event('order.vetoed')];
  const Gated = event('order.placed', { gate: { approved: Approved, vetoed: Vetoed } });
  const approve = command('approve', data, { emits: [Approved] }, (order, { emit }) => emit(Approved, order));
  const decide = on(Gated, { emits: [Approved, Vetoed] }, (order, { emit }) => {
    if (order.id !== 'held') emit(order.id === 'vetoed' ? Vetoed : Approved, order);
  });
  const credit = defineService({ name: 'credit', gates: [Gated], handlers: [decide, approve] });
  const version = (factor) => billing([on(Gated, { emits: [Billed], onVeto: record(-factor) }, record(factor))]);
  const simulation = await simulate([credit, version(1)]);
  await simulation.advance(HOUR);
  for (const id of ['approved', 'held', 'vetoed']) simulation.publish(Gated, { id, cents: 1 });
  await simulation.settle();
  await simulation.rebuild(version(2));
  deepEqual(lines(simulation), ['approved 2', 'vetoed -2']);
  await simulation.call(credit, approve, { id: 'held', cents: 1 });
  await simulation.settle();
  deepEqual(lines(simulation), ['approved 2', 'held 2', 'vetoed -2']);
});

test('a handler that started from now gets the same events as before', async () => {
  const simulation = await given([], { early: 1 });
  await simulation.advance(HOUR);
  await simulation.restart(billing([on(Placed, {}, record(1))], { startFrom: 'now' }));
  simulation.publish(Placed, { id: 'late', cents: 1 });
  await simulation.settle();
  await simulation.rebuild(billing([on(Placed, {}, record(2))], { startFrom: 'now' }));
  deepEqual(lines(simulation), ['late 2']);
});

test('indexes, triggers, views, full-text tables, seed rows and sequences come out as the handlers would make them', async () => {
  const migrations = [
    `CREATE TABLE kinds (name TEXT PRIMARY KEY) WITHOUT ROWID; INSERT INTO kinds VALUES ('sale');
     CREATE TABLE lines (n INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, cents INTEGER, twice AS (2 * cents),
       kind TEXT DEFAULT 'sale' REFERENCES kinds ON DELETE CASCADE);
     CREATE INDEX by_cents ON lines (cents);
     CREATE VIRTUAL TABLE words USING fts5(id);
     CREATE TRIGGER indexed AFTER INSERT ON lines BEGIN INSERT INTO words VALUES (new.id); END;
     CREATE VIEW total AS SELECT sum(twice) AS cents FROM lines`,
  ];
  const insert = on(Placed, {}, ({ id, cents }, { db }) => {
    db.run('INSERT INTO lines (id, cents) VALUES (?, ?)', id, cents);
    db.run('DELETE FROM lines WHERE cents = 0');
  });
  const service = billing([insert], { migrations });
  const simulation = await given([service], { apple: 1, pear: 0 });
  const queries = ['kinds', 'lines', 'total', 'sqlite_sequence', "words('apple')", 'pragma_integrity_check'];
  const dump = () =>
    [...queries.map((from) => `* FROM ${from}`), 'name, sql FROM sqlite_schema ORDER BY name'].map((query) =>
      simulation.db(service).all(`SELECT ${query}`),
    );
  const before = dump();
  await simulation.rebuild(service);
  deepEqual(dump(), before);
});

test("a replacement's tables and the replaced service's are each filled from all of history, and the other's stay", async () => {
  const original = billing([on(Placed, {}, record(1))]);
  const own = on(Placed, {}, ({ id, cents }, { db }) => void db.run('INSERT INTO own VALUES (?, ?)', id, cents));
  const mine = defineService({
    name: 'mine',
    replaces: 'billing',
    migrations: ['CREATE TABLE own (id, cents INTEGER)'],
    handlers: [own],
  });
  const simulation = await given([original], { a: 1 });
  await simulation.restart(mine);
  simulation.publish(Placed, { id: 'b', cents: 2 });
  await simulation.settle();
  await simulation.rebuild(mine);
  deepEqual([lines(simulation), lines(simulation, 'own')], [['a 1'], ['a 1', 'b 2']]);
  await simulation.rebuild(original);
  deepEqual(
    [lines(simulation), lines(simulation, 'own')],
    [
      ['a 1', 'b 2'],
      ['a 1', 'b 2'],
    ],
  );
});

test('what history cannot reproduce is refused, with the reason, and nothing changes', async () => {
  const Both = defineJoin('both', { placed: z.boolean(), paid: z.boolean() });
  const keep = on(Placed, {}, record(2));
  const remind = on(Placed, { sets: [Reminder] }, ({ id }, { setTimer, now }) => setTimer(Reminder, id, now + HOUR));
  const wait = on(Placed, { sets: [Both] }, ({ id }, { arrive, now }) =>
    arrive(Both, id, { placed: true }, now + HOUR),
  );
  const simulation = await given([billing([on(Placed, {}, record(1))])], { a: 1 });
  await simulation.advance(2 * HOUR);
  const before = runtimeRows(simulation);
  const refusals: [handlers: any[], reason: RegExp][] = [
    [[keep, command('add', data, {}, record(1))], /the command "add" can change its tables/],
    [[keep, onSchedule('nightly', { cron: '0 3 * * *' }, {}, () => {})], /the schedule "nightly"/],
    [[keep, onAsync(Paid, { onGiveUp() {} }, async () => {})], /the onGiveUp of bank.paid/],
    [
      [remind, onTimer(Reminder, {}, (id, context) => record(1)({ id, cents: 0 }, context))],
      /timer reminder of a, it changes the tables/,
    ],
    [[wait, onDeadline(Both, {}, () => {})], /the join ran out/],
    [[on(Placed, {}, (_, { newId }) => newId())], /newId\(\) gave a random id/],
    [
      [on(Placed, {}, (_, { db }) => db.run('INSERT INTO nowhere VALUES (1)'))],
      /it fails on order.placed a: no such table/,
    ],
  ];
  for (const [handlers, reason] of refusals) {
    await rejects(simulation.rebuild(billing(handlers)), reason);
    deepEqual([lines(simulation), runtimeRows(simulation)], [['a 1'], before]);
  }
  await simulation.rebuild(
    billing([remind, onTimer(Reminder, { emits: [Billed] }, (id, { emit }) => emit(Billed, { id, cents: 0 }))]),
  );
  deepEqual([lines(simulation), simulation.events], [[], []]);
});

test('it refuses once a command has run on the store, even if the command is gone', async () => {
  const adjust = command('adjust', data, {}, record(1));
  const simulation = await given([billing([on(Placed, {}, record(1)), adjust])], { a: 1 });
  await simulation.call('billing', adjust, { id: 'b', cents: 2 });
  await rejects(simulation.rebuild(billing([on(Placed, {}, record(1))])), /the command "adjust" has run on its store/);
  deepEqual(lines(simulation), ['a 1', 'b 2']);
});

test('it refuses once an event has been pruned', async () => {
  const service = billing([on(Placed, {}, record(1))]);
  const simulation = await given([service], { a: 1 });
  await simulation.advance(10 * 24 * HOUR);
  await rejects(simulation.rebuild(service), /history is incomplete.*pruned/);
  deepEqual(lines(simulation), ['a 1']);
});

test.run();
