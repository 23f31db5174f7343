import assert from 'node:assert/strict';
import { test } from 'uvu';
import { loadJob } from '../../../internal/drones/services/drone/records.ts';
import { defineService, on } from '../../../internal/runtime/index.ts';
import {
  DeliveryApproved,
  DeliveryCancelled,
  DeliveryFailed,
  DeliveryVetoed,
  DroneAssigned,
  DroneRefused,
  PackageCreated,
  RescheduleRefused,
  RescheduleRequested,
} from '../../../streams/delivery/index.ts';
import { droneRig } from './drone-rig.ts';
import { at, bookingOf, cancelled, DAY, east, failed, fleetOf, HOUR, MINUTE } from './samples.ts';

const later = (deliveryId: string, changes = {}) => bookingOf(deliveryId, { pickupTime: at(HOUR), ...changes });
const booking = later('1');
const changing = (...changes: object[]) => ({
  ...booking,
  changes: changes.map((change, i) => ({ revision: i + 1, ...change })),
});

test('a booking gets one slot, and its slot is used again once it is released', async () => {
  const { service, held } = await droneRig(fleetOf('d1'));
  await service.when(PackageCreated, booking);
  await service.when(PackageCreated, booking);
  service.thenEmitted([DroneAssigned, { droneId: 'd1', pickupETA: at(HOUR), distanceKm: 1.113, assignment: 1 }]);
  await service.given(PackageCreated, later('2'));
  await service.given(DeliveryCancelled, cancelled(booking));
  await service.when(PackageCreated, later('3'));
  service.thenEmitted([DroneAssigned, { pickupETA: at(HOUR) }]);
  assert.deepEqual(await held('d1'), ['3', '2']);
});

test('a booking for next week does not block one for today', async () => {
  const { service } = await droneRig(fleetOf('d1'));
  await service.given(PackageCreated, later('2', { pickupTime: at(7 * DAY) }));
  await service.when(PackageCreated, booking);
  service.thenEmitted([DroneAssigned, { pickupETA: at(HOUR) }]);
});

const packageOf = (changes: object) => ({ packageInfo: { ...booking.packageInfo, ...changes } });

for (const [code, why, changes] of [
  ['unknown_place', 'pickup', { pickupLocation: 'Atlantis' }],
  ['unknown_place', 'drop-off', { dropOffLocation: 'Atlantis' }],
  ['too_heavy', 'weight', packageOf({ weight: 2.01 })],
  ['too_heavy', 'size', packageOf({ size: 'Large' })],
  ['out_of_range', 'way back', { dropOffLocation: east(0.14) }],
  ['deadline_unreachable', 'flight time', { deadline: at(HOUR + MINUTE) }],
] as const) {
  test(`a booking is refused as ${code} for its ${why}`, async () => {
    const { service, held } = await droneRig(fleetOf('d1'));
    await service.when(PackageCreated, later('1', changes));
    service.thenEmitted([DroneRefused, { failure: { code } }]);
    assert.deepEqual(await held('d1'), []);
  });
}

test('a booking is refused as no_capacity when no drone is free within a day', async () => {
  const fleet = fleetOf('d1');
  fleet.models[0]!.turnaroundMinutes = 24 * 60;
  const { service } = await droneRig(fleet);
  await service.given(PackageCreated, booking);
  await service.when(PackageCreated, later('2'));
  service.thenEmitted([DroneRefused, { failure: { code: 'no_capacity' } }]);
});

test('a failure that overtakes the booking turns it away', async () => {
  const { service, held } = await droneRig(fleetOf('d1'));
  await service.given(DeliveryFailed, failed(booking));
  await service.when(PackageCreated, booking);
  service.thenEmitted();
  assert.deepEqual(await held('d1'), []);
});

test('a reschedule may overlap its own old slot', async () => {
  const { service, held } = await droneRig(fleetOf('d1'));
  await service.given(PackageCreated, booking);
  await service.when(RescheduleRequested, changing({ pickupTime: at(HOUR + MINUTE) }));
  service.thenEmitted([DroneAssigned, { pickupETA: at(HOUR + MINUTE), assignment: 2, revision: 1 }]);
  assert.deepEqual(await held('d1'), ['1']);
});

test('a reschedule that cannot be met leaves the booking as it was, and is answered once', async () => {
  const { service, find } = await droneRig(fleetOf('d1'));
  await service.given(PackageCreated, booking);
  const before = await find('d1');
  await service.when(RescheduleRequested, changing({ pickupLocation: 'Atlantis' }));
  assert.deepEqual(await find('d1'), before);
  await service.when(RescheduleRequested, changing({ pickupLocation: 'Atlantis' }, { dropOffLocation: 'mill' }));
  service.thenEmitted(
    [RescheduleRefused, { revision: 1, failure: { code: 'unknown_place' } }],
    [DroneAssigned, { revision: 2, pickupLocation: booking.pickupLocation, dropOffLocation: 'mill' }],
  );
});

test('a reschedule that overtakes the booking can be what makes it possible', async () => {
  const { service } = await droneRig(fleetOf('d1'));
  await service.given(RescheduleRequested, changing({ pickupLocation: 'Mill' }));
  await service.when(PackageCreated, { ...booking, pickupLocation: 'Atlantis' });
  service.thenEmitted([DroneAssigned, { pickupLocation: 'Mill', assignment: 1, revision: 1 }]);
});

