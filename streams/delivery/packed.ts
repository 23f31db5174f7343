// A booking as the services store it: its values without their names, which take over half of its JSON. Stores hold
// this form, so add a field at the end, and never move or remove one.
import type { Booking, Plan } from './booking.ts';
import type { Place } from './place.ts';

type PackedPlace = string | [latitude: number, longitude: number, altitude?: number];
type PackedTime = number | string;

// Stored by their positions here, so these too may only grow at the end.
const CONFIRMATIONS = ['None', 'FingerPrint', 'Picture', 'Voice'] as const;
const SIZES = ['Small', 'Medium', 'Large'] as const;

export type PackedBooking = [
  ownerId: string,
  pickupLocation: PackedPlace,
  dropOffLocation: PackedPlace,
  pickupTime: PackedTime | null,
  deadline: PackedTime | null,
  expedited: number,
  confirmationRequired: number,
  packageId: string,
  size: number,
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

/** Milliseconds after `since`, or after the epoch. A time that `toISOString` would write differently stays text. */
const packTime = (time: string, since: string | null = null): PackedTime =>
  time.length === 24 && time.endsWith('Z') ? Date.parse(time) - (since ? Date.parse(since) : 0) : time;

const unpackTime = (time: PackedTime, since: string | null = null): string =>
  typeof time === 'string' ? time : new Date(time + (since ? Date.parse(since) : 0)).toISOString();

/** Leaves out the delivery's id, which is the key of the row. */
export const packBooking = (booking: Booking): PackedBooking => [
  booking.ownerId,
  packPlace(booking.pickupLocation),
  packPlace(booking.dropOffLocation),
  booking.pickupTime && packTime(booking.pickupTime),
  booking.deadline && packTime(booking.deadline, booking.pickupTime),
  Number(booking.expedited),
  CONFIRMATIONS.indexOf(booking.confirmationRequired),
  booking.packageInfo.packageId,
  SIZES.indexOf(booking.packageInfo.size),
  booking.packageInfo.weight,
  booking.packageInfo.tag ?? 0,
  booking.metadata ?? 0,
];

export function unpackBooking(deliveryId: string, packed: PackedBooking): Booking {
  const [ownerId, from, to, start, deadline, expedited, confirmation, packageId, size, weight, tag, metadata] = packed;
  const pickupTime = start === null ? null : unpackTime(start);
  const booking: Booking = {
    deliveryId,
    ownerId,
    pickupLocation: unpackPlace(from),
    dropOffLocation: unpackPlace(to),
    pickupTime,
    deadline: deadline === null ? null : unpackTime(deadline, pickupTime),
    expedited: expedited === 1,
    confirmationRequired: CONFIRMATIONS[confirmation] as Booking['confirmationRequired'],
    packageInfo: {
      packageId,
      size: SIZES[size] as Booking['packageInfo']['size'],
      weight,
      tag: tag === 0 ? null : tag,
    },
  };
  if (metadata) booking.metadata = metadata;
  return booking;
}

type Terms = Pick<Plan, 'droneId' | 'pickupETA' | 'deliveryETA' | 'distanceKm'>;
export type PackedTerms = [droneId: string, pickupETA: PackedTime, deliveryETA: PackedTime, distanceKm: number];

/** What a plan adds to its booking. */
export const packTerms = ({ pickupTime }: Booking, terms: Terms): PackedTerms => [
  terms.droneId,
  packTime(terms.pickupETA, pickupTime),
  packTime(terms.deliveryETA, terms.pickupETA),
  terms.distanceKm,
];

export function unpackTerms({ pickupTime }: Booking, [droneId, pickup, delivery, distanceKm]: PackedTerms): Terms {
  const pickupETA = unpackTime(pickup, pickupTime);
  return { droneId, pickupETA, deliveryETA: unpackTime(delivery, pickupETA), distanceKm };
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
