import type { Point } from '../../../../../streams/delivery/place.ts';

export type Route = Record<'depot' | 'pickup' | 'dropOff', Point> &
  Record<'toPickup' | 'toDropOff' | 'toDepot', { waypoints: Point[] }>;
