import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { SqliteDatabase } from '../../../internal/runtime/store/database.ts';
import { storePath } from '../../../internal/runtime/store/files.ts';
import { REGISTRY, registrySubject } from '../../../streams/topology.ts';
import { fleetOf } from '../../bench/load/city.ts';
import { audit, complaints } from '../../faults/chaos/audit.ts';
import { steadyTraffic } from '../../faults/cluster/traffic.ts';
import { tempDir } from '../../support/scratch.ts';
import { httpClient, testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { assertOneMoment, column } from './backups.ts';

const STORES = ['delivery', 'drone', 'ingestion', 'keys', 'notifier', 'package'];
const fleet = fleetOf(480);
const newPath = () => join(tempDir(), 'new');

// The drone service has a folder of its own, as it would have a volume.
const system = await testSystem({ fleet });
const droneFolder = tempDir();
const withDrone = ['--store', `drone=${droneFolder}`];
const backup = newPath();
let running;
let headers;
let acceptedBefore: string[];

async function claimedEpoch(service: string) {
  const { streams } = await (await system.nats()).jetstreamManager();
  return (await streams.getMessage(REGISTRY, { last_by_subj: registrySubject.claim(service) })).json<any>().epoch;
}

async function refused(args: string[], message: RegExp, env = {}) {
  const { code, stderr } = await system.cli(args, env);
  assert.match(stderr, message);
  assert.is(code, 1);
}

test('backups under load each show one moment, and are private', async () => {
  headers = { authorization: `Bearer ${(await system.cli(['keys', 'add', '--operator'])).stdout.trim()}` };
  running = await Promise.all([
    system.run(['gateway', 'notifier']),
    system.run(['package', 'delivery']),
    system.run(['drone'], { QUADRILLE_DATA: droneFolder }),
  ]);
  const traffic = steadyTraffic(system.url, 150, headers);
  await until(() => traffic.accepted.length >= 50, 'the load to be under way');
  acceptedBefore = [...traffic.accepted];
  const both = [backup, newPath()];
  const results = await Promise.all(both.map((dest) => system.cli(['backup', dest, ...withDrone])));
  await traffic.stop();

  for (const { code, stderr } of results) assert.equal({ code, stderr }, { code: 0, stderr: '' });
  assert.equal(readdirSync(backup).sort(), ['backup.json', 'installation', ...STORES.map((s) => `${s}.db`)].sort());
  for (const name of ['', ...readdirSync(backup)]) assert.is(statSync(join(backup, name)).mode & 0o077, 0, name);
  const services = STORES.filter((store) => store !== 'keys');
  for (const dest of both) assertOneMoment(dest, services);
});

test('a service whose store is elsewhere is never left out unasked', async () => {
  const dest = newPath();
  await refused(['backup', dest], /no store here for drone\. Add --store drone=DIR/);
  assert.equal(readdirSync(join(dest, '..')), []);
  // Nor does an old copy pass for it.
  const stale = tempDir();
  cpSync(storePath(backup, 'drone'), storePath(stale, 'drone'));
  new SqliteDatabase(storePath(stale, 'drone')).exec("DELETE FROM runtime_notes WHERE name = 'epoch'").close();
  await until(() => claimedEpoch('drone'), 'the drone service to tell the broker how far it is');
  await refused(['backup', dest, '--store', `drone=${stale}`], /is not the store that drone runs on/);
  await refused(['backup', dest, '--without', 'drone'], /Add --store drone=DIR: drone cannot be rebuilt from events/);
  assert.match((await system.cli(['backup', dest, ...withDrone])).stdout, /holds delivery, drone, ingestion, keys/);
  await refused(['backup', dest, ...withDrone], /is not empty/);
});

test('restore refuses a running system, here or elsewhere on the broker', async () => {
  await refused(['restore', backup, '--force'], /Quadrille is running on/);
  await refused(
    ['restore', backup, '--data', newPath(), '--clear-broker'],
    /Still running: delivery, drone, ingestion/,
  );
});

test('restore refuses a backup that is damaged or unfinished, and changes nothing', async () => {
  const [damaged, data] = [newPath(), tempDir()];
  cpSync(backup, damaged, { recursive: true });
  const bytes = readFileSync(storePath(damaged, 'package'));
  bytes[bytes.length - 1] ^= 1;
  writeFileSync(storePath(damaged, 'package'), bytes);
  writeFileSync(storePath(data, 'drone'), 'old');
  await refused(['restore', damaged, '--data', data, '--force'], /damaged: .*package.db has changed/, { NATS_URL: '' });
  rmSync(join(damaged, 'backup.json'));
  await refused(['restore', damaged, '--data', data, '--force'], /is not a whole backup/, { NATS_URL: '' });
  assert.equal(
    readdirSync(data).filter((name) => !name.endsWith('-lock')),
    ['drone.db'],
  );
});

test('on a new machine, what was in flight finishes, and the old data is set aside only when asked', async () => {
  // Killed, so that their logs are left for the backup to recover; and one request waits for the drone service.
  await running[2].stop('SIGKILL');
  const waiting = await system.book({ pickupLocation: '47.6,-122.2' }, headers);
  await Promise.all([...running.map((one) => one.stop('SIGKILL')), system.broker.kill()]);
  const last = newPath();
  assert.match((await system.cli(['backup', last])).stderr, /no store here for drone/);
  assert.is((await system.cli(['backup', last, ...withDrone])).stderr, '');
  assert.ok(column(last, 'ingestion', 'SELECT id FROM requests').includes(waiting));

  const data = tempDir();
  const own = { NATS_URL: '', QUADRILLE_DATA: data };
  mkdirSync(join(data, 'broker'));
  writeFileSync(storePath(data, 'billing'), 'old');
  await refused(['restore', last], /already holds data.*nothing to replace .*billing\.db/, own);
  // As a restore leaves it that was cut short.
  mkdirSync(join(data, 'restoring'));
  await refused(['run', 'package', '--data', data], /A restore into .* has not finished/);
  assert.is((await system.cli(['restore', last, '--force'], own)).code, 0);
  const aside = readdirSync(data).find((name) => name.startsWith('before-restore-'))!;
  assert.equal(readdirSync(join(data, aside)).sort(), ['billing.db', 'broker']);
  assert.not.ok(existsSync(join(data, 'broker')));

  const up = system.start(['up', '--nats-port', '0'], own);
  await until(() => up.printed.stdout.includes('ready'), 'the restored system');
  await until(async () => (await system.get(`/api/deliveries/${waiting}`, headers)).status === 'scheduled', 'a drone');
  assert.is((await httpClient(system.url).http('GET', '/api/deliveries')).status, 401);
  await up.stop();
});

test('the backup taken under load restores with every request accepted before it began', async () => {
  await system.broker.start();
  const restore = ['restore', backup, ...withDrone, '--force'];
  await refused(restore, /The broker at NATS_URL is not empty: it has .*DELIVERY/);
  assert.is((await system.cli([...restore, '--clear-broker'])).code, 0);
  const accepted = column(system.data, 'ingestion', 'SELECT id FROM requests');
  assert.equal(
    acceptedBefore.filter((id) => !accepted.includes(id)),
    [],
  );
  await system.run(['gateway', 'notifier', 'package', 'delivery']);
  await system.run(['drone'], { QUADRILLE_DATA: droneFolder });
  const findings = await audit(system.url, { accepted }, { headers });
  assert.equal(complaints(findings), []);
  assert.equal(findings.statuses, { scheduled: accepted.length });
});

test.after(() => system.close());
test.run();
