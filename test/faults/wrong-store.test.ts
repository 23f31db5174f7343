// A service on the wrong store would skip or repeat work in silence, so it refuses, and says what to do.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { describe } from '../../internal/runtime/api/description.ts';
import { defineService, on } from '../../internal/runtime/index.ts';
import { retire } from '../../internal/runtime/sync/registry.ts';
import { tempDir } from '../support/scratch.ts';
import { until } from '../support/wait.ts';
import { deleteStore } from './chaos/damage.ts';
import { NOTES, noter, Sent, sender } from './fixtures/toy.ts';
import { NEVER, type Rig, rigged } from './rig.ts';

function copyOf(data: string): string {
  const folder = tempDir();
  cpSync(data, folder, { recursive: true });
  return folder;
}

/** Runs the service for one more message, and stops it. */
async function work({ run, publish }: Rig, name: string, declared = noter()) {
  const service = await run(declared);
  await publish({ name });
  await until(() => service.notes().includes(name), name);
  await service.stop();
}

/** It only follows events, where `noter` also emits. */
const follower = defineService({
  name: 'noter',
  migrations: NOTES,
  handlers: [on(Sent, {}, ({ name }, { db }) => db.run('INSERT INTO notes VALUES (?)', name))],
});

test(
  'a service that only follows events, and whose store is missing, is told to retire, and then reads history',
  rigged(async (rig) => {
    await work(rig, 'a', follower);
    const folder = tempDir();
    const empty = rig.start(follower, { folder });
    assert.match(await empty.refusal(), /its store is missing.*one backup.*quadrille retire noter/);
    assert.equal(empty.notes(), []);
    await retire(empty.host.bus, describe(follower), Date.now());
    await empty.stop();
    await (await rig.run(follower, { folder })).notesOnce(['a']);
  }),
);

test(
  'a service that emits is not told to retire, and if it is retired all the same, a new store repeats nothing',
  rigged(async (rig) => {
    await work(rig, 'a');
    const folder = tempDir();
    const empty = rig.start(noter(), { folder });
    assert.match(await empty.refusal(), /its store is missing.*one backup\.$/);
    await retire(empty.host.bus, describe(noter()), Date.now());
    await empty.stop();
    const successor = await rig.run(noter(), { folder });
    await rig.publish({ name: 'b' });
    await successor.notesOnce(['b']);
  }),
);

for (const [what, keep] of Object.entries({ 'an empty store': () => tempDir(), 'an older store': copyOf })) {
  test(
    `${what} that reaches an emptied broker first is refused before it gets an event`,
    rigged(async (rig) => {
      const source = await rig.run(sender);
      await work(rig, 'a');
      const folder = keep(rig.data);
      cpSync(join(rig.data, 'installation'), join(folder, 'installation'));
      const real = await rig.run(noter());
      await source.send(['b']);
      await real.notesOnce(['a', 'b']);
      await real.stop();
      await source.stop();
      await rig.restartBroker(deleteStore);

      const wrong = await rig.run(noter(), { folder, checkpointEvery: NEVER });
      await rig.run(sender);
      await until(() => wrong.refused(), 'the refusal');
      assert.not.ok(wrong.notes().includes('b'));
      await wrong.stop();
      await (await rig.run(noter())).notesOnce(['a', 'b']);
    }),
  );
}

test(
  "a store from another installation is refused, and the broker's own is not disturbed",
  rigged(async (rig) => {
    await work(rig, 'a');
    await rig.restartBroker(deleteStore);
    const folder = tempDir();
    await (await rig.run(noter(), { folder })).stop();
    assert.match(await rig.start(noter()).refusal(), /belongs to another installation.*--data and NATS_URL/);
    await rig.run(noter(), { folder });
  }),
);

test(
  "a store older than its consumer's position is refused",
  rigged(async (rig) => {
    await work(rig, 'a');
    const folder = copyOf(rig.data);
    await work(rig, 'b');
    const older = rig.start(noter(), { folder });
    assert.match(await older.refusal(), /is older than.*Put back its newest store/);
    assert.equal(older.notes(), ['a']);
  }),
);

test(
  'an older store is still refused after the broker has lost its record and been told again',
  rigged(async (rig) => {
    await work(rig, 'a');
    const folder = copyOf(rig.data);
    await work(rig, 'b');
    await rig.manager.streams.delete('QUADRILLE_REGISTRY');
    await (await rig.run(noter())).stop();
    assert.match(await rig.start(noter(), { folder }).refusal(), /is older than/);
  }),
);

for (const [what, folderFor] of Object.entries({ 'another store': () => tempDir(), 'a copy of the store': copyOf })) {
  test(
    `a second copy of a service with ${what} is refused, and the first carries on`,
    rigged(async (rig) => {
      await work(rig, 'a');
      const folder = folderFor(rig.data);
      const first = await rig.run(noter());
      assert.match(await rig.start(noter(), { folder }).refusal(), /second copy/);
      await rig.publish({ name: 'b' });
      await first.notesOnce(['a', 'b']);
    }),
  );
}

test(
  'a store from a newer version is refused, and left as it was',
  rigged(async (rig) => {
    const newer = { ...noter(), migrations: [...NOTES, 'CREATE TABLE more (name TEXT)'] };
    await (await rig.run(newer)).stop();
    assert.throws(() => rig.start(noter()), /written by a newer version.*Run the newer version/);

    const again = await rig.run(newer);
    again.store.db.run("UPDATE migrations SET version = version + 1 WHERE part = 'runtime'");
    await again.stop();
    assert.throws(() => rig.start(newer), /written by a newer version \(runtime/);
  }),
);

test(
  'a version that no longer hears a subject leaves no consumer behind',
  rigged(async (rig) => {
    await work(rig, 'a');
    await rig.run({ ...noter(), handlers: [] });
    assert.equal(await rig.manager.consumers.list('TOY').next(), []);
  }),
);

test.run();
