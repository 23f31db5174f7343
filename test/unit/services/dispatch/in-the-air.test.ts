import assert from 'node:assert/strict';
import { test } from 'uvu';
import { fleetFile } from '../../../../internal/drones/services/drone/fleet/fleet.ts';
import { fleetHealth } from '../../../../internal/drones/services/drone/fleet-health.ts';
import { Pilot } from '../../../../internal/drones/simulator/pilot.ts';
import { World } from '../../../../internal/testing/world.ts';
import { anyDrone, droneSubject } from '../../../../streams/delivery/drone-link.ts';
import {
  DeliveryErased,
  DroneAssigned,
  DroneRefused,
  PackageCreated,
  PackageDroppedOff,
  PickupCleared,
} from '../../../../streams/delivery/index.ts';
import { droneRig } from '../drone-rig.ts';
import { at, bookingOf, east, fleetOf, MINUTE, START } from '../samples.ts';
import { checkLeg } from './rules.ts';

/** Across the equator, between two longitudes. */
function zoned(west: number, east: number, height: number, times = {}) {
  const ring = [
    [west, -height],
    [east, -height],
    [east, height],
    [west, height],
    [west, -height],
  ];
  const zone = {
    type: 'Feature',
    properties: { name: 'Fair', ...times },
    geometry: { type: 'Polygon', coordinates: [ring] },
  };
  const fleet = fleetOf('d1');
  return fleetFile.parse({ ...fleet, models: [{ ...fleet.models[0], rangeKm: 12 }], zones: { features: [zone] } });
}

const SMALL = zoned(0.016, 0.017, 0.002);
const OVER_DROP_OFF = zoned(0.018, 0.025, 0.005);
const TOO_LONG = zoned(0.016, 0.017, 0.04);

/** The mission goes from 0° to 0.01° and on to 0.02°. */
async function flying(stage: 'prepare' | 'flyToPickup' | 'pickUp' | 'flyToDropOff', fleet = fleetOf('d1')) {
  const rig = await droneRig(fleet);
  const { service, calls, report } = rig;
  const say = (said = {}) => service.simulation.request<any>(droneSubject('d1', 'report'), said);
  const clear = () => service.given(PickupCleared, { deliveryId: '1', assignment: 1 });
  await service.given(PackageCreated, bookingOf('1'));
  if (stage !== 'prepare') await report('d1', 'ready');
  if (stage === 'pickUp' || stage === 'flyToDropOff') await report('d1', 'arrived').then(clear);
  if (stage === 'flyToDropOff') await report('d1', 'pickedUp').then(() => say({ position: east(0.012) }));
  return {
    ...rig,
    say,
    clear,
    async replace(next) {
      const before = await say();
      const told = await service.call(calls.replaceFleet, { fleet: next, dryRun: true });
      assert.deepEqual(await say(), before);
      assert.deepEqual(await service.call(calls.replaceFleet, { fleet: next, dryRun: false }), told);
      return told;
    },
    failures: () => service.simulation.emitted(DroneRefused).map(({ failure }) => failure.code),
    attention: () =>
      fleetHealth(service.db, {
        drones: new Map([
          ['d1', {}],
          ['d2', {}],
        ]),
      }).attention.join(),
  };
}

const changeIn = ({ flights }) => flights?.map(({ change }) => change);
const assertClear = (fleet, leg) => checkLeg(fleet, leg, Number.POSITIVE_INFINITY, START);

for (const [what, fleet, codes] of [
  ['across its way', SMALL, []],
  ['over its drop-off', OVER_DROP_OFF, ['restricted_airspace']],
  ['too long to go round', TOO_LONG, ['out_of_range']],
] as const) {
  test(`a new zone ${what} recalls a drone that is not cleared, and its booking is placed anew`, async () => {
    const { replace, report, failures } = await flying('flyToPickup');
    const impact = await replace(fleet);
    assert.deepEqual([changeIn(impact as any), await report('d1'), failures()], [['recalled'], 'return', codes]);
    assert.equal(impact.moved.length + impact.failed.length, 1);
  });
}

test('a drone with a package goes round a new zone from where it is, there and back', async () => {
  const { replace, say } = await flying('flyToDropOff');
  assert.deepEqual(changeIn((await replace(SMALL)) as any), ['rerouted']);
  for (const position of [undefined, east(0.013)]) {
    const { action, mission } = await say({ position });
    const { toDropOff, toDepot } = mission.waypoints;
    assert.deepEqual([action, mission.reroutes, toDropOff[0]], ['flyToDropOff', 1, position ?? east(0.012)]);
    for (const leg of [toDropOff, toDepot]) assertClear(SMALL, leg);
  }
});

for (const stage of ['pickUp', 'flyToDropOff'] as const) {
  test(`at ${stage}, it brings the package home if no way within range is left`, async () => {
    for (const fleet of [OVER_DROP_OFF, TOO_LONG]) {
      const { replace, report, say, failures } = await flying(stage);
      assert.deepEqual(changeIn((await replace(fleet)) as any), ['bringsBack']);
      assert.deepEqual([await report('d1', 'pickedUp'), failures()], ['return', ['dropoff_failed']]);
      assertClear(fleet, (await say()).mission.waypoints.toDepot);
    }
  });
}

