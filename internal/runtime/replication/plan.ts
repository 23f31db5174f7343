// What a copy that is not active should do, given its store and the changelog. It never overwrites work that the
// changelog lacks, and never becomes active on a store that may lack some.
import type { KnownCopy } from './copies.ts';
import type { Entry, Position } from './entry.ts';
import type { ActiveState, ReplicaState } from './replica-state.ts';

/** How a store compares with the one that the installation last knew the service to run on. */
export type Standing = 'unknown' | 'retired' | 'foreign' | 'other' | 'older' | 'same' | 'newer';

export interface Situation {
  /** Absent if it has no store, or one that has not been replicated. */
  state: ReplicaState | undefined;
  /** Whether it has a store with tables. This opens the file, which a standby's must not be. */
  hasStore(): boolean;
  /** It was active in this process until the changelog was lost, with no pause in which another could have taken over. */
  wasJustActive: boolean;
  head: Entry | undefined;
  witness: Position | undefined;
  /** These two take further requests, which a standby seldom needs. */
  standing(): Promise<Standing>;
  others(): Promise<KnownCopy[]>;
}

export type Plan =
  /** `doubt` says why it must not take over, even when it has the whole changelog. */
  | { kind: 'follow'; head: Entry; doubt?: string | undefined }
  /** Write this store to the changelog, and become active. */
  | { kind: 'seed' }
  /** The changelog ends where this copy released it, and no other has been active since. Write a new witness. */
  | { kind: 'vouch'; head: Entry }
  | { kind: 'wait'; reason: string };

const PROMOTE = 'If that copy is gone for good, run "quadrille promote"';

export const FOREIGN =
  "its store belongs to another installation than the broker's. If a copy that started first on an empty folder began " +
  "that one, stop every copy, delete that folder and the broker's data, and start this copy first";

const REASONS = {
  turnedOff: 'failover has been turned off. Start the copy that runs without it with --failover, or stop this one',
  noChangelog: `the broker has no changelog, so this waits for the last active copy to start with --failover. ${PROMOTE}`,
  endLost: `the broker has lost the end of the changelog, so this waits for the last active copy. ${PROMOTE}`,
  endInDoubt: `the broker may have lost the end of the changelog, so this waits for the last active copy. ${PROMOTE}`,
  otherStore:
    'its store is not the one in the changelog. To make this a standby, stop it and move the store away. ' +
    'To use this store, stop the other copies and run "quadrille promote"',
  ownWork:
    'its store has work that the changelog lacks. To use it, stop the other copies and run "quadrille promote". ' +
    'To give that work up, stop this copy and move the store away',
  notLatest: `the service last ran on another store, or a newer one. ${PROMOTE}`,
  newerCopy: ({ id, machine }: KnownCopy) => `copy ${id} on ${machine} has a newer store. ${PROMOTE}`,
  copyAway: (id: string) =>
    `the broker may have lost data, and copy ${id} may have a newer store, so this waits for it. ${PROMOTE}`,
};

const wait = (reason: string): Plan => ({ kind: 'wait', reason });

/** Whether the changelog holds everything up to that position, which is of the same origin. */
export const reaches = (head: Position, { term, seq }: Position): boolean =>
  head.term.id === term.id ? head.seq >= seq : head.term.number > term.number;

/** That the last entry released its term proves nothing, as the broker may have lost all of the next term. */
const isIntact = (head: Entry, witness: Position | undefined): boolean =>
  witness?.term.origin.id === head.term.origin.id && reaches(head, witness);

const follow = (head: Entry, { witness }: Situation): Plan => ({
  kind: 'follow',
  head,
  doubt: isIntact(head, witness) ? undefined : REASONS.endInDoubt,
});

