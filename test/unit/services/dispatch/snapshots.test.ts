import assert from 'node:assert/strict';
import { test } from 'uvu';
import { droneService } from '../../../../internal/drones/services/drone/service.ts';
import { on } from '../../../../internal/runtime/index.ts';
import { testService } from '../../../../internal/testing/index.ts';
import { DeliveryCancelled, PackageCreated } from '../../../../streams/delivery/index.ts';
import { at, bookingOf, cancelled, DAY, fleetOf, HOUR } from '../samples.ts';
import { calls } from './operation.ts';

const ROUND = 12;
const bookingNumber = (n: number) => bookingOf(`${n}`, { pickupTime: at(DAY + (n >> 1) * HOUR) });

/** Drones with 60 bookings. `rowsRead` is how many rows of `slots` the last start got from the store. */
async function booked(droneIds = ['d1', 'd2']) {
  const read: unknown[] = [];
  const noting =
    (db, method: string) =>
    (...input) =>
      read[read.push(db[method](...input)) - 1];
  const source = () => {
    const drone = droneService({ fleet: fleetOf(...droneIds), droneSilence: DAY, snapshotRound: ROUND });
    const [start, ...others] = drone.handlers as any[];
    const handle = (_, context) => {
      const { db, now } = context;
      read.length = 0;
      return start.handle(_, { now, db: { run: noting(db, 'run'), get: noting(db, 'get'), all: noting(db, 'all') } });
    };
    return { ...drone, handlers: [{ ...start, handle }, ...others] };
  };
  const service = await testService(source);
  for (let n = 0; n < 60; n++) await service.given(PackageCreated, bookingNumber(n));
  const calendars = async () => {
    const find = (droneId: string) => service.call(calls.find, { droneId, after: 0, limit: 100 });
    return [await find('d1'), await find('d2')];
  };
  const rowsRead = () => read.flatMap((result: any) => (result?.columns ? JSON.parse(result.columns)[0] : [])).length;
  return { service, source, rowsRead, calendars };
}

test('a start reads only the rows of the latest reservations, and has them all', async () => {
  const { service, source, rowsRead, calendars } = await booked();
  const before = await calendars();
  await service.simulation.restart(source);
  assert.ok(rowsRead() > 0 && rowsRead() <= ROUND, `it read ${rowsRead()} rows`);
  assert.deepEqual(await calendars(), before);
});

test('a start reads no more rows after most drones have left the fleet', async () => {
  const { service, source, rowsRead } = await booked(Array.from({ length: 40 }, (_, i) => `d${i + 1}`));
  await service.call(calls.replaceFleet, { fleet: fleetOf('d1', 'd2'), dryRun: false });
  for (let n = 60; n < 120; n++) await service.given(PackageCreated, bookingNumber(n));
  await service.simulation.restart(source);
  assert.ok(rowsRead() <= ROUND, `it read ${rowsRead()} rows`);
});

test('cancelled reservations stay gone after a start, and the notes of them do not pile up', async () => {
  const { service, source, calendars } = await booked();
  for (let n = 59; n > 2; n--) {
    await service.given(DeliveryCancelled, cancelled(bookingNumber(n)));
    assert.ok(service.db.all('SELECT id FROM released_slots').length <= ROUND);
  }
  await service.given(PackageCreated, bookingNumber(60));
  const before = await calendars();
  await service.simulation.restart(source);
  assert.deepEqual(await calendars(), before);
  assert.equal(before.flatMap(({ reservations }) => reservations).length, 4);
});

test('a start sees the changes of a replacement that knows only the table of slots', async () => {
  const { service, source, calendars } = await booked();
  const keepOne = on(PackageCreated, {}, (_, { db }) => {
    db.run("DELETE FROM slots WHERE delivery_id != '0'");
    db.run("INSERT INTO slots VALUES (NULL, 'd2', 'new', 2000000000, 2000000600)");
  });
  await service.simulation.restart({ ...source(), handlers: [keepOne] });
  await service.given(PackageCreated, bookingNumber(60));
  await service.simulation.restart(source);
  const seen = (await calendars()).map((it) => [it.reservationCount, it.reservations[0]?.deliveryId]);
  assert.deepEqual(seen.flat(), [1, '0', 1, 'new']);
});

const MOVES = {
  'in place': "UPDATE slots SET drone_id = 'd2', from_second = 2000000000, to_second = 2000000600 WHERE id = 1",
  'under its old id': "INSERT OR REPLACE INTO slots VALUES (1, 'd2', '0', 2000000000, 2000000600)",
};

for (const [how, sql] of Object.entries(MOVES)) {
  test(`a start sees a slot that a replacement has moved ${how}`, async () => {
    const { service, source, calendars } = await booked();
    const move = on(PackageCreated, {}, (_, { db }) => void db.run(sql));
    await service.simulation.restart({ ...source(), handlers: [move] });
    await service.given(PackageCreated, bookingNumber(60));
    await service.simulation.restart(source);
    const [d1, d2] = await calendars();
    assert.deepEqual([d1.reservationCount, d2.reservationCount], [29, 31]);
    assert.equal(d2.reservations.at(-1)?.deliveryId, '0');
  });
}

test.run();
