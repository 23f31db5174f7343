// Work that Quadrille does by calling out over HTTP, to a server in this process.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { now } from '../load/clock.ts';
import { fieldIn } from '../load/requests.ts';
import { openWire } from '../load/wire.ts';
import { figure } from '../report.ts';
import { bookByHttp } from './booking.ts';
import { Arrivals, type Result, type Scenario, scaled, smallAndLarge, times } from './pace.ts';
import type { Rig } from './rig.ts';

async function serve({ sandbox }: Rig, answer: (body: string, request: IncomingMessage) => [number, string?]) {
  const server = createServer((request, response) => {
    const respond = ([status, body]: [number, string?]) => response.writeHead(status).end(body);
    text(request)
      .then((body) => respond(answer(body, request)))
      .catch(sandbox.fail);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  sandbox.beforeClose(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Each webhook has its own queue, so a burst for one owner is the harder case. */
async function postingTo(rig: Rig, operation: string, owners: number, count: number) {
  const [posted, verifiers] = [new Arrivals(), new Map<string | undefined, Webhook>()];
  const url = await serve(rig, (body, { headers }) => {
    const verifier = verifiers.get(fieldIn(body, 'ownerId')) ?? assert.fail(`no webhook was added for ${body}`);
    verifier.verify(body, headers as Record<string, string>);
    if (fieldIn(body, 'type') === 'delivery.scheduled') posted.note(fieldIn(body, 'deliveryId'));
    return [204];
  });
  const add = (n: number) => rig.http('POST', '/api/webhooks', { ownerId: `hooked-${n}`, url });
  const added = await Promise.all(times(owners).map(add));
  for (const { ownerId, secret } of added) verifiers.set(ownerId, new Webhook(secret));

  let turn = 0;
  const variation = { change: () => ({ ownerId: `hooked-${turn++ % owners}` }), sequel: (id: string) => posted.of(id) };
  const row = await smallAndLarge(rig, operation, (size) => bookByHttp(rig, size, variation), { count });
  for (const { id } of added) await rig.http('DELETE', `/api/webhooks/${id}`);
  return row;
}

/** One owner's ten webhooks refuse everything, so that its posts wait for their retries while other owners book. */
async function besideDeadEndpoints(rig: Rig, posts: number) {
  const [ownerId, url] = ['unreachable', await serve(rig, () => [503])];
  const added = await Promise.all(times(10).map(() => rig.http('POST', '/api/webhooks', { ownerId, url })));
  const count = Math.ceil(posts / added.length);
  await bookByHttp(rig, { count, width: 64 }, { change: () => ({ ownerId }) });
  const allWait = async () =>
    (await rig.get(`/api/webhooks?ownerId=${ownerId}`)).items.every(({ pending }) => pending >= count);
  await rig.sandbox.until(`${posts} posts to wait`, allWait, 600_000);
  const row = await postingTo(rig, `The same, beside ${figure(posts)} failing posts`, 1, 2500);
  assert.deepEqual((await healthOf(rig, 'notifier')).attention, []);
  for (const { id } of added) await rig.http('DELETE', `/api/webhooks/${id}`);
  return row;
}

export const webhooks: Scenario = async (rig) => [
  await postingTo(rig, 'Book, until one of 20 webhooks', 20, 5000),
  await postingTo(rig, 'Book, until the one webhook', 1, 2500),
  await besideDeadEndpoints(rig, scaled(rig, 100_000)),
];

/** Runs an ambassador whose target answers each scheduled delivery with a quote, or with a 422 while `refusing`. */
async function withAmbassador<T>(rig: Rig, name: string, work: (target: Target) => Promise<T>): Promise<T> {
  const [target, type] = [{ refusing: false, quoted: new Arrivals() }, `${name}.quoted`];
  const url = await serve(rig, (body) =>
    target.refusing ? [422, 'not now'] : [200, JSON.stringify({ type, data: { of: fieldIn(body, 'subject') } })],
  );
  const onQuote = (event: string) => target.quoted.note(fieldIn(event, 'of'));
  rig.sandbox.beforeClose((await openWire(rig.natsPort, { [type]: onQuote }, rig.sandbox.fail)).close);
  const flags = ['--on', 'delivery.scheduled', '--emits', type, '--target', url, '--start-from', 'now'];
  rig.start(name, ['ambassador', '--name', name, ...flags]);
  await rig.sandbox.until(`${name} to start`, async () => (await healthOf(rig, name)).consumers.length > 0);
  const result = await work(target);
  await rig.sandbox.stop(name);
  await rig.cli('retire', name);
  return result;
}

type Target = { refusing: boolean; quoted: Arrivals };

const healthOf = async (rig: Rig, name: string) =>
  (await rig.get('/api/status')).services.find((service) => service.name === name && service.state === 'up');

export const ambassador: Scenario = (rig) =>
  withAmbassador(rig, 'insurance', async ({ quoted }) => {
    const measure = (size) => bookByHttp(rig, size, { sequel: (id) => quoted.of(id) });
    return [await smallAndLarge(rig, "Book, until the ambassador's event", measure)];
  });

export const replay: Scenario = (rig) =>
  withAmbassador(rig, 'pricing', async (target) => {
    const service = 'pricing';
    const letters = async () => (await rig.get('/api/deadletters/groups')).items[0]?.count ?? 0;
    async function measure(count: number): Promise<Result> {
      target.refusing = true;
      const { ids } = await bookByHttp(rig, { count, width: 64 });
      await rig.sandbox.until(`${count} dead letters`, async () => (await letters()) === count, 120_000);
      target.refusing = false;

      let end = 0;
      const start = now();
      void Promise.all(ids.map((id) => target.quoted.of(id))).then(() => (end = now()));
      assert.equal((await rig.http('POST', '/api/deadletters/groups/replay', { service })).count, count);
      await rig.sandbox.until('every replay to have its effect', () => end, 120_000);
      assert.equal(await letters(), 0);
      return { size: figure(count), value: (1000 * count) / (end - start), unit: '/s' };
    }
    return [['Replay dead letters in bulk', await measure(100), await measure(scaled(rig, 10_000))]];
  });
