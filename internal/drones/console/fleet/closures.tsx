import { Card, DialogButton, Empty, Field, moment, path, Select, send, type Values } from '../../../console/index.ts';
import type { Fleet } from '../../services/drone/fleet/fleet.ts';
import type { Impact } from '../../services/drone/scheduling/impact.ts';
import { type Closure, expireDrones } from '../fleet-data.ts';
import { orInDoubt, refusal } from '../requests.ts';
import { TimeField, timeIn } from '../time-field.tsx';
import { ImpactReport } from './impact.tsx';
import { type Preview, PreviewedChange } from './previewed.tsx';

const targetOf = ({ droneId, depotId }: Closure) => (droneId ? `Drone ${droneId}` : `Depot ${depotId}`);
const spanOf = ({ from, until }: Closure) => `${moment(from)} – ${moment(until)}`;

async function preview(value: Values): Promise<Preview> {
  const [droneId, depotId] = [value('droneId'), value('depotId')];
  if (Boolean(droneId) === Boolean(depotId)) throw refusal('give either a depot or a drone', 'depotId');
  const closure = {
    ...(droneId ? { droneId } : { depotId }),
    from: timeIn(value, 'from'),
    until: timeIn(value, 'until'),
    reason: value('reason') || null,
  };
  const post = (dryRun: boolean) => send<Closure & Impact>('POST', `closures?dryRun=${dryRun}`, closure);
  const impact = await post(true);
  return {
    impact,
    summary: <p>{`${targetOf(impact)}: ${spanOf(impact)}`}</p>,
    send: (dryRun) => (dryRun ? post(true) : orInDoubt('the closure', post(false))),
  };
}

/** Closes the given drone, or asks for a drone or one of the depots. */
export const AddClosure = ({ of }: { of: { droneId: string } | Pick<Fleet, 'depots'> }) => (
  <PreviewedChange
    icon="plus"
    label="Add a closure"
    title={'droneId' in of ? `Close ${of.droneId} for a time` : 'Close a depot or a drone for a time'}
    confirm="Add it"
    done="The closure is added."
    preview={preview}
  >
    <div class="fields">
      {'droneId' in of ? (
        <input type="hidden" name="droneId" value={of.droneId} />
      ) : (
        <>
          <Select label="Depot" name="depotId" options={['', ...of.depots.map(({ id }) => id)]} />
          <Field label="Drone" hint="in place of a depot" name="droneId" />
        </>
      )}
      <TimeField label="From" name="from" empty="now" />
      <TimeField label="Until" name="until" />
    </div>
    <Field label="Reason" hint="optional" name="reason" maxLength={200} />
  </PreviewedChange>
);

function Remove({ closure }: { closure: Closure }) {
  async function remove() {
    const sent = send<Impact>('DELETE', path`closures/${closure.id}`).finally(expireDrones);
    return <ImpactReport of={await orInDoubt('the removal', sent)}>The closure is removed.</ImpactReport>;
  }
  return (
    <DialogButton danger id={closure.id} label="Remove" title="Remove this closure?" confirm="Remove it" act={remove}>
      <p>
        {targetOf(closure)} can then be booked for {spanOf(closure)}. Bookings that the closure has moved stay where
        they are.
      </p>
    </DialogButton>
  );
}

export const ClosureList = ({ closures }: { closures: Closure[] }) => (
  <ul class="closures">
    {closures.map((closure) => (
      <li key={closure.id}>
        <div>
          <strong>{targetOf(closure)} is closed</strong>
          <small>{spanOf(closure)}</small>
          {closure.reason}
        </div>
        <Remove closure={closure} />
      </li>
    ))}
  </ul>
);

export const Closures = ({ fleet, closures }: { fleet: Fleet; closures: Closure[] }) => (
  <Card title="Closures" aside={<AddClosure of={fleet} />}>
    <ClosureList closures={closures} />
    {closures.length === 0 && <Empty icon="clock" title="Nothing is closed" />}
  </Card>
);
