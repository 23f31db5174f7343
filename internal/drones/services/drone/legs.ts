// A leg is the points of one part of a mission, from its start through its corners to its end.
import type { Mission } from '../../../../streams/delivery/drone-link.ts';
import type { Point } from '../../../../streams/delivery/place.ts';
import type { Model } from './fleet/fleet.ts';
import { flightTime, kilometres, toCartesian } from './fleet/geodesy.ts';

export const kmBetween = (from: Point, to: Point): number => kilometres(toCartesian(from), toCartesian(to));

export const kmAlong = (leg: Point[]): number => leg.reduce((km, to, i) => km + kmBetween(leg[i - 1] ?? to, to), 0);

export const timeAlong = (leg: Point[], { speedKmh }: Mission): number =>
  Math.round(flightTime(kmAlong(leg), speedKmh));

/** What is left of a leg: the position, and the points from the end of the segment that it is on or nearest to. */
export function restOf(leg: Point[], position: Point): Point[] {
  const detours = leg.map((to, i) => {
    const from = leg[i - 1] ?? to;
    return kmBetween(from, position) + kmBetween(position, to) - kmBetween(from, to);
  });
  return [position, ...leg.slice(detours.lastIndexOf(Math.min(...detours)))];
}

/** From take-off to landing, by the mission's legs as they stand. */
export const kmOf = ({ waypoints }: Mission): number =>
  Object.values(waypoints).reduce((km, leg) => km + kmAlong(leg), 0);

/** The legs of a mission that meets no zone. */
export const straightLegs = ({ depot, pickup, dropOff }: Pick<Mission, 'depot' | 'pickup' | 'dropOff'>) => ({
  toPickup: [depot, pickup],
  toDropOff: [pickup, dropOff],
  toDepot: [dropOff, depot],
});

/** The places, legs and package of a mission of which only the way home is known. */
export const homeOnly = (depot: Point, toDepot: Point[], packageId: string) => ({
  depot,
  pickup: depot,
  dropOff: depot,
  waypoints: { toPickup: [depot, depot], toDropOff: [depot, depot], toDepot },
  packageInfo: { packageId, size: 'Small', weight: 1, tag: null } as const,
});

/** How far a flight may be planned to go. */
export const usableKm = ({ rangeKm, reserveKm = 0 }: Pick<Model, 'rangeKm' | 'reserveKm'>): number =>
  rangeKm - reserveKm;
