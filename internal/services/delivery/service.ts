import { type Booking, bookingIn, confirmation, isFinal } from '../../../streams/delivery/booking.ts';
import {
  CancelRefused,
  CancelRequested,
  ConfirmationReceived,
  DeliveryCancelled,
  DeliveryCompleted,
  DeliveryFailed,
  DeliveryProgressed,
  DeliveryRequested,
  DeliveryRescheduled,
  DeliveryScheduled,
  DroneArrived,
  DroneAssigned,
  DroneDeparted,
  DroneRefused,
  PackageDroppedOff,
  PackagePickedUp,
  PickupCleared,
  RescheduleRefused,
} from '../../../streams/delivery/index.ts';
import {
  type Context,
  defineJoin,
  defineService,
  defineTimer,
  on,
  onDeadline,
  onTimer,
  z,
} from '../../runtime/index.ts';
import { adopt, cancel, clear, complete, fail, noteChange, progress, whereabouts } from './decisions.ts';
import { findDelivery, listDeliveries, load, migrations, type Saga, save } from './sagas.ts';

const BookingTimeout = defineTimer('booking-timeout');
const Handover = defineJoin('handover', { droppedOff: z.literal(true), confirmation });

const TIMED_OUT = {
  code: 'timed_out',
  message:
    'The booking was not confirmed in time, and nothing is held for it. Book again, and if it happens again ask the ' +
    'operator to run "quadrille status".',
};
const NOT_CONFIRMED = {
  code: 'not_confirmed',
  message: 'The package was dropped off, but no confirmation came in time. Check with the recipient.',
};

export interface DeliverySettings {
  bookingTimeout: number;
  /** How long after the drop-off a confirmation may come. */
  confirmationTimeout: number;
}

export function deliveryService({ bookingTimeout, confirmationTimeout }: DeliverySettings) {
  /** Whichever event comes first starts the saga, and with it the deadline. */
  function step<Data extends Booking, C extends Context<never, typeof BookingTimeout>>(
    decide: (saga: Saga, data: Data, context: C) => Saga,
  ) {
    return (data: Data, context: C): void => {
      const before = load(context.db, data.deliveryId);
      const after = decide(before ?? begin(data, context.event.time), data, context);
      if (after !== before) keep(before, after, context);
      if (!before && after.delivery.status === 'pending') {
        context.setTimer(BookingTimeout, data.deliveryId, context.now + bookingTimeout);
      }
    };
  }

  function keep(before: Saga | undefined, after: Saga, { db, cancel }: Context<never, never>) {
    const { deliveryId, status, confirmationRequired } = after.delivery;
    save(db, after);
    if (before?.delivery.status === 'pending' && status !== 'pending') cancel(BookingTimeout, deliveryId);
    if (isFinal(status) && confirmationRequired !== 'None') cancel(Handover, deliveryId);
  }

  const sets = [BookingTimeout];
  // Every report from a flight carries its plan, as it may have overtaken the assignment.
  const planned = [DeliveryScheduled, DeliveryRescheduled];

  return defineService({
    name: 'delivery',
    summary: "Keeps each delivery's status, and gives it its one outcome.",
    migrations,
    handlers: [
      on(
        DeliveryRequested,
        { sets, awaits: [DroneAssigned, DroneRefused] },
        step((saga) => saga),
      ),

      on(DroneAssigned, { sets, emits: planned }, step(adopt)),

      on(
        DroneRefused,
        { sets, emits: [DeliveryFailed] },
        step((saga, { failure, position }, context) => fail(saga, failure, context, position)),
      ),

      onTimer(BookingTimeout, { emits: [DeliveryFailed] }, (deliveryId, context) => {
        const saga = load(context.db, deliveryId);
        if (saga?.delivery.status === 'pending') keep(saga, fail(saga, TIMED_OUT, context), context);
      }),

      on(
        CancelRequested,
        { sets, emits: [DeliveryCancelled, CancelRefused] },
        step((saga, { revision }, context) => cancel(saga, revision, context)),
      ),

      on(
        RescheduleRefused,
        { sets },
        step((saga, { revision, failure }) =>
          noteChange(saga, { type: 'reschedule', revision, status: 'refused', ...failure }),
        ),
      ),

      on(
        DroneDeparted,
        { sets, emits: [...planned, DeliveryProgressed] },
        step((saga, flight, context) => progress(adopt(saga, flight, context), flight, 'headedToPickup', context)),
      ),

      on(
        DroneArrived,
        { sets, emits: [...planned, PickupCleared] },
        step((saga, flight, context) => clear(adopt(saga, flight, context), flight, context)),
      ),

      on(
        PackagePickedUp,
        { sets, emits: [DeliveryProgressed] },
        step((saga, flight, context) => progress(saga, flight, 'headedToDropoff', context)),
      ),

      on(
        PackageDroppedOff,
        {
          sets: [BookingTimeout, Handover],
          emits: [DeliveryProgressed, DeliveryCompleted],
          awaits: [ConfirmationReceived],
        },
        step((saga, flight, context) => {
          if (flight.confirmationRequired === 'None') return complete(saga, whereabouts(flight), context);
          const both = context.arrive(
            Handover,
            flight.deliveryId,
            { droppedOff: true },
            context.now + confirmationTimeout,
          );
          if (!both) return progress(saga, flight, 'awaitingConfirmation', context);
          return complete(saga, { ...whereabouts(flight), confirmation: both.confirmation }, context);
        }),
      ),

      on(
        ConfirmationReceived,
        { sets: [BookingTimeout, Handover], emits: [DeliveryCompleted], awaits: [PackageDroppedOff] },
        step((saga, { deliveryId, confirmation }, context) => {
          if (confirmation.confirmationType !== saga.delivery.confirmationRequired) return saga;
          const both = context.arrive(Handover, deliveryId, { confirmation }, context.now + confirmationTimeout);
          return both ? complete(saga, { confirmation: both.confirmation }, context) : saga;
        }),
      ),

      onDeadline(
        Handover,
        { sets: [Handover], emits: [DeliveryFailed], bounded: 'every flight ends, and the end closes the join' },
        ({ key, parts }, context) => {
          const saga = load(context.db, key);
          if (!saga || isFinal(saga.delivery.status)) return;
          if (parts.droppedOff) return keep(saga, fail(saga, NOT_CONFIRMED, context), context);
          // An early confirmation keeps for as long as the flight may take.
          const expected = Math.max(context.now, Date.parse(saga.delivery.deliveryETA ?? '') || 0);
          context.setTimer(Handover, key, expected + confirmationTimeout);
        },
      ),

      findDelivery,
      listDeliveries,
    ],
  });
}

const begin = (booking: Booking, time: number): Saga => ({
  delivery: Object.assign(bookingIn(booking), { status: 'pending' as const, createdAt: new Date(time).toISOString() }),
  assignment: 0,
  cleared: false,
});
