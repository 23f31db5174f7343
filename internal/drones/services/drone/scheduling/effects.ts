// What a handler must declare in order to change calendars, or to plan.
import { anyDrone } from '../../../../../streams/delivery/drone-link.ts';
import { DroneAssigned, DroneAwaited, DroneRefused } from '../../../../../streams/delivery/index.ts';
import { type Context, defineTimer, type EventType } from '../../../../runtime/index.ts';

/** One for each drone. It fires when the next mission is due, or when the current flight must be checked. */
export const DroneTimer = defineTimer('drone-tick');

/** One for each booking that waits for a drone. It fires ever more often, and last at the end of the wait. */
export const WaitTimer = defineTimer('wait-for-drone');

/** There is only one. It runs while waiting bookings have been woken and have yet to try again. */
export const RetryTimer = defineTimer('retry-waiting');

export const changesCalendar = { sets: [DroneTimer, WaitTimer, RetryTimer], notifies: [anyDrone('orders')] };
export const plans = { ...changesCalendar, emits: [DroneAssigned, DroneAwaited, DroneRefused] };

export type CalendarContext<Emits extends EventType = never> = Context<Emits, (typeof changesCalendar.sets)[number]>;
export type PlanningContext = CalendarContext<(typeof plans.emits)[number]>;
