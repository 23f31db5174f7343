import assert from 'node:assert/strict';
import { test } from 'uvu';
import { fleetFile } from '../../../../internal/drones/services/drone/fleet/fleet.ts';
import {
  DeliveryCancelled,
  DroneAssigned,
  DroneAwaited,
  DroneGrounded,
  DroneRefused,
  DroneRestored,
  PackageCreated,
  PackageDroppedOff,
  PickupCleared,
  RescheduleRequested,
} from '../../../../streams/delivery/index.ts';
import { droneRig } from '../drone-rig.ts';
import { at, bookingOf, cancelled, DAY, east, fleetOf, HOUR, MINUTE } from '../samples.ts';

const ahead = (id: string, time: number, slack?: number, changes = {}) =>
  bookingOf(id, { pickupTime: at(time), deadline: slack === undefined ? null : at(time + slack), ...changes });
const idsIn = (list: { deliveryId: string }[]) => list.map(({ deliveryId }) => deliveryId);

async function rigOf(...drones: string[]) {
  const rig = await droneRig(fleetOf(...drones));
  const { service, calls } = rig;
  return {
    ...rig,
    ground: (droneId: string) => service.call(calls.ground, { droneId, reason: 'wind' }),
    restore: (droneId: string) => service.call(calls.restore, { droneId }),
    close: (closure: object) => service.call(calls.addClosure, closure as any),
    replace: (fleet: object, dryRun = false) => service.call(calls.replaceFleet, { fleet, dryRun } as any),
    droneIds: async () => (await service.call(calls.list, { offset: 0, limit: 10 })).map(({ id }) => id),
  };
}

test('bookings outlast a short grounding and a restart, and get their places back', async () => {
  const { service, ground, restore, restart, held } = await rigOf('d1');
  await service.given(PackageCreated, ahead('today', 5 * HOUR, HOUR));
  await service.given(PackageCreated, ahead('next week', 7 * DAY));
  const { waiting, failed } = await ground('d1');
  assert.deepEqual([idsIn(waiting), failed, await held('d1')], [['today', 'next week'], [], []]);
  await restart();
  await restore('d1');
  const back = (time: number) => [DroneAssigned, { pickupETA: at(time) }] as const;
  service.thenEmitted(DroneGrounded, DroneAwaited, DroneAwaited, DroneRestored, back(5 * HOUR), back(7 * DAY));
  assert.deepEqual(await held('d1'), ['today', 'next week']);
});

for (const [what, slack, patience] of [
  ['its deadline', 2 * HOUR, 2 * HOUR - 2 * MINUTE],
  ['an hour past its ETA', undefined, HOUR - MINUTE],
] as const) {
  test(`a booking waits for a grounded drone until it can no longer keep ${what}`, async () => {
    const { service, ground } = await rigOf('d1');
    await service.given(PackageCreated, ahead('1', HOUR, slack));
    await ground('d1');
    await service.whenTimePasses(HOUR + patience - MINUTE);
    service.thenEmitted(DroneGrounded, DroneAwaited);
    await service.whenTimePasses(MINUTE);
    service.thenEmitted([DroneRefused, { failure: { code: 'no_capacity' } }]);
  });
}

test('a booking that waits after its drone was called back has a new assignment, which voids any clearance', async () => {
  const { service, ground, restore, report } = await rigOf('d1');
  await service.given(PackageCreated, bookingOf('1'));
  await report('d1', 'ready', 'arrived');
  await ground('d1');
  await report('d1', 'returned');
  await restore('d1');
  const numbersOf = (type) => service.simulation.emitted(type).map(({ assignment }: any) => assignment);
  assert.deepEqual([numbersOf(DroneAssigned), numbersOf(DroneAwaited)], [[1, 3], [2]]);
});

test('a waiting booking takes a slot that a cancel frees, and can itself be cancelled or given more time', async () => {
  const { service, ground, held } = await rigOf('d1', 'd2');
  const [first, second] = [ahead('1', HOUR, 2 * MINUTE), ahead('2', HOUR, 2 * MINUTE)];
  for (const booking of [first, second]) await service.given(PackageCreated, booking);
  await ground('d1');
  await service.when(DeliveryCancelled, cancelled(second));
  await service.whenTimePasses(1000);
  service.thenEmitted(DroneGrounded, DroneAwaited, [DroneAssigned, { deliveryId: '1', droneId: 'd2' }]);
  await ground('d2');
  await service.when(RescheduleRequested, { ...first, changes: [{ revision: 1, deadline: at(DAY) }] });
  await service.whenTimePasses(5 * HOUR);
  // The change is answered at once, and the longer wait is announced after it.
  const changed = [DroneAwaited, { revision: 1, deadline: at(DAY) }];
  service.thenEmitted(DroneGrounded, DroneAwaited, changed, changed);
  await service.when(DeliveryCancelled, cancelled(first));
  assert.deepEqual(service.db.all('SELECT delivery_id FROM waiting UNION ALL SELECT key FROM runtime_timers'), []);
  assert.deepEqual(await held('d2'), []);
});

