import { match } from 'ts-pattern';
import type { Plan, Position } from '../../../../../streams/delivery/booking.ts';
import type { Flight } from '../flight-records.ts';
import { forecast } from '../forecast.ts';

const iso = (time: number) => new Date(time).toISOString();

/** The position of a flight's drone, and the ETAs from there. The ETA of a step that it has passed no longer changes. */
export function tracking(flight: Flight, plan: Plan, position: Position | undefined, now: number) {
  const { pickupAt, dropOffAt } = forecast(flight, position, now);
  const pickupETA = match(flight.stage)
    .with('prepare', 'flyToPickup', 'wait', () => iso(Math.max(pickupAt, Date.parse(plan.pickupTime ?? '') || 0)))
    .with('pickUp', 'flyToDropOff', 'return', 'turnAround', () => plan.pickupETA)
    .exhaustive();
  return { position, pickupETA, deliveryETA: iso(Math.max(dropOffAt, Date.parse(pickupETA))) };
}
