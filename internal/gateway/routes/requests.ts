import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { booking, bookingIn, confirmation, isFinal, lastChange } from '../../../streams/delivery/booking.ts';
import { DeliveryCancelled, DeliveryFailed, DeliveryScheduled } from '../../../streams/delivery/index.ts';
import {
  confirmationRequest,
  deliveryRequest,
  MAX_BLOB_CHARACTERS,
  ownersRequest,
  rescheduleRequest,
} from '../../../streams/delivery/request.ts';
import { cancel, confirm, reschedule } from '../../services/ingestion/service.ts';
import { type Caller, requiredOwner } from '../access.ts';
import type { Gateway } from '../gateway.ts';
import { partial } from '../paging.ts';
import { HttpProblem } from '../problem.ts';
import { route } from '../route.ts';

const LONGEST_WAIT_SECONDS = 60;
const ANSWERS = [DeliveryScheduled.type, DeliveryFailed.type, DeliveryCancelled.type];

const header = (request: FastifyRequest, name: string) => request.headers[name] as string | undefined;
const origin = (request: FastifyRequest) => ({ traceparent: header(request, 'traceparent') });
const accepted = z.object({ deliveryId: z.string(), lastChange: lastChange.optional() });

/** Everything that a client asks to have done. Each is on disk before its 202. */
export function requestRoutes(gateway: Gateway) {
  const { deliveries, ingestion, watchers } = gateway;

  async function awaitAnswer(deliveryId: string, caller: Caller, seconds: number) {
    const until = Date.now() + seconds * 1000;
    const watch = watchers.watch(ANSWERS, deliveryId);
    try {
      for (;;) {
        const { delivery, unavailable } = await deliveries.find(deliveryId, caller);
        if (delivery.status !== 'pending' || Date.now() >= until || watch.closed) {
          return partial({ id: deliveryId, ...delivery, unavailable });
        }
        await watch.news(Math.min(1000, until - Date.now()));
      }
    } finally {
      watch.close();
    }
  }

  function refuseIfTooLate({ delivery: { status }, cleared }: Awaited<ReturnType<typeof deliveries.find>>): void {
    if (isFinal(status)) throw new HttpProblem(409, `too late: the delivery is already ${status}`);
    if (cleared) throw new HttpProblem(409, 'too late: the drone has been cleared to pick the package up');
  }

  return [
    route({
      method: 'POST',
      path: '/api/deliveryrequests',
      summary: 'Book a delivery',
      audience: 'owner',
      headers: {
        'Idempotency-Key': 'Requests of one owner with the same key are one booking. With another body: 422',
        Prefer: `wait=N holds the answer until the booking is decided, ${LONGEST_WAIT_SECONDS} s at most, and adds its status`,
      },
      body: ownersRequest,
      operatorsBody: deliveryRequest,
      status: 202,
      answer: booking.loose(),
      async handle({ body, caller, request, reply }) {
        const wanted = Object.assign(body, { ownerId: requiredOwner(caller, body.ownerId ?? undefined) });
        const booked = await gateway.book(wanted, header(request, 'idempotency-key'), header(request, 'traceparent'));
        reply.header('location', `/api/deliveries/${booked.deliveryId}`);
        const wait = /\bwait *= *"?(\d+(?:\.\d+)?)/i.exec(header(request, 'prefer') ?? '')?.[1];
        if (wait === undefined) return booked;
        const seconds = Math.min(Number(wait), LONGEST_WAIT_SECONDS);
        reply.header('preference-applied', `wait=${seconds}`);
        return awaitAnswer(booked.deliveryId, caller, seconds);
      },
    }),
    route({
      method: 'PATCH',
      path: '/api/deliveryrequests/{id}',
      summary: 'Reschedule, until pickup. The answer shows on the delivery as lastChange',
      audience: 'owner',
      body: rescheduleRequest,
      status: 202,
      answer: accepted,
      async handle({ id, body, caller, request }) {
        const found = await deliveries.find(id, caller);
        refuseIfTooLate(found);
        const { revision } = await ingestion.call(
          reschedule,
          { booking: bookingIn(found.delivery), change: body },
          origin(request),
        );
        return { deliveryId: id, lastChange: { type: 'reschedule', revision, status: 'pending' } };
      },
    }),
    route({
      method: 'DELETE',
      path: '/api/deliveryrequests/{id}',
      summary: 'Cancel, until pickup. The answer shows on the delivery as lastChange',
      audience: 'owner',
      status: 202,
      answer: accepted,
      async handle({ id, caller, request }) {
        const found = await deliveries.find(id, caller);
        if (found.delivery.status === 'cancelled') return { deliveryId: id, lastChange: found.delivery.lastChange };
        refuseIfTooLate(found);
        const { revision } = await ingestion.call(cancel, { booking: bookingIn(found.delivery) }, origin(request));
        return { deliveryId: id, lastChange: { type: 'cancel', revision, status: 'pending' } };
      },
    }),
    route({
      method: 'POST',
      path: '/api/deliveries/{id}/confirmations',
      summary: 'Confirm receipt, before or after the drop-off',
      audience: 'owner',
      body: confirmationRequest,
      bodyLimit: 2 * MAX_BLOB_CHARACTERS,
      status: 202,
      answer: confirmation,
      async handle({ id, body, caller, request }) {
        const { delivery } = await deliveries.find(id, caller);
        if (delivery.confirmationRequired === 'None')
          throw new HttpProblem(409, 'this delivery requires no confirmation');
        if (isFinal(delivery.status) && !delivery.confirmation) {
          throw new HttpProblem(409, `too late: the delivery is already ${delivery.status}`);
        }
        return ingestion.call(confirm, { booking: bookingIn(delivery), confirmation: body }, origin(request));
      },
    }),
  ];
}
