// A gate: no other service acts on a new order until this one has approved it. None of them knows that it exists.
import { defineService, on } from 'quadrille';
import { OrderApproved, OrderPlaced, OrderVetoed } from './events.ts';

const LIMIT_CENTS = 50_000;

export const fraud = defineService({
  name: 'fraud',
  gates: [OrderPlaced],
  handlers: [
    on(OrderPlaced, { emits: [OrderApproved, OrderVetoed] }, (order, { emit }) => {
      if (order.cents <= LIMIT_CENTS) emit(OrderApproved, order);
      else emit(OrderVetoed, { ...order, reason: 'the order is suspiciously large' });
    }),
  ],
});
