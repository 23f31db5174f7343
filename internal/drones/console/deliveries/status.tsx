import type { ShownStatus, Status } from '../../../../streams/delivery/booking.ts';
import { Badge, type Tone } from '../../../console/index.ts';
import type { DeliveryView } from '../../routes/delivery-views.ts';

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

export function StatusBadge({ status }: { status: ShownStatus }) {
  const { label, tone } = status === 'unknown' ? ({ label: 'Unknown', tone: 'plain' } as const) : STATUS_LOOKS[status];
  return <Badge tone={tone}>{label}</Badge>;
}

export const isOver = (status: ShownStatus): boolean =>
  status === 'completed' || status === 'cancelled' || status === 'failed';

const UNDER_WAY: ShownStatus[] = ['scheduled', 'headedToPickup', 'headedToDropoff'];

export const isDelayed = ({ status, deadline, deliveryETA }: DeliveryView): boolean =>
  UNDER_WAY.includes(status) && Date.parse(deliveryETA ?? '') > Date.parse(deadline ?? '');

export const isMissing = ({ packageLost, resolution }: DeliveryView): boolean => Boolean(packageLost && !resolution);

/** What the status does not tell. */
export function Flag({ delivery }: { delivery: DeliveryView }) {
  if (isMissing(delivery)) return <Badge tone="warn">Package lost</Badge>;
  if (delivery.waitingUntil) return <Badge tone="warn">No drone</Badge>;
  if (delivery.late) return <Badge tone="warn">Late</Badge>;
  return isDelayed(delivery) ? <Badge tone="warn">Delayed</Badge> : null;
}

/** How far along its usual course a delivery is. */
export function Progress({ status, confirmed }: { status: ShownStatus; confirmed: boolean }) {
  const course: Status[] = ['pending', 'scheduled', 'headedToPickup', 'headedToDropoff'];
  course.push(...(confirmed ? (['awaitingConfirmation'] as const) : []), 'completed');
  const reached = status === 'unknown' ? -1 : course.indexOf(status);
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
