// What an operator sees of failover, and does about it. Two processes each run a copy of every service.
import { deepEqual, doesNotMatch, equal, match, ok } from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { test } from 'uvu';
import { browserTests } from '../../support/browser.ts';
import { repoPath } from '../../support/node.ts';
import { freePort, tempDir } from '../../support/scratch.ts';
import { hoursAhead, httpClient, SERVICES, testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';

const system = await testSystem({ env: { QUADRILLE_FAILOVER: 'true' } });
test.after(() => system.close());

async function startCopies() {
  const [port, probePort] = [await freePort(), await freePort()];
  const env = { QUADRILLE_DATA: tempDir(), QUADRILLE_PORT: port, QUADRILLE_PROBE_PORT: probePort };
  const [gateway, probe] = [port, probePort].map((it) => httpClient(`http://127.0.0.1:${it}`));
  const process = system.start(['run', ...SERVICES], env);
  await until(async () => (await probe.http('GET', '/readyz')).status === 200, 'the copies to be ready');
  return { ...process, gateway, probe };
}

let first: Awaited<ReturnType<typeof startCopies>>;
let second: typeof first;
let booked: string;
const { inChromium } = browserTests(() => second.gateway.url);

const droneIn = (status) => status.services.find(({ name }) => name === 'drone');
const droneCopies = async () => droneIn(await second.gateway.get('/api/status')).copies;
const hasLine = (text: string, line: string) => ok(text.split('\n').includes(`quadrille_${line}`), `no ${line}`);

test('one copy alone needs attention', async () => {
  first = await startCopies();
  const { code, stdout } = await system.cli(['status']);
  equal(code, 1);
  match(stdout, /^drone has no standby\.$/m);
  hasLine(await first.probe.get('/metrics'), 'copies{service="drone",role="standby"} 0');
});

test('the status says which copy is active, and that the standby has caught up', async () => {
  second = await startCopies();
  booked = await second.gateway.book({ pickupTime: hoursAhead(1) });
  await second.gateway.reaches(booked, 'scheduled');
  const { code, stdout } = await system.cli(['status']);
  equal(code, 0, stdout);
  const [active, standby] = droneIn(JSON.parse((await system.cli(['status', '--json'])).stdout)).copies;
  deepEqual([active.role, active.machine, active.lag, standby.role], ['active', hostname(), null, 'standby']);
  match(first.printed.stderr, new RegExp(`"copy":"${active.id}"`));
  match(stdout, new RegExp(`^drone +${active.id} .* active +-\ndrone +${standby.id} .* standby +\\d`, 'm'));
  await until(async () => (await droneCopies())[1].lag.entries === 0, 'no lag');
});

test("the gateway's metrics and each probe port's say the same, and have what the alerts use", async () => {
  const [active, standby] = await droneCopies();
  const labels = ({ id, machine }) => `{service="drone",copy="${id}",machine="${machine}"}`;
  const used = readFileSync(repoPath('ops/alerts.yml'), 'utf8').match(/quadrille_cop\w+/g);
  for (const source of [second.gateway, first.probe, second.probe]) {
    const text = await source.get('/metrics');
    hasLine(text, 'copies{service="drone",role="standby"} 1');
    hasLine(text, `copy_active${labels(active)} 1`);
    hasLine(text, `copy_active${labels(standby)} 0`);
    ok(text.includes(`quadrille_copy_lag_seconds${labels(standby)} `));
    for (const name of used) ok(text.includes(`# TYPE ${name} `), name);
    const { error, status, stderr } = spawnSync('promtool', ['check', 'metrics'], { input: text, encoding: 'utf8' });
    if (!error || process.env.CI) equal(status, 0, stderr);
  }
  doesNotMatch(await second.probe.get('/metrics'), /quadrille_service_up/);
});

inChromium('the console shows the copies', async ({ open, see, follow }) => {
  const [, standby] = await droneCopies();
  await open('flow');
  await see('up to date', 'table');
  await follow(/^drone$/);
  await see(`${standby.id} on ${hostname()}`, '.facts');
});

test('promote refuses while a copy is active, and a name that has no copies', async () => {
  const [active, unknown] = await Promise.all(['gateway', 'dorne'].map((name) => system.cli(['promote', name])));
  deepEqual([active.code, unknown.code], [1, 1]);
  match(active.stderr, /ingestion is active on/);
  match(unknown.stderr, /There are copies of: delivery, drone, ingestion, notifier, package\./);
});

test('a blocked standby gives its reason and is not ready, until it is promoted', async () => {
  second.child.kill('SIGSTOP');
  await first.stop('SIGKILL');
  await system.broker.kill();
  await system.broker.start();
  second.child.kill('SIGCONT');
  const reason = /drone has a copy that cannot take over, \w+ on .*may have lost the end of the changelog.*promote/;
  await until(async () => reason.test((await second.gateway.get('/api/status')).attention.join('\n')), 'the reason');
  const { status, body } = await second.probe.http('GET', '/readyz');
  equal(status, 503);
  match(body, /^drone: the broker may have lost/m);
  hasLine(await second.probe.get('/metrics'), 'copies{service="drone",role="blocked"} 1');
  match((await system.cli(['promote', 'drone', '--copy', 'nobody'])).stderr, /No copy of drone with the id nobody/);

  for (const { code, stdout, stderr } of await Promise.all(SERVICES.map((name) => system.cli(['promote', name])))) {
    equal(code, 0, stderr);
    match(stdout, /is now active/);
  }
  await second.gateway.reaches(booked, 'scheduled');
});

test.run();
