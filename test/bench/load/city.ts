// The area that the benchmark serves, and a fleet that can serve a million requests in it.
const GRID = { columns: 8, rows: 6, spacingKm: 4 };
const SOUTH_WEST = { latitude: 47.5, longitude: -122.4 };
const KM_PER_DEGREE = { latitude: 111.2, longitude: 75.1 };

export const CITY_KM = { east: GRID.columns * GRID.spacingKm, north: GRID.rows * GRID.spacingKm };
export const DRONES = 4800;

const light = { id: 'light', maxWeightKg: 2.5, maxSize: 'Small', rangeKm: 30, speedKmh: 70, turnaroundMinutes: 5 };
const medium = { id: 'medium', maxWeightKg: 8, maxSize: 'Medium', rangeKm: 35, speedKmh: 65, turnaroundMinutes: 5 };
const heavy = { id: 'heavy', maxWeightKg: 25, maxSize: 'Large', rangeKm: 40, speedKmh: 60, turnaroundMinutes: 8 };

/** Half of the drones are light, three tenths medium and a fifth heavy. */
const modelAt = (slot: number) => (slot % 10 < 5 ? light : slot % 10 < 8 ? medium : heavy);

/** Six tenths of the packages suit a light drone, three tenths need a medium one and a tenth a heavy one. */
export const modelNeeded = (chance: number) => (chance < 0.6 ? light : chance < 0.9 ? medium : heavy);

export const placeAt = (eastKm: number, northKm: number) => ({
  latitude: Math.round((SOUTH_WEST.latitude + northKm / KM_PER_DEGREE.latitude) * 1e5) / 1e5,
  longitude: Math.round((SOUTH_WEST.longitude + eastKm / KM_PER_DEGREE.longitude) * 1e5) / 1e5,
});

export function fleetOf(drones: number) {
  const depots = Array.from({ length: GRID.columns * GRID.rows }, (_, i) => ({
    id: `depot-${i}`,
    ...placeAt(((i % GRID.columns) + 0.5) * GRID.spacingKm, (Math.floor(i / GRID.columns) + 0.5) * GRID.spacingKm),
  }));
  return {
    depots,
    models: [light, medium, heavy],
    drones: Array.from({ length: drones }, (_, i) => ({
      id: `drone-${i}`,
      model: modelAt(Math.floor(i / depots.length)).id,
      depot: `depot-${i % depots.length}`,
    })),
  };
}
