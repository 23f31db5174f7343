import { setTimeout as realSleep } from 'node:timers/promises';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { defineApp, defineEvent, defineService, duration, onAsync, query, z } from '../../../internal/index.ts';
import { simulate } from '../../../internal/testing/index.ts';

const Asked = defineEvent({ type: 'call.asked', summary: '', data: z.object({}) });
const Answered = defineEvent({ type: 'call.answered', summary: '', data: z.object({ attempt: z.number() }) });

const caller = (outside: (attempt: number) => Promise<unknown>) =>
  defineService({
    name: 'caller',
    handlers: [
      onAsync(Asked, { emits: [Answered], timeout: 5000 }, async (_, { attempt, emit }) => {
        await outside(attempt);
        emit(Answered, { attempt });
      }),
    ],
  });

test('a fake that sleeps past the timeout fails the attempt, and still finishes before the system settles', async () => {
  const finished: number[] = [];
  const system = await simulate([
    caller((attempt) => system.sleep(attempt === 1 ? 3_600_000 : 100).then(() => finished.push(attempt))),
  ]);
  system.publish(Asked, {});
  await system.settle();
  assert.equal(system.emitted(Answered), [{ attempt: 2 }]);
  assert.equal(finished, [2, 1]);
});

test('time stands still for real I/O before and after a sleep', async () => {
  const times: number[] = [];
  const system = await simulate([
    caller(async () => {
      times.push(system.now);
      await realSleep(5);
      await Promise.all([system.sleep(1000), system.sleep(2000)]);
      await realSleep(5);
      times.push(system.now);
    }),
  ]);
  system.publish(Asked, {});
  await system.settle();
  assert.equal(times, [times[0], times[0]! + 2000]);
});

test('the seed decides the random numbers', async () => {
  const draw = async (seed: number) => (await simulate([], { seed })).random();
  assert.is(await draw(1), await draw(1));
  assert.is.not(await draw(1), await draw(2));
});

test("an application's loaders get its default settings, or those given", async () => {
  const app = defineApp({
    name: 'waiting',
    settings: { wait: { value: '<time>', read: duration, fallback: '1s', help: '' } },
    services: [
      {
        name: 'a',
        load: ({ wait }) => defineService({ name: 'a', handlers: [query('wait', z.object({}), () => wait)] }),
      },
    ],
  });
  assert.is(await (await simulate(app)).request('rpc.a.wait'), 1000);
  assert.is(await (await simulate(app, { settings: { wait: 5 } })).request('rpc.a.wait'), 5);
});

test.run();
