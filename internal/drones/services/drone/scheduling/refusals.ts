// Why a booking cannot be served or finished, in words that say what to do about it.
import { type Booking, type Failure, SIZES } from '../../../../../streams/delivery/booking.ts';
import { FailureCode } from '../../../../../streams/delivery/failure-codes.ts';
import type { Place } from '../../../../../streams/delivery/place.ts';
import type { Drone, ModelGroup } from './roster.ts';

const iso = (time: number) => new Date(time).toISOString();
const because = (reason: string | undefined) => (reason?.trim() ? ` (${reason.trim()})` : '');

export const unknownPlace = (field: string, place: Place): Failure => ({
  code: FailureCode.unknownPlace,
  message: `${field} ${JSON.stringify(place)} is not a place in the fleet file. Check its spelling, or give "lat,lon".`,
});

export function cannotCarry({ size, weight }: Booking['packageInfo'], modelGroups: ModelGroup[]): Failure {
  if (modelGroups.length === 0)
    return { code: FailureCode.noCapacity, message: 'The fleet has no drones. Tell the operator.' };
  const roomy = modelGroups.filter(({ model }) => SIZES.indexOf(model.maxSize) >= SIZES.indexOf(size));
  const message =
    roomy.length === 0
      ? `No drone carries a ${size} package. Repack it smaller.`
      : `No drone carries a ${size} package of ${weight} kg: the most is ` +
        `${Math.max(...roomy.map(({ model }) => model.maxWeightKg))} kg. Split it.`;
  return { code: FailureCode.tooHeavy, message };
}

export const outOfRange = (distanceKm: number, capable: ModelGroup[]): Failure => ({
  code: FailureCode.outOfRange,
  message:
    `The package would travel ${distanceKm.toFixed(1)} km. With the way from a depot and back, that is beyond every ` +
    `drone that can carry it (${Math.max(...capable.map(({ rangeKm }) => rangeKm))} km at most). ` +
    'Check the places, or choose some nearer a depot.',
});

export const detourTooLong: Failure = {
  code: FailureCode.outOfRange,
  message:
    'The way round the no-fly zones is beyond the range of every drone that can carry the package. Choose other places.',
};

export const restrictedAirspace = (zone: string, ends: boolean): Failure => ({
  code: FailureCode.restrictedAirspace,
  message:
    `The no-fly zone ${JSON.stringify(zone)} leaves no way to fly this delivery` +
    (ends ? ' in time. Choose another time, or other places.' : '. Choose other places.'),
});

export const closed = (wanted: number, opens: number | undefined): Failure => ({
  code: FailureCode.noCapacity,
  message:
    opens === undefined
      ? 'The opening hours of the depots and places never leave time for this flight. Choose other places.'
      : `Opening hours allow no pickup within 24 hours of ${iso(wanted)}. Choose a pickup time from ${iso(opens)}.`,
});

/** `free` is a drop-off that can be booked as the calendars stand. */
export const deadlineUnreachable = (deadline: number, free: number | undefined): Failure => ({
  code: FailureCode.deadlineUnreachable,
  message: `No drone can drop off by the deadline, ${iso(deadline)}. ${free ? `One is free to drop off at ${iso(free)}. ` : ''}Allow more time.`,
});

export const allGrounded: Failure = {
  code: FailureCode.noCapacity,
  message: 'Every drone that could serve it is grounded. Tell the operator, and try again once one is back in service.',
};

/** For a booking that had a place until the operator's change. */
export function displacedBy(cause: string, { code, message }: Failure): Failure {
  const isCrowdedOut = code === FailureCode.deadlineUnreachable || code === FailureCode.noCapacity;
  return {
    code,
    message: `${cause} ${isCrowdedOut ? 'No other drone or time fits the booking. Book again.' : message}`,
  };
}

export const noCapacity = (wanted: number): Failure => ({
  code: FailureCode.noCapacity,
  message: `No suitable drone is free within 24 hours of ${iso(wanted)}. Choose a later pickup time.`,
});

export const noDroneReturned: Failure = {
  code: FailureCode.noCapacity,
  message: 'Its drone was taken out of service, and no other became free in time. Book again.',
};

export const tooLate: Failure = {
  code: FailureCode.tooLate,
  message: 'The drone has reached the pickup, or the delivery is over, so it can no longer be changed.',
};

export const superseded: Failure = {
  code: FailureCode.tooLate,
  message: 'A later reschedule has already been decided.',
};

export const reassignedTooOften = (times: number): Failure => ({
  code: FailureCode.droneLost,
  message: `The delivery has lost its drone ${times} times. The package was not picked up. Book again.`,
});

export const recoveryNeeded = (droneId: string, what: string): Failure => ({
  code: FailureCode.recoveryNeeded,
  message: `Drone ${droneId} may have the package, and ${what}. Unless the delivery has a resolution, a person must find the package, starting from the drone's last position.`,
});

export const broughtBack = ({ id, depot }: Drone, reason: string | undefined): Failure => ({
  code: FailureCode.dropOffFailed,
  message:
    `The package could not be left at the drop-off${because(reason)}. Drone ${id} takes it to depot ${depot.id}. ` +
    'Ask the operator for it.',
});

export const pickupFailed = (reason: string | undefined): Failure => ({
  code: FailureCode.pickupFailed,
  message: `The drone could not pick the package up${because(reason)}. Have it ready at the pickup, and book again.`,
});

export const notFlown = (droneId: string): Failure => ({
  code: FailureCode.notFlown,
  message: `Drone ${droneId} did not take up its mission in time. Tell the operator, and book again.`,
});
