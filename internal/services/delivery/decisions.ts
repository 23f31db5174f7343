// Each decision takes a saga and gives the next, emitting what it has decided. None assumes an order of events.
import { match, P } from 'ts-pattern';
import {
  bookingIn,
  type Delivery,
  type Failure,
  FINAL_STATUSES,
  type LastChange,
  type Plan,
  type Position,
  STATUSES,
} from '../../../streams/delivery/booking.ts';
import {
  CancelRefused,
  DeliveryCancelled,
  DeliveryCompleted,
  DeliveryFailed,
  DeliveryProgressed,
  DeliveryRescheduled,
  DeliveryScheduled,
  PickupCleared,
} from '../../../streams/delivery/index.ts';
import type { DataOf, Emitter } from '../../runtime/index.ts';
import type { Saga } from './sagas.ts';

type Planned = DataOf<typeof DeliveryScheduled>;
export type Flight = Plan & { position?: Position | undefined };

const over = P.union(...FINAL_STATUSES);
const underWay = P.union('scheduled', 'headedToPickup', 'headedToDropoff', 'awaitingConfirmation');

const changed = (saga: Saga, changes: Partial<Delivery>): Saga => ({
  ...saga,
  delivery: { ...saga.delivery, ...changes },
});

export const noteChange = (saga: Saga, change: LastChange): Saga =>
  change.revision > (saga.delivery.lastChange?.revision ?? 0) ? changed(saga, { lastChange: change }) : saga;

/** Takes a newer plan. One that comes after the end is ignored: the drone service undoes it when it hears of the end. */
export function adopt(
  saga: Saga,
  plan: Plan,
  { emit }: Emitter<typeof DeliveryScheduled | typeof DeliveryRescheduled>,
) {
  if (plan.assignment <= saga.assignment) return saga;
  const announcement = match(saga.delivery.status)
    .with('pending', () => DeliveryScheduled)
    .with(underWay, () => DeliveryRescheduled)
    .with(over, () => undefined)
    .exhaustive();
  if (!announcement) return saga;
  const { assignment, revision, droneId, pickupETA, deliveryETA, distanceKm } = plan;
  const { createdAt, lastChange } = noteChange(saga, { type: 'reschedule', revision, status: 'applied' }).delivery;
  const delivery: Planned = Object.assign(bookingIn(plan), {
    status: 'scheduled' as const,
    createdAt,
    droneId,
    pickupETA,
    deliveryETA,
    distanceKm,
    lastChange,
  });
  emit(announcement, delivery);
  return { delivery, assignment, cleared: false };
}

/** Statuses only move forward, so a report that was overtaken changes nothing. */
export function progress(
  saga: Saga,
  flight: Flight,
  status: Delivery['status'],
  { emit }: Emitter<typeof DeliveryProgressed>,
) {
  if (flight.assignment !== saga.assignment) return saga;
  if (STATUSES.indexOf(status) <= STATUSES.indexOf(saga.delivery.status)) return saga;
  const next = changed(saga, { status, ...whereabouts(flight) });
  emit(DeliveryProgressed, next.delivery as Planned);
  return next;
}

export const whereabouts = ({ pickupETA, deliveryETA, position }: Flight) => ({ pickupETA, deliveryETA, position });

/** Clearing and cancelling are both decided here, which gives their race one winner. */
export function clear(saga: Saga, { deliveryId, assignment }: Flight, { emit }: Emitter<typeof PickupCleared>): Saga {
  return match(saga)
    .with({ assignment, cleared: false, delivery: { status: underWay } }, () => {
      emit(PickupCleared, { deliveryId, assignment });
      return { ...saga, cleared: true };
    })
    .otherwise(() => saga);
}

export function cancel(
  saga: Saga,
  revision: number,
  { emit }: Emitter<typeof DeliveryCancelled | typeof CancelRefused>,
) {
  const applied = () => noteChange(saga, { type: 'cancel', revision, status: 'applied' });
  const refuse = (message: string) => {
    const failure = { code: 'too_late', message };
    emit(CancelRefused, { ...bookingIn(saga.delivery), revision, failure });
    return noteChange(saga, { type: 'cancel', revision, status: 'refused', ...failure });
  };
  return match({ status: saga.delivery.status, cleared: saga.cleared })
    .with({ status: 'cancelled' }, applied)
    .with({ status: P.union('completed', 'failed') }, ({ status }) => refuse(`The delivery has already ${status}.`))
    .with({ cleared: true }, () => refuse('The drone has already been cleared to pick the package up.'))
    .with({ status: P.union('pending', underWay) }, () => {
      const next = changed(applied(), { status: 'cancelled' });
      emit(DeliveryCancelled, next.delivery);
      return next;
    })
    .exhaustive();
}

export function fail(
  saga: Saga,
  failure: Failure,
  { emit }: Emitter<typeof DeliveryFailed>,
  position?: Position,
): Saga {
  return match(saga.delivery.status)
    .with(over, () => saga)
    .with(P.union('pending', underWay), () => {
      const next = changed(saga, { status: 'failed', failure, position: position ?? saga.delivery.position });
      emit(DeliveryFailed, { ...next.delivery, failure });
      return next;
    })
    .exhaustive();
}

export function complete(saga: Saga, details: Partial<Delivery>, { emit }: Emitter<typeof DeliveryCompleted>): Saga {
  return match(saga.delivery.status)
    .with(P.union('pending', over), () => saga)
    .with(underWay, () => {
      const next = changed(saga, { ...details, status: 'completed' });
      emit(DeliveryCompleted, next.delivery as Planned);
      return next;
    })
    .exhaustive();
}
