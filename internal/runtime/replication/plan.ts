// What a copy that is not active should do, given its store and the changelog. It never overwrites work that the
// changelog lacks, and never becomes active on a store that may lack some.
import type { KnownCopy } from './copies.ts';
import type { Entry, Position } from './entry.ts';
import type { ReplicaState } from './replica-state.ts';

/** How a store compares with the one that the installation last knew the service to run on. */
export type Standing = 'unknown' | 'other' | 'older' | 'same' | 'newer';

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

const wait = (reason: string): Plan => ({ kind: 'wait', reason });

/** Whether the changelog holds everything up to that position, which is of the same origin. */
export const reaches = (head: Position, { term, seq }: Position): boolean =>
  head.term.id === term.id ? head.seq >= seq : head.term.number > term.number;

/** That the last entry released its term proves nothing, as the broker may have lost all of the next term. */
const isIntact = (head: Entry, witness: Position | undefined): boolean =>
  witness?.term.origin.id === head.term.origin.id && reaches(head, witness);

export async function planFor(situation: Situation): Promise<Plan> {
  const { state, head, witness } = situation;
  // Nothing has been served from a changelog whose seeding is unfinished.
  if (!head || head.snapshot === 0 || head.end === 'closed') return withoutChangelog(situation);
  const doubt = isIntact(head, witness)
    ? undefined
    : `the broker may have lost the end of the changelog, so this waits for the last active copy. ${PROMOTE}`;
  const follow: Plan = { kind: 'follow', head, doubt };
  if (!state) {
    if (!situation.hasStore() || ['older', 'same'].includes(await situation.standing())) return follow;
    return wait(
      'its store is not the one in the changelog. To make this a standby, stop it and move the store away. ' +
        'To use this store, stop the other copies and run "quadrille promote"',
    );
  }
  const { origin } = head.term;
  if (state.term.origin.id !== origin.id) {
    // The broker has lost this copy's own seeding, and gone back to the changelog before it.
    if (state.role === 'active' && state.term.origin.basis >= head.term.number) return seedIfCurrent(situation);
    if (origin.forced || state.term.number <= origin.basis) return follow;
    if (state.role === 'active' && !situation.hasStore()) return follow;
    return wait(
      'its store has work that the changelog lacks. To use it, stop the other copies and run "quadrille promote". ' +
        'To give that work up, stop this copy and move the store away',
    );
  }
  if (state.role === 'standby') {
    if (reaches(head, state)) return follow;
    return wait(`the broker has lost the end of the changelog, so this waits for the last active copy. ${PROMOTE}`);
  }
  const isSuperseded = head.term.id !== state.term.id && head.term.number >= state.term.number;
  if (isSuperseded || (!doubt && reaches(head, { term: state.term, seq: state.confirmed }))) return follow;
  const plan = await seedIfCurrent(situation);
  return plan.kind === 'seed' && head.end && head.term.id === state.term.id ? { kind: 'vouch', head } : plan;
}

async function withoutChangelog(situation: Situation): Promise<Plan> {
  const { state, hasStore, head, witness } = situation;
  const isClosed = head?.end === 'closed';
  const absence = isClosed
    ? 'failover has been turned off. Start the copy that runs without it with --failover, or stop this one'
    : `the broker has no changelog, so this waits for the last active copy to start with --failover. ${PROMOTE}`;
  if (!state)
    return hasStore() || !(head?.term.origin.basis || isClosed || witness)
      ? seedIfCurrent(situation, absence)
      : wait(absence);
  const latest = Math.max((isClosed ? head.term.number : head?.term.origin.basis) ?? 0, witness?.term.number ?? 0);
  if (state.role === 'standby' || state.term.number < latest) return wait(absence);
  return seedIfCurrent(situation, absence);
}

/** Seeds, unless the installation or another copy knows of a newer store, or a copy that may have one is away. */
async function seedIfCurrent(situation: Situation, whenEmpty = ''): Promise<Plan> {
  const { state, hasStore, wasJustActive, standing } = situation;
  const others = await situation.others();
  const newer = others.find(({ position }) => (position?.term.number ?? 0) > (state?.term.number ?? 0));
  if (newer && (state || !hasStore()))
    return wait(`copy ${newer.id} on ${newer.machine} has a newer store. ${PROMOTE}`);
  // The broker may have lost a whole later term, and with it every sign that another copy took over.
  const peers = state?.role === 'active' && !wasJustActive ? Object.keys(state.peers) : [];
  const away = peers.find((peer) => !others.some(({ id }) => id === peer));
  if (away) {
    return wait(
      `the broker may have lost data, and copy ${away} may have a newer store, so this waits for it. ${PROMOTE}`,
    );
  }
  if (!['other', 'older'].includes(await standing())) return { kind: 'seed' };
  return wait(state || hasStore() ? `the service last ran on another store, or a newer one. ${PROMOTE}` : whenEmpty);
}
