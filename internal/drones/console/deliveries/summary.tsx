import { Card, Facts, link, moment } from '../../../console/index.ts';
import type { DeliveryView } from '../../routes/delivery-views.ts';
import { LastPosition, placeName } from '../parts.tsx';
import { OUTCOMES } from './endings.tsx';

export function Summary({ delivery }: { delivery: DeliveryView }) {
  const { ownerId, droneId, packageInfo, position, distanceKm, confirmationRequired, resolution } = delivery;
  const { confirmation, pickedUpAt, completedAt, trackingUrl, metadata } = delivery;
  const isDroppedOff = delivery.status === 'awaitingConfirmation' || delivery.status === 'completed';
  // A confirmation that comes early shows on the delivery only after the drop-off.
  const receipt = confirmation ? ', received' : isDroppedOff ? ', not received' : '';
  const at = (time: string | null | undefined) => time && moment(time);
  return (
    <div class="stack">
      <Card title="Trip">
        <Facts
          of={{
            Pickup: placeName(delivery.pickupLocation),
            'Drop-off': placeName(delivery.dropOffLocation),
            Distance: distanceKm !== undefined && `${distanceKm.toFixed(1)} km`,
            Drone: droneId && <a href={link('fleet', droneId)}>{droneId}</a>,
            Position: position && <LastPosition of={position} />,
            Wanted: delivery.pickupTime === null ? 'As soon as possible' : at(delivery.pickupTime),
            Deadline: at(delivery.deadline),
            'Pickup ETA': !pickedUpAt && at(delivery.pickupETA),
            'Picked up': at(pickedUpAt),
            [isDroppedOff ? 'Dropped off' : 'Delivery ETA']: at(delivery.deliveryETA),
            Completed: at(completedAt),
            Late: delivery.late && 'Dropped off after the deadline',
          }}
        />
      </Card>
      <Card title="Booking">
        <Facts
          of={{
            Owner: <a href={link('deliveries', '', { owner: ownerId })}>{ownerId}</a>,
            Booked: at(delivery.createdAt),
            Package: packageInfo.packageId,
            Size: `${packageInfo.size}, ${packageInfo.weight} kg`,
            Tag: packageInfo.tag,
            Resolution: resolution
              ? [OUTCOMES[resolution.outcome], resolution.note].filter(Boolean).join(': ')
              : delivery.packageLost && 'None yet: the package is lost',
            Expedited: delivery.expedited && 'Yes',
            Confirmation: confirmationRequired !== 'None' && confirmationRequired + receipt,
            'Confirmed on': at(confirmation?.dateTime),
            'Confirmed at': confirmation?.geoCoordinates && placeName(confirmation.geoCoordinates),
            Tracking: trackingUrl && (
              <a href={trackingUrl} target="_blank" rel="noreferrer">
                The recipient's page
              </a>
            ),
          }}
        />
      </Card>
      {metadata && (
        <Card title="Metadata">
          <div class="padded">
            <pre class="code">{JSON.stringify(metadata, null, 2)}</pre>
          </div>
        </Card>
      )}
    </div>
  );
}
