import { deepEqual, equal, match } from 'node:assert/strict';
import { test } from 'uvu';
import { connect } from '../../../internal/platform/client/index.ts';
import { hasGreeted, isReady, outsider } from '../../support/flows.ts';
import { testFleet, testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { userProject } from './project.ts';

const project = userProject();
const module = (name, { replaces = 'package', emits = 'PackageCreated' } = {}) =>
  project.write(
    `${name}.js`,
    `import { defineService, on, query, z } from 'quadrille';
     import { DeliveryCancelled, DeliveryFailed, DeliveryRequested, PackageCreated } from 'quadrille/events';
     export default defineService({
       name: '${name}',
       replaces: '${replaces}',
       migrations: ['CREATE TABLE parcels (id TEXT)'],
       handlers: [
         on(DeliveryRequested, { emits: [${emits}] }, (booking, { db, emit }) => {
           db.run('INSERT INTO parcels VALUES (?)', booking.deliveryId);
           emit(PackageCreated, booking);
         }),
         on(DeliveryFailed, {}, () => {}),
         on(DeliveryCancelled, {}, () => {}),
         query('count', z.object({}), (_, db) => db.get(
           'SELECT (SELECT count(*) FROM parcels) AS own, (SELECT count(*) FROM uses) AS theirs')),
       ],
     });`,
  );
const MINE = module('my-packages');
const system = await testSystem({ fleet: testFleet({ drones: 50 }) });
const json = async (...args) => JSON.parse((await system.cli(args)).stdout);
const pids = async () =>
  (await system.get('/api/status')).services.flatMap(({ name, pid }) => (name === 'package' ? [] : pid));

test.after(() => system.close());

test('a replacement that cannot work is refused, with the reason', async () => {
  const refusals: [string[], RegExp][] = [
    [['run', module('idle', { emits: '' })], /broken-contract: idle on delivery.package.created/],
    [['check', module('lost', { replaces: 'pakage' })], /These can be replaced: package, drone/],
    [['check', module('front', { replaces: 'ingestion' })], /cannot replace ingestion/],
    [['up', '--with', MINE, '--with', module('rival')], /my-packages and rival both replace package/],
  ];
  for (const [args, reason] of refusals) {
    const { code, stderr } = await system.cli(args);
    match(stderr, reason);
    equal(code, 1);
  }
});

test('a replacement shares the broker login of the service that it replaces', async () => {
  const { users } = await json('permissions', MINE, '--json');
  const [{ permissions }, ...others] = users.filter(({ user }) => user.includes('package'));
  deepEqual(
    [permissions.subscribe.filter((subject) => /^rpc.package.\w+$/.test(subject)), others],
    [['rpc.package.count', 'rpc.package.find'], []],
  );
});

test('it takes over from a running "up" and gives back, under load, and no other process restarts', async () => {
  const up = system.start(['up']);
  await hasGreeted(up);
  const before = await pids();
  const booked: string[] = [];
  let isBooking = true;
  const load = (async () => {
    while (isBooking) {
      const id = await system.book();
      booked.push(id);
      await system.get(`/api/deliveries/${id}`);
    }
  })();
  const flow = await outsider(system);
  await flow.appears('delivery.package.created');

  const mine = system.start(['run', MINE]);
  await isReady(mine);
  match(mine.printed.stderr, /my-packages runs in the place of package/);
  await until(async () => (await flow.call('package', 'count')).own > 0, 'the replacement to get a booking');
  await mine.stop();
  await until(() => up.printed.stderr.includes('package is back in its own place'), 'the return to be announced');
  isBooking = false;
  await load;

  await until(async () => (await flow.stored('delivery.package.created')).length >= booked.length, 'every package');
  deepEqual(await pids(), before);
  await up.stop();

  const again = system.start(['up', '--with', MINE]);
  await hasGreeted(again);
  match(again.printed.stdout, /my-packages runs in the place of package/);
  const { own, theirs } = await json('call', 'my-packages', 'count');
  equal(own + theirs, booked.length);

  const { default: declared } = await import(MINE);
  const client = await connect({ natsUrl: system.broker.url, data: system.data });
  const counted = await client.call(declared, declared.handlers.at(-1), {}).finally(() => client.close());
  deepEqual(counted, { own, theirs });
});

test('the commands and the gateway know who is in whose place', async () => {
  match((await system.cli(['status'])).stdout, /my-packages \(in place of package\) +up/);
  const { code, stdout } = await system.cli(['check']);
  match(
    stdout,
    /^warning: broken-contract: my-packages on rpc.package.find: .*\nNo problems in .*my-packages \(in place of package\)/,
  );
  equal(code, 0);
  match((await system.cli(['retire', 'my-packages'])).stderr, /To go back/);
  const { status, body } = await system.http('GET', '/api/packages/p-1');
  deepEqual([status, body.detail], [501, 'my-packages runs in the place of package, and has no query "find"']);
});

test.run();
