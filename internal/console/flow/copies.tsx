// Where a service with failover is active, and how its other copies stand.
import type { CopyHealth } from '../../platform/inspect/copies.ts';
import { count, duration, sentence } from '../core/format.ts';
import { Ago, Badge, type Tone } from '../ui/parts.tsx';

const ROLES: Record<CopyHealth['role'], { tone: Tone; label: string }> = {
  active: { tone: 'good', label: 'Active' },
  standby: { tone: 'info', label: 'Standby' },
  loading: { tone: 'warn', label: 'Loading' },
  blocked: { tone: 'bad', label: 'Blocked' },
  silent: { tone: 'plain', label: 'Silent' },
};

const behind = ({ entries, ms }: NonNullable<CopyHealth['lag']>): string =>
  entries === 0 ? 'up to date' : `${count(entries)} ${entries === 1 ? 'entry' : 'entries'} behind, for ${duration(ms)}`;

/** One line for each copy, to fit a table's cell. */
export const CopyList = ({ copies }: { copies: CopyHealth[] }) => (
  <>
    {copies.map(({ id, machine, role, lag }) => (
      <div key={id} class="copy">
        <span class={`toned ${ROLES[role].tone}`}>{ROLES[role].label}</span> <span title={machine}>{machine}</span>{' '}
        <span class="muted">{lag && (lag.entries === 0 ? 'up to date' : `${duration(lag.ms)} behind`)}</span>
      </div>
    ))}
  </>
);

export const CopyDetails = ({
  copy: { id, machine, version, role, reason, lag, reportedAt },
}: {
  copy: CopyHealth;
}) => (
  <p class="copy-details">
    <Badge tone={ROLES[role].tone}>{ROLES[role].label}</Badge> {id} on {machine}, version {version}
    {lag && `, ${behind(lag)}`}
    {role === 'silent' && (
      <>
        , last heard <Ago time={reportedAt} />
      </>
    )}
    {reason && `. ${sentence(reason)}`}
  </p>
);
