import { deepEqual, equal, match, ok, throws } from 'node:assert/strict';
import { Webhook } from 'standardwebhooks';
import { test } from 'uvu';
import { z } from 'zod';
import { hoursAhead, testFleet } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { CA, endpoint } from './endpoint.ts';
import { isProblem, sharedSystem } from './support.ts';

const env = { QUADRILLE_MAX_DELIVER: '2', NODE_EXTRA_CA_CERTS: CA };
const system = await sharedSystem({ fleet: testFleet({ drones: 10 }), env }, [
  'gateway',
  'package',
  'drone',
  'delivery',
]);
const { http, get, book, listed } = system;
const lenient = await system.run(['notifier'], { QUADRILLE_WEBHOOK_ALLOW: '127.0.0.1' });

const register = (ownerId, url, events?) => http('POST', '/api/webhooks', { ownerId, url, events });
const FIVE = ['scheduled', 'rescheduled', 'completed', 'cancelled', 'failed'].map((outcome) => `delivery.${outcome}`);

async function webhookOf(ownerId, answer?, events?) {
  const mock = await endpoint(answer);
  const { status, body } = await register(ownerId, mock.url, events);
  equal(status, 201);
  const verified = (count) =>
    until(() => mock.posts.length >= count, `${count} posts`).then(() =>
      mock.posts.map((post) => new Webhook(body.secret).verify(post.body, post.headers) as any),
    );
  return Object.assign(mock, { id: body.id, path: `/api/webhooks/${body.id}`, secret: body.secret, verified });
}

async function takeLetter() {
  const [letter] = await listed('/api/deadletters?service=notifier', 1);
  await http('DELETE', `/api/deadletters/${letter.id}`);
  return letter;
}

test("an owner's outcomes, and no other's, arrive signed", async () => {
  const [hook, neighbour] = [await webhookOf('north'), await webhookOf('south')];
  const id = await book({ ownerId: 'north', pickupTime: hoursAhead(1) });
  await hook.verified(1);
  await system.reschedule(id, { pickupTime: hoursAhead(2) });
  await hook.verified(2);
  await system.cancel(id);
  deepEqual(
    (await hook.verified(3)).map(({ type, data }) => [type, data.deliveryId]),
    ['scheduled', 'rescheduled', 'cancelled'].map((outcome) => [`delivery.${outcome}`, id]),
  );
  const [{ body, headers }] = hook.posts;
  throws(() => new Webhook(`whsec_${btoa('another secret')}`).verify(body, headers));

  await book({ ownerId: 'south', pickupLocation: 'Atlantis' });
  const [failed, ...others] = await neighbour.verified(1);
  deepEqual([failed.type, failed.data.failure.code, others], ['delivery.failed', 'unknown_place', []]);
  deepEqual((await get('/api/webhooks?ownerId=north')).items, [
    { id: hook.id, ownerId: 'north', url: hook.url, events: FIVE, enabled: true, pending: 0 },
  ]);
});

test('one that fails and then recovers gets the same message again, and its neighbour gets it once', async () => {
  const flaky = await webhookOf('flaky', (response, count) => response.writeHead(count === 1 ? 500 : 204).end());
  const steady = await webhookOf('flaky');
  await book({ ownerId: 'flaky' });
  const [first, second] = await flaky.verified(2);
  deepEqual(first, second);
  equal(flaky.posts[0].headers['webhook-id'], flaky.posts[1].headers['webhook-id']);
  deepEqual(await steady.verified(1), [first]);
  await listed('/api/deadletters', 0);
});

test('one that keeps failing makes a dead letter, which a replay delivers', async () => {
  const hook = await webhookOf('broken', (response) => response.writeHead(503).end());
  const id = await book({ ownerId: 'broken' });
  const [letter] = await listed('/api/deadletters', 1);
  deepEqual([letter.service, letter.key, letter.attempts], ['notifier', id, 2]);
  match(letter.reason, /503/);
  ok(!letter.payload.includes('whsec_'));
  hook.answer = (response) => response.end();
  await http('POST', `/api/deadletters/${letter.id}/replay`);
  await hook.verified(3);
  equal(new Set(hook.posts.map(({ headers }) => headers['webhook-id'])).size, 1);
});

