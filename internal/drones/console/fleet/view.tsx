import {
  address,
  Badge,
  type ComponentChildren,
  count,
  counted,
  Empty,
  Heading,
  Icon,
  Loaded,
  link,
} from '../../../console/index.ts';
import type { Fleet } from '../../services/drone/fleet/fleet.ts';
import type { DroneSummary } from '../../services/drone/views.ts';
import { type Closure, type Read, useClosures, useDrone, useDrones, useFleet } from '../fleet-data.ts';
import { ChangeFleet } from './change.tsx';
import { Closures } from './closures.tsx';
import { Drone } from './drone.tsx';
import { FleetMap } from './map.tsx';
import { Roster } from './roster.tsx';
import { shownDrone } from './status.tsx';

export function FleetView() {
  const [fleet, pages, closures] = [useFleet(), useDrones(), useClosures()];
  const { data } = fleet;
  const poll = {
    data: data &&
      pages.data &&
      closures.data && { fleet: data, drones: pages.data.drones, closures: closures.data.items },
    error: pages.error ?? fleet.error ?? closures.error,
  };
  return (
    <>
      <Heading
        title={<>Fleet {data?.demo && <Badge tone="info">Demo</Badge>}</>}
        about={data && `${counted(data.drones.length, 'drone')} at ${counted(data.depots.length, 'depot')}.`}
      >
        <a class="button" href={link('fleet', '', { show: 'closures' })}>
          <Icon name="clock" /> Closures
          {closures.data && <span class="muted">{count(closures.data.items.length)}</span>}
        </a>
        <ChangeFleet />
      </Heading>
      <Loaded poll={poll}>{(loaded) => <MapAndPanel {...loaded} />}</Loaded>
    </>
  );
}

const Panel = ({ children }: { children: ComponentChildren }) => (
  <div class="stack scroll">
    <a class="back" href={link('fleet', '', { ...address.value.query, after: null, show: null })}>
      <Icon name="back" /> All drones
    </a>
    {children}
  </div>
);

function MapAndPanel({ fleet, drones, closures }: { fleet: Fleet; drones: Read<DroneSummary>[]; closures: Closure[] }) {
  const { id, query } = address.value;
  const selected = useDrone(id, query.after);
  const depots = new Map(fleet.depots.map((depot) => [depot.id, depot]));
  const show = (drone: Read<DroneSummary>) => shownDrone(drone, depots.get(drone.depot), closures);
  const shown = drones.map((drone) => show((drone.id === id && selected.data) || drone));
  return (
    <div class={!id && query.show === 'closures' ? 'split fleet panel-first' : 'split fleet'}>
      <FleetMap fleet={fleet} drones={shown} selected={id} />
      {id ? (
        <Panel key={id}>
          <Loaded poll={selected} missing={<Empty icon="search" title="The fleet has no such drone" />}>
            {(drone) => <Drone drone={show(drone)} reservations={drone.reservations} />}
          </Loaded>
        </Panel>
      ) : query.show === 'closures' ? (
        <Panel>
          <Closures fleet={fleet} closures={closures} />
        </Panel>
      ) : (
        <Roster drones={shown} />
      )}
    </div>
  );
}
