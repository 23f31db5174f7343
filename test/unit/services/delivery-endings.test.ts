import assert from 'node:assert/strict';
import { test } from 'uvu';
import { resolveDelivery } from '../../../internal/drones/services/delivery/lost-packages.ts';
import { findDelivery } from '../../../internal/drones/services/delivery/sagas.ts';
import { deliveryService } from '../../../internal/drones/services/delivery/service.ts';
import { testService } from '../../../internal/testing/index.ts';
import {
  CancelRequested,
  DeliveryCancelled,
  DeliveryCompleted,
  DeliveryDelayed,
  DeliveryFailed,
  DeliveryRequested,
  DeliveryRescheduled,
  DeliveryResolved,
  DroneArrived,
  DroneAssigned,
  DroneDelayed,
  DroneDeparted,
  DroneRefused,
  PackageDroppedOff,
  PackageLost,
  PackagePickedUp,
} from '../../../streams/delivery/index.ts';
import { at, bookingOf, east, HOUR, MINUTE, planOf } from './samples.ts';

const delivery = deliveryService({ bookingTimeout: 15 * MINUTE, confirmationTimeout: HOUR });
const booking = bookingOf('1', { deadline: at(10 * MINUTE) });
const plan = planOf(booking);
const position = { ...east(0.015), time: at(MINUTE) };
const behind = { ...plan, deliveryETA: at(12 * MINUTE) };
const refusal = (code, more = {}) => ({ ...booking, failure: { code, message: 'No.' }, ...more });

const find = async (service) => (await service.call(findDelivery, { deliveryId: '1' })).delivery;
const resolve = (service, outcome, note?) =>
  service.call(resolveDelivery, { deliveryId: '1', resolution: { outcome, note } });
const planIn = (shown) => ['droneId', 'position', 'pickupETA', 'deliveryETA'].filter((field) => field in shown);

async function healthOf(service) {
  const { attention, gauges } = await service.simulation.request('rpc.delivery.runtime.status');
  return { attention, lost: gauges[0].value };
}

async function carrying(flight = plan) {
  const service = await testService(delivery);
  await service.given(DroneArrived, flight);
  await service.given(PackagePickedUp, { ...flight, position });
  return service;
}

async function lost() {
  const service = await carrying();
  await service.given(DroneRefused, refusal('recovery_needed'));
  return service;
}

test('metadata that a service on the way has dropped is still in the outcome, whichever event comes first', async () => {
  const metadata = { order: 7 };
  const steps = [
    [DeliveryRequested, { ...booking, metadata }],
    [DroneAssigned, plan],
  ] as const;
  for (const order of [steps, steps.toReversed()]) {
    const service = await testService(delivery);
    for (const [event, data] of order) await service.given(event, data);
    await service.given(DroneAssigned, { ...plan, assignment: 2 });
    await service.when(PackageDroppedOff, { ...plan, assignment: 2 });
    service.thenEmitted([DeliveryCompleted, { metadata, pickedUpAt: plan.pickupETA }]);
  }
});

test('a flight that will miss its deadline is announced once, with a true ETA, and ends late', async () => {
  const service = await carrying();
  await service.when(DroneDelayed, behind);
  await service.when(DroneDelayed, { ...behind, deliveryETA: at(13 * MINUTE) });
  service.thenEmitted([DeliveryDelayed, { status: 'headedToDropoff', deliveryETA: at(12 * MINUTE) }]);
  assert.equal((await find(service)).late, undefined);
  await service.when(PackageDroppedOff, behind);
  service.thenEmitted([DeliveryCompleted, { late: true }]);
});

test('one that catches up is not late', async () => {
  const service = await carrying();
  await service.given(DroneDelayed, behind);
  await service.given(PackageDroppedOff, { ...plan, deliveryETA: booking.deadline! });
  const { status, late } = await find(service);
  assert.deepEqual([status, late], ['completed', undefined]);
});

