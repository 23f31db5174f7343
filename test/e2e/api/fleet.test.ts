import { deepEqual, equal, match, ok } from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import { tempDir } from '../../support/scratch.ts';
import { hoursAhead, testFleet, testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { box, mapAround, star } from '../../unit/fleet/maps.ts';

const system = await testSystem();
const { http, get, book, reaches, cli } = system;
const map = mapAround(47.64, -122.13);
const wall = { type: 'FeatureCollection', features: [map.zone([box(900, -1000, 1100, 1000)], { name: 'Wall' })] };
const across = { pickupLocation: map.point([0, 0]), dropOffLocation: map.point([2000, 0]), pickupTime: hoursAhead(5) };
let drone;
let id;

function file(name: string, content) {
  const path = join(tempDir(), name);
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
  return path;
}

const idsOf = (items) => items.map((item) => item.deliveryId ?? item.id);
const delivery = () => get(`/api/deliveries/${id}`);

test.before(async () => {
  [drone] = await Promise.all([system.run(['drone']), system.run(['gateway', 'package', 'delivery'])]);
  id = await book(across);
  await reaches(id, 'scheduled');
});
test.after(() => system.close());

test('what GET returns can be put back, and changes nothing', async () => {
  const before = await http('GET', '/api/fleet');
  const { body, headers } = await http('PUT', '/api/fleet', before.body, { 'if-match': before.headers.get('etag') });
  deepEqual(body, { dryRun: false, moved: [], waiting: [], failed: [] });
  equal(headers.get('etag'), before.headers.get('etag'));
});

test('a dry run tells what would fail, and a bad fleet is refused, with no change from either', async () => {
  const before = await get('/api/fleet');
  const zones = { features: [map.zone([box(1500, -500, 2500, 500)], { name: 'Stadium' })] };
  for (const query of ['dryRun=true', 'dryRun']) {
    const { body } = await http('PUT', `/api/fleet?${query}`, { ...before, zones });
    deepEqual([idsOf(body.failed), body.failed[0].failure.code], [[id], 'restricted_airspace']);
  }
  const bad = await http('PUT', '/api/fleet', { ...before, depots: [] });
  deepEqual([bad.status, bad.body.field], [400, 'drones.0.depot']);
  deepEqual([await get('/api/fleet'), (await delivery()).status], [before, 'scheduled']);
});

test('a new zone lengthens the bookings that cross it, and a stale If-Match is refused', async () => {
  const before = await http('GET', '/api/fleet');
  const ifMatch = { 'if-match': before.headers.get('etag') };
  deepEqual(idsOf((await http('PUT', '/api/fleet', { ...before.body, zones: wall }, ifMatch)).body.moved), [id]);
  await until(async () => Math.abs((await delivery()).distanceKm - 2.92) < 0.03, 'the longer path');
  equal((await http('PUT', '/api/fleet', before.body, ifMatch)).status, 412);
});

test('a closure moves the booking that it overlaps, is listed, and can be lifted', async () => {
  const { droneId } = await delivery();
  const closure = { droneId, from: hoursAhead(4), until: hoursAhead(8), reason: 'service' };
  deepEqual(idsOf((await http('POST', '/api/closures?dryRun=true', closure)).body.moved), [id]);
  deepEqual((await get('/api/closures')).items, []);
  const { status, body } = await http('POST', '/api/closures', closure);
  deepEqual([status, idsOf(body.moved)], [201, [id]]);
  await until(async () => (await delivery()).droneId !== droneId, 'another drone');
  deepEqual((await get('/api/closures')).items, [{ id: body.id, ...closure }]);
  equal((await http('DELETE', `/api/closures/${body.id}`)).status, 200);
  equal((await http('DELETE', `/api/closures/${body.id}`)).status, 404);
  for (const wrong of [{ until: undefined }, { until: '2030-01-01 08:00' }, { depotId: 'redmond' }]) {
    equal((await http('POST', '/api/closures', { ...closure, ...wrong })).status, 400);
  }
});

test('tables and zones are imported together or not at all', async () => {
  const before = await get('/api/fleet');
  const drones = file(
    'drones.csv',
    'ID;Model;Depot;Notes\nd-1;light;redmond;\nd-2;light;redmond;\nd-3;light;redmond;new\n',
  );
  const [refused, dry] = await Promise.all([
    cli(['fleet', 'import', drones, file('places.csv', 'name,lat,lon\nPier,470,1\n')]),
    cli(['fleet', 'import', drones, '--dry-run']),
  ]);
  equal(refused.code, 1);
  match(refused.stderr, /^quadrille: Bad file .*places.csv: row 2: latitude: 470 is out of range.*\n$/);
  match(dry.stdout, /ignored the columns Notes.\ndrones: 1 added \(d-3\)\n.*\nThis was a dry run/);
  deepEqual(await get('/api/fleet'), before);

  // Larger than any one message that the broker takes.
  const rings = Array.from({ length: 40 }, (_, i) => [star([i * 300, 5000], Array(800).fill(100))]);
  const zones = file('zones.geojson', { ...wall, features: [...wall.features, ...rings.map((it) => map.zone(it))] });
  const both = await Promise.all([drones, zones].map((path) => cli(['fleet', 'import', path])));
  deepEqual(
    both.map(({ code }) => code),
    [0, 0],
  );
  const after = await get('/api/fleet');
  deepEqual([after.drones.length, after.zones.features.length, after.places], [3, 41, before.places]);
  ok(JSON.stringify(after).length > 2 ** 20);
});

test('an export is the whole fleet, and importing it changes nothing', async () => {
  const { demo, ...fleet } = await get('/api/fleet');
  const { stdout } = await cli(['fleet', 'export']);
  deepEqual(JSON.parse(stdout), fleet);
  const again = JSON.parse((await cli(['fleet', 'import', '--json', file('fleet.json', stdout)])).stdout);
  deepEqual(again, { dryRun: false, changes: {}, moved: [], waiting: [], failed: [], notes: [] });
});

test('an edited fleet file does not remove the zones that were imported', async () => {
  const before = await get('/api/fleet');
  writeFileSync(system.fleetFile, JSON.stringify({ ...testFleet(), timeZone: 'Europe/Paris' }));
  await drone.stop();
  drone = await system.run(['drone']);
  deepEqual(await get('/api/fleet'), before);
  match((await cli(['status'])).stdout, /would remove 41 no-fly zones/);
});

test('after a typo in the file, check fails, and a restart runs on the last good fleet and says so', async () => {
  const before = await get('/api/fleet');
  writeFileSync(system.fleetFile, JSON.stringify(testFleet()).replace('"light"', '"ligth"'));
  await drone.stop();
  const [checked, restarted] = await Promise.all([cli(['check', '--offline']), system.run(['drone'])]);
  const cause = 'Bad fleet file .*no model is called';
  deepEqual([checked.code, new RegExp(cause).test(checked.stderr)], [1, true]);
  match(restarted.printed.stderr, new RegExp(`"error".*runs on the last good fleet. ${cause}`));
  deepEqual(await get('/api/fleet'), before);
  const status = await cli(['status']);
  deepEqual([status.code, new RegExp(cause).test(status.stdout)], [1, true]);

  await http('PUT', '/api/fleet', testFleet());
  ok(!JSON.stringify(await get('/api/status')).includes('last good fleet'));
});

test('the OpenAPI document describes the routes', async () => {
  const { paths } = await get('/openapi.json');
  ok(JSON.stringify(paths['/api/fleet'].put.requestBody).includes('reserveKm'));
  deepEqual(
    [paths['/api/closures'], paths['/api/closures/{id}']].map((it) => Object.keys(it).sort()),
    [['get', 'post'], ['delete']],
  );
});

test.run();
