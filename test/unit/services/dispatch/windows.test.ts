import assert from 'node:assert/strict';
import { test } from 'uvu';
import {
  DeliveryCancelled,
  DroneAssigned,
  DroneDeparted,
  DroneRefused,
  PackageCreated,
  RescheduleRequested,
} from '../../../../streams/delivery/index.ts';
import { DAY_SHAPES, knownDay } from '../../../support/known-day.ts';
import { droneRig } from '../drone-rig.ts';
import { at, bookingOf, cancelled, DAY, east, fleetOf, HOUR, MINUTE, START } from '../samples.ts';

const between = (id: string, from: number, until?: number, changes = {}) =>
  bookingOf(id, { pickupTime: at(from), deadline: until === undefined ? null : at(until), ...changes });
const urgent = (id: string, from: number, changes = {}) => between(id, from, from + 2 * MINUTE, changes);
const weighing = (weight: number) => ({ packageInfo: { ...bookingOf('').packageInfo, weight } });

/** The heavy drone, d2, is a little faster. */
function mixedFleet() {
  const fleet = fleetOf('d1', 'd2');
  fleet.models.push({ ...fleet.models[0], id: 'heavy', maxWeightKg: 10, speedKmh: 61 });
  fleet.drones[1].model = 'heavy';
  return fleet;
}

test('a booking slides to make room for an urgent one, and its owner is told once', async () => {
  const { service, held } = await droneRig(fleetOf('d1'));
  await service.given(PackageCreated, between('easy', HOUR, 3 * HOUR));
  await service.when(PackageCreated, urgent('urgent', HOUR));
  service.thenEmitted(
    [DroneAssigned, { deliveryId: 'easy', assignment: 2, revision: 0 }],
    [DroneAssigned, { deliveryId: 'urgent', pickupETA: at(HOUR) }],
  );
  assert.deepEqual(await held('d1'), ['urgent', 'easy']);
});

test('a booking is brought forward into time that a cancel has freed, if that makes room', async () => {
  const { service, held } = await droneRig(fleetOf('d1'));
  await service.given(PackageCreated, urgent('gone', HOUR));
  await service.given(PackageCreated, between('easy', HOUR, HOUR + 12 * MINUTE));
  await service.given(DeliveryCancelled, cancelled(bookingOf('gone')));
  await service.when(PackageCreated, urgent('urgent', HOUR + 10 * MINUTE));
  service.thenEmitted([DroneAssigned, { deliveryId: 'easy', pickupETA: at(HOUR) }], DroneAssigned);
  assert.deepEqual(await held('d1'), ['easy', 'urgent']);
});

test('a booking moves to another drone to free the only one that can carry a load', async () => {
  const { service } = await droneRig(mixedFleet());
  await service.given(PackageCreated, urgent('gone', HOUR));
  await service.given(PackageCreated, urgent('light', HOUR));
  await service.given(DeliveryCancelled, cancelled(bookingOf('gone')));
  await service.when(PackageCreated, urgent('heavy', HOUR, weighing(8)));
  service.thenEmitted(
    [DroneAssigned, { deliveryId: 'light', droneId: 'd1', pickupETA: at(HOUR) }],
    [DroneAssigned, { deliveryId: 'heavy', droneId: 'd2' }],
  );
});

test('a small parcel leaves the only heavy drone free, although that is a little faster', async () => {
  const { service } = await droneRig(mixedFleet());
  await service.when(PackageCreated, bookingOf('small', weighing(0.5)));
  await service.when(PackageCreated, bookingOf('heavy', { ...weighing(8), deadline: at(5 * MINUTE) }));
  service.thenEmitted([DroneAssigned, { droneId: 'd1' }], [DroneAssigned, { droneId: 'd2' }]);
});

test('a booking with no deadline slides an hour past its first ETA and no more, across restarts', async () => {
  const { service, restart, held } = await droneRig(fleetOf('d1'));
  await service.given(PackageCreated, between('patient', HOUR));
  for (let i = 0; i < 6; i++) {
    await service.given(PackageCreated, urgent(`${i}`, HOUR + i * 9.5 * MINUTE));
    await restart();
  }
  await service.when(PackageCreated, urgent('one too many', HOUR + 57 * MINUTE));
  service.thenEmitted([DroneRefused, { deliveryId: 'one too many', failure: { code: 'deadline_unreachable' } }]);
  assert.deepEqual(await held('d1'), ['0', '1', '2', '3', '4', '5', 'patient']);
});

test('a mission that has been offered is not moved for a newer booking', async () => {
  const { service } = await droneRig(fleetOf('d1'));
  await service.given(PackageCreated, bookingOf('due'));
  await service.when(PackageCreated, bookingOf('urgent', { deadline: at(5 * MINUTE) }));
  service.thenEmitted([DroneRefused, { deliveryId: 'urgent' }]);
});

test('a reschedule may make room too', async () => {
  const { service, held } = await droneRig(fleetOf('d1'));
  await service.given(PackageCreated, between('easy', HOUR));
  await service.given(PackageCreated, between('changed', DAY));
  const changes = [{ revision: 1, pickupTime: at(HOUR), deadline: at(HOUR + 2 * MINUTE) }];
  await service.when(RescheduleRequested, { ...between('changed', DAY), changes });
  service.thenEmitted([DroneAssigned, { deliveryId: 'easy' }], [DroneAssigned, { revision: 1, pickupETA: at(HOUR) }]);
  assert.deepEqual(await held('d1'), ['changed', 'easy']);
});

test('a flight that still fits a change is kept, and one that does not is called back', async () => {
  const { service, report } = await droneRig(fleetOf('d1', 'd2'));
  const booking = bookingOf('1', { deadline: at(HOUR) });
  await service.given(PackageCreated, booking);
  await report('d1', 'ready');
  await service.when(RescheduleRequested, { ...booking, changes: [{ revision: 1, deadline: at(DAY) }] });
  service.thenEmitted(DroneDeparted, [DroneAssigned, { droneId: 'd1', assignment: 1, revision: 1, deadline: at(DAY) }]);
  assert.equal(await report('d1'), 'flyToPickup');
  await service.when(RescheduleRequested, { ...booking, changes: [{ revision: 2, dropOffLocation: east(0.03) }] });
  service.thenEmitted([DroneAssigned, { droneId: 'd2', assignment: 2, revision: 2 }]);
  assert.equal(await report('d1'), 'return');
});

test('a day that one schedule can serve is served whole, in any order of booking', async () => {
  const { fleet, orders } = knownDay(1, Object.values(DAY_SHAPES)[2], START + 8 * HOUR);
  const { service } = await droneRig(fleet);
  for (const { booking } of orders) await service.when(PackageCreated, booking);
  assert.deepEqual(service.simulation.emitted(DroneRefused), []);
  assert.equal(service.db.all('SELECT id FROM slots').length, orders.length);
});

test.run();
