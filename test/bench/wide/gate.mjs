import { defineService, on } from 'quadrille';
import { DeliveryApproved, DeliveryRequested } from 'quadrille/events';

export default defineService({
  name: 'approver',
  gates: [DeliveryRequested],
  handlers: [
    on(DeliveryRequested, { emits: [DeliveryApproved] }, (booking, { emit }) => emit(DeliveryApproved, booking)),
  ],
});
