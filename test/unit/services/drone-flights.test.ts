import assert from 'node:assert/strict';
import { test } from 'uvu';
import { droneService } from '../../../internal/drones/services/drone/service.ts';
import { testService } from '../../../internal/testing/index.ts';
import { droneSubject } from '../../../streams/delivery/drone-link.ts';
import {
  DeliveryCancelled,
  DroneArrived,
  DroneAssigned,
  DroneDeparted,
  DroneGrounded,
  DroneRefused,
  PackageCreated,
  PackageDroppedOff,
  PackagePickedUp,
  PickupCleared,
  RescheduleRefused,
  RescheduleRequested,
} from '../../../streams/delivery/index.ts';
import { droneRig } from './drone-rig.ts';
import { at, bookingOf, cancelled, DAY, east, fleetOf, HOUR, MINUTE } from './samples.ts';

const booking = bookingOf('1');
const clearance = { deliveryId: '1', assignment: 1 };

/** The booking's mission is due on d1, whose drone has come as far as these reports. */
async function underWay(...events: ('ready' | 'arrived')[]) {
  const rig = await droneRig(fleetOf('d1', 'd2'));
  await rig.service.given(PackageCreated, booking);
  if (events.length > 0) await rig.report('d1', ...events);
  rig.service.thenEmitted(...events.map((event) => (event === 'ready' ? DroneDeparted : DroneArrived)));
  return rig;
}

async function carrying() {
  const rig = await underWay('ready', 'arrived');
  await rig.service.given(PickupCleared, clearance);
  await rig.report('d1', 'pickedUp');
  rig.service.thenEmitted(PackagePickedUp);
  return rig;
}

test('a drone picks up only once it is cleared for its own assignment', async () => {
  const { service, report } = await underWay('ready', 'arrived');
  await service.when(PickupCleared, { ...clearance, assignment: 2 });
  assert.equal(await report('d1', 'ready', 'arrived', 'pickedUp'), 'wait');
  service.thenEmitted();
  await service.when(PickupCleared, clearance);
  assert.equal(await report('d1'), 'pickUp');
});

test('a flight ends with the drone home and its calendar empty', async () => {
  const { service, report } = await carrying();
  assert.equal(await report('d1', 'droppedOff', 'returned'), 'standBy');
  await service.whenTimePasses(5 * MINUTE);
  service.thenEmitted(PackageDroppedOff);
  assert.deepEqual(service.db.all('SELECT id FROM slots UNION ALL SELECT key FROM runtime_timers'), []);
});

test('a cancelled drone in the air keeps its slot until it is back', async () => {
  const { service, report, held } = await underWay('ready');
  await service.when(DeliveryCancelled, cancelled(booking));
  assert.deepEqual([await report('d1', 'arrived'), await held('d1')], ['return', ['1']]);
  assert.deepEqual([await report('d1', 'returned'), await held('d1')], ['standBy', []]);
  service.thenEmitted();
});

test('a reschedule recalls a drone that is on its way or waits at the pickup, until it is cleared', async () => {
  const change = { ...booking, changes: [{ revision: 1, pickupTime: at(HOUR) }] };
  for (const { service, report } of [await underWay('ready'), await underWay('ready', 'arrived')]) {
    await service.when(RescheduleRequested, change);
    service.thenEmitted([DroneAssigned, { pickupETA: at(HOUR), assignment: 2 }]);
    await service.when(PickupCleared, clearance);
    assert.equal(await report('d1', 'pickedUp'), 'return');
    service.thenEmitted();
  }
  const cleared = await underWay('ready', 'arrived');
  await cleared.service.given(PickupCleared, clearance);
  await cleared.service.when(RescheduleRequested, change);
  cleared.service.thenEmitted([RescheduleRefused, { failure: { code: 'too_late' } }]);
});

test('a drone that goes silent before the pickup is grounded and replaced', async () => {
  const { service, find } = await underWay('ready');
  await service.whenTimePasses(MINUTE - 1000);
  service.thenEmitted();
  await service.whenTimePasses(12_000);
  service.thenEmitted(DroneGrounded, [DroneAssigned, { droneId: 'd2', assignment: 2 }]);
  assert.equal((await find('d1')).groundedBecause, 'it has gone silent');
});

test('a drone that first connects long after its mission was offered is watched from then on', async () => {
  const { service, report } = await underWay();
  await service.whenTimePasses(10 * MINUTE);
  await report('d1', 'ready');
  await service.whenTimePasses(71_000);
  service.thenEmitted(DroneDeparted, DroneGrounded, [DroneAssigned, { droneId: 'd2' }]);
});

test('silence counts only from when the service is listening again', async () => {
  const { service, restart } = await underWay('ready');
  await service.whenTimePasses(55_000);
  await restart();
  await service.whenTimePasses(55_000);
  service.thenEmitted();
});

