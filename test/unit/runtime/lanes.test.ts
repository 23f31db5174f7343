import assert from 'node:assert/strict';
import { test } from 'uvu';
import { onAsync } from '../../../internal/runtime/index.ts';
import { World } from '../../../internal/testing/world.ts';
import { Paid, shop } from './shop.ts';

const [SECOND, MINUTE] = [1000, 60_000];

/** A service whose lanes take this much simulated time for each event. An event's id is `LANE:NUMBER`. */
async function lanesThatTake(takes: (lane: string) => number) {
  const policy = { ackWait: 10 * MINUTE, maxDeliver: 8, checkpointEvery: MINUTE };
  const world = new World({ seed: 1, faults: false, start: 1e12, ...policy });
  const { clock } = world;
  // Time would otherwise stand still while a handler runs.
  clock.realWork.run = (work) => work();
  const lane = ({ id }) => id.split(':')[0];
  const left = new Map<string, number>();
  const handler = onAsync(Paid, { lane, timeout: 60 * MINUTE }, async (data) => {
    await new Promise<void>((resolve) => clock.after(takes(lane(data)), resolve));
    left.set(lane(data), left.get(lane(data))! - 1);
  });
  world.run(shop(handler));
  await clock.run(clock.now() + MINUTE, () => world.idle);
  let sent = 0;
  return {
    /** Sends so many events to each lane, and gives the service a moment to take them. */
    async send(names: string[], count: number) {
      for (let i = 0; i < count; i++) {
        for (const name of names) {
          left.set(name, (left.get(name) ?? 0) + 1);
          world.publish({ subject: Paid.type, body: JSON.stringify({ id: `${name}:${sent++}` }) });
        }
      }
      await clock.run(clock.now() + 100);
    },
    finishes: (name: string, within: number) => clock.run(clock.now() + within, () => left.get(name) === 0),
    advance: (time: number) => clock.run(clock.now() + time),
  };
}

const slowLanes = (count: number) => Array.from({ length: count }, (_, i) => `slow-${i}`);

for (const [lanes, each] of [
  [10, 1100],
  [100, 120],
  [1300, 16],
]) {
  test(`${lanes} slow lanes with ${each} events each do not delay a burst in a quick one`, async () => {
    const system = await lanesThatTake((lane) => (lane === 'quick' ? 5 : 30 * MINUTE));
    await system.send(slowLanes(lanes), each);
    await system.advance(2 * SECOND);
    await system.send(['quick'], 800);
    assert.ok(await system.finishes('quick', SECOND));
  });
}

test('what is handed back to make room for other lanes is all handled, once', async () => {
  const system = await lanesThatTake(() => 2 * SECOND);
  await system.send(slowLanes(40), 300);
  for (const name of slowLanes(40)) assert.ok(await system.finishes(name, 3 * MINUTE), name);
});

test('one slow moment in a burst sends nothing back to the broker', async () => {
  let calls = 0;
  const system = await lanesThatTake(() => (calls++ < 32 ? 500 : 5));
  await system.send(['quick'], 1500);
  assert.ok(await system.finishes('quick', 3 * SECOND));
});

test('a backlog of many times what a lane holds comes back in time to keep it busy', async () => {
  const system = await lanesThatTake(() => SECOND);
  await system.send(['steady'], 100);
  await system.advance(SECOND);
  await system.send(['steady'], 5000);
  const work = (5000 * SECOND) / 16;
  assert.ok(await system.finishes('steady', 3 * work));
});

test.run();
