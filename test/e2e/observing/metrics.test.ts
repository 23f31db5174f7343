import { deepEqual, doesNotMatch, equal, match, ok } from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { test } from 'uvu';
import { repoPath } from '../../support/node.ts';
import { freePort } from '../../support/scratch.ts';
import { hoursAhead, httpClient, testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';

const system = await testSystem();
const [gatewayPort, packagePort] = [await freePort(), await freePort()];
const [gatewayProbe, packageProbe] = [gatewayPort, packagePort].map((port) => httpClient(`http://127.0.0.1:${port}`));

const promtool = (args, input = '') => spawnSync('promtool', args, { input, encoding: 'utf8' });
const withPromtool = promtool(['--version']).error && !process.env.CI ? test.skip : test;

test.before(async () => {
  await system.run(['gateway', 'drone', 'delivery'], { QUADRILLE_PROBE_PORT: gatewayPort });
  await system.run(['package'], { QUADRILLE_PROBE_PORT: packagePort });
  await system.reaches(await system.book({ pickupTime: hoursAhead(1) }), 'scheduled');
  await system.http('POST', '/api/deliveryrequests', {});
});
test.after(() => system.close());

const scrape = (client, ...lines) =>
  until(async () => {
    const text = await client.get('/metrics');
    for (const line of lines) ok(text.split('\n').includes(`quadrille_${line}`), `no ${line} in ${text}`);
    return text;
  }, 'the metrics');

test("the gateway's metrics cover the other processes, and its own requests", async () => {
  const text = await scrape(
    system,
    'service_up{service="package"} 1',
    'service_up{service="notifier"} 0',
    'handled_total{service="package",trigger="delivery.requested"} 1',
    'emitted_total{service="drone",type="delivery.drone.assigned"} 1',
    'http_requests_total{method="POST",route="/api/deliveryrequests",status="202"} 1',
    'http_requests_total{method="POST",route="/api/deliveryrequests",status="400"} 1',
    'http_request_duration_seconds_bucket{method="POST",route="/api/deliveryrequests",le="+Inf"} 2',
  );
  match(text, /route="\/api\/deliveries\/\{id\}"/);
  doesNotMatch(text, /dead_letters\{service="notifier"/);
});

test("a probe's metrics are its own process's", async () => {
  const text = await scrape(
    packageProbe,
    'consumer_pending_messages{service="package",subject="delivery.requested"} 0',
  );
  doesNotMatch(text, /service="(?!package)/);
});

withPromtool('promtool accepts the metrics and the rules, and the rules fire when they should', async () => {
  const results = [
    promtool(['check', 'metrics'], await system.get('/metrics')),
    promtool(['check', 'metrics'], await packageProbe.get('/metrics')),
    promtool(['check', 'rules', repoPath('ops/alerts.yml')]),
    promtool(['test', 'rules', repoPath('test/e2e/observing/fixtures/alerts.yml')]),
  ];
  for (const { status, stdout, stderr } of results) equal(status, 0, stdout + stderr);
});

test('the rules use only metrics that exist', async () => {
  const text = await system.get('/metrics');
  // Those about copies exist only under failover, and copies.test.ts checks them.
  const used = readFileSync(repoPath('ops/alerts.yml'), 'utf8').match(/quadrille_(?!cop)\w+/g);
  doesNotMatch(text, /quadrille_cop/);
  deepEqual(
    used.filter((name) => !text.includes(`# TYPE ${name} `)),
    [],
  );
});

test('every service answers nats micro', async () => {
  const nats = await system.nats();
  const all = async (answers) => {
    const found = [];
    for await (const answer of await answers) found.push(answer);
    return found;
  };
  const client = (maxMessages) => nats.services.client({ strategy: 'count', maxMessages, maxWait: 10_000 });
  const pings = await all(client(4).ping());
  deepEqual(pings.map(({ name }) => name).sort(), ['delivery', 'drone', 'ingestion', 'package']);
  const { id } = pings.find(({ name }) => name === 'package');
  const [info] = await all(client(1).info('package', id));
  equal(info.type, 'io.nats.micro.v1.info_response');
  ok(info.endpoints.some(({ subject }) => subject === 'rpc.package.find'));
  const [gateway] = await all(client(1).info('ingestion'));
  deepEqual(
    gateway.endpoints.map(({ subject }) => subject).filter((subject) => /^(rpc\.)?delivery\./.test(subject)),
    ['rpc.delivery.submit', 'rpc.delivery.get', 'delivery.submit', 'delivery.erased'],
  );
  await nats.request('rpc.package.find', '{"packageId": "p-1"}');
  nats.publish('delivery.failed', 'not JSON');
  await scrape(system, 'dead_letters{service="package"} 1');
  const [{ endpoints }] = await all(client(1).stats('package'));
  const used = endpoints.filter(({ num_requests }) => num_requests > 0);
  deepEqual(
    used.map((it) => [it.name, it.num_requests, it.num_errors, it.last_error.slice(0, 8)]),
    [
      ['delivery_requested', 1, 0, ''],
      ['delivery_failed', 1, 1, 'not JSON'],
      ['rpc_package_find', 1, 0, ''],
    ],
  );
});

test('a taken probe port is explained', async () => {
  const { code, stderr } = await system.cli(['run', 'notifier', '--probe-port', String(packagePort)]);
  equal(code, 1);
  match(stderr, /Cannot listen on --probe-port \d+: .*EADDRINUSE/);
});

test('without the broker a service is alive but not ready, and it is ready again with it', async () => {
  const answers = (path, status) => until(async () => (await packageProbe.http('GET', path)).status === status, path);
  await answers('/readyz', 200);
  await system.broker.kill();
  await answers('/readyz', 503);
  await answers('/healthz', 200);
  await scrape(system, 'broker_up 0');
  await until(async () => /^drone: .*\ndelivery: .*\n$/.test(await gatewayProbe.get('/readyz')), 'all but the gateway');
  await system.broker.start();
  await answers('/readyz', 200);
});

test("metrics, status, the flow and traces need an operator's key", async () => {
  const key = (await system.cli(['keys', 'add', '--owner', 'acme'])).stdout.trim();
  await until(async () => (await system.http('GET', '/metrics')).status === 401, 'keys to be required');
  for (const path of ['/metrics', '/api/status', '/api/flow', '/api/deliveries/x/trace']) {
    equal((await system.http('GET', path, undefined, { authorization: `Bearer ${key}` })).status, 403, path);
  }
});

test.run();
