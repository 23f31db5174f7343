// How a backup reads a changelog that is being written.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'uvu';
import { ChangelogReader } from '../../../internal/platform/backup/changelog-reader.ts';
import { readCut } from '../../../internal/platform/backup/cut.ts';
import { Changelog } from '../../../internal/runtime/replication/changelog.ts';
import { requestPause } from '../../../internal/runtime/replication/pause.ts';
import { tempDir } from '../../support/scratch.ts';
import { until } from '../../support/wait.ts';
import { scenarios, tablesIn } from './copies.ts';

const namesIn = (folder: string) => tablesIn(folder)[0].map(({ name }: any) => name);

scenarios({
  async 'a commit that is unfinished at the cut is left out, and a trimmed changelog is read again'(copies) {
    const { bus } = copies;
    await copies.start().becomes('active');
    await copies.add('small');
    const folder = tempDir();
    const reader = new ChangelogReader(bus, 'ledger', join(folder, 'ledger.db'));
    let part = await reader.head();
    await copies.add('large', { bytes: 2_000_000 });
    const changelog = new Changelog(bus, 'ledger');
    while (!part.more) part = await changelog.read(part.seq + 1);
    await reader.advanceTo(part);
    assert.deepEqual(namesIn(folder), ['small']);

    // The active copy answers this with a new snapshot.
    await changelog.trim(part.seq + 2);
    await until(async () => (await reader.head()).snapshot > part.seq, 'a new snapshot');
    await readCut(bus, [reader], []);
    assert.deepEqual(namesIn(folder), ['small', 'large']);
  },

  async 'changelogs that grow while their ends are read still give one moment'(copies) {
    await copies.start().becomes('active');
    await copies.add('one');
    // Two readers of one changelog stand for two services. The pause is lost, and commits fall between their readings.
    const folders = [tempDir(), tempDir()];
    const [first, second] = folders.map(
      (folder) => new ChangelogReader(copies.bus, 'ledger', join(folder, 'ledger.db')),
    );
    let hasAskedToPause = false;
    const deaf = { notify: () => (hasAskedToPause = true) };
    const toAdd = ['two', 'three'];
    const [headOfFirst, headOfSecond] = [first, second].map((reader) => reader.head.bind(reader));
    let firstReading: Promise<unknown>;
    first.head = () => (firstReading = headOfFirst());
    second.head = async () => {
      for (const name of hasAskedToPause ? toAdd.splice(0, 1) : []) {
        await firstReading;
        await copies.add(name);
      }
      return headOfSecond();
    };
    await readCut(deaf as any, [first, second], []);
    for (const folder of folders) assert.deepEqual(namesIn(folder), ['one', 'two', 'three']);
  },

  async 'a pause holds back entries, and ends by itself'(copies) {
    await copies.start().becomes('active');
    await copies.add('one');
    const asked = performance.now();
    requestPause(copies.bus, ['ledger']);
    await copies.add('two');
    // A lower bound, which a slow machine cannot break.
    assert.ok(performance.now() - asked > 900);
  },
});

test.run();
