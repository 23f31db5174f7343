// Backup and restore of the drone application, whose stores are on several machines.
import assert from 'node:assert/strict';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import { fleetOf } from '../../bench/load/city.ts';
import { audit, complaints } from '../../faults/chaos/audit.ts';
import { steadyTraffic } from '../../faults/cluster/traffic.ts';
import { tempDir } from '../../support/scratch.ts';
import { testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { bearer, machine } from '../gateways/support.ts';
import { assertOneMoment, column } from './backups.ts';

const SERVICES = ['delivery', 'drone', 'ingestion', 'notifier', 'package'];
const REPLICATED = ['gateway', 'package', 'drone', 'delivery'];

const system = await testSystem({ fleet: fleetOf(480) });
const [a, b, operator] = [await machine(system), await machine(system), await machine(system)];
const backups = [1, 2].map(() => join(tempDir(), 'new'));
const addKey = async () => (await operator.cli(['keys', 'add', '--operator'])).stdout.trim();
let [key, revoked] = ['', ''];
let running;
let acceptedBefore: string[];

test('backups under load show one moment of the replicated stores and of one that is not', async () => {
  running = await Promise.all([a.run(REPLICATED), system.run(['notifier'])]);
  [key, revoked] = [await addKey(), await addKey()];
  await until(async () => (await a.http('GET', '/api/drones', undefined, bearer(key))).status === 200, 'the key');
  const traffic = steadyTraffic(a.url, 150, bearer(key));
  await until(() => traffic.accepted.length >= 50, 'the load to be under way');
  acceptedBefore = [...traffic.accepted];
  const notifier = ['--store', `notifier=${system.data}`];
  const results = await Promise.all([
    operator.cli(['backup', backups[0], ...notifier]),
    a.cli(['backup', backups[1], ...notifier], { QUADRILLE_FAILOVER: 'false' }),
  ]);
  await traffic.stop();

  for (const { code, stderr } of results) assert.deepEqual({ code, stderr }, { code: 0, stderr: '' });
  for (const dest of backups) {
    const files = ['backup.json', 'installation', 'keys.db', ...SERVICES.map((name) => `${name}.db`)];
    assert.deepEqual(readdirSync(dest).sort(), files.sort());
    for (const name of ['', ...files]) assert.equal(statSync(join(dest, name)).mode & 0o077, 0, name);
    assertOneMoment(dest, SERVICES);
  }
});

test('old and new machines come up on the restored data, and a key that was revoked since stays revoked', async () => {
  const undone = await a.book({}, bearer(key));
  assert.equal((await operator.cli(['keys', 'revoke', revoked])).code, 0);
  await Promise.all(running.map((one) => one.stop()));
  const restored = await operator.cli(['restore', backups[0], '--clear-broker']);
  assert.deepEqual([restored.code, restored.stderr], [0, '']);

  // The notifier's old store was never replicated.
  await Promise.all([a.run(REPLICATED), b.run(['gateway']), system.run(['notifier'], { QUADRILLE_FAILOVER: 'true' })]);
  for (const gateway of [a, b]) {
    const statusFor = async (as: string) =>
      (await gateway.http('GET', `/api/deliveries/${undone}`, undefined, bearer(as))).status;
    assert.deepEqual([await statusFor(key), await statusFor(revoked)], [404, 401]);
  }
  const accepted = column(backups[0], 'ingestion', 'SELECT id FROM requests');
  assert.ok(acceptedBefore.every((id) => accepted.includes(id)));
  assert.deepEqual(complaints(await audit(b.url, { accepted }, { headers: bearer(key) })), []);
});

test.after(() => system.close());
test.run();
