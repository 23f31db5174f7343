import { z } from 'zod';
import { type Booking, booking, isFinal, lastChange } from '../../../streams/delivery/booking.ts';
import { DeliveryCancelled, DeliveryFailed, DeliveryScheduled } from '../../../streams/delivery/index.ts';
import { deliveryRequest, ownersRequest, rescheduleRequest } from '../../../streams/delivery/request.ts';
import {
  type Caller,
  type HeaderReader,
  HttpProblem,
  idempotencyKeyOf,
  partial,
  requiredOwner,
  route,
  unavailable,
} from '../../platform/index.ts';
import { cancel, reschedule } from '../services/ingestion/service.ts';
import type { ApiContext } from './context.ts';
import { deliveryView, type Found, viewOfRequest } from './delivery-views.ts';

const MAX_WAIT_SECONDS = 60;
const DECISIONS = [DeliveryScheduled.type, DeliveryFailed.type, DeliveryCancelled.type];

const origin = (header: HeaderReader) => ({ traceparent: header('traceparent') });
const accepted = z.object({ deliveryId: z.string(), lastChange: lastChange.optional(), unavailable });

const stored = ({ delivery, unavailable }: Found, type: 'cancel' | 'reschedule', revision: number) =>
  partial({ deliveryId: delivery.id, lastChange: { type, revision, status: 'pending' }, unavailable });

/** The routes that book or change a delivery. Each request is on disk before its 202. */
export function requestRoutes(gateway: ApiContext) {
  const { deliveries, ingestion, watchers } = gateway;

  /** Waits for the booking to be decided. It never throws, as an error would suggest that the booking was not stored. */
  async function awaitDecision(booked: Booking, caller: Caller, seconds: number) {
    const { deliveryId } = booked;
    const until = Date.now() + seconds * 1000;
    const watch = watchers.watch(DECISIONS, deliveryId);
    try {
      for (;;) {
        const { delivery, unavailable } = await deliveries.find(deliveryId, caller);
        const decided = delivery.waitingUntil || (delivery.status !== 'pending' && delivery.status !== 'unknown');
        if (decided || Date.now() >= until || watch.closed) return partial({ ...delivery, unavailable });
        await watch.changed(Math.min(1000, until - Date.now()));
      }
    } catch (error) {
      ingestion.log.error({ err: error, deliveryId }, 'a stored booking could not be read');
      const request = { booking: booked, time: until - seconds * 1000, rescheduled: false };
      return { ...viewOfRequest(request, 'unknown'), unavailable: ['delivery'] };
    } finally {
      watch.close();
    }
  }

  function refuseIfTooLate({ delivery: { status }, cleared }: Found): void {
    if (isFinal(status)) throw new HttpProblem(409, `too late: the delivery is already ${status}`);
    if (cleared) throw new HttpProblem(409, 'too late: the drone has been cleared to pick the package up');
  }

  return [
    route({
      method: 'POST',
      path: '/api/deliveryrequests',
      summary: 'Book a delivery. The request may also be the data of a CloudEvent',
      audience: 'owner',
      headers: {
        'Idempotency-Key': 'Requests of one owner with the same key are one booking. With another body: 422',
        Prefer: `wait=N holds the answer until the booking is decided, ${MAX_WAIT_SECONDS} s at most, and answers with the delivery`,
        traceparent: "Makes the booking's events part of this OpenTelemetry trace",
      },
      body: ownersRequest,
      operatorsBody: deliveryRequest,
      takesCloudEvents: true,
      status: 202,
      answer: z.union([booking.describe('The request, as it is stored'), deliveryView.describe('With `Prefer: wait`')]),
      answerHeaders: { Location: "The delivery's address", 'Preference-Applied': 'The wait, if one was asked for' },
      statuses: { 422: 'The Idempotency-Key was used for a different request' },
      async handle({ body, event, header, caller, reply }) {
        const wanted = Object.assign(body, { ownerId: requiredOwner(caller, body.ownerId ?? undefined) });
        const traceparent = header('traceparent') ?? event?.traceparent ?? undefined;
        const booked = await gateway.book(wanted, idempotencyKeyOf({ event }, header), traceparent);
        reply.header('location', `/api/deliveries/${booked.deliveryId}`);
        const wait = /\bwait *= *"?(\d+(?:\.\d+)?)/i.exec(header('prefer') ?? '')?.[1];
        if (wait === undefined) return booked;
        const seconds = Math.min(Number(wait), MAX_WAIT_SECONDS);
        reply.header('preference-applied', `wait=${seconds}`);
        return awaitDecision(booked, caller, seconds);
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
      statuses: { 409: 'It is too late, or the delivery has been rescheduled too often' },
      async handle({ id, body, caller, header }) {
        const found = await deliveries.find(id, caller);
        refuseIfTooLate(found);
        const { revision } = await ingestion.call(reschedule, { booking: found.booking, change: body }, origin(header));
        return stored(found, 'reschedule', revision);
      },
    }),
    route({
      method: 'DELETE',
      path: '/api/deliveryrequests/{id}',
      summary: 'Cancel, until pickup. The answer shows on the delivery as lastChange',
      audience: 'owner',
      status: 202,
      answer: accepted,
      statuses: { 409: 'It is too late' },
      async handle({ id, caller, header }) {
        const found = await deliveries.find(id, caller);
        if (found.delivery.status === 'cancelled') return { deliveryId: id, lastChange: found.delivery.lastChange };
        refuseIfTooLate(found);
        const { revision } = await ingestion.call(cancel, { booking: found.booking }, origin(header));
        return stored(found, 'cancel', revision);
      },
    }),
  ];
}