test('one that does not answer delays nobody else', async () => {
  const waiting: any[] = [];
  const slow = await webhookOf('slow', (response) => waiting.push(response));
  const prompt = await webhookOf('prompt');
  await Promise.all(Array.from({ length: 100 }, () => book({ ownerId: 'slow' })));
  await listed('/api/deliveries?ownerId=slow&status=scheduled&limit=100', 100);
  await slow.verified(16);
  await book({ ownerId: 'prompt' });
  await prompt.verified(1);
  deepEqual([waiting.length, waiting.filter((response) => response.destroyed).length], [16, 0]);
  slow.answer = (response) => response.end();
  for (const response of waiting) response.end();
  await slow.verified(100);
});

test('a redirect is not followed', async () => {
  const elsewhere = await endpoint();
  await webhookOf('mover', (response) => response.writeHead(307, { location: elsewhere.url }).end());
  await book({ ownerId: 'mover' });
  match((await takeLetter()).reason, /307/);
  deepEqual(elsewhere.posts, []);
});

test('a removed webhook hears no more, and a bad one is refused', async () => {
  const [removed, kept] = [await webhookOf('tidy'), await webhookOf('tidy')];
  equal((await http('DELETE', `/api/webhooks/${removed.id}`)).status, 204);
  isProblem(await http('DELETE', `/api/webhooks/${removed.id}`), 404);
  await book({ ownerId: 'tidy' });
  await kept.verified(1);
  deepEqual(removed.posts, []);
  for (const url of ['hook', kept.url.replace('https', 'ftp'), kept.url.replace('//', '//:secret@')]) {
    isProblem(await register('tidy', url), 400, /^url: /);
  }
  isProblem(await register(undefined, kept.url), 400, /^ownerId: /);
  for (let count = 1; count < 10; count++) await register('tidy', kept.url);
  isProblem(await register('tidy', kept.url), 409, /10 webhooks/);
});

test('an owner chooses its events, and changes its mind', async () => {
  const hook = await webhookOf('picky', undefined, [' Delivery.Reschedule.Refused', 'delivery.reschedule.refused']);
  const id = await book({ ownerId: 'picky', pickupTime: hoursAhead(3) });
  await listed('/api/deliveries?ownerId=picky&status=scheduled', 1);
  await system.reschedule(id, { pickupLocation: 'Atlantis' });
  const [{ type, data }] = await hook.verified(1);
  deepEqual([type, data.deliveryId, data.failure.code], ['delivery.reschedule.refused', id, 'unknown_place']);

  const { body } = await http('PATCH', hook.path, { events: ['delivery.cancelled'], enabled: null });
  deepEqual([body.events, body.enabled], [['delivery.cancelled'], true]);
  await system.cancel(id);
  deepEqual((await hook.verified(2)).map(({ type }) => type).slice(1), ['delivery.cancelled']);
  for (const events of [['delivery.drone.assigned'], ['delivery.*'], [], [null], 'delivery.failed']) {
    isProblem(await register('picky', hook.url, events), 400, /^events: .*delivery.scheduled, .*delivery.delayed/);
    isProblem(await http('PATCH', hook.path, { events }), 400, /^events: /);
  }
});

test('410 disables a webhook, and enabling it sends what has waited', async () => {
  const hook = await webhookOf('gone', (response) => response.writeHead(410).end());
  const pending = (count) => until(async () => (await get(hook.path)).pending === count, `${count} to wait`);
  const ids = [await book({ ownerId: 'gone' })];
  await pending(1);
  ids.push(await book({ ownerId: 'gone' }));
  await pending(2);
  const { enabled, disabled } = await get(hook.path);
  deepEqual([enabled, disabled.code, hook.posts.length], [false, 'gone', 1]);

  hook.answer = (response) => response.end();
  equal((await http('PATCH', hook.path, { enabled: true })).body.disabled, undefined);
  deepEqual(
    (await hook.verified(3))
      .slice(1)
      .map(({ data }) => data.deliveryId)
      .sort(),
    ids.sort(),
  );
  await pending(0);
});

