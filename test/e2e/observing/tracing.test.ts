import { deepEqual, doesNotMatch, equal, match, ok } from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { test } from 'uvu';
import { repoPath } from '../../support/node.ts';
import { hoursAhead, request, testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';

const TRACE = '4bf92f3577b34da6a3ce929d0e0e4736';
const UNSAMPLED = '0af7651916cd43dd8448eb211c80319c';
const CALLER = '00f067aa0ba902b7';

/** Plays the collector on /v1/traces, and the ambassador's target on any other path. */
const received = [];
const server = createServer(async (incoming, response) => {
  received.push({ path: incoming.url, headers: incoming.headers, body: await buffer(incoming) });
  response.end(incoming.url === '/v1/traces' ? '' : '{}');
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const url = `http://127.0.0.1:${server.address().port}`;

const system = await testSystem({
  env: {
    OTEL_EXPORTER_OTLP_ENDPOINT: url,
    OTEL_EXPORTER_OTLP_HEADERS: 'x-team=night',
    // Longer than the test, so that whatever arrives was flushed on exit.
    OTEL_BSP_SCHEDULE_DELAY: '600000',
  },
});

test.after(async () => {
  await system.close();
  server.close().closeAllConnections();
});

const exports = () => received.filter(({ path }) => path === '/v1/traces');
const spansSoFar = () =>
  exports()
    .flatMap(({ body }) => JSON.parse(body).resourceSpans)
    .flatMap(({ resource, scopeSpans }) => {
      const service = resource.attributes.find(({ key }) => key === 'service.name').value.stringValue;
      return scopeSpans.flatMap(({ spans }) => spans.map((span) => ({ service, ...span })));
    });

test("one trace continues the caller's, through every hop, a retry and the ambassador", async () => {
  const env = { OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json' };
  const ambassador = ['--name', 'billing', '--on', 'delivery.scheduled', '--emits', 'billing.sent'];
  const processes = [
    system.start(['ambassador', ...ambassador, '--target', `${url}/bill`], env),
    await system.run(['gateway'], env),
    await system.run(['package', 'drone', 'delivery', 'test/e2e/observing/fixtures/awkward.mjs'], env),
  ];
  const book = (traceparent, tag = 'books') =>
    system.book({ pickupTime: hoursAhead(1), packageInfo: { ...request().packageInfo, tag } }, { ...traceparent });
  await book({ traceparent: `00-${TRACE}-${CALLER}-01` }, 'fail once');
  await book({ traceparent: `00-${UNSAMPLED}-${CALLER}-00` });
  await book({ traceparent: 'nonsense' });
  await until(async () => {
    const { services } = await system.get('/api/status');
    const handled = (name, trigger) => services.find((it) => it.name === name).triggers[trigger].handled;
    return handled('awkward', 'delivery.requested') === 3 && handled('billing', 'delivery.scheduled') === 3;
  }, 'all to be handled');
  deepEqual(exports(), []);
  await Promise.all(processes.map((process) => process.stop()));

  const spans = spansSoFar();
  const pathTo = (span) => {
    const parent = spans.find(({ spanId }) => spanId === span.parentSpanId);
    return `${parent ? pathTo(parent) : (span.parentSpanId ?? 'root')} > ${span.service}`;
  };
  const pathsIn = (traceId) => spans.filter((span) => span.traceId === traceId).map(pathTo);
  const expected = (root, ...more) =>
    ['', 'awkward', 'delivery', 'package', 'package drone', 'package drone delivery', 'package drone delivery billing']
      .concat(more)
      .map((path) => `${root} gateway ${path}`.trim().replaceAll(' ', ' > '))
      .sort();
  deepEqual(pathsIn(TRACE).sort(), expected(CALLER, 'awkward'));
  const [other, ...rest] = new Set(spans.map(({ traceId }) => traceId).filter((id) => id !== TRACE));
  deepEqual([pathsIn(other).sort(), rest], [expected('root'), []]);

  const traced = (service) => spans.filter((span) => span.traceId === TRACE && span.service === service);
  deepEqual([traced('gateway')[0].name, traced('gateway')[0].kind], ['POST /api/deliveryrequests', 2]);
  deepEqual(
    traced('awkward').map(({ status }) => status.message),
    ['not yet', undefined],
  );
  ok(received.some(({ headers }) => headers.traceparent === `00-${TRACE}-${traced('billing')[0].spanId}-01`));
  ok(exports().every(({ headers }) => headers['x-team'] === 'night'));
});

test('spans have the attributes that the conventions require', async () => {
  const attributesOf = (name, failed = false) => {
    const span = spansSoFar().find((it) => it.name === name && (it.status.code === 2) === failed);
    return Object.fromEntries(span.attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
  };
  const has = (attributes, expected) => deepEqual(attributes, { ...attributes, ...expected });
  has(attributesOf('POST /api/deliveryrequests'), {
    'http.request.method': 'POST',
    'http.route': '/api/deliveryrequests',
    'http.response.status_code': 202,
    'url.path': '/api/deliveryrequests',
    'url.scheme': 'http',
  });
  const messaging = (subject) => ({
    'messaging.system': 'nats',
    'messaging.operation.name': 'process',
    'messaging.operation.type': 'process',
    'messaging.destination.name': subject,
  });
  has(attributesOf('process delivery.requested'), messaging('delivery.requested'));
  has(attributesOf('process delivery.requested', true), { 'error.type': 'Error' });

  const gateway = await system.run(['gateway'], { OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json' });
  await (await system.nats()).request('rpc.delivery.submit', JSON.stringify(request()), { timeout: 10_000 });
  await system.get('/api/webhooks?ownerId=acme', { traceparent: `00-${TRACE}-${CALLER}-01` });
  await system.get('/track/a-secret?again=a-secret', { traceparent: `00-${TRACE}-${CALLER}-01` });
  await gateway.stop();
  has(attributesOf('GET /track/{token}', true), { 'url.path': '/track/{token}' });
  ok(!JSON.stringify(spansSoFar()).includes('a-secret'));
  has(attributesOf('process rpc.delivery.submit'), messaging('rpc.delivery.submit'));
  has(attributesOf('GET /api/webhooks', true), { 'url.query': 'ownerId=acme', 'error.type': '503' });
});

test('with tracing off nothing says that it was sampled, and a traced service further on still has spans', async () => {
  received.length = 0;
  const off = { OTEL_SDK_DISABLED: 'true' };
  const processes = [
    system.start(['ambassador', '--name', 'log', '--on', 'delivery.requested', '--target', `${url}/log`], off),
    await system.run(['gateway'], off),
    await system.run(['package', 'drone', 'delivery'], { OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json' }),
  ];
  const id = await system.book({ pickupTime: hoursAhead(30) });
  await system.reaches(id, 'scheduled');
  const posted = await until(() => received.find(({ path, body }) => path === '/log' && body.includes(id)), 'a post');
  await Promise.all(processes.map((process) => process.stop()));

  const [, traceId, , flags] = JSON.parse(posted.body).traceparent.split('-');
  deepEqual([flags, posted.headers.traceparent], ['00', undefined]);
  const spans = spansSoFar().filter((span) => span.traceId === traceId);
  deepEqual(spans.map(({ service, parentSpanId }) => `${service} ${parentSpanId ? 'child' : 'root'}`).sort(), [
    'delivery child',
    'delivery root',
    'drone child',
    'package root',
  ]);
});

async function bookWith(env) {
  received.length = 0;
  const NODE_OPTIONS = `--require ${JSON.stringify(repoPath('test/e2e/observing/fixtures/list-modules.cjs'))}`;
  const gateway = await system.run(['gateway'], { NODE_OPTIONS, ...env });
  await system.book();
  return gateway.stop();
}

test('protobuf is the default, and the service name can be set', async () => {
  const { stdout } = await bookWith({ OTEL_SERVICE_NAME: 'front-door' });
  const [{ headers, body }] = exports();
  equal(headers['content-type'], 'application/x-protobuf');
  ok(body.includes('front-door') && body.includes('POST /api/deliveryrequests'));
  match(stdout, /@opentelemetry/);
});

test('the sampler is obeyed', async () => {
  await bookWith({ OTEL_TRACES_SAMPLER: 'parentbased_traceidratio', OTEL_TRACES_SAMPLER_ARG: '0' });
  deepEqual(exports(), []);
});

for (const off of [{ OTEL_SDK_DISABLED: 'true' }, { OTEL_EXPORTER_OTLP_ENDPOINT: '' }]) {
  test(`nothing is loaded or sent with ${JSON.stringify(off)}`, async () => {
    const { stdout } = await bookWith(off);
    match(stdout, /better-sqlite3/);
    doesNotMatch(stdout, /@opentelemetry|prom-client/);
    deepEqual(exports(), []);
  });
}

test.run();
