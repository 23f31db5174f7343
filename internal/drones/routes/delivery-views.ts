import { z } from 'zod';
import {
  type Booking,
  bookingIn,
  type Delivery,
  delivery,
  isFinal,
  lastChange,
  SHOWN_STATUSES,
} from '../../../streams/delivery/booking.ts';
import { FailureCode } from '../../../streams/delivery/failure-codes.ts';
import type { Metadata } from '../../../streams/delivery/metadata.ts';
import { BOOKING_SERVICES } from '../../../streams/delivery/services.ts';
import {
  type Caller,
  type Directory,
  deadLetter,
  type HostedService,
  maySee,
  partial,
  readTimeline,
  unavailable,
} from '../../platform/index.ts';
import { Rejection, Unavailable } from '../../runtime/index.ts';
import { findDelivery } from '../services/delivery/sagas.ts';
import type { TrackingLinks } from '../services/delivery/tracking-links.ts';
import type { StoredRequest } from '../services/ingestion/requests.ts';
import { findRequest } from '../services/ingestion/service.ts';
import { orMissing } from './or-missing.ts';
import { delivery as deliveryService } from './services.ts';
import { readsPerTurn, sharedReads } from './shared-reads.ts';
import type { TrackingLinkSource } from './tracking-links.ts';
import { withWhereabouts } from './whereabouts.ts';

const TRIP = { pickupLocation: true, dropOffLocation: true, pickupTime: true, deadline: true } as const;

export const deliveryView = delivery.partial(TRIP).extend({
  id: z.string(),
  status: z
    .enum(SHOWN_STATUSES)
    .describe(
      '`unknown` while the delivery service does not answer. If it was rescheduled, places and times are then absent',
    ),
  lastChange: lastChange.extend({ status: z.enum([...lastChange.shape.status.options, 'unknown']) }).optional(),
  deadLetters: z
    .array(
      deadLetter
        .pick({ id: true, service: true, subject: true, attempts: true, reason: true })
        .partial({ reason: true }),
    )
    .optional()
    .describe('What is holding it up. Only an operator sees the reasons'),
  unavailable,
});

export type DeliveryView = z.infer<typeof deliveryView>;

/** A view from the stored request alone: `pending` if the delivery service does not have it yet, `unknown` if that is down. */
export function viewOfRequest(
  { booking, time, rescheduled }: StoredRequest,
  status: 'pending' | 'unknown',
): DeliveryView {
  const view = { id: booking.deliveryId, ...booking, status, createdAt: new Date(time).toISOString() };
  if (status === 'pending' || !rescheduled) return view;
  const { pickupLocation, dropOffLocation, pickupTime, deadline, ...withoutTrip } = view;
  return withoutTrip;
}

export const viewOf = (known: Delivery): DeliveryView => ({ id: known.deliveryId, ...known });

/** Adds the tracking link, and the request's metadata, which a service with an older schema may have dropped. */
export function completed(view: DeliveryView, metadata: Metadata | undefined, links: TrackingLinks | undefined) {
  const trackingUrl = links?.urlOf(view.id);
  return Object.assign(view, metadata && { metadata }, trackingUrl ? { trackingUrl } : {});
}

export interface Found {
  delivery: DeliveryView;
  /** The latest known booking, which the event of a cancel or a reschedule carries. */
  booking: Booking;
  cleared: boolean;
  unavailable: string[];
}

/** Composes a delivery from each service's part. A service that is down is listed in `unavailable`. */
export class Deliveries {
  readonly #ingestion: HostedService;
  readonly #directory: Directory;
  readonly #links: TrackingLinkSource;

  constructor(ingestion: HostedService, directory: Directory, links: TrackingLinkSource) {
    this.#links = links;
    this.#ingestion = ingestion;
    this.#directory = directory;
  }

