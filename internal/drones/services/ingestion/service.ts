import { createHash } from 'node:crypto';
import { type Booking, booking, type Change, id } from '../../../../streams/delivery/booking.ts';
import {
  CancelRequested,
  ConfirmationReceived,
  DeliveryRequested,
  DeliverySubmitted,
  RescheduleRequested,
} from '../../../../streams/delivery/index.ts';
import {
  bookingFor,
  confirmationRequest,
  type DeliveryRequest,
  deliveryRequest,
  rescheduleRequest,
} from '../../../../streams/delivery/request.ts';
import { type Context, command, defineService, on, query, Rejection, z } from '../../../runtime/index.ts';
import { forgetRequests, isErasedKey, onErased } from './erasure.ts';
import {
  latestChange,
  latestRequests,
  loadRequest,
  migrations,
  reschedulesOf,
  storeChange,
  storeRequest,
} from './requests.ts';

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
  const again = bookingFor(used.id, request);
  if (JSON.stringify(again) === JSON.stringify(loadRequest(db, used.id)?.booking)) return again;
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

export const confirm = command(
  'confirm',
  z.object({ booking, confirmation: confirmationRequest }),
  { emits: [ConfirmationReceived] },
  ({ booking, confirmation: { confirmationType, confirmationBlob } }, { db, emit }) => {
    const { deliveryId, confirmationRequired } = booking;
    if (confirmationType !== confirmationRequired) {
      throw new Rejection(`confirmationType: this delivery requires ${confirmationRequired}`, {
        field: 'confirmationType',
      });
    }
    const confirmationHash = createHash('sha256').update(confirmationBlob).digest('hex');
    const confirmation = { confirmationType, confirmationHash };
    const earlier = db.get<{ hash: string }>('SELECT hash FROM confirmations WHERE delivery_id = ?', deliveryId);
    if (earlier?.hash === confirmationHash) return confirmation;
    if (earlier) throw new Rejection('this delivery already has another confirmation', { code: 'conflict' });
    db.run(
      'INSERT INTO confirmations VALUES (?, ?, ?, ?)',
      deliveryId,
      confirmationType,
      confirmationHash,
      confirmationBlob,
    );
    emit(ConfirmationReceived, { ...booking, confirmation });
    return confirmation;
  },
);

export const findRequest = query('find', z.object({ deliveryId: id }), ({ deliveryId }, db) => ({
  request: loadRequest(db, deliveryId),
  change: latestChange(db, deliveryId),
}));

export const listRequests = query(
  'list',
  z.object({ ownerId: id.optional(), before: id.optional(), limit: z.number().int().min(1).max(1001) }),
  ({ ownerId, before = '~', limit }, db) => latestRequests(db, ownerId, before, limit),
);

export const findConfirmation = query('confirmation', z.object({ deliveryId: id }), ({ deliveryId }, db) =>
  db.get<{ confirmationType: string; confirmationHash: string; confirmationBlob: string }>(
    `SELECT type AS confirmationType, hash AS confirmationHash, blob AS confirmationBlob
     FROM confirmations WHERE delivery_id = ?`,
    deliveryId,
  ),
);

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
    confirm,
    findRequest,
    listRequests,
    findConfirmation,
  ],
});
