import assert from 'node:assert/strict';
import { test } from 'uvu';
import { defineEvent, defineTimer, on, onAsync, onTimer, Unavailable, z } from '../../../internal/runtime/index.ts';
import { World } from '../../../internal/testing/world.ts';
import { Packed, Paid, Shipped, shop } from './shop.ts';

const HOUR = 3_600_000;
const CRASHED = 'the process ended 3 times while handling this';

/** Runs the handlers that `make` gives at each start. `sleep` never ends once their process has. */
async function run(make, events: [{ type: string }, string, string?][], { apart = 0, kills = [] as number[] } = {}) {
  const world = new World({
    seed: 1,
    faults: false,
    start: 1e12,
    ackWait: 30_000,
    maxDeliver: 8,
    checkpointEvery: 60_000,
  });
  const { clock } = world;
  // Time would otherwise stand still while a handler runs.
  clock.realWork.run = (work) => work();
  const handled: string[] = [];
  let life = 0;
  function crash() {
    life++;
    process.stopFor(1000);
  }
  const process = world.run(() => {
    const own = ++life;
    const isAlive = () => own === life;
    const sleep = (ms: number) => new Promise<void>((wake) => clock.after(ms, () => isAlive() && wake()));
    return shop(
      ...make({
        crash: () => void (isAlive() && crash()),
        sleep,
        note: (what: string) => void (isAlive() && handled.push(what)),
      }),
    );
  });
  await clock.run(clock.now() + HOUR, () => world.idle);
  for (const [i, [{ type }, id, note]] of events.entries()) {
    const publish = () => world.publish({ subject: type, body: JSON.stringify({ id, note }) });
    if (apart) clock.after(i * apart, publish);
    else publish();
  }
  for (const time of kills) clock.after(time, crash);
  await clock.run(clock.now() + HOUR);
  const letters = process.db.all('SELECT key, reason FROM runtime_dead_letters ORDER BY key');
  const marks = process.db.all('SELECT id FROM runtime_failures');
  return { handled, letters: letters.map(({ key, reason }) => `${key}: ${reason}`), marks };
}

const slow = ({ sleep, note }) => onAsync(Paid, {}, ({ id }) => sleep(500).then(() => note(id)));
const deadly = ({ sleep, crash }) =>
  onAsync(Packed, {}, () =>
    sleep(100)
      .then(crash)
      .then(() => sleep(0)),
  );

for (const [kind, poison] of Object.entries({
  synchronous: ({ crash }) => on(Packed, {}, crash),
  asynchronous: deadly,
})) {
  for (const ids of [['p'], ['p', 'q', 'r', 's']]) {
    test(`${ids.length} ${kind} crashes do not make a dead letter of another handler's event`, async () => {
      const outcome = await run(
        (tools) => [slow(tools), poison(tools)],
        [[Paid, 'healthy'], ...ids.map((id) => [Packed, id])],
      );
      assert.deepEqual(outcome, { handled: ['healthy'], letters: ids.map((id) => `${id}: ${CRASHED}`), marks: [] });
    });
  }
}

test('crashes of events that arrive one after another do not make a dead letter of a slow one', async () => {
  const ids = ['p', 'q', 'r', 's'];
  const make = ({ sleep, note, crash }) => [
    onAsync(Paid, {}, ({ id }) => sleep(8000).then(() => note(id))),
    on(Packed, {}, crash),
  ];
  const outcome = await run(make, [[Paid, 'healthy'], ...ids.map((id) => [Packed, id])], { apart: 4000 });
  assert.deepEqual(outcome, { handled: ['healthy'], letters: ids.map((id) => `${id}: ${CRASHED}`), marks: [] });
});

test('a timer that was set after the crashes does not wait for isolated work', async () => {
  const Tick = defineTimer('tick');
  const make = ({ sleep, note }) => [
    onAsync(Paid, { timeout: HOUR }, ({ id }) => sleep(300_000).then(() => note(id))),
    on(Packed, { sets: [Tick] }, ({ id }, { setTimer, now }) => setTimer(Tick, id, now + 5000)),
    onTimer(Tick, {}, (key) => note(key)),
  ];
  const { handled } = await run(
    make,
    [
      [Paid, 'long'],
      [Packed, 'timer'],
    ],
    { apart: 90_000, kills: [2000, 40_000] },
  );
  assert.deepEqual(handled, ['timer', 'long']);
});

for (const where of ['lane', 'schema']) {
  test(`a ${where} that ends the process makes a dead letter of its event alone`, async () => {
    const make = ({ crash, sleep, note }) => {
      const check = (id: string) => {
        if (id === 'p') crash();
        return id;
      };
      const id = where === 'schema' ? z.string().refine(check) : z.string();
      const event = defineEvent({ type: Paid.type, summary: '', key: 'id', data: z.object({ id }) });
      const lane = ({ id }) => (where === 'lane' ? check(id) : id);
      return [onAsync(event, { lane }, ({ id }) => sleep(500).then(() => note(id)))];
    };
    const { handled, ...rest } = await run(
      make,
      ['a', 'p', 'b'].map((id) => [Paid, id]),
    );
    assert.deepEqual([handled.sort(), rest], [['a', 'b'], { letters: [`p: ${CRASHED}`], marks: [] }]);
  });
}

test('work that has crashed holds nobody up while its endpoint is unreachable', async () => {
  const make = (tools) => [
    onAsync(Paid, { lane: ({ id }) => id }, async ({ id }) => {
      await tools.sleep(500);
      if (id === 'away') throw new Unavailable('away');
      tools.note(id);
    }),
    deadly(tools),
  ];
  const { handled, letters } = await run(make, [
    [Paid, 'away'],
    [Paid, 'healthy'],
    [Packed, 'p'],
  ]);
  assert.deepEqual([handled, letters], [['healthy'], [`p: ${CRASHED}`]]);
});

test('events that wait for isolated work keep the order of their key', async () => {
  const make = (tools) => [
    slow(tools),
    on(Shipped, {}, ({ note }) => (note === 'poison' ? tools.crash() : tools.note(note))),
  ];
  const { handled, letters } = await run(make, [
    [Paid, 'healthy'],
    ...['poison', 'first', 'second'].map((note) => [Shipped, 'k', note]),
  ]);
  assert.deepEqual([handled.filter((what) => what !== 'healthy'), letters], [['first', 'second'], [`k: ${CRASHED}`]]);
});

test.run();
