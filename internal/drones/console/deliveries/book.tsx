import type { Booking } from '../../../../streams/delivery/booking.ts';
import {
  DialogButton,
  Field,
  link,
  navigate,
  Select,
  type Submission,
  send,
  type Values,
} from '../../../console/index.ts';
import type { DeliveryView } from '../../routes/delivery-views.ts';
import { refusal } from '../requests.ts';
import { timeIn } from '../time-field.tsx';
import { DECISION_SECONDS } from './changes.tsx';
import { changedFields, pastPickupWarning, TripFields, tripOf, typedTrip } from './trip-fields.tsx';

const SIZES: Booking['packageInfo']['size'][] = ['Small', 'Medium', 'Large'];
const CONFIRMATIONS: Booking['confirmationRequired'][] = ['None', 'FingerPrint', 'Picture', 'Voice'];

const requestFrom = (value: Values) => ({
  ownerId: value('ownerId'),
  ...changedFields(typedTrip(value)),
  expedited: value('expedited') === 'on',
  confirmationRequired: value('confirmationRequired'),
  packageInfo: { packageId: value('packageId'), size: value('size'), weight: value('weight'), tag: value('tag') },
});

/** With `like`, the form starts as that booking, so one that fails later need not be typed again. */
export function Book({ like }: { like?: DeliveryView }) {
  async function book(values: Values, { idempotencyKey }: Submission) {
    // The form does not show the metadata, which must not pass to another owner unseen.
    const metadata = values('ownerId') === like?.ownerId ? like.metadata : undefined;
    const request = { ...requestFrom(values), metadata };
    const headers = { 'idempotency-key': idempotencyKey, prefer: `wait=${DECISION_SECONDS}` };
    const { deliveryId, status, failure } = await send<DeliveryView>('POST', 'deliveryrequests', request, headers);
    if (failure) throw refusal(`It cannot be served. ${failure.message}`);
    navigate(link('deliveries', deliveryId));
    return status === 'pending' || status === 'unknown'
      ? 'The request is stored, and not yet decided.'
      : 'It is booked.';
  }

  const { packageId = 'p-1', size, weight = 1, tag } = like?.packageInfo ?? {};
  return (
    <DialogButton
      primary={!like}
      icon="plus"
      label={like ? 'Book again' : 'Book a delivery'}
      title="Book a delivery"
      confirm="Book"
      review={(value) => pastPickupWarning(timeIn(value, 'pickupTime'))}
      confirmReviewed="Book for now"
      act={book}
    >
      <div class="fields">
        <Field label="Owner" name="ownerId" defaultValue={like?.ownerId ?? ''} required />
        <Field label="Package id" name="packageId" defaultValue={packageId} required />
        <TripFields trip={tripOf(like)} />
        <Select label="Size" name="size" options={SIZES} defaultValue={size} />
        <Field label="Weight" hint="kg" name="weight" inputMode="decimal" defaultValue={String(weight)} required />
        <Field label="Tag" hint="optional" name="tag" defaultValue={tag ?? ''} />
        <Select
          label="Confirmation"
          name="confirmationRequired"
          options={CONFIRMATIONS}
          defaultValue={like?.confirmationRequired}
        />
      </div>
      <label class="check">
        <input type="checkbox" name="expedited" defaultChecked={like?.expedited ?? false} /> Expedited
      </label>
    </DialogButton>
  );
}
