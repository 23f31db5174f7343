import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { test } from 'uvu';
import { promote } from '../../../internal/runtime/replication/promote.ts';
import { readRecord } from '../../../internal/runtime/sync/registry.ts';
import { registrySubject } from '../../../streams/topology.ts';
import { until } from '../../support/wait.ts';
import { CHANGELOG, scenarios } from './copies.ts';

function runSql({ folder }, sql: string): void {
  const db = new Sqlite(join(folder, 'ledger.db'));
  db.exec(sql);
  db.close();
}

scenarios({
  async 'a version that migrates and then fails in onStart leaves the store to the old version'(copies) {
    const old = await copies.start().becomes('active');
    await copies.add('one');
    const failing = await copies.start(undefined, { version: 'unstartable' }).becomes('standby');
    await old.stop();
    assert.match((await failing.done).stderr, /ledger cannot start.*not today/);
    const again = copies.start(old.folder);
    assert.equal(await copies.holds(['one']), again.pid);
  },

  async 'a version whose migration cannot work is blocked while the old one is still active'(copies) {
    const old = await copies.start().becomes('active');
    await copies.add('one');
    await copies
      .start(undefined, { version: 'mistyped' })
      .becomes('blocked', /migrations fail.*no such table: nowhere/);
    assert.equal(await copies.add('two'), old.pid);
  },

  async 'a promoted store runs, though the registry knows of a newer one'(copies) {
    const [first, second] = await copies.pair();
    await copies.add('kept');
    await copies.holds(['kept']);
    await copies.matches(second, first);
    await second.stop();
    const epoch = async () => (await readRecord(copies.bus, registrySubject.claim('ledger'))).epoch;
    const before = await epoch();
    await copies.add('given up');
    await until(async () => (await epoch()) > before, 'a later epoch');
    await first.stop();
    await copies.bus.purge(CHANGELOG, { through: (await copies.bus.stream(CHANGELOG)).lastSeq });
    const behind = await copies.start(second.folder).becomes('blocked', /no changelog/);
    await promote(copies.bus, 'ledger', Date.now());
    assert.equal(await copies.add('after'), behind.pid);
    assert.deepEqual((await copies.call('names')).rows, ['kept', 'after']);
  },

  async 'no copy is promoted beside a process that runs without failover'(copies) {
    const [first, second] = await copies.pair();
    await second.stop();
    await first.stop();
    const alone = copies.start(first.folder, { flags: [] });
    await copies.add('kept');
    const stale = await copies.start(second.folder).becomes('blocked', /turned off/);
    await assert.rejects(promote(copies.bus, 'ledger', Date.now()), /ledger is running without --failover/);
    assert.equal(await copies.holds(['kept']), alone.pid);
    await alone.stop();
    await promote(copies.bus, 'ledger', Date.now());
    assert.equal(await copies.add('after'), stale.pid);
  },

  async 'a copy that is too old for its store is not promoted, whatever it is blocked for'(copies) {
    const upgraded = await copies.start(undefined, { version: '2' }).becomes('active');
    await copies.add('one');
    await upgraded.stop();
    const old = await copies.start(upgraded.folder).becomes('blocked', /must be upgraded/);
    await assert.rejects(promote(copies.bus, 'ledger', Date.now()), /must be upgraded.*restore a backup/);
    await copies.bus.purge(CHANGELOG, { through: (await copies.bus.stream(CHANGELOG)).lastSeq });
    await old.becomes('blocked', /no changelog/);
    await assert.rejects(promote(copies.bus, 'ledger', Date.now()), /must be upgraded.*restore a backup/);
  },

  async 'what another program does to the active store reaches the standby'(copies) {
    const [first, second] = await copies.pair();
    await copies.add('first');
    await copies.holds(['first']);
    for (const name of ['a', 'b', 'c']) {
      runSql(first, `INSERT INTO heard (name) VALUES ('${name}'); VACUUM; PRAGMA wal_checkpoint(PASSIVE)`);
      await copies.add(`after ${name}`);
    }
    await copies.matches(second, first);
    assert.doesNotMatch(first.printed.stderr, /no longer active/);
  },

  async 'a standby whose store another program has changed loads it again, running or stopped'(copies) {
    const [first, second] = await copies.pair();
    await copies.add('kept');
    await copies.holds(['kept']);
    await copies.matches(second, first);
    runSql(second, 'DELETE FROM rows');
    await copies.matches(second, first);
    await first.stop();
    runSql(first, 'DELETE FROM rows');
    const again = await copies.start(first.folder).becomes('standby');
    await second.stop();
    assert.equal(await copies.holds(['kept']), again.pid);
    assert.ok(readdirSync(first.folder).some((name) => name.startsWith('before-failover-')));
  },

  async 'a max_payload that is lowered during a term holds nothing up, and one that is too small is refused'(copies) {
    const only = await copies.start().becomes('active');
    await copies.restartBroker({ settings: 'max_payload: 8KB' });
    assert.equal(await copies.add('large', { bytes: 100_000 }), only.pid);
    await copies.holds(['large']);
    await copies.restartBroker({ settings: 'max_payload: 4KB' });
    await until(
      () => copies.call('add', { name: 'no room', bytes: 100_000 }).catch(() => only.child.exitCode),
      'an exit',
    );
    assert.match((await only.done).stderr, /needs a max_payload of 8192/);
  },
});

test.run();
