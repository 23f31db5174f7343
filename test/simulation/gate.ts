import { defineService, on } from '../../internal/runtime/index.ts';
import {
  DeliveryApproved,
  DeliveryErased,
  DeliveryRequested,
  DeliveryVetoed,
  RescheduleRequested,
} from '../../streams/delivery/index.ts';

const gates = [DeliveryRequested, RescheduleRequested];

/** It follows from the request alone, so that the answer is the same after a restore. */
const isVetoed = ({ deliveryId, changes }) =>
  (Number.parseInt(deliveryId.slice(-2), 16) + (changes?.at(-1).revision ?? 0)) % 4 === 0;

/** Vetoes a quarter of the bookings and of the changes. */
export const creditGate = defineService({
  name: 'credit',
  gates,
  handlers: [
    on(DeliveryErased, {}, () => {}),
    ...gates.map((event) =>
      on<any, any>(event, { emits: [DeliveryApproved, DeliveryVetoed] }, (request, { emit }) =>
        isVetoed(request)
          ? emit(DeliveryVetoed, { ...request, failure: { code: 'no_credit', message: 'Unpaid.' } })
          : emit(DeliveryApproved, request),
      ),
    ),
  ],
});
