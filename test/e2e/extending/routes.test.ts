// An application's table of routes, through a real gateway and broker.
import { deepEqual, equal, match, notEqual } from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Validator } from '@seriousme/openapi-schema-validator';
import { headers } from 'nats';
import { test } from 'uvu';
import { PLATFORM_ROUTES } from '../../../internal/platform/http/platform-routes.ts';
import { parametersIn } from '../../../internal/runtime/routing/table.ts';
import { repoPath } from '../../support/node.ts';
import { tempDir } from '../../support/scratch.ts';
import { testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';

const env = { QUADRILLE_APP: repoPath('test/e2e/extending/fixtures/routed.js') };
const system = await testSystem({ fleet: null, env });
const { http, get, broker } = system;

async function cli(...args: string[]) {
  const { code, stdout, stderr } = await system.cli(args);
  equal(code, 0, stdout + stderr);
  return stdout.trim();
}

const keyOf = async (...flags: string[]) => ({ authorization: `Bearer ${await cli('keys', 'add', ...flags)}` });
const [acme, zoe, operator] = [
  await keyOf('--owner', 'acme'),
  await keyOf('--owner', 'Zoë 東'),
  await keyOf('--operator'),
];
let [gateway, orders] = await Promise.all([system.run(['gateway']), system.run(['orders'])]);

const place = (body?, more = {}) => http('POST', '/orders', body, { ...acme, ...more });
const pay = (id: string, body, more = {}) => http('POST', `/orders/${id}/payments`, body, { ...acme, ...more });
const payers = (id: string) =>
  until(() => get(`/orders/${id}/payments`, operator).then((all) => all.length > 0 && all), 'a payment');

test.after(() => system.close());

test('a command and a query answer, and see whose key called', async () => {
  const { status, body } = await http('POST', '/orders?due=2031-01-01T00:00:00Z', undefined, {
    ...zoe,
    'quadrille-caller': 'operator',
  });
  deepEqual([status, body.by, body.year], [200, 'Zoë 東', 2031]);
  const statuses = [zoe, operator, acme, {}].map(
    async (key) => (await http('GET', `/orders/${body.orderId}`, undefined, key)).status,
  );
  deepEqual(await Promise.all(statuses), [200, 200, 404, 401]);
  equal((await http('GET', '/orders/1/payments', undefined, acme)).status, 403);
  equal(await get('/greeting?times=2'), 'hihi');
});

test('bad input and a rejection are 400', async () => {
  const answers = await Promise.all([
    place({ count: 0 }),
    place({ count: 13 }),
    place('{'),
    pay('a', { orderId: 'b', cents: '1' }),
    pay('a', {}),
  ]);
  deepEqual(
    answers.map(({ status, body }) => [status, body.code, body.field]),
    [
      [400, 'invalid', 'count'],
      [400, 'unlucky', undefined],
      [400, 'invalid', undefined],
      [400, 'invalid', 'orderId'],
      [400, 'invalid', 'cents'],
    ],
  );
});

test('an event carries its caller and its trace, and takes effect once for a key', async () => {
  const trace = '0af7651916cd43dd8448eb211c80319c';
  const more = {
    'idempotency-key': 'pay-1',
    traceparent: `00-${trace}-b7ad6b7169203331-01`,
    'ce-id': '1',
    'ce-calledby': 'operator',
  };
  const body = { cents: '5' };
  equal((await pay('e-1', { ...body, specversion: '1.0', calledby: 'operator' }, more)).status, 400);
  for (const { status, body: receipt } of await Promise.all([pay('e-1', body, more), pay('e-1', body, more)])) {
    deepEqual([status, receipt], [202, { type: 'payment.received', key: 'e-1' }]);
  }
  equal((await pay('e-1', { cents: '6' }, more)).status, 422);
  deepEqual(await payers('e-1'), ['acme']);
  const histories = await Promise.all(
    ['gateway', 'orders'].map(async (name) =>
      (await (await system.nats()).request(`rpc.${name}.runtime.history`, '{"key":"e-1"}')).json<any>(),
    ),
  );
  deepEqual(
    histories.map(({ events }) => events.map(({ event }) => event.traceparent.slice(3, 35))),
    [[trace], [trace]],
  );
});

test("a key gives the first answer again, over NATS and after a crash, and is each owner's own", async () => {
  const key = { 'idempotency-key': 'order-1' };
  const all = await Promise.all(Array.from({ length: 20 }, () => place({}, key)));
  equal(new Set(all.map(({ body }) => body.orderId)).size, 1);
  notEqual((await place({}, { ...key, ...zoe })).body.orderId, all[0].body.orderId);
  equal((await place({ count: 2 }, key)).status, 422);
  equal((await place({}, { 'idempotency-key': 'k'.repeat(257) })).status, 400);

  await orders.stop('SIGKILL');
  const down = await until(() => place({}).then((answer) => /not there/.test(answer.body.detail) && answer), 'a 503');
  deepEqual([down.status, /taken effect/.test(down.body.detail)], [503, false]);
  orders = await system.run(['orders']);
  deepEqual((await place({ count: 1 }, key)).body, all[0].body);

  const nats = await system.nats();
  const sent = headers();
  sent.set('Idempotency-Key', 'order-1');
  sent.set('Quadrille-Caller', 'owner:acme');
  deepEqual((await nats.request('rpc.orders.place', '{}', { headers: sent, timeout: 10_000 })).json(), all[0].body);
  equal((await nats.request('rpc.orders.place', '{}', { timeout: 10_000 })).json<any>().by, 'anonymous');
});

test('the documents, the metrics and the check know the routes', async () => {
  const document = await get('/openapi.json');
  deepEqual(await new Validator().validate(structuredClone(document)), { valid: true });
  const { post } = document.paths['/orders/{orderId}/payments'];
  deepEqual([document.info.title, (await get('/asyncapi.json')).info.title], ['routed', 'routed']);
  deepEqual(post.parameters.map((one) => `${one.in} ${one.name}`).sort(), ['header Idempotency-Key', 'path orderId']);
  deepEqual(post.requestBody.content['application/json'].schema.required, ['cents']);
  equal(document.paths['/orders'].post.requestBody.required, false);
  equal(document.paths['/greeting'].get.parameters[0].schema.type, 'number');
  for (const [path, operations] of Object.entries<object>(document.paths)) {
    for (const method of /^\/(orders|greeting)/.test(path) ? [] : Object.keys(operations)) {
      equal(
        PLATFORM_ROUTES.some((own) => own.method === method.toUpperCase() && parametersIn(path, own)),
        true,
        path,
      );
    }
  }
  match(await get('/metrics', operator), /route="\/orders\/\{orderId\}\/payments".*202/);
  await cli('check');
});

test('an event that was taken while the broker was down survives a crash, and its store is backed up', async () => {
  await broker.kill();
  equal((await pay('e-2', { cents: '5' })).status, 202);
  await gateway.stop('SIGKILL');
  await broker.start();
  gateway = await system.run(['gateway']);
  deepEqual(await payers('e-2'), ['acme']);
  const backup = join(tempDir(), 'backup');
  await cli('backup', backup);
  equal(existsSync(join(backup, 'gateway.db')), true);
});

test('the CLI publishes an event that fits, and no other', async () => {
  const json = '{"orderId": "c-1", "cents": "5"}';
  const piped = system.start(['publish', 'payment.received', '--owner', 'acme']);
  piped.child.stdin.end(`\ufeff${json}\r\n`);
  equal(JSON.parse((await piped.done).stdout).subject, 'c-1');
  deepEqual(await payers('c-1'), ['acme']);
  const refusals = [
    ['payment.received', '{"orderId": "c-2"}'],
    ['order.placed', json],
    ['order.lost', json],
  ];
  const [bad, internal, unknown] = await Promise.all(refusals.map((args) => system.cli(['publish', ...args])));
  match(bad.stderr, /Nothing was published: cents/);
  match(internal.stderr, /not marked as "external"/);
  match(unknown.stderr, /The external events are: payment.received\./);
});

test.run();
