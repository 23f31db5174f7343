// Turns decisions into handlers: loads or starts the saga, saves the result, and cancels the timers it no longer needs.
import { type Booking, bookingIn, confirmation, isFinal } from '../../../../streams/delivery/booking.ts';
import { type Context, defineJoin, defineTimer, z } from '../../../runtime/index.ts';
import { withDetails } from './decisions.ts';
import { noteEnding } from './endings.ts';
import type { Saga } from './saga.ts';
import { insert, load, update } from './sagas.ts';

/** Runs until the drone service has accepted the booking. */
export const BookingTimeout = defineTimer('booking-timeout');

/** Runs while a saga's `clearanceDeferred` is set. */
export const PickupClearance = defineTimer('pickup-clearance');

/** A delivery that requires a confirmation completes when both parts have arrived. */
export const Handover = defineJoin('handover', {
  droppedOff: z.literal(true).describe('the drop-off'),
  confirmation: confirmation.describe("the recipient's confirmation"),
});

const isUndecided = ({ delivery }: Saga) => delivery.status === 'pending' && !delivery.waitingUntil;

/** Wraps a decision as an event handler. Whichever event comes first starts the saga and its booking timeout. */
export const stepsWith =
  (bookingTimeout: number) =>
  <Data extends Booking, C extends Context<never, typeof BookingTimeout>>(
    decide: NoInfer<(saga: Saga, data: Data, context: C) => Saga>,
  ) =>
  (data: Data, context: C): void => {
    const before = load(context.db, data.deliveryId);
    const after = decide(before ? withMetadataOf(data, before) : begin(data, context.event.time), data, context);
    store(before, after, context);
    if (!before && isUndecided(after)) {
      context.setTimer(BookingTimeout, data.deliveryId, context.now + bookingTimeout);
    }
  };

/** Applies a timer's decision to a saga that has already started. */
export function resume(deliveryId: string, context: Context<never, never>, decide: (saga: Saga) => Saga): void {
  const saga = load(context.db, deliveryId);
  if (saga) store(saga, decide(saga), context);
}

/** The event that started the saga may have passed through a service that drops the metadata. */
const withMetadataOf = ({ metadata }: Booking, saga: Saga): Saga =>
  metadata && !saga.delivery.metadata ? withDetails(saga, { metadata }) : saga;

const begin = (booking: Booking, time: number): Saga => ({
  delivery: Object.assign(bookingIn(booking), { status: 'pending' as const, createdAt: new Date(time).toISOString() }),
  assignment: 0,
  cleared: false,
});

function store(before: Saga | undefined, after: Saga, { db, cancel, now }: Context<never, never>): void {
  if (after === before) return;
  const { deliveryId, status, confirmationRequired } = after.delivery;
  if (before) update(db, after);
  else insert(db, after);
  if (isFinal(status)) noteEnding(db, after.delivery, now);
  if (before && isUndecided(before) && !isUndecided(after)) cancel(BookingTimeout, deliveryId);
  if (before?.clearanceDeferred && !after.clearanceDeferred) cancel(PickupClearance, deliveryId);
  if (isFinal(status) && confirmationRequired !== 'None') cancel(Handover, deliveryId);
}
