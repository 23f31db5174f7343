import { deepEqual, equal, notEqual, ok } from 'node:assert/strict';
import { test } from 'uvu';
import { hoursAhead } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { playDrone, scatteredFleet, scenariosOn } from './drone.ts';
import { isProblem, sharedSystem } from './support.ts';

const system = await sharedSystem({ fleet: scatteredFleet(30) });
const { get, reaches, cancel, reschedule, answered } = system;
const scenario = scenariosOn(system);

const freed = (held, id) => until(async () => (await held(id)).length === 0, 'the slot to be free');

scenario('a cancel right after the 202 leaves nothing held', async ({ book, held }) => {
  const id = await book();
  const { status, body } = await cancel(id);
  deepEqual([status, body.lastChange], [202, { type: 'cancel', revision: 1, status: 'pending' }]);
  equal((await reaches(id, 'cancelled')).lastChange.status, 'applied');
  await freed(held, id);
  equal((await cancel(id)).status, 202);
  isProblem(await reschedule(id, { deadline: null }), 409, /already cancelled/);
});

scenario('a cancelled slot goes to the next booking', async ({ book, held }) => {
  const wanted = { pickupTime: hoursAhead(48) };
  const bookOne = async () => reaches(await book(wanted), 'scheduled');
  const [first, second, third] = [await bookOne(), await bookOne(), await bookOne()];
  deepEqual([first.pickupETA, second.pickupETA], [wanted.pickupTime, wanted.pickupTime]);
  ok(third.pickupETA > wanted.pickupTime);
  await cancel(second.id);
  await freed(held, second.id);
  const { droneId, pickupETA } = await bookOne();
  deepEqual([droneId, pickupETA], [second.droneId, wanted.pickupTime]);
});

scenario('a cancel before take-off stands the drone down', async ({ fly, held }) => {
  const { id, drone } = await fly('prepare');
  await cancel(id);
  await drone.awaitOrder('standBy');
  equal((await drone.report('ready')).action, 'standBy');
  deepEqual(await held(id), []);
  await reaches(id, 'cancelled');
});

scenario('a cancel in the air calls the drone back, and it keeps its slot until it lands', async ({ fly, held }) => {
  const { id, drone } = await fly('flyToPickup');
  await reaches(id, 'headedToPickup');
  equal((await cancel(id)).status, 202);
  await drone.awaitOrder('return');
  equal((await drone.report('arrived')).action, 'return');
  equal((await held(id)).length, 1);
  equal((await drone.report('returned')).action, 'standBy');
  deepEqual(await held(id), []);
  await reaches(id, 'cancelled');
});

for (let round = 0; round < 8; round++) {
  scenario(`a cancel that races the pickup has one winner everywhere (${round})`, async ({ fly }) => {
    const { id, drone } = await fly('flyToPickup');
    const moves = [() => cancel(id), () => drone.report('arrived')];
    await Promise.all((round % 2 ? moves : moves.reverse()).map((move) => move()));
    const action = await until(async () => /pickUp|return/.exec((await drone.report()).action)?.[0], 'a decision');
    const { status, lastChange } = await until(async () => {
      const delivery = await get(`/api/deliveries/${id}`);
      return delivery.lastChange?.status !== 'pending' && delivery;
    }, 'an answer');
    equal(status === 'cancelled', action === 'return');
    equal(lastChange?.status === 'applied', action === 'return');
    equal((await system.typesOf(id)).includes('delivery.pickup.cleared'), action === 'pickUp');
  });
}

scenario('once the drone is cleared, it is too late at every stage', async ({ fly }) => {
  const { id, drone } = await fly('wait');
  const tooLate = async () => {
    for (const answer of [await cancel(id), await reschedule(id, { deadline: null })])
      isProblem(answer, 409, /too late/);
  };
  await drone.awaitOrder('pickUp');
  await tooLate();
  for (const [event, status] of Object.entries({ pickedUp: 'headedToDropoff', droppedOff: 'completed' })) {
    await drone.report(event);
    await reaches(id, status);
    await tooLate();
  }
});

