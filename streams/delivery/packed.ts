// A booking as the services store it: its values without their names, which take over half of its JSON. Stores hold
// this form, so add a field at the end, and never move or remove one.
import type { Booking } from './booking.ts';
import type { Place } from './place.ts';

type PackedPlace = string | [latitude: number, longitude: number, altitude?: number];
type Package = Booking['packageInfo'];

export type PackedBooking = [
  ownerId: string,
  pickupLocation: PackedPlace,
  dropOffLocation: PackedPlace,
  pickupTime: string | 0,
  deadline: string | 0,
  expedited: number,
  confirmationRequired: Booking['confirmationRequired'],
  packageId: string,
  size: Package['size'],
  weight: number,
  tag: string | 0,
  metadata: NonNullable<Booking['metadata']> | 0,
];

function packPlace(place: Place): PackedPlace {
  if (typeof place === 'string') return place;
  const { latitude, longitude, altitude } = place;
  return altitude === undefined ? [latitude, longitude] : [latitude, longitude, altitude];
}

function unpackPlace(place: PackedPlace): Place {
  if (typeof place === 'string') return place;
  const [latitude, longitude, altitude] = place;
  return altitude === undefined ? { latitude, longitude } : { latitude, longitude, altitude };
}

/** Leaves out the delivery's id, which is the key of the row. */
export const packBooking = (booking: Booking): PackedBooking => [
  booking.ownerId,
  packPlace(booking.pickupLocation),
  packPlace(booking.dropOffLocation),
  booking.pickupTime ?? 0,
  booking.deadline ?? 0,
  Number(booking.expedited),
  booking.confirmationRequired,
  booking.packageInfo.packageId,
  booking.packageInfo.size,
  booking.packageInfo.weight,
  booking.packageInfo.tag ?? 0,
  booking.metadata ?? 0,
];

export function unpackBooking(deliveryId: string, packed: PackedBooking): Booking {
  const [ownerId, from, to, pickupTime, deadline, expedited, confirmation, packageId, size, weight, tag, metadata] =
    packed;
  const booking: Booking = {
    deliveryId,
    ownerId,
    pickupLocation: unpackPlace(from),
    dropOffLocation: unpackPlace(to),
    pickupTime: pickupTime || null,
    deadline: deadline || null,
    expedited: expedited === 1,
    confirmationRequired: confirmation,
    packageInfo: { packageId, size, weight, tag: tag === 0 ? null : tag },
  };
  if (metadata) booking.metadata = metadata;
  return booking;
}

/** The fields that have a value and no position of their own, or 0 if there are none. */
export function otherFields<T extends object>(value: T, positioned: ReadonlySet<string>): Partial<T> | 0 {
  let others: Partial<T> | undefined;
  for (const field in value) {
    if (positioned.has(field) || value[field] === undefined) continue;
    others ??= {};
    others[field] = value[field];
  }
  return others ?? 0;
}
