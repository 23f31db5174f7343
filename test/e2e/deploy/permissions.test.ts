import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { connect } from 'nats';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { KEYS_STREAM, KEYS_SUBJECT } from '../../../internal/platform/keys/key-log.ts';
import { PADDING_END } from '../../../internal/runtime/bus/bus.ts';
import {
  changelogStream,
  changelogSubject,
  copySubject,
  heartbeatSubject,
  pauseSubject,
} from '../../../streams/topology.ts';
import { localBroker } from '../../support/broker.ts';
import { folderWith } from '../../support/files.ts';
import { repoPath } from '../../support/node.ts';
import { freePort, tempDir } from '../../support/scratch.ts';
import { hoursAhead, SERVICES, startCli, testFleet, testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';

const BILLING = repoPath('test/e2e/deploy/fixtures/billing.mjs');
const extras = [BILLING, '--drone', 'd-1', '--drone', 'd-2', '--ambassador', 'sms:delivery.scheduled:sms.sent'];
const generated = (await startCli(['permissions', '--cell', 'west', ...extras]).done).stdout;
const folder = folderWith({
  'users.conf': generated,
  'nats.conf': 'authorization {\ntimeout: 10\ninclude users.conf\n}',
});
for (const [, variable] of generated.matchAll(/password: \$(\w+)/g)) process.env[variable] = 'secret';

const broker = await localBroker(['--config', join(folder, 'nats.conf')]);
const posted: string[] = [];
const receiver = createServer((request, response) => {
  posted.push(request.url!);
  response.writeHead(204).end();
}).listen(await freePort(), '127.0.0.1');
await once(receiver, 'listening');
const target = `http://127.0.0.1:${(receiver.address() as any).port}`;

const inWest = (subject: string) => `west.${subject}`;
const as = (name: string) => ({ NATS_USER: `west.${name}` });
const system = await testSystem({
  broker,
  fleet: testFleet({ speedKmh: 200_000 }),
  env: { ...as('cli'), NATS_PASSWORD: 'secret', QUADRILLE_CELL: 'west', QUADRILLE_WEBHOOK_ALLOW: '127.0.0.1' },
});
const processes: Record<string, ReturnType<typeof startCli>> = {};

async function succeeds(...args: string[]) {
  const { code, stdout, stderr } = await system.cli(args);
  assert.is(code, 0, `${args}: ${stdout}${stderr}`);
  return stdout;
}

/** A connection as that user, and what the broker has refused it. */
async function client(name: string) {
  const inboxPrefix = `_INBOX.west.${name}`;
  const connection = await connect({ servers: broker.url, user: `west.${name}`, pass: 'secret', inboxPrefix });
  const refusals: string[] = [];
  void (async () => {
    for await (const { permissionContext: refused } of connection.status()) {
      if (refused) refusals.push(`${refused.operation} ${refused.subject}`);
    }
  })();
  return { connection, refusals };
}

async function isRefused(name: string, publishes: string[], subscriptions: string[]) {
  const { connection, refusals } = await client(name);
  for (const subject of publishes) connection.publish(subject);
  for (const subject of subscriptions) connection.subscribe(subject, { callback() {} });
  const expected = [...publishes.map((one) => `publish ${one}`), ...subscriptions.map((one) => `subscription ${one}`)];
  await until(() => refusals.length >= expected.length, `${name} to be refused`, 5000).catch(() => {});
  await connection.close();
  assert.equal(refusals, expected);
}

test('with a user for each, a booking is flown, billed and announced', async () => {
  const sms = ['ambassador', '--name', 'sms', '--on', 'delivery.scheduled', '--emits', 'sms.sent'];
  processes.sms = system.start([...sms, '--target', `${target}/sms`], as('sms'));
  await Promise.all(
    [...SERVICES, 'simulator', 'billing'].map(async (name) => {
      processes[name] = await system.run([name === 'billing' ? BILLING : name], as(name));
    }),
  );
  assert.is((await system.http('POST', '/api/webhooks', { ownerId: 'acme', url: `${target}/hook` })).status, 201);
  const id = await system.book({}, { prefer: 'wait=5' });
  await system.reaches(id, 'completed');
  await until(() => posted.includes('/hook') && posted.includes('/sms'), 'the webhook and the ambassador');
  await until(async () => (await succeeds('call', 'billing', 'invoices')).includes(id), 'the invoice');
  for (const path of [
    `/api/deliveries/${id}/events`,
    '/api/drones/d-1',
    '/api/packages/p-1?ownerId=acme',
    '/api/deadletters',
    '/api/status',
  ]) {
    const { status, body } = await system.http('GET', path);
    assert.equal([path, status, body.unavailable?.length ?? 0], [path, 200, 0]);
  }
});

test('after an erasure, the services may pad their streams', async () => {
  const id = await system.book({ pickupLocation: 'Atlantis' }, { prefer: 'wait=20' });
  assert.is((await system.http('DELETE', `/api/deliveries/${id}`)).status, 204);
  const { connection } = await client('cli');
  const { streams } = await connection.jetstreamManager();
  const last = () => streams.getMessage('WEST_DELIVERY', { last_by_subj: 'west.quadrille_padding.delivery' });
  await until(async () => (await last()).string() === PADDING_END, 'the padding');
  await connection.close();
});

test('a service is refused the subjects, consumers and replies of another, and those of another cell', () =>
  isRefused(
    'package',
    [
      'west.delivery.drone.assigned',
      'west.delivery.failed',
      'west.quadrille.replay.drone',
      'west.quadrille_registry.claim.drone',
      'west.rpc.drone.ground',
      'west.drone.d-1.orders',
      'east.delivery.package.created',
      '$JS.API.CONSUMER.DELETE.WEST_DELIVERY.drone_delivery_package_created',
      '$JS.API.CONSUMER.CREATE.WEST_QUADRILLE.package_quadrille_replay_package.west.quadrille.replay.drone',
      '$JS.API.STREAM.DELETE.WEST_DELIVERY',
      '$JS.API.STREAM.MSG.GET.WEST_NOTIFIER',
    ],
    ['west.rpc.drone.find', 'west.delivery.>', '_INBOX.>', '_INBOX.west.ingestion.>'],
  ));

test("a service is refused another's changelog, heartbeat and copy records, and the API keys", () =>
  isRefused(
    'package',
    [
      ...[changelogSubject('drone', 't'), heartbeatSubject('drone'), pauseSubject('drone'), KEYS_SUBJECT].map(inWest),
      ...[copySubject.record('drone', 'c'), copySubject.witness('drone'), copySubject.promote('drone', 'c')].map(
        inWest,
      ),
      ...['DIRECT.GET', 'STREAM.MSG.GET', 'STREAM.PURGE', 'STREAM.UPDATE'].flatMap((call) =>
        [changelogStream('drone', {}).name, KEYS_STREAM].map((stream) => `$JS.API.${call}.WEST_${stream}`),
      ),
    ],
    [changelogSubject('drone', '*'), copySubject.promote('drone', '*'), KEYS_SUBJECT].map(inWest),
  ));

test('the operator may list streams and consumers, and view a stream, as the nats CLI does', async () => {
  const { connection, refusals } = await client('cli');
  const manager = await connection.jetstreamManager({ timeout: 2000 });
  assert.ok((await manager.streams.names().next()).includes('WEST_DELIVERY'));
  assert.ok((await manager.streams.list().next()).length > 0);
  assert.ok((await manager.consumers.list('WEST_DELIVERY').next()).length > 0);
  await manager.consumers.add('WEST_DELIVERY', { name: 'pager', ack_policy: 'explicit' } as any);
  const message = await (await connection.jetstream().consumers.get('WEST_DELIVERY', 'pager')).next();
  assert.ok(await message.ackAck());
  await manager.consumers.delete('WEST_DELIVERY', 'pager');
  await connection.close();
  assert.equal(refusals, []);
});

test('a drone can speak for itself, and neither for nor to another', async () => {
  const [one, two] = [await client('drone.d-1'), await client('drone.d-2')];
  const heard: string[] = [];
  two.connection.subscribe('west.drone.d-2.orders', {
    callback: (_, orders) => heard.push(orders.json<any>().droneId),
  });
  await two.connection.flush();
  one.connection.publish('west.drone.d-1.report', '{}', { reply: 'west.drone.d-2.orders' });
  const answer = await one.connection.request('west.drone.d-1.report', '{}', { timeout: 10_000 });
  await two.connection.flush();
  await Promise.all([one.connection.close(), two.connection.close()]);
  assert.is(answer.json<any>().droneId, 'd-1');
  assert.not.ok(heard.includes('d-1'));
  await isRefused(
    'drone.d-1',
    ['west.drone.d-2.report', 'west.drone.d-2.position', 'west.drone.d-1.orders', 'west.delivery.submit'],
    ['west.drone.d-2.orders', 'west.drone.*.orders', '_INBOX.west.drone.d-2.>'],
  );
});

test('the services rebuild a lost broker, and the operator can replay, back up, rebuild and retire', async () => {
  await broker.kill();
  rmSync(join(broker.storeDir, 'jetstream'), { recursive: true });
  const id = await system.book({ pickupTime: hoursAhead(5) });
  await broker.start();
  await system.reaches(id, 'scheduled');

  const operator = await client('cli');
  operator.connection.publish('west.delivery.submit', 'not JSON');
  await operator.connection.drain();
  const letter = async () => (await system.get('/api/deadletters')).items[0];
  const first = await until(letter, 'a dead letter');
  await succeeds('deadletters', 'replay', first.id);
  await until(letter, 'the replay to fail again');

  assert.match(await succeeds('backup', join(folderWith({}), 'backup')), /holds billing, delivery, drone/);
  assert.match(await succeeds('trace', id), /billing\.invoiced/);
  await processes.billing.stop();
  await succeeds('rebuild', 'billing');
  await succeeds('retire', 'billing');
  for (const [name, { printed }] of Object.entries(processes)) assert.not.match(printed.stderr, /Permissions/, name);
});

test('with the same users, failover is turned on, a standby takes over, and the operator can do its work', async () => {
  const failover = { QUADRILLE_FAILOVER: 'true' };
  const earlier = await system.book({ pickupTime: hoursAhead(7) });
  await system.reaches(earlier, 'scheduled');
  await Promise.all(Object.values(processes).map((process) => process.stop()));
  await succeeds('retire', 'sms');
  await Promise.all(
    [...SERVICES, 'simulator'].map(async (name) => {
      processes[name] = await system.run([name], { ...as(name), ...failover });
    }),
  );
  processes.standby = await system.run(['drone'], { ...as('drone'), ...failover, QUADRILLE_DATA: tempDir() });
  await processes.drone.stop('SIGKILL');
  await system.reaches(await system.book(), 'completed');

  const drone = (await system.get('/api/status')).services.find(({ name }) => name === 'drone');
  assert.equal([drone.pid, drone.copies[0].role], [processes.standby.child.pid, 'active']);
  assert.match((await system.cli(['promote', 'drone'])).stderr, /drone is active on/);
  const elsewhere = ['--failover', '--data', tempDir()];
  const key = (await succeeds('keys', 'add', '--operator', ...elsewhere)).trim();
  await until(async () => (await system.http('GET', '/api/status')).status === 401, 'keys to be required');
  assert.is((await system.get(`/api/deliveries/${earlier}`, { authorization: `Bearer ${key}` })).status, 'scheduled');

  const backup = join(tempDir(), 'backup');
  assert.match(await succeeds('backup', backup, ...elsewhere), /holds delivery, drone, ingestion, keys/);
  await Promise.all(Object.values(processes).map((process) => process.stop()));
  assert.match(await succeeds('restore', backup, '--clear-broker', ...elsewhere), /Restored delivery, drone/);
  assert.match(await succeeds('restore', backup, '--clear-broker', '--data', tempDir()), /Restored delivery, drone/);
  for (const [name, { printed }] of Object.entries(processes)) assert.not.match(printed.stderr, /Permissions/, name);
});

test('without a cell no name has a prefix, and users that would share a password are refused', async () => {
  const { users } = JSON.parse((await startCli(['permissions', '--json', '--drone', 'a.b']).done).stdout);
  assert.equal(users.at(-1), {
    user: 'drone.a%2Eb',
    permissions: {
      publish: ['drone.a%2Eb.position', 'drone.a%2Eb.report'],
      subscribe: ['_INBOX.drone.a%2Eb.>', 'drone.a%2Eb.orders'],
    },
  });
  const { stderr } = await startCli(['permissions', '--drone', 'd-1', '--drone', 'D_1']).done;
  assert.match(stderr, /would share NATS_PASSWORD_DRONE_D_1/);
});

test.after(async () => {
  receiver.close().closeAllConnections();
  await system.close();
  await broker.kill();
});
test.run();
