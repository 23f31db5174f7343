// What a handler must declare in order to change calendars, or to plan.
import { anyDrone } from '../../../../../streams/delivery/drone-link.ts';
import { DroneAssigned, DroneRefused } from '../../../../../streams/delivery/index.ts';
import { type Context, defineTimer, type EventType } from '../../../../runtime/index.ts';

/** One for each drone. It fires when the next mission is due, or when the current flight must be checked. */
export const DroneTimer = defineTimer('drone-tick');

/** One for each booking that waits for a drone. It fires at the last moment to leave, or when a slot comes free. */
export const WaitTimer = defineTimer('wait-for-drone');

export const changesCalendar = { sets: [DroneTimer, WaitTimer], notifies: [anyDrone('orders')] };
export const plans = { ...changesCalendar, emits: [DroneAssigned, DroneRefused] };

export type CalendarContext<Emits extends EventType = never> = Context<Emits, typeof DroneTimer | typeof WaitTimer>;
export type PlanningContext = CalendarContext<(typeof plans.emits)[number]>;