test('a 410 from a URL that has been changed meanwhile does not disable the new one', async () => {
  const moved = await endpoint();
  const hook = await webhookOf('moving', async (response) => {
    await http('PATCH', hook.path, { url: moved.url });
    response.writeHead(410).end();
  });
  await book({ ownerId: 'moving' });
  await until(async () => moved.posts.length > 0 || (await get(hook.path)).disabled, 'an outcome');
  equal((await get(hook.path)).enabled, true);
});

test('after a rotation both secrets verify, a repeat is safe, and an overlap of 0 ends the old ones', async () => {
  const hook = await webhookOf('careful');
  const rotate = async (body?, headers?) => (await http('POST', `${hook.path}/secret/rotate`, body, headers)).body;
  async function verifies(...secrets) {
    const count = hook.posts.length;
    await book({ ownerId: 'careful' });
    const { body, headers } = await until(() => hook.posts[count], 'a post');
    equal(headers['webhook-signature'].split(' ').length, secrets.length);
    for (const secret of secrets) new Webhook(secret).verify(body, headers);
  }
  const second = await rotate(undefined, { 'idempotency-key': 'once' });
  deepEqual([second.id, await rotate(undefined, { 'idempotency-key': 'once' })], [hook.id, second]);
  await verifies(hook.secret, second.secret);
  const third = await rotate();
  await verifies(hook.secret, second.secret, third.secret);
  deepEqual(await rotate(undefined, { 'idempotency-key': 'once' }), second);
  await verifies((await rotate({ overlapHours: 0 })).secret);
  isProblem(await http('POST', `${hook.path}/secret/rotate`, undefined, { 'idempotency-key': 'once' }), 409, /later/);
  ok(!JSON.stringify([await get(hook.path), await get('/api/webhooks')]).includes('whsec_'));
  isProblem(await http('POST', `${hook.path}/secret/rotate`, { overlapHours: 169 }), 400, /^overlapHours: /);
});

test('each endpoint that answers 500 has its own group of dead letters, which shows no credentials', async () => {
  const { url } = await endpoint((response) => response.writeHead(500).end());
  const expected = {};
  for (const ownerId of ['east', 'west']) {
    const { body } = await register(ownerId, `${url}/hush?token=hush`);
    expected[`Webhook ${body.id} of ${ownerId} at ${new URL(url).origin}`] = 2;
    await Promise.all([book({ ownerId }), book({ ownerId })]);
  }
  const letters = await listed('/api/deadletters', 4);
  const { items } = await get('/api/deadletters/groups');
  deepEqual(Object.fromEntries(items.map(({ cause, count }) => [cause, count])), expected);
  ok(!JSON.stringify(letters).includes('hush'));
  for (const { id } of letters) await http('DELETE', `/api/deadletters/${id}`);
});

test('the OpenAPI document describes each event that can be chosen', async () => {
  const { webhooks, paths } = await get('/openapi.json');
  const schemaOf = ({ post }) => post.requestBody.content['application/json'].schema;
  deepEqual(Object.keys(webhooks), schemaOf(paths['/api/webhooks']).properties.events.items.enum);
  const hook = await webhookOf('reader');
  await book({ ownerId: 'reader' });
  const [message] = await hook.verified(1);
  deepEqual(z.fromJSONSchema(schemaOf(webhooks[message.type])).parse(message), message);
  for (const { name } of webhooks[message.type].post.parameters) ok(hook.posts[0].headers[name], name);
});

test('unless the operator allows it, loopback is refused: when it is registered, and again when it is used', async () => {
  const earlier = await webhookOf('local');
  await lenient.stop();
  await system.run(['notifier']);
  for (const host of ['127.0.0.1', 'localhost', 'LOCALHOST.', '2130706433', '0x7f.1', '[::ffff:127.0.0.1]']) {
    isProblem(await register('local', earlier.url.replace('127.0.0.1', host)), 400, /--webhook-allow/);
  }
  await book({ ownerId: 'local' });
  match((await takeLetter()).reason, /--webhook-allow/);
  deepEqual(earlier.posts, []);
});

test.run();
