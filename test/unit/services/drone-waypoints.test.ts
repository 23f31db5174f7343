import assert from 'node:assert/strict';
import { test } from 'uvu';
import { kmAlong } from '../../../internal/drones/services/drone/legs.ts';
import { Simulator } from '../../../internal/drones/simulator/simulator.ts';
import { World } from '../../../internal/testing/world.ts';
import { anyDrone, droneSubject } from '../../../streams/delivery/drone-link.ts';
import { DeliveryCancelled, DroneAssigned, PackageCreated, PickupCleared } from '../../../streams/delivery/index.ts';
import { droneRig } from './drone-rig.ts';
import { at, bookingOf, cancelled, east, fleetOf, HOUR, MINUTE, START } from './samples.ts';

/** A wall across the equator, between the depot and the pickup. */
const WALL = { west: 0.004, east: 0.006, south: -0.01, north: 0.005 };
const ring = [
  [WALL.west, WALL.south],
  [WALL.east, WALL.south],
  [WALL.east, WALL.north],
  [WALL.west, WALL.north],
  [WALL.west, WALL.south],
];
const walled = (times = {}): any => {
  const fleet = fleetOf('d1');
  const wall = {
    type: 'Feature',
    properties: { name: 'Wall', ...times },
    geometry: { type: 'Polygon', coordinates: [ring] },
  };
  return {
    ...fleet,
    models: [{ ...fleet.models[0], pickupMinutes: 2, dropOffMinutes: 1 }],
    zones: { type: 'FeatureCollection', features: [wall] },
  };
};

const isInWall = ({ latitude, longitude }) =>
  longitude > WALL.west && longitude < WALL.east && latitude > WALL.south && latitude < WALL.north;

const crossesWall = (leg) =>
  leg.slice(1).some((to, i) =>
    Array.from({ length: 500 }, (_, n) => n / 500).some((part) =>
      isInWall({
        latitude: leg[i].latitude + part * (to.latitude - leg[i].latitude),
        longitude: leg[i].longitude + part * (to.longitude - leg[i].longitude),
      }),
    ),
  );

async function offered(fleet = walled(), changes = {}) {
  const rig = await droneRig(fleet);
  const { service, calls } = rig;
  const booking = bookingOf('1', changes);
  const say = (said = {}) => service.simulation.request<any>(droneSubject('d1', 'report'), said);
  await service.given(PackageCreated, booking);
  return {
    ...rig,
    say,
    mission: (await say()).mission,
    plan: service.simulation.emitted(DroneAssigned)[0],
    cancel: () => service.given(DeliveryCancelled, cancelled(booking)),
    clear: () => service.given(PickupCleared, { deliveryId: '1', assignment: 1 }),
    track: () => service.call(calls.whereabouts, { deliveryId: '1', now: service.simulation.now }),
  };
}

test('with no zones, each leg is its two ends', async () => {
  const { mission } = await offered(fleetOf('d1'));
  const [depot, pickup, dropOff] = [east(0), east(0.01), east(0.02)];
  assert.deepEqual([mission.depot, mission.pickup, mission.dropOff], [depot, pickup, dropOff]);
  assert.deepEqual(mission.waypoints, {
    toPickup: [depot, pickup],
    toDropOff: [pickup, dropOff],
    toDepot: [dropOff, depot],
  });
});

test('a mission goes round a zone, and the ETAs follow its path and its time on the ground', async () => {
  const { service, mission, plan, say, report, track } = await offered();
  const { toPickup, toDepot } = mission.waypoints;
  assert.deepEqual([crossesWall(toPickup), crossesWall(toDepot)], [false, false]);
  assert.deepEqual([mission.pickupMinutes, mission.dropOffMinutes], [2, 1]);
  const isAsPlanned = async () =>
    Math.abs(Date.parse((await track())!.deliveryETA) - Date.parse(plan.deliveryETA)) < 1500;
  await report('d1', 'ready');
  assert.ok(await isAsPlanned());
  await service.whenTimePasses(kmAlong(toPickup.slice(0, 2)) * MINUTE);
  await say({ position: toPickup[1] });
  assert.ok(await isAsPlanned());
});

