import { UserError } from '../api/errors.ts';
import { Session } from '../bus/session.ts';
import type { ActiveTerm } from './active-term.ts';
import { LEASE_MS } from './lease.ts';
import { Replica, type ReplicaOptions } from './replica.ts';

/**
 * For a command that needs a replicated store to itself: makes this folder's copy the active one, without running the
 * service. Throws a `UserError` where a service would wait. The caller closes the term. `promoted` is as `overrule`.
 */
export async function takeSoleTerm(options: ReplicaOptions, { promoted = false } = {}): Promise<ActiveTerm> {
  const { bus, clock, service } = options;
  const replica = new Replica(options);
  const trying = new Session(clock);
  async function giveUpWhenStuck(): Promise<void> {
    for (let wasStuck = false; ; ) {
      await trying.sleep(LEASE_MS);
      const { role, reason } = replica.status;
      const isBlocked = role === 'blocked' || !bus.connected;
      const isStuck = isBlocked || replica.hearsActive;
      if (isStuck && wasStuck) trying.end(isBlocked && reason ? reason : 'another copy is active. Stop it first');
      wasStuck = isStuck;
    }
  }
  giveUpWhenStuck().catch(() => {});
  try {
    if (promoted) replica.overrule();
    const term = await replica.standBy(trying);
    if (!term) throw new UserError(`This copy of ${service.name} cannot become the active one: ${trying.ended}.`);
    return term;
  } finally {
    trying.end('done');
    replica.close();
  }
}
