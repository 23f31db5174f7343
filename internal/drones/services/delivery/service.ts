import {
  CancelRefused,
  CancelRequested,
  ConfirmationReceived,
  DeliveryCancelled,
  DeliveryCompleted,
  DeliveryDelayed,
  DeliveryFailed,
  DeliveryProgressed,
  DeliveryRequested,
  DeliveryRescheduled,
  DeliveryResolved,
  DeliveryScheduled,
  DeliveryVetoed,
  DroneArrived,
  DroneAssigned,
  DroneAwaited,
  DroneDelayed,
  DroneDeparted,
  DroneRefused,
  PackageDroppedOff,
  PackageLost,
  PackagePickedUp,
  PickupCleared,
  RescheduleRefused,
} from '../../../../streams/delivery/index.ts';
import { type Context, type DataOf, defineService, on, onDeadline, onTimer } from '../../../runtime/index.ts';
import { adopt, awaitDrone, cancel, delay, depart, fail, noteRefusal, pickUp, wait } from './decisions.ts';
import { eraseDelivery, eraseExpired } from './erasure.ts';
import { listDeliveries } from './lists.ts';
import { failOrLose, lostPackages, resolveDelivery } from './lost-packages.ts';
import { findDelivery, migrations } from './sagas.ts';
import { BookingTimeout, Handover, PickupClearance, resume, stepsWith } from './steps.ts';
import { withTrackingLinks } from './tracking-links.ts';
import { arrive, clearDeferred, type DeliverySettings, waits } from './waits.ts';

// Any event may be the first, so every handler may start the booking timeout.
const sets = [BookingTimeout];
const joins = { sets: [BookingTimeout, Handover] };
// Every report from a flight carries its plan, as it may arrive before the assignment.
const planned = [DeliveryScheduled, DeliveryRescheduled, DeliveryDelayed];

export function deliveryService(settings: DeliverySettings) {
  const step = stepsWith(settings.bookingTimeout);
  const { timeOut, dropOff, confirm, missHandover } = waits(settings);
  const failVetoed = step<DataOf<typeof DeliveryVetoed>, Context<typeof DeliveryFailed, typeof BookingTimeout>>(fail);

  return defineService({
    name: 'delivery',
    summary: "Keeps each delivery's status, and gives it its one outcome.",
    migrations,
    health: lostPackages,
    handlers: withTrackingLinks(settings.publicUrl, [
      on(DeliveryRequested, { sets, awaits: [DroneAssigned, DroneRefused] }, step(wait)),
      on(DroneAssigned, { sets, emits: planned }, step(adopt)),
      on(DroneAwaited, { sets }, step(awaitDrone)),
      on(DroneRefused, { sets, emits: [DeliveryFailed, PackageLost] }, step(failOrLose)),
      // The drone service refuses a change that is vetoed, and the booking then stands.
      on(DeliveryVetoed, { sets, emits: [DeliveryFailed] }, (veto, context) => {
        if (context.event.answers?.type === DeliveryRequested.type) failVetoed(veto, context);
      }),
      onTimer(BookingTimeout, { sets, emits: [DeliveryFailed], bounded: 'only an outage puts it off' }, (id, context) =>
        resume(id, context, (saga) => timeOut(saga, context)),
      ),

      on(CancelRequested, { sets, emits: [DeliveryCancelled, CancelRefused] }, step(cancel)),
      on(RescheduleRefused, { sets }, step(noteRefusal)),

      on(DroneDeparted, { sets, emits: [...planned, DeliveryProgressed] }, step(depart)),
      on(DroneArrived, { sets: [...sets, PickupClearance], emits: [...planned, PickupCleared] }, step(arrive)),
      onTimer(PickupClearance, { emits: [PickupCleared] }, (id, context) =>
        resume(id, context, (saga) => clearDeferred(saga, context)),
      ),
      on(PackagePickedUp, { sets, emits: [DeliveryProgressed] }, step(pickUp)),
      on(DroneDelayed, { sets, emits: planned }, step(delay)),

      on(
        PackageDroppedOff,
        { ...joins, emits: [DeliveryProgressed, DeliveryCompleted, DeliveryResolved], awaits: [ConfirmationReceived] },
        step(dropOff),
      ),
      on(ConfirmationReceived, { ...joins, emits: [DeliveryCompleted], awaits: [PackageDroppedOff] }, step(confirm)),
      onDeadline(
        Handover,
        { sets: [Handover], emits: [DeliveryFailed], bounded: 'every flight ends, and the end closes the join' },
        ({ key, parts }, context) => resume(key, context, (saga) => missHandover(saga, 'droppedOff' in parts, context)),
      ),

      resolveDelivery,
      eraseDelivery,
      eraseExpired,
      findDelivery,
      listDeliveries,
    ]),
  });
}
