import assert from 'node:assert/strict';
import { test } from 'uvu';
import { findDelivery } from '../../../../internal/drones/services/delivery/sagas.ts';
import { deliveryService } from '../../../../internal/drones/services/delivery/service.ts';
import { fleetFile } from '../../../../internal/drones/services/drone/fleet/fleet.ts';
import { testService } from '../../../../internal/testing/index.ts';
import {
  DeliveryRescheduled,
  DroneAssigned,
  DroneAwaited,
  DroneRefused,
  PackageCreated,
  PickupCleared,
  RescheduleRequested,
} from '../../../../streams/delivery/index.ts';
import { droneRig } from '../drone-rig.ts';
import { at, bookingOf, east, fleetOf, HOUR, MINUTE, planOf, START } from '../samples.ts';

async function rigOf(fleet) {
  const rig = await droneRig(fleet);
  const { service, calls } = rig;
  return {
    ...rig,
    book: (id: string, changes = {}) => service.given(PackageCreated, bookingOf(id, changes)),
    ground: (droneId: string) => service.call(calls.ground, { droneId, reason: 'wind' }),
    restore: (droneId: string) => service.call(calls.restore, { droneId }),
    planOf: (id: string) => service.simulation.emitted(DroneAssigned).findLast(({ deliveryId }) => deliveryId === id)!,
    failures: () =>
      service.simulation.emitted(DroneRefused).map(({ deliveryId, failure }) => [deliveryId, failure.code]),
  };
}

/** The drone `night` flies only from 20:00 on. */
const withNightDrone = (...drones: string[]) =>
  fleetFile.parse({
    ...fleetOf(),
    timeZone: 'UTC',
    depots: [
      { id: 'home', ...east(0) },
      { id: 'late', ...east(0.001), hours: '20:00-23:00' },
    ],
    drones: [...fleetOf(...drones).drones, { id: 'night', model: 'light', depot: 'late' }],
  });

test('a booking with no deadline leaves its hour only once the wait for its grounded drone has run out', async () => {
  const { service, book, ground, restore, planOf } = await rigOf(withNightDrone('d1'));
  await book('1', { pickupTime: at(5 * HOUR) });
  await ground('d1');
  await restore('d1');
  assert.equal(planOf('1').pickupETA, at(5 * HOUR));
  await ground('d1');
  await service.whenTimePasses(6 * HOUR);
  assert.equal(planOf('1').droneId, 'night');
});

test('one notReady from an idle drone does not cost a booking its hour', async () => {
  const { book, report, planOf } = await rigOf(withNightDrone('d1'));
  await book('1', { pickupTime: at(30 * MINUTE) });
  await report('d1', 'notReady');
  assert.equal(planOf('1').pickupETA, at(30 * MINUTE));
});

test('a mission that is due keeps its hour on a drone never heard, before it leaves it for one that is on', async () => {
  const { book, report, planOf } = await rigOf(withNightDrone('d1', 'd2'));
  await report('night');
  await book('1');
  await report('d1', 'notReady');
  assert.equal(planOf('1').droneId, 'd2');
});

test('bookings behind a flight that an outage of 60 hours interrupts fail as not flown', async () => {
  const { service, book, report, restart, failures } = await rigOf(fleetOf('d1'));
  await book('flying');
  await book('deadline', { pickupTime: at(2 * HOUR), deadline: at(3 * HOUR) });
  await book('none', { pickupTime: at(4 * HOUR) });
  await report('d1', 'ready', 'arrived');
  await service.given(PickupCleared, { deliveryId: 'flying', assignment: 1 });
  await report('d1', 'pickedUp', 'droppedOff');
  service.simulation.stop('drone');
  await service.whenTimePasses(60 * HOUR);
  await restart();
  await report('d1', 'returned');
  await service.whenTimePasses(6 * MINUTE);
  assert.deepEqual(failures(), [
    ['deadline', 'not_flown'],
    ['none', 'not_flown'],
  ]);
});

test('a waiting booking takes the slot that a reschedule frees', async () => {
  const { service, book, ground, planOf } = await rigOf(fleetOf('d1', 'd2'));
  const window = { pickupTime: at(5 * HOUR), deadline: at(5 * HOUR + 4 * MINUTE) };
  for (const id of ['1', '2']) await book(id, window);
  await ground('d1');
  const changes = [{ revision: 1, pickupTime: at(20 * HOUR), deadline: null }];
  await service.given(RescheduleRequested, { ...bookingOf('2', window), changes });
  await service.whenTimePasses(1000);
  assert.equal(planOf('1').droneId, 'd2');
});

