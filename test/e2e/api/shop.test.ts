import { deepEqual, equal, match, notEqual, ok, rejects } from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { get as rawGet } from 'node:http';
import { parse } from 'csv-parse/sync';
import { test } from 'uvu';
import { hoursAhead, request } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { scatteredFleet, scenariosOn } from './drone.ts';
import { BOOK, explains, isProblem, sharedSystem } from './support.ts';

const PUBLIC_URL = 'https://shop.example/drones';
const env = { QUADRILLE_PUBLIC_URL: `${PUBLIC_URL}/`, QUADRILLE_LOG_LEVEL: 'debug' };
const system = await sharedSystem({ fleet: scatteredFleet(4), env }, ['gateway', 'package', 'drone']);
let deliveryService = await system.run(['delivery']);
const { http, get, reaches } = system;
const scenario = scenariosOn(system);

const WAIT = { prefer: 'wait=20' };
const CSV = { accept: 'text/csv' };
const MIB = 1024 * 1024;
const packageOf = (packageId, tag?) => ({ packageInfo: { packageId, size: 'Small', weight: 1, tag } });
const pathOf = ({ trackingUrl }) => trackingUrl.slice(PUBLIC_URL.length);
const tracked = (delivery) => get(pathOf(delivery), { accept: 'application/json' });
const idsOf = async (query) => (await system.everyPage(`/api/deliveries?limit=2&${query}`)).map(({ id }) => id);

scenario('metadata comes back as it was given, on the delivery and in its events', async ({ book, north }) => {
  const deep = `${'['.repeat(19)}${']'.repeat(19)}`;
  const json = `{"z":" é 😀 \\ud800","__proto__":{"a":1},"constructor":null,"toJSON":1.5,"next":"2027-01-01T00:00:00Z","deep":${deep}}`;
  const metadata = JSON.parse(json);
  const id = await book({ metadata, ownerId: 'meta', pickupTime: hoursAhead(1) });
  await reaches(id, 'scheduled');
  await system.reschedule(id, { dropOffLocation: north(0.02) });
  await system.answered(id);
  await system.cancel(id);
  const shown = [
    await reaches(id, 'cancelled'),
    ...(await get('/api/deliveries?ownerId=meta&status=cancelled')).items,
    ...(await get(`/api/deliveries/${id}/events`)).items.map(({ data }) => data),
    await system.ask('rpc.delivery.submit', request({ metadata })),
  ];
  for (const one of shown) equal(JSON.stringify(one.metadata), json);
});

