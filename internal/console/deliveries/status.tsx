import type { Status } from '../../../streams/delivery/booking.ts';
import { Badge, type Tone } from '../ui/parts.tsx';

export const STATUS_LOOKS: Record<Status, { label: string; tone: Tone }> = {
  pending: { label: 'Pending', tone: 'warn' },
  scheduled: { label: 'Scheduled', tone: 'info' },
  headedToPickup: { label: 'To pickup', tone: 'active' },
  headedToDropoff: { label: 'To drop-off', tone: 'active' },
  awaitingConfirmation: { label: 'To confirm', tone: 'info' },
  completed: { label: 'Completed', tone: 'good' },
  cancelled: { label: 'Cancelled', tone: 'plain' },
  failed: { label: 'Failed', tone: 'bad' },
};

export const StatusBadge = ({ status }: { status: Status }) => (
  <Badge tone={STATUS_LOOKS[status].tone}>{STATUS_LOOKS[status].label}</Badge>
);

export const isOver = (status: Status): boolean =>
  status === 'completed' || status === 'cancelled' || status === 'failed';

/** How far along its usual course a delivery is. */
export function Progress({ status, confirmed }: { status: Status; confirmed: boolean }) {
  const course: Status[] = ['pending', 'scheduled', 'headedToPickup', 'headedToDropoff'];
  course.push(...(confirmed ? (['awaitingConfirmation'] as const) : []), 'completed');
  const reached = course.indexOf(status);
  if (reached < 0) return null;
  return (
    <ol class="progress" aria-label="Progress">
      {course.map((step, i) => (
        <li key={step} class={i <= reached ? 'reached' : ''} aria-current={i === reached && 'step'}>
          {STATUS_LOOKS[step].label}
        </li>
      ))}
    </ol>
  );
}
