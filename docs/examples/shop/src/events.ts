// The events are all that the services know of each other. Each one carries the whole order.
import { defineEvent, z } from 'quadrille';

export const order = z.object({
  orderId: z.string(),
  item: z.enum(['mug', 'lamp']),
  quantity: z.number().int().min(1).max(100),
  country: z.string().regex(/^[A-Z]{2}$/, 'must be a code like FR'),
  /** The provider's token for a card, and never its number. */
  card: z.string().min(1).max(100),
  cents: z.number().int(),
});
export type Order = z.infer<typeof order>;

const step = (type: string, summary: string, traits?: { outcome: true }) =>
  defineEvent({ type, summary, key: 'orderId', data: order, ...traits });
const failure = (type: string, summary: string) =>
  defineEvent({ type, summary, key: 'orderId', data: order.extend({ reason: z.string() }), failure: true });

// fraud
export const OrderApproved = step('shop.order.approved', 'A gate lets the order go ahead.', { outcome: true });
export const OrderVetoed = failure('shop.order.vetoed', 'A gate refuses the order.');

// orders
export const OrderPlaced = defineEvent({
  ...step('shop.order.placed', 'A customer has placed an order.'),
  gate: { approved: OrderApproved, vetoed: OrderVetoed },
});
export const OrderConfirmed = step('shop.order.confirmed', 'The order is paid for, and is to be shipped.');
export const OrderCancelled = failure('shop.order.cancelled', 'The order is off. Each service undoes its step.');

// stock
export const StockReserved = step('shop.stock.reserved', 'The goods are set aside.');
export const OutOfStock = failure('shop.stock.lacking', 'There are too few goods.');

// payments
export const ChargeDue = step('shop.payment.due', 'The card is to be charged.');
export const Paid = step('shop.payment.made', 'The card has been charged.');
export const PaymentFailed = failure('shop.payment.failed', 'The card was declined, or the provider did not answer.');
export const RefundDue = step('shop.refund.due', 'If the card was charged, the money is to go back.');
export const RefundPostponed = step('shop.refund.postponed', 'The refund will be tried again.', { outcome: true });
export const Refunded = step('shop.refund.made', 'The money has gone back.');

// shipping
export const Shipped = step('shop.parcel.shipped', 'The goods are on their way.');
export const Undeliverable = failure('shop.parcel.undeliverable', 'The goods cannot be sent.');
