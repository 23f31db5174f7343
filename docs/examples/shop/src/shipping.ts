import { defineService, on } from 'quadrille';
import { OrderConfirmed, Shipped, Undeliverable } from './events.ts';

const COUNTRIES = ['DE', 'FR', 'GB', 'US'];

export const shipping = defineService({
  name: 'shipping',
  handlers: [
    on(OrderConfirmed, { emits: [Shipped, Undeliverable] }, (order, { emit }) => {
      if (COUNTRIES.includes(order.country)) emit(Shipped, order);
      else emit(Undeliverable, { ...order, reason: `no carrier goes to ${order.country}` });
    }),
  ],
});
