import type { GeoProjection } from 'd3-geo';
import type { Point } from '../../../../streams/delivery/place.ts';
import { count, link } from '../../../console/index.ts';
import type { Fleet } from '../../services/drone/fleet/fleet.ts';
import { lonLat, type Pair } from './camera.ts';
import type { ShownDrone } from './status.tsx';

export interface Layer {
  drones: ShownDrone[];
  projection: GeoProjection;
  size: Pair;
}

/** Where a point is drawn, if it is in view. */
export function spotOf(point: Point, { projection, size: [width, height] }: Layer): Pair | undefined {
  const [x, y] = projection(lonLat(point)) ?? [-1, -1];
  return x >= 0 && x <= width && y >= 0 && y <= height ? [x, y] : undefined;
}

const LETTER_WIDTH = 7.5;
/** A narrower map has no room for the depots' counts. */
const WIDTH_FOR_COUNTS = 500;

/** Gives out room for labels, first come first served. Zooming in makes room for the rest. */
function labelRoom([width, height]: Pair, marks: Pair[]) {
  const taken = marks.map(([x, y]) => ({ x, y, half: 8 }));
  return (text: string, [markX, markY]: Pair) => {
    const half = (text.length * LETTER_WIDTH) / 2;
    const middle = Math.min(Math.max(markX, half), width - half);
    const sides = [
      { x: middle, y: markY - 18 },
      { x: middle, y: markY + 18 },
      { x: markX + half + 11, y: markY },
      { x: markX - half - 11, y: markY },
    ];
    const free = sides.find(
      ({ x, y }) =>
        x >= half &&
        x <= width - half &&
        y > 6 &&
        y < height - 6 &&
        taken.every((other) => Math.abs(other.y - y) >= 14 || Math.abs(other.x - x) >= other.half + half),
    );
    if (!free) return undefined;
    taken.push({ ...free, half });
    return (
      <text x={free.x - markX} y={free.y - markY + 4}>
        {text}
      </text>
    );
  };
}

/** The labels of all the depots. Their counts are left out if that lets more of them be named. */
function labelDepots(size: Pair, depots: { id: string; text: string; spot: Pair }[]) {
  const attempt = (field: 'id' | 'text') => {
    const label = labelRoom(
      size,
      depots.map(({ spot }) => spot),
    );
    return { label, labels: depots.map((depot) => label(depot[field], depot.spot)) };
  };
  const full = attempt('text');
  return size[0] >= WIDTH_FOR_COUNTS && full.labels.every(Boolean) ? full : attempt('id');
}

export function Landmarks({ fleet, ...layer }: Layer & { fleet: Fleet }) {
  const available = new Map<string, number>();
  for (const { depot, state } of layer.drones) {
    if (state === 'available') available.set(depot, (available.get(depot) ?? 0) + 1);
  }
  const inView = fleet.depots.flatMap(({ id, ...point }) => {
    const spot = spotOf(point, layer);
    return spot ? [{ id, spot, text: `${id} · ${count(available.get(id) ?? 0)} available` }] : [];
  });
  const { label, labels } = labelDepots(layer.size, inView);
  const depots = inView.map(({ id, spot, text }, i) => (
    <a key={id} href={link('fleet', '', { depot: id })} tabindex={-1} aria-label={text}>
      <title>{text}</title>
      <g class="depot" transform={`translate(${spot})`}>
        <rect x={-8} y={-8} width={16} height={16} rx={4} />
        {labels[i]}
      </g>
    </a>
  ));
  const places = fleet.places?.map((place) => {
    const spot = spotOf(place, layer);
    return (
      spot && (
        <g key={place.name} class="place" transform={`translate(${spot})`}>
          <title>{place.name}</title>
          <circle r={4} />
          {label(place.name, spot)}
        </g>
      )
    );
  });
  return (
    <>
      {places}
      {depots}
    </>
  );
}
