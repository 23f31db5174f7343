// The notifier posts to a real server on loopback, while the days pass on the test kit's clock.
import { deepEqual, equal, match, ok, rejects } from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Webhook } from 'standardwebhooks';
import { test } from 'uvu';
import { WebhookDue } from '../../../internal/drones/services/notifier/events.ts';
import { notifierService } from '../../../internal/drones/services/notifier/service.ts';
import { command, defineService, onAsync, RetryLater, z } from '../../../internal/runtime/index.ts';
import { simulate } from '../../../internal/testing/index.ts';
import { DeliveryCancelled, DeliveryErased } from '../../../streams/delivery/index.ts';
import { at, bookingOf, cancelled, DAY, HOUR, MINUTE } from './samples.ts';

const webhookAllow = ['127.0.0.1'];
const notifier = notifierService({ webhookAllow });
const hasty = notifierService({ webhookAllow, maxDeliver: 2, env: { QUADRILLE_MAX_DELIVER: '2' } });

async function start(service: any = notifier) {
  const simulation = await simulate([service]);
  const call = (name, input) => simulation.request<any>(`rpc.notifier.${name}`, input);
  let deliveries = 0;

  async function endpoint(status) {
    const mock = { status, url: '', posts: [] as any[], headers: {} };
    const server = createServer(async (request, response) => {
      const body = Buffer.concat(await request.toArray()).toString();
      const { headers } = request;
      mock.posts.push({ body, headers, id: headers['webhook-id'], time: simulation.now, status: mock.status });
      response.writeHead(mock.status, mock.headers).end();
    });
    await once(server.listen(0, '127.0.0.1').unref(), 'listening');
    test.after(() => server.closeAllConnections());
    mock.url = `http://127.0.0.1:${(server.address() as any).port}/hook`;
    return mock;
  }

  return {
    simulation,
    call,
    endpoint,
    async webhook(status, ownerId = 'acme') {
      const mock = await endpoint(status);
      const { id, secret } = await call('add', { ownerId, url: mock.url });
      return Object.assign(mock, { id, secret, get: () => call('get', { id }) });
    },
    async outcomes(count = 1, ownerId = 'acme') {
      for (let i = 0; i < count; i++) {
        simulation.publish(DeliveryCancelled, cancelled(bookingOf(`d-${deliveries++}`, { ownerId })));
      }
      await simulation.settle();
    },
    async replay(edited?) {
      await call('runtime.replayLetter', { id: simulation.deadLetters[0]!.id, edited });
      await simulation.settle();
      return simulation.deadLetters.map(({ reason }) => reason).join();
    },
  };
}

const idsOf = (posts) => new Set(posts.map(({ id }) => id));
const accepted = ({ posts }) => posts.filter(({ status }) => status === 200);
const signedBy = ({ id, body, headers }, ...secrets) =>
  equal(
    headers['webhook-signature'],
    secrets.map((it) => new Webhook(it).sign(id, new Date(headers['webhook-timestamp'] * 1000), body)).join(' '),
  );

test('a post is retried for three days with growing delays, also across a restart, and is then a dead letter', async () => {
  const { simulation, webhook, outcomes, replay } = await start();
  const hook = await webhook(500);
  await outcomes();
  await simulation.advance(DAY);
  await simulation.restart(notifier);
  await simulation.advance(2 * DAY - MINUTE);
  const { pending, failing } = await hook.get();
  deepEqual([pending, failing.message, simulation.deadLetters], [1, 'the webhook answered 500', []]);
  await simulation.advance(2 * MINUTE);

  const delays = hook.posts.slice(1).map(({ time }, i) => time - hook.posts[i].time);
  ok(delays[0]! < 2000 && delays.length < 40 && Math.max(...delays) < 7.3 * HOUR, `${delays}`);
  for (const [i, delay] of delays.slice(0, 12).entries()) ok(delays[i + 1]! > delay, `${delays}`);
  equal(Math.round((hook.posts.at(-1).time - hook.posts[0].time) / MINUTE), (3 * DAY) / MINUTE);
  const [letter, ...others] = simulation.deadLetters;
  deepEqual(
    [letter!.reason, letter!.cause, others, (await hook.get()).pending],
    [
      'still failing after three days: the webhook answered 500',
      `Webhook ${hook.id} of acme at ${new URL(hook.url).origin}`,
      [],
      0,
    ],
  );

  equal(await replay(), 'the webhook answered 500');
  hook.status = 200;
  equal(await replay(), '');
  deepEqual([accepted(hook).length, idsOf(hook.posts).size, (await hook.get()).failing], [1, 1, undefined]);
});

