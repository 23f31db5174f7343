import { deepEqual, equal, match, rejects } from 'node:assert/strict';
import { test } from 'uvu';
import { connect } from '../../../internal/platform/client/index.ts';
import { repoPath } from '../../support/node.ts';
import { freePort, tempDir } from '../../support/scratch.ts';
import { startCli, testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { find, orders, Paid, Placed, payments, place, Shipped } from './fixtures/routed.js';
import { node, userProject } from './project.ts';

const APP = repoPath('test/e2e/extending/fixtures/routed.js');
const system = await testSystem({ fleet: null, env: { QUADRILLE_APP: APP } });
let service = await system.run(['orders']);
const client = await connect({ natsUrl: system.broker.url, data: system.data });
const acme = { kind: 'owner', ownerId: 'acme' } as const;
const patiently = { timeout: 30_000 };
const payment = (orderId: string) => ({ orderId, cents: 2n ** 70n, at: new Date(5) });

test.after(async () => {
  await client.close();
  await system.close();
});

test('a call is checked, is anonymous unless it names a caller, and takes a key', async () => {
  const input = { due: new Date('2031-06-01') };
  const first = await client.call(orders, place, input, { caller: acme, idempotencyKey: 'é 1' });
  deepEqual([first.by, first.year], ['acme', 2031]);
  deepEqual(await client.call(orders, place, input, { caller: acme, idempotencyKey: 'é 1' }), first);
  equal(await client.call(orders, find, first), null);
  await rejects(client.call(orders, place, { count: -1 }), { name: 'Rejection', code: 'invalid', field: 'count' });
  await rejects(client.call(orders, place, { count: 13 }), { code: 'unlucky' });
  await rejects(client.call(orders, place, {}, { idempotencyKey: 'a\r\nb' }), /Idempotency-Key/);
  equal((await client.waitFor(first.orderId, [Shipped, Placed], patiently)).type, 'order.placed');
});

test('a command that was not answered in time may have taken effect', async () => {
  service.child.kill('SIGSTOP');
  await rejects(client.call(orders, place, {}, { timeout: 50 }), /may have taken effect/).finally(() =>
    service.child.kill('SIGCONT'),
  );
});

test('Dates and codecs survive, and a repeated event takes effect once', async () => {
  for (const idempotencyKey of ['k', 'k']) await client.publish(Paid, payment('p-1'), { caller: acme, idempotencyKey });
  await client.publish(Paid, payment('p-2'));
  deepEqual((await client.waitFor('p-2', Shipped, patiently)).data, payment('p-2'));
  deepEqual(await client.call(orders, payments, { orderId: 'p-1' }), ['acme']);
  await rejects(client.publish(Placed, { orderId: 'p-3' }), /not marked as "external"/);
  await rejects(client.publish(Placed, {}), /not marked as "external"/);
  match((await system.cli(['publish', 'order.placed', '{}'])).stderr, /not marked as "external"/);
  await rejects(client.publish(Paid, { orderId: 'p-3' }), { field: 'cents' });
});

test('a thousand wait at once, for events before and after, and an old outside event is found', async () => {
  const keys = Array.from({ length: 1000 }, (_, i) => `many-${i}`);
  const { signal } = new AbortController();
  const publishing = keys.map((key) => client.publish(Paid, payment(key)));
  const found = await Promise.all(keys.map((key) => client.waitFor(key, [Shipped], { signal, ...patiently })));
  deepEqual(
    found.map(({ subject }) => subject),
    keys,
  );
  await Promise.all(publishing);
  const again = await Promise.all([...keys, 'p-2'].map((key) => client.waitFor(key, [Paid], patiently)));
  deepEqual(again.at(-1).data, payment('p-2'));
});

test('a wait ends at its timeout, or when it is aborted', async () => {
  await rejects(client.waitFor('never', [Shipped], { timeout: 20 }), { name: 'TimeoutError' });
  const controller = new AbortController();
  const waiting = client.waitFor('never', [Shipped], { signal: controller.signal });
  controller.abort();
  await rejects(waiting, { name: 'AbortError' });
});

test('publishing and waiting outlast the broker, and an event is found while its emitter is down', async () => {
  const waiting = client.waitFor('r-1', [Shipped], patiently);
  await system.broker.kill();
  await Promise.all([client.publish(Paid, payment('r-1'), patiently), system.broker.start()]);
  equal((await waiting).subject, 'r-1');
  await service.stop();
  await rejects(client.call(orders, place, {}), { name: 'Unavailable', message: /is not there$/ });
  equal((await client.waitFor('p-2', [Shipped], patiently)).source, '/quadrille/orders');
  service = await system.run(['orders']);
});

test('an event is found after its emitter has been retired, though another service emits the type', async () => {
  const module = userProject().write(
    'courier.js',
    `import { command, defineService } from 'quadrille';
     import { Placed } from ${JSON.stringify(APP)};
     const place = command('place', Placed.data, { emits: [Placed] }, (order, { emit }) => emit(Placed, order));
     export default defineService({ name: 'courier', handlers: [place] });`,
  );
  const courier = await system.run([module]);
  await system.cli(['call', 'courier', 'place', '{"orderId": "c-1"}']);
  await courier.stop();
  equal((await system.cli(['retire', 'courier'])).code, 0);
  const later = await connect({ natsUrl: system.broker.url, data: system.data });
  const found = await later.waitFor('c-1', Placed, { timeout: 10_000 }).finally(() => later.close());
  equal(found.source, '/quadrille/courier');
});

test("a script finds its folder's private broker and token, wakes a service as its caller, and ends by itself", async () => {
  const data = tempDir();
  const env = {
    QUADRILLE_APP: APP,
    QUADRILLE_DATA: data,
    QUADRILLE_PORT: await freePort(),
    QUADRILLE_NATS_PORT: await freePort(),
  };
  await startCli(['keys', 'add', '--operator'], env).done;
  const up = startCli(['up', '--idle', '200ms'], env);
  try {
    await until(async () => /orders +asleep/.test((await startCli(['status'], env).done).stdout), 'sleep', 60_000);
    const project = userProject();
    project.write(
      'script.js',
      `import { connect } from 'quadrille/client';
       import { orders, place, Placed, Shipped } from ${JSON.stringify(APP)};
       const client = await connect({ data: ${JSON.stringify(data)}, env: { NATS_URL: '' }, caller: { kind: 'operator' } });
       const { orderId, by } = await client.call(orders, place, {});
       const never = client.waitFor(orderId, [Shipped], { timeout: 3_600_000 }).catch(({ message }) => message);
       const { type } = await client.waitFor(orderId, [Placed]);
       await client.close();
       console.log(by, type, await never);`,
    );
    equal(
      (await node(project.folder, 'script.js')).stdout,
      'operator order.placed the client was closed before the event came\n',
    );
  } finally {
    await up.stop();
  }
});

test.run();
