// The commands that touch a store, when that store is replicated.
import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import { ask } from '../../../internal/runtime/processing/calls.ts';
import { readCopies } from '../../../internal/runtime/replication/copies.ts';
import { readRecord } from '../../../internal/runtime/sync/registry.ts';
import { COPIES, registrySubject } from '../../../streams/topology.ts';
import { repoPath } from '../../support/node.ts';
import { tempDir } from '../../support/scratch.ts';
import { startCli, testFleet } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { CHANGELOG, scenarios, tablesIn } from './copies.ts';

const TALLY = repoPath('test/faults/failover/fixtures/tally.mjs');
const newPath = () => join(tempDir(), 'new');
const namesIn = (folder: string) => tablesIn(folder)[0].map(({ name }: any) => name);

function operator({ broker, bus }) {
  const run = (args: string[]) => startCli(args, { NATS_URL: broker.url, QUADRILLE_DATA: tempDir() }).done;
  return {
    async does(...args: string[]) {
      const { code, stdout, stderr } = await run(args);
      assert.equal(code, 0, stderr);
      return stdout;
    },
    async isRefused(message: RegExp, ...args: string[]) {
      const { code, stderr } = await run(args);
      assert.match(stderr, message);
      assert.equal(code, 1);
    },
    async killsRestoreOf(backup: string) {
      const args = ['restore', backup, '--failover', '--clear-broker', '--data', tempDir()];
      const restore = startCli(args, { NATS_URL: broker.url });
      await until(async () => !(await bus.stream(COPIES)), 'the streams to be deleted');
      await restore.stop('SIGKILL');
    },
  };
}

function tallies({ broker, bus }) {
  const started = [];
  return {
    tally(folder: string, TALLY_STEP: string) {
      started.push(startCli(['run', TALLY, '--failover', '--data', folder], { NATS_URL: broker.url, TALLY_STEP }));
      return started.at(-1);
    },
    totals: (total: number) =>
      until(async () => (await ask(bus, 'rpc.tally.total', {}, 1000)) === total, `a total of ${total}`),
    killAll: () => Promise.all(started.map((one) => one.stop('SIGKILL'))),
  };
}

