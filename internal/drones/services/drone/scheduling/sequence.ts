// One drone's flights as a sequence that may slide, and how one more is inserted into it.
import type { Slot } from '../records.ts';
import type { Budget } from './budget.ts';
import { firstWhere } from './calendar.ts';
import type { Request } from './request.ts';
import type { Drone } from './roster.ts';
import type { Timing, Trip } from './trip.ts';

/** A flight that the search has given a new time. */
export interface Retimed {
  readonly from: number;
  readonly to: number;
  readonly timing: Timing;
  readonly request: Request;
}

export type Entry = Slot | Retimed;

/** In order of time. It is never changed in place, so it may be a calendar's own list. */
export type Sequence = readonly Entry[];

export interface Surroundings {
  readonly budget: Budget;
  /** Undefined for a flight that may not move. */
  tripOf(entry: Entry, drone: Drone): Trip | undefined;
  /** The first second of the drone's that may be planned. What starts before it stays as it is. */
  openFrom(drone: Drone): number;
}

/** The flights in `run` take the place of `replaced` entries from `start` on. One of them is new. */
export interface Insertion {
  readonly start: number;
  readonly replaced: number;
  readonly run: Retimed[];
  readonly timing: Timing;
}

/** How many flights before the window may be brought forward to make room in it. */
const LOOK_BACK = 6;

const retimed = ({ request }: Trip, timing: Timing): Retimed => ({ from: timing.from, to: timing.to, timing, request });

export const inserted = (sequence: Sequence, { start, replaced, run }: Insertion): Sequence =>
  sequence.slice(0, start).concat(run, sequence.slice(start + replaced));

/**
 * Finds the place for the trip that moves the fewest flights, and no more than `maxMoves`. Flights before it are
 * brought forward and those after it are put off, each within its own window and in the same order as before.
 */
export function bestInsertion(
  around: Surroundings,
  drone: Drone,
  sequence: Sequence,
  trip: Trip,
  maxMoves: number,
): Insertion | undefined {
  const { calendar } = drone;
  const openFrom = around.openFrom(drone);
  const movable = firstWhere(sequence, ({ from }) => from >= openFrom);
  const first = Math.max(
    movable,
    firstWhere(sequence, ({ to }) => to > trip.earliest),
  );
  const base = Math.max(movable, first - LOOK_BACK);
  const endBefore = (i: number) => Math.max(openFrom, i > 0 ? (sequence[i - 1] as Entry).to : 0);
  /** The entries from `base` on, each as early as it can be. Undefined for one that can be no earlier. */
  const early: (Retimed | undefined)[] = [];
  let best: Insertion | undefined;
  let allowed = maxMoves;

  const tryAt = (position: number, second: number): boolean => {
    const timing = trip.within(second, calendar);
    const after = timing && putOff(around, drone, sequence, position, timing.to, allowed);
    if (!timing || !after) return false;
    let start = position;
    for (let by = timing.from; start > base && (sequence[start - 1] as Entry).to > by; start--) {
      by = (early[start - 1 - base] as Retimed).from;
    }
    const replaced = position - start + after.length;
    if (replaced > allowed) return true;
    const before = early.slice(start - base, position - base) as Retimed[];
    best = { start, replaced, run: [...before, retimed(trip, timing), ...after], timing };
    allowed = replaced - 1;
    return true;
  };

  for (let i = base, free = endBefore(base); free <= trip.latest && allowed >= 0 && !around.budget.isSpent; i++) {
    // If it does not fit with the earlier flights brought forward, it does not fit without.
    if (i >= first && tryAt(i, free) && free < endBefore(i) && allowed >= 0) tryAt(i, endBefore(i));
    const entry = sequence[i];
    if (!entry) break;
    const own = free < entry.from ? around.tripOf(entry, drone) : undefined;
    const timing = own && own.earliest < entry.from ? own.within(free, calendar) : undefined;
    const sooner = own && timing && timing.to < entry.to ? retimed(own, timing) : undefined;
    early.push(sooner);
    free = (sooner ?? entry).to;
    around.budget.spend(1);
  }
  return best;
}

/** Puts off the entries from `position` on until the drone is free at that second, if all can keep their windows. */
function putOff(
  around: Surroundings,
  drone: Drone,
  sequence: Sequence,
  position: number,
  second: number,
  maxMoves: number,
): Retimed[] | undefined {
  const run: Retimed[] = [];
  for (let i = position, free = second; i < sequence.length && (sequence[i] as Entry).from < free; i++) {
    if (run.length >= maxMoves || around.budget.isSpent) return undefined;
    const trip = around.tripOf(sequence[i] as Entry, drone);
    const timing = trip?.within(free, drone.calendar);
    if (!trip || !timing) return undefined;
    run.push(retimed(trip, timing));
    free = timing.to;
  }
  return run;
}
