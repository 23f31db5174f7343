// Services as real processes, ended at the worst moment.
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { peek, storePath } from '../../internal/runtime/store/files.ts';
import { repoPath } from '../support/node.ts';
import { startCli } from '../support/system.ts';
import { until } from '../support/wait.ts';
import { sender } from './fixtures/toy.ts';
import { NOTER_CONSUMER, names, type Rig, rigged } from './rig.ts';

/** An ack-wait that no test outlasts shows that recovery does not wait for it. */
function startNoter({ broker, data }: Rig, env = {}) {
  return startCli(['run', repoPath('test/faults/fixtures/deadly.ts')], {
    NODE_OPTIONS: '--import tsx',
    NATS_URL: broker.url,
    QUADRILLE_DATA: data,
    QUADRILLE_ACK_WAIT: '1h',
    ...env,
  });
}

const column = ({ data }: Rig, sql: string) =>
  peek(storePath(data, 'noter'), (db) => db.connection.prepare(sql).pluck().all()) ?? [];
const notes = (rig: Rig) => column(rig, 'SELECT name FROM notes').sort();

async function sendAll(rig: Rig, all: string[]) {
  const source = await rig.run(sender);
  await source.send(all);
  await source.recorded();
}

test(
  'the work of a service killed in mid-batch resumes without waiting for ack-wait',
  rigged(async (rig) => {
    const all = names(100);
    await sendAll(rig, all);
    const doomed = startNoter(rig, { DIE_AT: 'n50' });
    await doomed.done;
    assert.is(doomed.child.signalCode, 'SIGKILL');
    const next = startNoter(rig);
    await until(() => notes(rig).length >= all.length, 'all notes').finally(next.stop);
    assert.equal(notes(rig), all.sort());
    assert.equal(column(rig, 'SELECT key FROM runtime_dead_letters'), []);
  }),
);

test(
  'a message whose handler kills the process is dead-lettered alone, and its neighbours finish',
  rigged(async (rig) => {
    const healthy = names(20);
    await sendAll(rig, healthy.toSpliced(10, 0, 'poison'));
    let running = startNoter(rig, { DIE_AT: 'poison' });
    const finished = () => {
      if (running.child.signalCode) running = startNoter(rig, { DIE_AT: 'poison' });
      return notes(rig).length >= healthy.length;
    };
    await until(finished, 'the neighbours', 60_000).finally(() => running.stop());
    assert.equal(notes(rig), healthy.sort());
    assert.equal(column(rig, "SELECT key || ': ' || reason FROM runtime_dead_letters"), [
      'poison: the process ended 3 times while handling this',
    ]);
  }),
);

test(
  'a second writer of a store is refused, and SIGTERM then drains the first cleanly',
  rigged(async (rig) => {
    const first = startNoter(rig);
    await until(() => first.printed.stderr.includes('"ready"'), 'the first to be ready');
    const second = await startNoter(rig).done;
    assert.is(second.code, 1);
    assert.match(second.stderr, /noter is already running, and a store has one writer/);

    await (await rig.run(sender)).send(names(3000));
    await until(() => notes(rig).length > 0, 'work to begin');
    assert.is((await first.stop()).code, 0);
    const handled = notes(rig).length;
    assert.is(await rig.held('toy.noted'), handled, 'all that it emitted is published');
    const acked = async () => {
      const { delivered, num_ack_pending } = await rig.manager.consumers.info('TOY', NOTER_CONSUMER);
      return delivered.consumer_seq - num_ack_pending === handled;
    };
    await until(acked, 'all that it handled to be acked');
  }),
);

test.run();
