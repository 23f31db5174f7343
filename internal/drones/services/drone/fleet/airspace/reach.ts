// The zones that a fleet's drones could get to. An authority's file covers a whole country, and most of it is too far.
import { Rejection } from '../../../../../runtime/index.ts';
import { type Fleet, nameKey } from '../fleet.ts';
import { type Cartesian, chord, toCartesian } from '../geodesy.ts';
import { shapesOf, type Zone } from '../zones.ts';
import { isTimed } from './activity.ts';
import { type Figure, figuresOf } from './areas.ts';

const MAX_FIGURES = 1000;
const MAX_TIMED_FIGURES = 300;
const MAX_RADIUS_KM = 1000;
/** A longer ring can cross itself so often that working out its area takes minutes. */
const MAX_WINDING = 100;
const MAX_HOLES = 1000;
/** Finding a day's changes takes time in the square of a zone's periods. */
const MAX_PERIODS = { each: 500, all: 10_000 };

export interface ZoneInReach {
  zone: Zone;
  figures: Figure[];
}

export function refuseZones(problem: string): never {
  throw new Rejection(`zones: ${problem}`, { field: 'zones' });
}

export const longestRangeOf = ({ models, drones }: Fleet): number => {
  const used = new Set(drones.map(({ model }) => nameKey(model)));
  return Math.max(0, ...models.filter(({ id }) => used.has(nameKey(id))).map(({ rangeKm }) => rangeKm));
};

function problemWith({ ball, rings = [] }: Figure): string | undefined {
  if (ball.radius > MAX_RADIUS_KM) return `is over ${2 * MAX_RADIUS_KM} km across; split it`;
  if (rings.length - 1 > MAX_HOLES) return `has more than ${MAX_HOLES} holes`;
  const lengthOf = (ring: Cartesian[]) => ring.reduce((km, to, i) => km + chord(ring[i - 1] ?? to, to), 0);
  return rings.some((ring) => lengthOf(ring.map(toCartesian)) > MAX_WINDING * 2 * ball.radius)
    ? `has a ring over ${MAX_WINDING} times as long as the zone is wide; check that its positions are in order`
    : undefined;
}

const periodsOf = ({ properties: { limitedApplicability = [] } }: Zone) =>
  limitedApplicability.reduce((sum, { schedule }) => sum + (schedule?.length ?? 1), 0);

/** Refuses zones past the limits. */
export function zonesInReach(fleet: Fleet): ZoneInReach[] {
  const features = fleet.zones?.features ?? [];
  if (features.length === 0) return [];
  const depots = fleet.depots.map(toCartesian);
  // The kilometre covers the margin, and the tenth covers edges that bend.
  const reach = longestRangeOf(fleet) / 2 + 1;
  const isInReach = ({ ball }: Figure) =>
    depots.some((depot) => chord(depot, ball.centre) <= reach + ball.radius * 1.1);
  const near = features
    .map((zone) => ({ zone, figures: shapesOf(zone).flatMap(figuresOf).filter(isInReach) }))
    .filter(({ figures }) => figures.length > 0);

  for (const { zone, figures } of near) {
    const problem =
      periodsOf(zone) > MAX_PERIODS.each
        ? `has more than ${MAX_PERIODS.each} periods`
        : figures.map(problemWith).find(Boolean);
    if (problem) refuseZones(`${JSON.stringify(zone.properties.name)} ${problem}`);
  }
  const limit = (kind: string, most: number, countOf: (one: ZoneInReach) => number) => {
    const count = near.reduce((sum, one) => sum + countOf(one), 0);
    if (count > most) refuseZones(`${count} ${kind} are within range of the depots, and the limit is ${most}`);
  };
  limit('polygons and circles', MAX_FIGURES, ({ figures }) => figures.length);
  limit('timed polygons and circles', MAX_TIMED_FIGURES, ({ zone, figures }) =>
    isTimed(zone.properties) ? figures.length : 0,
  );
  limit('periods of zones', MAX_PERIODS.all, ({ zone }) => periodsOf(zone));
  return near;
}
