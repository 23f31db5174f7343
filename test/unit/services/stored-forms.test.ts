import { deepEqual, equal, ok } from 'node:assert/strict';
import { test } from 'uvu';
import { listDeliveries } from '../../../internal/drones/services/delivery/lists.ts';
import type { Saga } from '../../../internal/drones/services/delivery/saga.ts';
import * as sagas from '../../../internal/drones/services/delivery/sagas.ts';
import * as jobs from '../../../internal/drones/services/drone/records.ts';
import * as requests from '../../../internal/drones/services/ingestion/requests.ts';
import { findMetadata, latestRequests } from '../../../internal/drones/services/ingestion/search.ts';
import * as uses from '../../../internal/drones/services/package/uses.ts';
import { idPrefix } from '../../../internal/runtime/api/clock.ts';
import { Database, SqliteDatabase } from '../../../internal/runtime/store/database.ts';
import { Chance } from '../../../internal/testing/chance.ts';
import { booking, CONFIRMATION_TYPES, plan, SIZES, STATUSES } from '../../../streams/delivery/booking.ts';
import { packBooking, unpackBooking } from '../../../streams/delivery/packed.ts';
import { at, bookingOf, FAILURE, planOf, START } from './samples.ts';

/** A store as version 0.3 left it, with what `fill` wrote then, and upgraded since. */
function upgraded(migrations: string[], released: number, fill: (db: Database) => void = () => {}): Database {
  const db = new Database(new SqliteDatabase(':memory:'));
  for (const script of migrations.slice(0, released)) db.exec(script);
  fill(db);
  for (const script of migrations.slice(released)) db.exec(script);
  return db;
}

const ask = (query, input: object, db: Database) => query.handle(input, db);
const idAt = (i: number) => `${idPrefix(START + i)}${String(i).padStart(8, '0')}`;

const plain = bookingOf('plain', { pickupTime: '1970-01-01T00:00:00.000Z', deadline: '1970-01-01T00:00:00.000Z' });
const full = bookingOf('full', {
  pickupLocation: '0',
  dropOffLocation: { latitude: -0.1234567890123, longitude: 1e-7, altitude: 0 },
  pickupTime: '2030-01-01T02:00:00+02:00',
  deadline: at(5000),
  expedited: true,
  confirmationRequired: 'Voice',
  packageInfo: { packageId: '007', size: 'Large', weight: 0, tag: '' },
  metadata: JSON.parse('{"__proto__":{"a":[0,null]},"ü":"😀"}'),
});

test('the full sample has every field, so that a new one cannot go unstored', () => {
  deepEqual(Object.keys(full).sort(), Object.keys(booking.shape).sort());
  deepEqual(Object.keys(full.packageInfo).sort(), Object.keys(booking.shape.packageInfo.shape).sort());
  deepEqual(Object.keys(planOf(full)).sort(), Object.keys(plan.shape).sort());
});

test('every size and confirmation is read back, and so is a booking with no times', () => {
  for (const confirmationRequired of ['None', ...CONFIRMATION_TYPES] as const) {
    for (const size of SIZES) {
      const one = bookingOf('1', { confirmationRequired, packageInfo: { ...plain.packageInfo, size } });
      deepEqual(unpackBooking('1', JSON.parse(JSON.stringify(packBooking(one)))), one);
    }
  }
});

test('a request is read as it was stored, by this version or an earlier one', () => {
  const old = [plain, full].map((one) => ({ ...one, deliveryId: `${one.deliveryId}-old` }));
  const db = upgraded(requests.migrations, 4, (db) => {
    for (const one of old) db.run("INSERT INTO requests VALUES (?, 'acme', 0, ?)", one.deliveryId, JSON.stringify(one));
  });
  for (const one of [plain, full]) requests.storeRequest(db, one, 0);
  const all = [...old, plain, full];
  for (const one of all) deepEqual(requests.loadRequest(db, one.deliveryId)?.booking, one);
  equal(latestRequests(db, { packageId: '007', limit: 9 }).length, 2);
  deepEqual(ask(findMetadata, { among: all.map(({ deliveryId }) => deliveryId) }, db).sort(), [
    ['full', full.metadata],
    ['full-old', full.metadata],
  ]);
});

test('a job is read as it was stored', () => {
  const db = upgraded(jobs.migrations, 0);
  const slot = { id: 7, from: 100, to: 250 };
  for (const job of [
    { state: 'booked', plan: planOf(plain), slot, answered: [], reassignments: 0, firstETA: undefined },
    { state: 'booked', plan: planOf(full, { revision: 3 }), slot, answered: [1, 3], reassignments: 2, firstETA: at(9) },
  ] satisfies jobs.Job[]) {
    jobs.saveJob(db, job.plan.deliveryId, job);
    deepEqual(jobs.loadJob(db, job.plan.deliveryId), job);
  }
});

