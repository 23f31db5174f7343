import { crosses, isIn, WALL } from '../zones.ts';
import { type Invariant, Violation } from './invariant.ts';

/** No order sends a drone through a permanent zone, and no drone is ever in one. */
export const clearOfZones: Invariant = {
  always({ overheard: { orders, positions } }) {
    for (const { action, mission } of orders.splice(0)) {
      const [name] = Object.entries(mission?.waypoints ?? {}).find(([, leg]) => crosses(WALL, leg)) ?? [];
      if (name) throw new Violation(`has the order ${action}, with ${name} through the wall`, mission?.deliveryId);
    }
    const inside = positions.splice(0).find((position) => isIn(WALL, position));
    if (inside) throw new Violation(`a drone is in the wall, at ${JSON.stringify(inside)}`);
  },
};