test('a drone that is called back goes round the zone, from wherever it says that it is', async () => {
  const { say, report, cancel } = await offered();
  await report('d1', 'ready');
  await say({ position: east(0.008) });
  await cancel();
  for (const [position, start] of [
    [undefined, east(0.008)],
    [east(0.009), east(0.009)],
  ]) {
    const { action, mission } = await say({ position });
    const { toDepot } = mission.waypoints;
    assert.deepEqual([action, toDepot[0], toDepot.at(-1), crossesWall(toDepot)], ['return', start, east(0), false]);
  }
});

test('so does one that finds no parcel, or a blocked drop-off, and gives no position', async () => {
  for (const events of [['pickupFailed'], ['pickedUp', 'dropOffFailed']] as const) {
    const { say, report, clear } = await offered();
    await report('d1', 'ready', 'arrived');
    await clear();
    assert.equal(await report('d1', ...events), 'return');
    const { toDepot } = (await say()).mission.waypoints;
    assert.deepEqual([toDepot[0], crossesWall(toDepot)], [east(0.01 * events.length), false]);
  }
});

test('a late flight goes round a zone that has begun since it took off', async () => {
  const fleet = walled({ from: at(20 * MINUTE), until: at(HOUR) });
  const { service, mission, say, report, clear } = await offered(fleet, { pickupLocation: east(0.002) });
  assert.ok(crossesWall(mission.waypoints.toDropOff));
  await report('d1', 'ready', 'arrived');
  await clear();
  for (let minutes = 0; minutes < 21; minutes += 0.5) {
    await service.whenTimePasses(MINUTE / 2);
    await say();
  }
  await report('d1', 'pickedUp', 'droppedOff');
  const { toDropOff, toDepot } = (await say()).mission.waypoints;
  assert.deepEqual([crossesWall(toDropOff), crossesWall(toDepot)], [false, false]);
});

test('the simulator flies each corner, and waits on the ground', async () => {
  const { mission } = await offered();
  const world = new World({ seed: 1, faults: false, start: START } as any);
  const [drones, service] = [world.connect('drones'), world.connect('service')];
  const orders = (action) => JSON.stringify({ droneId: 'd1', action, mission, position: null });
  const next = { ready: 'flyToPickup', arrived: 'pickUp', pickedUp: 'flyToDropOff', droppedOff: 'return' };
  const [positions, minutes]: [any[], any] = [[], {}];
  service.subscribe(anyDrone('position'), ({ bytes }) => positions.push(JSON.parse(Buffer.from(bytes).toString())));
  service.serve(anyDrone('report'), ({ bytes, respond }) => {
    const { event } = JSON.parse(Buffer.from(bytes).toString());
    minutes[event] = (world.clock.now() - START) / MINUTE;
    respond(orders(next[event] ?? 'return'));
  });
  const simulator = new Simulator(drones, world.clock);
  await world.clock.run(START + 100);
  service.notify(droneSubject('d1', 'orders'), orders('prepare'));
  await world.clock.run(START + 15 * MINUTE);
  simulator.stop();
  const { toPickup, toDropOff, toDepot } = mission.waypoints;
  const taken = [minutes.arrived, minutes.pickedUp, minutes.droppedOff, minutes.returned];
  const steps = [kmAlong(toPickup), 2, kmAlong(toDropOff) + 1, kmAlong(toDepot)];
  for (const [i, step] of steps.entries())
    assert.ok(Math.abs(taken[i] - (taken[i - 1] ?? 0) - step) < 0.02, `step ${i}`);
  assert.deepEqual([positions.length > 400, positions.filter(isInWall)], [true, []]);
});

test.run();
