import type { Place } from '../../../../streams/delivery/place.ts';
import { Banner, Field, moment, type Values } from '../../../console/index.ts';
import type { DeliveryView } from '../../routes/delivery-views.ts';
import { useFleet } from '../fleet-data.ts';
import { instant, localTime, TimeField } from '../time-field.tsx';

const NAMES = ['pickupLocation', 'dropOffLocation', 'pickupTime', 'deadline'] as const;
/** The form counts in minutes, so the current minute has not passed. */
const MINUTE = 60_000;

/** The places and times of a trip, as the form holds them. */
export type Trip = Record<(typeof NAMES)[number], string>;

const placeText = (place: Place = ''): string =>
  typeof place === 'string'
    ? place
    : [place.altitude, place.latitude, place.longitude].filter((part) => part !== undefined).join(',');

export const tripOf = (delivery: DeliveryView | undefined): Trip => ({
  pickupLocation: placeText(delivery?.pickupLocation),
  dropOffLocation: placeText(delivery?.dropOffLocation),
  pickupTime: localTime(delivery?.pickupTime),
  deadline: localTime(delivery?.deadline),
});

export const typedTrip = (value: Values) => Object.fromEntries(NAMES.map((name) => [name, value(name)])) as Trip;

/** The fields that differ from `before`, as the API takes them. A time that has been cleared is null. */
export function changedFields(trip: Trip, before = tripOf(undefined)): Partial<Record<keyof Trip, string | null>> {
  const changed = NAMES.filter((name) => trip[name] !== before[name]);
  return Object.fromEntries(
    changed.map((name) => [name, name.endsWith('Location') ? trip[name] : instant(trip[name])]),
  );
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
