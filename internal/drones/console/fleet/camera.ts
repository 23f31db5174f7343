// The map is projected about the middle of what is in view, so its scale holds anywhere on Earth.
import { type GeoProjection, geoAzimuthalEquidistant, geoCentroid } from 'd3-geo';
import type { Point } from '../../../../streams/delivery/place.ts';

export type Pair = [number, number];

export interface Camera {
  /** Longitude and latitude. */
  centre: Pair;
  pixelsPerKm: number;
}

export const EARTH_RADIUS_KM = 6371;
const MARGIN = 56;
const SMALLEST_VIEW_KM = 4;

export const lonLat = ({ longitude, latitude }: Point): Pair => [longitude, latitude];

export const projectionOf = ({ centre, pixelsPerKm }: Camera, [width, height]: Pair): GeoProjection =>
  geoAzimuthalEquidistant()
    .rotate([-centre[0], -centre[1]])
    .scale(pixelsPerKm * EARTH_RADIUS_KM)
    .translate([width / 2, height / 2]);

/** Shows all the points. */
export function fitted(points: Point[], [width, height]: Pair): Camera {
  const coordinates = points.map(lonLat);
  const [longitude, latitude] = geoCentroid({ type: 'MultiPoint', coordinates });
  const centre: Pair = [longitude || 0, latitude || 0];
  const inKm = projectionOf({ centre, pixelsPerKm: 1 }, [0, 0]);
  const offsets = coordinates.map((pair) => inKm(pair) ?? [0, 0]);
  const extent = (axis: 0 | 1) => {
    const sorted = offsets.map((offset) => offset[axis] ?? 0).sort((a, b) => a - b);
    const [low = 0, high = 0] = [sorted[0], sorted.at(-1)];
    return { middle: (low + high) / 2, span: Math.max(high - low, SMALLEST_VIEW_KM) };
  };
  const [across, down] = [extent(0), extent(1)];
  const room = (pixels: number) => Math.max(pixels - 2 * MARGIN, MARGIN);
  return {
    centre: inKm.invert?.([across.middle, down.middle]) ?? centre,
    pixelsPerKm: Math.min(room(width) / across.span, room(height) / down.span),
  };
}

/** Moves the picture by some pixels. */
export const panned = (camera: Camera, [dx, dy]: Pair): Camera => ({
  ...camera,
  centre: projectionOf(camera, [0, 0]).invert?.([-dx, -dy]) ?? camera.centre,
});

/** Keeps still the point that lies `about` pixels from the middle. */
export function zoomed(camera: Camera, factor: number, [x, y]: Pair = [0, 0]): Camera {
  const pixelsPerKm = Math.min(Math.max(camera.pixelsPerKm * factor, 0.01), 5000);
  const drift = 1 - pixelsPerKm / camera.pixelsPerKm;
  return panned({ ...camera, pixelsPerKm }, [x * drift, y * drift]);
}

/** The longest round distance that fits in some pixels. */
export function roundKm({ pixelsPerKm }: Camera, pixels: number): number {
  const most = pixels / pixelsPerKm;
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([5, 2].find((step) => step * power <= most) ?? 1);
}
