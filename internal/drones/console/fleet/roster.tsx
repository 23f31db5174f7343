import {
  Ago,
  address,
  Chips,
  count,
  Empty,
  link,
  NoRows,
  navigate,
  Pager,
  Search,
  useStableRows,
  withQuery,
} from '../../../console/index.ts';
import { RestoreMany } from './grounding.tsx';
import { DRONE_LOOKS, DroneBadge, type ShownDrone } from './status.tsx';

const PAGE = 50;
const ALWAYS_OFFERED = ['flying', 'available', 'grounded'];

const namesOf = ({ id, depot, model }: ShownDrone) => [id, depot, model].map((name) => name.toLowerCase());

/** A whole name finds only itself, so that "Sydney-1" leaves out Sydney-10. Any other text finds the names that have it. */
function search(drones: ShownDrone[], text = ''): ShownDrone[] {
  const wanted = text.toLowerCase();
  const exact = drones.filter((drone) => namesOf(drone).includes(wanted));
  return exact.length > 0 ? exact : drones.filter((drone) => namesOf(drone).some((name) => name.includes(wanted)));
}

export function Roster({ drones }: { drones: ShownDrone[] }) {
  const { find, depot, status, cursor } = address.value.query;
  const found = search(depot ? drones.filter((drone) => drone.depot === depot) : drones, find);
  const having = (state?: string) => found.filter((drone) => !state || drone.state === state);
  const choices = Object.entries(DRONE_LOOKS)
    .map(([value, { label }]) => ({ value, label, total: having(value).length }))
    .filter(({ value, total }) => total > 0 || value === status || ALWAYS_OFFERED.includes(value));
  const matching = having(status);
  const grounded = matching.filter(({ state }) => state === 'grounded');
  const start = Math.max(Number(cursor) || 0, 0);
  return (
    <section class="card roster" aria-label="Drones">
      <div class="toolbar">
        <Search label="Drone, depot or model" value={find} onSearch={(find) => navigate(withQuery({ find }))} />
        <Chips name="status" choices={choices} />
        {depot && (
          <p>
            At <strong>{depot}</strong> · <a href={withQuery({ depot: null })}>All depots</a>
          </p>
        )}
        {grounded.length > 0 && <RestoreMany drones={grounded} />}
      </div>
      <div class="scroll">
        {start < matching.length ? (
          <Table key={address.value.hash} drones={matching.slice(start, start + PAGE)} all={drones} />
        ) : (
          <NoRows>
            <Empty icon="search" title="No drone matches" />
          </NoRows>
        )}
      </div>
      <Pager next={start + PAGE < matching.length ? String(start + PAGE) : null} labels={['First', 'Next']} />
    </section>
  );
}

function Remark({ drone: { groundedBecause, isPositionOld, position } }: { drone: ShownDrone }) {
  if (!groundedBecause && !isPositionOld) return null;
  return (
    <small class="clip remark">
      {groundedBecause}
      {groundedBecause && isPositionOld && ' · '}
      {isPositionOld &&
        (position ? (
          <>
            last position <Ago time={position.time} />
          </>
        ) : (
          'no position'
        ))}
    </small>
  );
}

function Table({ drones, all }: { drones: ShownDrone[]; all: ShownDrone[] }) {
  const [body, rows] = useStableRows(drones, (wanted) => all.find(({ id }) => id === wanted));
  return (
    <table>
      <thead>
        <tr>
          <th>Drone</th>
          <th>Status</th>
          <th class="number">Booked</th>
        </tr>
      </thead>
      <tbody ref={body}>
        {rows.map((drone) => (
          <tr key={drone.id} class={drone.stale ? 'stale' : ''}>
            <td class="clip rest">
              <a class="row-link" href={link('fleet', drone.id, address.value.query)}>
                {drone.id}
              </a>{' '}
              <small>{drone.model}</small>
              <Remark drone={drone} />
            </td>
            <td>{!drone.stale && <DroneBadge drone={drone} />}</td>
            <td class="number">{count(drone.reservationCount)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
