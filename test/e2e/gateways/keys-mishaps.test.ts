// Shared API keys when a step is interrupted, two steps overlap, or a flag is forgotten.
import { deepEqual, equal, match } from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import { withSharing } from '../../../internal/platform/cli/key-sharing.ts';
import { readSettings } from '../../../internal/platform/config/settings.ts';
import { KeyCache } from '../../../internal/platform/keys/key-cache.ts';
import { appendToKeyLog, KEYS_STREAM } from '../../../internal/platform/keys/key-log.ts';
import { KeySync } from '../../../internal/platform/keys/key-sync.ts';
import { type KeyChanges, NO_KEYS } from '../../../internal/platform/keys/keys.ts';
import { hasOwnKeys } from '../../../internal/platform/keys/shared-keys.ts';
import { createLog } from '../../../internal/platform/telemetry/logger.ts';
import { subjectOfCall } from '../../../internal/runtime/api/service.ts';
import { NatsBus } from '../../../internal/runtime/bus/nats-bus.ts';
import { tempDir } from '../../support/scratch.ts';
import { testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { sales } from './fixtures/till.js';
import { addKey, answers, isRefusing, type Machine, machine, OFF, type System, statusOn, TILL } from './support.ts';

let system: System;
let till: Awaited<ReturnType<System['run']>>;
let a: Machine;
let b: Machine;

test.before.each(async () => {
  system = await testSystem({ fleet: null, env: { QUADRILLE_APP: TILL } });
  [till, a, b] = await Promise.all([system.run(['till']), machine(system), machine(system)]);
});
test.after.each(() => system.close());

const connect = () => new NatsBus({ name: 'cli', env: { NATS_URL: system.broker.url } }).connect();
const revocationOf = (key: string): KeyChanges => ({
  required: true,
  keys: [],
  revoked: [[key.slice(0, 12), new Date().toISOString()]],
});

/** Runs a gateway's side of the sharing until it writes to the log, which `write` does in its place. */
async function untilWritten({ data }: Machine, failover: boolean, write: (publish: () => Promise<number>) => unknown) {
  const [bus, log] = [await connect(), createLog('error')];
  const publish = bus.publish.bind(bus);
  let hasFailed = false;
  bus.publish = async (messages) => {
    try {
      return Number(await write(() => publish(messages)));
    } catch (error) {
      hasFailed = true;
      throw error;
    }
  };
  const parts = { bus, log, cache: new KeyCache(data, log), settings: { data, failover }, joined: () => [] };
  const sync = new KeySync({ ...parts, isOriginal: () => hasOwnKeys(data), startsLocked: false });
  try {
    await until(() => hasFailed || sync.hasLearned, 'it to write to the log');
  } finally {
    sync.stop();
    await bus.close();
  }
}

const crash = () => Promise.reject(new Error('it ends here'));

test('a gateway that ends while it turns failover off or on can still turn it on', async () => {
  const key = await addKey(a);
  await untilWritten(a, false, (publish) => publish().then(crash));
  await untilWritten(a, true, crash);
  await a.run();
  await answers(a, key, 200);
});

test('a revocation that meets the turning off of failover either holds or fails', async () => {
  const key = await addKey(a);
  const bus = await connect();
  try {
    await withSharing(readSettings({ NATS_URL: system.broker.url, QUADRILLE_DATA: b.data }), async (late) => {
      await untilWritten(a, false, (publish) => appendToKeyLog(bus, revocationOf(key)).then(publish));
      await a.run(['gateway'], OFF);
      const failure = await late?.publish({ ...NO_KEYS, required: true }).catch(({ message }) => message);
      deepEqual([await statusOn(a, key), /Failover has been turned off/.test(failure)], [401, true]);
    });
  } finally {
    await bus.close();
  }
});

test('a gateway that has seen failover turned off stays closed when the broker loses that', async () => {
  const key = await addKey(b);
  await a.run().then((first) => answers(a, key, 200).then(() => first.stop()));
  const alone = await a.run(['gateway'], OFF);
  await answers(a, key, 200);
  const leftOver = await b.run();
  await isRefusing(b, /failover has been turned off/);
  await Promise.all([leftOver.stop(), a.cli(['keys', 'revoke', key], OFF)]);

  await system.broker.kill();
  rmSync(join(system.broker.storeDir, 'jetstream'), { recursive: true });
  await system.broker.start();
  await b.run();
  await isRefusing(b, /failover has been turned off/);
  match((await b.cli(['keys', 'add', '--operator'])).stderr, /Failover has been turned off/);
  await alone.stop();
  await a.run();
  await answers(b, key, 401);
});

/** Starts a gateway without the flag, and returns what it has printed by its end. */
async function refusalOf(gateway: Machine, meanwhile = async () => {}): Promise<string> {
  const { child, printed, done } = gateway.start(OFF);
  await meanwhile();
  await until(() => child.exitCode !== null, 'it to refuse to run');
  equal((await done).code, 1);
  return printed.stderr;
}

test('a new gateway whose flag is forgotten does not start, before the first key or with one of its own', async () => {
  await (await a.run(['gateway'], OFF)).stop();
  await a.run();
  await answers(a, undefined, 200);
  match(await refusalOf(b), /with --failover/);
  // It would not hear that this key is revoked.
  const key = await addKey(b, OFF);
  match(await refusalOf(b), /with --failover/);
  await b.run();
  equal(await statusOn(b, key), 200);
});

test('a new gateway whose flag is forgotten ends when the broker returns, even without the keys', async () => {
  await addKey(a);
  await (await (await system.nats()).jetstreamManager()).streams.delete(KEYS_STREAM);
  await system.broker.stop();
  const refusal = await refusalOf(b, async () => {
    await until(() => b.http('GET', '/healthz'), 'it to listen');
    await system.broker.start();
  });
  match(refusal, /are not in .*keys add/);
  const key = await addKey(b, OFF);
  await b.run(['gateway'], OFF);
  deepEqual([await statusOn(b), await statusOn(b, key)], [401, 200]);
});

test('a new gateway that comes while failover is off revokes no key', async () => {
  const key = await addKey(a);
  const alone = await a.run(['gateway'], OFF);
  await answers(a, key, 200);
  match(await refusalOf(b), /with --failover/);
  await b.run();
  await isRefusing(b, /failover has been turned off/);
  await alone.stop();
  await a.run();
  deepEqual([await statusOn(a, key), await statusOn(b, key)], [200, 200]);
});

test('a restore with failover keeps a later key that the gateway without failover still has', async () => {
  const backup = join(tempDir(), 'new');
  equal((await a.cli(['backup', backup, '--store', `till=${system.data}`])).stderr, '');
  const later = await addKey(a);
  const alone = await a.run(['gateway'], OFF);
  await answers(a, later, 200);
  await Promise.all([alone.stop(), till.stop()]);
  equal((await a.cli(['restore', backup, '--clear-broker'])).code, 0);
  await b.run(['gateway', 'till']);
  equal(await statusOn(b, later), 200);
});

test("a folder that begins an installation does not give it another installation's keys", async () => {
  const key = await addKey(a);
  await a.run().then((first) => answers(a, key, 200).then(() => first.stop()));
  const other = await testSystem({ fleet: null, env: { QUADRILLE_APP: TILL } });
  try {
    const moved = await machine(other, { QUADRILLE_DATA: a.data });
    const founder = await moved.run(['till']);
    const nats = await other.nats();
    await until(() => nats.request(subjectOfCall('till', sales), '{}'), 'the installation to begin');
    await founder.stop();
    await moved.run();
    await isRefusing(moved, /another installation/);
  } finally {
    await other.close();
  }
});

test.run();
