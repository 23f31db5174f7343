import type { Position } from '../../../streams/delivery/booking.ts';
import type { Place } from '../../../streams/delivery/place.ts';
import { Ago, link, shortId } from '../../console/index.ts';

export const placeName = (place: Place = 'Unknown'): string =>
  typeof place === 'string' ? place : `${place.latitude.toFixed(4)}, ${place.longitude.toFixed(4)}`;

/** A position is always shown with its age. */
export const LastPosition = ({ of }: { of: Position }) => (
  <>
    {placeName(of)}{' '}
    <small>
      <Ago time={of.time} />
    </small>
  </>
);

export const DeliveryLink = ({ id }: { id: string }) => (
  <a class="mono" href={link('deliveries', id)} title={id}>
    {shortId(id)}
  </a>
);
