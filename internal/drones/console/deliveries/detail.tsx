import { isAfterPickup } from '../../../../streams/delivery/failure-codes.ts';
import {
  type ApiError,
  address,
  Empty,
  get,
  Heading,
  Loaded,
  link,
  path,
  Timeline,
  type Trace,
  usePoll,
  Waits,
} from '../../../console/index.ts';
import type { DeliveryView } from '../../routes/delivery-views.ts';
import { Book } from './book.tsx';
import { Cancel, Reschedule } from './changes.tsx';
import { Confirm, Erase, Resolve } from './endings.tsx';
import { Notices } from './notices.tsx';
import { Flag, isMissing, isOver, StatusBadge } from './status.tsx';
import { Summary } from './summary.tsx';

/** Events can be about an id that no service holds as a delivery, such as that of a malformed request. */
async function load(id: string) {
  const [delivery, trace] = await Promise.all([
    get<DeliveryView>(path`deliveries/${id}`).catch((error: ApiError) =>
      error.status === 404 ? undefined : Promise.reject(error),
    ),
    get<Trace>(path`deliveries/${id}/trace`),
  ]);
  const unavailable = [...new Set([...(delivery?.unavailable ?? []), ...trace.unavailable])];
  return { delivery, trace, unavailable };
}

function pollInterval({ delivery, trace }: Awaited<ReturnType<typeof load>>): number {
  const settled = trace.status === delivery?.status && isOver(delivery.status) && trace.waits.length === 0;
  return settled ? 15_000 : 1000;
}

const Unknown = ({ id }: { id: string }) => (
  <Empty icon="search" title="There is no such delivery">
    <p>
      Nothing that is running knows this id. It may have been erased.{' '}
      <a href={link('deliveries', '', { find: id })}>Search for it as an owner, a package or a short id</a>
    </p>
  </Empty>
);

function Actions({ delivery }: { delivery: DeliveryView }) {
  const { id, status, failure, resolution } = delivery;
  const isChangeable = ['pending', 'scheduled', 'headedToPickup'].includes(status);
  const wasFlown = isAfterPickup(failure?.code);
  return (
    <>
      {isChangeable && <Reschedule delivery={delivery} />}
      {isChangeable && <Cancel id={id} />}
      {status === 'awaitingConfirmation' && <Confirm delivery={delivery} />}
      {wasFlown && (!resolution || resolution.outcome === 'lost') && <Resolve delivery={delivery} />}
      {(status === 'cancelled' || status === 'failed') && <Book like={delivery} />}
      {isOver(status) && !isMissing(delivery) && <Erase id={id} />}
    </>
  );
}

export function DeliveryDetail({ id }: { id: string }) {
  const poll = usePoll(id, () => load(id), pollInterval);
  const delivery = poll.data?.delivery;
  return (
    <>
      <Heading
        title={
          <>
            Delivery {delivery && <StatusBadge status={delivery.status} />}
            {delivery && <Flag delivery={delivery} />}
          </>
        }
        about={<span class="mono">{id}</span>}
        back={{ href: link('deliveries', '', address.value.query), label: 'Deliveries' }}
      >
        {delivery && <Actions delivery={delivery} />}
      </Heading>
      <Loaded poll={poll} missing={<Unknown id={id} />}>
        {({ trace }) =>
          !delivery && trace.hops.length + trace.waits.length === 0 ? (
            <Unknown id={id} />
          ) : (
            <>
              {delivery && <Notices delivery={delivery} trace={trace} />}
              <div class="split">
                <div class="stack">
                  <Waits waits={trace.waits} labels={{ mission: 'Flight' }} />
                  <Timeline hops={trace.hops} />
                </div>
                {delivery && <Summary delivery={delivery} />}
              </div>
            </>
          )
        }
      </Loaded>
    </>
  );
}
