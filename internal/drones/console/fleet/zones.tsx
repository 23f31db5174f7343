import { type GeoProjection, geoDistance } from 'd3-geo';
import { moment, useMemo } from '../../../console/index.ts';
import type { Shape, Zone, Zones as ZoneCollection } from '../../services/drone/fleet/zones.ts';
import { type Camera, EARTH_RADIUS_KM, type Pair } from './camera.ts';

const KM_PER_DEGREE = (EARTH_RADIUS_KM * Math.PI) / 180;

/** One polygon with its holes, and a circle round it. Without rings, it is that circle. */
interface Outline {
  zone: Zone;
  rings?: Pair[][];
  centre: Pair;
  radiusKm: number;
}

const kmBetween = (from: Pair, to: Pair) => geoDistance(from, to) * EARTH_RADIUS_KM;

function outlinesOf(zone: Zone, shape: Shape | Zone['geometry'] = zone.geometry): Outline[] {
  if (shape.type === 'GeometryCollection') return shape.geometries.flatMap((part) => outlinesOf(zone, part));
  if (shape.type === 'Point') return [{ zone, centre: shape.coordinates, radiusKm: shape.extent.radius / 1000 }];
  return (shape.type === 'Polygon' ? [shape.coordinates] : shape.coordinates).map((rings) => {
    const corners = rings.flat();
    const [centre = [0, 0]] = corners;
    return { zone, rings, centre, radiusKm: corners.reduce((km, to) => Math.max(km, kmBetween(centre, to)), 0) };
  });
}

/** Rings are drawn flat, so they may run either way. Corners within a pixel of the last are left out. */
function pathOf({ rings, centre, radiusKm }: Outline, { pixelsPerKm }: Camera, projection: GeoProjection): string {
  if (!rings) {
    const [[x, y], r] = [projection(centre) ?? [0, 0], radiusKm * pixelsPerKm];
    return `M${x - r} ${y}a${r} ${r} 0 0 0 ${2 * r} 0a${r} ${r} 0 0 0 ${-2 * r} 0`;
  }
  const pixel = 1 / (pixelsPerKm * KM_PER_DEGREE);
  const drawn = rings.map((ring) => {
    let last: Pair | undefined;
    const corners = ring.filter((corner) => {
      if (last && Math.abs(corner[0] - last[0]) < pixel && Math.abs(corner[1] - last[1]) < pixel) return false;
      last = corner;
      return true;
    });
    return `M${corners.map((corner) => projection(corner)?.map(Math.round)).join('L')}z`;
  });
  return drawn.join('');
}

function describe({ properties: { name, from, until, limitedApplicability } }: Zone): string {
  const times = [from && `from ${moment(from)}`, until && `until ${moment(until)}`];
  return [name, ...times, limitedApplicability && 'at certain times'].filter(Boolean).join(', ');
}

interface ZonesProps {
  zones: ZoneCollection | undefined;
  camera: Camera;
  projection: GeoProjection;
  size: Pair;
}

/** The no-fly zones in view that have not ended. They are drawn again when the map moves, and not for each poll. */
export function Zones({ zones, camera, projection, size }: ZonesProps) {
  const outlines = useMemo(() => zones?.features.flatMap((zone) => outlinesOf(zone)) ?? [], [zones]);
  return useMemo(() => {
    const reachKm = Math.hypot(...size) / 2 / camera.pixelsPerKm;
    const now = Date.now();
    const paths = outlines.map((outline, i) => {
      const { zone, centre, radiusKm } = outline;
      const { from = '', until = '', limitedApplicability } = zone.properties;
      if (Date.parse(until) <= now || kmBetween(camera.centre, centre) > reachKm + radiusKm) return null;
      const isTimed = limitedApplicability || Date.parse(from) > now;
      return (
        <path key={i} class={isTimed ? 'zone timed' : 'zone'} d={pathOf(outline, camera, projection)}>
          <title>{describe(zone)}</title>
        </path>
      );
    });
    return <g>{paths}</g>;
  }, [outlines, projection]);
}
