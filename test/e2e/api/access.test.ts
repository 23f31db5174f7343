import { deepEqual, equal, match, ok, throws } from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { get as rawGet } from 'node:http';
import { join } from 'node:path';
import { Validator } from '@seriousme/openapi-schema-validator';
import { test } from 'uvu';
import { Access } from '../../../internal/platform/http/access.ts';
import { maySee, scopeOf } from '../../../internal/platform/index.ts';
import { KeyCache } from '../../../internal/platform/keys/key-cache.ts';
import { newKey, withKeys } from '../../../internal/platform/keys/keys.ts';
import { tempDir } from '../../support/scratch.ts';
import { hoursAhead, request } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { BOOK, explains, follow, isProblem, sharedSystem } from './support.ts';

// The tests follow one another: the first run without keys, and the last after all are revoked.
const system = await sharedSystem({ env: { QUADRILLE_WEBHOOK_ALLOW: '127.0.0.1' } });
const { http, get, cli } = system;

const keys = { operator: '', acme: '', rival: '' };
const as = (who) => ({ authorization: `Bearer ${keys[who]}` });
const answers = (status, headers = {}) =>
  until(async () => (await http('GET', '/api/deliveries', undefined, headers)).status === status, `a ${status}`);

/** No test reads what it is sent, so it points back at the gateway. */
const HOOK = { url: `${system.url}/nowhere` };
const PUBLIC = ['/healthz', '/readyz', '/openapi.json', '/asyncapi.json', '/'];
const TRACK = '/track/{token}';
const OWNERS = /^\/api\/(quotes|deliveryrequests|deliveries|packages|webhooks)\b/;

const document = await get('/openapi.json');
const routes = Object.entries<any>(document.paths).flatMap(([path, operations]) =>
  Object.entries<any>(operations).map(([method, operation]) => ({ method: method.toUpperCase(), path, operation })),
);

test('the OpenAPI document is valid, has the routes of the contract, and says what a request needs', async () => {
  deepEqual(await new Validator().validate(document), { valid: true });
  const documented = routes.map(({ method, path }) => `${method} ${path}`);
  const expected = [
    ...['POST /api/deliveryrequests', 'PATCH /api/deliveryrequests/{id}', 'DELETE /api/deliveryrequests/{id}'],
    ...['GET /api/deliveries', 'GET /api/deliveries/{id}', 'GET /api/deliveries/{id}/events', 'GET /api/packages/{id}'],
    ...['POST /api/deliveries/{id}/confirmations', 'GET /api/drones', 'GET /api/drones/{id}', 'GET /api/deadletters'],
    'DELETE /api/deliveries/{id}',
    ...['POST /api/deadletters/{id}/replay', 'DELETE /api/deadletters/{id}', 'GET /healthz', 'GET /readyz'],
  ];
  for (const route of expected) ok(documented.includes(route), route);
  equal(new Set(routes.map(({ operation }) => operation.operationId)).size, routes.length);
  const { required, properties } = document.paths[BOOK].post.requestBody.content['application/json'].schema;
  deepEqual(required, ['pickupLocation', 'dropOffLocation', 'packageInfo']);
  deepEqual(properties.packageInfo.required, ['packageId', 'size', 'weight']);
});

test('every API route refuses a parameter or a field that it does not know, and does nothing', async () => {
  for (const { method, path, operation } of routes.filter(({ path }) => path.startsWith('/api/'))) {
    const url = path.replace('{id}', 'x');
    const unknown = operation.parameters?.some(({ name }) => name === 'dryRun') ? 'preview' : 'dryRun';
    const answer = await http(method, `${url}?${unknown}=true`, path === BOOK ? request() : undefined);
    isProblem(answer, 400, new RegExp(`^${unknown}: is not`));
    if (method !== 'GET' && !operation.requestBody)
      isProblem(await http(method, url, { dryRun: true }), 400, /^dryRun/);
  }
  deepEqual((await get('/api/deliveries')).items, []);
  for (const path of PUBLIC) equal((await http('GET', `${path}?from=mail`)).status, 200, path);
});

test('without keys, what a foreign web page could cause is refused', async () => {
  for (const origin of ['https://shop.example', 'http://127.0.0.1:1', 'null']) {
    isProblem(await http('POST', BOOK, request(), { origin, 'content-type': 'text/plain' }), 403, /other web pages/);
  }
  await answers(403, { 'sec-fetch-site': 'cross-site' });
  await answers(200, { origin: system.url });
  for (const [host, status] of Object.entries({ 'shop.example': 403, 'localhost.example': 403, 'localhost:80': 200 })) {
    const [response] = await once(rawGet(`${system.url}/api/deliveries`, { headers: { host } }), 'response');
    equal(response.resume().statusCode, status, host);
  }
  deepEqual((await get('/api/deliveries')).items, []);
});

