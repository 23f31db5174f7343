import type { LastChange } from '../../../../streams/delivery/booking.ts';
import { Banner, DialogButton, get, path, send, sentence, useDraft, type Values } from '../../../console/index.ts';
import type { DeliveryView } from '../../routes/delivery-views.ts';
import { refusal } from '../requests.ts';
import { isOver } from './status.tsx';
import { changedFields, pastPickupWarning, type Trip, TripFields, tripOf, typedTrip } from './trip-fields.tsx';

/** How long a form stays open for the decision. One that takes longer shows on the delivery. */
export const DECISION_SECONDS = 5;
const ASK_EVERY_MS = 200;

const requestChange = (method: string, id: string, body?: object) =>
  send<{ lastChange?: LastChange }>(method, path`deliveryrequests/${id}`, body);

/** Whether the change is known to be applied. Throws its refusal. */
async function isApplied(id: string, asked: LastChange | undefined): Promise<boolean> {
  for (const until = Date.now() + DECISION_SECONDS * 1000; Date.now() < until; ) {
    const change = (await get<DeliveryView>(path`deliveries/${id}`).catch(() => undefined))?.lastChange;
    if (change && change.revision === asked?.revision) {
      if (change.status === 'applied') return true;
      if (change.status === 'refused')
        throw refusal(`The ${change.type} was refused. ${sentence(change.message ?? '')}`);
    }
    await new Promise((resolve) => setTimeout(resolve, ASK_EVERY_MS));
  }
  return false;
}

export function Reschedule({ delivery }: { delivery: DeliveryView }) {
  const { id, lastChange } = delivery;
  // A refusal may come after the form has closed. The form then opens with what was asked for.
  const [undecided, setUndecided] = useDraft<{ revision: number | undefined; trip: Trip }>(`reschedule ${id}`);
  const wasRefused = lastChange?.status === 'refused' && lastChange.revision === undecided?.revision;
  const current = tripOf(delivery);

  async function reschedule(value: Values) {
    const trip = typedTrip(value);
    const changes = changedFields(trip, current);
    if (Object.keys(changes).length === 0) throw refusal('nothing has been changed');
    const { lastChange: asked } = await requestChange('PATCH', id, changes);
    if (await isApplied(id, asked)) return 'It is rescheduled.';
    setUndecided({ revision: asked?.revision, trip });
    return 'The change is requested, and not yet decided.';
  }

  return (
    <DialogButton
      frozen
      icon="clock"
      label="Reschedule"
      title="Reschedule"
      confirm="Request the change"
      review={(value) => pastPickupWarning(changedFields(typedTrip(value), current).pickupTime)}
      confirmReviewed="Pick up now"
      act={reschedule}
    >
      <p>If no drone can meet the change, the booking stands as it is.</p>
      <div class="fields">
        <TripFields trip={(wasRefused && undecided?.trip) || current} />
      </div>
    </DialogButton>
  );
}

export function Cancel({ id }: { id: string }) {
  async function cancel() {
    const { lastChange } = await requestChange('DELETE', id);
    return (await isApplied(id, lastChange)) ? 'It is cancelled.' : 'The cancel is requested, and not yet decided.';
  }
  return (
    <DialogButton danger icon="close" label="Cancel" title="Cancel this delivery?" confirm="Cancel it" act={cancel}>
      <p>Its drone is released. This cannot be undone, and is refused once the drone is cleared to pick up.</p>
    </DialogButton>
  );
}

/** A change that has been applied shows in the delivery itself. */
export function ChangeNotice({ delivery: { id, status, lastChange: change } }: { delivery: DeliveryView }) {
  if (!change || isOver(status)) return null;
  if (change.status === 'pending') return <Banner tone="info">The {change.type} is waiting for its answer.</Banner>;
  if (change.status === 'unknown') return <Banner tone="info">The answer to the {change.type} is not known.</Banner>;
  if (change.status === 'applied') return null;
  return (
    <Banner tone="warn" about={`refusal ${change.revision} of ${id}`}>
      <strong>The {change.type} was refused.</strong> {change.message && sentence(change.message)}
    </Banner>
  );
}
