import assert from 'node:assert/strict';
import { test } from 'uvu';
import { fleetFile } from '../../../../internal/drones/services/drone/fleet/fleet.ts';
import { DroneRefused, PackageCreated } from '../../../../streams/delivery/index.ts';
import { droneRig } from '../drone-rig.ts';
import { at, bookingOf, east, fleetOf, HOUR, MINUTE } from '../samples.ts';

async function rigOf(...drones: string[]) {
  const rig = await droneRig(fleetOf(...drones));
  const { service, calls } = rig;
  return {
    ...rig,
    replace: (fleet: object) => service.call(calls.replaceFleet, { fleet, dryRun: false } as any),
    fleet: async () => (await service.call(calls.fleet, {}))!.fleet,
  };
}

const basedAt = (id: string, longitude: number) => ({
  ...fleetOf(),
  depots: [{ id, ...east(longitude) }],
  drones: [{ id: 'd1', model: 'light', depot: id }],
});

test('a closure follows a depot that is renamed, and one that may also have moved is refused', async () => {
  const { service, calls, replace, restart } = await rigOf('d1');
  await service.call(calls.addClosure, { depotId: 'home', until: at(10 * HOUR), dryRun: false });
  await assert.rejects(replace(basedAt('base', 0.001)), /"home" has a closure/);
  await replace(basedAt('base', 0));
  for (const id of ['before', 'after']) {
    await service.when(PackageCreated, bookingOf(id, { deadline: at(HOUR) }));
    service.thenEmitted(DroneRefused);
    await restart();
  }
});

test('a drone that is out of service cannot be renamed, also not by a restart, but can be removed', async () => {
  const { service, calls, replace, restart, fleet } = await rigOf('d1', 'd2');
  await service.call(calls.ground, { droneId: 'd1', reason: 'rust' });
  await service.call(calls.addClosure, { droneId: 'd2', until: at(HOUR), dryRun: false });
  await assert.rejects(replace(fleetOf('one', 'd2')), /"d1" is grounded/);
  await assert.rejects(replace(fleetOf('d1', 'two')), /"d2" has a closure/);
  await restart(fleetOf('one', 'd2'));
  assert.deepEqual(await fleet(), fleetOf('d1', 'd2'));
  await replace(fleetOf('d2'));
  await restart(fleetOf('one', 'd2'));
  assert.deepEqual((await fleet()).drones, fleetOf('one', 'd2').drones);
});

test('a renamed drone keeps its calendar as it is', async () => {
  const { service, replace, held } = await rigOf('d1', 'd2');
  for (let n = 0; n < 8; n++) {
    await service.given(PackageCreated, bookingOf(`${n}`, { pickupTime: at(HOUR), deadline: at(9 * HOUR - n * HOUR) }));
  }
  const before = await held('d1');
  await replace(fleetOf('one', 'd2'));
  assert.deepEqual(await held('one'), before);
});

test('a fleet of which only a removed drone has reported counts as never heard', async () => {
  const { service, replace, report, find } = await rigOf('d1');
  await report('d1');
  await replace(fleetOf('d2', 'd3'));
  await service.given(PackageCreated, bookingOf('1'));
  await service.whenTimePasses(2 * MINUTE);
  assert.equal((await find('d2')).passedOver, undefined);
});

test('a restart with an edited file keeps the live changes to other lists, and every zone added live', async () => {
  const zones = (...names: string[]) => ({
    features: names.map((name) => ({
      type: 'Feature',
      properties: { name },
      geometry: { type: 'Point', coordinates: [1, 1], extent: { radius: 100 } },
    })),
  });
  const { replace, restart, fleet } = await rigOf('d1');
  await restart(fleetFile.parse({ ...fleetOf('d1'), zones: zones('old') }));
  await replace({ ...fleetOf('d1'), places: [], zones: zones('old', 'live') });
  await restart(fleetFile.parse({ ...fleetOf('d1', 'd2'), zones: zones('new') }));
  const { drones, places, zones: kept } = await fleet();
  assert.deepEqual(
    [drones.length, places, kept?.features.map(({ properties }) => properties.name)],
    [2, [], ['new', 'live']],
  );
});

test.run();
