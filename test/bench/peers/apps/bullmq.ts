// A booking as three chained queues, with the HTTP front and all workers in one process.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { type Processor, Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { openSteps, type Request } from './steps.ts';

const [port, redisPort] = process.argv.slice(2).map(Number);
const steps = openSteps('FULL');
const connection = new Redis({ host: '127.0.0.1', port: redisPort, maxRetriesPerRequest: null });

/** Starts a queue and its worker. The delivery's id is the job's, so a retried step enqueues nothing twice. */
async function stage<T>(name: string, handle: Processor<T>) {
  const queue = new Queue(name, {
    connection,
    defaultJobOptions: { attempts: 3, removeOnComplete: true },
    streams: { events: { maxLen: 100 } },
  });
  await new Worker<T>(name, handle, { connection, concurrency: 128 }).waitUntilReady();
  return (jobId: string, data: T) => queue.add(name, data, { jobId });
}

const toDelivery = await stage<{ droneId: string; request: Request }>('delivery', ({ id = '', data }) =>
  steps.schedule(id, data.droneId, data.request),
);
const toDrone = await stage<Request>('drone', async ({ id = '', data: request }) => {
  await toDelivery(id, { droneId: await steps.assignDrone(id), request });
});
const toPackage = await stage<Request>('package', async ({ id = '', data: request }) => {
  await steps.storePackage(request);
  await toDrone(id, request);
});

createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
  const chunks: Buffer[] = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', async () => {
    const deliveryId = randomUUID();
    await toPackage(deliveryId, JSON.parse(Buffer.concat(chunks).toString()));
    const body = JSON.stringify({ deliveryId });
    response.writeHead(202, { 'content-type': 'application/json', 'content-length': body.length }).end(body);
  });
}).listen(port, '127.0.0.1');
