// Changes reservations in the store and in the in-memory calendars together. A rollback undoes both.
import { type Context, defineTimer, type EventType } from '../../../../runtime/index.ts';
import { loadDrone } from '../flight-records.ts';
import type { Slot } from '../records.ts';
import { allowForDelay } from './delays.ts';
import type { Drone } from './roster.ts';

/** One for each drone. It fires when the next mission is due, or when the current flight must be checked. */
export const DroneTimer = defineTimer('drone-tick');

/** The context of any handler that may change a calendar. */
export type CalendarContext<Emits extends EventType = never> = Context<Emits, typeof DroneTimer>;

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

export function release(context: CalendarContext, drone: Drone, slot: Slot): void {
  context.db.run('DELETE FROM slots WHERE id = ?', slot.id);
  const wasNext = drone.calendar.slots[0]?.id === slot.id;
  drone.calendar.release(slot);
  context.onRollback(() => drone.calendar.hold(slot));
  if (wasNext) setMissionTimer(context, drone);
}

export function setInService(context: CalendarContext, { calendar }: Drone, open: boolean): void {
  const before = calendar.open;
  calendar.open = open;
  context.onRollback(() => {
    calendar.open = before;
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

export function setPassedOver(_context: CalendarContext, _drone: Drone, _passedOver: boolean): void {}
