// API keys on several gateways, each with a folder of its own.
import { deepEqual, equal, match, ok } from 'node:assert/strict';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import { hashOf, withKeys } from '../../../internal/platform/keys/keys.ts';
import { mergeSharedKeys } from '../../../internal/platform/keys/shared-keys.ts';
import { NatsBus } from '../../../internal/runtime/bus/nats-bus.ts';
import { tempDir } from '../../support/scratch.ts';
import { testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { addKey, answers, bearer, isRefusing, machine, OFF, type System, statusOn, TILL } from './support.ts';

let system: System;
let till: Awaited<ReturnType<System['run']>>;

test.before.each(async () => {
  system = await testSystem({ fleet: null, env: { QUADRILLE_APP: TILL } });
  till = await system.run(['till']);
});
test.after.each(() => system.close());

test('keys and revocations from any machine hold on every gateway, from turning failover on to turning it off', async () => {
  const [a, b] = [await machine(system), await machine(system)];
  const old = await addKey(a, OFF);
  // A new gateway starts before the one that has the keys. Starting it again teaches it nothing.
  await (await b.run()).stop();
  const second = await b.run();
  await isRefusing(b, /no gateway that knows them/);
  const early = statusOn(b);
  const first = await a.run();
  deepEqual([await early, await statusOn(b, old), await statusOn(a, old)], [401, 200, 200]);

  // A machine that has only the broker's address.
  const elsewhere = { QUADRILLE_DATA: join(tempDir(), 'none') };
  const added = await system.cli(['keys', 'add', '--owner', 'acme'], elsewhere);
  const acme = added.stdout.trim();
  match(added.stderr, /The broker has the key/);
  ok(!existsSync(elsewhere.QUADRILLE_DATA));
  await Promise.all([answers(a, acme, 200), answers(b, acme, 200)]);
  deepEqual((await b.get('/sales', bearer(acme))).caller, { kind: 'owner', ownerId: 'acme' });

  // One gateway is frozen, and the other stopped, while a key is revoked.
  second.child.kill('SIGSTOP');
  await first.stop();
  match((await system.cli(['keys', 'revoke', old], elsewhere)).stdout, /The broker has the revocation/);
  const { items } = JSON.parse((await system.cli(['keys', 'list', '--json'], elsewhere)).stdout);
  deepEqual(
    items.map(({ id, revoked }) => [id, revoked !== null]),
    [old, acme].map((key) => [key.slice(0, 12), key === old]),
  );
  await until(() => Date.now() > Date.parse(items[0].revoked) + 1000, 'the revocation to be a second old');
  const waiting = statusOn(b, old);
  second.child.kill('SIGCONT');
  equal(await waiting, 401);
  await second.stop();

  const backup = tempDir();
  const bus = await new NatsBus({ name: 'cli', env: { NATS_URL: system.broker.url } }).connect();
  await mergeSharedKeys(bus, backup).finally(() => bus.close());
  deepEqual(
    withKeys(backup, (keys) => [...keys.valid().keys()]),
    [hashOf(acme)],
  );

  const alone = await a.run(['gateway'], OFF);
  deepEqual([await statusOn(a, old), await statusOn(a, acme)], [401, 200]);
  equal((await a.cli(['keys', 'revoke', acme], OFF)).stdout, 'Revoked.\n');
  await answers(a, acme, 401);

  // The broker has not heard of that revocation, so nothing that is left over may use its keys again.
  match((await b.cli(['keys', 'add', '--operator'])).stderr, /Failover has been turned off/);
  await b.run();
  await isRefusing(b, /failover has been turned off/);
  await alone.stop();
  await a.run();
  deepEqual([await statusOn(a, acme), await statusOn(b, acme)], [401, 401]);
});

test('a key that a restore without failover has undone does not come back with failover', async () => {
  const [a, b, restored] = [await machine(system), await machine(system), await machine(system)];
  const [kept, revoked] = await Promise.all([addKey(a), addKey(a)]);
  const backup = join(tempDir(), 'new');
  equal((await a.cli(['backup', backup, '--store', `till=${system.data}`])).stderr, '');
  const undone = await addKey(b);
  await b.cli(['keys', 'revoke', revoked]);
  await till.stop();
  equal((await restored.cli(['restore', backup, '--clear-broker'], OFF)).stderr, '');

  // The folder in which the key was made still has it.
  await Promise.all([restored.run(['till'], OFF), restored.run(), b.run()]);
  for (const gateway of [restored, b]) {
    deepEqual(await Promise.all([kept, revoked, undone].map((key) => statusOn(gateway, key))), [200, 401, 401]);
  }
});

test('an installation that begins with failover needs no key, on any gateway', async () => {
  const fresh = await testSystem({ fleet: null, env: { QUADRILLE_APP: TILL } });
  try {
    const [a, b] = [await machine(fresh), await machine(fresh)];
    await Promise.all([a.run(['gateway', 'till']), b.run()]);
    deepEqual([await statusOn(a), await statusOn(b)], [200, 200]);
  } finally {
    await fresh.close();
  }
});

test('keys outlast the broker, and a gateway that cannot know them is not open', async () => {
  const [a, b] = [await machine(system), await machine(system, { QUADRILLE_HOST: '0.0.0.0' })];
  const second = await b.run();
  equal(await statusOn(b), 401);
  await (await a.run(['gateway'], OFF)).stop();
  const first = await a.run();
  deepEqual([await statusOn(a), await statusOn(b)], [200, 401]);
  await second.stop();
  const [kept, revoked] = await Promise.all([addKey(a), addKey(a)]);
  await answers(a, revoked, 200);
  await first.stop();

  await system.broker.kill();
  const refused = await a.cli(['keys', 'revoke', revoked]);
  equal(refused.code, 1);
  match(refused.stderr, /is saved in .* but is not known to have reached the broker/);
  const c = await machine(system);
  await c.run();
  equal((await c.http('GET', '/readyz')).status, 503);
  const early = statusOn(c);
  rmSync(join(system.broker.storeDir, 'jetstream'), { recursive: true });
  await system.broker.start();
  equal(await early, 401);

  await a.run();
  await answers(c, kept, 200);
  equal(await statusOn(c, revoked), 401);
});

test('a folder whose stores belong to another installation neither gives nor takes keys', async () => {
  const other = await testSystem({ fleet: null, env: { QUADRILLE_APP: TILL } });
  try {
    await (await other.run(['till'])).stop();
    const theirs = (await other.cli(['keys', 'add', '--operator'])).stdout.trim();
    const [a, stray] = [await machine(system), await machine(system, { QUADRILLE_DATA: other.data })];
    const ours = await addKey(a);
    await Promise.all([a.run(), stray.run()]);
    await isRefusing(stray, /another installation/);
    match((await stray.cli(['keys', 'add', '--operator'])).stderr, /another installation/);
    deepEqual([await statusOn(a, ours), await statusOn(a, theirs)], [200, 401]);
    deepEqual(
      withKeys(other.data, (keys) => [...keys.valid().keys()]),
      [hashOf(theirs)],
    );
  } finally {
    await other.close();
  }
});

test.run();
