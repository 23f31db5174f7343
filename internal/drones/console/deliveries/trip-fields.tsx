import type { Place } from '../../../../streams/delivery/place.ts';
import { Banner, Field, moment, type Values } from '../../../console/index.ts';
import type { DeliveryView } from '../../routes/delivery-views.ts';
import { useFleet } from '../fleet-data.ts';
import { toMinute } from '../local-time.ts';
import { TimeField, timeIn } from '../time-field.tsx';

const NAMES = ['pickupLocation', 'dropOffLocation', 'pickupTime', 'deadline'] as const;
/** The form counts in minutes, so the current minute has not passed. */
const MINUTE = 60_000;

/** The places and times of a trip, as the API takes them. A time that is empty is null. */
export interface Trip {
  pickupLocation: string;
  dropOffLocation: string;
  pickupTime: string | null;
  deadline: string | null;
}

const placeText = (place: Place = ''): string =>
  typeof place === 'string'
    ? place
    : [place.altitude, place.latitude, place.longitude].filter((part) => part !== undefined).join(',');

export const tripOf = (delivery: DeliveryView | undefined): Trip => ({
  pickupLocation: placeText(delivery?.pickupLocation),
  dropOffLocation: placeText(delivery?.dropOffLocation),
  pickupTime: toMinute(delivery?.pickupTime),
  deadline: toMinute(delivery?.deadline),
});

export const typedTrip = (value: Values): Trip => ({
  pickupLocation: value('pickupLocation'),
  dropOffLocation: value('dropOffLocation'),
  pickupTime: timeIn(value, 'pickupTime'),
  deadline: timeIn(value, 'deadline'),
});

/** The fields that differ from `before`. */
export function changedFields(trip: Trip, before = tripOf(undefined)): Partial<Trip> {
  const changed = NAMES.filter((name) => trip[name] !== before[name]);
  return Object.fromEntries(changed.map((name) => [name, trip[name]]));
}

/** The API takes a pickup time that has passed as "now", so a slip in the date would send a drone off. */
export function pastPickupWarning(pickupTime: string | null | undefined) {
  if (!pickupTime || Date.parse(pickupTime) + MINUTE > Date.now()) return undefined;
  return (
    <Banner tone="warn">
      <strong>The pickup time, {moment(pickupTime)}, has passed.</strong> A drone would leave at once.
    </Banner>
  );
}

export function TripFields({ trip }: { trip: Trip }) {
  const places = useFleet().data?.places ?? [];
  const place = { list: 'places', required: true, placeholder: 'A place, or lat,lon' };
  return (
    <>
      <Field label="Pickup" name="pickupLocation" defaultValue={trip.pickupLocation} {...place} />
      <Field label="Drop-off" name="dropOffLocation" defaultValue={trip.dropOffLocation} {...place} />
      <TimeField label="Pickup time" name="pickupTime" empty="now" defaultValue={trip.pickupTime} />
      <TimeField label="Deadline" name="deadline" empty="none" defaultValue={trip.deadline} />
      <datalist id="places">
        {places.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </>
  );
}
