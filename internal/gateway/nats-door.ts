import { z } from 'zod';
import { deliveryRequest } from '../../streams/delivery/request.ts';
import { Rejection } from '../runtime/errors.ts';
import { parseJson, validate } from '../runtime/json.ts';
import { serve } from '../runtime/work/calls.ts';
import { isEnvelope } from '../runtime/work/incoming.ts';
import type { Gateway } from './gateway.ts';
import { MAX_BODY_BYTES } from './route.ts';

export const SUBMIT_SUBJECT = 'rpc.delivery.submit';
export const GET_SUBJECT = 'rpc.delivery.get';

const wanted = z.union(
  [
    z.string(),
    z.object({ deliveryId: z.string() }).transform(({ deliveryId }) => deliveryId),
    z.object({ id: z.string() }).transform(({ id }) => id),
  ],
  { error: 'send a delivery\'s id, bare or as {"deliveryId": "…"}' },
);

/** Serves `nats req`. Whoever can reach these subjects is an operator. Returns how to stop. */
export function openNatsDoor(gateway: Gateway): () => void {
  const { bus, log } = gateway.ingestion.place;
  const stops = [
    serve(bus, log, SUBMIT_SUBJECT, ({ bytes, header }) => {
      if (bytes.length > MAX_BODY_BYTES) throw new Rejection(`a request may have ${MAX_BODY_BYTES} bytes`);
      const body = parseJson(bytes);
      const request = validate(deliveryRequest, isEnvelope(body) ? body.data : body);
      return gateway.book(request, header('Idempotency-Key') ?? header('Nats-Msg-Id'), header('traceparent'));
    }),
    serve(bus, log, GET_SUBJECT, ({ bytes }) => {
      const text = Buffer.from(bytes).toString().trim();
      return gateway.deliveries.view(validate(wanted, /^[\w-]+$/.test(text) ? text : parseJson(bytes)).trim(), {});
    }),
  ];
  return () => {
    for (const stop of stops) stop();
  };
}
