import { z } from '../../../../../runtime/index.ts';

export interface Zone {
  type: 'Feature';
  properties: { name: string; from?: string; until?: string };
  geometry: unknown;
}

export const zones = z.custom<{ type: 'FeatureCollection'; features: Zone[] }>();
