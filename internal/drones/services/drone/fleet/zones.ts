// No-fly zones from GeoJSON, or from ED-318, which extends it. The canonical form is both, so it reads back the same.
import { field, isBlank, quoted, readNumber, readText, refuse } from '../../../../../streams/coercion.ts';
import { fieldsOf, listOf, within } from './reading.ts';
import { readTimes, type ZoneTimes } from './zone-times.ts';

export type Position = [longitude: number, latitude: number];

export type Shape =
  | { type: 'Polygon'; coordinates: Position[][] }
  | { type: 'MultiPolygon'; coordinates: Position[][][] }
  /** The radius is in metres. */
  | { type: 'Point'; coordinates: Position; extent: { subType: 'Circle'; radius: number } };

export interface Zone {
  type: 'Feature';
  properties: { name: string } & ZoneTimes;
  geometry: Shape | { type: 'GeometryCollection'; geometries: Shape[] };
}

export interface Zones {
  type: 'FeatureCollection';
  features: Zone[];
}

const MAX_ZONES = 10_000;
const MAX_POSITIONS = 400_000;
const MAX_DEPTH = 10;
/** An edge from 179 to -179 crosses the antimeridian. A longer one could go round the Earth either way. */
const LONGEST_STEP_DEGREES = 20;

export const shapesOf = ({ geometry }: Zone): Shape[] =>
  geometry.type === 'GeometryCollection' ? geometry.geometries : [geometry];

/** From one longitude to another, the short way. */
export const degreesEast = (from: number, to: number): number => ((to - from + 900) % 360) - 180;

function readPosition(value: unknown): Position {
  if (!Array.isArray(value) || value.length < 2)
    refuse(`${quoted(value)} is not a position like [longitude, latitude]`);
  if (Math.abs(value[0]) > 360 || Math.abs(value[1]) > 90) {
    refuse(`${quoted(value)} is not [longitude, latitude] in degrees; save the file in WGS 84, with longitude first`);
  }
  return [readNumber(value[0], -360, 360, 'longitude '), readNumber(value[1], -90, 90, 'latitude ')];
}

function readRing(value: unknown): Position[] {
  const ring = listOf(value, 'a ring').map(readPosition);
  const [first, last] = [ring[0], ring.at(-1)];
  if (first && String(first) !== String(last)) ring.push(first);
  if (ring.length < 4) refuse('a ring needs at least three corners');
  for (const [i, [to]] of ring.entries()) {
    const from = ring[i - 1]?.[0] ?? to;
    const step = Math.abs(to - from);
    if (step >= 360 || (step >= 180 && step < 360 - LONGEST_STEP_DEGREES)) {
      refuse(`the edge from longitude ${from} to ${to} could go round the Earth either way; add corners between`);
    }
  }
  return ring;
}

const readPolygon = (value: unknown): Position[][] => nonEmpty(listOf(value, 'coordinates').map(readRing));

const nonEmpty = <T>(parts: T[]): T[] => (parts.length > 0 ? parts : refuse('its geometry is empty'));

/** ED-318's `layer` is left out: flights are planned without altitude, so a zone counts at every height. */
function readShapes(value: unknown, depth = 0): Shape[] {
  if (value == null) refuse('it has no geometry');
  if (depth > MAX_DEPTH) refuse('its collections are nested too deeply');
  const { type, coordinates, geometries, extent } = fieldsOf(value, 'geometry');
  const kind = String(type).toLowerCase();
  if (kind === 'polygon') return [{ type: 'Polygon', coordinates: readPolygon(coordinates) }];
  if (kind === 'multipolygon') {
    return [{ type: 'MultiPolygon', coordinates: nonEmpty(listOf(coordinates, 'coordinates').map(readPolygon)) }];
  }
  if (kind === 'geometrycollection')
    return nonEmpty(listOf(geometries, 'geometries').flatMap((part) => readShapes(part, depth + 1)));
  if (kind !== 'point' || extent == null) {
    refuse(
      `a ${quoted(type)} has no area; use a Polygon, a MultiPolygon, or a Point with "extent": {"radius": METRES}`,
    );
  }
  const radius = readNumber(fieldsOf(extent, 'extent').radius, 0.1, 1e6, 'radius ');
  return [{ type: 'Point', coordinates: readPosition(coordinates), extent: { subType: 'Circle', radius } }];
}

/** ED-318 gives a name in several languages, or only an identifier. */
function nameOf({ name, identifier }: Record<string, unknown>, id: unknown): string | undefined {
  const names = [name].flat().map((one) => (one as { text?: unknown } | null | undefined)?.text ?? one);
  const first = [...names, identifier, id].find((one) => ['string', 'number'].includes(typeof one) && !isBlank(one));
  return first === undefined ? undefined : readText(String(first).trim().slice(0, 200), 200);
}

function readZone(value: unknown, index: number): Zone[] {
  const feature = within(`feature ${index + 1}`, () => fieldsOf(value, 'it'));
  const properties = within(`feature ${index + 1}`, () => fieldsOf(feature.properties ?? {}, 'properties'));
  const name = nameOf(properties, feature.id);
  // The one kind of ED-318 zone in which a drone may fly without anyone's consent or any condition.
  if (properties.type === 'NO_RESTRICTION') return [];
  return within(`feature ${index + 1}${name === undefined ? '' : ` (${quoted(name)})`}`, () => {
    const shapes = readShapes(feature.geometry);
    return [
      {
        type: 'Feature',
        properties: { name: name ?? `zone ${index + 1}`, ...readTimes(properties) },
        geometry: (shapes.length === 1 && shapes[0]) || { type: 'GeometryCollection', geometries: shapes },
      },
    ];
  });
}

export function featuresIn(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  const { type, features, coordinates, geometries, geometry } = fieldsOf(value, 'it');
  if (features !== undefined) return listOf(features, 'features');
  if (geometry !== undefined) return [value];
  return (coordinates ?? geometries) && type ? [{ geometry: value }] : refuse('must be a GeoJSON FeatureCollection');
}

export const zones = field(
  {
    description: 'No-fly zones, as a GeoJSON or ED-318 FeatureCollection',
    type: 'object',
    required: ['features'],
    properties: { type: { const: 'FeatureCollection' }, features: { type: 'array', items: { type: 'object' } } },
  },
  (value): Zones => {
    const given = featuresIn(value);
    if (given.length > MAX_ZONES) refuse(`there are ${given.length}, and the limit is ${MAX_ZONES}`);
    const features = given.flatMap(readZone);
    const positions = features.flatMap(shapesOf).reduce((sum, shape) => sum + shape.coordinates.flat(3).length / 2, 0);
    if (positions > MAX_POSITIONS) refuse(`they have ${positions} positions, and the limit is ${MAX_POSITIONS}`);
    return { type: 'FeatureCollection', features };
  },
);