test('posts that failed together are retried apart, and not before Retry-After', async () => {
  const { simulation, webhook, outcomes } = await start();
  const [hook, busy] = [await webhook(500), await webhook(429)];
  busy.headers = { 'retry-after': '600' };
  await outcomes(8);
  const dues = simulation.db('notifier').all('SELECT DISTINCT due FROM posts WHERE webhook_id = ?', hook.id);
  ok(dues.length > 4);
  busy.status = 200;
  await simulation.advance(9 * MINUTE);
  equal(busy.posts.length, 8);
  await simulation.advance(2 * MINUTE);
  equal(accepted(busy).length, 8);
});

test("a dead endpoint's posts wait in the store, cost few requests, and all arrive once it is back", async () => {
  const { simulation, call, webhook, outcomes } = await start();
  const [dead, neighbour] = [await webhook(503), await webhook(200, 'other')];
  await outcomes(1200);
  await simulation.advance(HOUR);
  await outcomes(1, 'other');
  const { retrying, deadLetters, attention, gauges } = await call('runtime.status', {});
  deepEqual([retrying, deadLetters, attention, gauges[0].value, neighbour.posts.length], [0, 0, [], 1200, 1]);
  ok(dead.posts.length < 2 * 1200, `${dead.posts.length} requests`);

  dead.status = 200;
  await simulation.advance(2 * HOUR);
  deepEqual([accepted(dead).length, idsOf(dead.posts).size, (await dead.get()).pending], [1200, 1200, 0]);
});

test('an endpoint that has accepted nothing for five days is disabled, and one that has accepted something is not', async () => {
  const { simulation, webhook, outcomes } = await start();
  const [dead, choosy] = [await webhook(500), await webhook(500)];
  await outcomes();
  await simulation.advance(2.5 * DAY);
  await outcomes();
  choosy.status = 200;
  await outcomes();
  choosy.status = 500;
  await simulation.advance(2.9 * DAY);
  deepEqual([(await dead.get()).disabled.code, (await choosy.get()).enabled], ['failing', true]);
});

test('after a 410 nothing is posted; messages wait three days, and those that expire are counted', async () => {
  const { simulation, call, webhook, outcomes } = await start();
  const hook = await webhook(410);
  await outcomes();
  await outcomes(2);
  await simulation.advance(2 * DAY);
  await outcomes();
  await simulation.advance(2 * DAY);
  const { enabled, disabled, pending, missed } = await hook.get();
  deepEqual([enabled, disabled.code, pending, missed.count, hook.posts.length], [false, 'gone', 1, 3, 1]);
  ok(missed.from <= missed.to && missed.to < at(HOUR));

  hook.status = 200;
  await call('change', { id: hook.id, enabled: true });
  await simulation.advance(MINUTE);
  deepEqual(
    [accepted(hook).map(({ body }) => JSON.parse(body).data.deliveryId), simulation.deadLetters],
    [['d-3'], []],
  );
});

test("an erased delivery's waiting posts are dropped, and others are not", async () => {
  const { simulation, webhook, outcomes } = await start();
  const hook = await webhook(500);
  await outcomes(2);
  simulation.publish(DeliveryErased, { deliveryId: 'd-0' });
  await simulation.settle();
  equal((await hook.get()).pending, 1);
  hook.status = 200;
  await simulation.advance(HOUR);
  deepEqual(
    accepted(hook).map(({ body }) => JSON.parse(body).data.deliveryId),
    ['d-1'],
  );
});

test('the old secret signs until the overlap ends, retries included', async () => {
  const { simulation, call, webhook, outcomes } = await start();
  const hook = await webhook(500);
  await outcomes();
  const { secret } = await call('rotate', { id: hook.id });
  await simulation.advance(DAY - MINUTE);
  signedBy(hook.posts.at(-1), secret, hook.secret);
  await simulation.advance(DAY);
  signedBy(hook.posts.at(-1), secret);
  for (let i = 0; i < 10; i++) await call('rotate', { id: hook.id });
  await rejects(call('rotate', { id: hook.id }), { code: 'conflict' });
});

