import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import { changesIn, decodeEntry } from '../../../internal/runtime/replication/entry.ts';
import { promote } from '../../../internal/runtime/replication/promote.ts';
import { until } from '../../support/wait.ts';
import { CHANGELOG, scenarios } from './copies.ts';

scenarios({
  async 'the broker loses everything: the active copy writes a new snapshot, and a standby that fell behind follows'(
    copies,
  ) {
    const [first, second] = await copies.pair();
    await second.stop('SIGKILL');
    await copies.add('unseen');
    await copies.restartBroker({ empty: true });
    assert.equal(await copies.add('after'), first.pid);
    const back = await copies.start(second.folder).becomes('standby');
    await first.stop('SIGKILL');
    assert.equal(await copies.holds(['unseen', 'after']), back.pid);
  },

  async 'with the changelog gone, an earlier active copy waits for the later one'(copies) {
    const [first, second] = await copies.pair();
    await copies.add('early');
    await until(() => readFileSync(join(first.folder, 'ledger.db-replica'), 'utf8').match(/"peers":\{"/), 'its peer');
    await first.stop('SIGKILL');
    await copies.add('late');
    await second.stop('SIGKILL');
    await copies.restartBroker({ empty: true });
    const earlier = await copies.start(first.folder).becomes('blocked', /may have a newer store/);
    const later = copies.start(second.folder);
    assert.equal(await copies.holds(['early', 'late']), later.pid);
    await earlier.becomes('standby');
  },

  async 'after a broker restart that the active copy did not see, a standby waits until it is promoted'(copies) {
    const [first, second] = await copies.pair();
    await copies.add('kept');
    await copies.matches(second, first);
    second.child.kill('SIGSTOP');
    await first.stop('SIGKILL');
    await copies.restartBroker();
    second.child.kill('SIGCONT');
    await second.becomes('blocked', /may have lost the end of the changelog/);
    await promote(copies.bus, 'ledger', Date.now());
    assert.equal(await copies.holds(['kept']), second.pid);
    await copies.start(first.folder).becomes('standby');
    assert.ok(readdirSync(first.folder).some((name) => name.startsWith('before-failover-')));
  },

  async 'an installation turns failover on, off on another folder, and on again'(copies) {
    const plain = copies.start(undefined, { flags: [] });
    await copies.add('plain');
    const empty = await copies.start().becomes('blocked', /no changelog/);
    await plain.stop();
    const first = await copies.start(plain.folder).becomes('active');
    await empty.becomes('standby');
    await empty.stop();
    await copies.add('replicated');
    const { stderr } = await copies.start(empty.folder, { flags: [] }).done;
    assert.match(stderr, /start it with --failover.*another copy is active/);
    await first.stop();
    const alone = copies.start(empty.folder, { flags: [] });
    assert.equal(await copies.add('alone'), alone.pid);
    assert.ok(!existsSync(join(alone.folder, 'ledger.db-replica')));
    await alone.stop();
    const stale = await copies.start(first.folder).becomes('blocked', /turned off/);
    const last = copies.start(alone.folder);
    assert.equal(await copies.holds(['plain', 'replicated', 'alone']), last.pid);
    await copies.matches(await stale.becomes('standby'), last);
  },

  async 'what is erased leaves the changelog and the standby'(copies) {
    const [first, second] = await copies.pair();
    const secret = 'a secret that is to be erased';
    await copies.add('kept');
    await copies.add('gone', { text: secret.repeat(400) });
    const isInStandby = () => readFileSync(join(second.folder, 'ledger.db')).includes(secret);
    async function isInChangelog() {
      const { firstSeq, lastSeq } = await copies.bus.stream(CHANGELOG);
      for (let seq = firstSeq; seq <= lastSeq; seq++) {
        if (changesIn(decodeEntry(seq, await copies.bus.readBytes(CHANGELOG, seq))).includes(secret)) return true;
      }
      return false;
    }
    await until(async () => isInStandby() && (await isInChangelog()), 'the secret to spread');
    await copies.call('erase', { name: 'gone' });
    await until(async () => !isInStandby() && !(await isInChangelog()), 'the secret to go');
    await copies.matches(second, first);
  },
});

test.run();
