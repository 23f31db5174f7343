// A booking as one handler with three journalled steps.
import { createServer } from 'node:http2';
import { type Context, createEndpointHandler, service } from '@restatedev/restate-sdk';
import { openSteps, type Request } from './steps.ts';

// Restate syncs its own journal, so it is not charged for a second sync of each row.
const steps = openSteps('NORMAL');

async function book(context: Context, request: Request) {
  const deliveryId = context.rand.uuidv4();
  await context.run('package', () => steps.storePackage(request));
  const droneId = await context.run('drone', () => steps.assignDrone(deliveryId));
  await context.run('delivery', () => steps.schedule(deliveryId, droneId, request));
}

const endpoint = createEndpointHandler({
  services: [service({ name: 'bookings', handlers: { book } })],
  defaultServiceOptions: { journalRetention: 0 },
});
createServer({ maxSessionMemory: 256 }, endpoint).listen(Number(process.argv[2]), '127.0.0.1');
