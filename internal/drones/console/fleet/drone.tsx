import {
  address,
  Card,
  counted,
  DialogButton,
  Empty,
  Facts,
  Field,
  Icon,
  Loaded,
  link,
  Pager,
  type Poll,
  path,
  send,
  type Values,
} from '../../../console/index.ts';
import type { DroneDetail } from '../../services/drone/views.ts';
import { CALENDAR_PAGE } from '../fleet-data.ts';
import { DeliveryLink, placeName } from '../parts.tsx';
import { Calendar } from './calendar.tsx';
import { DOING, DroneBadge } from './status.tsx';

export function Drone({ id, poll }: { id: string; poll: Poll<DroneDetail | undefined> }) {
  return (
    <div class="stack scroll">
      <a class="back" href={link('fleet', '', { ...address.value.query, after: null })}>
        <Icon name="back" /> All drones
      </a>
      <Loaded poll={poll} missing={<Empty icon="search" title="The fleet has no such drone" />}>
        {(drone) => (
          <>
            <Card title={drone.id} aside={drone.status === 'grounded' ? <Restore id={id} /> : <Ground drone={drone} />}>
              <Facts
                of={{
                  Status: <DroneBadge drone={drone} />,
                  Because: drone.groundedBecause,
                  Doing: DOING[drone.action],
                  Delivery: drone.mission && <DeliveryLink id={drone.mission.deliveryId} />,
                  Position: drone.position && placeName(drone.position),
                  Model: drone.model,
                  Depot: drone.depot,
                }}
              />
            </Card>
            <Card title="Calendar" aside={<small>{counted(drone.reservationCount, 'reservation')}</small>}>
              <Calendar reservations={drone.reservations.slice(0, CALENDAR_PAGE)} />
              <Pager
                name="after"
                next={(drone.reservations[CALENDAR_PAGE] && drone.reservations[CALENDAR_PAGE - 1]?.to) ?? null}
                labels={['Soonest', 'Later']}
              />
            </Card>
          </>
        )}
      </Loaded>
    </div>
  );
}

function Ground({ drone: { id, reservationCount } }: { drone: DroneDetail }) {
  async function ground(value: Values) {
    await send('POST', path`drones/${id}/ground`, { reason: value('reason') || undefined });
    return `${id} is grounded.`;
  }
  return (
    <DialogButton danger label="Ground" title={`Ground ${id}?`} confirm="Ground it" act={ground}>
      <p>
        It holds {counted(reservationCount, 'reservation')}. Its bookings move to other drones. Those that none can take
        wait for one, and fail when they can no longer be met.
      </p>
      <Field label="Reason" hint="optional" name="reason" maxLength={200} />
    </DialogButton>
  );
}

function Restore({ id }: { id: string }) {
  const restore = () => send('POST', path`drones/${id}/restore`).then(() => `${id} is back in service.`);
  return (
    <DialogButton primary label="Restore" title={`Restore ${id}?`} confirm="Restore it" act={restore}>
      <p>It takes bookings again, so it must be at its depot and fit to fly.</p>
    </DialogButton>
  );
}