test('a booking that is pushed past its deadline is delayed, once for each deadline', async () => {
  const service = await testService(delivery);
  await service.given(DroneAssigned, plan);
  await service.when(DroneAssigned, { ...behind, assignment: 2 });
  await service.when(DroneAssigned, { ...behind, assignment: 3 });
  service.thenEmitted(DeliveryRescheduled, [DeliveryDelayed, { status: 'scheduled' }], DeliveryRescheduled);
  await service.when(DroneAssigned, { ...behind, assignment: 4, revision: 1, deadline: at(11 * MINUTE) });
  service.thenEmitted(DeliveryRescheduled, DeliveryDelayed);
});

test('a change that the flight still fits keeps the status and the clearance', async () => {
  const service = await testService(delivery);
  const extended = { ...plan, revision: 1, deadline: at(HOUR) };
  await service.given(DroneDeparted, plan);
  await service.given(DroneArrived, plan);
  await service.when(DroneAssigned, extended);
  await service.when(DroneArrived, extended);
  service.thenEmitted([
    DeliveryRescheduled,
    { status: 'headedToPickup', deadline: at(HOUR), lastChange: { status: 'applied' } },
  ]);
  assert.ok((await service.call(findDelivery, { deliveryId: '1' }))?.cleared);
});

test('a cancelled or failed delivery shows no drone and no ETAs', async () => {
  for (const [event, data, outcome] of [
    [CancelRequested, { ...booking, revision: 1 }, DeliveryCancelled],
    [DroneRefused, refusal('pickup_failed', { position }), DeliveryFailed],
  ] as const) {
    const service = await testService(delivery);
    await service.given(DroneDeparted, { ...plan, position });
    await service.when(event, data);
    assert.deepEqual([...service.simulation.emitted(outcome), await find(service)].map(planIn), [[], []]);
  }
});

test('a lost package keeps its drone and position, and needs attention until it is resolved', async () => {
  const service = await carrying();
  await service.when(DroneRefused, refusal('recovery_needed'));
  service.thenEmitted(DeliveryFailed, [PackageLost, { packageLost: true, droneId: 'd1', position }]);
  assert.deepEqual(planIn(await find(service)), ['droneId', 'position']);
  const health = await healthOf(service);
  assert.equal(health.lost, 1);
  assert.match(health.attention[0], /delivery 1 is lost with drone d1.*deliveries\/1\/resolution/);

  const resolved = await resolve(service, 'returned', 'In the park');
  assert.deepEqual(await resolve(service, 'returned', 'Again'), resolved);
  await assert.rejects(resolve(service, 'delivered'), /already resolved as returned/);
  service.thenEmitted([
    DeliveryResolved,
    { status: 'failed', resolution: { outcome: 'returned', note: 'In the park' } },
  ]);
  assert.deepEqual(await healthOf(service), { attention: [], lost: 0 });
});

test('a package that was given up may still turn up', async () => {
  const service = await lost();
  await resolve(service, 'lost');
  assert.equal((await resolve(service, 'recovered')).resolution.outcome, 'recovered');
  service.thenEmitted(DeliveryResolved, DeliveryResolved);
});

test('a drop-off that is reported after the loss resolves it, and the delivery stays failed', async () => {
  const service = await lost();
  await service.when(PackageDroppedOff, plan);
  service.thenEmitted([DeliveryResolved, { status: 'failed', resolution: { outcome: 'delivered' } }]);
  assert.equal((await healthOf(service)).lost, 0);
});

test('a package on its way back is lost only if its drone is', async () => {
  const service = await carrying();
  await service.given(DroneRefused, refusal('dropoff_failed'));
  assert.deepEqual(await healthOf(service), { attention: [], lost: 0 });
  await service.when(DroneRefused, refusal('recovery_needed', { droneId: 'd1', position }));
  service.thenEmitted([PackageLost, { failure: { code: 'dropoff_failed' }, droneId: 'd1', position }]);
  assert.deepEqual([planIn(await find(service)), (await healthOf(service)).lost], [['droneId', 'position'], 1]);
});

test('only a delivery that failed after its pickup can be resolved', async () => {
  const service = await testService(delivery);
  await assert.rejects(resolve(service, 'lost'), /no such delivery/);
  await service.given(DroneArrived, plan);
  await assert.rejects(resolve(service, 'lost'), /this one is scheduled/);
  await service.given(DroneRefused, refusal('pickup_failed'));
  await assert.rejects(resolve(service, 'lost'), /never picked up/);
});

test.run();
