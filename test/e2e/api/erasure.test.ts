import { deepEqual, equal, ok } from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'uvu';
import { peek } from '../../../internal/runtime/store/files.ts';
import { foundIn } from '../../support/files.ts';
import { freePort } from '../../support/scratch.ts';
import { foundInOutboxes } from '../../support/stores.ts';
import { hoursAhead, request } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { scatteredFleet, scenariosOn } from './drone.ts';
import { BOOK, isProblem, sharedSystem } from './support.ts';

const env = { QUADRILLE_RETENTION: '1s', QUADRILLE_WEBHOOK_ALLOW: '127.0.0.1' };
const system = await sharedSystem({ fleet: scatteredFleet(3), env });
const { http, get, reaches } = system;
const scenario = scenariosOn(system);

const erase = (id) => http('DELETE', `/api/deliveries/${id}`);
const parcel = (name) => ({ packageId: `${name}-package`, size: 'Small', weight: 1, tag: `${name}-tag` });
const traces = (pattern) => [
  ...[system.data, system.broker.storeDir].flatMap((folder) => foundIn(folder, pattern)),
  ...foundInOutboxes(system.data, pattern),
];

scenario('nothing of an erased delivery stays in any file, while other bookings go on', async ({ fly, north }) => {
  // Nothing listens there, so the notifier keeps the posts.
  const hook = { ownerId: 'acme', url: `http://127.0.0.1:${await freePort()}/` };
  equal((await http('POST', '/api/webhooks', hook)).status, 201);
  const dropOffLocation = { ...north(0.03), longitude: 20.00123456 };
  const secrets = {
    packageInfo: parcel('secret'),
    dropOffLocation,
    confirmationRequired: 'Picture',
    metadata: { name: 'secret-name' },
  };
  const { id, drone } = await fly('flyToDropOff', secrets);
  isProblem(await erase(id), 409, /only a delivery that has ended/);
  await drone.report('droppedOff');
  const confirmation = { confirmationType: 'Picture', confirmationBlob: 'secret-photo'.repeat(100_000) };
  await http('POST', `/api/deliveries/${id}/confirmations`, confirmation);
  const { trackingUrl } = await reaches(id, 'completed');
  const tracked = async () => (await fetch(new URL(trackingUrl, system.url))).status;
  equal(await tracked(), 200);
  const pattern = /secret-\w*|20\.00123456/g;
  await until(() => traces(pattern).some(({ file }) => file.startsWith('notifier')), 'a post that waits');
  // The search below proves something only if the services' own rows show in it.
  for (const [store, sql] of Object.entries({
    ingestion: 'SELECT booking FROM requests',
    package: 'SELECT package_id FROM uses_by_package',
    drone: 'SELECT state FROM drones',
    delivery: 'SELECT saga FROM deliveries',
  })) {
    const rows = peek(join(system.data, `${store}.db`), (db) => JSON.stringify(db.all(sql)));
    ok(rows.match(pattern), `${store} holds nothing that the search would find`);
  }

  equal((await erase(id)).status, 204);
  for (const path of [id, `${id}/events`, `${id}/confirmations`])
    isProblem(await http('GET', `/api/deliveries/${path}`), 404);
  isProblem(await erase(id), 404);
  equal(await tracked(), 404);
  await until(
    async () => {
      // The streams never become empty.
      await system.book({ packageInfo: parcel('other') });
      deepEqual(traces(pattern), []);
      return true;
    },
    'the files to be clean',
    60_000,
  );
  isProblem(await http('GET', '/api/packages/secret-package'), 404);
  const { action, mission } = await drone.report();
  deepEqual([action, mission.waypoints.toDepot.at(-1)], ['return', mission.depot]);
  equal((await drone.report('returned')).action, 'standBy');
  ok(!/"level":"(warn|error)".*erased/.test(system.running.printed.stderr));
});

scenario('a delivery whose package is lost is erased only once that is resolved', async ({ fly }) => {
  const { id, drone } = await fly('flyToDropOff');
  await drone.report('aborted');
  await reaches(id, 'failed');
  isProblem(await erase(id), 409, /package is lost/);
  await http('POST', `/api/deliveries/${id}/resolution`, { outcome: 'lost' });
  equal((await erase(id)).status, 204);
});

scenario('a customer is erased through the list, and a repeated request does not come back', async ({ north }) => {
  const places = { pickupLocation: north(0.01), dropOffLocation: north(0.02) };
  const wanted = request({ ownerId: 'leaver', ...places, pickupTime: hoursAhead(2) });
  const book = (key) => http('POST', BOOK, wanted, { 'idempotency-key': key });
  for (const key of ['a', 'b', 'c']) await system.cancel((await book(key)).body.deliveryId);
  await system.listed('/api/deliveries?ownerId=leaver&status=cancelled', 3);
  for (let cursor = ''; cursor !== null; ) {
    const { items, next } = await get(`/api/deliveries?ownerId=leaver&limit=2&cursor=${cursor}`);
    for (const { id } of items) equal((await erase(id)).status, 204);
    cursor = next;
  }
  isProblem(await book('a'), 409, /has been erased/);
  system.publish('delivery.submit', wanted, { 'Idempotency-Key': 'b', 'Nats-Msg-Id': 'm-1' });
  const handled = () => system.ask('rpc.ingestion.runtime.handled', { ids: ['delivery.submit:m-1'] });
  await until(async () => (await handled()).length, 'the message to be read');
  deepEqual((await get('/api/deliveries?ownerId=leaver')).items, []);
  deepEqual((await get('/api/deadletters?service=ingestion')).items, []);
});

test.run();
