// A late drone still has to fly slots that lie in the past, so it is busy for longer than its calendar shows.
import type { Point } from '../../../../../streams/delivery/place.ts';
import type { Context } from '../../../../runtime/index.ts';
import { flightTime, kilometres, toCartesian } from '../fleet/geodesy.ts';
import type { Flight } from '../flight-records.ts';
import type { Drone } from './roster.ts';

/** Positions are a little old when they are read, so a delay this small may be none. */
const TOLERANCE_MS = 15_000;

interface Progress {
  flight?: Flight | undefined;
  position?: Point | undefined;
  /** When the flight is next checked. One that is late may stand still until then. */
  nextCheck?: number;
}

/** Blocks new bookings for a late drone until it can have caught up, and unblocks a drone that is on time. */
export function allowForDelay(
  { now, onRollback }: Pick<Context<never, never>, 'now' | 'onRollback'>,
  drone: Drone,
  progress: Progress = {},
): void {
  const { calendar } = drone;
  const [before, after] = [calendar.busyUntil, caughtUpAt(drone, progress, now)];
  if (after === before) return;
  calendar.busyUntil = after;
  onRollback(() => {
    calendar.busyUntil = before;
  });
}

/** In seconds, or 0 if it is not behind. */
function caughtUpAt(drone: Drone, { flight, position, nextCheck }: Progress, now: number): number {
  const { slots } = drone.calendar;
  const [first] = slots;
  if (!first) return 0;
  const left = flight ? timeLeft(drone, flight, position, now) : (first.to - first.from) * 1000;
  if (now + left <= first.to * 1000 + TOLERANCE_MS) return 0;
  let free = Math.ceil(((nextCheck ?? now) + left) / 1000);
  for (const slot of slots) {
    if (slot.from >= free) break;
    if (slot !== first) free += slot.to - slot.from;
  }
  return free;
}

/** Until the drone is ready for another mission. */
function timeLeft({ model }: Drone, { stage, mission, since }: Flight, position: Point | undefined, now: number) {
  const turnaround = model.turnaroundMinutes * 60_000;
  if (stage === 'turnAround') return Math.max(0, since + turnaround - now);
  const { depot, pickup, dropOff, speedKmh } = mission;
  const stops = stage === 'return' ? [] : stage === 'flyToDropOff' ? [dropOff] : [pickup, dropOff];
  let [here, km] = [toCartesian(stage === 'prepare' ? depot : (position ?? depot)), 0];
  for (const next of [...stops, depot].map(toCartesian)) [here, km] = [next, km + kilometres(here, next)];
  return flightTime(km, speedKmh) + turnaround;
}
