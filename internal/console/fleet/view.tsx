import { counted } from '../core/format.ts';
import { here } from '../core/location.ts';
import { Badge, Heading } from '../ui/parts.tsx';
import { Loaded } from '../ui/states.tsx';
import { useDrone, useDrones, useFleet } from './data.ts';
import { Drone } from './drone.tsx';
import { FleetMap } from './map.tsx';
import { Roster } from './roster.tsx';

export function FleetView() {
  const { id, query } = here.value;
  const fleet = useFleet();
  const survey = useDrones();
  const selected = useDrone(id, query.after);
  const { data } = fleet;
  const live = { data: data && survey.data && { ...survey.data, fleet: data }, error: survey.error ?? fleet.error };
  return (
    <>
      <Heading
        title={<>Fleet {data?.demo && <Badge tone="info">Demo</Badge>}</>}
        about={data && `${counted(data.drones.length, 'drone')} at ${counted(data.depots.length, 'depot')}.`}
      />
      <Loaded live={live}>
        {({ fleet, drones }) => (
          <div class="split fleet">
            <FleetMap
              fleet={fleet}
              drones={drones.map((drone) => (drone.id === id && selected.data) || drone)}
              selected={id}
            />
            {id ? <Drone id={id} live={selected} /> : <Roster drones={drones} />}
          </div>
        )}
      </Loaded>
    </>
  );
}
