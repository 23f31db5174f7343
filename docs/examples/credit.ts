import { defineService, on } from 'quadrille';
import { DeliveryApproved, DeliveryRequested, DeliveryVetoed } from 'quadrille/events';

export default defineService({
  name: 'credit',
  gates: [DeliveryRequested],
  handlers: [
    on(DeliveryRequested, { emits: [DeliveryApproved, DeliveryVetoed] }, (booking, { emit }) => {
      if (booking.ownerId !== 'overdrawn') return emit(DeliveryApproved, booking);
      emit(DeliveryVetoed, { ...booking, failure: { code: 'no_credit', message: 'Please pay your last invoice.' } });
    }),
  ],
});
