import { Card, Facts, link, moment } from '../../../console/index.ts';
import type { DeliveryView } from '../../routes/delivery-views.ts';
import { placeName } from '../parts.tsx';

export function Summary({ delivery }: { delivery: DeliveryView }) {
  const { ownerId, droneId, packageInfo, position, distanceKm, confirmationRequired, resolution } = delivery;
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
            Position: position && placeName(position),
            Wanted: delivery.pickupTime === null ? 'As soon as possible' : at(delivery.pickupTime),
            Deadline: at(delivery.deadline),
            'Pickup ETA': at(delivery.pickupETA),
            'Delivery ETA': at(delivery.deliveryETA),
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
              ? [resolution.outcome, resolution.note].filter(Boolean).join(': ')
              : delivery.packageLost && 'None yet: the package is lost',
            Expedited: delivery.expedited && 'Yes',
            Confirmation:
              confirmationRequired !== 'None' &&
              `${confirmationRequired}, ${delivery.confirmation ? 'received' : 'not received'}`,
          }}
        />
      </Card>
    </div>
  );
}
