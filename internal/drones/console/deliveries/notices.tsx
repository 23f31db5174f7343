import { Banner, moment, sentence, type Trace } from '../../../console/index.ts';
import type { DeliveryView } from '../../routes/delivery-views.ts';
import { LastPosition } from '../parts.tsx';
import { ChangeNotice } from './changes.tsx';
import { OUTCOMES } from './endings.tsx';
import { isDelayed, isMissing, Progress } from './status.tsx';

/** What an operator must know first about a delivery. */
export function Notices({ delivery, trace }: { delivery: DeliveryView; trace: Trace }) {
  const {
    status,
    failure,
    resolution,
    confirmationRequired,
    position,
    deliveryETA = '',
    deadline,
    waitingUntil,
  } = delivery;
  const gates = [
    ...new Set(trace.waits.filter((it) => it.reason === 'gate' && it.owes.length).map((it) => it.service)),
  ];
  return (
    <>
      <Progress status={status} confirmed={confirmationRequired !== 'None'} />
      {status === 'unknown' && (
        <Banner tone="info">Its status is not known until the delivery service answers. It may already be over.</Banner>
      )}
      {gates.length > 0 && (
        <Banner tone="info">
          <strong>It is waiting for approval by {gates.join(' and ')}.</strong>
        </Banner>
      )}
      {waitingUntil && (
        <Banner tone="warn">
          <strong>It is waiting for a drone.</strong> Those that could take it are grounded. It fails at{' '}
          {moment(waitingUntil)} unless one is restored.
        </Banner>
      )}
      {isDelayed(delivery) && deadline && (
        <Banner tone="warn">
          <strong>It will miss its deadline,</strong> {moment(deadline)}. It is now expected at {moment(deliveryETA)}.
        </Banner>
      )}
      {failure && (
        <Banner tone={resolution ? 'plain' : 'bad'}>
          {resolution
            ? `It failed, and has been resolved. ${OUTCOMES[resolution.outcome]}.`
            : sentence(failure.message)}{' '}
          <code>{failure.code}</code>
        </Banner>
      )}
      {isMissing(delivery) && (
        <Banner tone="warn">
          <strong>The package is lost.</strong> Resolve it once you know what became of it.{' '}
          {position && (
            <>
              Its drone's last position: <LastPosition of={position} />
            </>
          )}
        </Banner>
      )}
      <ChangeNotice delivery={delivery} />
    </>
  );
}
