import assert from 'node:assert/strict';
import { test } from 'uvu';
import { droneSubject } from '../../../streams/delivery/drone-link.ts';
import {
  DroneAssigned,
  DroneDelayed,
  DroneGrounded,
  DroneRefused,
  DroneRestored,
  PackageCreated,
  PackageDroppedOff,
  PickupCleared,
} from '../../../streams/delivery/index.ts';
import { droneRig } from './drone-rig.ts';
import { at, bookingOf, east, fleetOf, HOUR, MINUTE } from './samples.ts';

const SECOND = 1000;

/** Drones of which the `connected` ones have reported. */
async function fleetWith(drones: string[], connected = drones) {
  const rig = await droneRig(fleetOf(...drones));
  const { simulation } = rig.service;
  const say = (droneId, said = {}) => simulation.request<any>(droneSubject(droneId, 'report'), said);
  for (const droneId of connected) await say(droneId);
  return {
    ...rig,
    say,
    book: (id, changes = {}) => rig.service.given(PackageCreated, bookingOf(id, changes)),
    planOf: (id) => simulation.emitted(DroneAssigned).findLast(({ deliveryId }) => deliveryId === id)!,
    failures: () => simulation.emitted(DroneRefused).map(({ deliveryId, failure }) => [deliveryId, failure.code]),
    health: () => simulation.request<any>('rpc.drone.runtime.status'),
    /** Passes time while the drone stays where it is, and says so. */
    async hover(droneId, position, duration) {
      for (let passed = 0; passed < duration; passed += 10 * SECOND) {
        await simulation.request(droneSubject(droneId, 'position'), position);
        await simulation.advance(10 * SECOND);
      }
    },
  };
}

async function cleared(changes = {}, drones = ['d1']) {
  const rig = await fleetWith(drones);
  await rig.book('1', changes);
  await rig.report('d1', 'ready', 'arrived');
  await rig.service.given(PickupCleared, { deliveryId: '1', assignment: 1 });
  return rig;
}

async function carrying(changes = {}, drones = ['d1']) {
  const rig = await cleared(changes, drones);
  await rig.report('d1', 'pickedUp');
  await rig.service.given(PickupCleared, { deliveryId: '1', assignment: 1 });
  return rig;
}

test('with no parcel at the pad, the delivery fails and the drone comes home and stays in service', async () => {
  const { service, say, report, find } = await cleared();
  const failed = { missionId: '1/1', event: 'pickupFailed', reason: 'the pad is empty' };
  const { action, mission } = await say('d1', failed);
  await say('d1', failed);
  assert.deepEqual([action, mission.waypoints.toDepot], ['return', [east(0.01), east(0)]]);
  await service.simulation.settle();
  service.thenEmitted([DroneRefused, { failure: { code: 'pickup_failed' } }]);
  assert.match(service.simulation.emitted(DroneRefused)[0].failure.message, /the pad is empty/);
  assert.deepEqual([await report('d1', 'returned'), (await find('d1')).status], ['standBy', 'available']);
});

test('from a blocked drop-off the drone brings the package home', async () => {
  const { service, report, find } = await carrying();
  assert.equal(await report('d1', 'pickupFailed'), 'flyToDropOff');
  assert.equal(await report('d1', 'dropOffFailed', 'droppedOff'), 'return');
  assert.equal(await report('d1', 'returned'), 'standBy');
  await service.whenTimePasses(HOUR);
  service.thenEmitted([DroneRefused, { failure: { code: 'dropoff_failed' } }]);
  assert.equal((await find('d1')).status, 'available');
});

test('a drone that aborts on that way home has lost the package', async () => {
  const { service, report, failures } = await carrying();
  await report('d1', 'dropOffFailed', 'aborted');
  assert.deepEqual(failures().flat(), ['1', 'dropoff_failed', '1', 'recovery_needed']);
  assert.equal(service.simulation.emitted(DroneRefused)[1].droneId, 'd1');
});

test('the orders of a drone that is off move within a minute, and it is passed over until it reports', async () => {
  for (const connected of [['d2'], ['d1', 'd2']]) {
    const { service, say, book, planOf, report, find } = await fleetWith(['d1', 'd2'], connected);
    await book('1', { deadline: at(20 * MINUTE) });
    assert.equal(planOf('1').droneId, 'd1');
    await service.whenTimePasses(MINUTE);
    assert.deepEqual([planOf('1').droneId, await report('d2', 'ready')], ['d2', 'flyToPickup']);
    await book('2', { pickupTime: at(2 * HOUR) });
    assert.deepEqual([planOf('2').droneId, (await find('d1')).status], ['d2', 'available']);
    await say('d1');
    await book('3');
    assert.equal(planOf('3').droneId, 'd1');
  }
});

