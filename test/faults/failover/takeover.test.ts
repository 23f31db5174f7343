import assert from 'node:assert/strict';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { test } from 'uvu';
import { readCopies } from '../../../internal/runtime/replication/copies.ts';
import { consumerFilter } from '../../../streams/topology.ts';
import { until } from '../../support/wait.ts';
import { scenarios, tablesIn } from './copies.ts';

const numbered = (prefix: string, length: number) => Array.from({ length }, (_, i) => `${prefix}${i}`);

scenarios({
  async 'a copy dies with its disk in mid-flow: nothing is lost or doubled, and an empty folder catches up'(copies) {
    const [first, second] = await copies.pair();
    const names = numbered('row', 300);
    await copies.add('large', { bytes: 3_000_000 });
    const adding = Promise.all(
      [0, 1, 2].map(async (lane) => {
        for (const [i, name] of names.entries()) {
          if (i === 150 && lane === 0)
            await first.stop('SIGKILL').then(() => rmSync(first.folder, { recursive: true }));
          if (i % 3 === lane) await copies.add(name);
        }
      }),
    );
    await adding;
    assert.equal(await copies.holds(['large', ...names]), second.pid);
    const third = await copies.start(first.folder).becomes('standby');
    await copies.matches(third, second);
    // Or a restart of the whole site would wait for the lost copy.
    await until(async () => (await readCopies(copies.bus)).every(({ pid }) => pid !== first.pid), 'it to be forgotten');
  },

  async 'a frozen copy that comes back neither answers nor calls out, and stands by without a snapshot'(copies) {
    const [first, second] = await copies.pair();
    await copies.add('before');
    first.child.kill('SIGSTOP');
    await copies.bus.publish([{ subject: 'ledger.called', body: '{"name":"once"}' }]);
    const lost = copies.call('add', { name: 'sent only to the frozen copy' }).catch(() => 'no answer');
    assert.equal(await copies.add('meanwhile'), second.pid);
    await until(() => readFileSync(copies.calls, 'utf8'), 'the call');
    second.child.kill('SIGSTOP');
    const stale = copies.call('names');
    first.child.kill('SIGCONT');
    await until(() => first.printed.stderr.includes('another copy has taken over'), 'the fence');
    second.child.kill('SIGCONT');
    assert.equal((await stale).pid, second.pid);
    assert.equal(await lost, 'no answer');
    await first.becomes('standby');
    await copies.holds(['before', 'meanwhile']);
    await copies.matches(first, second);
    assert.equal(readFileSync(copies.calls, 'utf8'), `once ${second.pid}\n`);
    assert.doesNotMatch(first.printed.stderr, /loading a snapshot/);
  },

  async 'a last message that goes to another client, as to a replaced copy, does not wait for the ack wait'(copies) {
    await copies.start(undefined, { flags: ['--failover', '--ack-wait', '10m'] }).becomes('active');
    await copies.add('before');
    const isCalled = (name) => existsSync(copies.calls) && readFileSync(copies.calls, 'utf8').includes(`${name} `);
    let taken: string | undefined;
    const other = copies.bus.pull(consumerFilter('ledger', ['ledger.called']), {
      onDelivery: ({ bytes }) => (taken = JSON.parse(Buffer.from(bytes).toString()).name),
      onEnd: () => taken || other.request(1),
      onTrouble() {},
    });
    other.request(1);
    for (let i = 0; !taken; i++) {
      await copies.bus.publish([{ subject: 'ledger.called', body: `{"name":"call${i}"}` }]);
      await until(() => taken || isCalled(`call${i}`), 'the message to be delivered');
    }
    other.close();
    await until(() => isCalled(taken), 'the message that the other client took');
  },

  async 'a message that ends each copy in turn becomes a dead letter'(copies) {
    let copy = await copies.start().becomes('active');
    await copies.add('before');
    await copies.bus.publish([{ subject: 'ledger.poisoned', body: '{"name":"poison"}' }]);
    const isSetAside = () => {
      if (copy.child.signalCode) copy = copies.start(copy.folder);
      return copy.printed.stderr.includes('the process ended 3 times');
    };
    await until(isSetAside, 'the dead letter', 60_000);
    assert.equal(await copies.add('after'), copy.pid);
  },

  async 'a handler that blocks for longer than the lease does not cost it'(copies) {
    const [first] = await copies.pair();
    await copies.add('before');
    await copies.call('block', { ms: 4000 }).catch(() => {});
    assert.equal(await copies.add('after'), first.pid);
  },

  async 'a rolling deploy: a broken migration changes nothing, a good one reaches the standby, and an old copy waits'(
    copies,
  ) {
    const old = await copies.start().becomes('active');
    await copies.add('one');
    const broken = await copies.start(undefined, { version: 'broken' }).becomes('standby');
    assert.equal((await old.stop()).code, 0);
    assert.match((await broken.done).stderr, /ledger cannot start.*NOT NULL constraint failed/);
    const again = await copies.start(old.folder).becomes('active');
    const upgraded = await copies.start(broken.folder, { version: '2' }).becomes('standby');
    await again.stop();
    assert.equal(await copies.add('two'), upgraded.pid);
    const late = await copies.start(old.folder).becomes('blocked', /must be upgraded/);
    await copies.matches(late, upgraded);
    assert.equal(typeof tablesIn(late.folder)[0][0].extra, 'bigint');
  },
});

test.run();
