import { z } from 'zod';
import { type Delivery, delivery, isFinal, type Status } from '../../streams/delivery/booking.ts';
import { BOOKING_SERVICES } from '../../streams/delivery/services.ts';
import { pageOf } from '../observe/page.ts';
import { readTimeline } from '../observe/timeline.ts';
import { deadLetter } from '../runtime/dead-letter-operations.ts';
import type { Directory } from '../runtime/directory.ts';
import { isUnavailable, Rejection, Unavailable } from '../runtime/errors.ts';
import type { Host } from '../runtime/host.ts';
import type { findDelivery, listDeliveries } from '../services/delivery/sagas.ts';
import type { DroneCalls } from '../services/drone/service.ts';
import type { StoredRequest } from '../services/ingestion/requests.ts';
import { findRequest, listRequests } from '../services/ingestion/service.ts';
import { type Caller, isAnothers } from './access.ts';
import { partial, unavailable } from './paging.ts';

export const deliveryView = delivery.extend({
  id: z.string(),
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

const asPending = ({ booking, time }: StoredRequest): Delivery => ({
  ...booking,
  status: 'pending',
  createdAt: new Date(time).toISOString(),
});

/** Puts a delivery together from what each service knows of it. A service that is down costs only its own part. */
export class Deliveries {
  readonly #ingestion: Host;
  readonly #directory: Directory;

  constructor(ingestion: Host, directory: Directory) {
    this.#ingestion = ingestion;
    this.#directory = directory;
  }

  /** Another owner's delivery is as unknown as one that never was. */
  async find(deliveryId: string, caller: Caller) {
    const unknown = () => new Rejection('there is no such delivery', { code: 'not_found' });
    if (!deliveryId || deliveryId.length > 128) throw unknown();
    const missing: string[] = [];
    const { request, change } = await this.#ingestion.call(findRequest, { deliveryId });
    const asked = this.#directory.call<typeof findDelivery>('delivery', 'find', { deliveryId });
    const known = await orMissing(asked, 'delivery', missing);
    const delivery = known?.delivery ?? (request && asPending(request));
    // An owner gets 404 even then, or the difference would tell which ids are another's.
    if (!delivery && missing.length > 0 && caller.ownerId === undefined) {
      throw new Unavailable('the gateway took no such request, and the delivery service is down');
    }
    if (!delivery || isAnothers(caller, delivery.ownerId)) throw unknown();
    if (change && change.revision > (delivery.lastChange?.revision ?? 0) && !isFinal(delivery.status)) {
      delivery.lastChange = change;
    }
    return { delivery, cleared: known?.cleared ?? false, unavailable: missing };
  }

  /** With its drone's latest position, and any dead letter that holds it up. */
  async view(deliveryId: string, caller: Caller): Promise<DeliveryView> {
    const { delivery, unavailable } = await this.find(deliveryId, caller);
    const flying = delivery.status === 'headedToPickup' || delivery.status === 'headedToDropoff';
    const mayBeHeldUp = !isFinal(delivery.status) || delivery.failure?.code === 'timed_out';
    const [whereabouts, deadLetters] = await Promise.all([
      flying ? this.#whereabouts(deliveryId, unavailable) : undefined,
      mayBeHeldUp ? this.#deadLetters(deliveryId, caller, unavailable) : undefined,
    ]);
    return partial({ id: deliveryId, ...delivery, ...whereabouts, deadLetters, unavailable });
  }

  /** Newest first. Requests that the delivery service has yet to hear of are listed as pending. */
  async list(ownerId: string | undefined, status: Status | undefined, limit: number, before?: string) {
    const unavailable: string[] = [];
    const page = { ownerId, before, limit: limit + 1 };
    const known = async (filter: { status?: Status; among?: string[] }) => {
      const asked = this.#directory.call<typeof listDeliveries>('delivery', 'list', { ...page, ...filter });
      return (await orMissing(asked, 'delivery', unavailable)) ?? [];
    };
    const latest = async () => {
      const requests = (await this.#ingestion.call(listRequests, page)).map(asPending);
      // Deliveries that came past the gateway may crowd these out of the service's newest, so they are asked for by id.
      return [...requests, ...(await known(status ? { among: requests.map(({ deliveryId }) => deliveryId) } : {}))];
    };
    const parts = await Promise.all([!status || status === 'pending' ? latest() : [], status ? known({ status }) : []]);
    const byId = new Map(parts.flat().map((found) => [found.deliveryId, { id: found.deliveryId, ...found }]));
    const matching = [...byId.values()].filter((found) => found.status === (status ?? found.status));
    return partial({ ...pageOf(matching, limit), unavailable });
  }

  /** The `delivery.*` events. What other flows make of a delivery is for the operator's trace. */
  async events(deliveryId: string) {
    const sources = (await this.#directory.services())
      .filter(({ handlers }) => handlers.some(({ emits }) => emits.some(isOfDeliveryFlow)))
      .map(({ name }) => name);
    const asked = [...new Set([...BOOKING_SERVICES, ...sources])];
    const { events, unavailable } = await readTimeline(this.#directory, deliveryId, asked);
    return { items: events.filter(({ type }) => isOfDeliveryFlow(type)), unavailable };
  }

  #whereabouts(deliveryId: string, unavailable: string[]) {
    const asked = this.#directory.call<DroneCalls['whereabouts']>('drone', 'whereabouts', {
      deliveryId,
      now: Date.now(),
    });
    return orMissing(asked, 'drone', unavailable);
  }

  async #deadLetters(key: string, caller: Caller, unavailable: string[]): Promise<DeliveryView['deadLetters']> {
    // Only the booking's own services can hold it up, and an added service that is down must not slow its reads.
    const asked = BOOKING_SERVICES.filter((service) => !unavailable.includes(service));
    const gathered = await this.#directory.gather('listLetters', { key, limit: 10 }, asked);
    const letters = gathered.answers.flatMap(({ answer }) => answer);
    unavailable.push(...gathered.unavailable);
    if (letters.length === 0) return undefined;
    return letters.map(({ id, service, subject, attempts, reason }) => ({
      id,
      service,
      subject,
      attempts,
      reason: caller.ownerId === undefined ? reason : undefined,
    }));
  }
}

const isOfDeliveryFlow = (type: string) => type.startsWith('delivery.');

async function orMissing<T>(asked: Promise<T>, service: string, unavailable: string[]): Promise<T | undefined> {
  try {
    return await asked;
  } catch (error) {
    if (!isUnavailable(error)) throw error;
    unavailable.push(service);
    return undefined;
  }
}
