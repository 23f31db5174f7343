import { Card, counted, Empty, Facts, link, NoRows, Pager, sentence } from '../../../console/index.ts';
import type { DroneDetail } from '../../services/drone/views.ts';
import { CALENDAR_PAGE } from '../fleet-data.ts';
import { DeliveryLink, LastPosition } from '../parts.tsx';
import { Calendar } from './calendar.tsx';
import { AddClosure, ClosureList } from './closures.tsx';
import { GroundOrRestore, UnansweredNotice } from './grounding.tsx';
import { DroneBadge, doing, type ShownDrone } from './status.tsx';

const PASSED_OVER = 'It did not take up a mission. Until it reports, it gets only what no other drone can serve.';

export function Drone({ drone, reservations }: { drone: ShownDrone; reservations: DroneDetail['reservations'] }) {
  const { id, mission, position, groundedBecause, interruptedDeliveryId, closures } = drone;
  // On its way home a drone keeps its mission and its reservation, but the delivery is over or is another drone's.
  const leftBehind = drone.action === 'return' ? mission?.deliveryId : undefined;
  const page = reservations
    .slice(0, CALENDAR_PAGE)
    .map((it, i) => ({ ...it, deliveryId: i === 0 && it.deliveryId === leftBehind ? undefined : it.deliveryId }));
  return (
    <>
      <UnansweredNotice drone={drone} />
      <Card title={id} aside={<GroundOrRestore drone={drone} />}>
        <Facts
          of={{
            Status: <DroneBadge drone={drone} />,
            Because: groundedBecause ? sentence(groundedBecause) : drone.passedOver && PASSED_OVER,
            Doing: doing(drone),
            Delivery: mission && !leftBehind && <DeliveryLink id={mission.deliveryId} />,
            Interrupted: interruptedDeliveryId && <DeliveryLink id={interruptedDeliveryId} />,
            'Last position': position && <LastPosition of={position} />,
            Model: drone.model,
            Depot: <a href={link('fleet', '', { depot: drone.depot })}>{drone.depot}</a>,
          }}
        />
      </Card>
      <Card
        title={
          <>
            Calendar <small>{counted(drone.reservationCount, 'reservation')}</small>
          </>
        }
        aside={<AddClosure of={{ droneId: id }} />}
      >
        <ClosureList closures={closures} />
        <Calendar reservations={page} closures={closures} />
        {page.length === 0 && (
          <NoRows name="after">
            <Empty icon="clock" title="Nothing is reserved" />
          </NoRows>
        )}
        <Pager
          name="after"
          next={(reservations[CALENDAR_PAGE] && page.at(-1)?.to) ?? null}
          labels={['Soonest', 'Later']}
        />
      </Card>
    </>
  );
}
