import { deepEqual, equal, match, ok } from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'uvu';
import { until } from '../../support/wait.ts';
import { playDrone, scatteredFleet, scenariosOn } from './drone.ts';
import { isProblem, sharedSystem } from './support.ts';

const system = await sharedSystem({ fleet: scatteredFleet(11), env: { QUADRILLE_LOG_LEVEL: 'debug' } });
const { http, get, reaches } = system;
const scenario = scenariosOn(system);

const BLOB = 'c2lnbmVkIGZvcg==';
const PICTURE = { confirmationRequired: 'Picture' };
const confirm = (id, changes = {}) =>
  http('POST', `/api/deliveries/${id}/confirmations`, {
    confirmationType: 'picture',
    confirmationBlob: BLOB,
    ...changes,
  });

scenario('a drone is told of its mission, and the delivery follows its reports', async ({ book, droneIds, north }) => {
  const heard: any[] = [];
  for (const droneId of droneIds) {
    system.connection.subscribe(`drone.${droneId}.orders`, { callback: (_, message) => heard.push(message.json()) });
  }
  await system.connection.flush();
  const id = await book();
  const { droneId, action, mission } = await until(() => heard[0], 'orders');
  deepEqual([action, mission.deliveryId, mission.pickup, mission.dropOff], ['prepare', id, north(0.01), north(0.03)]);

  const ordersSoFar = heard.length;
  system.publish('drone.rollcall', '');
  equal((await until(() => heard[ordersSoFar], 'the answer to a roll call')).mission.id, mission.id);

  const drone = playDrone(system, droneId);
  await drone.flyUntil('flyToDropOff');
  const { deliveryETA } = await reaches(id, 'headedToDropoff');
  equal((await drone.report('pickedUp')).action, 'flyToDropOff');
  equal((await drone.report('droppedOff', { missionId: 'an earlier one' })).action, 'flyToDropOff');

  drone.position = north(0.0299);
  const near = await until(async () => {
    const delivery = await get(`/api/deliveries/${id}`);
    return delivery.position.latitude === drone.position.latitude && delivery;
  }, 'the new position');
  ok(near.deliveryETA < deliveryETA);

  await drone.report('droppedOff');
  await reaches(id, 'completed');
  const types = await system.typesOf(id);
  equal(types.filter((type) => type === 'delivery.drone.pickedup').length, 1);
  const manager = await system.connection.jetstreamManager();
  for (const { config } of await manager.streams.list().next()) ok(!config.subjects.join().includes('drone.'));
});

scenario('a delivery that needs a confirmation waits for it after the drop-off', async ({ fly }) => {
  const { id } = await fly('return', PICTURE);
  await reaches(id, 'awaitingConfirmation');
  isProblem(await confirm(id, { confirmationType: 'Voice' }), 400, /requires Picture/);
  isProblem(await confirm(id, { confirmationBlob: 'x'.repeat(7_000_000) }), 413, /confirmationBlob.*5242880/);
  equal((await confirm(id)).status, 202);

  const confirmationHash = createHash('sha256').update(BLOB).digest('hex');
  const { confirmation } = await reaches(id, 'completed');
  deepEqual(confirmation, { confirmationType: 'Picture', confirmationHash });
  equal((await confirm(id)).status, 202);
  isProblem(await confirm(id, { confirmationBlob: 'another' }), 409);
  deepEqual((await get(`/api/deliveries/${id}/confirmations`)).items, [{ ...confirmation, confirmationBlob: BLOB }]);
  const told = JSON.stringify(await get(`/api/deliveries/${id}/events`)) + system.running.printed.stderr;
  ok(told.includes(confirmationHash) && !told.includes(BLOB));
});

scenario('a confirmation that comes first waits for the drop-off', async ({ fly }) => {
  const { id, drone } = await fly('flyToDropOff', PICTURE);
  equal((await confirm(id)).status, 202);
  const { items } = await get(`/api/deliveries/${id}/events`);
  const ids = items.filter(({ type }) => type === 'delivery.confirmation.received').map((event) => event.id);
  await until(async () => (await system.ask('rpc.delivery.runtime.handled', { ids })).length === 1, 'it to be heard');
  await reaches(id, 'headedToDropoff');
  await drone.report('droppedOff');
  equal((await reaches(id, 'completed')).confirmation.confirmationType, 'Picture');
});

scenario('a confirmation that nothing waits for is refused', async ({ book }) => {
  isProblem(await confirm(await book()), 409, /requires no confirmation/);
  const id = await book(PICTURE);
  await system.cancel(id);
  await reaches(id, 'cancelled');
  isProblem(await confirm(id), 409, /already cancelled/);
});

scenario('a drone that aborts before pickup is grounded, and another delivers', async ({ fly }) => {
  const { id, drone, spare } = await fly('flyToPickup');
  equal((await drone.report('aborted', { reason: 'low battery' })).action, 'standBy');
  const { status, groundedBecause, reservations } = await get(`/api/drones/${drone.id}`);
  deepEqual([status, reservations], ['grounded', []]);
  match(groundedBecause, /low battery/);
  await playDrone(system, spare).flyUntil('return');
  equal((await reaches(id, 'completed')).droneId, spare);
});

scenario('when the last drone aborts, the delivery waits for one to be restored', async ({ fly, held }) => {
  const { id, drone, spare } = await fly('prepare');
  await drone.report('aborted');
  const second = playDrone(system, spare);
  await second.flyUntil('prepare');
  await second.report('aborted');
  deepEqual(await held(id), []);
  await http('POST', `/api/drones/${drone.id}/restore`);
  await drone.flyUntil('return');
  equal((await reaches(id, 'completed')).droneId, drone.id);
});

scenario('a delivery moves to another drone three times, and no more', async ({ book, held }) => {
  const id = await book();
  for (let assignment = 1; assignment <= 4; assignment++) {
    const { droneId } = await until(async () => {
      const { items } = await get(`/api/deliveries/${id}/events`);
      return items.find(({ data }) => data.assignment === assignment)?.data;
    }, `assignment ${assignment}`);
    await system.ask(`drone.${droneId}.report`, { event: 'aborted' });
    await http('POST', `/api/drones/${droneId}/restore`);
  }
  equal((await reaches(id, 'failed')).failure.code, 'drone_lost');
  deepEqual(await held(id), []);
});

scenario('an abort after pickup calls for a person, and says where to look', async ({ fly, held, north }) => {
  const { id, drone } = await fly('flyToDropOff');
  drone.position = north(0.02);
  await drone.report('aborted', { reason: 'bird strike' });
  const { failure, position } = await reaches(id, 'failed');
  deepEqual([failure.code, position.latitude], ['recovery_needed', north(0.02).latitude]);
  match(failure.message, /bird strike/);
  deepEqual(await held(id), []);
});

test('a report that makes no sense is answered with the reason', async () => {
  equal((await system.ask('drone.nobody.report', {})).error.code, 'not_found');
  equal((await system.ask('drone.s10-0.report', { event: 'exploded' })).error.field, 'event');
});

test.run();
