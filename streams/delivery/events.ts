import { z } from 'zod';
import { defineEvent, type EventType } from '../event.ts';
import { booking, change, confirmation, delivery, failure, id, plan, position, revision } from './booking.ts';
import { deliveryRequest } from './request.ts';

const event = <const Type extends string, Data, Veto>(
  type: Type,
  summary: string,
  data: z.ZodType<Data>,
  traits: Pick<EventType<Type, Data, Veto>, 'outcome' | 'failure' | 'gate'> = {},
) => defineEvent({ type, summary, data, key: 'deliveryId', ...traits });

const outcome = true;
const flight = plan.extend({ position: position.optional() });
const refusedChange = booking.extend({ revision, failure });
const planned = delivery.required({ droneId: true, pickupETA: true, deliveryETA: true, distanceKm: true });

export const DeliverySubmitted = defineEvent({
  type: 'delivery.submit',
  summary: 'A client asks for a delivery.',
  data: deliveryRequest,
  external: true,
});

// Gates
export const DeliveryApproved = event('delivery.approved', 'A gate lets a booking, or a change, go ahead.', booking, {
  outcome,
});
export const DeliveryVetoed = event(
  'delivery.vetoed',
  'A gate refuses a booking, or a change, and `failure` says why.',
  booking.extend({ failure }),
  { outcome, failure: true },
);
const gate = { approved: DeliveryApproved, vetoed: DeliveryVetoed };

// Ingestion
export const DeliveryRequested = event('delivery.requested', 'A request is stored and has its id.', booking, { gate });
export const CancelRequested = event(
  'delivery.cancel.requested',
  'The owner asks to cancel.',
  booking.extend({ revision }),
);
export const RescheduleRequested = event(
  'delivery.reschedule.requested',
  'The owner asks for other places or times. The last of `changes` is new. The others are the recent ones, and older ones that still give a field its latest value, as this event may arrive before theirs.',
  booking.extend({ changes: z.array(change) }),
  { gate },
);
export const ConfirmationReceived = event(
  'delivery.confirmation.received',
  'The recipient has confirmed. The blob stays with ingestion.',
  booking.extend({ confirmation }),
);

// Package
export const PackageCreated = event('delivery.package.created', 'The package is on record for its owner.', booking);

// Drone
export const DroneAssigned = event('delivery.drone.assigned', 'A drone is reserved, for the first time or anew.', plan);
export const DroneAwaited = event(
  'delivery.drone.awaited',
  'The booking has no drone, and waits for one that is grounded.',
  booking.extend({ assignment: plan.shape.assignment, revision, until: plan.shape.pickupETA }),
);
export const DroneRefused = event(
  'delivery.drone.refused',
  'No drone can serve the booking, or finish it.',
  booking.extend({ failure, droneId: z.string().optional(), position: position.optional() }),
  { failure: true },
);
export const RescheduleRefused = event(
  'delivery.reschedule.refused',
  'A change cannot be met, and the booking stands as it was.',
  refusedChange,
);
export const DroneDeparted = event('delivery.drone.departed', 'The drone has left its depot.', flight);
export const DroneArrived = event(
  'delivery.drone.arrived',
  'The drone is at the pickup and waits to be cleared.',
  flight,
);
export const PackagePickedUp = event('delivery.drone.pickedup', 'The drone has the package.', flight);
export const PackageDroppedOff = event('delivery.drone.droppedoff', 'The package is at the drop-off.', flight);
export const DroneDelayed = event('delivery.drone.delayed', 'The flight can no longer meet its deadline.', flight);

// The drone service's events about the fleet. They share the deliveries' stream, as hosted brokers limit the streams.
const fleetEvent = <const Type extends string>(type: Type, summary: string) =>
  defineEvent({
    type,
    summary,
    key: 'droneId',
    outcome,
    data: z.object({
      droneId: z.string(),
      reason: z.string().optional(),
      grounded: z.number().describe('How many drones are now grounded'),
      drones: z.number().describe('How many the fleet has'),
    }),
  });

export const DroneGrounded = fleetEvent('delivery.fleet.grounded', 'A drone is out of service.');
export const DroneRestored = fleetEvent('delivery.fleet.restored', 'A drone is back in service.');

// Delivery
export const DeliveryScheduled = event('delivery.scheduled', 'The delivery has a drone and ETAs.', planned, {
  outcome,
});
export const DeliveryRescheduled = event('delivery.rescheduled', 'Its drone, places or ETAs have changed.', planned, {
  outcome,
});
export const PickupCleared = event(
  'delivery.pickup.cleared',
  'The drone may pick up, so it is now too late to cancel.',
  z.object({ deliveryId: id, assignment: plan.shape.assignment }),
);
export const DeliveryProgressed = event('delivery.progressed', 'It has reached its next status.', planned, { outcome });
export const DeliveryDelayed = event('delivery.delayed', 'It will miss its deadline, and has new ETAs.', planned, {
  outcome,
});
export const CancelRefused = event('delivery.cancel.refused', 'The cancel came too late.', refusedChange, { outcome });
export const DeliveryCompleted = event(
  'delivery.completed',
  'The package is delivered and, if that was required, confirmed.',
  planned,
  { outcome },
);
export const DeliveryCancelled = event('delivery.cancelled', 'The owner has cancelled it.', delivery, {
  outcome,
  failure: true,
});
export const DeliveryFailed = event(
  'delivery.failed',
  'It cannot be done, and `failure` says why.',
  delivery.required({ failure: true }),
  { outcome, failure: true },
);
export const PackageLost = event(
  'delivery.package.lost',
  'A drone that may have the package is lost, and a person must find it.',
  delivery.required({ failure: true }),
  { outcome },
);
export const DeliveryErased = defineEvent({
  type: 'delivery.erased',
  summary: 'Every service is to delete what it holds about the delivery.',
  key: 'deliveryId',
  data: z.object({ deliveryId: id }),
  erases: true,
  outcome,
});
export const DeliveryResolved = event(
  'delivery.resolved',
  "It is known what became of a failed delivery's package.",
  delivery.required({ failure: true, resolution: true }),
  { outcome },
);
