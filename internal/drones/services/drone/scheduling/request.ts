// A booking as the planner sees it: two sites, a load, and a window.
import { type Booking, type Failure, SIZES } from '../../../../../streams/delivery/booking.ts';
import { kilometres } from '../fleet/geodesy.ts';
import type { Accepted } from '../records.ts';
import * as refusals from './refusals.ts';
import type { ModelGroup, Roster, Site } from './roster.ts';

/** How long after the time asked for a new booking may be picked up. */
export const LONGEST_WAIT_MS = 24 * 3_600_000;

/** How far past its first ETA a booking with no deadline may slide. */
const SLIDE_MS = 3_600_000;

/** Times are epoch milliseconds. */
export interface Request {
  readonly deliveryId: string;
  readonly pickup: Site;
  readonly dropOff: Site;
  /** From pickup to drop-off, in a straight line. */
  readonly straightKm: number;
  /** The models that can carry it, smallest first. There is at least one. */
  readonly capable: ModelGroup[];
  readonly expedited: boolean;
  readonly firstPickup: number;
  readonly lastPickup: number;
  readonly lastDropOff: number;
}

/** `standing` is the booking as accepted so far: the names in it stay valid, even if the fleet has lost them. */
export function requestFor(roster: Roster, booking: Booking, now: number, standing?: Booking): Request | Failure {
  const { pickupLocation, dropOffLocation, packageInfo } = booking;
  const pickup = roster.locate(pickupLocation, pickupLocation === standing?.pickupLocation);
  const dropOff = roster.locate(dropOffLocation, dropOffLocation === standing?.dropOffLocation);
  if (!pickup) return refusals.unknownPlace('pickupLocation', pickupLocation);
  if (!dropOff) return refusals.unknownPlace('dropOffLocation', dropOffLocation);
  const size = SIZES.indexOf(packageInfo.size);
  const capable = roster.modelGroups.filter(
    ({ model }) => packageInfo.weight <= model.maxWeightKg && size <= SIZES.indexOf(model.maxSize),
  );
  if (capable.length === 0) return refusals.cannotCarry(packageInfo, roster.modelGroups);
  const firstPickup = booking.pickupTime ? Date.parse(booking.pickupTime) : 0;
  return {
    deliveryId: booking.deliveryId,
    pickup,
    dropOff,
    straightKm: kilometres(pickup.location, dropOff.location),
    capable,
    expedited: booking.expedited,
    firstPickup,
    lastPickup: Math.max(now, firstPickup) + LONGEST_WAIT_MS,
    lastDropOff: booking.deadline ? Date.parse(booking.deadline) : Number.POSITIVE_INFINITY,
  };
}

/** An accepted booking, with the window in which it may slide. */
export function requestOf(roster: Roster, { plan, firstETA }: Accepted): Request | Failure {
  const request = requestFor(roster, plan, 0, plan);
  if ('code' in request) return request;
  const lastDropOff = plan.deadline ? request.lastDropOff : Date.parse(firstETA ?? plan.deliveryETA) + SLIDE_MS;
  return { ...request, lastPickup: Number.POSITIVE_INFINITY, lastDropOff };
}

/** For a booking with no deadline that cannot keep to its hour: it may wait as long as a new one. */
export const relaxed = (request: Request, now: number): Request => ({
  ...request,
  lastPickup: Math.max(now, request.firstPickup) + LONGEST_WAIT_MS,
  lastDropOff: Number.POSITIVE_INFINITY,
});

/** A job may start until its deadline. With none, or if its owner knows that it will be late, until an hour past its ETA. */
export function hasLapsed({ plan }: Accepted, now: number): boolean {
  const [pickupETA, deliveryETA] = [Date.parse(plan.pickupETA), Date.parse(plan.deliveryETA)];
  const deadline = Date.parse(plan.deadline ?? '');
  return deliveryETA <= deadline ? now > deadline : now > pickupETA + SLIDE_MS;
}
