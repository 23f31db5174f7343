// Whether a store may run its service. On the wrong one, a service would skip work or repeat it.
import { callSubject, registrySubject } from '../../../streams/topology.ts';
import { declarationOf } from '../api/description.ts';
import { isUnavailable, UserError } from '../api/errors.ts';
import type { Service } from '../api/service.ts';
import type { Bus } from '../bus/bus.ts';
import type { Session } from '../bus/session.ts';
import { ask } from '../processing/calls.ts';
import type { Dependencies } from '../processing/dependencies.ts';
import { activeMembers, declaredBy, isAhead, type Member, type Membership, retentionOf } from '../store/membership.ts';
import type { Store } from '../store/store.ts';
import type { GateEntries } from './gate-membership.ts';
import { type Claim, newMember, readRecord } from './registry.ts';
import { missingStore, olderStore, onlyFollowsEvents } from './wrong-store.ts';

/** Whether a process answers for the service. */
export async function isAnswering(bus: Bus, name: string): Promise<boolean> {
  const status = await ask<{ asleep?: boolean }>(bus, callSubject(name, 'runtime.status'), {}, 500).catch((error) => {
    if (!isUnavailable(error)) throw error;
  });
  return status ? !status.asleep : false;
}

/** A copy of the store has the same id, so only asking shows that the service already runs. */
export async function refuseIfRunning(bus: Bus, { name }: Pick<Service, 'name'>): Promise<void> {
  if (!(await isAnswering(bus, name))) return;
  throw new UserError(
    `${name} is already running on this broker, and this is a second copy. Stop one of them, or give both --failover.`,
  );
}

/** Gives the installation's id, which the first store on an empty broker decides. Throws if this store is another's. */
export async function agreeOnInstallation(
  bus: Bus,
  session: Session,
  { metadata, db }: Store,
  propose: () => string,
): Promise<string> {
  const ours = metadata.get('installation');
  const theirs = () => session.guard(readRecord<string>(bus, registrySubject.installation));
  let agreed = await theirs();
  if (agreed === undefined) {
    await session.guard(bus.publishAfter(0, registrySubject.installation, JSON.stringify(ours ?? propose())));
    agreed = await theirs();
  }
  if (agreed === undefined) throw new Error('the registry has lost its installation');
  if (ours === undefined) db.write(() => metadata.set('installation', agreed));
  else if (ours !== agreed) {
    throw new UserError(
      `${db.connection.name} belongs to another installation than this broker. ` +
        'Put the right store back. Or check --data and NATS_URL, and give each installation its own --cell.',
    );
  }
  return agreed;
}

export const claimOf = ({ identity, metadata }: Store): Claim => ({
  storeId: identity.storeId,
  epoch: metadata.get('epoch') ?? 0,
  restoredAt: metadata.get('restoredAt') ?? 0,
});

/** Throws while a new service knows the others only by their claims, which do not say what gates it must expect. */
export function assertMembershipKnown({ name }: Pick<Service, 'name'>, membership: Membership): void {
  const members = activeMembers(membership);
  const other = members[0]?.[0];
  if (!other || members.some(([member, { revision }]) => member === name || revision > 0)) return;
  throw new Error(`the broker has lost its list of services, which ${other} also keeps. Start ${other}, or retire it`);
}

/** The store's entry in the membership: the known one itself, if that needs no change. Throws if it may not have one. */
export function admit(service: Service, store: Store, known: Member | undefined, gates: GateEntries): Member {
  const ours = { ...newMember(declarationOf(service), claimOf(store)), ...gates };
  const path = store.db.connection.name;
  if (!known) return ours;
  if (known.storeId !== ours.storeId && !known.retired) throw missingStore(service, path);
  if (isAhead(known, ours) && !(known.retired && onlyFollowsEvents(service))) throw olderStore(service, path);
  if (known.retired) return { ...ours, generation: known.generation + 1 };
  if (declaredBy(known) === declaredBy(ours)) return known;
  return { ...ours, generation: known.generation, revision: known.revision + 1 };
}

/** Inside a transaction: the service was retired, and nothing was kept for it meanwhile. */
export function rejoin({ store, clock }: Dependencies, retired: Member, membership: Membership): void {
  if (retired.storeId !== store.identity.storeId) store.startingPoints.succeedAnotherStore();
  // The stream has pruned its expired events, which must not be taken for lost: readers have forgotten them.
  const sent = Math.min(
    ...store.metadata.named('relay ').map((stream) => store.metadata.get(`relay ${stream}`)?.sent ?? 0),
  );
  while (store.outbox.prune(clock.now() - retentionOf(membership), sent, 10_000) > 0);
}