export async function planFor(situation: Situation): Promise<Plan> {
  const { state, head } = situation;
  // Nothing has been served from a changelog whose seeding is unfinished.
  if (!head || head.snapshot === 0 || head.end === 'closed') return withoutChangelog(situation);
  if (!state) return forNewCopy(situation, head);
  if (state.term.origin.id !== head.term.origin.id) return forOtherOrigin(situation, head, state);
  if (state.role === 'active') return forOnceActive(situation, head, state);
  return reaches(head, state) ? follow(head, situation) : wait(REASONS.endLost);
}

/** It has no store, or one that has never been replicated. */
async function forNewCopy(situation: Situation, head: Entry): Promise<Plan> {
  if (!situation.hasStore()) return follow(head, situation);
  const standing = await situation.standing();
  if (standing === 'older' || standing === 'same') return follow(head, situation);
  return wait(standing === 'foreign' ? FOREIGN : REASONS.otherStore);
}

/** Its store descends from another seeding than the changelog does. */
async function forOtherOrigin(situation: Situation, head: Entry, { role, term }: ReplicaState): Promise<Plan> {
  const { origin } = head.term;
  const isOwnSeedingLost = role === 'active' && term.origin.basis >= head.term.number;
  if (isOwnSeedingLost) return seedIfNewest(situation);
  const hasNothingToLose = () => term.number <= origin.basis || (role === 'active' && !situation.hasStore());
  return origin.forced || hasNothingToLose() ? follow(head, situation) : wait(REASONS.ownWork);
}

/** It was the active copy when it last ran, so it can make up for whatever the broker has lost of its term. */
async function forOnceActive(situation: Situation, head: Entry, { term, confirmed }: ActiveState): Promise<Plan> {
  const isOwnHead = head.term.id === term.id;
  const isSuperseded = !isOwnHead && head.term.number >= term.number;
  const isComplete = isIntact(head, situation.witness) && reaches(head, { term, seq: confirmed });
  if (isSuperseded || isComplete) return follow(head, situation);
  const plan = await seedIfNewest(situation);
  return plan.kind === 'seed' && isOwnHead && head.end ? { kind: 'vouch', head } : plan;
}

/** The changelog is gone, closed or unfinished, so only a store can start it again. */
async function withoutChangelog(situation: Situation): Promise<Plan> {
  const { state, head, witness } = situation;
  const isClosed = head?.end === 'closed';
  const reason = isClosed ? REASONS.turnedOff : REASONS.noChangelog;
  const lastKnownTerm = Math.max(
    (isClosed ? head.term.number : head?.term.origin.basis) ?? 0,
    witness?.term.number ?? 0,
  );
  const mayBeNewest = state
    ? state.role === 'active' && state.term.number >= lastKnownTerm
    : situation.hasStore() || lastKnownTerm === 0;
  return mayBeNewest ? seedIfNewest(situation, reason) : wait(reason);
}

/** Seeds, unless the installation or another copy knows of a newer store, or a copy that may have one is away. */
async function seedIfNewest(situation: Situation, whenEmpty = REASONS.notLatest): Promise<Plan> {
  const { state, hasStore, wasJustActive, standing } = situation;
  // A retired service starts afresh, whatever its earlier copies hold.
  if (!state && (await standing()) === 'retired') return { kind: 'seed' };
  const others = await situation.others();
  const newer = others.find(({ position }) => (position?.term.number ?? 0) > (state?.term.number ?? 0));
  // A store that is not replicated has no term to compare. It may have run since failover was turned off.
  if (newer && (state || !hasStore())) return wait(REASONS.newerCopy(newer));
  // The broker may have lost a whole later term, and with it every sign that another copy took over.
  const peers = state?.role === 'active' && !wasJustActive ? Object.keys(state.peers) : [];
  const away = peers.find((peer) => !others.some(({ id }) => id === peer));
  if (away) return wait(REASONS.copyAway(away));
  const found = await standing();
  if (found === 'foreign') return wait(FOREIGN);
  if (found !== 'other' && found !== 'older') return { kind: 'seed' };
  return wait(state || hasStore() ? REASONS.notLatest : whenEmpty);
}
