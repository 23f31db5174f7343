import { z } from 'zod';
import { deliveryRequest } from '../../../streams/delivery/request.ts';
import {
  bodyTooLarge,
  idempotencyKeyOf,
  MAX_BODY_BYTES,
  OPERATOR,
  onActiveOnly,
  parseJson,
  readMessage,
  serve,
  validate,
  validTraceparent,
} from '../../platform/index.ts';
import { Rejection } from '../../runtime/index.ts';
import type { ApiContext } from './context.ts';
import { GET_SUBJECT, SUBMIT_SUBJECT } from './subjects.ts';

const wanted = z.union(
  [
    z.string(),
    z.object({ deliveryId: z.string() }).transform(({ deliveryId }) => deliveryId),
    z.object({ id: z.string() }).transform(({ id }) => id),
  ],
  { error: 'send a delivery\'s id, bare or as {"deliveryId": "…"}' },
);

/** Serves `nats req`. Whoever can reach these subjects is an operator. Returns a function that stops it. */
export function serveNatsCalls(gateway: ApiContext): () => void {
  const { log, tracer, activeHost } = gateway;
  const bus = gateway.settings.failover ? onActiveOnly(gateway.bus, activeHost) : gateway.bus;
  const stops = [
    serve(bus, log, SUBMIT_SUBJECT, async ({ bytes, header }) => {
      if (bytes.length > MAX_BODY_BYTES) throw new Rejection(bodyTooLarge(MAX_BODY_BYTES));
      const message = readMessage(bytes, header);
      const parent = validTraceparent(header('traceparent') ?? message.event?.traceparent);
      const span = tracer?.start({ service: 'gateway', name: SUBMIT_SUBJECT, kind: 'server', parent, attributes: {} });
      try {
        const request = validate(deliveryRequest, message.data);
        // Another gateway may have the same request, so this one must not pass it on.
        const booked = await gateway.book(
          request,
          idempotencyKeyOf(message, header),
          span?.traceparent ?? parent,
          activeHost(),
        );
        span?.end();
        return booked;
      } catch (error) {
        span?.end(error);
        throw error;
      }
    }),
    serve(bus, log, GET_SUBJECT, ({ bytes }) => {
      const text = Buffer.from(bytes).toString().trim();
      return gateway.deliveries.view(
        validate(wanted, /^[\w-]+$/.test(text) ? text : parseJson(bytes)).trim(),
        OPERATOR,
      );
    }),
  ];
  return () => {
    for (const stop of stops) stop();
  };
}