test('its next bookings move with the first', async () => {
  const { service, say, book, planOf } = await fleetWith(['d1', 'd2'], []);
  await book('1');
  await book('2', { pickupTime: at(30 * MINUTE) });
  await service.whenTimePasses(10 * MINUTE);
  assert.deepEqual([planOf('1').droneId, planOf('2').droneId, planOf('1').assignment], ['d1', 'd1', 1]);
  await say('d2');
  await service.whenTimePasses(30 * SECOND);
  assert.equal(planOf('1').droneId, 'd1');
  await service.whenTimePasses(30 * SECOND);
  assert.deepEqual([planOf('1').droneId, planOf('2').droneId], ['d2', 'd2']);
});

test('a mission moves to a drone that has just been heard, before one that may be off too', async () => {
  const { service, say, book, planOf } = await fleetWith(['d1', 'd2', 'd3']);
  await service.whenTimePasses(HOUR);
  await book('1');
  await say('d3');
  await service.whenTimePasses(MINUTE);
  assert.equal(planOf('1').droneId, 'd3');
});

test('failing that, it moves to one that has never reported, which a ground station need not do', async () => {
  const { service, book, planOf } = await fleetWith(['d1', 'd2', 'd3'], ['d1', 'd3']);
  await service.whenTimePasses(HOUR);
  await book('1');
  for (const droneId of ['d3', 'd2', 'd2']) {
    await service.whenTimePasses(50 * SECOND);
    assert.equal(planOf('1').droneId, droneId);
  }
});

test('among drones that are all slow to get ready, a mission stays with the third', async () => {
  const drones = ['d1', 'd2', 'd3', 'd4', 'd5'];
  const { service, say, book, planOf, report } = await fleetWith(drones);
  await book('1');
  for (let passed = 0; passed < 6 * MINUTE; passed += 20 * SECOND) {
    await service.whenTimePasses(20 * SECOND);
    for (const droneId of drones) await say(droneId);
  }
  assert.deepEqual([planOf('1').assignment, await report(planOf('1').droneId, 'ready')], [3, 'flyToPickup']);
});

test('a drone that is not ready is replaced at once, and stays in service', async () => {
  const { say, book, planOf, report, find } = await fleetWith(['d1', 'd2']);
  await book('1');
  assert.equal(await report('d1', 'notReady'), 'standBy');
  await say('d1', { missionId: '1/1', event: 'notReady' });
  await book('2', { pickupTime: at(2 * HOUR) });
  assert.deepEqual([planOf('1').droneId, planOf('2').droneId, (await find('d1')).status], ['d2', 'd2', 'available']);
});

test('the only drone, when not ready, is asked again, and flies when it is', async () => {
  const { service, book, report, find, failures } = await fleetWith(['d1']);
  await book('1');
  assert.equal(await report('d1', 'notReady'), 'standBy');
  await service.whenTimePasses(20 * SECOND);
  assert.equal((await find('d1')).action, 'standBy');
  await service.whenTimePasses(20 * SECOND);
  assert.equal((await find('d1')).action, 'prepare');
  assert.deepEqual([await report('d1', 'notReady'), await report('d1', 'ready')], ['standBy', 'flyToPickup']);
  assert.deepEqual(failures(), []);
});

test('null stands for a missing field, in a position and in a report', async () => {
  const { service, say, hover, find } = await carrying();
  await hover('d1', { ...east(0.015), altitude: null }, 2 * MINUTE);
  const { status, position } = await find('d1');
  assert.deepEqual([status, position], ['flying', { ...east(0.015), time: position?.time }]);
  const orders = await say('d1', { missionId: null, event: null, position: null, reason: null });
  assert.equal(orders.action, 'flyToDropOff');
  service.thenEmitted();
});

test('a drone whose positions are bad is not silent', async () => {
  const { service, find } = await carrying();
  for (let i = 0; i < 4; i++) {
    const sent = service.simulation.request(droneSubject('d1', 'position'), { latitude: null, longitude: 0 });
    await assert.rejects(sent, /position.latitude/);
    await service.whenTimePasses(30 * SECOND);
  }
  assert.equal((await find('d1')).status, 'flying');
});

test('after a radio gap with the package, the drone flies on and is back in service', async () => {
  const { service, report, find, health } = await carrying({}, ['d1', 'd2', 'd3']);
  await service.whenTimePasses(9 * MINUTE);
  assert.match((await health()).attention.join(), /^Drone d1 has gone silent/);
  assert.deepEqual([await report('d1'), await report('d1', 'droppedOff')], ['flyToDropOff', 'return']);
  service.thenEmitted(DroneGrounded, DroneRestored, PackageDroppedOff);
  assert.deepEqual([(await find('d1')).status, (await health()).attention], ['flying', []]);
});

