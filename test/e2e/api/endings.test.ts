import { deepEqual, equal, match, ok } from 'node:assert/strict';
import { test } from 'uvu';
import { until } from '../../support/wait.ts';
import { scatteredFleet, scenariosOn } from './drone.ts';
import { isProblem, sharedSystem } from './support.ts';

const system = await sharedSystem({ fleet: scatteredFleet(5), env: { QUADRILLE_LOG_LEVEL: 'info' } });
const { http, get, reaches } = system;
const scenario = scenariosOn(system);

const resolve = (id, body, headers = {}) => http('POST', `/api/deliveries/${id}/resolution`, body, headers);
const listedAsLost = async (also = '') => (await get(`/api/deliveries?lost=true&${also}`)).items.map(({ id }) => id);
const lostPackages = (count) =>
  until(
    async () => (await get('/metrics')).includes(`\nquadrille_app_lost_packages{service="delivery"} ${count}\n`),
    `${count} lost packages`,
  );

scenario('a lost package needs attention until an operator resolves it', async ({ fly }) => {
  const { id, drone } = await fly('flyToDropOff');
  isProblem(await resolve(id, { outcome: 'lost' }), 409, /only a failed delivery/);
  await drone.report('aborted', { reason: 'a rotor' });
  const { droneId, position, deliveryETA } = await reaches(id, 'failed');
  deepEqual([droneId, position.latitude, deliveryETA], [drone.id, drone.position.latitude, undefined]);
  await lostPackages(1);
  await reaches(await system.book({ pickupLocation: 'Atlantis' }), 'failed');
  for (const also of ['', 'ownerId=acme', 'packageId=p-1', 'status=failed']) deepEqual(await listedAsLost(also), [id]);
  for (const also of ['ownerId=other', 'packageId=p-2', 'status=pending']) deepEqual(await listedAsLost(also), []);
  const { code, stdout } = await system.cli(['status']);
  equal(code, 1);
  ok(stdout.includes(`The package of delivery ${id} is lost with drone ${drone.id}.`), stdout);

  isProblem(await resolve(id, { outcome: 'found' }), 400, /outcome.*delivered, returned/);
  isProblem(await resolve('nothing', { outcome: 'lost' }), 404);
  const first = await resolve(id, { Outcome: ' Returned', note: null });
  deepEqual([first.status, first.body.status, first.body.resolution.outcome], [200, 'failed', 'returned']);
  deepEqual((await resolve(id, { outcome: 'returned' })).body, first.body);
  isProblem(await resolve(id, { outcome: 'delivered' }), 409, /already resolved/);
  await lostPackages(0);
  deepEqual(await listedAsLost(), []);
  equal((await get('/api/status')).healthy, true);
  deepEqual((await system.typesOf(id)).slice(-3), ['delivery.failed', 'delivery.package.lost', 'delivery.resolved']);
});

scenario('a package that comes back from a blocked drop-off stays on record', async ({ fly }) => {
  const packageInfo = { packageId: 'came-back', size: 'Small', weight: 1 };
  const { id, drone } = await fly('flyToDropOff', { packageInfo });
  equal((await drone.report('dropOffFailed', { reason: 'a parked van' })).action, 'return');
  const { failure, droneId } = await reaches(id, 'failed');
  deepEqual([failure.code, droneId], ['dropoff_failed', undefined]);
  match(failure.message, /a parked van.*to depot s1/);
  const { items } = await get(`/api/deliveries/${id}/events`);
  const ids = items.filter(({ type }) => type === 'delivery.failed').map((event) => event.id);
  await until(async () => (await system.ask('rpc.package.runtime.handled', { ids })).length === 1, 'it to be heard');
  equal((await http('GET', '/api/packages/came-back')).status, 200);
});

scenario('the trace of a flight that is late gives its latest ETA', async ({ fly, north }) => {
  const { id, drone } = await fly('flyToDropOff');
  const stored = Date.parse((await reaches(id, 'headedToDropoff')).deliveryETA);
  const isLater = (time) => Date.parse(time) > stored + 600_000;
  drone.position = north(0.3);
  await until(async () => isLater((await get(`/api/deliveries/${id}`)).deliveryETA), 'the later ETA');
  const { stdout } = await system.cli(['trace', id, '--json']);
  for (const { waits } of [await get(`/api/deliveries/${id}/trace`), JSON.parse(stdout)]) {
    ok(isLater(waits.find(({ reason }) => reason === 'mission').due));
  }
});

scenario('a bad position is logged, once', async ({ droneIds: [first, second] }) => {
  for (const droneId of [first, first, second]) system.publish(`drone.${droneId}.position`, { latitude: 'north' });
  const linesAbout = (droneId) => system.running.printed.stderr.split('\n').filter((it) => it.includes(droneId));
  await until(() => linesAbout(`drone.${second}.position`).length > 0, 'the warning');
  const lines = linesAbout(`drone.${first}.position`);
  equal(lines.length, 1);
  match(lines[0], /position\.latitude/);
});

scenario('a lost package that has reached its recipient is tracked as delivered', async ({ fly }) => {
  const { id, drone } = await fly('flyToDropOff');
  await drone.report('aborted', { reason: 'a rotor' });
  const { trackingUrl } = await reaches(id, 'failed');
  await resolve(id, { outcome: 'delivered' });
  const tracked = () => get(new URL(trackingUrl).pathname, { accept: 'application/json' });
  await until(async () => (await tracked()).status === 'completed', 'the link to say so');
});

test("a resolution needs an operator's key", async () => {
  const key = (await system.cli(['keys', 'add', '--owner', 'acme'])).stdout.trim();
  await until(async () => (await resolve('x', { outcome: 'lost' })).status === 401, 'keys to be required');
  isProblem(await resolve('x', { outcome: 'lost' }, { authorization: `Bearer ${key}` }), 403);
});

test.run();
