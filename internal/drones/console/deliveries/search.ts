import { get, type Page } from '../../../console/index.ts';
import type { DeliveryView } from '../../routes/delivery-views.ts';

const PAGE = 25;
/** As the console shows it, with or without the ellipsis. */
const SHORT_ID = /^(?:…|\.{3})?([0-9a-f]{8})$/i;

type Wanted = Record<'find' | 'owner' | 'status' | 'cursor', string | undefined>;

function readingsOf(text: string | undefined) {
  if (!text) return [{}];
  const shortId = SHORT_ID.exec(text)?.[1]?.toLowerCase();
  return [{ ownerId: text }, { packageId: text }, ...(shortId ? [{ shortId }] : [])];
}

/** A text may be an owner, a package id or a short id, so the page has the newest matches of all three. */
export async function findDeliveries({ find, owner, status, cursor }: Wanted): Promise<Page<DeliveryView>> {
  const common = { ownerId: owner, ...(status === 'lost' ? { lost: 'true' } : { status }), cursor, limit: PAGE };
  const pages = await Promise.all(
    readingsOf(find).map((reading) => get<Page<DeliveryView>>('deliveries', { ...common, ...reading })),
  );
  const byId = new Map(pages.flatMap(({ items }) => items).map((delivery) => [delivery.id, delivery]));
  const items = [...byId.values()].sort((a, b) => (a.id < b.id ? 1 : -1)).slice(0, PAGE);
  const hasMore = byId.size > PAGE || pages.some(({ next }) => next);
  return {
    items,
    next: (hasMore && items.at(-1)?.id) || null,
    unavailable: [...new Set(pages.flatMap(({ unavailable }) => unavailable ?? []))],
  };
}