test('a restore places one batch of the bookings that wait, and the timer the rest', async () => {
  const { service, book, ground, restore, held } = await rigOf(fleetOf('d1', 'd2'));
  await ground('d2');
  for (let n = 1; n <= 50; n++) await book(`${n}`, { pickupTime: at(n * HOUR) });
  await ground('d1');
  assert.equal((await restore('d2')).moved.length, 20);
  await service.whenTimePasses(1000);
  assert.equal((await held('d2')).length, 50);
});

test('an expedited light parcel leaves the heavy drone free, if that gains only seconds', async () => {
  const fleet = fleetOf('d1');
  fleet.models.push({ ...fleet.models[0], id: 'heavy', maxWeightKg: 10, speedKmh: 61 });
  fleet.drones.push({ id: 'h', model: 'heavy', depot: 'home' });
  const { book, planOf } = await rigOf(fleet);
  await book('1', { expedited: true });
  assert.equal(planOf('1').droneId, 'd1');
});

test('a refusal names a time that can be booked, or the groundings or the closure that are its cause', async () => {
  const { service, calls, book, ground, planOf } = await rigOf(withNightDrone());
  const message = () => service.simulation.emitted(DroneRefused).at(-1)!.failure.message;
  await book('early', { deadline: at(HOUR) });
  const [, deadline] = /free to drop off at (\S+)\. /.exec(message())!;
  await book('as told', { deadline });
  assert.equal(planOf('as told').deliveryETA, deadline);
  await service.call(calls.addClosure, { depotId: 'late', until: at(21 * HOUR), dryRun: false });
  assert.match(message(), /^The operator has closed its depot until/);
  await ground('night');
  const quote = await service.call(calls.quote, { booking: bookingOf('grounded'), now: START });
  assert.match('failure' in quote ? quote.failure.message : '', /is grounded/);
});

test('a delivery that waits shows no drone and no ETAs, and its owner hears only of a plan that differs', async () => {
  const service = await testService(() => deliveryService({ bookingTimeout: MINUTE, confirmationTimeout: HOUR }));
  const booking = bookingOf('1');
  const shown = async () => {
    const { status, droneId, deliveryETA, waitingUntil } = (await service.call(findDelivery, { deliveryId: '1' }))!
      .delivery;
    return [status, droneId, deliveryETA, waitingUntil];
  };
  const wait = (assignment: number) =>
    service.when(DroneAwaited, { ...booking, assignment, revision: 0, until: at(HOUR) });
  await service.given(DroneAssigned, planOf(booking));
  await wait(2);
  await service.whenTimePasses(10 * MINUTE);
  assert.deepEqual(await shown(), ['pending', undefined, undefined, at(HOUR)]);
  await service.when(DroneAssigned, planOf(booking, { assignment: 3 }));
  await wait(2);
  assert.deepEqual(await shown(), ['scheduled', 'd1', at(2 * MINUTE), undefined]);
  await wait(4);
  await service.when(DroneAssigned, planOf(booking, { assignment: 5, droneId: 'd2' }));
  service.thenEmitted([DeliveryRescheduled, { droneId: 'd2' }]);
});

test('a new booking waits while every drone is grounded, and is placed when one is restored', async () => {
  const { service, book, ground, restore, planOf, failures } = await rigOf(fleetOf('d1', 'd2'));
  for (const droneId of ['d1', 'd2']) await ground(droneId);
  await book('1', { pickupTime: at(HOUR) });
  await book('urgent', { deadline: at(20 * MINUTE) });
  await book('hopeless', { deadline: at(1000) });
  await book('unhurried');
  assert.deepEqual(
    service.simulation.emitted(DroneAwaited).map(({ deliveryId }) => deliveryId),
    ['1', 'urgent', 'unhurried'],
  );
  await service.whenTimePasses(30 * MINUTE);
  await restore('d2');
  assert.deepEqual([planOf('1').droneId, planOf('1').pickupETA, planOf('unhurried').droneId], ['d2', at(HOUR), 'd2']);
  assert.deepEqual(failures(), [
    ['hopeless', 'deadline_unreachable'],
    ['urgent', 'no_capacity'],
  ]);
});

test('a new booking with no deadline fails if no drone is restored within its hour', async () => {
  const { service, book, ground, failures } = await rigOf(fleetOf('d1'));
  await ground('d1');
  await book('1');
  await service.whenTimePasses(59 * MINUTE);
  assert.deepEqual(failures(), []);
  await service.whenTimePasses(2 * MINUTE);
  assert.deepEqual(failures(), [['1', 'no_capacity']]);
});

test.run();
