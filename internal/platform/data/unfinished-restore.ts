// Marks a broker for as long as a restore writes to its changelogs, which until then are a mix of old, new and missing.
import { REGISTRY, registrySubject } from '../../../streams/topology.ts';
import { UserError } from '../../runtime/api/errors.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import { readRecord, writeRecord } from '../../runtime/sync/registry.ts';

/** The mark names the services that were replicated, as the restore deletes every other sign of one that the backup lacks. */
export const markRestoring = (bus: Bus, replicated: string[]) =>
  writeRecord(bus, registrySubject.restoring, replicated);

/** Nothing, unless a restore is unfinished. */
export const readRestoring = (bus: Bus) => readRecord<string[]>(bus, registrySubject.restoring);

export async function unmarkRestoring(bus: Bus): Promise<void> {
  if (await readRestoring(bus)) await bus.purge(REGISTRY, { subject: registrySubject.restoring });
}

export async function refuseWhileRestoring(bus: Bus): Promise<void> {
  if (!(await readRestoring(bus))) return;
  throw new UserError(
    'A restore has not finished. Unless it is still running, run "quadrille restore" again, with --failover --clear-broker.',
  );
}
