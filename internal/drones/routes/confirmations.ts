import { subtle } from 'node:crypto';
import { z } from 'zod';
import { confirmation, isFinal } from '../../../streams/delivery/booking.ts';
import { confirmationRequest, MAX_CONFIRMATION_BYTES } from '../../../streams/delivery/request.ts';
import { HttpProblem, notFound, partial, route, unavailable } from '../../platform/index.ts';
import { Rejection } from '../../runtime/index.ts';
import { confirm, findBlobPart, findConfirmation, storeBlobPart } from '../services/ingestion/confirmations.ts';
import type { ApiContext } from './context.ts';
import { sendParts } from './streaming.ts';

const MAX_PHOTO_BYTES = 5 * 1024 * 1024;
const PART_CHARACTERS = 256 * 1024;

/** Measures the blob as Base64, without its line breaks, its padding and the start of a data: URL. */
function assertFits(blob: string): void {
  // A failed upload must not take the place of the real photo.
  if (/^data:[^,]{0,200},$/i.test(blob)) {
    throw new Rejection('confirmationBlob: is a data: URL with no data', { field: 'confirmationBlob' });
  }
  const fits = (characters: number) => Math.floor((characters * 3) / 4) <= MAX_PHOTO_BYTES;
  if (fits(blob.length) || fits(blob.replace(/^data:[^,]{0,200},|\s+|={1,2}$/gi, '').length)) return;
  const message = `confirmationBlob: holds more than the limit of ${MAX_PHOTO_BYTES} bytes`;
  throw new Rejection(message, { code: 'too_large', field: 'confirmationBlob' });
}

/** No part ends in the middle of a character. As JSON, each fills at most half of a message of `maxPayload` bytes. */
function partsOf(blob: string, maxPayload: number): string[] {
  const parts: string[] = [];
  for (let start = 0, end = 0; start < blob.length; start = end) {
    const bytesIn = (length: number) => Buffer.byteLength(JSON.stringify(blob.slice(start, start + length)));
    let length = PART_CHARACTERS;
    while (length > 1 && bytesIn(length) > maxPayload / 2) length /= 2;
    end = start + length;
    if ((blob.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    parts.push(blob.slice(start, end));
  }
  return parts;
}

/** In another thread. */
const hashOf = async (blob: string) => Buffer.from(await subtle.digest('SHA-256', Buffer.from(blob))).toString('hex');

export function confirmationRoutes(gateway: ApiContext) {
  const { deliveries, ingestion, bus, settings } = gateway;
  /** Only under failover does a blob pass through the broker, on its way to the active copy. */
  const maxPayload = () => (settings.failover && bus.server?.maxPayload) || Number.POSITIVE_INFINITY;

  /** The JSON of `{items}`, a part of the blob at a time. */
  async function* confirmationsOf(deliveryId: string): AsyncIterable<string> {
    const found = await ingestion.call(findConfirmation, { deliveryId });
    if (!found) return yield JSON.stringify({ items: [] });
    const { moreParts, confirmationBlob, ...details } = found;
    const end = '"}]}';
    yield JSON.stringify({ items: [{ ...details, confirmationBlob }] }).slice(0, -end.length);
    for (let n = 1; n <= moreParts; n++) {
      const text = await ingestion.call(findBlobPart, { deliveryId, n });
      if (text === undefined) throw notFound('confirmation any more');
      yield JSON.stringify(text).slice(1, -1);
    }
    yield end;
  }

  return [
    route({
      method: 'POST',
      path: '/api/deliveries/{id}/confirmations',
      summary: 'Confirm receipt, before or after the drop-off',
      audience: 'owner',
      body: confirmationRequest,
      bodyLimit: MAX_CONFIRMATION_BYTES,
      status: 202,
      answer: confirmation.extend({ unavailable }),
      statuses: { 409: 'The delivery requires no confirmation, has another, or has ended without one' },
      async handle({ id, body, caller, header }) {
        assertFits(body.confirmationBlob);
        const { delivery, booking, unavailable } = await deliveries.find(id, caller);
        if (delivery.confirmationRequired === 'None') {
          throw new HttpProblem(409, 'this delivery requires no confirmation');
        }
        if (isFinal(delivery.status) && !delivery.confirmation) {
          throw new HttpProblem(409, `too late: the delivery is already ${delivery.status}`);
        }
        const hash = await hashOf(body.confirmationBlob);
        const [first = '', ...others] = partsOf(body.confirmationBlob, maxPayload());
        for (const [i, text] of others.entries()) {
          const part = { booking, type: body.confirmationType, hash, n: i + 1, text };
          await ingestion.call(storeBlobPart, part, { repeatable: true });
        }
        const confirmationBlob = first.trimEnd();
        const input = {
          booking,
          confirmation: { ...body, confirmationBlob },
          hash,
          space: first.slice(confirmationBlob.length),
        };
        const confirmed = await ingestion.call(confirm, input, {
          traceparent: header('traceparent'),
          repeatable: true,
        });
        return partial({ ...confirmed, unavailable });
      },
    }),
    route({
      method: 'GET',
      path: '/api/deliveries/{id}/confirmations',
      summary: "A delivery's confirmation, with its blob",
      audience: 'owner',
      answer: z.object({ items: z.array(confirmation.extend({ confirmationBlob: z.string() })) }),
      async handle({ id, caller, reply }) {
        await deliveries.find(id, caller);
        await sendParts(gateway, reply, { 'content-type': 'application/json; charset=utf-8' }, confirmationsOf(id));
      },
    }),
  ];
}
