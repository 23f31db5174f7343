import { isDeepStrictEqual } from 'node:util';
import { type Booking, booking, type Change, id } from '../../../../streams/delivery/booking.ts';
import {
  CancelRequested,
  DeliveryRequested,
  DeliverySubmitted,
  RescheduleRequested,
} from '../../../../streams/delivery/index.ts';
import {
  bookingFor,
  type DeliveryRequest,
  deliveryRequest,
  rescheduleRequest,
} from '../../../../streams/delivery/request.ts';
import { type Context, command, defineService, on, query, Rejection, z } from '../../../runtime/index.ts';
import { confirmationHandlers } from './confirmations.ts';
import { forgetRequests, isErasedKey, onErased } from './erasure.ts';
import { latestChange, loadRequest, migrations, reschedulesOf, storeChange, storeRequest } from './requests.ts';
import { findMetadata, findSpan, listRequests } from './search.ts';

const MAX_RESCHEDULES = 100;
const RECENT_CHANGES = 8;

type Accepting = Context<typeof DeliveryRequested, never>;

function accept(request: DeliveryRequest, { db, emit, newId, now }: Accepting): Booking {
  const booking = bookingFor(newId(), request);
  storeRequest(db, booking, now);
  emit(DeliveryRequested, booking);
  return booking;
}

/** An owner's requests with one key are one booking, however each of them came. */
function acceptOnce(request: DeliveryRequest, idempotencyKey: string | undefined, context: Accepting): Booking {
  if (idempotencyKey === undefined) return accept(request, context);
  const { db } = context;
  const sql = 'SELECT delivery_id AS id FROM idempotency_keys WHERE owner_id = ? AND key = ?';
  const used = db.get<{ id: string }>(sql, request.ownerId, idempotencyKey);
  if (!used) {
    if (isErasedKey(db, request.ownerId, idempotencyKey)) {
      throw new Rejection('this Idempotency-Key was used for a delivery that has been erased', { code: 'conflict' });
    }
    const booking = accept(request, context);
    db.run('INSERT INTO idempotency_keys VALUES (?, ?, ?)', request.ownerId, idempotencyKey, booking.deliveryId);
    return booking;
  }
  const first = loadRequest(db, used.id)?.booking;
  // Compared as it would be stored, with the metadata's keys in any order.
  if (first && isDeepStrictEqual(first, JSON.parse(JSON.stringify(bookingFor(used.id, request))))) return first;
  throw new Rejection('this Idempotency-Key was used for a different request', { code: 'key_reused' });
}

export const book = command(
  'book',
  z.object({ request: deliveryRequest, idempotencyKey: z.string().max(256).optional() }),
  { emits: [DeliveryRequested] },
  ({ request, idempotencyKey }, context) => acceptOnce(request, idempotencyKey, context),
);

export const cancel = command(
  'cancel',
  z.object({ booking }),
  { emits: [CancelRequested] },
  ({ booking }, { db, emit }) => {
    const revision = storeChange(db, booking.deliveryId);
    emit(CancelRequested, { ...booking, revision });
    return { revision };
  },
);

/**
 * What an event carries, in case it overtakes earlier ones: the recent changes, and each older one that still gives a
 * field its latest value. A recent change counts even if a later one replaces it, as that one may be refused.
 */
function changesToCarry(changes: Change[]): Change[] {
  const lastSetBy = new Map<string, Change>();
  for (const change of changes) for (const field of Object.keys(change)) lastSetBy.set(field, change);
  const current = new Set(lastSetBy.values());
  return changes.filter((change, i) => i >= changes.length - RECENT_CHANGES || current.has(change));
}

export const reschedule = command(
  'reschedule',
  z.object({ booking, change: rescheduleRequest }),
  { emits: [RescheduleRequested] },
  ({ booking, change }, { db, emit }) => {
    const revision = storeChange(db, booking.deliveryId, change);
    const changes = reschedulesOf(db, booking.deliveryId);
    if (changes.length > MAX_RESCHEDULES) {
      throw new Rejection(`a delivery can be rescheduled ${MAX_RESCHEDULES} times; book a new one`, {
        code: 'conflict',
      });
    }
    emit(RescheduleRequested, { ...booking, changes: changesToCarry(changes) });
    return { revision };
  },
);

export const findRequest = query('find', z.object({ deliveryId: id }), ({ deliveryId }, db) => ({
  request: loadRequest(db, deliveryId),
  change: latestChange(db, deliveryId),
}));

export const ingestionService = defineService({
  name: 'ingestion',
  summary: "Stores what clients ask for, before they are answered. It runs in the gateway's process.",
  migrations,
  handlers: [
    on(DeliverySubmitted, { emits: [DeliveryRequested] }, (request, context) => {
      const { idempotencyKey } = context.event;
      // Refusing it would keep the erased request, as a dead letter.
      if (idempotencyKey !== undefined && isErasedKey(context.db, request.ownerId, idempotencyKey)) return;
      acceptOnce(request, idempotencyKey, context);
    }),
    onErased,
    forgetRequests,
    book,
    cancel,
    reschedule,
    ...confirmationHandlers,
    findRequest,
    listRequests,
    findSpan,
    findMetadata,
  ],
});