test('an abort with the package aboard calls for a person', async () => {
  const { service, report, held } = await carrying();
  await report('d1', 'aborted');
  service.thenEmitted(DroneGrounded, [DroneRefused, { failure: { code: 'recovery_needed' } }]);
  assert.deepEqual(await held('d1'), []);
});

test('a drone that the operator grounds still delivers what it carries', async () => {
  const { service, calls, report } = await carrying();
  await service.call(calls.ground, { droneId: 'd1', reason: 'rust' });
  await report('d1', 'droppedOff');
  service.thenEmitted(DroneGrounded, PackageDroppedOff);
});

test('a fleet that has never connected fails its bookings, and is not grounded', async () => {
  const { service, find } = await underWay();
  await service.whenTimePasses(DAY);
  service.thenEmitted([DroneRefused, { failure: { code: 'not_flown' } }]);
  assert.equal((await find('d1')).status, 'available');
});

test('a drone that waits in vain for its clearance comes home blameless', async () => {
  const { service, report, find } = await underWay('ready', 'arrived');
  for (let minutes = 0; (await report('d1')) === 'wait' && minutes < 60; minutes += 0.5) {
    await service.whenTimePasses(MINUTE / 2);
  }
  service.thenEmitted([DroneAssigned, { assignment: 2 }]);
  assert.equal((await find('d1')).groundedBecause, undefined);
});

test('a booking is reassigned after three faults and no more, and after any number of groundings', async () => {
  const { service, calls, report } = await droneRig(fleetOf(...Array.from({ length: 10 }, (_, i) => `d${i}`)));
  const droneId = () => service.simulation.emitted(DroneAssigned).at(-1)!.droneId;
  await service.given(PackageCreated, bookingOf('1', { pickupTime: at(HOUR) }));
  for (let i = 0; i < 5; i++) await service.call(calls.ground, { droneId: droneId(), reason: 'rust' });
  for (let i = 0; i < 4; i++) await report(droneId(), 'aborted');
  const moves = Array(8).fill([DroneGrounded, DroneAssigned]).flat();
  service.thenEmitted(...moves, DroneGrounded, [DroneRefused, { failure: { code: 'drone_lost' } }]);
});

test('a drone that is behind its calendar is passed over for one that is free', async () => {
  const { service, restart } = await underWay();
  await service.whenTimePasses(12 * MINUTE);
  await service.when(PackageCreated, bookingOf('2'));
  service.thenEmitted([DroneAssigned, { droneId: 'd2' }]);
  await service.given(DeliveryCancelled, cancelled(bookingOf('2')));
  await restart();
  await service.when(PackageCreated, bookingOf('3'));
  service.thenEmitted([DroneAssigned, { droneId: 'd2' }]);
});

test('the only drone, when late, is offered from its expected return, and at once when it has caught up', async () => {
  const { service, report } = await droneRig(fleetOf('d1'));
  async function pickupInMinutes(id: string, changes = {}) {
    await service.given(PackageCreated, bookingOf(id, changes));
    const plan = service.simulation.emitted(DroneAssigned).find(({ deliveryId }) => deliveryId === id)!;
    await service.given(DeliveryCancelled, cancelled(bookingOf(id)));
    return Math.floor((Date.parse(plan.pickupETA) - Date.parse(at(0))) / MINUTE);
  }
  await service.given(PackageCreated, booking);
  await service.whenTimePasses(12 * MINUTE);
  await report('d1', 'ready');
  assert.equal(await pickupInMinutes('flying'), 22);
  assert.equal(await pickupInMinutes('far', { pickupTime: at(DAY) }), 24 * 60);
  await service.given(DeliveryCancelled, cancelled(booking));
  await report('d1', 'returned');
  assert.equal(await pickupInMinutes('turning around'), 18);
  await service.whenTimePasses(5 * MINUTE);
  assert.equal(await pickupInMinutes('ready'), 18);
});

test('a second start in one process takes positions and calendars from the store, and none from memory', async () => {
  const declared = droneService({ fleet: fleetOf('d1'), droneSilence: MINUTE });
  const service = await testService(declared);
  await service.given(PackageCreated, bookingOf('1', { pickupTime: at(60 * MINUTE) }));
  await service.simulation.request(droneSubject('d1', 'position'), east(0.005));
  const shown = async () => {
    const { position, reservations } = await service.call(declared.calls.find, { droneId: 'd1', after: 0, limit: 9 });
    return [position?.longitude, reservations.length];
  };
  assert.deepEqual(await shown(), [0.005, 1]);
  await service.simulation.restart(declared);
  assert.deepEqual(await shown(), [undefined, 1]);
});

test.run();