for (const steps of [
  ['add', 'remove'],
  ['remove', 'add'],
]) {
  const replace = async ({ call }, { id, url }) => {
    const inputs = { add: { ownerId: 'acme', url }, remove: { id } };
    const results = {} as any;
    for (const step of steps) results[step] = await call(step, inputs[step]);
    return results.add.secret;
  };

  test(`after ${steps.join(' and ')} of one URL, a waiting post goes to the new webhook`, async () => {
    const rig = await start();
    const hook = await rig.webhook(401);
    await rig.outcomes();
    await rig.simulation.advance(HOUR);
    hook.status = 200;
    const secret = await replace(rig, hook);
    await rig.simulation.advance(MINUTE);
    deepEqual([accepted(hook).length, idsOf(hook.posts).size], [1, 1]);
    signedBy(hook.posts.at(-1), secret);
  });

  test(`after ${steps.join(' and ')} of one URL, a replayed dead letter goes to the new webhook`, async () => {
    const rig = await start(hasty);
    const hook = await rig.webhook(401);
    await rig.outcomes();
    const secret = await replace(rig, hook);
    hook.status = 200;
    equal(await rig.replay(), '');
    deepEqual([hook.posts.length, idsOf(hook.posts).size], [3, 1]);
    signedBy(hook.posts.at(-1), secret);
  });
}

test("a dead letter that cannot be posted is kept with the reason, and never goes to another owner's webhook", async () => {
  const { simulation, call, webhook, outcomes, replay } = await start(hasty);
  const hook = await webhook(500);
  await outcomes();
  hook.status = 410;
  equal(await replay(), 'the webhook answered 410 Gone');
  equal(await replay(), 'the webhook is disabled: the webhook answered 410 Gone');
  await call('remove', { id: hook.id });
  const rival = await call('add', { ownerId: 'rival', url: hook.url });
  match(await replay(), /^the webhook was removed/);
  const { data } = JSON.parse(simulation.deadLetters[0]!.payload);
  await replay({ ...data, webhookId: rival.id });
  const { failedEdit } = await call('runtime.showLetter', { id: simulation.deadLetters[0]!.id });
  match(failedEdit.reason, /^its owner no longer has this webhook/);
  equal(hook.posts.length, 3);

  const other = await webhook(200);
  equal(await replay({ ...data, webhookId: other.id }), '');
  equal(other.posts.length, 1);
});

test('a webhook and a post in flight from 0.2 go on working', async () => {
  const [first] = notifier.migrations!;
  const { simulation, call, endpoint, outcomes } = await start(defineService({ name: 'other', handlers: [] }));
  const hook = await endpoint(200);
  const secret = `whsec_${btoa('from before')}`;
  const insert = `INSERT INTO webhooks VALUES ('old', 'acme', '${hook.url}', '${secret}')`;
  const handlers = [
    command('add', z.object({}), {}, (_, { db }) => db.run(insert).changes),
    onAsync(WebhookDue, {}, () => Promise.reject(new RetryLater('down', HOUR))),
  ];
  await simulation.restart(defineService({ name: 'notifier', migrations: [first!], handlers }));
  await call('add', {});
  const payload = { type: 'delivery.cancelled', timestamp: at(0), data: cancelled(bookingOf('1')) };
  simulation.publish(WebhookDue, { deliveryId: '1', webhookId: 'old', payload }, { id: 'in-flight' });
  await simulation.advance(MINUTE);

  await simulation.restart(notifier);
  await outcomes();
  deepEqual([hook.posts.length, hook.posts[0].id, JSON.parse(hook.posts[0].body)], [2, 'in-flight', payload]);
  for (const post of hook.posts) signedBy(post, secret);
});

test('a refused address shows as failing, and is disabled in the end, so that its dead letters stop', async () => {
  const { simulation, webhook, outcomes } = await start();
  const hook = await webhook(200);
  await simulation.restart(notifierService({ webhookAllow: [] }));
  await outcomes();
  match((await hook.get()).failing?.message ?? '', /private or local address/);
  match(simulation.deadLetters[0]!.reason, /private or local address/);
  for (let i = 0; i < 11; i++) {
    await simulation.advance(DAY / 2);
    await outcomes();
  }
  deepEqual([(await hook.get()).disabled?.code, simulation.deadLetters.length, hook.posts], ['failing', 10, []]);
});

test('a message that starts a chain of events is no replay, and is retried like any other', async () => {
  const { simulation, webhook } = await start();
  const hook = await webhook(500);
  const payload = { type: 'delivery.cancelled', timestamp: at(0), data: cancelled(bookingOf('1')) };
  simulation.publish(WebhookDue, { deliveryId: '1', webhookId: hook.id, payload });
  await simulation.settle();
  deepEqual([(await hook.get()).pending, simulation.deadLetters], [1, []]);
});

test.run();
