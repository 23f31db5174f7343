import { geoPath } from 'd3-geo';
import type { Mission } from '../../../../streams/delivery/drone-link.ts';
import { address, type ComponentChildren, link } from '../../../console/index.ts';
import { restOf } from '../../services/drone/legs.ts';
import type { DroneSummary } from '../../services/drone/views.ts';
import { lonLat } from './camera.ts';
import { type Layer, spotOf } from './landmarks.tsx';
import { doing } from './status.tsx';

/** With more drones than this in view, routes would hide the map. Only the selected drone's is then drawn. */
const MAX_ROUTES = 60;
/** With more than this, they are dots: thousands of elements would make the map slow to move. */
const MAX_ARROWS = 200;
const LOOKS = ['unloaded', 'loaded', 'grounded'] as const;
const ARROW = 'M9 0-6 6.5-3 0-6-6.5z';

const lookOf = ({ status, action }: DroneSummary): (typeof LOOKS)[number] =>
  status === 'grounded' ? 'grounded' : action === 'flyToDropOff' ? 'loaded' : 'unloaded';

/** What is left of the leg that the drone is on, or is about to fly. */
function legAhead({ action, position }: DroneSummary, { waypoints: { toPickup, toDropOff, toDepot } }: Mission) {
  const leg = action === 'return' ? toDepot : action === 'flyToDropOff' || action === 'pickUp' ? toDropOff : toPickup;
  return position ? restOf(leg, position) : leg;
}

/** Routes lie under the children, and drones over them. A drone that stands at its depot is only counted there. */
export function Flights({ selected, children, ...layer }: Layer & { selected: string; children: ComponentChildren }) {
  const inView = layer.drones.flatMap((drone) => {
    const shown = drone.isAway || drone.id === selected;
    const spot = shown && drone.place && spotOf(drone.place, layer);
    return spot ? [{ drone, spot }] : [];
  });
  const others = inView.filter(({ drone }) => drone.id !== selected);
  const routed = others.length > MAX_ROUTES ? [] : others.map(({ drone }) => drone);
  const dots = others.length > MAX_ARROWS ? others : [];
  const arrows = [...(dots.length > 0 ? [] : others), ...inView.filter(({ drone }) => drone.id === selected)];
  const chosen = layer.drones.find(({ id }) => id === selected);
  return (
    <>
      <g class={selected ? 'routes faint' : 'routes'}>{routed.map((drone) => route(drone, layer, false))}</g>
      <g class="routes chosen">{chosen && route(chosen, layer, true)}</g>
      {LOOKS.map((look) => (
        <path
          key={look}
          class={`dots ${look}`}
          d={dots.map(({ drone, spot }) => (lookOf(drone) === look ? `M${spot}h0` : '')).join('')}
        />
      ))}
      {children}
      {arrows.map(({ drone, spot: [x, y] }) => {
        const { id, mission, isPositionOld } = drone;
        const target = mission && legAhead(drone, mission)[1];
        const [toX, toY] = (target && layer.projection(lonLat(target))) ?? [x, y - 1];
        const heading = (Math.atan2(toY - y, toX - x) * 180) / Math.PI;
        const scale = id === selected ? 1.4 : 1;
        return (
          <a
            key={id}
            class={`drone ${lookOf(drone)} ${isPositionOld ? 'old' : ''}`}
            href={link('fleet', id, { ...address.value.query, after: null })}
            tabindex={-1}
          >
            <title>{`${id}: ${doing(drone)}`}</title>
            {id === selected && <circle cx={x} cy={y} r={18} />}
            <path d={ARROW} transform={`translate(${x} ${y}) rotate(${heading}) scale(${scale})`} />
          </a>
        );
      })}
    </>
  );
}

/** What is left of a drone's route, or with `whole` all of it. */
function route(drone: DroneSummary, { projection }: Layer, whole: boolean) {
  const { id, mission, action } = drone;
  if (!mission) return null;
  const { dropOff, waypoints } = mission;
  const draw = geoPath(projection).pointRadius(3);
  const line = (points: Mission['depot'][]) => draw({ type: 'LineString', coordinates: points.map(lonLat) }) ?? '';
  const ahead = line(legAhead(drone, mission));
  // A drone that has been called back will not fly the rest.
  const [empty, loaded] =
    whole && action !== 'return'
      ? [line(waypoints.toPickup) + line(waypoints.toDepot), line(waypoints.toDropOff)]
      : action === 'return'
        ? [ahead, '']
        : action === 'flyToDropOff' || action === 'pickUp'
          ? ['', ahead]
          : [ahead, line(waypoints.toDropOff)];
  return (
    <g key={id}>
      <path class="unloaded" d={empty} />
      <path class="loaded" d={loaded} />
      {loaded && <path class="stop" d={draw({ type: 'Point', coordinates: lonLat(dropOff) }) ?? ''} />}
    </g>
  );
}
