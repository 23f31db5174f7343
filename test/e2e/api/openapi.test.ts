import { deepEqual, equal, match, ok } from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { generateSource } from 'oazapfts';
import { Webhook } from 'standardwebhooks';
import { test } from 'uvu';
import { repoPath } from '../../support/node.ts';
import { tempDir } from '../../support/scratch.ts';
import { hoursAhead, request, testFleet } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { conformanceTo } from './conformance.ts';
import { playDrone } from './drone.ts';
import { CA, endpoint } from './endpoint.ts';
import { BOOK, sharedSystem } from './support.ts';

const places = [
  { name: 'Overlake', latitude: 47.63, longitude: -122.14 },
  { name: 'Crossroads', latitude: 47.62, longitude: -122.13 },
];
const system = await sharedSystem({
  fleet: { ...testFleet(), places },
  env: { NODE_EXTRA_CA_CERTS: CA, QUADRILLE_WEBHOOK_ALLOW: '127.0.0.1' },
});
const document = await system.get('/openapi.json');
const { checkedFetch, assertFits, untried } = conformanceTo(document);

const newKey = async (...who) => ({
  authorization: `Bearer ${(await system.cli(['keys', 'add', ...who])).stdout.trim()}`,
});
const [OWNER, OPERATOR] = [await newKey('--owner', 'acme'), await newKey('--operator')];
await until(async () => (await system.http('GET', '/api/deliveries')).status === 401, 'keys to be required');
await until(async () => (await system.http('GET', '/api/drones', undefined, OPERATOR)).status === 200, 'the last key');

async function generatedClient() {
  const folder = tempDir();
  symlinkSync(repoPath('node_modules'), join(folder, 'node_modules'));
  const source = await generateSource(structuredClone(document), { optimistic: true, argumentStyle: 'object' });
  writeFileSync(join(folder, 'client.mts'), source);
  const client = await import(pathToFileURL(join(folder, 'client.mts')).href);
  Object.assign(client.defaults, { baseUrl: system.url, headers: OWNER, fetch: checkedFetch });
  return client;
}

test('a shop goes from quote to erasure with its own key, through a client generated from the document', async () => {
  const [api, receiver] = [await generatedClient(), await endpoint()];
  const { secret } = await api.postWebhooks({ body: { url: receiver.url } });
  const metadata = { order: 1042 };
  const body = request({ ownerId: undefined, confirmationRequired: 'Picture', metadata });

  const quote = await api.postQuotes({ body });
  const booked = await api.postDeliveryrequests({ body, prefer: 'wait=20', idempotencyKey: 'order-1042' });
  const { id, trackingUrl } = booked;
  deepEqual([booked.status, booked.distanceKm], ['scheduled', quote.distanceKm]);
  const { items } = await api.getDeliveries({ packageId: 'p-1', $from: booked.createdAt });
  deepEqual(items, [booked]);

  const drone = playDrone(system, booked.droneId);
  await drone.flyUntil('flyToDropOff');
  const token = trackingUrl.slice(`${system.url}/track/`.length);
  await until(
    async () => (await api.getTrackToken({ token }, { headers: { authorization: undefined } })).position,
    'a position',
  );
  await drone.report('droppedOff');
  await drone.report('returned');
  const confirmationBlob = randomBytes(3_000_000).toString('base64');
  await api.postDeliveriesIdConfirmations({ id, body: { confirmationType: 'Picture', confirmationBlob } });
  ok((await api.getDeliveriesIdConfirmations({ id })).items[0].confirmationBlob === confirmationBlob);

  await until(() => receiver.posts.length >= 2, 'two posts');
  const posts: any[] = receiver.posts.map((post) => new Webhook(secret).verify(post.body, post.headers));
  deepEqual(posts.map(({ type }) => type).sort(), ['delivery.completed', 'delivery.scheduled']);
  for (const post of posts) {
    assertFits(document.webhooks[post.type].post.requestBody.content['application/json'].schema, post, post.type);
    deepEqual([post.data.metadata, post.data.trackingUrl], [metadata, trackingUrl]);
  }
  const { pickedUpAt, completedAt } = await api.getDeliveriesId({ id });
  match(
    await api.getDeliveries({ accept: 'text/csv' }),
    new RegExp(`${id},acme,completed,.*${pickedUpAt},${completedAt}`),
  );

  await api.deleteDeliveriesId({ id });
  const statusOf = (call) =>
    call.then(
      () => 200,
      ({ status }) => status,
    );
  const reads = [api.getDeliveriesId({ id }), api.getDeliveriesIdConfirmations({ id }), api.getTrackToken({ token })];
  deepEqual(await Promise.all(reads.map(statusOf)), [404, 404, 404]);
  deepEqual((await api.getDeliveries({ packageId: 'p-1' })).items, []);
});

/** Makes a call as the operator, checks it against the document and expects that status. */
async function call(status: number, route: string, body?, headers = {}): Promise<any> {
  const [method, path] = route.split(' ');
  const response = await checkedFetch(system.url + path, {
    method,
    body: typeof body === 'string' ? body : JSON.stringify(body),
    headers: { ...OPERATOR, ...(body && { 'content-type': 'application/json' }), ...headers },
  });
  const text = await response.text();
  equal(response.status, status, `${route}: ${text}`);
  return response.headers.get('content-type')?.includes('json') ? JSON.parse(text) : text;
}

