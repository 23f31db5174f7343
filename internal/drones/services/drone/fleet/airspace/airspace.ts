import type { Point } from '../../../../../../streams/delivery/place.ts';
import type { Fleet } from '../fleet.ts';
import { kilometres, toCartesian } from '../geodesy.ts';

/** The zones to avoid. Equal sets have the same key. */
export interface ZoneSet {
  readonly key: string;
}

export type Route =
  /** `waypoints` are the corners between the two ends. */
  | { kind: 'clear'; km: number; waypoints: Point[] }
  /** `at` says whether the zone holds an end, or lies across a way that has no detour. */
  | { kind: 'blocked'; zone: string; at: 'from' | 'to' | 'between' };

const NONE: ZoneSet = { key: '' };

/** A fleet's no-fly zones, prepared for finding paths. */
export class Airspace {
  readonly isEmpty: boolean = true;

  static of(_fleet: Fleet): Airspace {
    return new Airspace();
  }

  activeDuring(_from: number, _until: number): ZoneSet {
    return NONE;
  }

  nextChange(_after: number): number {
    return Number.POSITIVE_INFINITY;
  }

  nextEnd(_after: number): number {
    return Number.POSITIVE_INFINITY;
  }

  route(from: Point, to: Point, _zones: ZoneSet): Route {
    return { kind: 'clear', km: kilometres(toCartesian(from), toCartesian(to)), waypoints: [] };
  }

  zoneOn(_path: Point[], _zones: ZoneSet): string | undefined {
    return undefined;
  }

  clearSpan(_path: Point[], _moment: number, _length: number): { from: number; until: number } | undefined {
    return { from: Number.NEGATIVE_INFINITY, until: Number.POSITIVE_INFINITY };
  }
}
