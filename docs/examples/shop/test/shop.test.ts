import assert from 'node:assert/strict';
import { test } from 'node:test';
import { testService } from 'quadrille/testing';
import { OrderCancelled, OrderPlaced, RefundPostponed, StockReserved } from '../src/events.ts';
import { fraud } from '../src/fraud.ts';
import { cancelOrder, findOrder, orders, placeOrder } from '../src/orders.ts';
import { payments } from '../src/payments.ts';
import { listStock, stock } from '../src/stock.ts';
import { FakeProvider } from './fake-provider.ts';
import { MINUTE, OPERATOR, simulatedShop } from './simulated-shop.ts';

const mugs = { item: 'mug', quantity: 2, country: 'FR', card: 'good' } as const;

async function shop() {
  const { system, provider } = await simulatedShop();
  return {
    system,
    provider,
    async place(changes = {}) {
      const { orderId } = await system.call(orders, placeOrder, { ...mugs, ...changes });
      await system.settle();
      return orderId;
    },
    find: (orderId: string) => system.call(orders, findOrder, { orderId }, OPERATOR),
    /** How often each charge has been refunded. */
    refunds: () => provider.charges.map(({ refunds }) => refunds),
  };
}

test('an order is charged and shipped, and can then not be cancelled', async () => {
  const { system, place, find, refunds } = await shop();
  const orderId = await place();
  assert.equal((await find(orderId))?.status, 'shipped');
  assert.deepEqual(refunds(), [0]);
  await assert.rejects(system.call(orders, cancelOrder, { orderId }, OPERATOR), /already shipped/);
});

test('an order that the fraud check vetoes reserves nothing', async () => {
  const { system, place, find } = await shop();
  const orderId = await place({ quantity: 50 });
  assert.equal((await find(orderId))?.reason, 'the order is suspiciously large');
  assert.deepEqual(system.emitted(StockReserved), []);
});

test('an order waits while the fraud check is down, until its deadline', async () => {
  const { system, find, refunds } = await shop();
  system.stop(fraud);
  const { orderId } = await system.call(orders, placeOrder, mugs);
  await system.advance(16 * MINUTE);
  await system.restart(fraud);
  assert.equal((await find(orderId))?.reason, 'it was not paid in time');
  assert.deepEqual(refunds(), []);
});

test('a charge that goes through after the shop gave up on it is refunded', async () => {
  const { provider, place, find, refunds } = await shop();
  let calls = 0;
  provider.trouble = () => (++calls <= 4 ? 'slow before' : undefined);
  const orderId = await place();
  assert.equal((await find(orderId))?.reason, 'the provider did not answer');
  assert.deepEqual(refunds(), [1]);
});

test('a refund that runs out of attempts is made once the provider is back', async () => {
  const { system, provider, place, find, refunds } = await shop();
  provider.trouble = (call) => (call === 'refund' ? 'fails before' : undefined);
  const orderId = await place({ country: 'AQ' });
  assert.equal(system.emitted(RefundPostponed).length, 1);

  provider.trouble = () => undefined;
  await system.advance(11 * MINUTE);
  assert.equal((await find(orderId))?.refunded, true);
  assert.deepEqual(refunds(), [1]);
});

test("a customer can neither see nor cancel another's order", async () => {
  const service = await testService(orders);
  const as = (ownerId: string) => ({ caller: { kind: 'owner', ownerId } }) as const;
  const { orderId } = await service.call(placeOrder, mugs, as('one'));
  assert.ok(!(await service.call(findOrder, { orderId }, as('other'))));
  await assert.rejects(service.call(cancelOrder, { orderId }, as('other')), /no such order/);
  assert.equal((await service.call(cancelOrder, { orderId }, as('one'))).status, 'cancelled');
});

test('a cancellation that comes first stops both the reservation and the charge', async () => {
  const order = { ...mugs, orderId: 'a', cents: 2400 };
  const shelves = await testService(stock);
  const before = await shelves.call(listStock, {});
  await shelves.given(OrderCancelled, { ...order, reason: 'a test' });
  await shelves.when(OrderPlaced, order);
  assert.deepEqual(await shelves.call(listStock, {}), before);

  const till = await testService(payments(new FakeProvider(async () => {})));
  await till.given(OrderCancelled, { ...order, reason: 'a test' });
  await till.when(StockReserved, order);
  till.thenEmitted();
});
