import { quote } from '../../../streams/delivery/booking.ts';
import { bookingFor, ownersRequest } from '../../../streams/delivery/request.ts';
import { requiredOwner, route, turns } from '../../platform/index.ts';
import type { ApiContext } from './context.ts';
import { drone } from './services.ts';

export function quoteRoutes({ directory }: ApiContext) {
  // A quote for a full fleet is a long search, and the drone service handles bookings only between them.
  const inTurn = turns('quotes', { all: 8, each: 4, queued: 1000 });
  return [
    route({
      method: 'POST',
      path: '/api/quotes',
      summary: 'What a booking with this body would get now. It holds nothing, and asks no gate',
      audience: 'owner',
      body: ownersRequest,
      answer: quote,
      handle({ body, caller }) {
        // The owner makes no difference to the answer, so an operator need name none.
        const ownerId = caller.kind === 'operator' ? 'operator' : requiredOwner(caller, body.ownerId ?? undefined);
        const booking = bookingFor('quote', { ...body, ownerId, metadata: undefined });
        return inTurn(caller, () => directory.call(drone, drone.calls.quote, { booking }));
      },
    }),
  ];
}
