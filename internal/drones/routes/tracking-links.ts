import type { Directory } from '../../platform/index.ts';
import { TrackingLinks, trackingKey } from '../services/delivery/tracking-links.ts';
import { delivery } from './services.ts';

const REFRESH_MS = 10_000;

/**
 * Gives the tracking links, or undefined until the delivery service has told its key. The key is then kept, so links
 * work while that service is down. It is asked for again from time to time, in case the service has a new store.
 */
export function trackingLinksOf(directory: Directory, address: () => string) {
  let links: TrackingLinks | undefined;
  let asking: Promise<void> | undefined;
  let askedAt = 0;

  async function ask(): Promise<void> {
    askedAt = performance.now();
    const key = await directory.call(delivery, trackingKey, {}).catch(() => null);
    if (key && key !== links?.key) links = new TrackingLinks(key, address());
    asking = undefined;
  }

  return async (): Promise<TrackingLinks | undefined> => {
    if (!links || performance.now() - askedAt > REFRESH_MS) asking ??= ask();
    if (!links) await asking;
    return links;
  };
}

export type TrackingLinkSource = ReturnType<typeof trackingLinksOf>;
