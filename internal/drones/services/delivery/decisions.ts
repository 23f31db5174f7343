// Each decision takes a saga, emits what it has decided, and returns the next saga. Events may come in any order.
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
} from '../../../../streams/delivery/booking.ts';
import { FailureCode } from '../../../../streams/delivery/failure-codes.ts';
import {
  CancelRefused,
  DeliveryCancelled,
  DeliveryCompleted,
  DeliveryDelayed,
  DeliveryFailed,
  DeliveryProgressed,
  DeliveryRescheduled,
  DeliveryScheduled,
  type DroneAwaited,
  PickupCleared,
  type RescheduleRefused,
} from '../../../../streams/delivery/index.ts';
import type { Context, DataOf, Emitter } from '../../../runtime/index.ts';
import type { ActiveSaga, ActiveStatus, Saga } from './saga.ts';

export type PlanEmitter = Emitter<typeof DeliveryScheduled | typeof DeliveryRescheduled | typeof DeliveryDelayed>;
type ProgressEmitter = Emitter<typeof DeliveryProgressed>;
export type Flight = Plan & { position?: Position | undefined };

const pending = { delivery: { status: 'pending' } } as const;
const active = {
  delivery: { status: P.union('scheduled', 'headedToPickup', 'headedToDropoff', 'awaitingConfirmation') },
};
const ended = { delivery: { status: P.union(...FINAL_STATUSES) } };

/** Applies a decision only to a delivery that has a drone and has not ended. */
export const ifActive = (saga: Saga, decide: (saga: ActiveSaga) => Saga): Saga =>
  match(saga)
    .with(active, decide)
    .with(pending, ended, () => saga)
    .exhaustive();

/** Records the answer to a cancel or reschedule, unless a later one has been answered. */
const noteChange = <S extends Saga>(saga: S, lastChange: LastChange): S =>
  lastChange.revision > (saga.delivery.lastChange?.revision ?? 0)
    ? { ...saga, delivery: { ...saga.delivery, lastChange } }
    : saga;

/** For an event that a delivery has at most once: its id is then the same after a restore, whatever causes it. */
const once = ({ delivery }: Saga) => ({ identity: delivery.deliveryId });

const tooLate = (message: string): Failure => ({ code: FailureCode.tooLate, message });
const ALREADY_OVER = tooLate('The delivery is already over.');

/** The request only starts the saga. */
export const wait = (saga: Saga): Saga => saga;

export const noteRefusal = (
  saga: Saga,
  { revision, failure }: Pick<DataOf<typeof RescheduleRefused>, 'revision' | 'failure'>,
): Saga => noteChange(saga, { type: 'reschedule', revision, status: 'refused', ...failure });

/**
 * Adopts a newer plan, unless the delivery has ended. The drone service then frees the slot on the final event. A new
 * assignment starts the flight anew. A new revision of the same one is a change that the flight under way still fits.
 */
export function adopt(saga: Saga, plan: Plan, emitter: PlanEmitter): Saga {
  const { assignment, revision, droneId, pickupETA, deliveryETA, distanceKm } = plan;
  const isRevised = revision > (saga.revision ?? saga.delivery.lastChange?.revision ?? 0);
  if (assignment < saga.assignment || (assignment === saga.assignment && !isRevised)) return saga;
  const { createdAt, lastChange } = noteChange(saga, { type: 'reschedule', revision, status: 'applied' }).delivery;
  const { metadata } = saga.delivery;
  // A service on the way may have dropped the metadata from the plan.
  const delivery = Object.assign(bookingIn(plan), metadata && { metadata }, {
    status: 'scheduled' as const,
    createdAt,
    droneId,
    pickupETA,
    deliveryETA,
    distanceKm,
    lastChange,
  });
  const anew = { delivery, assignment, revision, cleared: false, misses: saga.misses };
  const revised = (current: ActiveSaga): ActiveSaga => ({
    ...current,
    revision,
    delivery: { ...current.delivery, ...delivery, status: current.delivery.status },
  });
  const announce = (event: typeof DeliveryScheduled | typeof DeliveryRescheduled, next: ActiveSaga, options = {}) => {
    emitter.emit(event, next.delivery, options);
    return noteDelay(next, emitter);
  };
  return match(saga)
    .with(pending, ({ told }) => {
      if (told === undefined) return announce(DeliveryScheduled, anew, once(saga));
      return told === termsOf(anew) ? anew : announce(DeliveryRescheduled, anew);
    })
    .with(active, (current) => announce(DeliveryRescheduled, assignment > saga.assignment ? anew : revised(current)))
    .with(ended, () => noteRefusal(saga, { revision, failure: ALREADY_OVER }))
    .exhaustive();
}

