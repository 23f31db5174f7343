// Changes reservations in the store and in the in-memory calendars together. A rollback undoes both.
import type { Context } from '../../../../runtime/index.ts';
import { loadDrone } from '../flight-records.ts';
import type { Slot } from '../records.ts';
import { type CalendarContext, DroneTimer } from './effects.ts';
import type { Drone } from './roster.ts';
import { wake } from './waiting.ts';

/** Positions are a little old when they are read, so a delay this small may be none. */
export const IGNORED_DELAY_MS = 15_000;

export function hold(context: CalendarContext, drone: Drone, deliveryId: string, from: number, to: number): Slot {
  const { lastInsertRowid } = context.db.run(
    'INSERT INTO slots VALUES (NULL, ?, ?, ?, ?)',
    drone.id,
    deliveryId,
    from,
    to,
  );
  const slot = { id: Number(lastInsertRowid), from, to };
  drone.calendar.hold(slot);
  context.onRollback(() => drone.calendar.release(slot));
  if (drone.calendar.slots[0] === slot) setMissionTimer(context, drone);
  return slot;
}

/** Whatever frees the time, the bookings that wait get to try for it. */
export function release(context: CalendarContext, drone: Drone, slot: Slot): void {
  context.db.run('DELETE FROM slots WHERE id = ?', slot.id);
  const wasNext = drone.calendar.slots[0]?.id === slot.id;
  const held = drone.calendar.release(slot);
  context.onRollback(() => drone.calendar.hold(held));
  if (wasNext) setMissionTimer(context, drone);
  if (drone.tier) wake(context, slot);
}

/** A drone that is passed over gets a booking only if no other can serve it. */
export const setPassedOver = (context: CalendarContext, drone: Drone, passedOver: boolean): void =>
  setStanding(context, drone, { passedOver });

export function setStanding({ onRollback }: CalendarContext, drone: Drone, changes: Partial<Drone['standing']>): void {
  const before = drone.standing;
  drone.standing = { ...before, ...changes };
  onRollback(() => {
    drone.standing = before;
  });
}

/** Sets the timer for the drone's next slot. Does nothing during a flight, which uses the same timer. */
export function setMissionTimer(context: CalendarContext, drone: Drone): void {
  const { db, setTimer, cancel } = context;
  if (loadDrone(db, drone.id).flight) return;
  allowForDelay(context, drone);
  const [next] = drone.calendar.slots;
  if (next) setTimer(DroneTimer, drone.id, next.from * 1000);
  else cancel(DroneTimer, drone.id);
}

/**
 * A late drone still has to fly slots that lie in the past. This blocks new bookings until it can have caught up, and
 * unblocks a drone that is on time. `readyAt` is when its first slot will truly end; by default, that flight leaves now.
 */
export function allowForDelay(
  { now, onRollback }: Pick<Context<never, never>, 'now' | 'onRollback'>,
  { calendar }: Drone,
  readyAt?: number,
): void {
  const [before, after] = [calendar.busyUntil, caughtUpAt(calendar.slots, readyAt, now)];
  if (after === before) return;
  calendar.busyUntil = after;
  onRollback(() => {
    calendar.busyUntil = before;
  });
}

/** As `allowForDelay`, for a drone of a new roster, whose calendar this leaves unloaded. */
export function startWithDelay({ calendar }: Drone, readyAt: number | undefined, now: number): void {
  calendar.deriveBusyUntil((slots) => caughtUpAt(slots, readyAt, now));
}

/** In seconds, or 0 if it is not behind. */
function caughtUpAt(slots: Slot[], readyAt: number | undefined, now: number): number {
  const [first] = slots;
  if (!first) return 0;
  const ready = readyAt ?? now + (first.to - first.from) * 1000;
  if (ready <= first.to * 1000 + IGNORED_DELAY_MS) return 0;
  let free = Math.ceil(ready / 1000);
  for (const slot of slots) {
    if (slot.from >= free) break;
    if (slot !== first) free += slot.to - slot.from;
  }
  return free;
}
