import { deepEqual, doesNotMatch, equal, match } from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { headers } from 'nats';
import { test } from 'uvu';
import { lock } from '../../../internal/runtime/store/files.ts';
import { hasGreeted, outsider } from '../../support/flows.ts';
import { testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { userProject } from './project.ts';

const project = userProject();
const till = (cents: string, file = 'till.js') =>
  project.write(
    file,
    `import { defineEvent, defineService, on, query, z } from 'quadrille';
     const event = (type) => defineEvent({ type, summary: '', external: true, data: z.object({ cents: z.number() }) });
     const Billed = event('till.billed');
     export default defineService({
       name: 'till',
       migrations: ['CREATE TABLE total (cents); INSERT INTO total VALUES (0)'],
       handlers: [
         on(event('order.placed'), { emits: [Billed] }, ({ cents }, { db, emit }) => {
           db.run('UPDATE total SET cents = cents + ?', ${cents});
           emit(Billed, { cents });
         }),
         query('total', z.object({}), (_, db) => db.get('SELECT cents FROM total').cents),
       ],
     });`,
  );
const APP = project.write(
  'app.js',
  `import { defineApp, defineService } from 'quadrille';
   export default defineApp({ name: 'shop', services: [defineService({ name: 'orders', handlers: [] })] });`,
);
const system = await testSystem({ fleet: null, env: { QUADRILLE_APP: APP } });
const flow = await outsider(system);
const totalIs = (cents) => until(async () => (await flow.call('till', 'total')) === cents, `a total of ${cents}`);
const streams = async () => (await flow.connection.jetstreamManager()).streams;

test.after(() => system.close());

test('under "up", the service stops, is rebuilt from its module, and starts again with the fix', async () => {
  const up = system.start(['up', '--with', till('-cents')]);
  await hasGreeted(up);
  for (let i = 0; i < 1500; i++) flow.connection.publish('order.placed', '{"cents": 1}');
  // The first of these becomes a dead letter, and the second corrects it.
  for (const data of [{ cents: 'many' }, { cents: 500 }]) {
    const key = headers();
    key.set('Idempotency-Key', 'k');
    flow.connection.publish(
      'order.placed',
      JSON.stringify({ specversion: '1.0', id: 'e', source: '/shop', type: 'order.placed', data }),
      { headers: key },
    );
  }
  await totalIs(-2000);
  const { pid } = await flow.call('orders', 'runtime.status');

  till('cents');
  const { stdout, stderr } = await system.cli(['rebuild', 'till']);
  deepEqual([stdout, stderr], ['Rebuilt the tables of till from 1,501 events. Nothing was emitted or called.\n', '']);
  equal(await flow.call('till', 'total'), 2000);
  doesNotMatch(up.printed.stderr, /starting it again/);
  await flow.publish('order.placed', { cents: 7 }, { id: 'last' });
  await totalIs(2007);
  await until(async () => (await (await streams()).info('TILL')).state.messages === 1502, 'one event for each order');
  equal((await flow.call('orders', 'runtime.status')).pid, pid);
  deepEqual(
    (await flow.consumersOf('till')).filter((name) => name.includes('rebuild')),
    [],
  );
  await up.stop();
});

test('a process that waits for its store does not outlive a killed "up"', async () => {
  const giveBack = lock(join(system.data, 'till.db-loan'), 'taken');
  const up = system.start(['up', '--with', till('cents')]);
  await hasGreeted(up);
  match(up.printed.stderr, /waiting until the command that has its store ends/);
  // Its output ends when the last of its processes does.
  let hasEnded = false;
  up.child.once('close', () => (hasEnded = true)).kill('SIGKILL');
  await until(() => hasEnded, 'its processes to end').finally(giveBack);
});

test('it says what to stop, what is missing and which event fails, and a killed rebuild changes nothing', async () => {
  const refusal = async (...args) => (await system.cli(['rebuild', ...args])).stderr;
  const running = await system.run([till('cents')]);
  match(await refusal('till'), /till is running.* Stop its process/);
  match(await refusal('tll'), /no store of a service tll. It has: orders, till/);
  await running.stop();

  await refusal('till', '--with', till("cents === 7 ? process.kill(process.pid, 'SIGKILL') : 0", 'dying.js'));
  const failing = till('cents === 7 ? missing : 2 * cents', 'failing.js');
  match(await refusal('till', '--with', failing), /it fails on order.placed last: missing is not defined/);
  const unchanged = await system.run([till('cents')]);
  await totalIs(2007);
  await unchanged.stop();

  equal(await refusal('till', '--with', failing, '--skip', 'last'), '');
  await (await streams()).deleteMessage('ORDER', 10);
  match(await refusal('till'), /history is incomplete, as the streams lack 1 of the 1503 events/);
  equal(existsSync(join(system.data, 'till.db-rebuild')), false);
  await system.run([till('cents')]);
  await totalIs(4000);
});

test.run();
