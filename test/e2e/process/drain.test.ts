import { deepEqual, equal } from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'uvu';
import { httpTarget } from '../../integration/ambassador/target.ts';
import { repoPath } from '../../support/node.ts';
import { testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';

/** A service whose one call is under way, and stays so until `answer`. */
async function calling(env = {}) {
  const responses: any[] = [];
  const target = await httpTarget((_, response) => responses.push(response));
  const [system] = await Promise.all([testSystem({ env: { TARGET: target.url, ...env } }), target.listen()]);
  const start = () => system.run([repoPath('test/e2e/process/fixtures/caller.js')]);
  const [running, client] = await Promise.all([start(), system.nats()]);
  const ask = async (name: string) =>
    (await client.request(`rpc.caller.${name}`, '{}', { timeout: 10_000 })).json<any>();
  await client.request('call.due', '{"id":"a"}', { timeout: 10_000 });
  await until(() => responses.length === 1, 'the call');
  return {
    running,
    ask,
    answer: () => responses.at(-1).end(),
    draining: () => until(() => running.printed.stderr.includes('waiting for running calls'), 'the drain'),
    /** Starts it again, and gives the number of each attempt once the event has been handled. */
    async attempts(calls: number) {
      await start();
      await until(() => responses.length >= calls, 'the call to be made again');
      responses.at(-1).end();
      const manager = await client.jetstreamManager();
      await until(async () => {
        const { num_pending, num_ack_pending } = await manager.consumers.info('CALL', 'caller_call_due');
        return num_pending + num_ack_pending === 0;
      }, 'the event to be handled');
      equal((await ask('runtime.status')).deadLetters, 0);
      target.close();
      await system.close();
      return target.posts.map(({ body }) => body);
    },
  };
}

test('a stopping process lets a running call end, and serves its callers meanwhile', async () => {
  const { running, ask, answer, draining, attempts } = await calling();
  const stopped = running.stop();
  await draining();
  await sleep(3000);
  equal(await ask('ping'), 'pong');
  answer();
  equal((await stopped).code, 0);
  deepEqual(await attempts(1), ['1']);
});

test('a call that outlasts the drain is made again, as the same attempt', async () => {
  const { running, attempts } = await calling({ QUADRILLE_DRAIN_TIMEOUT: '100ms' });
  equal((await running.stop()).code, 0);
  deepEqual(await attempts(2), ['1', '1']);
});

test('a further Ctrl-C cuts the drain short', async () => {
  const { running, draining, attempts } = await calling();
  running.child.kill('SIGINT');
  await draining();
  equal((await running.stop('SIGINT')).code, 0);
  deepEqual(await attempts(2), ['1', '1']);
});

test.run();
