import { deepEqual, equal, match, rejects } from 'node:assert/strict';
import { test } from 'uvu';
import { droneDelivery } from '../../../internal/drones/application.ts';
import { packageService } from '../../../internal/drones/services/package/service.ts';
import { admitReplacements, checkReplacements } from '../../../internal/platform/app/replacements.ts';
import { describe } from '../../../internal/runtime/api/description.ts';
import { inPlace } from '../../../internal/runtime/api/service.ts';
import { defineEvent, defineService, on, z } from '../../../internal/runtime/index.ts';
import { openStore } from '../../../internal/runtime/store/store.ts';
import { SimulatedClock } from '../../../internal/testing/clock.ts';
import { SimulatedDatabase } from '../../../internal/testing/database.ts';
import { simulate } from '../../../internal/testing/index.ts';
import {
  DeliveryCancelled,
  DeliveryFailed,
  DeliveryRequested,
  PackageCreated,
} from '../../../streams/delivery/index.ts';

const hear = (event, effects = {}) => on(event, effects, () => {});
const mine = (handlers) => [
  describe(inPlace(defineService({ name: 'mine', replaces: 'package', handlers }), packageService)),
];
const found = async (handlers) =>
  (await checkReplacements(droneDelivery, mine(handlers))).map(
    ({ severity = 'problem', trigger }) => `${severity} ${trigger}`,
  );
const create = hear(DeliveryRequested, { emits: [PackageCreated] });
const undo = [hear(DeliveryFailed), hear(DeliveryCancelled)];

test('a copy keeps the contract, and a missing query is a warning', async () => {
  deepEqual(await found(packageService.handlers), []);
  deepEqual(await found([create, ...undo]), ['warning rpc.package.find']);
});

test('a missing undo fails the check, and the replacement may still run', async () => {
  deepEqual(await found([create, undo[0]]), ['problem delivery.cancelled', 'warning rpc.package.find']);
  equal((await admitReplacements(droneDelivery, mine([create]))).length, 3);
});

test('a replacement that would strand bookings, or bypass a gate, may not run', async () => {
  const refuses = (handlers, reason) => rejects(admitReplacements(droneDelivery, mine(handlers)), reason);
  await refuses([hear(DeliveryRequested), ...undo], /delivery.package.created: it never emits this, and drone would/);
  await refuses([hear(DeliveryFailed, { emits: [PackageCreated] })], /delivery.requested: it does not hear this/);
  const thin = defineEvent({ ...PackageCreated, data: z.object({ deliveryId: z.string() }) });
  await refuses(
    [hear(DeliveryRequested, { emits: [thin] }), ...undo],
    /incompatible-schema: .* mine may send .*, and drone expects/,
  );
  await refuses(
    [hear(DeliveryRequested, { emits: [PackageCreated], ungated: true }), ...undo],
    /does not wait for the gates/,
  );
});

const TABLE = 'CREATE TABLE counts (n INTEGER); INSERT INTO counts VALUES (0)';
const BUMP = 'UPDATE counts SET n = n + 1';
const original = defineService({ name: 'counter', migrations: [TABLE, BUMP], handlers: [] });
const replacement = (migrations) => inPlace({ name: 'mine', replaces: 'counter', migrations, handlers: [] }, original);
const opened = (...services) => {
  const db = new SimulatedDatabase();
  for (const service of services) openStore(db, service, new SimulatedClock(0));
  return db;
};

test('a script that both services have runs once, whichever of them comes first', () => {
  const copy = replacement([TABLE, BUMP, BUMP]);
  for (const order of [
    [original, copy, original, copy],
    [copy, original],
  ]) {
    deepEqual(opened(...order).all('SELECT n FROM counts'), [{ n: 2 }]);
  }
});

test("a replacement may read the other's tables, even in a new store, and may not change them", async () => {
  deepEqual(opened(replacement(['CREATE TABLE own AS SELECT n FROM counts'])).all('SELECT n FROM own'), [{ n: 1 }]);
  for (const script of ['ALTER TABLE counts ADD COLUMN m', 'DROP TABLE counts', 'CREATE TABLE counts (m)']) {
    await rejects(async () => opened(original, replacement([script])), /tables of counter, which needs them unchanged/);
  }
});

test('under faults, each event is handled once by one of the two, as they change places', async () => {
  const Placed = defineEvent({ type: 'order.placed', summary: '', key: 'id', data: z.object({ id: z.string() }) });
  const version = (name, more = {}) =>
    defineService({
      name,
      migrations: ['CREATE TABLE seen (id, by)'],
      handlers: [on(Placed, {}, ({ id }, { db }) => db.run('INSERT INTO seen VALUES (?, ?)', id, name))],
      ...more,
    });
  const versions = [version('stock'), version('mine', { replaces: 'stock' })];
  for (let seed = 1; seed <= 5; seed++) {
    const simulation = await simulate([versions[0]], { seed, faults: true });
    for (let i = 0; i < 40; i++) {
      simulation.publish(Placed, { id: `o-${i}` });
      await simulation.advance(5);
      if (i % 10 === 5) await simulation.restart(versions[((i + 5) / 10) % 2]);
    }
    await simulation.settle();
    const counts = 'SELECT count(*) AS rows, count(DISTINCT id) AS ids, count(DISTINCT by) AS services FROM seen';
    deepEqual(simulation.db(versions[1]).get(counts), { rows: 40, ids: 40, services: 2 });
  }
});

test('replaces must be a name', async () => {
  const error = await (async () => defineService({ name: 'mine', replaces: original as any, handlers: [] }))().catch(
    String,
  );
  match(String(error), /replaces must be the name of a service/);
});

test('a replacement finds the newest tables of the other service in a store that an older version left', () => {
  const db = new SimulatedDatabase();
  openStore(db, { ...original, migrations: [TABLE] }, new SimulatedClock(0));
  openStore(db, replacement([]), new SimulatedClock(0));
  deepEqual(db.all('SELECT n FROM counts'), [{ n: 1 }]);
});

test.run();
