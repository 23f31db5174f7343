import { type Directory, type HostedService, type InputOf, pageOf, partial } from '../../platform/index.ts';
import { listDeliveries } from '../services/delivery/lists.ts';
import type { StoredRequest } from '../services/ingestion/requests.ts';
import { findMetadata, findSpan, listRequests } from '../services/ingestion/search.ts';
import { completed, type DeliveryView, viewOf, viewOfRequest } from './delivery-views.ts';
import { orMissing } from './or-missing.ts';
import { delivery as deliveryService } from './services.ts';
import type { TrackingLinkSource } from './tracking-links.ts';

type Filter = InputOf<typeof listRequests>;
type Search = Filter & { after: string };
/** What only the delivery service knows. */
type State = Pick<InputOf<typeof listDeliveries>, 'status' | 'lost'>;

/** `limit` is the size of a page, and `before` its cursor. */
export type ListFilter = Filter & State;

const MAX_CANDIDATES = 250;

const idOf = ({ booking }: StoredRequest) => booking.deliveryId;
/** The delivery service has no index for these filters. */
const isKeyed = ({ packageId, shortId }: Filter) => packageId !== undefined || shortId !== undefined;
const latestOfEach = (views: DeliveryView[]) => [...new Map(views.map((view) => [view.id, view])).values()];

/** Lists deliveries from ingestion's requests and the delivery service's records together. */
export class DeliveryLists {
  readonly #ingestion: HostedService;
  readonly #directory: Directory;
  readonly #links: TrackingLinkSource;

  constructor(ingestion: HostedService, directory: Directory, links: TrackingLinkSource) {
    this.#ingestion = ingestion;
    this.#directory = directory;
    this.#links = links;
  }

  /** Newest first. Requests that the delivery service has yet to hear of are listed as pending. */
  async page({ lost, status = lost ? 'failed' : undefined, limit, ...filter }: ListFilter) {
    const unavailable: string[] = [];
    const { from = 0, to = Number.POSITIVE_INFINITY } = filter;
    const span = await this.#ingestion.call(findSpan, { ...filter, limit });
    const search = { ...filter, ...span, limit: limit + 1 };
    const [links, views] = await Promise.all([
      this.#links(),
      status ? this.#inState({ status, lost }, search) : this.#withAnyStatus(search, unavailable),
    ]);
    // A request at either end of the span may have been created just outside it. The newest must not end the paging.
    const { items: found, next } = pageOf(
      latestOfEach(views).filter(({ createdAt }) => Date.parse(createdAt) >= from),
      limit,
    );
    const items = found.filter(({ createdAt }) => Date.parse(createdAt) < to);
    const metadata = new Map(await this.#ingestion.call(findMetadata, { among: items.map(({ id }) => id) }));
    return partial({ items: items.map((view) => completed(view, metadata.get(view.id), links)), next, unavailable });
  }

  async #withAnyStatus(search: Search, unavailable: string[]): Promise<DeliveryView[]> {
    const requests = await this.#ingestion.call(listRequests, search);
    const known = await orMissing(this.#knownWith(requests, search), 'delivery', unavailable);
    return [...requests.map((request) => viewOfRequest(request, known ? 'pending' : 'unknown')), ...(known ?? [])];
  }

  /** The records of these requests, and of matching deliveries that another store of the gateway's took. */
  async #knownWith(requests: StoredRequest[], search: Search): Promise<DeliveryView[]> {
    const known = isKeyed(search) ? [] : await this.#matching(search);
    const found = new Set(known.map(({ id }) => id));
    const rest = requests.filter((request) => !found.has(idOf(request)));
    return isKeyed(search) || rest.length > 0 ? [...known, ...(await this.#among(rest))] : known;
  }

  async #inState(state: State, search: Search): Promise<DeliveryView[]> {
    const [unheard, known] = await Promise.all([
      state.status === 'pending' && !state.lost ? this.#unheard(search) : [],
      isKeyed(search) ? this.#keyed(search, state) : this.#matching(search, state),
    ]);
    return [...unheard, ...known];
  }

  /** Only ingestion can search by such a key, and only the delivery service by status, so each skips ahead in turn. */
  async #keyed(search: Search, state: State): Promise<DeliveryView[]> {
    const found: DeliveryView[] = [];
    for (let { before } = search; ; ) {
      const requests = await this.#ingestion.call(listRequests, { ...search, before, limit: MAX_CANDIDATES });
      found.push(...(await this.#among(requests, state)));
      if (found.length >= search.limit || requests.length < MAX_CANDIDATES) return found;
      const [next] = await this.#matching({ ...search, before: requests.map(idOf).at(-1), limit: 1 }, state);
      if (!next) return found;
      before = `${next.id}~`;
    }
  }

  /** The delivery service hears of requests oldest first, so the search ends at a page of which it knows every one. */
  async #unheard(search: Search): Promise<DeliveryView[]> {
    const found: DeliveryView[] = [];
    for (let { before } = search; found.length < search.limit; ) {
      const requests = await this.#ingestion.call(listRequests, { ...search, before });
      const heard = new Set((await this.#among(requests)).map(({ id }) => id));
      const unheard = requests.filter((request) => !heard.has(idOf(request)));
      found.push(...unheard.map((request) => viewOfRequest(request, 'pending')));
      if (unheard.length === 0 || requests.length < search.limit) break;
      before = requests.map(idOf).at(-1);
    }
    return found;
  }

  #matching({ ownerId, from, to, after, before, limit }: Search, state?: State): Promise<DeliveryView[]> {
    return this.#known({ ...state, ownerId, from, to, after, before, limit });
  }

  #among(requests: StoredRequest[], state?: State): Promise<DeliveryView[]> {
    return this.#known({ ...state, among: requests.map(idOf), limit: Math.max(requests.length, 1) });
  }

  async #known(filter: InputOf<typeof listDeliveries>): Promise<DeliveryView[]> {
    return (await this.#directory.call(deliveryService, listDeliveries, filter)).map(viewOf);
  }
}