scenario('a cancel that got past the gateway too late is refused on the delivery', async ({ fly }) => {
  const { id } = await fly('flyToDropOff');
  system.publish('delivery.cancel.requested', { ...(await reaches(id, 'headedToDropoff')), revision: 1 });
  const { status, lastChange } = await answered(id);
  deepEqual([status, lastChange.status, lastChange.code], ['headedToDropoff', 'refused', 'too_late']);
});

scenario('a reschedule moves the booking and its slot', async ({ book, held, north }) => {
  const id = await book({ pickupTime: hoursAhead(2), deadline: hoursAhead(3) });
  await reaches(id, 'scheduled');
  const changes = { pickupTime: hoursAhead(30), deadline: null, dropOffLocation: north(0.05) };
  equal((await reschedule(id, changes)).status, 202);
  const { pickupETA, deadline, dropOffLocation, lastChange } = await answered(id);
  deepEqual({ pickupTime: pickupETA, deadline, dropOffLocation }, changes);
  deepEqual(lastChange, { type: 'reschedule', revision: 1, status: 'applied' });
  const [slot, ...others] = await held(id);
  ok(slot.from < pickupETA && pickupETA < slot.to && others.length === 0);
  equal((await system.typesOf(id)).at(-1), 'delivery.rescheduled');
});

scenario('one that cannot be met says why, and leaves all as it was', async ({ book, held, north }) => {
  const id = await book({ pickupTime: hoursAhead(2) });
  const [before, slots] = [await reaches(id, 'scheduled'), await held(id)];
  const refused = {
    out_of_range: { dropOffLocation: north(0.5) },
    unknown_place: { pickupLocation: 'Atlantis' },
    deadline_unreachable: { deadline: hoursAhead(1) },
  };
  for (const [code, changes] of Object.entries(refused)) {
    await reschedule(id, changes);
    const { lastChange, ...after } = await answered(id);
    deepEqual([lastChange.status, lastChange.code], ['refused', code]);
    deepEqual([after, await held(id)], [before, slots]);
  }
  isProblem(await reschedule(id, {}), 400, /at least one/);
  await reschedule(id, { pickupTime: hoursAhead(4) });
  const { lastChange, dropOffLocation, deadline } = await answered(id);
  deepEqual([lastChange.status, dropOffLocation, deadline], ['applied', before.dropOffLocation, null]);
});

scenario('a reschedule in the air sends the drone home, and another flies the new plan', async ({ fly, north }) => {
  const { id, drone, spare } = await fly('flyToPickup');
  await reschedule(id, { pickupLocation: north(0.02) });
  await drone.awaitOrder('return');
  equal((await answered(id)).droneId, spare);
  const second = playDrone(system, spare);
  await second.flyUntil('return');
  deepEqual(second.mission.pickup, north(0.02));
  await reaches(id, 'completed');
});

scenario("grounding moves a drone's bookings, and restoring brings it back", async ({ book, droneIds, held }) => {
  const later = { pickupTime: hoursAhead(9) };
  const act = (droneId, action, body?) => system.http('POST', `/api/drones/${droneId}/${action}`, body);
  const { id, droneId } = await reaches(await book(later), 'scheduled');
  const { body } = await act(droneId, 'ground', { reason: 'cracked rotor' });
  deepEqual([body.status, body.groundedBecause, body.reservationCount], ['grounded', 'cracked rotor', 0]);
  await until(async () => notEqual((await reaches(id, 'scheduled')).droneId, droneId) ?? true, 'another drone');

  await act(
    droneIds.find((other) => other !== droneId),
    'ground',
  );
  const waiting = await reaches(id, 'pending');
  deepEqual(
    [waiting.droneId, waiting.deliveryETA, waiting.waitingUntil > later.pickupTime],
    [undefined, undefined, true],
  );
  deepEqual(await held(id), []);

  equal((await act(droneId, 'restore')).body.status, 'available');
  equal((await reaches(id, 'scheduled')).droneId, droneId);
  equal((await reaches(await book(later), 'scheduled')).droneId, droneId);
  isProblem(await act('nobody', 'ground'), 404);
});

scenario('a drone that is grounded while it carries a package delivers it first', async ({ fly }) => {
  const { id, drone } = await fly('flyToDropOff');
  await system.http('POST', `/api/drones/${drone.id}/ground`);
  equal((await drone.report('droppedOff')).action, 'return');
  await reaches(id, 'completed');
});

test.run();
