import { setTimeout as sleep } from 'node:timers/promises';
import { registrySubject } from '../../../streams/topology.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import { type Claim, readRecord } from '../../runtime/sync/registry.ts';

/** Calls need no JetStream, so they do not wait long for it. */
const FIRST_LOOKUP_MS = 500;
const REFRESH_MS = 5000;

/** Tells whether a service runs with `--failover`. Only the first calls wait: later ones get the last answer known. */
export function failoverLookup(bus: Bus): (service: string) => Promise<boolean> {
  const known = new Map<string, { failover: boolean; askedAt: number; first?: Promise<unknown> }>();
  return async (service) => {
    const entry = known.get(service) ?? { failover: false, askedAt: Number.NEGATIVE_INFINITY };
    known.set(service, entry);
    if (performance.now() - entry.askedAt > REFRESH_MS) {
      entry.askedAt = performance.now();
      const asking = readRecord<Claim>(bus, registrySubject.claim(service)).then(
        (claim) => {
          if (claim) entry.failover = claim.failover ?? false;
        },
        () => {},
      );
      entry.first ??= Promise.race([asking, sleep(FIRST_LOOKUP_MS, undefined, { ref: false })]);
    }
    await entry.first;
    return entry.failover;
  };
}
