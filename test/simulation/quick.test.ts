import assert from 'node:assert/strict';
import { test } from 'uvu';
import { explain, runSeed, tally } from './run.ts';

test('the first seeds pass, and between them meet every fault and the main outcomes', async () => {
  const counts = {};
  for (let seed = 1; seed <= 400; seed++) {
    const run = await runSeed(seed);
    if (run.failure) assert.fail(explain(seed, run));
    tally(run, counts);
  }
  assert.equal(Object.keys(counts).filter((name) => name.startsWith('fault')).length, 11);
  for (const outcome of [
    'completed',
    'cancelled',
    'timed_out',
    'not_confirmed',
    'recovery_needed',
    'no_capacity',
    'no_credit',
    'pickup_failed',
    'dropoff_failed',
  ]) {
    assert.ok(counts[`outcome ${outcome}`], `no delivery ended as ${outcome}`);
  }
  for (const operation of ['long outage', 'restore', 'pruning', 'closure', 'fleet change']) {
    assert.ok(counts[`operation ${operation}`], `there was no ${operation}`);
  }
  for (const event of [
    'rescheduled',
    'reschedule.refused',
    'cancel.refused',
    'package.lost',
    'resolved',
    'delayed',
    'erased',
  ]) {
    assert.ok(counts[`event delivery.${event}`], `there was no ${event}`);
  }
});

test('a reschedule is answered when the wait for a drone has run out while the drone service was away', async () => {
  const run = await runSeed(11_512);
  if (run.failure) assert.fail(explain(11_512, run));
});

test('the stream keeps the whole of a batch that was being published when a checkpoint ended', async () => {
  const run = await runSeed(89_156);
  if (run.failure) assert.fail(explain(89_156, run));
});

test('a seed repeats exactly, whatever has run before it', async () => {
  async function story(seed: number) {
    const { record } = (await runSeed(seed)).system.world;
    return `${record.trace()}\n${JSON.stringify(record.events)}`;
  }
  const histories: string[] = [];
  for (let seed = 1; seed <= 25; seed++) histories[seed] = await story(seed);
  for (let seed = 25; seed >= 1; seed--) assert.equal(await story(seed), histories[seed]);
  assert.equal(new Set(histories.slice(1)).size, 25);
});

test.run();
