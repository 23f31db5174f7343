import { deepEqual, equal, match, ok } from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { Parser } from '@asyncapi/parser';
import { test } from 'uvu';
import { repoPath } from '../../support/node.ts';
import { freePort } from '../../support/scratch.ts';
import { testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';

const ORDERS = 'test/e2e/observing/fixtures/orders.mjs';
const system = await testSystem({ env: { QUADRILLE_CELL: 'west', QUADRILLE_RETENTION: '2d' } });
const noBroker = { NATS_URL: `nats://127.0.0.1:${await freePort()}` };
const json = async (args, env = {}) => JSON.parse((await system.cli(args, env)).stdout);

test.after(() => system.close());

async function assertAsyncApi(document) {
  const parsed = await new Parser().parse(document);
  const errors = parsed.diagnostics.filter(({ severity }) => severity <= 1);
  deepEqual(errors, []);
  ok(parsed.document);
  return parsed.document;
}

test('check passes the built-in flow with no broker, and says that it asked none', async () => {
  const { code, stdout, stderr } = await system.cli(['check'], noBroker);
  deepEqual([code, stdout], [0, 'No problems in delivery, drone, ingestion, notifier, package.\n']);
  match(stderr, /Its services are left out/);
});

test('check fails on a module, which it can check alone', async () => {
  const { code, stdout } = await system.cli(['check', ORDERS, '--no-built-ins', '--offline']);
  equal(code, 1);
  match(stdout, /^never-heard: end on order.placed: it emits order.shipped.*\n1 problem in end.\n$/);
});

test('check loads the application with the given settings, so a bad file that one names fails it', async () => {
  const { code, stderr } = await system.cli(['check', '--offline', '--fleet', 'README.md']);
  match(stderr, /README.md/);
  equal(code, 1);
});

test('the diagram in docs/flow.md is what "quadrille flow" prints', async () => {
  const [, drawn] = /```mermaid\n([^`]*)```/.exec(readFileSync(repoPath('docs/flow.md'), 'utf8'));
  equal(drawn, (await system.cli(['flow', '--offline'])).stdout);
});

test('flow prints AsyncAPI, recursive schemas included', async () => {
  const printed = await json(['flow', '--format', 'asyncapi', '--with', ORDERS]);
  const document = await assertAsyncApi(printed);
  equal(document.operations().get('end.send.order.shipped').channels()[0].address(), 'west.order.shipped');
});

test('the broker takes what "streams" prints, and the services then keep it', async () => {
  const nats = await system.nats();
  const api = async (subject, body) => (await nats.request(`$JS.API.${subject}`, JSON.stringify(body))).json();
  const { streams, consumers } = await json(['streams', '--with', ORDERS]);
  deepEqual(
    streams.map(({ name }) => name).sort(),
    ['DELIVERY', 'NOTIFIER', 'ORDER', 'QUADRILLE', 'QUADRILLE_REGISTRY'].map((name) => `WEST_${name}`),
  );
  for (const stream of streams) equal((await api(`STREAM.CREATE.${stream.name}`, stream)).error, undefined);
  for (const consumer of consumers) {
    const subject = `CONSUMER.DURABLE.CREATE.${consumer.stream_name}.${consumer.config.durable_name}`;
    equal((await api(subject, consumer)).error, undefined);
  }
  const manager = await nats.jetstreamManager();
  const made = () => manager.consumers.info('WEST_ORDER', 'end_order_placed');
  const { created } = await made();

  await system.run(['gateway', ORDERS]);
  nats.publish('west.order.placed', '{"orderId": "o-1"}');
  await until(async () => (await manager.streams.info('WEST_ORDER')).state.messages === 2, 'the order to ship');
  equal((await made()).created, created);
  const stream = await json(['streams', 'WEST_ORDER']);
  deepEqual([stream.subjects, stream.max_age], [['west.order.>'], 0]);
  equal((await json(['streams', 'end_order_placed'])).filter_subject, 'west.order.placed');
});

test("check, status and trace know a running user's service, with or without the built-in ones", async () => {
  const { services, problems } = await json(['check', '--json']);
  deepEqual([services.includes('end'), problems.map(({ service }) => service)], [true, ['end']]);
  const status = await system.cli(['status', '--no-built-ins']);
  equal(status.code, 0, status.stdout);
  const { hops, partial } = await json(['trace', 'o-1', '--no-built-ins', '--json']);
  deepEqual([hops.map(({ type }) => type), partial], [['order.shipped'], false]);
});

test('the gateway serves the graph, and AsyncAPI without a key', async () => {
  const key = (await system.cli(['keys', 'add', '--operator'])).stdout.trim();
  await until(async () => (await system.http('GET', '/api/flow')).status === 401, 'keys to be required');
  const edges = await until(async () => {
    const flow = await system.get('/api/flow', { authorization: `Bearer ${key}` });
    return flow.services.some(({ name }) => name === 'end') && flow.edges;
  }, 'the added service');
  deepEqual(
    edges.filter(({ type }) => type.startsWith('order.')),
    [
      { from: null, to: 'end', type: 'order.placed', trigger: 'order.placed' },
      { from: 'end', to: null, type: 'order.shipped', trigger: null },
    ],
  );
  const document = await assertAsyncApi(await system.get('/asyncapi.json'));
  equal(document.channels().get('delivery.requested').address(), 'west.delivery.requested');
});

test.run();
