import type { Point } from '../../../../../streams/delivery/place.ts';
import type { Fleet } from './fleet.ts';

const depots = [
  { id: 'redmond', latitude: 47.64, longitude: -122.13 },
  { id: 'bellevue', latitude: 47.6138, longitude: -122.1915 },
  { id: 'kirkland', latitude: 47.6801, longitude: -122.1935 },
];

const models: Fleet['models'] = [
  { id: 'light', maxWeightKg: 2.5, maxSize: 'Small', rangeKm: 45, speedKmh: 120, turnaroundMinutes: 2 },
  { id: 'medium', maxWeightKg: 8, maxSize: 'Medium', rangeKm: 60, speedKmh: 100, turnaroundMinutes: 4 },
  { id: 'heavy', maxWeightKg: 25, maxSize: 'Large', rangeKm: 50, speedKmh: 80, turnaroundMinutes: 6 },
];

const AT_EACH_DEPOT = ['light', 'light', 'light', 'light', 'light', 'medium', 'medium', 'medium', 'heavy', 'heavy'];

export const DEMO_FLEET: Fleet = {
  depots,
  models,
  drones: depots.flatMap((depot) =>
    AT_EACH_DEPOT.map((model, i) => ({ id: `${depot.id}-${i + 1}`, model, depot: depot.id })),
  ),
  places: [
    { name: 'Overlake', latitude: 47.6363, longitude: -122.1389 },
    { name: 'Crossroads', latitude: 47.6186, longitude: -122.1307 },
    { name: 'Marymoor Park', latitude: 47.6625, longitude: -122.1186 },
    { name: 'Redmond Town Center', latitude: 47.6704, longitude: -122.1205 },
    { name: 'Bellevue Square', latitude: 47.6156, longitude: -122.2038 },
    { name: 'Kirkland Marina', latitude: 47.6757, longitude: -122.2088 },
  ],
};

/** Whether it has the id of one of the demo's drones, and flies from just where that one does. */
export function isDemoDrone(droneId: string, { latitude, longitude }: Point): boolean {
  const depot = depots.find((one) => one.latitude === latitude && one.longitude === longitude);
  return DEMO_FLEET.drones.some((drone) => drone.id === droneId && drone.depot === depot?.id);
}
