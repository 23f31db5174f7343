import { defineService, on, query, z } from 'quadrille';
import { DeliveryCompleted } from 'quadrille/events';

const migrations = [
  `CREATE TABLE totals (
     owner_id TEXT NOT NULL, month TEXT NOT NULL,
     deliveries INTEGER NOT NULL, weight_kg REAL NOT NULL, distance_km REAL NOT NULL,
     PRIMARY KEY (owner_id, month))`,
];

const count = on(DeliveryCompleted, {}, ({ ownerId, packageInfo, distanceKm }, { db, event }) => {
  // The event's time, not the present: history must land in the month in which it happened.
  const month = new Date(event.time).toISOString().slice(0, 7);
  db.run(
    `INSERT INTO totals VALUES (?, ?, 1, ?, ?) ON CONFLICT DO UPDATE SET deliveries = deliveries + 1,
       weight_kg = weight_kg + excluded.weight_kg, distance_km = distance_km + excluded.distance_km`,
    ownerId,
    month,
    packageInfo.weight,
    distanceKm,
  );
});

export const totals = query('totals', z.object({ ownerId: z.string() }), ({ ownerId }, db) =>
  db.all<{ month: string; deliveries: number; weightKg: number; distanceKm: number }>(
    `SELECT month, deliveries, round(weight_kg, 3) AS weightKg, round(distance_km, 3) AS distanceKm
     FROM totals WHERE owner_id = ? ORDER BY month`,
    ownerId,
  ),
);

export const billing = defineService({
  name: 'billing',
  summary: "Totals each owner's deliveries by month.",
  startFrom: 'history',
  migrations,
  handlers: [count, totals],
});
