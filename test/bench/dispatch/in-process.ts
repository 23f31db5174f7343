// The drone service on the test kit's runtime, where each order's hold on it can be timed.
import { fleetFile } from '../../../internal/drones/services/drone/fleet/fleet.ts';
import { droneService } from '../../../internal/drones/services/drone/service.ts';
import { testService } from '../../../internal/testing/index.ts';
import { type Booking, DroneAssigned, DroneRefused, PackageCreated } from '../../../streams/delivery/index.ts';
import { now } from '../load/clock.ts';

export interface Outcome {
  /** The deliveries that have a drone at the end, within their windows. */
  served: Set<string>;
  /** How many new plans went out for bookings that had one. */
  moves: number;
  /** The longest that one order took, from its event to the commit of all that it moved. */
  longestMs: number;
}

export async function bookAll(file: object, bookings: Booking[], start: Date): Promise<Outcome> {
  const fleet = fleetFile.parse(file);
  const service = await testService(() => droneService({ fleet, droneSilence: 60_000 }), { start });
  let longestMs = 0;
  for (const booking of bookings) {
    const began = now();
    await service.when(PackageCreated, booking);
    longestMs = Math.max(longestMs, now() - began);
  }

  const { simulation } = service;
  if (simulation.deadLetters.length > 0) throw new Error(`a dead letter: ${simulation.deadLetters[0]?.reason}`);
  const assigned = simulation.emitted(DroneAssigned);
  const plans = new Map(assigned.map((plan) => [plan.deliveryId, plan]));
  for (const { deliveryId } of simulation.emitted(DroneRefused)) {
    if (plans.has(deliveryId)) throw new Error(`${deliveryId} was accepted, and then dropped`);
  }
  for (const { deliveryId, pickupTime, pickupETA, deliveryETA, deadline } of plans.values()) {
    if (pickupETA < (pickupTime ?? '') || (deadline && deliveryETA > deadline)) {
      throw new Error(`${deliveryId} is planned outside its window`);
    }
  }
  return { served: new Set(plans.keys()), moves: assigned.length - plans.size, longestMs };
}