test('a drop-off that was made before the order to bring the package back is still announced', async () => {
  const { service, replace, report } = await flying('flyToDropOff');
  await replace(OVER_DROP_OFF);
  await report('d1', 'droppedOff', 'droppedOff');
  assert.equal(service.simulation.emitted(PackageDroppedOff).length, 1);
});

test('that drop-off is announced too if the drone was given up in between', async () => {
  const { service, replace, report } = await flying('flyToDropOff');
  await replace(OVER_DROP_OFF);
  await service.whenTimePasses(120 * MINUTE);
  await report('d1', 'droppedOff');
  assert.equal(service.simulation.emitted(PackageDroppedOff).length, 1);
});

test('a drone that has left the zone which enclosed it gets a lawful way home', async () => {
  const [over, across] = [zoned(0.0115, 0.0125, 0.001), zoned(0.004, 0.005, 0.002)];
  const { service, replace, say, attention } = await flying('flyToDropOff');
  await replace({ ...over, zones: { ...over.zones, features: [...over.zones!.features, ...across.zones!.features] } });
  assert.match(attention(), /no lawful way home/);
  await say({ position: east(0.01) });
  await service.whenTimePasses(11_000);
  assert.equal(attention(), '');
});

test('with no lawful way home, the operator is warned until the drone has landed', async () => {
  for (const [fleet, hazard] of [
    [zoned(-0.001, 0.001, 0.001), /"Fair"/],
    [zoned(0.004, 0.005, 0.052), /range allows 12 km/],
  ] as const) {
    const { replace, report, attention } = await flying('flyToDropOff');
    assert.match((await replace(fleet)).flights![0].hazard!, hazard);
    assert.match(attention(), /d1 has no lawful way home/);
    await report('d1', 'droppedOff', 'returned');
    assert.equal(attention(), '');
  }
});

test('a late drone goes round a zone that begins during its delay', async () => {
  const fleet = zoned(0.016, 0.017, 0.002, { from: at(6 * MINUTE) });
  const { service, say } = await flying('flyToDropOff', fleet);
  for (let step = 0; step < 14; step++)
    await service.whenTimePasses(MINUTE / 2).then(() => say({ position: east(0.012) }));
  assertClear(fleet, (await say()).mission.waypoints.toDropOff);
});

test('a drone is not cleared for a way that a zone has closed meanwhile', async () => {
  const { service, report, clear, restart } = await flying(
    'flyToPickup',
    zoned(0.018, 0.025, 0.005, { from: at(6 * MINUTE) }),
  );
  service.simulation.stop('drone');
  await service.whenTimePasses(7 * MINUTE);
  await restart();
  await report('d1', 'arrived');
  await clear();
  assert.equal(await report('d1'), 'return');
});

test('the simulator takes a new leg from a repeated order', async () => {
  const { mission } = await (await flying('flyToDropOff')).say();
  const world = new World({ seed: 1, faults: false, start: START } as any);
  const service = world.connect('service');
  const latitudes: number[] = [];
  service.subscribe(anyDrone('position'), ({ bytes }) =>
    latitudes.push(JSON.parse(Buffer.from(bytes).toString()).latitude),
  );
  const link = { bus: world.connect('drones'), droneId: 'd1', positionEvery: 1000, onOrders() {} };
  const pilot = new Pilot(world.clock, link, mission, mission.pickup);
  pilot.follow('flyToDropOff', mission);
  const toDropOff = [mission.pickup, { latitude: 0.003, longitude: 0.015 }, mission.dropOff];
  pilot.follow('flyToDropOff', { ...mission, reroutes: 1, waypoints: { ...mission.waypoints, toDropOff } });
  await world.clock.run(START + MINUTE);
  pilot.stop();
  assert.ok(Math.max(...latitudes) > 0.0025);
});

test('after a restore, a report that is ahead of the store does not have the delivery flown twice', async () => {
  for (const stage of ['prepare', 'flyToPickup'] as const) {
    const { service, restart, say, failures, attention } = await flying(stage);
    await restart();
    const { action } = await say({ missionId: '1/1', event: 'returned' });
    assert.deepEqual([action, failures()], ['standBy', ['recovery_needed']]);
    assert.equal(service.simulation.emitted(DroneAssigned).length, 1);
    assert.match(attention(), /d1 was on a flight that the store does not have/);
  }
});

test('after a restore, a drone on a mission that the store does not have is called home', async () => {
  const { restart, report, say, attention } = await flying('flyToDropOff');
  await report('d1', 'droppedOff', 'returned');
  await restart();
  const { action, mission } = await say({ missionId: 'later/1', position: east(0.015) });
  assert.deepEqual([action, mission.id, mission.waypoints.toDepot], ['return', 'later/1', [east(0.015), east(0)]]);
  assert.match(attention(), /called home/);
  assert.equal((await say({ missionId: 'later/1', event: 'returned' })).action, 'standBy');
});

test("after a restart, a drone that repeats a report of an erased delivery's mission stays in service", async () => {
  const { service, restart, report, say, find } = await flying('flyToDropOff');
  await report('d1', 'droppedOff', 'returned');
  await service.whenTimePasses(10 * MINUTE);
  await service.given(DeliveryErased, { deliveryId: '1' });
  await restart();
  assert.equal((await say({ missionId: '1/1', position: east(0) })).action, 'standBy');
  assert.equal((await find('d1')).groundedBecause, undefined);
});

test.run();
