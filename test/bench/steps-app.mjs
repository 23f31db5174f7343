// The steps of peers/apps/steps.ts as an ordinary application: a service for each, with the same tables and rows.
import { command, defineApp, defineEvent, defineService, on, z } from 'quadrille';

const deliveryId = z.string();
const droneId = z.string();
const request = z.looseObject({ packageInfo: z.looseObject({ packageId: z.string() }) });

const event = (type, summary, fields, more) =>
  defineEvent({ type, summary, key: 'deliveryId', data: z.object({ deliveryId, ...fields }), ...more });

const Requested = event('delivery.requested', 'A request has been accepted.', { request });
const Packaged = event('delivery.packaged', 'Its package is stored.', { request });
const Assigned = event('delivery.assigned', 'It has a drone.', { droneId, request });
const Scheduled = event('delivery.scheduled', 'It is booked.', { packageId: z.string() }, { outcome: true });

/** A service with one table of its own name, which stores a row for each `trigger` and then emits `result`. */
function step(name, trigger, result, handle) {
  const upsert = `INSERT INTO ${name} VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body`;
  return defineService({
    name,
    migrations: [`CREATE TABLE ${name} (id TEXT PRIMARY KEY, body TEXT NOT NULL)`],
    handlers: [
      on(trigger, { emits: [result] }, (data, { db, emit }) => {
        const put = (id, body) => db.run(upsert, id, JSON.stringify(body));
        emit(result, handle(data, put));
      }),
    ],
  });
}

const book = command('book', request, { emits: [Requested] }, (request, { emit, newId }) => {
  const deliveryId = newId();
  emit(Requested, { deliveryId, request });
  return { deliveryId };
});

export default defineApp({
  name: 'steps',
  services: [
    defineService({ name: 'requests', handlers: [book] }),
    step('packages', Requested, Packaged, ({ deliveryId, request }, put) => {
      put(request.packageInfo.packageId, request.packageInfo);
      return { deliveryId, request };
    }),
    step('assignments', Packaged, Assigned, ({ deliveryId, request }, put) => {
      const droneId = `drone-${Math.floor(Math.random() * 1000)}`;
      put(deliveryId, { droneId });
      return { deliveryId, droneId, request };
    }),
    step('deliveries', Assigned, Scheduled, ({ deliveryId, droneId, request }, put) => {
      put(deliveryId, { ...request, droneId });
      return { deliveryId, packageId: request.packageInfo.packageId };
    }),
  ],
  gateway: { service: 'requests' },
  routes: { 'POST /api/deliveryrequests': book },
});
