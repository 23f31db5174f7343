import {
  type ApiError,
  Banner,
  counted,
  DialogButton,
  Field,
  path,
  type Submission,
  send,
  useDraft,
  useEffect,
  type Values,
} from '../../../console/index.ts';
import type { Impact } from '../../services/drone/scheduling/impact.ts';
import type { DroneSummary } from '../../services/drone/views.ts';
import { expireDrones } from '../fleet-data.ts';
import { isInDoubt, orInDoubt, refusal } from '../requests.ts';
import { combined, ImpactReport } from './impact.tsx';

type Verb = 'ground' | 'restore';

const request = (verb: Verb, id: string, body?: object) =>
  orInDoubt(
    `the request to ${verb} ${id}`,
    send<DroneSummary & Impact>('POST', path`drones/${id}/${verb}`, body).finally(expireDrones),
  );

/** A request about the drone that got no answer. */
const useUnanswered = (id: string) => useDraft<{ verb: Verb; at: number; tookEffect?: true }>(`unanswered ${id}`);

/** Says that a request may still take effect, and then that it has, for as long as that is the drone's state. */
export function UnansweredNotice({ drone: { id, status } }: { drone: DroneSummary }) {
  const [unanswered, setUnanswered] = useUnanswered(id);
  const holds = (status === 'grounded') === (unanswered?.verb === 'ground');
  useEffect(() => {
    if (unanswered && holds !== Boolean(unanswered.tookEffect)) {
      setUnanswered(holds ? { ...unanswered, tookEffect: true } : undefined);
    }
  });
  if (!unanswered) return null;
  return (
    <Banner tone="warn" about={`request at ${unanswered.at}, ${holds}`}>
      The request to {unanswered.verb} {id} got no answer
      {holds ? ', but it has taken effect. Bookings may have moved.' : ', and may still take effect.'}
    </Banner>
  );
}

function flightAfterGrounding({ action }: DroneSummary): string {
  if (action === 'standBy' || action === 'prepare') return '';
  return action === 'pickUp' || action === 'flyToDropOff'
    ? ' It finishes its delivery first.'
    : ' It is called back to its depot.';
}

export function GroundOrRestore({ drone: { id, status } }: { drone: DroneSummary }) {
  const [, setUnanswered] = useUnanswered(id);

  async function change(verb: Verb, body?: object) {
    const answer = await request(verb, id, body).catch((error: ApiError) => {
      if (isInDoubt(error)) setUnanswered({ verb, at: Date.now() });
      throw error;
    });
    setUnanswered(undefined);
    const outcome = verb === 'ground' ? `is grounded.${flightAfterGrounding(answer)}` : 'is back in service.';
    return <ImpactReport of={answer}>{`${id} ${outcome}`}</ImpactReport>;
  }

  const ground = (value: Values) => change('ground', { reason: value('reason') || undefined });
  return status === 'grounded' ? (
    <DialogButton primary label="Restore" title={`Restore ${id}?`} confirm="Restore it" act={() => change('restore')}>
      <p>It takes bookings again, so it must be at its depot and fit to fly.</p>
    </DialogButton>
  ) : (
    <DialogButton danger label="Ground" title={`Ground ${id}?`} confirm="Ground it" act={ground}>
      <p>
        Its bookings move to other drones. Those that none can take wait for one, and fail when they can no longer be
        met. If it is in the air it turns back, unless it has been cleared to pick up.
      </p>
      <Field label="Reason" hint="optional" name="reason" maxLength={200} />
    </DialogButton>
  );
}

async function restoreTicked(_: Values, { data }: Submission) {
  const ids = data.getAll('drone').map(String);
  if (ids.length === 0) throw refusal('no drone is ticked');
  const impacts: Impact[] = [];
  for (const id of ids) {
    const impact = await request('restore', id).catch((error: ApiError) => {
      error.message = `${impacts.length} of ${counted(ids.length, 'drone')} restored. At ${id}: ${error.message}`;
      throw error;
    });
    impacts.push(impact);
  }
  return <ImpactReport of={combined(impacts)}>{`${counted(ids.length, 'drone')} restored.`}</ImpactReport>;
}

/** Restores the drones that were listed when it opened, and none that has been grounded since. */
export const RestoreMany = ({ drones }: { drones: DroneSummary[] }) => (
  <DialogButton
    frozen
    label="Restore drones"
    title={`Restore which of these ${counted(drones.length, 'drone')}?`}
    confirm="Restore those ticked"
    act={restoreTicked}
  >
    <p>They take bookings again, so each must be at its depot and fit to fly.</p>
    <div class="choices">
      {drones.map(({ id, groundedBecause }) => (
        <label key={id} class="check">
          <input type="checkbox" name="drone" value={id} defaultChecked />
          <span>
            {id} <small>{groundedBecause}</small>
          </span>
        </label>
      ))}
    </div>
  </DialogButton>
);