const termsOf = ({ revision = 0, delivery: { status, droneId, pickupETA, deliveryETA, distanceKm } }: Saga) =>
  JSON.stringify([revision, status, droneId, pickupETA, deliveryETA, distanceKm]);

/** The delivery is pending again, with no drone and no ETAs. If it gets the same ones back, its owner gets no event. */
export function awaitDrone(saga: Saga, awaited: DataOf<typeof DroneAwaited>): Saga {
  const { assignment, revision, until } = awaited;
  if (assignment <= saga.assignment) return saga;
  const waiting = (told: string | undefined): Saga => {
    const { createdAt, lastChange, metadata } = noteChange(saga, {
      type: 'reschedule',
      revision,
      status: 'applied',
    }).delivery;
    const booking = bookingIn({ ...awaited, ...(metadata && { metadata }) });
    const delivery = { ...booking, status: 'pending' as const, createdAt, lastChange, waitingUntil: until };
    return { delivery, assignment, revision, cleared: false, misses: saga.misses, told };
  };
  return match(saga)
    .with(pending, ({ told }) => waiting(told))
    .with(active, (current) => waiting(termsOf(current)))
    .with(ended, () => noteRefusal(saga, { revision, failure: ALREADY_OVER }))
    .exhaustive();
}

export const isPastDeadline = ({ deliveryETA, deadline }: Pick<Plan, 'deliveryETA' | 'deadline'>): boolean =>
  deadline !== null && Date.parse(deliveryETA) > Date.parse(deadline);

/** Announces, once for each deadline, that the ETA lies past it. */
function noteDelay(saga: ActiveSaga, { emit }: Emitter<typeof DeliveryDelayed>): ActiveSaga {
  const { delivery, misses } = saga;
  if (!isPastDeadline(delivery) || misses === delivery.deadline) return saga;
  emit(DeliveryDelayed, delivery);
  return { ...saga, misses: delivery.deadline ?? undefined };
}

/** The flight under way will miss its deadline. */
export const delay = (saga: Saga, flight: Flight, emitter: PlanEmitter): Saga =>
  ifActive(adopt(saga, flight, emitter), (current) =>
    flight.assignment === current.assignment
      ? noteDelay({ ...current, delivery: { ...current.delivery, ...trackingIn(flight) } }, emitter)
      : current,
  );

export const trackingIn = ({ pickupETA, deliveryETA, position }: Flight) => ({ pickupETA, deliveryETA, position });

/** Statuses only move forward, so a report that arrives after a later one changes nothing. */
export const progress = (saga: Saga, flight: Flight, status: ActiveStatus, { emit }: ProgressEmitter): Saga =>
  ifActive(saga, (current) => {
    if (flight.assignment !== current.assignment) return current;
    if (STATUSES.indexOf(status) <= STATUSES.indexOf(current.delivery.status)) return current;
    const delivery = { ...current.delivery, status, ...trackingIn(flight) };
    emit(DeliveryProgressed, delivery);
    return { ...current, delivery };
  });

export const depart = (saga: Saga, flight: Flight, emitter: PlanEmitter & ProgressEmitter): Saga =>
  progress(adopt(saga, flight, emitter), flight, 'headedToPickup', emitter);

