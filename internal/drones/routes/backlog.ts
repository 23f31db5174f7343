import { DeliveryRequested, PackageCreated } from '../../../streams/delivery/index.ts';
import { consumerName, streamOf } from '../../../streams/topology.ts';
import type { Gateway } from '../../platform/index.ts';
import { Unavailable } from '../../runtime/index.ts';

/**
 * Where a booking can wait on its way: a service, and the subject that names its consumer. A service that a user has
 * added holds no booking up, so it does not count.
 */
const QUEUES = [
  ['package', DeliveryRequested.type],
  ['drone', PackageCreated.type],
  ['delivery', DeliveryRequested.type],
] as const;

const REFRESH_MS = 2000;
/** At the limit, a count older than this is taken again before a booking is refused. */
const RECOUNT_MS = 100;

/** Refuses new bookings while too many are unfinished, so that an outage cannot fill the disk. */
export class Backlog {
  readonly #gateway: Gateway;
  readonly #limit: number;
  #inBroker = 0;
  #unsent = 0;
  /** As last measured, plus all that has been accepted since. */
  #estimate = 0;
  #measuredAt = Number.NEGATIVE_INFINITY;
  #sawAllConsumers = false;
  #measuring: Promise<void> | undefined;

  constructor(gateway: Gateway, limit: number) {
    this.#gateway = gateway;
    this.#limit = limit;
  }

  /** Counts one booking, or throws `Unavailable` at the limit. Returns a promise only if it must wait for a recount. */
  admit(): Promise<void> | undefined {
    const age = performance.now() - this.#measuredAt;
    if (age > REFRESH_MS) void this.#measure();
    if (this.#estimate >= this.#limit && age > RECOUNT_MS) return this.#measure().then(() => this.#count());
    this.#count();
    return undefined;
  }

  #count(): void {
    if (this.#estimate >= this.#limit) {
      throw new Unavailable(`${this.#limit} bookings are already waiting to be scheduled; try again later`);
    }
    this.#estimate++;
  }

  #measure(): Promise<void> {
    this.#measuring ??= this.#waitingInBroker()
      .catch(() => this.#inBroker)
      .then(async (inBroker) => {
        this.#inBroker = inBroker;
        this.#unsent = await this.#waitingInOutbox().catch(() => this.#unsent);
        this.#estimate = inBroker + this.#unsent;
        this.#measuredAt = performance.now();
        this.#measuring = undefined;
      });
    return this.#measuring;
  }

  async #waitingInOutbox(): Promise<number> {
    const { activeHost, directory } = this.#gateway;
    return activeHost()?.sync.unsent ?? (await directory.operate(directory.gatewayService, 'status', {})).unsent;
  }

  async #waitingInBroker(): Promise<number> {
    const { bus } = this.#gateway;
    const stream = streamOf(DeliveryRequested.type);
    const consumers = await Promise.all(
      QUEUES.map(([service, type]) => bus.consumer(stream, consumerName(service, type))),
    );
    const sawAllBefore = this.#sawAllConsumers;
    this.#sawAllConsumers = !consumers.includes(undefined);
    if (consumers.every((consumer) => consumer !== undefined)) {
      const [atPackage = 0, atDrone = 0, atDelivery = 0] = consumers.map(({ pending, unacked }) => pending + unacked);
      // The delivery service hears of each booking twice: when it is requested, and when it has a drone.
      return Math.max(atPackage + atDrone, Math.ceil((atPackage + atDrone + atDelivery) / 2));
    }
    // A consumer is also missing for the moment in which its service makes it again.
    if (sawAllBefore) return this.#inBroker;
    // A service has never run, so every request in the stream still waits for it.
    const state = await bus.stream(stream);
    const hops = consumers.findIndex((consumer) => !consumer) + 1;
    return state?.firstSeq ? Math.ceil((state.lastSeq - state.firstSeq + 1) / hops) : 0;
  }
}