test('the end of a radio gap does not restore a drone that the operator has grounded', async () => {
  const { service, calls, report, find } = await carrying();
  await service.whenTimePasses(2 * MINUTE);
  await service.call(calls.ground, { droneId: 'd1', reason: 'rust' });
  await report('d1', 'droppedOff');
  assert.equal((await find('d1')).groundedBecause, 'rust');
});

test('a drone that is heard after it was given up is told the way home, and its drop-off counts', async () => {
  const { service, say, report, find, held } = await carrying();
  await service.whenTimePasses(11 * MINUTE);
  service.thenEmitted(DroneGrounded, [DroneRefused, { failure: { code: 'recovery_needed' } }]);
  assert.deepEqual(await held('d1'), []);
  const { action, mission } = await say('d1', { missionId: '1/1', event: 'droppedOff', position: east(0.02) });
  assert.deepEqual([action, mission.waypoints.toDepot], ['return', [east(0.02), east(0)]]);
  assert.deepEqual([await report('d1', 'returned'), (await find('d1')).status], ['standBy', 'grounded']);
  service.thenEmitted(PackageDroppedOff);
});

test('so is one that was given up while it waited, and only sends its position', async () => {
  const { service, book, report, hover, find } = await fleetWith(['d1']);
  await book('1');
  await report('d1', 'ready', 'arrived');
  await service.whenTimePasses(2 * MINUTE);
  await hover('d1', east(0.011), SECOND);
  const { status, action, mission } = await find('d1');
  assert.deepEqual([status, action, mission?.waypoints.toDepot[0]], ['grounded', 'return', east(0.011)]);
});

test('a booking that fell due while the system was off for 60 hours is not flown, however far it had come', async () => {
  for (const [pickupTime, before, after] of [
    [at(2 * HOUR), [], ['ready']],
    [null, [], ['ready']],
    [null, ['ready'], ['arrived']],
  ] as any) {
    const { service, book, report, restart, failures } = await fleetWith(['d1']);
    await book('1', { pickupTime });
    await report('d1', ...before);
    service.simulation.stop('drone');
    await service.whenTimePasses(60 * HOUR);
    await restart();
    await report('d1', ...after);
    await service.when(PickupCleared, { deliveryId: '1', assignment: 1 });
    await service.whenTimePasses(20 * SECOND);
    assert.deepEqual(failures(), [['1', 'not_flown']]);
    assert.match(await report('d1'), /standBy|return/);
  }
});

test('a late flight is announced before its deadline, and the job behind it gets a true ETA and is flown', async () => {
  const { service, book, hover, planOf, report, failures } = await carrying({ deadline: at(5 * MINUTE) });
  const { simulation } = service;
  await book('2', { deadline: at(15 * MINUTE) });
  await hover('d1', east(0.01), 3 * MINUTE);
  assert.deepEqual(simulation.emitted(DroneDelayed), []);
  await hover('d1', east(0.01), 90 * SECOND);
  assert.ok(simulation.emitted(DroneDelayed)[0].deliveryETA > at(5 * MINUTE));
  await hover('d1', east(0.01), 15 * MINUTE);
  assert.ok(Date.parse(planOf('2').pickupETA) > simulation.now);
  await report('d1', 'droppedOff', 'returned');
  await hover('d1', east(0), 9 * MINUTE);
  assert.equal(await report('d1', 'ready'), 'flyToPickup');
  assert.deepEqual(failures(), []);
  assert.equal(simulation.emitted(DroneDelayed).filter(({ deliveryId }) => deliveryId === '1').length, 1);
});

test('with most drones grounded, the status, the events and the gauges say so', async () => {
  const { service, calls, health } = await fleetWith(['d1', 'd2', 'd3', 'd4']);
  const ground = (droneId) => service.call(calls.ground, { droneId, reason: 'rust' });
  for (const droneId of ['d1', 'd2', 'd2']) await ground(droneId);
  assert.deepEqual((await health()).attention, []);
  await ground('d3');
  const { attention, gauges } = await health();
  assert.match(attention[0], /^Most drones are grounded: 3 of 4\./);
  assert.deepEqual(
    gauges.map(({ name, value }) => `${name} ${value}`),
    ['drones 4', 'grounded_drones 3', 'passed_over_drones 0'],
  );
  await service.call(calls.restore, { droneId: 'd1' });
  service.thenEmitted(
    DroneGrounded,
    DroneGrounded,
    [DroneGrounded, { droneId: 'd3', reason: 'rust', grounded: 3, drones: 4 }],
    [DroneRestored, { droneId: 'd1', grounded: 2 }],
  );
  assert.deepEqual((await health()).attention, []);
});

test.run();
