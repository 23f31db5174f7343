// Serves the fake provider on PORT. TROUBLE is the share of its calls that fail or time out, from 0 to 1.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'quadrille';
import { order } from '../src/events.ts';
import { FakeProvider, sometimes } from '../test/fake-provider.ts';

const port = Number(process.env.PORT ?? 8090);
const provider = new FakeProvider(() => sleep(20_000));
provider.trouble = sometimes(Number(process.env.TROUBLE ?? 0), Math.random);

const charge = order.pick({ orderId: true, card: true, cents: true });
const refund = z.object({ chargeId: z.string() });

createServer(async (request, response) => {
  const key = String(request.headers['idempotency-key']);
  try {
    if (request.method === 'GET') response.end(JSON.stringify(provider.charges));
    else if (request.url === '/charges')
      response.end(JSON.stringify(await provider.charge(key, charge.parse(await json(request)))));
    else response.end(JSON.stringify((await provider.refund(key, refund.parse(await json(request)))) ?? {}));
  } catch (error) {
    response.writeHead(500).end(String(error));
  }
}).listen(port, '127.0.0.1', () => console.log(`The provider lists its charges at http://127.0.0.1:${port}/charges`));
