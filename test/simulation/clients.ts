// What owners and recipients do, and an operator who looks for a package.

import { eraseDelivery } from '../../internal/drones/services/delivery/erasure.ts';
import { resolveDelivery } from '../../internal/drones/services/delivery/lost-packages.ts';
import { confirm } from '../../internal/drones/services/ingestion/confirmations.ts';
import { book, cancel, reschedule } from '../../internal/drones/services/ingestion/service.ts';
import { isRejection, isUnavailable, messageOf } from '../../internal/runtime/api/errors.ts';
import type { Command } from '../../internal/runtime/api/handlers.ts';
import { type Booking, RESOLUTIONS } from '../../streams/delivery/booking.ts';
import type { DeliveryRequest } from '../../streams/delivery/request.ts';
import { PLACES, SECOND, type System } from './system.ts';

/** Calls a service in its own process, as the gateway does, and again each second until an answer gets out. */
export function insist<Input, Result>(
  system: System,
  service: string,
  command: () => Command<Input, Result>,
  input: Input,
  then: (result: Result) => void = () => {},
): void {
  const process = system.process(service);
  const { host } = process;
  // The gateway answers 404 for a request that a restore has undone.
  const { booking } = input as { booking?: Booking };
  if (booking && !system.hasRequest(booking.deliveryId)) return;
  let answered = false;
  host?.call(command(), input).then(
    (result) => {
      answered = process.host === host;
      if (answered) then(result);
    },
    (error) => {
      answered = !isUnavailable(error);
      if (answered && !isRejection(error)) system.world.record.problems.push(`${service}: ${messageOf(error)}`);
    },
  );
  system.world.later(SECOND, () => answered || insist(system, service, command, input, then));
}

function someTimes({ chance, world }: System) {
  const within = (seconds: number) => new Date(world.clock.now() + chance.upTo(seconds * SECOND)).toISOString();
  // A tight one is met only if nothing holds the flight up.
  const tight = () => new Date(world.clock.now() + chance.between(8, 20) * SECOND).toISOString();
  const deadline = chance.happens(0.25) ? chance.pick([within(600), tight()]) : null;
  return { pickupTime: chance.happens(0.3) ? within(30) : null, deadline };
}

const somePlace = ({ chance }: System) => (chance.happens(0.04) ? 'nowhere' : chance.pick(PLACES));

export function bookOne(system: System, idempotencyKey: string, then: (booking: Booking) => void): void {
  const { chance, world, accepted } = system;
  const request: DeliveryRequest = {
    ownerId: 'acme',
    pickupLocation: somePlace(system),
    dropOffLocation: somePlace(system),
    ...someTimes(system),
    confirmationRequired: chance.happens(0.35) ? 'Picture' : 'None',
    packageInfo: { packageId: chance.pick(['p1', 'p2']), size: 'Small', weight: chance.happens(0.04) ? 9 : 1 },
  };
  insist(
    system,
    'ingestion',
    () => book,
    { request, idempotencyKey },
    (booking) => {
      accepted.set(idempotencyKey, booking.deliveryId);
      world.record.note('the owner', 'is told that the request is accepted', booking.deliveryId);
      then(booking);
    },
  );
}

export const CHANGES = {
  cancels: (system: System, booking: Booking) => insist(system, 'ingestion', () => cancel, { booking }),

  reschedules(system: System, booking: Booking) {
    const change = system.chance.pick([someTimes(system), { pickupLocation: somePlace(system) }]);
    insist(system, 'ingestion', () => reschedule, { booking, change });
  },

  confirms(system: System, booking: Booking) {
    const confirmation = { confirmationType: 'Picture' as const, confirmationBlob: 'a doorstep' };
    insist(system, 'ingestion', () => confirm, { booking, confirmation });
  },
};

export function resolve(system: System, deliveryId: string): void {
  const resolution = { outcome: system.chance.pick([...RESOLUTIONS]) };
  insist(system, 'delivery', () => resolveDelivery, { deliveryId, resolution });
}

export const erase = (system: System, deliveryId: string): void =>
  insist(system, 'delivery', () => eraseDelivery, { deliveryId });
