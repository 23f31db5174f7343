import { position } from '../../../../streams/delivery/booking.ts';
import { ACTIONS, mission } from '../../../../streams/delivery/drone-link.ts';
import { type Reader, z } from '../../../runtime/index.ts';
import type { DroneLink } from './drone-link.ts';
import { loadDrone } from './flight-records.ts';
import { deliveryIn } from './records.ts';
import { firstWhere } from './scheduling/calendar.ts';
import type { Drone } from './scheduling/roster.ts';

export const droneSummary = z.object({
  id: z.string(),
  model: z.string(),
  depot: z.string(),
  status: z.enum(['available', 'flying', 'grounded']),
  groundedBecause: z.string().optional(),
  interruptedDeliveryId: z.string().optional().describe('What it was flying when it aborted or was lost'),
  passedOver: z.boolean().optional(),
  action: z.enum(ACTIONS),
  mission: mission.nullable(),
  position: position.optional(),
  reservationCount: z.number(),
});

export const droneDetail = droneSummary.extend({
  reservations: z.array(z.object({ deliveryId: z.string(), from: z.iso.datetime(), to: z.iso.datetime() })),
});

export type DroneSummary = z.infer<typeof droneSummary>;
export type DroneDetail = z.infer<typeof droneDetail>;

export function summarise(db: Reader, link: DroneLink, drone: Drone): DroneSummary {
  const { grounded, passedOver, flight, interrupted } = loadDrone(db, drone.id);
  const { action, mission } = link.orders(db, drone.id);
  return {
    id: drone.id,
    model: drone.model.id,
    depot: drone.depot.id,
    status: grounded ? 'grounded' : action === 'standBy' || action === 'prepare' ? 'available' : 'flying',
    groundedBecause: grounded,
    interruptedDeliveryId: interrupted,
    passedOver,
    action,
    mission,
    position: link.position(db, drone.id),
    reservationCount: drone.calendar.slots.length - Number(flight?.stage === 'turnAround'),
  };
}

const iso = (second: number) => new Date(second * 1000).toISOString();

/** With the reservations that end after a time, in order. A turnaround belongs to no delivery, so it is left out. */
export function detail(db: Reader, link: DroneLink, drone: Drone, after: number, limit: number): DroneDetail {
  const { slots } = drone.calendar;
  const first = firstWhere(slots, ({ to }) => to * 1000 > after);
  const reservations = slots
    .slice(first, first + limit + 1)
    .map((slot) => ({ deliveryId: deliveryIn(db, slot), from: iso(slot.from), to: iso(slot.to) }))
    .filter(({ deliveryId }) => deliveryId !== '')
    .slice(0, limit);
  return { ...summarise(db, link, drone), reservations };
}
