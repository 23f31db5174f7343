// Tells from its content what kind of file was given, and reads it.
import { basename } from 'node:path';
import { field } from '../../../streams/coercion.ts';
import { parseJson, readTextFile, validate } from '../../platform/index.ts';
import { Rejection, z } from '../../runtime/index.ts';
import { type Fleet, fieldKey, fleetFile } from '../services/drone/fleet/fleet.ts';
import { featuresIn, type Zone, zones } from '../services/drone/fleet/zones.ts';
import { LISTS, type List, listNamedBy } from './columns.ts';
import { readCsv } from './csv.ts';
import { noRows, type Table, tableOf } from './table.ts';

type Content =
  | { kind: 'fleet'; fleet: Fleet }
  | { kind: 'table'; table: Table }
  | { kind: 'zones'; zones: Zone[]; unrestricted: number };

export type Source = Content & { path: string };

const points = z.array(
  z.object({
    id: z.unknown().optional(),
    properties: z.record(z.string(), z.unknown()).nullish(),
    geometry: z.object({ type: z.literal('Point'), coordinates: z.array(z.unknown()), extent: z.never().optional() }),
  }),
);

const features = field({}, featuresIn);

/** Each point's properties are its row. */
function readPoints(features: z.infer<typeof points>, list: List, path: string): Table {
  if (features.length === 0) throw noRows(list);
  const records = features.map(({ id, properties, geometry: { coordinates } }): Record<string, unknown> => {
    const [longitude, latitude, altitude] = coordinates;
    const own = Object.entries(properties ?? {}).filter(([name]) => !/^(lat|lon|lng)/.test(fieldKey(name)));
    return {
      ...(list === 'places' ? altitude !== undefined && { altitude } : typeof id === 'string' && { id }),
      ...Object.fromEntries(own),
      latitude,
      longitude,
    };
  });
  const headings = [...new Set(records.flatMap(Object.keys))];
  const rows = records.map((record, i) => ({ where: `feature ${i + 1}`, cells: headings.map((name) => record[name]) }));
  return tableOf(path, headings, rows);
}

function readJson(value: unknown, path: string): Content {
  const keys = Object.keys(value ?? {}).map(fieldKey);
  if (LISTS.some((list) => keys.includes(list))) return { kind: 'fleet', fleet: validate(fleetFile, value) };
  if (!keys.includes('type') && !keys.includes('features')) {
    throw new Rejection('it is neither a fleet file, with depots, models and drones, nor a GeoJSON FeatureCollection');
  }
  const given = validate(features, value);
  const asPoints = points.safeParse(given);
  const list = /zone/i.test(basename(path)) ? undefined : listNamedBy(path);
  if (list) {
    if (asPoints.success) return { kind: 'table', table: readPoints(asPoints.data, list, path) };
    throw new Rejection(
      `${list} must be points, and feature ${Number(asPoints.error.issues[0]?.path[0]) + 1} is not a plain one; ` +
        'if these are no-fly zones, put "zones" in the name of the file',
    );
  }
  if (asPoints.success && given.length > 0) {
    throw new Rejection(
      'its points have no area, so they are no zones; give each an "extent": {"radius": METRES}, ' +
        'or name the file "depots" or "places" if that is what they are',
    );
  }
  const restricted = validate(zones, value).features;
  return { kind: 'zones', zones: restricted, unrestricted: given.length - restricted.length };
}

export function readSource(path: string): Source {
  return readTextFile(path, 'file', (text) => {
    if (text.trim() === '') throw new Rejection('it is empty');
    const isJson = /^\s*(\{|\[\s*[{\]])/.test(text) || /json$/i.test(path);
    const content: Content = isJson
      ? readJson(parseJson(Buffer.from(text)), path)
      : { kind: 'table', table: readCsv(text, path) };
    return { ...content, path };
  });
}
