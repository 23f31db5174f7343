// The part of a service's health that is about failover: which copy is active, and whether another could take over.
import { z } from 'zod';
import { COPIES } from '../../../streams/topology.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import { isLive, type KnownCopy, readCopies } from '../../runtime/replication/copies.ts';
import { iso, span } from './words.ts';

/** A standby must apply what it lacks before it can take over, so this much lag would make a long pause. */
const MAX_LAG_MS = 30_000;

/** The broker keeps the record of a copy that never returns, as after a lost disk. */
const SILENT_LISTED_MS = 3_600_000;

export const ROLES = ['active', 'standby', 'loading', 'blocked', 'silent'] as const;

export const copyHealth = z.lazy(() =>
  z.object({
    id: z.string(),
    machine: z.string(),
    version: z.string(),
    role: z.enum(ROLES).describe('Only a standby can take over. A silent copy has died, frozen or been cut off'),
    reason: z.string().nullable().describe('Why it is blocked'),
    lag: z
      .object({
        entries: z.number().describe('Entries of the changelog that it has yet to apply'),
        ms: z.number().describe('How long it has had some'),
      })
      .nullable()
      .describe('Null unless it is a standby, or is loading'),
    reportedAt: z.iso.datetime(),
  }),
);

export type CopyHealth = z.infer<typeof copyHealth>;

/** The copies' records, and the time by the clock that stamped them. */
export interface CopyReports {
  known: KnownCopy[];
  now: number;
}

/** A record's age is taken by the broker's clock, since this machine's may differ by more than a record stays fresh. */
export const brokerTime = async (bus: Bus): Promise<number> => (await bus.stream(COPIES))?.time ?? Date.now();

/** Has none if the broker does not answer. */
export const readReports = (bus: Bus, service?: string): Promise<CopyReports> =>
  Promise.all([readCopies(bus, service), brokerTime(bus)]).then(
    ([known, now]) => ({ known, now }),
    () => ({ known: [], now: Date.now() }),
  );

/**
 * One service's copies, with the active one first. Those that have stopped cleanly are left out. A service that answers
 * while none of its copies reports runs without failover, so it has none.
 */
export function copiesOf(service: string, { known, now }: CopyReports, answers: boolean): CopyHealth[] {
  const own = known.filter(
    (copy) => copy.service === service && copy.role !== 'stopped' && now - copy.time < SILENT_LISTED_MS,
  );
  const live = own.filter((copy) => isLive(copy, now));
  if (answers && live.length === 0) return [];
  const termOf = ({ position }: KnownCopy) => position?.term.number ?? 0;
  const latestTerm = Math.max(...live.filter(({ role }) => role === 'active').map(termOf));
  const roleOf = (copy: KnownCopy): CopyHealth['role'] => {
    // For a few seconds after a takeover, the last record of the copy before still says that it is active.
    const isReplaced = copy.role === 'active' && termOf(copy) < latestTerm;
    return copy.role === 'stopped' || isReplaced || !live.includes(copy) ? 'silent' : copy.role;
  };
  const healths = own.map((copy) => {
    const { id, machine, version } = copy;
    const role = roleOf(copy);
    const reason = role === 'blocked' ? (copy.reason ?? null) : null;
    const lag = role === 'standby' || role === 'loading' ? copy.lag : null;
    return { id, machine, version, role, reason, lag, reportedAt: iso(copy.time) };
  });
  return healths.sort((a, b) => ROLES.indexOf(a.role) - ROLES.indexOf(b.role) || a.id.localeCompare(b.id));
}

/** Clauses to follow the service's name. A silent copy is no concern while another can take over. */
export function concernsAbout(copies: CopyHealth[], now: number): string[] {
  const concerns = copies.flatMap(({ id, machine, role, reason, lag }) => {
    if (role === 'blocked') return `has a copy that cannot take over, ${id} on ${machine}: ${reason}`;
    const isBehind = role === 'standby' && lag && lag.ms > MAX_LAG_MS;
    return isBehind ? `has a standby that has been behind for ${span(lag.ms)}, ${id} on ${machine}` : [];
  });
  const withRole = (wanted: CopyHealth['role']) => copies.filter(({ role }) => role === wanted);
  if (withRole('active').length === 0 || withRole('standby').length > 0) return concerns;
  const [loading] = withRole('loading');
  const [silent] = withRole('silent').sort((a, b) => b.reportedAt.localeCompare(a.reportedAt));
  if (loading) return [`has no standby yet: the copy on ${loading.machine} is catching up`, ...concerns];
  const cause =
    silent && `the copy on ${silent.machine} has been silent for ${span(now - Date.parse(silent.reportedAt))}`;
  return [cause ? `has no standby: ${cause}` : 'has no standby', ...concerns];
}