test("the README's call, and a request in every loose form, fit the document", async () => {
  const [, readme] = /deliveryrequests[^{]*Prefer: wait[^{]*(\{.*?\})'/s.exec(
    readFileSync(repoPath('README.md'), 'utf8'),
  )!;
  const { id, status } = await call(202, `POST ${BOOK}`, readme, { prefer: 'wait=20' });
  equal(status, 'scheduled');
  await call(202, `DELETE ${BOOK}/${id}`);
  const loose = {
    ownerId: 42,
    pickupLocation: { latitude: '47.64', longitude: -122.13, altitude: null },
    dropOffLocation: 'Atlantis',
    pickupTime: Date.now(),
    deadline: '',
    expedited: 'TRUE',
    confirmationRequired: null,
    packageInfo: { packageId: 7, size: ' small', weight: '1.5', tag: 9 },
    metadata: null,
    deliveryId: 'mine',
  };
  await call(202, `POST ${BOOK}`, loose);
  const event = { specversion: '1.0', id: '1', source: '/shop', type: 'order.paid', data: loose };
  await call(202, `POST ${BOOK}`, event, { 'content-type': 'application/cloudevents+json' });
  await call(422, `POST ${BOOK}`, { ...event, data: request({ ownerId: '42' }) });
});

test('every route answers as the document says', async () => {
  const { id, trackingUrl } = await call(202, `POST ${BOOK}`, request({ pickupTime: hoursAhead(5) }), {
    prefer: 'wait=20',
  });
  const [delivery, link] = [`/api/deliveries/${id}`, new URL(trackingUrl).pathname];
  for (const path of [
    ...[
      delivery,
      `${delivery}/events`,
      `${delivery}/trace`,
      `/api/trace/${id}`,
      '/api/packages/p-1?ownerId=acme',
      link,
    ],
    ...['/api/drones', '/api/drones/d-1', '/api/drones/d-2', '/api/status', '/api/flow', '/api/webhooks'],
    ...['/', '/metrics', '/healthz', '/readyz', '/openapi.json', '/asyncapi.json'],
  ]) {
    await call(200, `GET ${path}`);
  }
  await call(200, 'POST /api/quotes', request({ dropOffLocation: 'Atlantis' }));
  await call(400, 'POST /api/quotes', {});
  await call(401, `GET ${delivery}`, undefined, { authorization: '' });
  await call(403, 'GET /api/drones', undefined, OWNER);
  await call(404, 'GET /track/x');
  await call(413, `POST ${BOOK}`, request({ ownerId: 'x'.repeat(70_000) }));
  await call(409, `POST ${delivery}/confirmations`, { confirmationType: 'Voice', confirmationBlob: 'x' });
  await call(409, `POST ${delivery}/resolution`, { outcome: 'lost' });
  await call(409, `DELETE ${delivery}`);
  await call(202, `PATCH ${BOOK}/${id}`, { pickupTime: hoursAhead(6) });

  const closing = { depotId: 'redmond', from: hoursAhead(20), until: hoursAhead(21) };
  await call(200, 'POST /api/closures?dryRun=true', closing);
  await call(404, 'POST /api/closures', { ...closing, depotId: 'nowhere' });
  const closure = await call(201, 'POST /api/closures', closing);
  await call(200, 'GET /api/closures');
  await call(200, `DELETE /api/closures/${closure.id}`);
  const fleet = await call(200, 'GET /api/fleet');
  await call(200, 'PUT /api/fleet', fleet);
  await call(412, 'PUT /api/fleet', fleet, { 'if-match': '"old"' });
  await call(200, 'POST /api/drones/d-1/ground', { reason: 'rust' });
  await call(200, 'POST /api/drones/d-1/restore');

  await call(202, `DELETE ${BOOK}/${id}`);
  const events = await call(200, `GET ${delivery}/events`, undefined, { accept: 'text/event-stream' });
  await call(409, `PATCH ${BOOK}/${id}`, { pickupTime: null });
  const resumed = { accept: 'text/event-stream', 'last-event-id': [...events.matchAll(/^id: (.*)$/gm)].at(-1)![1] };
  await call(204, `GET ${delivery}/events`, undefined, resumed);

  const flown = await call(202, `POST ${BOOK}`, request(), { prefer: 'wait=20' });
  const drone = playDrone(system, flown.droneId);
  await drone.flyUntil('flyToDropOff');
  await call(200, `GET /api/drones/${drone.id}`);
  await drone.report('aborted');
  await until(async () => (await call(200, `GET /api/deliveries/${flown.id}`)).packageLost, 'the loss');
  await call(200, `POST /api/deliveries/${flown.id}/resolution`, { outcome: 'recovered', note: null });

  const hook = `/api/webhooks/${(await call(201, 'POST /api/webhooks', { ownerId: 'b', url: system.url })).id}`;
  await call(200, `PATCH ${hook}`, { enabled: false });
  await call(200, `POST ${hook}/secret/rotate`);
  await call(200, `GET ${hook}`);
  await call(204, `DELETE ${hook}`);

  for (const payload of ['a', 'b']) system.publish('delivery.submit', payload);
  const [first, second] = await until(async () => {
    const { items } = await call(200, 'GET /api/deadletters');
    return items.length === 2 && items.map((letter) => `/api/deadletters/${letter.id}`);
  }, 'two dead letters');
  for (const path of [first, '/api/deadletters/groups', '/api/deadletters/count']) await call(200, `GET ${path}`);
  await call(202, `POST ${first}/replay`);
  await call(200, `GET ${first}/outcome`);
  await call(204, `DELETE ${second}`);
  for (const action of ['replay', 'drop'])
    await call(200, `POST /api/deadletters/groups/${action}`, { service: 'ingestion' });
  deepEqual(untried(), []);

  await system.running.stop();
  await system.run(['gateway']);
  await call(503, 'POST /api/quotes', request());
  await call(503, `GET ${link}`);
  await call(202, `POST ${BOOK}`, request(), { prefer: 'wait=0' });
  for (const path of [delivery, '/api/deliveries', '/api/status']) await call(200, `GET ${path}`);
});

test.run();
