import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import { findBroker } from '../../internal/platform/broker/locate.ts';
import { NatsBus } from '../../internal/runtime/bus/nats-bus.ts';
import { ask, serve } from '../../internal/runtime/processing/calls.ts';
import { machine } from '../e2e/gateways/support.ts';
import { localBroker } from '../support/broker.ts';
import { freePort, tempDir } from '../support/scratch.ts';
import { testSystem } from '../support/system.ts';
import { until } from '../support/wait.ts';

const cleanups: (() => unknown)[] = [];
test.after.each(async () => {
  for (const cleanUp of cleanups.splice(0).reverse()) await cleanUp();
});

function configFile(text: string): string {
  const path = join(tempDir(), 'nats.conf');
  writeFileSync(path, text);
  return path;
}

async function systemWith(config: string) {
  const broker = await localBroker(['--config', configFile(config)]);
  const system = await testSystem({ broker });
  cleanups.push(broker.kill, system.close);
  return system;
}

async function busOn({ broker }) {
  const bus = await new NatsBus({ name: 'test', env: { NATS_URL: broker.url } }).connect();
  cleanups.push(() => bus.close());
  return bus;
}

async function booksOn(system, env = {}) {
  await system.run(undefined, env);
  const id = await system.book();
  await until(async () => (await system.get(`/api/deliveries/${id}`)).droneId, 'the booking to get a drone');
}

test('under a small max_payload an answer of any size arrives, and what cannot be sent is named', async () => {
  const bus = await busOn(await systemWith('max_payload: 128KB'));
  serve(bus, { error() {} }, 'text', ({ bytes }) => 'é'.repeat(Number(Buffer.from(bytes))));
  for (const length of [65_535, 65_536, 400_000])
    assert.equal(await ask(bus, 'text', length, 10_000), 'é'.repeat(length));
  const large = 'x'.repeat(200_000);
  await assert.rejects(ask(bus, 'text', large, 10_000), { code: 'too_large', message: /max_payload is 131072/ });
  await assert.rejects(bus.publish([{ subject: 'toy.sent', body: large }]), /raise the broker's max_payload/);
  bus.notify('news', large);
  assert.equal(await ask(bus, 'text', 1, 10_000), 'é');
});

test('under a small max_payload a photo passes from a standby to the active gateway', async () => {
  const system = await systemWith('max_payload: 128KB');
  const [active, standby] = [await machine(system), await machine(system)];
  await active.run();
  await standby.run();
  const path = `/api/deliveries/${await standby.book({ confirmationRequired: 'Picture' })}/confirmations`;
  const confirmationBlob = `${'p'.repeat(300_000)}${'📷\u0001'.repeat(30_000)}`;
  assert.equal((await standby.http('POST', path, { confirmationType: 'Picture', confirmationBlob })).status, 202);
  assert.ok((await standby.get(path)).items[0].confirmationBlob === confirmationBlob);
});

test('under a small max_payload a list of 1,000 is whole', async () => {
  const system = await systemWith('max_payload: 128KB');
  await system.run(['gateway', 'delivery']);
  for (let round = 0; round < 20; round++) await Promise.all(Array.from({ length: 50 }, () => system.book()));
  const bus = await busOn(system);
  const listed = async () => (await ask(bus, 'rpc.delivery.list', { limit: 1000 }, 10_000)).length;
  await until(async () => (await listed()) === 1000, 'the delivery service to list them');
  const { items, unavailable } = await system.get('/api/deliveries?ownerId=acme&limit=1000');
  assert.deepEqual([items.length, unavailable], [1000, undefined]);
});

test("bookings work under the server's limits on consumers", async () => {
  await booksOn(await systemWith('jetstream { limits { max_request_batch: 250, max_ack_pending: 500 } }'));
});

test("pulls keep to a consumer's own limits, and a message larger than a pull still comes", async () => {
  const system = await systemWith('');
  const [bus, manager] = [await busOn(system), await (await system.nats()).jetstreamManager()];
  await manager.streams.add({ name: 'TOY', subjects: ['toy.>'] });
  const limits = { max_batch: 2, max_bytes: 1000, max_expires: 500e6 };
  await manager.consumers.add('TOY', { durable_name: 'reader', ack_policy: 'explicit', ...limits });
  const sizes = [1, 2, 3, 5000, 4];
  await bus.publish(sizes.map((size) => ({ subject: 'toy.sent', body: 'x'.repeat(size) })));
  const heard: unknown[] = [];
  const pull = bus.pull(
    { stream: 'TOY', name: 'reader', subjects: ['toy.>'] },
    {
      onDelivery: ({ bytes }) => heard.push(bytes.length),
      onEnd: () => pull.request(100),
      onTrouble: (reason) => heard.push(reason),
    },
  );
  cleanups.push(() => pull.close());
  pull.request(100);
  await until(() => heard.length >= sizes.length, 'every message');
  assert.deepEqual(heard, sizes);
});

test('--js-domain reaches JetStream behind a leaf node', async () => {
  const [hubPort, leafPort] = [await freePort(), await freePort()];
  const system = await systemWith(`jetstream { domain: hub }\nleafnodes { listen: "127.0.0.1:${hubPort}" }`);
  const config = `listen: "127.0.0.1:${leafPort}"\nleafnodes { remotes: [{ url: "nats://127.0.0.1:${hubPort}" }] }`;
  const leaf = spawn(await findBroker(), ['--config', configFile(config)], { stdio: 'ignore' });
  cleanups.push(() => leaf.kill('SIGKILL'));
  const env = { NATS_URL: `nats://127.0.0.1:${leafPort}`, QUADRILLE_JS_DOMAIN: 'hub' };
  await booksOn(system, env);
  const { broker, services } = JSON.parse((await system.cli(['status', '--json'], env)).stdout);
  assert.ok(broker.reachable && services.every(({ state }) => state === 'up'));
});

test.run();
