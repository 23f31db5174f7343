import assert from 'node:assert/strict';
import { test } from 'node:test';
import { DeliveryCompleted } from 'quadrille/events';
import { testService } from 'quadrille/testing';
import { billing, totals } from './billing.js';

const delivery = (deliveryId: string, ownerId: string, weight: number, distanceKm: number) =>
  DeliveryCompleted.data.parse({
    deliveryId,
    ownerId,
    distanceKm,
    packageInfo: { packageId: 'p-1', size: 'Small', weight },
    pickupLocation: '47.64,-122.13',
    dropOffLocation: '47.61,-122.19',
    status: 'completed',
    droneId: 'd-1',
    createdAt: '2030-01-01T09:00:00Z',
    pickupETA: '2030-01-01T09:05:00Z',
    deliveryETA: '2030-01-01T09:15:00Z',
  });

test('each delivery counts once, for its owner and its month', async () => {
  const service = await testService(billing, { start: new Date('2030-01-31T12:00:00Z') });
  await service.given(DeliveryCompleted, delivery('a', 'acme', 1.5, 4), { id: 'event-1' });
  await service.given(DeliveryCompleted, delivery('b', 'acme', 0.5, 6));
  await service.given(DeliveryCompleted, delivery('c', 'other', 2, 9));

  await service.whenTimePasses(24 * 3_600_000);
  await service.when(DeliveryCompleted, delivery('a', 'acme', 1.5, 4), { id: 'event-1' });
  await service.when(DeliveryCompleted, delivery('d', 'acme', 1, 3));

  assert.deepEqual(await service.call(totals, { ownerId: 'acme' }), [
    { month: '2030-01', deliveries: 2, weightKg: 2, distanceKm: 10 },
    { month: '2030-02', deliveries: 1, weightKg: 1, distanceKm: 3 },
  ]);
});
