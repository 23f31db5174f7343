import {
  Ago,
  address,
  Chips,
  Empty,
  get,
  Heading,
  Loaded,
  link,
  NoRows,
  navigate,
  Pager,
  path,
  Search,
  shortId,
  usePoll,
  useStableRows,
  withQuery,
} from '../../../console/index.ts';
import type { DeliveryView } from '../../routes/delivery-views.ts';
import { placeName } from '../parts.tsx';
import { Book } from './book.tsx';
import { findDeliveries } from './search.ts';
import { Flag, STATUS_LOOKS, StatusBadge } from './status.tsx';

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const CHOICES = [
  ...Object.entries(STATUS_LOOKS).map(([value, { label }]) => ({ value, label })),
  { value: 'lost', label: 'Lost' },
];

const search = (text: string) =>
  navigate(UUID.test(text) ? link('deliveries', text.toLowerCase()) : withQuery({ find: text, owner: null }));

export function DeliveryList() {
  const { find, owner, status, cursor } = address.value.query;
  const wanted = { find, owner, status, cursor };
  const poll = usePoll(JSON.stringify(wanted), () => findDeliveries(wanted));
  return (
    <>
      <Heading title="Deliveries" about="Newest first. Open one to see each hop, and what it is waiting for.">
        <Book />
      </Heading>
      <div class="toolbar">
        <Search label="Id, owner or package id" value={find ?? owner} onSearch={search} />
        <Chips name="status" choices={CHOICES} />
      </div>
      <Loaded poll={poll}>
        {({ items, next }) => (
          <div class="card">
            {items.length > 0 ? (
              <Table deliveries={items} />
            ) : (
              <NoRows>
                <Nothing filtered={!!(find || owner || status)} />
              </NoRows>
            )}
            <Pager next={next} />
          </div>
        )}
      </Loaded>
    </>
  );
}

const Nothing = ({ filtered }: { filtered: boolean }) =>
  filtered ? (
    <Empty icon="search" title="No delivery matches">
      <p>
        The search takes a delivery's id or its last eight characters, or an exact owner or package id.{' '}
        <a href={link('deliveries')}>Show all deliveries</a>
      </p>
    </Empty>
  ) : (
    <Empty icon="box" title="No deliveries yet">
      <p>
        Book one with the button above, or run <code>quadrille send</code>.
      </p>
    </Empty>
  );

function Table({ deliveries }: { deliveries: DeliveryView[] }) {
  const [body, rows] = useStableRows(deliveries, (id) => get<DeliveryView>(path`deliveries/${id}`));
  return (
    <table class="deliveries">
      <thead>
        <tr>
          <th>Delivery</th>
          <th>Status</th>
          <th>Owner</th>
          <th class="wide">Route</th>
          <th class="wide">Package</th>
          <th class="widest">Drone</th>
          <th class="number wide">Booked</th>
        </tr>
      </thead>
      <tbody ref={body}>
        {rows.map((delivery) => (
          <Row key={delivery.id} delivery={delivery} />
        ))}
      </tbody>
    </table>
  );
}

function Row({ delivery }: { delivery: DeliveryView & { stale?: boolean } }) {
  const { id, stale, status, failure, ownerId, packageInfo, droneId, createdAt } = delivery;
  return (
    <tr class={stale ? 'stale' : ''}>
      <td>
        <a class="row-link mono" href={link('deliveries', id, address.value.query)} title={id}>
          {shortId(id)}
        </a>
      </td>
      <td>
        {!stale && (
          <div class="status">
            <StatusBadge status={status} /> <Flag delivery={delivery} />
            {failure && !delivery.packageLost && <small class="widest">{failure.code}</small>}
          </div>
        )}
      </td>
      <td class="clip">{ownerId}</td>
      <td class="wide clip rest">
        {placeName(delivery.pickupLocation)} <span class="muted">→</span> {placeName(delivery.dropOffLocation)}
      </td>
      <td class="wide clip">
        {packageInfo.packageId} <span class="muted">{packageInfo.weight} kg</span>
      </td>
      <td class="widest clip">{!stale && droneId}</td>
      <td class="number muted wide">
        <Ago time={createdAt} />
      </td>
    </tr>
  );
}
