import assert from 'node:assert/strict';
import { test } from 'uvu';
import { fileNote } from '../../../../internal/drones/file-note.ts';
import type { Fleet } from '../../../../internal/drones/services/drone/fleet/fleet.ts';
import { droneService } from '../../../../internal/drones/services/drone/service.ts';
import { folderWith } from '../../../support/files.ts';
import { droneRig } from '../drone-rig.ts';
import { fleetOf, HOUR, MINUTE } from '../samples.ts';

const [A, B, C] = [fleetOf('a'), fleetOf('b'), fleetOf('c')];

/** A store that has run on A without failover. A takeover is a start on that store by another copy. */
async function installation() {
  const { service, calls } = await droneRig(A);
  const { simulation } = service;
  let active: ReturnType<typeof droneService>;
  const running = async () => (await service.call(calls.list, { offset: 0, limit: 10 })).map(({ id }) => id).join();

  /** A standby on a new folder. */
  function copyWith(first: Fleet, clockAhead = 0) {
    const folder = folderWith({});
    const load = (fleet: Fleet) => fileNote(folder, fleet, simulation.now + clockAhead);
    let fleet = first;
    load(fleet).save();
    return {
      load,
      async restart(file: Fleet) {
        await service.whenTimePasses(1000);
        fleet = file;
        load(fleet).save();
      },
      async takeOver() {
        await service.whenTimePasses(1000);
        active = droneService({ fleet, fleetEditedAt: load(fleet).editedAt, droneSilence: MINUTE });
        await simulation.restart(active);
        return running();
      },
    };
  }

  return {
    copyWith,
    replace: (fleet: Fleet) => service.call(calls.replaceFleet, { fleet, dryRun: false }),
    attention: () => active.health?.(simulation.db(active)).attention?.join(),
  };
}

test("a copy whose file has not been edited leaves another copy's edit in place, and says so", async () => {
  const { copyWith, attention } = await installation();
  const [one, two] = [copyWith(A), copyWith(A)];
  await two.restart(B);
  assert.equal(await two.takeOver(), 'b');
  await one.restart(A);
  assert.equal(await one.takeOver(), 'b');
  assert.match(attention() ?? '', /replaced by a later one/);
  assert.deepEqual([await two.takeOver(), attention()], ['b', '']);
  await one.restart(C);
  assert.deepEqual([await one.takeOver(), await two.takeOver()], ['c', 'c']);
});

test('an edit that reaches every copy takes effect once, on old folders and new', async () => {
  const { copyWith, replace } = await installation();
  const [one, two, three] = [copyWith(A), copyWith(A), copyWith(A)];
  assert.equal(await copyWith(B).takeOver(), 'b');
  await replace(fleetOf('live'));
  assert.equal(await one.takeOver(), 'live');
  await one.restart(B);
  await two.restart(B);
  assert.deepEqual([await one.takeOver(), await copyWith(B).takeOver()], ['live', 'live']);
  await one.restart(C);
  assert.equal(await one.takeOver(), 'c');
  // None of these has been active before.
  for (const stale of [two, three, copyWith(A), copyWith(B)]) assert.equal(await stale.takeOver(), 'c');
});

test('going back to an earlier file takes effect once, even on a copy that only stood by with the later one', async () => {
  const { copyWith } = await installation();
  const [one, two] = [copyWith(A), copyWith(A)];
  assert.equal(await one.takeOver(), 'a');
  await two.restart(B);
  assert.equal(await two.takeOver(), 'b');
  await one.restart(B);
  await one.restart(A);
  await one.restart(A);
  assert.deepEqual([await one.takeOver(), await two.takeOver()], ['a', 'a']);
  await two.restart(A);
  await two.restart(B);
  assert.deepEqual([await two.takeOver(), await one.takeOver()], ['b', 'b']);
});

test('an earlier file that has been imported needs no attention', async () => {
  const { copyWith, replace, attention } = await installation();
  await copyWith(B).takeOver();
  await replace(A);
  assert.deepEqual([await copyWith(A).takeOver(), attention()], ['a', '']);
});

test('a copy whose clock is ahead does not repeat its edit', async () => {
  const { copyWith } = await installation();
  const fast = copyWith(A, HOUR);
  await fast.restart(B);
  assert.deepEqual([await fast.takeOver(), await copyWith(C).takeOver(), await fast.takeOver()], ['b', 'c', 'c']);
});

test("checking another file on a copy's folder is no edit", async () => {
  const { copyWith } = await installation();
  const one = copyWith(A);
  await copyWith(B).takeOver();
  one.load(C);
  await one.restart(A);
  assert.equal(await one.takeOver(), 'b');
});

test('a damaged note counts as none, and is written again', () => {
  for (const text of ['', '{"version":', '{}', 'null']) {
    const folder = folderWith({ 'last-fleet-file': text });
    const note = fileNote(folder, A, 1);
    note.save();
    assert.deepEqual([note.editedAt, fileNote(folder, B, 2).editedAt], [0, 2]);
  }
});

test('without failover, going back to an earlier file takes effect', async () => {
  const { service, calls, restart } = await droneRig(A);
  for (const file of [B, A, B]) {
    await restart(file);
    assert.deepEqual((await service.call(calls.fleet, {}))?.fleet.drones, file.drones);
  }
});

test.run();
