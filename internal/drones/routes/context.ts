import type { Booking } from '../../../streams/delivery/booking.ts';
import type { DeliveryRequest } from '../../../streams/delivery/request.ts';
import type { Gateway, HostedService } from '../../platform/index.ts';
import { Rejection } from '../../runtime/index.ts';
import { book } from '../services/ingestion/service.ts';
import type { DroneAppSettings } from '../settings.ts';
import { Backlog } from './backlog.ts';
import { DeliveryLists } from './delivery-lists.ts';
import { Deliveries } from './delivery-views.ts';
import { type TrackingLinkSource, trackingLinksOf } from './tracking-links.ts';
import { Watchers } from './watchers.ts';

/** What the application's HTTP routes and NATS calls share. */
export interface ApiContext extends Gateway<DroneAppSettings> {
  readonly ingestion: HostedService;
  readonly deliveries: Deliveries;
  readonly lists: DeliveryLists;
  readonly links: TrackingLinkSource;
  readonly watchers: Watchers;
  /** Resolves once the request is on disk. `via` takes the place of whichever copy is active. */
  book(
    request: DeliveryRequest,
    idempotencyKey: string | undefined,
    traceparent: string | undefined,
    via?: HostedService,
  ): Promise<Booking>;
}

/** `address` gives the gateway's public URL, once it listens. */
export function createContext(gateway: Gateway<DroneAppSettings>, address: () => string): ApiContext {
  const { host: ingestion, bus, directory, settings } = gateway;
  if (!ingestion) throw new Error('the gateway must run the ingestion service');
  const backlog = new Backlog(gateway, settings.maxBacklog);
  const links = trackingLinksOf(directory, address);
  return {
    ...gateway,
    ingestion,
    deliveries: new Deliveries(ingestion, directory, links),
    lists: new DeliveryLists(ingestion, directory, links),
    links,
    watchers: new Watchers(bus),
    book(request, idempotencyKey, traceparent, via = ingestion) {
      if (idempotencyKey !== undefined && idempotencyKey.length > 256) {
        throw new Rejection('Idempotency-Key: is longer than 256 characters', { field: 'Idempotency-Key' });
      }
      const input = { request, idempotencyKey };
      // Under failover the call may be made again, which a booking's own key makes safe.
      const repeatable = idempotencyKey !== undefined;
      const store = () => via.call(book, input, { traceparent, sent: input, repeatable });
      return backlog.admit()?.then(store) ?? store();
    },
  };
}
