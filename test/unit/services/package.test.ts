import assert from 'node:assert/strict';
import { test } from 'uvu';
import { packageService } from '../../../internal/drones/services/package/service.ts';
import { findPackage } from '../../../internal/drones/services/package/uses.ts';
import { testService } from '../../../internal/testing/index.ts';
import {
  DeliveryCancelled,
  DeliveryFailed,
  DeliveryRequested,
  PackageCreated,
} from '../../../streams/delivery/index.ts';
import { bookingOf, cancelled, failed } from './samples.ts';

const first = bookingOf('1');
const second = bookingOf('2', { packageInfo: { ...first.packageInfo, weight: 2 } });
const wanted = { packageId: 'p-1' };

test('a request puts its package on record, once', async () => {
  const service = await testService(packageService);
  await service.when(DeliveryRequested, first);
  await service.when(DeliveryRequested, first);
  service.thenEmitted([PackageCreated, first]);
  assert.deepEqual(await service.call(findPackage, wanted), { id: 'p-1', ownerId: 'acme', ...first.packageInfo });
});

test('a failure that overtakes the request turns it away', async () => {
  const service = await testService(packageService);
  await service.given(DeliveryFailed, failed(first));
  await service.when(DeliveryRequested, first);
  service.thenEmitted();
  assert.equal(await service.call(findPackage, wanted), null);
});

test('undoing a delivery brings back what the one before it said', async () => {
  const service = await testService(packageService);
  await service.given(DeliveryRequested, second);
  await service.given(DeliveryRequested, first);
  assert.equal((await service.call(findPackage, wanted))?.weight, 2);
  await service.when(DeliveryCancelled, cancelled(second));
  assert.equal((await service.call(findPackage, wanted))?.weight, 1);
  await service.when(DeliveryFailed, failed(first));
  assert.equal(await service.call(findPackage, wanted), null);
});

test('owners who use the same id have separate packages', async () => {
  const service = await testService(packageService);
  await service.given(DeliveryRequested, first);
  await service.given(DeliveryRequested, { ...second, ownerId: 'zenith' });
  assert.equal((await service.call(findPackage, { ...wanted, ownerId: 'acme' }))?.weight, 1);
  assert.equal(await service.call(findPackage, { ...wanted, ownerId: 'nobody' }), null);
  await assert.rejects(service.call(findPackage, wanted), /several owners/);
});

test('a package is found behind thousands of later deliveries', async () => {
  const service = await testService(packageService);
  await service.given(DeliveryRequested, second);
  await service.given(DeliveryRequested, first);
  const packageInfo = { ...first.packageInfo, packageId: 'box' };
  for (let n = 3000; n < 5100; n++) {
    await service.given(DeliveryRequested, bookingOf(String(n), { packageInfo: { ...packageInfo, weight: n } }));
  }
  assert.equal((await service.call(findPackage, { ...wanted, ownerId: 'acme' }))?.weight, 2);
  assert.equal((await service.call(findPackage, { packageId: 'box', ownerId: 'acme' }))?.weight, 5099);
});

test('a package that was flown stays, although its delivery fails', async () => {
  for (const code of ['not_confirmed', 'recovery_needed']) {
    const service = await testService(packageService);
    await service.given(DeliveryRequested, first);
    await service.when(DeliveryFailed, { ...failed(first), failure: { code, message: 'It was flown.' } });
    assert.equal((await service.call(findPackage, wanted))?.weight, 1, code);
  }
});

test.run();
