import assert from 'node:assert/strict';
import { test } from 'uvu';
import { onAsync } from '../../../internal/runtime/index.ts';
import { DeadLetters } from '../../../internal/runtime/store/dead-letters.ts';
import { World } from '../../../internal/testing/world.ts';
import { Paid, shop } from './shop.ts';

const MINUTE = 60_000;
const EVENTS = 1100;

/** Sends one lane, once it has run for `warmUp`, more than a slow one holds. `takes` gives the simulated time that the work on each event needs. */
async function overflow(timeout: number, takes: (id: string) => number, warmUp = 2000) {
  const world = new World({
    seed: 1,
    faults: false,
    start: 1e12,
    ackWait: 30_000,
    maxDeliver: 8,
    checkpointEvery: MINUTE,
  });
  const { clock } = world;
  // Time would otherwise stand still while a handler runs.
  clock.realWork.run = (work) => work();
  const [offered, handled] = [new Map<string, number>(), new Set<string>()];
  let lastAt = 0;
  function lane({ id }) {
    offered.set(id, (offered.get(id) ?? 0) + 1);
    return 'one';
  }
  const handler = onAsync(Paid, { lane, concurrency: 1, timeout }, async ({ id }) => {
    await new Promise<void>((resolve) => clock.after(takes(id), resolve));
    handled.add(id);
    lastAt = clock.now();
  });
  world.run(shop(handler));
  await clock.run(clock.now() + MINUTE, () => world.idle);
  const start = clock.now();
  for (let id = 0; id < EVENTS; id++) {
    world.publish({ subject: Paid.type, body: JSON.stringify({ id: String(id) }) });
    if (id === 50) await clock.run(clock.now() + warmUp);
  }
  await clock.run(clock.now() + 12 * MINUTE, () => handled.size === EVENTS);
  return {
    offered,
    handled,
    untried: world.record.complaints.filter(({ reason }) => reason.startsWith('not tried')),
    took: lastAt - start,
    letters: new DeadLetters(world.processes.get('shop')!.db).list({ limit: EVENTS }),
  };
}

test('what overflows a failing lane becomes a dead letter that says why', async () => {
  const { letters } = await overflow(15_000, () => 60 * MINUTE);
  assert.ok(letters.length > 50, `${letters.length} dead letters`);
  for (const { reason } of letters) assert.match(reason, /its lane is full and failing: no answer within 15000 ms/);
});

test('a full lane that fails only sometimes spends no attempt on what it has not tried', async () => {
  const { untried } = await overflow(15_000, (id) => (Number(id) % 2 ? 60 * MINUTE : 14_000));
  assert.deepEqual(untried, []);
});

test('what overflows a slow lane comes back ever more seldom, and is all handled', async () => {
  const { offered, handled, letters } = await overflow(10 * MINUTE, (id) => (id === '0' ? 5 * MINUTE : 0));
  assert.deepEqual([handled.size, letters], [EVENTS, []]);
  const mostOffers = Math.max(...offered.values());
  assert.ok(mostOffers > 1 && mostOffers <= 7, `${mostOffers} offers`);
});

test('a quick lane is kept busy by more than a slow one would hold', async () => {
  const { handled, took } = await overflow(MINUTE, () => 2, 20);
  assert.equal(handled.size, EVENTS);
  assert.ok(took < 3 * EVENTS, `${took} simulated milliseconds`);
});

test.run();