test('a saga is read as it was stored, with all of a plan, part of one or none', () => {
  const db = upgraded(sagas.migrations, 0);
  const begun = { delivery: { ...full, status: 'pending', createdAt: at(0) }, assignment: 0, cleared: false };
  const planned = { ...begun.delivery, droneId: '', pickupETA: at(1), deliveryETA: at(2), distanceKm: 0 };
  const lost = { ...begun.delivery, status: 'failed', droneId: 'd1', distanceKm: 2, failure: FAILURE, late: false };
  sagas.insert(db, begun as Saga);
  deepEqual(sagas.load(db, 'full'), begun);
  for (const saga of [
    { delivery: { ...planned, status: 'scheduled' }, assignment: 1, revision: 0, cleared: false },
    { delivery: lost, assignment: 2, revision: 4, cleared: true, misses: at(3), clearanceDeferred: true },
  ]) {
    sagas.update(db, saga as Saga);
    deepEqual(sagas.load(db, 'full'), saga);
  }
});

test('a list of deliveries is what a scan finds, across segments and with ids that came out of order', () => {
  const chance = new Chance(1);
  const all = Array.from({ length: 9000 }, (_, i) => ({
    ...bookingOf(idAt(i), { ownerId: i % 100 ? `o${i % 3}` : 'rare' }),
    status: i > 1000 && chance.happens(0.7) ? 'scheduled' : chance.pick(STATUSES.filter((it) => it !== 'scheduled')),
    createdAt: at(i),
  }));
  const arrivals = all.map((delivery, i) => ({ delivery, turn: i + chance.pick([0, 0, 0, 40, 3000, -3000]) }));
  const stored = arrivals.sort((a, b) => a.turn - b.turn).map(({ delivery }) => ({ delivery, assignment: 0 }) as Saga);
  const db = upgraded(sagas.migrations, 4, (db) => {
    for (const saga of stored.slice(0, 3000)) {
      const { deliveryId, ownerId, status } = saga.delivery;
      db.run('INSERT INTO deliveries VALUES (?, ?, ?, ?)', deliveryId, ownerId, status, JSON.stringify(saga));
    }
  });
  for (const saga of stored.slice(3000)) sagas.insert(db, { ...saga, cleared: false });
  equal(db.all('SELECT DISTINCT segment FROM deliveries').length, 5);

  const sometimes = (value) => (chance.happens(0.5) ? value : undefined);
  for (let round = 0; round < 200; round++) {
    const [a, b, c] = [0, 1, 2].map(() => chance.pick(all));
    const ownerId = chance.pick(['rare', a.ownerId, a.ownerId, undefined]);
    const [status, after, before, to] = [a.status, b.deliveryId, c.deliveryId, Date.parse(a.createdAt)].map(sometimes);
    const wanted = { ownerId, status, after, before, to, limit: chance.pick([1, 50, 1001]) };
    const scanned = all
      .filter((one) => one.ownerId === (ownerId ?? one.ownerId) && one.status === (status ?? one.status))
      .filter(({ deliveryId }) => deliveryId >= (after ?? '') && deliveryId < (before ?? '~'))
      .filter(({ createdAt }) => Date.parse(createdAt) < (to ?? Infinity));
    const idsOf = (deliveries) => deliveries.map(({ deliveryId }) => deliveryId);
    const found = idsOf(ask(listDeliveries, wanted, db));
    deepEqual(found, idsOf(scanned.slice(-wanted.limit).reverse()), JSON.stringify(wanted));
  }
});

test('a package is found in any segment, and an erased one leaves nothing in the index', () => {
  const add = (db: Database, i: number, conflict = 'IGNORE', withdrawn = 0) =>
    db.run(
      `INSERT OR ${conflict} INTO uses VALUES (?, 'acme', ?, 'Small', ?, NULL, ?)`,
      `p${i % 4000}`,
      idAt(i),
      i,
      withdrawn,
    );
  const db = upgraded(uses.migrations, 2, (db) => {
    for (let i = 0; i < 3000; i++) add(db, i);
  });
  for (let i = 3000; i < 7000; i++) add(db, i);
  const weightOf = (packageId: string) => ask(uses.findPackage, { packageId }, db)?.weight;
  deepEqual(['p0', 'p2999', 'p3500', 'p'].map(weightOf), [4000, 6999, 3500, undefined]);
  add(db, 4000, 'REPLACE', 1);
  equal(weightOf('p0'), 0);
  const isIndexed = () => db.get("SELECT 1 FROM uses_by_package WHERE package_id = 'p0'");
  ok(isIndexed());
  for (const i of [0, 4000]) db.run('DELETE FROM uses WHERE delivery_id = ?', idAt(i));
  ok(!isIndexed());
});

test.run();
