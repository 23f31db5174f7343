import { deepEqual, equal, match } from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'uvu';
import { request } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { playDrone, scatteredFleet, scenariosOn } from './drone.ts';
import { isProblem, sharedSystem } from './support.ts';

const SILENCE = 3000;
const system = await sharedSystem({
  fleet: scatteredFleet(6),
  env: { QUADRILLE_DRONE_SILENCE: `${SILENCE}ms`, QUADRILLE_CONFIRMATION_TIMEOUT: '300ms' },
});
const { get, reaches } = system;
const scenario = scenariosOn(system);

const VOICE = { confirmationRequired: 'Voice' };
const confirm = (id) =>
  system.http('POST', `/api/deliveries/${id}/confirmations`, { confirmationType: 'Voice', confirmationBlob: 'yes' });
const statusOf = async (droneId) => (await get(`/api/drones/${droneId}`)).status;
const missionIsDue = (droneId) =>
  until(async () => (await get(`/api/drones/${droneId}`)).action === 'prepare', 'the mission to fall due');

/** Makes a drone go silent and waits until it is lost. By then, any other that was going to be lost has been. */
async function lose(drone) {
  drone.goSilent();
  await until(async () => (await statusOf(drone.id)) === 'grounded', `${drone.id} to be grounded`);
}

scenario('a drone that connects for its first mission and goes silent before pickup is replaced', async (scene) => {
  const { id, droneId } = await reaches(await scene.book(), 'scheduled');
  await missionIsDue(droneId);
  const [drone, spare] = [playDrone(system, droneId), scene.droneIds.find((other) => other !== droneId)!];
  await drone.flyUntil('flyToPickup');
  await lose(drone);
  match((await get(`/api/drones/${drone.id}`)).groundedBecause, /silent/);
  await playDrone(system, spare).flyUntil('return');
  equal((await reaches(id, 'completed')).droneId, spare);
});

scenario('one that goes silent after pickup flies on, and completes its delivery', async ({ fly }) => {
  const { id, drone } = await fly('flyToDropOff');
  await lose(drone);
  equal((await drone.report()).action, 'flyToDropOff');
  await drone.report('droppedOff');
  await reaches(id, 'completed');
});

scenario('a drone that has never connected is not grounded', async ({ book, fly }) => {
  const { id, droneId } = await reaches(await book(), 'scheduled');
  await missionIsDue(droneId);
  await lose((await fly('flyToDropOff')).drone);
  deepEqual([await statusOf(droneId), (await reaches(id, 'scheduled')).droneId], ['available', droneId]);
});

scenario('a drop-off that is not confirmed in time fails', async ({ fly }) => {
  const { id } = await fly('return', VOICE);
  equal((await reaches(id, 'failed')).failure.code, 'not_confirmed');
  isProblem(await confirm(id), 409);
});

scenario('an early confirmation outlasts that deadline', async ({ fly }) => {
  const { id, drone } = await fly('flyToDropOff', VOICE);
  await confirm(id);
  await until(async () => {
    const { timers } = await system.ask('rpc.delivery.runtime.history', { key: id });
    return timers.some(({ due }) => due > Date.now() + 1000);
  }, 'the deadline to pass and be put off');
  await drone.report('droppedOff');
  await reaches(id, 'completed');
});

test('a broker outage longer than the silence grounds nobody', async () => {
  const id = await system.book(request({ pickupLocation: '15.01,20', dropOffLocation: '15.03,20' }));
  const drone = playDrone(system, (await reaches(id, 'scheduled')).droneId);
  await drone.flyUntil('flyToDropOff');
  await system.broker.kill();
  // The length of the outage is the point of this test.
  await sleep(SILENCE * 1.2);
  await system.broker.start();
  await until(() => system.connection.rtt().then(() => true), 'the drone to reconnect');
  await until(async () => (await drone.report('droppedOff')).action === 'return', 'the report to get through');
  await reaches(id, 'completed');
  equal(await statusOf(drone.id), 'flying');
});

test.run();
