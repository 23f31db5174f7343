import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { eraseExpired } from '../../../internal/drones/services/delivery/erasure.ts';
import { migrations } from '../../../internal/drones/services/delivery/sagas.ts';
import { deliveryService } from '../../../internal/drones/services/delivery/service.ts';
import { packageService } from '../../../internal/drones/services/package/service.ts';
import { inPlace } from '../../../internal/runtime/api/service.ts';
import { defineService, on } from '../../../internal/runtime/index.ts';
import { SqliteDatabase } from '../../../internal/runtime/store/database.ts';
import { simulate } from '../../../internal/testing/index.ts';
import { CancelRequested, DeliveryErased, DeliveryRequested } from '../../../streams/delivery/index.ts';

const DAY = 86_400_000;
const delivery = deliveryService({ bookingTimeout: 1000 * DAY, confirmationTimeout: DAY });
const booking = (deliveryId) => ({
  deliveryId,
  ownerId: 'acme',
  pickupLocation: 'north',
  dropOffLocation: 'south',
  pickupTime: null,
  deadline: null,
  expedited: false,
  confirmationRequired: 'None' as const,
  packageInfo: { packageId: 'p', size: 'Small' as const, weight: 1, tag: null },
});

async function withCancelled(count) {
  const simulation = await simulate([delivery]);
  await simulation.publish(DeliveryRequested, booking('pending'));
  for (let n = 0; n < count; n++) await simulation.publish(CancelRequested, { ...booking(`d-${n}`), revision: 1 });
  await simulation.settle();
  const erase = (keep) => simulation.call(delivery, eraseExpired, { keep });
  return { simulation, erase };
}

test('age counts from the end, and a backlog goes in batches', async () => {
  const { simulation, erase } = await withCancelled(130);
  await simulation.advance(DAY);
  const early = await erase(2 * DAY);
  assert.equal([early.deliveryIds, Math.round(early.nextIn / 3_600_000)], [[], 24]);
  const [first, second] = [await erase(DAY), await erase(DAY)];
  assert.equal([first.deliveryIds.length, first.nextIn, second.deliveryIds.length, second.nextIn], [100, 0, 30, DAY]);
  assert.equal(simulation.db(delivery).all('SELECT id FROM deliveries'), [{ id: 'pending' }]);
});

test('a short time that is new to a store with a history erases nothing, and one in use survives an outage', async () => {
  const [fresh, accustomed] = [await withCancelled(101), await withCancelled(101)];
  await accustomed.erase(3_600_000);
  for (const { simulation } of [fresh, accustomed]) await simulation.advance(2 * DAY);
  assert.match(await fresh.erase(60_000).then(String, String), /nothing is erased.*A month is 30d/);
  assert.is((await accustomed.erase(3_600_000)).deliveryIds.length, 100);
});

test('deliveries that ended before ages were recorded get one, unless their package is lost', () => {
  const db = new SqliteDatabase(':memory:');
  const recording = migrations.findIndex((script) => script.includes('endings'));
  for (const script of migrations.slice(0, recording)) db.exec(script);
  const createdAt = '2020-01-01T00:00:00.000Z';
  const stored = {
    flown: { status: 'completed', deliveryETA: '2020-01-03T00:00:00.000Z' },
    refused: { status: 'failed', failure: { code: 'no_capacity' } },
    lost: { status: 'failed', failure: { code: 'recovery_needed' } },
    live: { status: 'scheduled' },
  };
  for (const [id, details] of Object.entries(stored)) {
    const saga = JSON.stringify({ delivery: { createdAt, ...details } });
    db.prepare("INSERT INTO deliveries (id, owner_id, status, saga) VALUES (?, 'acme', ?, ?)").run(
      id,
      details.status,
      saga,
    );
  }
  db.exec(migrations[recording]);
  assert.equal(db.prepare('SELECT * FROM endings ORDER BY 1').raw().all(), [
    ['flown', Date.parse('2020-01-03')],
    ['refused', Date.parse(createdAt)],
  ]);
});

test("a replaced service's rows are erased, whether or not its replacement handles the event", async () => {
  const heard = [];
  for (const handlers of [[], [on(DeliveryErased, {}, ({ deliveryId }) => heard.push(deliveryId))]]) {
    const replacement = defineService({ name: 'mine', replaces: 'package', handlers });
    const simulation = await simulate([packageService]);
    await simulation.publish(DeliveryRequested, booking('d'));
    await simulation.settle();
    await simulation.restart(inPlace(replacement, packageService));
    assert.is(simulation.db('package').all('SELECT * FROM uses').length, 1);
    await simulation.publish(DeliveryErased, { deliveryId: 'd' });
    await simulation.settle();
    assert.equal(simulation.db('package').all('SELECT * FROM uses'), []);
  }
  assert.equal(heard, ['d']);
});

test.run();