test('without keys, the gateway does not start on another address', async () => {
  const result = await cli(['run', 'gateway', '--host', '0.0.0.0', '--data', tempDir(), '--cell', 'open']);
  explains(result, /only on loopback.*keys add/);
});

test('a key is printed alone, stored hashed, and required at once', async () => {
  for (const who of Object.keys(keys)) {
    const { stdout } = await cli(['keys', 'add', ...(who === 'operator' ? ['--operator'] : ['--owner', who])]);
    match(stdout, /^\S{40,}\n$/);
    keys[who] = stdout.trim();
  }
  await answers(401);
  await answers(200, { ...as('rival'), origin: 'https://shop.example' });
  const { stdout: listed } = await cli(['keys', 'list', '--json']);
  deepEqual(
    JSON.parse(listed).items.map(({ ownerId }) => ownerId),
    [null, 'acme', 'rival'],
  );
  const stored = readdirSync(system.data).filter((name) => name.startsWith('keys'));
  const everything = listed + stored.map((name) => readFileSync(join(system.data, name), 'latin1')).join();
  ok(stored.length > 0 && Object.values(keys).every((key) => !everything.includes(key.slice(-20))));
  explains(await cli(['keys', 'add']), /--owner ID or --operator/);
});

test("an owner's key books in its own name only", async () => {
  const { body } = await http('POST', BOOK, request({ ownerId: null, pickupLocation: 'Atlantis' }), as('rival'));
  equal(body.ownerId, 'rival');
  for (const path of [BOOK, '/api/quotes'])
    isProblem(await http('POST', path, request(), as('rival')), 403, /another owner/);
  isProblem(await http('POST', '/api/webhooks', { ...HOOK, ownerId: 'acme' }, as('rival')), 403, /another owner/);
  isProblem(await http('POST', BOOK, request({ ownerId: undefined }), as('operator')), 400, /ownerId: is required/);
});

test("every route in the document turns away no key, a wrong key and another owner's key", async () => {
  const wanted = { pickupTime: hoursAhead(1), confirmationRequired: 'Voice' };
  const delivery = await system.book(wanted, { ...as('acme'), prefer: 'wait=20' });
  const before = await get(`/api/deliveries/${delivery}`, as('acme'));
  const hook = (await http('POST', '/api/webhooks', HOOK, as('acme'))).body.id;
  const hookBefore = await get(`/api/webhooks/${hook}`, as('acme'));
  const ids = { deliveries: delivery, deliveryrequests: delivery, packages: 'p-1', webhooks: hook };
  const bodies = {
    [`PATCH ${BOOK}/{id}`]: { pickupTime: null },
    'PATCH /api/webhooks/{id}': { enabled: false },
    'POST /api/deliveries/{id}/confirmations': { confirmationType: 'Voice', confirmationBlob: 'yes' },
  };

  for (const { method, path, operation } of routes) {
    const name = `${method} ${path}`;
    const url = path.replace('{id}', ids[path.split('/')[2]] ?? delivery);
    const statusWith = async (headers, query = '') => (await http(method, url + query, bodies[name], headers)).status;
    equal(operation.security.length === 0, PUBLIC.includes(path) || path === TRACK, name);
    if (path === TRACK) {
      const shown = await get(new URL(before.trackingUrl).pathname, { accept: 'application/json' });
      deepEqual(shown, { status: 'scheduled', deliveryETA: before.deliveryETA });
      equal((await http(method, `/track/${delivery}`, undefined, as('operator'))).status, 404);
      continue;
    }
    if (PUBLIC.includes(path)) {
      equal(await statusWith({}), 200, name);
      continue;
    }
    for (const headers of [{}, { authorization: `Bearer ${keys.acme.slice(0, -1)}` }, { authorization: keys.acme }]) {
      equal(await statusWith(headers), 401, name);
    }
    if (!OWNERS.test(path) || /operator's key/.test(operation.description.replace("owner's or an operator's", ''))) {
      equal(await statusWith(as('rival')), 403, name);
    } else if (path.includes('{id}')) {
      equal(await statusWith(as('rival')), 404, name);
      const takesOwner = operation.parameters.some((parameter) => parameter.name === 'ownerId');
      equal(await statusWith(as('rival'), '?ownerId=acme'), takesOwner ? 404 : 400, name);
      if (method === 'GET') equal(await statusWith(as('acme')), 200, name);
    } else if (method === 'GET') {
      ok(JSON.stringify(await get(url, as('acme'))).includes('acme'), name);
      for (const query of ['', '?ownerId=acme'])
        ok(!JSON.stringify(await get(url + query, as('rival'))).includes('acme'), name);
    }
  }
  const walked = routes.map(({ method, path }) => `${method} ${path}`);
  for (const name of ['POST /api/closures', 'PUT /api/fleet', 'POST /api/deliveries/{id}/resolution']) {
    ok(walked.includes(name), name);
  }
  for (const accept of ['application/json', 'text/csv']) {
    for (const query of [
      '',
      'ownerId=acme',
      'packageId=p-1',
      'packageId=p-1&status=scheduled',
      `from=${before.createdAt}`,
    ]) {
      const sees = async (who) =>
        JSON.stringify(await get(`/api/deliveries?${query}`, { ...as(who), accept })).includes(delivery);
      deepEqual([await sees('acme'), await sees('rival')], [true, false], `${query} as ${accept}`);
    }
  }
  const stream = { ...as('rival'), accept: 'text/event-stream' };
  isProblem(await http('GET', `/api/deliveries/${delivery}/events`, undefined, stream), 404);
  deepEqual(await get(`/api/deliveries/${delivery}`, as('operator')), before);
  deepEqual(await get(`/api/webhooks/${hook}`, as('acme')), hookBefore);
  equal((await http('DELETE', `/api/webhooks/${hook}`, undefined, as('acme'))).status, 204);
});

