// The decisions that involve timers: the booking timeout, the clearance after an outage, and the handover.
import { isFinal } from '../../../../streams/delivery/booking.ts';
import { FailureCode } from '../../../../streams/delivery/failure-codes.ts';
import type {
  ConfirmationReceived,
  DeliveryCompleted,
  DeliveryFailed,
  DeliveryProgressed,
  DeliveryResolved,
  PickupCleared,
} from '../../../../streams/delivery/index.ts';
import type { Context, DataOf } from '../../../runtime/index.ts';
import {
  adopt,
  clear,
  complete,
  type Flight,
  fail,
  ifActive,
  isPastDeadline,
  type PlanEmitter,
  progress,
  trackingIn,
  withDetails,
} from './decisions.ts';
import { noteLateDropOff } from './lost-packages.ts';
import type { Saga } from './saga.ts';
import { BookingTimeout, Handover, PickupClearance } from './steps.ts';

export interface DeliverySettings {
  bookingTimeout: number;
  /** How long after the drop-off a confirmation may come. */
  confirmationTimeout: number;
  /** Where recipients reach the gateway. */
  publicUrl?: string | undefined;
}

const TIMED_OUT = {
  code: FailureCode.timedOut,
  message:
    'The booking was not confirmed in time, and nothing is held for it. Book again, and if it happens again ask the ' +
    'operator to run "quadrille status".',
};
const NOT_CONFIRMED = {
  code: FailureCode.notConfirmed,
  message: 'The package was dropped off, but no confirmation came in time. Check with the recipient.',
};

/** After an outage, the other services get this long to start and to read their backlogs. */
const RECOVERY_MS = 5 * 60_000;

/** After an outage, the gateway gets this long to reconnect and publish the cancels that it has accepted. */
const CANCEL_GRACE_MS = 5000;

/**
 * Clears the drone to pick up. If there has been an outage since the delivery was created, an accepted cancel may still
 * be in the gateway's outbox. A timer then clears the drone instead, as timers fire only after the backlog is handled.
 */
export const arrive = (
  saga: Saga,
  flight: Flight,
  context: PlanEmitter & Context<typeof PickupCleared, typeof PickupClearance>,
): Saga =>
  ifActive(adopt(saga, flight, context), (current) => {
    const { now, listeningSince } = context;
    if (current.cleared || current.assignment !== flight.assignment) return current;
    if (Date.parse(current.delivery.createdAt) >= listeningSince) return clear(current, context);
    context.setTimer(PickupClearance, flight.deliveryId, Math.max(now, listeningSince + CANCEL_GRACE_MS));
    return { ...current, clearanceDeferred: true };
  });

export const clearDeferred = (saga: Saga, context: Context<typeof PickupCleared, never>): Saga =>
  ifActive(saga, (current) => (current.clearanceDeferred ? clear(current, context) : current));

export const waits = ({ bookingTimeout, confirmationTimeout }: DeliverySettings) => ({
  timeOut(saga: Saga, context: Context<typeof DeliveryFailed, typeof BookingTimeout>): Saga {
    if (saga.delivery.status !== 'pending' || saga.delivery.waitingUntil) return saga;
    const earliest = context.listeningSince + Math.min(bookingTimeout, RECOVERY_MS);
    if (context.now >= earliest) return fail(saga, { failure: TIMED_OUT }, context);
    context.setTimer(BookingTimeout, saga.delivery.deliveryId, earliest);
    return saga;
  },

  dropOff(
    before: Saga,
    flight: Flight,
    context: Context<typeof DeliveryProgressed | typeof DeliveryCompleted | typeof DeliveryResolved, typeof Handover>,
  ): Saga {
    const { packageLost, failure } = before.delivery;
    if (packageLost || failure?.code === FailureCode.dropOffFailed) return noteLateDropOff(before, context);
    // At the drop-off, the ETAs are the times of the two steps. The report of the pickup may still be on its way.
    const { pickedUpAt = flight.pickupETA } = before.delivery;
    const late = isPastDeadline(flight) && { late: true };
    const saga = ifActive(before, (current) => withDetails(current, { pickedUpAt, ...late }));
    if (flight.confirmationRequired === 'None') return complete(saga, trackingIn(flight), context);
    const both = context.arrive(Handover, flight.deliveryId, { droppedOff: true }, context.now + confirmationTimeout);
    if (!both) return progress(saga, flight, 'awaitingConfirmation', context);
    return complete(saga, { ...trackingIn(flight), confirmation: both.confirmation }, context);
  },

  confirm(
    saga: Saga,
    { deliveryId, confirmation }: DataOf<typeof ConfirmationReceived>,
    context: Context<typeof DeliveryCompleted, typeof Handover>,
  ): Saga {
    if (confirmation.confirmationType !== saga.delivery.confirmationRequired) return saga;
    const both = context.arrive(Handover, deliveryId, { confirmation }, context.now + confirmationTimeout);
    return both ? complete(saga, { confirmation: both.confirmation }, context) : saga;
  },

  missHandover(saga: Saga, droppedOff: boolean, context: Context<typeof DeliveryFailed, typeof Handover>): Saga {
    if (isFinal(saga.delivery.status)) return saga;
    if (droppedOff) return fail(saga, { failure: NOT_CONFIRMED }, context);
    // The confirmation came before the drop-off, so keep it for as long as the flight may take.
    const expected = Math.max(context.now, Date.parse(saga.delivery.deliveryETA ?? '') || 0);
    context.setTimer(Handover, saga.delivery.deliveryId, expected + confirmationTimeout);
    return saga;
  },
});