scenario('a link shows the status and the ETA, and the position only with the package on board', async ({ fly }) => {
  const { id, drone } = await fly('flyToPickup', { metadata: { order: 'secret-1' } });
  const delivery = await reaches(id, 'headedToPickup');
  match(delivery.trackingUrl, /^https:\/\/shop\.example\/drones\/track\/[\w-]{22}$/);
  deepEqual(Object.keys(await tracked(delivery)), ['status', 'deliveryETA']);

  await drone.report('arrived');
  await drone.awaitOrder('pickUp');
  const beforePickup = new Date().toISOString();
  await drone.report('pickedUp');
  const { pickedUpAt } = await reaches(id, 'headedToDropoff');
  equal((await tracked(delivery)).position.latitude, drone.position.latitude);
  const page = await http('GET', pathOf(delivery));
  match(page.body, /on its way.*Drone's position/s);
  for (const secret of [id, 'acme', 'secret-1', 'books', drone.id]) ok(!page.body.includes(secret), secret);
  match(page.headers.get('content-security-policy')!, /^default-src 'none'/);
  deepEqual(
    ['cache-control', 'referrer-policy', 'x-robots-tag'].map((name) => page.headers.get(name)),
    ['no-store', 'no-referrer', 'noindex, nofollow'],
  );

  const beforeDropOff = new Date().toISOString();
  await drone.report('droppedOff');
  const done = await reaches(id, 'completed');
  const times = [beforePickup, pickedUpAt, beforeDropOff, done.completedAt, new Date().toISOString()];
  deepEqual(times.toSorted(), times);
  deepEqual(await tracked(delivery), { status: 'completed', deliveryETA: done.deliveryETA });
  const { data } = (await get(`/api/deliveries/${id}/events`)).items.find(({ type }) => type === 'delivery.completed');
  deepEqual(
    [data.trackingUrl, data.pickedUpAt, data.completedAt],
    [delivery.trackingUrl, pickedUpAt, done.completedAt],
  );

  const told = system.running.printed.stderr + deliveryService.printed.stderr + (await get('/metrics'));
  ok(told.includes(id) && !told.includes(delivery.trackingUrl.slice(-22)));
});

scenario('a photo of 5 MiB is kept whole, and goes in no message', async ({ book }) => {
  let largest = 0;
  const watch = system.connection.subscribe('>', {
    callback: (_, { data }) => (largest = Math.max(largest, data.length)),
  });
  const photo = (bytes) => randomBytes(bytes).toString('base64');
  const blobs = [
    `data:image/jpeg;base64,${photo(5 * MIB)}`,
    photo(5 * MIB).replace(/.{76}/g, '$&\r\n'),
    `x${'😀'.repeat(300_000)}`,
    `x${'\n'.repeat(300_000)}y`,
    photo(MIB),
    photo(MIB),
  ];
  const details = {
    DateTime: { DateTimeValue: '2027-03-01T10:00:00+01:00' },
    GeoCoordinates: { Latitude: 1, Longitude: -2 },
  };
  const confirm = async (confirmationBlob) => {
    const path = `/api/deliveries/${await book({ confirmationRequired: 'Picture', pickupTime: hoursAhead(1) })}/confirmations`;
    const send = (changes = {}) =>
      http('POST', path, { confirmationType: 'Picture', confirmationBlob, ...details, ...changes });
    return { path, send, answer: await send() };
  };
  await Promise.all(
    blobs.map(async (blob) => {
      const { path, answer } = await confirm(blob);
      const [{ confirmationBlob, ...stored }] = (await get(path)).items;
      ok(confirmationBlob === blob);
      deepEqual([answer.status, answer.body], [202, stored]);
      deepEqual(stored, {
        confirmationType: 'Picture',
        confirmationHash: createHash('sha256').update(blob).digest('hex'),
        dateTime: '2027-03-01T09:00:00.000Z',
        geoCoordinates: { latitude: 1, longitude: -2 },
      });
    }),
  );
  watch.unsubscribe();
  ok(largest > 0 && largest < 250_000, `${largest}`);

  const { send, answer } = await confirm(photo(5 * MIB + 1));
  isProblem(answer, 413, /confirmationBlob.*5242880/);
  isProblem(await send({ confirmationBlob: 'data:image/jpeg;base64,' }), 400, /no data/);
  isProblem(await send({ confirmationBlob: 'A'.repeat(20 * MIB) }), 413, /larger than the limit/);
  isProblem(await send({ confirmationBlob: 'A', GeoCoordinates: 'Home' }), 400, /^geoCoordinates/);
  const rivals = await Promise.all([1, 2].map(() => send({ confirmationBlob: photo(MIB) })));
  deepEqual(rivals.map(({ status }) => status).sort(), [202, 409]);
});

scenario('a quote is what the booking then gets, and leaves nothing behind', async ({ north, droneIds }) => {
  const wanted = request({
    ownerId: 'quoted',
    pickupLocation: north(0.01),
    dropOffLocation: north(0.03),
    pickupTime: hoursAhead(1),
  });
  const quote = await http('POST', '/api/quotes', wanted);
  deepEqual(await idsOf('ownerId=quoted'), []);
  for (const droneId of droneIds) deepEqual((await get(`/api/drones/${droneId}`)).reservations, []);
  const { pickupETA, deliveryETA, distanceKm } = (await http('POST', BOOK, wanted, WAIT)).body;
  deepEqual([quote.status, quote.body], [200, { pickupETA, deliveryETA, distanceKm }]);
  const refused = await http('POST', '/api/quotes', request({ ownerId: undefined, pickupLocation: 'Atlantis' }));
  deepEqual([refused.status, refused.body.failure.code], [200, 'unknown_place']);
  isProblem(await http('POST', '/api/quotes', request({ pickupTime: 'soon' })), 400, /^pickupTime/);
});

test('metadata that cannot be kept exactly is refused, and other metadata is another request', async () => {
  const sized = (bytes) => ({ a: 'é'.repeat(2000) + 'x'.repeat(bytes - 4008) });
  equal((await http('POST', BOOK, request({ metadata: sized(4096) }))).status, 202);
  for (const [metadata, detail] of [
    [sized(4097), /4097 bytes/],
    [['a'], /JSON object/],
    ['{"a":1}', /JSON object/],
    [{ order: 2 ** 63 }, /as a string/],
    [JSON.parse(`{"a":${'['.repeat(20)}${']'.repeat(20)}}`), /20 levels/],
  ] as const) {
    isProblem(await http('POST', BOOK, request({ metadata })), 400, detail);
  }
  const key = { 'idempotency-key': 'order-1' };
  equal(await system.book({ metadata: { a: 1, b: 2 } }, key), await system.book({ metadata: { b: 2, a: 1 } }, key));
  for (const metadata of [{ a: 1 }, null]) isProblem(await http('POST', BOOK, request({ metadata }), key), 422);
});

test('a link says nothing of why a delivery failed, follows no Host header, and cannot be altered', async () => {
  const failed = await reaches(await system.book({ pickupLocation: 'Atlantis' }), 'failed');
  deepEqual(await tracked(failed), { status: 'failed' });
  ok(!(await get(pathOf(failed))).includes('Atlantis'));
  const [response] = await once(
    rawGet(`${system.url}/api/deliveries/${failed.id}`, { headers: { host: 'localhost:1' } }),
    'response',
  );
  equal(JSON.parse(Buffer.concat(await response.toArray()).toString()).trackingUrl, failed.trackingUrl);
  for (const token of [failed.id, 'A'.repeat(22), `${failed.trackingUrl.slice(-22)}A`]) {
    isProblem(await http('GET', `/track/${token}`, undefined, { accept: 'application/json, */*;q=0.1' }), 404);
    const page = await http('GET', `/track/${token}`);
    deepEqual([page.status, /not valid/.test(page.body)], [404, true]);
  }
  explains(await system.cli(['run', 'gateway', '--public-url', 'shop.example']), /--public-url.*https:\/\//);
});

test('deliveries are found by package and by time, together with the other filters', async () => {
  const booked: any[] = [];
  for (const [ownerId, packageId] of [
    ['a', 'A 1'],
    ['b', 'A 1'],
    ['a', 'other'],
    ['a', 'A 1'],
    ['a', 'A 1'],
    ['b', 'A 1'],
  ]) {
    await until(() => Date.now() > Date.parse(booked.at(-1)?.createdAt ?? 0), 'the next millisecond');
    booked.push((await http('POST', BOOK, request({ ownerId, ...packageOf(packageId) }), WAIT)).body);
  }
  const [from, to] = [booked[1].createdAt, booked[4].createdAt];
  const inParis = new Date(Date.parse(from) + 3_600_000).toISOString().replace('Z', '+01:00');
  for (const [query, expected] of Object.entries({
    'packageId=A+1': [5, 4, 3, 1, 0],
    'packageId=A+1&ownerId=a&status=failed': [4, 3, 0],
    'packageId=A+1&status=pending': [],
    'packageId=a+1': [],
    [`shortId=${booked[2].id.slice(-8).toUpperCase()}&status=failed`]: [2],
    [`shortId=${booked[2].id.slice(-8)}&ownerId=b`]: [],
    [`from=${from}&to=${to}`]: [3, 2, 1],
    [`from=${inParis}&to=${Date.parse(to)}&status=failed`]: [3, 2, 1],
    [`from=${from}&to=&ownerId=a`]: [4, 3, 2],
    [`to=${to}&packageId=A+1&ownerId=b`]: [1],
  })) {
    deepEqual(
      await idsOf(query),
      expected.map((n) => booked[n].id),
      query,
    );
  }
  isProblem(await http('GET', `/api/deliveries?from=${to}&to=${from}`), 400, /^to: is earlier/);
  isProblem(await http('GET', '/api/deliveries?from=2027-03-01'), 400, /^from: .*offset/);
});

test('an empty filter is refused, and does not match everything', async () => {
  for (const name of ['ownerId', 'packageId', 'shortId']) {
    isProblem(await http('GET', `/api/deliveries?${name}=`), 400, new RegExp(name));
  }
});

test("a span starts and ends exactly at a delivery's createdAt", async () => {
  await Promise.all(Array.from({ length: 40 }, () => system.book({ ownerId: 'span' }, WAIT)));
  const all = (await get('/api/deliveries?ownerId=span')).items;
  for (const moment of new Set<string>(all.map(({ createdAt }) => createdAt))) {
    for (const filter of ['ownerId=span', 'ownerId=span&packageId=p-1']) {
      const [later, earlier] = await Promise.all(
        ['from', 'to'].map((end) => get(`/api/deliveries?${filter}&${end}=${moment}`)),
      );
      deepEqual([...later.items, ...earlier.items], all);
      deepEqual(later.items.length, all.filter(({ createdAt }) => createdAt >= moment).length);
    }
  }
});

test('an export has every row, keeps text from becoming a formula, and leaves numbers as they are', async () => {
  const tags = {
    '=1+1': "'=1+1",
    '+1': "'+1",
    '-1': "'-1",
    '@a': "'@a",
    'a;=b': "a;'=b",
    'a\r\n=b': "a\r\n'=b",
    'é, "b"\nc': 'é, "b"\nc',
  };
  const metadata = { '=a': 'b;=c' };
  for (const tag of Object.keys(tags)) await system.book({ ownerId: '=csv', metadata, ...packageOf(tag, tag) });
  await Promise.all(Array.from({ length: 250 }, () => system.book({ ownerId: '=csv' })));
  const response = await fetch(`${system.url}/api/deliveries?ownerId==csv&limit=1`, {
    headers: { accept: 'text/csv; charset=utf-8' },
  });
  const bytes = Buffer.from(await response.arrayBuffer());
  equal(response.headers.get('content-type'), 'text/csv; charset=utf-8');
  match(bytes.toString(), /^\ufeffdeliveryId,.*\r\n/);
  const rows: any[] = parse(bytes, { columns: true, bom: true }).reverse();
  equal(new Set(rows.map(({ deliveryId }) => deliveryId)).size, 257);
  for (const [i, expected] of Object.values(tags).entries()) {
    const { ownerId, packageId, tag, pickupLongitude } = rows[i];
    deepEqual([ownerId, packageId, tag, pickupLongitude], ["'=csv", expected, expected, '-122.1368']);
    deepEqual([JSON.parse(rows[i].metadata), rows[i].metadata.includes(';')], [metadata, false]);
  }
  match(await get('/api/deliveries?ownerId=nobody', CSV), /^deliveryId,[^\n]*\n$/);
});

test('a caller can have only so many exports open', async () => {
  const held: any[] = [];
  await deliveryService.stop();
  const slow = system.connection.subscribe('rpc.delivery.list', { callback: (_, message) => void held.push(message) });
  await system.connection.flush();
  const exports = Array.from({ length: 17 }, () => http('GET', '/api/deliveries?ownerId=nobody', undefined, CSV));
  isProblem(await Promise.race(exports), 429, /16 exports/);
  slow.unsubscribe();
  for (const message of held) message.respond('[]');
  await Promise.all(exports);
  deliveryService = await system.run(['delivery']);
});

test('an export breaks off if the delivery service stops answering, and links outlive its restart', async () => {
  const before = (await get('/api/deliveries?ownerId==csv')).items[0];
  await deliveryService.stop();
  isProblem(await http('GET', '/api/deliveries', undefined, CSV), 503, /delivery service/);
  equal((await get(`/api/deliveries/${before.id}`)).trackingUrl, before.trackingUrl);
  deepEqual(await tracked(before), { status: 'unknown' });

  // The first page takes two calls.
  system.connection.subscribe('rpc.delivery.list', { max: 2, callback: (_, message) => message.respond('[]') });
  await system.connection.flush();
  const response = await fetch(`${system.url}/api/deliveries`, { headers: CSV }).catch(() => undefined);
  notEqual(response?.status, 503);
  await rejects(async () => (await response!).text());

  deliveryService = await system.run(['delivery']);
  await system.running.stop();
  await system.run(['gateway']);
  equal((await get(`/api/deliveries/${before.id}`)).trackingUrl, before.trackingUrl);
});

test.run();
