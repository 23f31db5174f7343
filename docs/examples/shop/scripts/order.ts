// Places an order, and waits for its outcome.
import { connect } from 'quadrille/client';
import { OrderCancelled, Shipped } from '../src/events.ts';
import { orders, placeOrder } from '../src/orders.ts';

const client = await connect();
try {
  const { orderId } = await client.call(orders, placeOrder, { item: 'mug', quantity: 2, country: 'FR', card: 'good' });
  const { type, data } = await client.waitFor(orderId, [Shipped, OrderCancelled], { timeout: 120_000 });
  console.log(orderId, type, 'reason' in data ? data.reason : '');
} finally {
  await client.close();
}