  /** Throws the same `not_found` for another owner's delivery as for one that does not exist. */
  async find(deliveryId: string, caller: Caller): Promise<Found> {
    if (!deliveryId || deliveryId.length > 128) throw noSuchDelivery(caller, []);
    const unavailable: string[] = [];
    const { request, change } = await this.#ingestion.call(findRequest, { deliveryId });
    const asked = this.#directory.call(deliveryService, findDelivery, { deliveryId });
    const [known, links] = await Promise.all([orMissing(asked, 'delivery', unavailable), this.#links()]);
    const undecided = unavailable.length > 0 ? 'unknown' : 'pending';
    const booking = known?.delivery ?? request?.booking;
    const delivery = known ? viewOf(known.delivery) : request && viewOfRequest(request, undecided);
    if (!booking || !delivery || !maySee(caller, booking.ownerId)) throw noSuchDelivery(caller, unavailable);
    if (change && change.revision > (delivery.lastChange?.revision ?? 0) && !isFinal(delivery.status)) {
      delivery.lastChange = { ...change, status: undecided };
    }
    completed(delivery, request?.booking.metadata, links);
    return { delivery, booking: bookingIn(booking), cleared: known?.cleared ?? false, unavailable };
  }

  /** With its drone's latest position, and any dead letter that holds it up. */
  async view(deliveryId: string, caller: Caller): Promise<DeliveryView> {
    const { delivery, unavailable } = await this.find(deliveryId, caller);
    const mayBeHeldUp = !isFinal(delivery.status) || delivery.failure?.code === FailureCode.timedOut;
    const [current, deadLetters] = await Promise.all([
      withWhereabouts(this.#directory, delivery, unavailable),
      mayBeHeldUp ? this.#deadLetters(deliveryId, caller, unavailable) : undefined,
    ]);
    return partial({ ...current, deadLetters, unavailable });
  }

  /** The `delivery.*` events. Other flows' events under the same key show only in the operator's trace. */
  readonly events = sharedReads(async (deliveryId) => {
    const sources = (await this.#directory.services())
      .filter(({ handlers }) => handlers.some(({ emits }) => emits.some(isOfDeliveryFlow)))
      .map(({ name }) => name);
    const asked = [...new Set([...BOOKING_SERVICES, ...sources])];
    const { events, unavailable } = await readTimeline(this.#directory, deliveryId, asked);
    return { items: events.filter(({ type }) => isOfDeliveryFlow(type)), unavailable };
  });

  /** A service seldom has any dead letter, so this shared question mostly spares each read a question of its own. */
  readonly #newestLetter = readsPerTurn((service) => this.#directory.gather('listLetters', { limit: 1 }, [service]));

  async #deadLetters(key: string, caller: Caller, unavailable: string[]): Promise<DeliveryView['deadLetters']> {
    // Only the booking's own services can hold it up, and an added service that is down must not slow its reads.
    const asked = BOOKING_SERVICES.filter((service) => !unavailable.includes(service));
    const gathered = await Promise.all(
      asked.map(async (service) => {
        const newest = await this.#newestLetter(service);
        const hasAny = newest.answers.some(({ answer }) => answer.length > 0);
        return hasAny ? this.#directory.gather('listLetters', { key, limit: 10 }, [service]) : newest;
      }),
    );
    const letters = gathered.flatMap(({ answers }) => answers).flatMap(({ answer }) => answer);
    unavailable.push(...gathered.flatMap((part) => part.unavailable));
    if (letters.length === 0) return undefined;
    return letters.map(({ id, service, subject, attempts, reason }) => ({
      id,
      service,
      subject,
      attempts,
      reason: caller.kind === 'operator' ? reason : undefined,
    }));
  }
}

/** An owner gets 404 even while the delivery service is down, or the difference would tell which ids are another's. */
function noSuchDelivery(caller: Caller, unavailable: string[]): Error {
  if (unavailable.length === 0) return new Rejection('there is no such delivery', { code: 'not_found' });
  const message = 'the gateway took no such request, and the delivery service is down';
  return caller.kind === 'operator' ? new Unavailable(message) : new Rejection(message, { code: 'not_found' });
}

const isOfDeliveryFlow = (type: string) => type.startsWith('delivery.');
