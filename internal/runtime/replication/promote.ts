import { copySubject } from '../../../streams/topology.ts';
import { UserError } from '../api/errors.ts';
import type { Bus } from '../bus/bus.ts';
import { ask } from '../processing/calls.ts';
import { isLive, type KnownCopy, readCopies } from './copies.ts';

/** A copy first checks its whole store for damage. */
const PROMOTE_TIMEOUT_MS = 600_000;

const newestFirst = (a: KnownCopy, b: KnownCopy): number =>
  (b.position?.term.number ?? 0) - (a.position?.term.number ?? 0) ||
  Number(b.wasActive) - Number(a.wasActive) ||
  (b.position?.seq ?? 0) - (a.position?.seq ?? 0);

/**
 * Makes a waiting copy the active one, though its store may lack work that the last active copy did. It takes the copy
 * with that id, or else the one with the newest store. Resolves when that copy has agreed, and before it is active.
 */
export async function promote(bus: Bus, service: string, now: number, id?: string): Promise<KnownCopy> {
  const live = (await readCopies(bus, service)).filter((copy) => isLive(copy, now));
  const active = live.find(({ role }) => role === 'active');
  if (active) throw new UserError(`${service} is active on ${active.machine}. To replace that copy, stop it first.`);
  const able = live.find(({ role }) => role !== 'blocked');
  if (able) {
    throw new UserError(
      `The copy of ${service} on ${able.machine} may still take over by itself, with nothing lost. Wait, or stop it first.`,
    );
  }
  const chosen = live.sort(newestFirst).find((copy) => (id ?? copy.id) === copy.id);
  if (!chosen)
    throw new UserError(`No copy of ${service}${id ? ` with the id ${id}` : ''} is running with --failover.`);
  await ask(bus, copySubject.promote(service, chosen.id), {}, PROMOTE_TIMEOUT_MS);
  return chosen;
}