test('a closure moves only what it overlaps, and keeps new bookings out until it is removed', async () => {
  const { service, calls, close, restart } = await rigOf('d1');
  for (const hour of [1, 2, 4]) await service.given(PackageCreated, ahead(`${hour}`, hour * HOUR));
  await service.given(PackageCreated, ahead('urgent', 2.5 * HOUR, 5 * MINUTE));
  const closure = { depotId: 'HOME', from: at(1.5 * HOUR), until: at(3.5 * HOUR), reason: 'storm' };
  const { id, moved, failed } = await close(closure);
  assert.deepEqual([idsIn(moved), idsIn(failed)], [['2'], ['urgent']]);
  assert.equal((await close(closure)).id, id);
  await restart();
  assert.deepEqual(await service.call(calls.closures, {}), [{ ...closure, id, depotId: 'home' }]);
  service.thenEmitted(DroneAssigned, DroneRefused);
  await service.when(PackageCreated, ahead('during', 3 * HOUR, 5 * MINUTE));
  await service.call(calls.removeClosure, { id });
  await service.when(PackageCreated, ahead('after', 3 * HOUR, 5 * MINUTE));
  service.thenEmitted(DroneRefused, [DroneAssigned, { pickupETA: at(3 * HOUR) }]);
  await assert.rejects(service.call(calls.removeClosure, { id }), { code: 'not_found' });
});

test('a closure that makes no sense is refused', async () => {
  const { close } = await rigOf('d1');
  const until = at(HOUR);
  await assert.rejects(close({ until }), /either droneId or depotId/);
  await assert.rejects(close({ droneId: 'd1', depotId: 'home', until }), /either droneId or depotId/);
  await assert.rejects(close({ droneId: 'd1', from: until, until }), /later than from/);
  await assert.rejects(close({ droneId: 'd1', until: at(-1) }), /already passed/);
  await assert.rejects(close({ droneId: 'd9', until }), { code: 'not_found' });
  await assert.rejects(close({ depotId: 'away', until }), { code: 'not_found' });
});

test('a restart undoes a change made while running only if the fleet file has been edited since', async () => {
  const { replace, restart, droneIds } = await rigOf('d1');
  await replace(fleetOf('live'));
  await restart(fleetOf('d1'));
  await restart();
  await restart(fleetOf('d1'));
  assert.deepEqual(await droneIds(), ['live']);
  await restart(fleetOf('edited'));
  assert.deepEqual(await droneIds(), ['edited']);
});

test('a drone that is removed in the air finishes its flight, across a restart, and then is gone', async () => {
  const { service, replace, restart, report, find, droneIds } = await rigOf('d1');
  await service.given(PackageCreated, bookingOf('flying'));
  await service.given(PackageCreated, ahead('next', HOUR));
  await report('d1', 'ready', 'arrived');
  assert.deepEqual(idsIn((await replace(fleetOf('d2'))).moved), ['next']);
  await restart();
  assert.deepEqual([await droneIds(), (await find('d1')).status], [['d2'], 'flying']);
  await service.given(PickupCleared, { deliveryId: 'flying', assignment: 1 });
  assert.equal(await report('d1', 'pickedUp', 'droppedOff', 'returned'), 'standBy');
  assert.deepEqual(idsIn(service.simulation.emitted(PackageDroppedOff)), ['flying']);
  await service.whenTimePasses(6 * MINUTE);
  await assert.rejects(find('d1'), { code: 'not_found' });
  await restart();
  await assert.rejects(find('d1'), { code: 'not_found' });
});

test('bookings keep the coordinates of a place that is renamed, and new ones must use its new name', async () => {
  const { service, replace, restart } = await rigOf('d1');
  const booking = ahead('1', HOUR, undefined, { dropOffLocation: 'Mill' });
  await service.given(PackageCreated, booking);
  const renamed = { ...fleetOf('d1'), places: [{ name: 'Old Mill', ...east(0.03) }] };
  assert.deepEqual(await replace(renamed), { moved: [], waiting: [], failed: [] });
  await replace({ ...renamed, places: [] });
  await restart();
  await service.when(RescheduleRequested, { ...booking, changes: [{ revision: 1, pickupTime: at(2 * HOUR) }] });
  await service.when(PackageCreated, { ...booking, deliveryId: '2' });
  service.thenEmitted([DroneAssigned, { distanceKm: 2.226 }], [DroneRefused, { failure: { code: 'unknown_place' } }]);
});

test('a slower model slides its bookings in their order, and new hours move only those outside them', async () => {
  const { service, replace, held } = await rigOf('d1');
  for (const id of ['a', 'b', 'c']) await service.given(PackageCreated, ahead(id, HOUR));
  const fleet = fleetOf('d1');
  fleet.models[0].speedKmh = 50;
  assert.deepEqual(idsIn((await replace(fleet)).moved), ['a', 'b', 'c']);
  assert.deepEqual(await held('d1'), ['a', 'b', 'c']);
  const depots = [{ ...fleet.depots[0], hours: '00:00-01:20, 02:00-03:00' }];
  assert.deepEqual(idsIn((await replace(fleetFile.parse({ ...fleet, depots, timeZone: 'UTC' }))).moved), ['c']);
});

test.run();