export const withDetails = <S extends Saga>(saga: S, details: Partial<Omit<Delivery, 'status'>>): S => ({
  ...saga,
  delivery: { ...saga.delivery, ...details },
});

export function pickUp(saga: Saga, flight: Flight, context: Context<typeof DeliveryProgressed, never>): Saga {
  if (flight.assignment !== saga.assignment || saga.delivery.pickedUpAt) return saga;
  const pickedUpAt = new Date(context.event.time).toISOString();
  return progress(withDetails(saga, { pickedUpAt }), flight, 'headedToDropoff', context);
}

/** Lets the drone pick up. This service decides cancels too, so exactly one of the two succeeds. */
export function clear({ clearanceDeferred: _, ...saga }: ActiveSaga, { emit }: Emitter<typeof PickupCleared>): Saga {
  const [{ deliveryId }, assignment] = [saga.delivery, saga.assignment];
  emit(PickupCleared, { deliveryId, assignment }, { identity: `${deliveryId}/${assignment}` });
  return { ...saga, cleared: true };
}

/**
 * Takes from a failed or cancelled delivery the parts of its plan that will not happen. It keeps the drone and its
 * position if they lead to a lost package, and the times if the package was dropped off.
 */
function withoutPlan<D extends Delivery>(delivery: D): D {
  const shown = { ...delivery };
  delete shown.waitingUntil;
  if (!delivery.packageLost) {
    delete shown.droneId;
    delete shown.position;
  }
  if (delivery.failure?.code !== FailureCode.notConfirmed) {
    delete shown.pickupETA;
    delete shown.deliveryETA;
  }
  return shown;
}

export function cancel(
  saga: Saga,
  { revision }: { revision: number },
  { emit }: Emitter<typeof DeliveryCancelled | typeof CancelRefused>,
): Saga {
  const applied = () => noteChange(saga, { type: 'cancel', revision, status: 'applied' });
  const refused = (message: string) => {
    const failure = tooLate(message);
    emit(CancelRefused, { ...bookingIn(saga.delivery), revision, failure });
    return noteChange(saga, { type: 'cancel', revision, status: 'refused', ...failure });
  };
  return match(saga)
    .with({ delivery: { status: 'cancelled' } }, applied)
    .with(ended, ({ delivery }) => refused(`The delivery has already ${delivery.status}.`))
    .with(pending, active, ({ assignment, cleared }) => {
      if (cleared) return refused('The drone has already been cleared to pick the package up.');
      const delivery = withoutPlan({ ...applied().delivery, status: 'cancelled' as const });
      emit(DeliveryCancelled, delivery, once(saga));
      return { delivery, assignment, cleared };
    })
    .exhaustive();
}

export const fail = (saga: Saga, { failure }: { failure: Failure }, { emit }: Emitter<typeof DeliveryFailed>): Saga =>
  match(saga)
    .with(ended, () => saga)
    .with(pending, active, ({ assignment, cleared }) => {
      const delivery = withoutPlan({ ...saga.delivery, status: 'failed' as const, failure });
      emit(DeliveryFailed, delivery, once(saga));
      return { delivery, assignment, cleared };
    })
    .exhaustive();

export const complete = (
  saga: Saga,
  details: Partial<ActiveSaga['delivery']>,
  { emit, event }: Context<typeof DeliveryCompleted, never>,
): Saga =>
  ifActive(saga, ({ delivery: before, assignment, cleared }) => {
    // A confirmation that was given before the drop-off may be handled after it.
    const droppedOffAt = before.status === 'awaitingConfirmation' ? Date.parse(before.deliveryETA) : 0;
    const completedAt = new Date(Math.max(event.time, droppedOffAt)).toISOString();
    const delivery = { ...before, ...details, status: 'completed' as const, completedAt };
    emit(DeliveryCompleted, delivery, once(saga));
    return { delivery, assignment, cleared };
  });
