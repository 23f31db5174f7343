import { z } from 'zod';
import { field, isBlank, quoted, readNumber, readText, refuse } from '../coercion.ts';

export const point = z.object({
  latitude: z.number().min(-90).max(90),
  longitude: z.number().min(-180).max(180),
  altitude: z.number().optional(),
});

export type Point = z.infer<typeof point>;

/** A point, or the name of a place in the fleet file. */
export type Place = Point | string;

function pointOf(latitude: unknown, longitude: unknown, altitude: unknown): Point {
  return {
    latitude: readNumber(latitude, -90, 90, 'latitude '),
    longitude: readNumber(longitude, -180, 180, 'longitude '),
    ...(!isBlank(altitude) && { altitude: readNumber(altitude, -1e5, 1e5, 'altitude ') }),
  };
}

function fromText(written: string): Place {
  // A name has a letter, or is one word. Anything else was meant as coordinates.
  const numbers = written.replace(/^[([]|[)\]]$/g, '').split(',');
  if (/\p{L}/u.test(written.replace(/\de[+-]?\d/gi, '')) || /^[^\s,;]+$/.test(written)) return written;
  if (numbers.length === 2) return pointOf(numbers[0], numbers[1], undefined);
  if (numbers.length === 3) return pointOf(numbers[1], numbers[2], numbers[0]);
  return refuse(`${quoted(written)} is neither "lat,lon" nor "altitude,lat,lon"; write decimals with a point`);
}

function fromObject(value: object): Point {
  const given = new Map<string, unknown>();
  for (const [key, inner] of Object.entries(value)) {
    const name = key.trim().toLowerCase();
    if (!Object.hasOwn(point.shape, name)) {
      refuse(`${quoted(key)} is not a known field; use latitude, longitude, altitude`);
    }
    if (given.has(name)) refuse(`${name} is given twice, in different letter case`);
    given.set(name, inner);
  }
  return pointOf(given.get('latitude'), given.get('longitude'), given.get('altitude'));
}

const degrees = { type: ['number', 'string'] };
const written = { type: 'string', maxLength: 200 };
const asObject = {
  type: 'object',
  required: ['latitude', 'longitude'],
  properties: { latitude: degrees, longitude: degrees, altitude: { type: ['number', 'string', 'null'] } },
};

function readPlace(value: unknown): Place | undefined {
  if (typeof value === 'string') return fromText(readText(value, 200));
  return typeof value === 'object' && value !== null && !Array.isArray(value) ? fromObject(value) : undefined;
}

export const place = field(
  {
    description: '"lat,lon", "altitude,lat,lon", an object, or the name of a place in the fleet file',
    anyOf: [written, asObject],
  },
  (value): Place =>
    readPlace(value) ?? refuse('must be "lat,lon", an object with latitude and longitude, or the name of a place'),
);

/** A point in any of a place's forms, or undefined for none. */
export const coordinates = field(
  { description: '"lat,lon", "altitude,lat,lon" or an object', anyOf: [written, asObject, { type: 'null' }] },
  (value): Point | undefined => {
    if (isBlank(value)) return undefined;
    const found = readPlace(value);
    return typeof found === 'object' ? found : refuse('must be "lat,lon", or an object with latitude and longitude');
  },
);
