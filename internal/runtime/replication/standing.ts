import { registrySubject } from '../../../streams/topology.ts';
import type { Bus } from '../bus/bus.ts';
import type { Database } from '../store/database.ts';
import { peek } from '../store/files.ts';
import { isAhead, type Membership, memberNamed, merge } from '../store/membership.ts';
import { Metadata } from '../store/metadata.ts';
import { type Claim, readMembership, readRecord } from '../sync/registry.ts';
import type { Standing } from './plan.ts';

const lastRestoreIn = ({ members }: Membership): number =>
  Math.max(0, ...Object.values(members).map(({ restoredAt }) => restoredAt));

const metadataIn = (db: Database): Metadata | undefined =>
  db.get("SELECT 1 FROM sqlite_schema WHERE name = 'runtime_notes'") ? new Metadata(db) : undefined;

/** Compares a store, which may be absent, with what the broker and the folder's other stores know of its service. */
export async function standingOf(bus: Bus, service: string, path: string, remembered: Membership): Promise<Standing> {
  const [claim, membership, installation] = await Promise.all([
    readRecord<Claim>(bus, registrySubject.claim(service)),
    readMembership(bus),
    readRecord<string>(bus, registrySubject.installation),
  ]);
  const ours = peek(path, (db) => {
    const metadata = metadataIn(db);
    if (!metadata) return undefined;
    return {
      storeId: metadata.get('identity')?.storeId,
      epoch: metadata.get('epoch') ?? 0,
      restoredAt: metadata.get('restoredAt') ?? 0,
      installation: metadata.get('installation'),
      membership: metadata.get('membership'),
    };
  });
  if (installation && ours?.installation && ours.installation !== installation) return 'foreign';
  const member = memberNamed(merge(membership, remembered), service);
  // It joined after the backup that has since been restored, so it is ahead of every other store.
  const hasMissedRestore =
    ours?.membership && lastRestoreIn(membership) > Math.max(lastRestoreIn(ours.membership), ours.restoredAt);
  if (hasMissedRestore && !memberNamed(membership, service)) return 'other';
  if (!member || member.retired) return member ? 'retired' : 'unknown';
  if (member.storeId !== ours?.storeId) return 'other';
  const claimed = claim && { ...member, ...claim };
  const known = claimed && isAhead(claimed, member) ? claimed : member;
  if (isAhead(known, ours) || known.restoredAt > ours.restoredAt) return 'older';
  return ours.epoch === known.epoch && ours.restoredAt === known.restoredAt ? 'same' : 'newer';
}

/**
 * Puts a store ahead of every other that its service has run on, or the service would refuse it as an older one. An
 * epoch grows far more slowly than the time, so this also passes those that only other stores remember.
 */
export function outrank(db: Database, now: number): void {
  const metadata = metadataIn(db);
  if (metadata) db.write(() => metadata.set('epoch', Math.max(now, metadata.get('epoch') ?? 0)));
}