test('reschedules that each carry only themselves, and overtake the booking, are decided in order', async () => {
  const { service } = await droneRig(fleetOf('d1'));
  await service.given(RescheduleRequested, { ...booking, changes: [{ revision: 3, pickupLocation: 'Atlantis' }] });
  await service.given(RescheduleRequested, { ...booking, changes: [{ revision: 1, pickupLocation: 'Mill' }] });
  await service.when(PackageCreated, booking);
  service.thenEmitted([DroneAssigned, { revision: 1 }], [RescheduleRefused, { revision: 3, pickupLocation: 'Mill' }]);
});

test('a reschedule that arrives after a later one, which did not carry it, is refused once', async () => {
  const { service } = await droneRig(fleetOf('d1'));
  const only = (revision: number) => ({ ...booking, changes: [{ revision, pickupTime: at(revision * HOUR) }] });
  await service.given(PackageCreated, booking);
  await service.given(RescheduleRequested, only(10));
  for (const revision of [2, 2, 10]) await service.when(RescheduleRequested, only(revision));
  service.thenEmitted([RescheduleRefused, { revision: 2, pickupTime: at(10 * HOUR), failure: { code: 'too_late' } }]);
  await service.given(DeliveryCancelled, cancelled(booking));
  for (const revision of [1, 1, 2, 10]) await service.when(RescheduleRequested, only(revision));
  service.thenEmitted([RescheduleRefused, { revision: 1 }]);
});

test('a job stored with only its highest answered revision counts the earlier ones as answered', () => {
  const db = { get: () => ({ job: '{"state":"over","answered":2}' }) };
  assert.deepEqual(loadJob(db as any, '1'), { state: 'over', answered: [1, 2] });
});

test('the end of a delivery refuses the reschedules that wait, and those that follow', async () => {
  const { service } = await droneRig(fleetOf('d1'));
  await service.given(RescheduleRequested, changing({ deadline: null }));
  await service.when(DeliveryFailed, failed(booking));
  service.thenEmitted([RescheduleRefused, { revision: 1, failure: { code: 'too_late' } }]);
  await service.when(RescheduleRequested, changing({ deadline: null }, { deadline: null }));
  service.thenEmitted([RescheduleRefused, { revision: 2, failure: { code: 'too_late' } }]);
});

for (const isBookedFirst of [true, false]) {
  test(`a vetoed change is refused once and never applied, ${isBookedFirst ? 'after' : 'before'} the booking`, async () => {
    const { service } = await droneRig(fleetOf('d1'));
    const failure = { code: 'not_covered', message: 'The Mill is not insured.' };
    const judge = on(RescheduleRequested, { emits: [DeliveryApproved, DeliveryVetoed] }, (request, { emit }) =>
      request.changes.at(-1)?.dropOffLocation
        ? emit(DeliveryVetoed, { ...request, failure })
        : emit(DeliveryApproved, request),
    );
    await service.simulation.restart(
      defineService({ name: 'insurer', gates: [RescheduleRequested], handlers: [judge] }),
    );
    if (isBookedFirst) await service.when(PackageCreated, booking);
    await service.when(RescheduleRequested, changing({ dropOffLocation: 'Mill' }), { subject: '1' });
    await service.when(RescheduleRequested, changing({ dropOffLocation: 'Mill' }, { pickupTime: at(DAY) }), {
      subject: '1',
    });
    await service.when(PackageCreated, booking);
    const refused = service.simulation.emitted(RescheduleRefused).map((one) => [one.revision, one.failure]);
    const { revision, pickupETA, dropOffLocation } = service.simulation.emitted(DroneAssigned).at(-1)!;
    assert.deepEqual([refused, revision, pickupETA, dropOffLocation], [[[1, failure]], 2, at(DAY), east(0.02)]);
  });
}

test('a restart keeps the calendars, the groundings and the fleet', async () => {
  const { service, calls, restart, find } = await droneRig(fleetOf('d1', 'd2'));
  await service.call(calls.ground, { droneId: 'd2', reason: 'rust' });
  await service.given(PackageCreated, booking);
  const before = [await find('d1'), await find('d2')];
  await restart();
  assert.deepEqual([await find('d1'), await find('d2')], before);
  service.thenEmitted();
});

test('bookings leave a drone that is removed from the fleet file, or fail with the last', async () => {
  const { service, restart } = await droneRig(fleetOf('d1'));
  await service.given(PackageCreated, booking);
  await restart(fleetOf('d2'));
  service.thenEmitted([DroneAssigned, { droneId: 'd2', assignment: 2, pickupETA: at(HOUR) }]);
  await restart(fleetOf());
  await service.whenTimePasses(DAY);
  service.thenEmitted([DroneRefused, { failure: { code: 'no_capacity' } }]);
});

test('an edit of a model or a place replans only the bookings that it touches', async () => {
  const fleet = fleetOf('d1');
  const { service, restart } = await droneRig(fleet);
  await service.given(PackageCreated, later('1', packageOf({ weight: 2 })));
  await service.given(PackageCreated, later('2', { pickupTime: at(DAY), dropOffLocation: 'Mill' }));
  const moved = { ...fleet, places: [{ name: 'Mill', ...east(0.05) }] };
  await restart(moved);
  service.thenEmitted([DroneAssigned, { deliveryId: '2', distanceKm: 4.453 }]);
  await restart({ ...moved, models: [{ ...fleet.models[0]!, maxWeightKg: 1 }] });
  service.thenEmitted([DroneRefused, { deliveryId: '1', failure: { code: 'too_heavy' } }]);
});

test.run();
