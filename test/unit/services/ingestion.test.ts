import { deepEqual, equal, ok } from 'node:assert/strict';
import { test } from 'uvu';
import { confirm, storeBlobPart } from '../../../internal/drones/services/ingestion/confirmations.ts';
import { migrations, storeRequest } from '../../../internal/drones/services/ingestion/requests.ts';
import { latestRequests } from '../../../internal/drones/services/ingestion/search.ts';
import { ingestionService, reschedule } from '../../../internal/drones/services/ingestion/service.ts';
import { idPrefix } from '../../../internal/runtime/api/clock.ts';
import { Database, SqliteDatabase } from '../../../internal/runtime/store/database.ts';
import { Chance } from '../../../internal/testing/chance.ts';
import { testService } from '../../../internal/testing/index.ts';
import {
  DroneAssigned,
  PackageCreated,
  RescheduleRefused,
  RescheduleRequested,
} from '../../../streams/delivery/index.ts';
import { droneRig } from './drone-rig.ts';
import { bookingOf, fleetOf, HOUR, START } from './samples.ts';

test("an owner's requests are all listed, however many have come since, and from before an upgrade", () => {
  const db = new Database(new SqliteDatabase(':memory:'));
  const [first, ...later] = migrations;
  const ids = Array.from({ length: 8000 }, (_, i) => String(i).padStart(4, '0'));
  const bookings = ids.map((id, i) => bookingOf(id, { ownerId: i % 7 === 0 ? 'rare' : 'busy' }));
  db.connection.exec(first);
  for (const { deliveryId, ownerId, ...rest } of bookings.slice(0, 1500)) {
    db.run('INSERT INTO requests VALUES (?, ?, 0, ?)', deliveryId, ownerId, JSON.stringify({ deliveryId, ...rest }));
  }
  for (const script of later) db.connection.exec(script);
  for (const booking of bookings.slice(1500)) storeRequest(db, booking, 0);

  const page = (before: string, limit: number) =>
    latestRequests(db, { ownerId: 'rare', before, limit }).map(({ booking }) => booking.deliveryId);
  const expected = ids.filter((_, i) => i % 7 === 0).reverse();
  deepEqual(page('~', 2000), expected);
  for (const from of [0, 100, 1000]) deepEqual(page(expected[from], 50), expected.slice(from + 1, from + 51));
});

test('a search by package, owner and time finds what a scan finds, also after the clock was set back', () => {
  const db = new Database(new SqliteDatabase(':memory:'));
  const [first, ...later] = migrations;
  const chance = new Chance(1);
  const all = Array.from({ length: 20_000 }, (_, i) => {
    const packageInfo = { packageId: i % 3 ? `p${i % 500}` : 'reused' };
    const booking = bookingOf(`${idPrefix(START + 10 * i)}${String(i % 9000).padStart(8, '0')}`, {
      ownerId: `o${i % 7}`,
      packageInfo,
    });
    return { booking, time: START + 10 * i - (i > 5000 && i < 12_000 ? 30_000 : 0) };
  });
  db.connection.exec(first);
  for (const { booking, time } of all.slice(0, 9000)) {
    db.run(
      'INSERT INTO requests VALUES (?, ?, ?, ?)',
      booking.deliveryId,
      booking.ownerId,
      time,
      JSON.stringify(booking),
    );
  }
  for (const script of later) db.connection.exec(script);
  for (const { booking, time } of all.slice(9000)) storeRequest(db, booking, time);

  const sometimes = (value) => (chance.happens(0.5) ? value : undefined);
  for (let round = 0; round < 200; round++) {
    const [a, b, c] = [0, 1, 2].map(() => chance.pick(all));
    const [ownerId, packageId] = [a.booking.ownerId, a.booking.packageInfo.packageId].map(sometimes);
    const [from, to, before] = [Math.min(a.time, b.time), Math.max(a.time, b.time), c.booking.deliveryId].map(
      sometimes,
    );
    const shortId = chance.happens(0.2) ? a.booking.deliveryId.slice(-8) : undefined;
    const wanted = { shortId, ownerId, packageId, from, to, before, limit: chance.pick([1, 50]) };
    const scanned = all
      .filter(({ time }) => time >= (from ?? 0) && time < (to ?? Infinity))
      .filter(({ booking }) => booking.deliveryId < (before ?? '~') && booking.ownerId === (ownerId ?? booking.ownerId))
      .filter(({ booking }) => booking.deliveryId.endsWith(shortId ?? ''))
      .filter(({ booking }) => !packageId || booking.packageInfo.packageId === packageId);
    const idsOf = (requests) => requests.map(({ booking }) => booking.deliveryId);
    deepEqual(idsOf(latestRequests(db, wanted)), idsOf(scanned.slice(-wanted.limit).reverse()), JSON.stringify(wanted));
  }
});

test('the parts of an upload that was not finished are removed, and those of the confirmation stay', async () => {
  const service = await testService(ingestionService);
  const booking = bookingOf('1', { confirmationRequired: 'Picture' });
  for (const hash of ['dropped', 'kept'])
    await service.call(storeBlobPart, { booking, type: 'Picture', hash, n: 1, text: 'b' });
  await service.call(confirm, {
    booking,
    hash: 'kept',
    confirmation: { confirmationType: 'Picture', confirmationBlob: 'a' },
  });
  await service.simulation.advance(HOUR);
  deepEqual(service.db.all('SELECT hash FROM blob_parts'), [{ hash: 'kept' }]);
});

test("a reschedule's event does not grow with the reschedules before it", async () => {
  const service = await testService(ingestionService);
  const booking = bookingOf('1');
  await service.call(reschedule, { booking, change: { deadline: null } });
  for (let i = 2; i <= 100; i++) {
    await service.call(reschedule, { booking, change: { dropOffLocation: `${'x'.repeat(190)} ${i}` } });
  }
  const events = service.simulation.emitted(RescheduleRequested);
  equal(events.length, 100);
  ok(events.every(({ changes }) => changes.length <= 9));
  deepEqual(
    events.at(-1)!.changes.map(({ revision }) => revision),
    [1, 93, 94, 95, 96, 97, 98, 99, 100],
  );
});

test('a reschedule that is overtaken still holds when the later one is refused', async () => {
  const ingestion = await testService(ingestionService);
  const booking = bookingOf('1');
  await ingestion.call(reschedule, { booking, change: { pickupLocation: 'Mill' } });
  await ingestion.call(reschedule, { booking, change: { pickupLocation: 'Atlantis' } });

  const { service: drone } = await droneRig(fleetOf('d1'));
  await drone.given(PackageCreated, booking);
  for (const data of ingestion.simulation.emitted(RescheduleRequested).reverse()) {
    await drone.when(RescheduleRequested, data);
  }
  drone.thenEmitted(
    [DroneAssigned, { revision: 1, pickupLocation: 'Mill' }],
    [RescheduleRefused, { revision: 2, pickupLocation: 'Mill' }],
  );
});

test.run();