scenarios({
  async 'after a restore no old copy brings its data back, whichever starts first'(copies) {
    const { does, isRefused } = operator(copies);
    const [active, standby] = await copies.pair();
    await copies.add('kept');
    const backup = newPath();
    await does('backup', backup, '--failover');
    await copies.add('undone');
    await copies.matches(standby, active);
    await active.stop();
    await standby.becomes('active');
    await isRefused(/Still running: ledger on/, 'restore', backup, '--failover', '--clear-broker');
    await standby.stop();
    await isRefused(/is not empty: it has QUADRILLE_CHANGELOG_LEDGER/, 'restore', backup, '--failover');
    await does('restore', backup, '--failover', '--clear-broker');

    // The last active copy has the newest store, and it starts alone.
    const first = await copies.start(standby.folder).becomes('active');
    await copies.holds(['kept']);
    const second = await copies.start(active.folder).becomes('standby');
    await copies.add('new');
    await first.stop();
    assert.equal(await copies.holds(['kept', 'new']), second.pid);
  },

  async 'a restore into a folder leaves it a plain store, which no old copy overrules'(copies) {
    const { does } = operator(copies);
    const [active, standby] = await copies.pair();
    await copies.add('kept');
    const backup = newPath();
    await standby.stop();
    await copies.add('missed');
    // The flag is forgotten, on a folder whose file is behind.
    await does('backup', backup, '--data', standby.folder);
    assert.deepEqual(namesIn(backup), ['kept', 'missed']);
    await copies.add('undone');
    await active.stop();
    // The second finds the broker as a second try does, with no changelog and no copy.
    for (const _ of [1, 2]) await does('restore', backup, '--data', standby.folder, '--force', '--clear-broker');
    assert.ok(!existsSync(join(standby.folder, 'ledger.db-replica')));
    assert.equal(await copies.bus.stream(CHANGELOG), undefined);

    // The empty copy is alone, as it would wait for one with a store anyway.
    await copies.start().becomes('blocked');
    await copies.start(active.folder).becomes('blocked');
    copies.start(standby.folder, { flags: [] });
    await copies.holds(['kept', 'missed']);
  },

  async 'a restore into a folder keeps an empty copy out, though the broker had lost the registry'(copies) {
    const { does } = operator(copies);
    const [active, standby] = await copies.pair();
    await copies.add('kept');
    const [backup, folder] = [newPath(), newPath()];
    await does('backup', backup, '--failover');
    await active.stop('SIGKILL');
    await standby.stop('SIGKILL');
    await copies.restartBroker({ empty: true });
    await (await copies.start(standby.folder).becomes('blocked')).stop();
    await does('restore', backup, '--data', folder, '--clear-broker');

    await copies.start().becomes('blocked');
    copies.start(folder, { flags: [] });
    await copies.holds(['kept']);
  },

  async 'neither a service that the backup lacks nor a restore that did not finish brings old data back'(copies) {
    const { does, killsRestoreOf } = operator(copies);
    const { tally, totals, killAll } = tallies(copies);
    const [backup, folder] = [newPath(), tempDir()];
    const restore = () => does('restore', backup, '--failover', '--clear-broker');
    try {
      const ledger = await copies.start().becomes('active');
      await copies.add('kept');
      await does('backup', backup, '--failover');
      const old = tally(folder, '10');
      await copies.add('undone');
      await totals(20);
      await Promise.all([ledger.stop(), old.stop()]);
      await killsRestoreOf(backup);
      assert.match(await restore(), /no store for tally, whose copies start empty/);

      // As if it had been interrupted before it wrote the changelogs.
      for (const stream of [CHANGELOG, 'QUADRILLE_CHANGELOG_TALLY', COPIES]) await copies.bus.deleteStream(stream);
      const waiting = [copies.start(ledger.folder), tally(folder, '1')];
      for (const { printed } of waiting)
        await until(() => /last ran on another store/.test(printed.stderr), 'a refusal');
      await Promise.all(waiting.map((one) => one.stop()));
      await restore();
      copies.start(ledger.folder);
      tally(folder, '1');
      await copies.holds(['kept']);
      await totals(1);
    } finally {
      await killAll();
    }
  },

  async "a restore that is killed and run again keeps the installation of the copies' folders"(copies) {
    const { does, isRefused, killsRestoreOf } = operator(copies);
    const installation = () => readRecord(copies.bus, registrySubject.installation);
    const lost = await copies.start().becomes('active');
    await copies.add('kept');
    const backup = newPath();
    await does('backup', backup, '--failover');
    await lost.stop();
    // Everything is lost, and a copy that starts empty begins another installation.
    await copies.restartBroker({ empty: true });
    const empty = await copies.start().becomes('active');
    const theirs = await until(installation, 'a new installation');
    await empty.stop();
    const foreign = await copies.start(lost.folder).becomes('blocked');
    await isRefused(/belongs to another installation/, 'promote', 'ledger');
    await foreign.stop();

    await killsRestoreOf(backup);
    await isRefused(/A restore has not finished/, 'backup', newPath(), '--failover');
    const early = copies.start(empty.folder);
    assert.equal((await early.done).code, 1);
    assert.match(early.printed.stderr, /A restore has not finished/);
    await does('restore', backup, '--failover', '--clear-broker');
    assert.equal(await installation(), theirs);
    copies.start(empty.folder);
    await copies.holds(['kept']);
  },

  async 'a backup refuses a changelog that may have lost its end, and a broker that is away'(copies) {
    const { isRefused } = operator(copies);
    const active = await copies.start().becomes('active');
    await copies.add('one');
    await active.stop('SIGKILL');
    // As after a power cut, which takes what the broker keeps in memory.
    await copies.bus.deleteStream(COPIES);
    const dest = newPath();
    await isRefused(/changelog of ledger may have lost its end/, 'backup', dest, '--failover');
    await copies.broker.kill();
    await isRefused(/replicated stores are read from the broker/, 'backup', dest, '--data', active.folder);
    assert.deepEqual(readdirSync(join(dest, '..')), []);
  },

  async 'retire removes the changelog, and a standby does not bring the service back'(copies) {
    const { does, isRefused } = operator(copies);
    const [active, standby] = await copies.pair();
    await copies.add('one');
    await isRefused(/Still running: ledger on .*standbys too/, 'retire', 'ledger');
    await standby.stop();
    await active.stop();
    await does('retire', 'ledger');
    assert.deepEqual([await copies.bus.stream(CHANGELOG), await readCopies(copies.bus)], [undefined, []]);
    await copies.start(standby.folder).becomes('blocked');
    assert.equal(await copies.bus.stream(CHANGELOG), undefined);
  },

  async 'a rebuild on one folder reaches every copy, and a retired service starts afresh on an empty one'(copies) {
    const { does, isRefused } = operator(copies);
    const { tally, totals, killAll } = tallies(copies);
    const [here, there] = [tempDir(), tempDir()];
    try {
      copies.start(tempDir(), { flags: [] });
      const first = tally(here, '10');
      await totals(0);
      const second = tally(there, '10');
      for (const name of ['one', 'two']) await copies.add(name);
      await totals(20);
      await until(() => second.printed.stderr.includes('standing by'), 'a standby');
      await first.stop();
      await isRefused(/Still running: tally on/, 'rebuild', 'tally', '--data', here);
      await totals(20);
      // One store is replicated, and one is not.
      await isRefused(/no store here for ledger\. Add --store ledger=DIR/, 'backup', newPath(), '--failover');
      await second.stop();
      // This folder is a term behind, and the flag is forgotten.
      assert.match(await does('rebuild', 'tally', '--data', here), /from 2 events/);
      const third = tally(there, '1');
      await totals(2);
      await third.stop();
      await does('retire', 'tally');
      tally(tempDir(), '3');
      await totals(6);
    } finally {
      await killAll();
    }
  },

  async "status does not take a standby's half-written file for damage"(copies) {
    const pair = await copies.pair();
    await copies.add('one');
    await copies.matches(pair[1], pair[0]);
    const said = [];
    for (const copy of pair.toReversed()) await copy.stop();
    for (const { folder } of pair) {
      const path = join(folder, 'ledger.db');
      writeFileSync(path, readFileSync(path).fill(7, 8192));
      said.push((await startCli(['status', '--data', folder], { NATS_URL: copies.broker.url }).done).stdout);
    }
    assert.deepEqual(
      said.map((text) => text.includes('is damaged')),
      [true, false],
    );
  },

  async 'a copy starts though it cannot note its fleet file'({ broker }) {
    const [data, fleet] = [tempDir(), newPath()];
    writeFileSync(fleet, JSON.stringify(testFleet()));
    mkdirSync(join(data, 'last-fleet-file'));
    const drone = startCli(['run', 'drone', '--failover', '--data', data, '--fleet', fleet], { NATS_URL: broker.url });
    try {
      await until(() => /could not note its start.*"ready"/s.test(drone.printed.stderr), 'the copy to be ready');
    } finally {
      await drone.stop();
    }
  },

  async '--idle is refused'(copies) {
    await operator(copies).isRefused(/--idle cannot be used with --failover/, 'up', '--failover', '--idle', '1m');
  },

  async 'up starts no broker of its own for a copy'() {
    const data = newPath();
    const { code, stderr } = await startCli(['up', '--failover', '--data', data], { NATS_URL: '' }).done;
    assert.match(stderr, /--failover needs NATS_URL/);
    assert.deepEqual([code, existsSync(data)], [1, false]);
  },

  async 'up keeps a private broker that is asked for'() {
    const app = ['--app', repoPath('test/e2e/process/fixtures/plain-app.js'), '--data', newPath()];
    const up = startCli(['up', '--failover', '--nats-port', '0', '--port', '0', ...app]);
    try {
      await until(() => up.printed.stdout.includes('Quadrille is ready'), 'up to be ready');
    } finally {
      await up.stop();
    }
  },
});

test.run();