test("a delivery that has ended is erased with its owner's key, and with no other owner's", async () => {
  const id = await system.book({ pickupLocation: 'Atlantis' }, { ...as('acme'), prefer: 'wait=20' });
  const statusAs = async (who, method) => (await http(method, `/api/deliveries/${id}`, undefined, as(who))).status;
  deepEqual([await statusAs('rival', 'DELETE'), await statusAs('acme', 'GET')], [404, 200]);
  deepEqual([await statusAs('acme', 'DELETE'), await statusAs('operator', 'GET')], [204, 404]);
});

test('past its rate limit a key gets 429, and other keys do not', async () => {
  await system.running.stop();
  await system.run(['gateway'], { QUADRILLE_RATE_LIMIT: '3' });
  const limited = await until(async () => {
    const answer = await http('GET', '/api/deliveries', undefined, as('rival'));
    return answer.status !== 200 && answer;
  }, 'the limit');
  isProblem(limited, 429, /3 requests a second/);
  equal(limited.headers.get('retry-after'), '1');
  equal((await http('GET', '/api/deliveries', undefined, as('acme'))).status, 200);
  await answers(200, as('rival'));
});

test('a revoked key ends, with its open streams, and keys stay required when none is left', async () => {
  const stream = await follow(system.url, await system.book({}, as('acme')), as('acme'));
  equal(stream.response.status, 200);
  for (const key of [keys.acme, keys.rival.slice(0, 12), keys.operator])
    equal((await cli(['keys', 'revoke', key])).code, 0);
  await stream.ended;
  for (const who of Object.keys(keys)) await answers(401, as(who));
  isProblem(await http('GET', '/api/deliveries'), 401);
  explains(await cli(['keys', 'revoke', 'qk_unknown']), /no such key/);
});

const accessTo = (data) => new Access(new KeyCache(data, { error() {} } as any), 100);

test('the caller of a route that needs no key may see nothing', () => {
  const data = tempDir();
  withKeys(data, (store) => store.merge({ required: true, keys: [newKey(null).stored], revoked: [] }));
  const caller = accessTo(data).admit({}, 'anyone');
  deepEqual([maySee(caller, 'acme'), scopeOf(caller), scopeOf(caller, 'acme')], [false, null, null]);
});

test('a new key, and a revocation, count within a second', () => {
  const data = tempDir();
  const access = accessTo(data);
  const realNow = Date.now;
  let now = realNow();
  const aSecondLater = (headers) => {
    now += 999;
    return access.admit({ host: 'localhost', ...headers }, 'owner');
  };
  Date.now = () => now;
  try {
    deepEqual(aSecondLater({}), { kind: 'operator' });
    const { key, stored } = newKey('acme');
    withKeys(data, (store) => store.merge({ required: true, keys: [stored], revoked: [] }));
    throws(() => aSecondLater({}), { statusCode: 401 });
    deepEqual(aSecondLater({ authorization: `Bearer ${key}` }), { kind: 'owner', ownerId: 'acme' });
    withKeys(data, (store) => store.merge({ required: true, keys: [], revoked: [[stored.id, stored.created]] }));
    throws(() => aSecondLater({ authorization: `Bearer ${key}` }), { statusCode: 401 });
  } finally {
    Date.now = realNow;
  }
});

test.run();
