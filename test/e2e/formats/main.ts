// Usage: node --import tsx test/e2e/formats/main.ts NAME
// Saves a small system of today's format as test/e2e/formats/saved/NAME, with what it held and the broker's data.
// Use the oldest nats-server that is supported. Once a format is released its
// folder stays as it is: formats.test.ts opens every one, which is what holds later migrations to them.
import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CHUNK } from '../../../internal/runtime/store/outbox-chunks.ts';
import { repoPath } from '../../support/node.ts';
import { hoursAhead, testFleet, testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';

const name = process.argv[2] ?? '';
if (!/^\w[\w.-]*$/.test(name)) throw new Error('Name the format after its release, such as 0.1.');
const folder = repoPath(`test/e2e/formats/saved/${name}`);

const system = await testSystem({
  fleet: testFleet({ speedKmh: 200_000 }),
  env: {
    QUADRILLE_BOOKING_TIMEOUT: '30d',
    QUADRILLE_RETENTION: '36500d',
    QUADRILLE_PUBLIC_URL: 'https://drones.example',
  },
});
const keyFor = async (...flags: string[]) => (await system.cli(['keys', 'add', ...flags])).stdout.trim();

try {
  const keys = {
    operator: await keyFor('--operator'),
    owner: await keyFor('--owner', 'acme'),
    revoked: await keyFor('--operator'),
  };
  await system.cli(['keys', 'revoke', keys.revoked]);
  const headers = { authorization: `Bearer ${keys.operator}` };
  const get = (path: string) => system.get(path, headers);
  const reach = (id: string, status: string) =>
    until(async () => (await get(`/api/deliveries/${id}`)).status === status && id, status);
  const book = async (status: string, changes = {}, more = {}) =>
    reach(await system.book(changes, { ...headers, ...more }), status);

  const others = await system.run(['gateway', 'drone', 'notifier', 'simulator']);
  const packages = await system.run(['package']);
  const impatient = await system.run(['delivery'], { QUADRILLE_CONFIRMATION_TIMEOUT: '1h' });
  const overdue = await book('awaitingConfirmation', { confirmationRequired: 'Voice' });
  await impatient.stop();
  const patient = await system.run(['delivery'], { QUADRILLE_CONFIRMATION_TIMEOUT: '30d' });

  const later = { pickupTime: hoursAhead(24 * 20) };
  const cancelled = await book('scheduled', later);
  await system.http('DELETE', `/api/deliveryrequests/${cancelled}`, undefined, headers);
  const ids = {
    cancelled: await reach(cancelled, 'cancelled'),
    completed: await book('completed'),
    awaitingConfirmation: await book('awaitingConfirmation', { confirmationRequired: 'Picture' }),
    failed: await book('failed', { pickupLocation: 'Atlantis' }),
    scheduled: await book('scheduled', later, { 'idempotency-key': 'once' }),
  };
  const reserved = async () =>
    [await get('/api/drones/d-1'), await get('/api/drones/d-2')].flatMap((d) => d.reservations);
  await until(async () => (await reserved()).length === 1, 'the drones to be home');

  // Enough further events for the outboxes to compress the earlier ones.
  const hopeless = { pickupLocation: 'Atlantis', packageInfo: { packageId: 'p-3', size: 'Small', weight: 1 } };
  await Promise.all(Array.from({ length: CHUNK.rows }, () => book('failed', hopeless)));

  // Its owner has no deliveries, so nothing is ever sent to it.
  const hook = { ownerId: 'quiet', url: 'https://hooks.example/quadrille' };
  const webhook = (await system.http('POST', '/api/webhooks', hook, headers)).body;
  (await system.nats()).publish('delivery.submit', '{"ownerId":"acme"}');
  const letter = await until(async () => (await get('/api/deadletters')).items[0], 'a dead letter');

  const paths = [
    ...Object.values(ids).flatMap((id) => [`/api/deliveries/${id}`, `/api/deliveries/${id}/events`]),
    `/api/deadletters/${letter.id}`,
    '/api/packages/p-1?ownerId=acme',
    '/api/webhooks',
  ];
  const answers = Object.fromEntries(await Promise.all(paths.map(async (path) => [path, await get(path)])));
  const reservations = await reserved();
  await packages.stop();
  const packageInfo = { packageId: 'p-2', size: 'Small', weight: 1 };
  const inFlight = await book('pending', { pickupTime: hoursAhead(24 * 21), packageInfo });

  await Promise.all([others.stop(), patient.stop()]);
  rmSync(folder, { recursive: true, force: true });
  const { code, stderr } = await system.cli(['backup', folder]);
  if (code !== 0) throw new Error(stderr);
  await system.broker.stop();
  cpSync(join(system.broker.storeDir, 'jetstream'), join(folder, 'jetstream'), { recursive: true });
  const held = { time: Date.now(), keys, ids: { ...ids, overdue, inFlight }, later, webhook, reservations, answers };
  writeFileSync(join(folder, 'held.json'), `${JSON.stringify(held, null, 2)}\n`);
  console.log(`Saved ${folder}`);
} finally {
  await system.close();
}
