// Marks a broker for as long as a restore writes to its changelogs, which until then are a mix of old, new and missing.
import { REGISTRY, registryStream, registrySubject, type StreamSettings } from '../../../streams/topology.ts';
import { UserError } from '../../runtime/api/errors.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import { readRecord, writeRecord } from '../../runtime/sync/registry.ts';

export async function markRestoring(bus: Bus, settings: StreamSettings): Promise<void> {
  if (!(await bus.stream(REGISTRY))) await bus.createStream(registryStream(settings));
  await writeRecord(bus, registrySubject.restoring, true);
}

export async function unmarkRestoring(bus: Bus): Promise<void> {
  if (await isRestoring(bus)) await bus.purge(REGISTRY, { subject: registrySubject.restoring });
}

export async function refuseWhileRestoring(bus: Bus): Promise<void> {
  if (!(await isRestoring(bus))) return;
  throw new UserError(
    'A restore has not finished. Unless it is still running, run "quadrille restore" again, with --failover --clear-broker.',
  );
}

const isRestoring = (bus: Bus) => readRecord<true>(bus, registrySubject.restoring);
