import { deepEqual, equal, notEqual, ok, rejects, throws } from 'node:assert/strict';
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { Readable } from 'node:stream';
import { mock } from 'node:test';
import fc from 'fast-check';
import fastify from 'fastify';
import { test } from 'uvu';
import { command, defineApp, defineEvent, defineService, on, query, z } from '../../../internal/index.ts';
import { route, toFastifyRoute } from '../../../internal/platform/http/route.ts';
import { simulate, testService } from '../../../internal/testing/index.ts';
import { until } from '../../support/wait.ts';

const input = z.object({
  id: z.number().optional(),
  on: z.boolean().optional(),
  name: z.string().optional(),
  tags: z.array(z.string()).optional(),
  sizes: z.array(z.int()).optional(),
  limit: z.union([z.number(), z.literal('all')]).nullish(),
  near: z.object({ x: z.number() }).optional(),
});
const echo = query('echo', input, (given) => given);
const add = command('add', input.extend({ nonce: z.number().default(Math.random) }), {}, (_, { newId }) => newId());
const Seen = defineEvent({
  type: 'a.seen',
  summary: '',
  data: z.object({ n: z.string().transform(Number) }),
  external: true,
});
const Inner = defineEvent({ type: 'a.inner', summary: '', data: input });
const service = defineService({
  name: 'a',
  migrations: ['CREATE TABLE seen (n, caller)'],
  handlers: [
    echo,
    add,
    on(Seen, {}, ({ n }, { db, caller }) => db.run('INSERT INTO seen VALUES (?, ?)', n, caller.kind)),
  ],
});
const app = (routes, more = {}) => defineApp({ name: 'app', services: [service], routes, ...more });
const ROUTES = { 'GET /echo': echo, 'POST /echo/{id}': echo, 'POST /seen/{n}': Seen };
const caller = { kind: 'operator' } as const;
const simulation = await simulate(app(ROUTES));

test('a mistake in the table is named when the application is defined', () => {
  const twin = defineService({ name: 'b', handlers: [add] });
  for (const [routes, message, more] of [
    [{ '/a': add }, /must be a method and a path/],
    [{ 'POST /a/:id': add }, /each parameter in braces/],
    [{ 'POST /a': undefined }, /must name a command, a query or an external event/],
    [{ 'POST /a': { ...add } }, /not among the handlers of any/],
    [{ 'POST /a': add }, /both a and b/, { services: [service, twin] }],
    [{ 'POST /a': Inner }, /a.inner, which is not marked as "external"/],
    [{ 'GET /a': add }, /changes state/],
    [{ 'GET /a': Seen }, /changes state/],
    [{ 'GET /a/{key}': echo }, /\{key\}, which is not a field of echo. It has: id, on/],
    [{ 'GET /metrics/': echo }, /clashes with Quadrille's own GET \/metrics/],
    [{ 'GET /api/trace/{id}': echo }, /clashes/],
    [{ 'GET /a/{id}': echo, 'get /a/{name}': echo }, /take the same requests/],
    [{ 'GET /a': { target: echo, audience: 'operators' } }, /unknown audience/],
    [{ 'GET /a': { target: echo, audiance: 'operator' } }, /unknown field "audiance"/],
  ] as const) {
    throws(() => app(routes, more), message);
  }
});

test('text reaches each field as its type', async () => {
  for (const [search, body] of [
    ['id=-1.5e1&on=FALSE&name=007', { id: -15, on: false, name: '007' }],
    ['tags=a,b&sizes=1,2&sizes=3', { tags: ['a,b'], sizes: [1, 2, 3] }],
    ['id=&name=&limit=all', { name: '', limit: 'all' }],
    ['limit=null&id=1&id=1.0&near={"x":1}', { limit: null, id: 1, near: { x: 1 } }],
  ] as const) {
    deepEqual(await simulation.http(`GET /echo?${search}`, { caller }), { status: 200, body });
  }
});

test('a name with two values, an unknown one and a wrong type are refused, and named', async () => {
  for (const [request, body, field] of [
    ['GET /echo?id=1&id=2', undefined, 'id'],
    ['POST /echo/1?id=2', undefined, 'id'],
    ['POST /echo/1', { id: 2 }, 'id'],
    ['POST /echo/1', [], undefined],
    ['GET /echo?dryRun=true', undefined, 'dryRun'],
    ['GET /echo?__proto__=1', undefined, '__proto__'],
    ['POST /echo/1', { nmae: 'a' }, 'nmae'],
    ['POST /echo/1', { near: { x: 1, y: 2 } }, 'near.y'],
    ['POST /echo/1', JSON.parse('{"__proto__": {"on": true}}'), '__proto__'],
    ['POST /seen/1', { constructor: 1 }, 'constructor'],
    ['GET /echo?id=0x10', undefined, 'id'],
    ['GET /echo?on=maybe', undefined, 'on'],
  ] as const) {
    const answer: any = await simulation.http(request, { body, caller });
    deepEqual([answer.status, answer.body.field], [400, field], request);
  }
});

test('a schema that takes other fields gets them, and a union takes those of its option', async () => {
  const option = (kind, shape) => z.object({ kind: z.literal(kind), ...shape });
  const schema = z.looseObject({
    renamed: z.preprocess((it: any) => it && { to: it.from }, z.object({ to: z.number() }).optional()),
    lines: z.array(z.discriminatedUnion('kind', [option('a', { a: z.any() }), option('b', {})])).optional(),
  });
  const loose = query('loose', schema, () => true);
  const services = [defineService({ name: 'b', handlers: [loose] })];
  const running = await simulate(app({ 'POST /loose': loose }, { services }));
  const refused = async (body) => ((await running.http('POST /loose?x=1', { body, caller })).body as any).field;
  equal(await refused({ other: { any: 1 }, renamed: { from: 1 }, lines: [{ kind: 'a', a: { b: 1 } }] }), undefined);
  equal(await refused({ lines: [{ kind: 'b', a: 1 }] }), 'lines.0.a');
});

test('a value means the same in the path, the query string and the body', async () => {
  const values = fc.record({ id: fc.integer(), on: fc.boolean(), name: fc.string({ unit: 'grapheme' }) });
  const agrees = fc.asyncProperty(values, async ({ ...body }) => {
    const search = new URLSearchParams(body as never);
    deepEqual(await simulation.http(`POST /echo/${body.id}?${search}`, { body, caller }), { status: 200, body });
  });
  await fc.assert(agrees, { seed: 1, numRuns: 50 });
});

test('events are stored by a service of the gateway, however the application is put together', async () => {
  const lazy = { services: [{ name: 'a', load: () => service }] };
  for (const defined of [
    defineApp(app(ROUTES)),
    app(ROUTES, lazy),
    defineApp(app(ROUTES, { gateway: { service: 'a' } })),
  ]) {
    const running = await simulate(defined);
    equal((await running.http('POST /seen/7', { caller })).status, 202);
    equal((await running.http('GET /echo', { caller })).status, 200);
    running.publish(Seen, { n: '8' } as never, { caller: { kind: 'owner', ownerId: 'x' } });
    await running.settle();
    deepEqual(running.db('a').all('SELECT * FROM seen ORDER BY n'), [
      { n: 7, caller: 'operator' },
      { n: 8, caller: 'owner' },
    ]);
  }
  await rejects(simulate(app({ 'POST /a': { ...add } }, lazy)), /not among the handlers of any/);
});

test('a key holds despite a random default and the order of fields, and is forgotten after a week', async () => {
  const a = await testService(service);
  const call = (given) => a.call(add, given, { caller, idempotencyKey: 'k' });
  const first = await call({ id: 1, on: true });
  await a.whenTimePasses(6.9 * 86_400_000);
  equal(await call({ on: true, id: 1 }), first);
  await rejects(call({ id: 2 }), { code: 'key_reused' });
  await a.whenTimePasses(0.2 * 86_400_000);
  notEqual(await call({ id: 2 }), first);
});

test('a route that sends a stream and returns nothing is answered in full', async () => {
  const send = ({ reply }) => void reply.send(Readable.from(['one', 'two']));
  for (const handle of [send, async (exchange) => send(exchange)]) {
    const declared = route({ method: 'GET', path: '/file', summary: '', audience: 'anyone', handle });
    const server = fastify().route(toFastifyRoute(declared, { admit: () => caller } as never));
    equal((await server.inject('/file')).body, 'onetwo');
  }
});

test('stalled uploads give way to one that waits, and those that keep pace or await their answer do not', async () => {
  const LENGTH = 600_000;
  const arrived: IncomingMessage[] = [];
  const answering = new EventTarget();
  const handle = ({ header }) => (header('owner') === 'patient' ? once(answering, 'go').then(() => 'done') : 'done');
  const declared = route({ method: 'POST', path: '/', summary: '', audience: 'anyone', bodyLimit: LENGTH, handle });
  const access = { admit: ({ owner }) => ({ kind: 'owner', ownerId: owner }) };
  const server = fastify({ forceCloseConnections: true }).route(toFastifyRoute(declared, access as never));
  server.removeAllContentTypeParsers();
  server.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, _body, done) => done(null, undefined));
  const url = await server.listen({ host: '127.0.0.1', port: 0 });
  server.server.on('request', (incoming) => arrived.push(incoming));

  async function upload(owner: string) {
    const headers = { owner, 'content-length': LENGTH, 'content-type': 'image/png' };
    const sending = request(url, { method: 'POST', agent: false, headers });
    const state = { status: 0, sent: 0 };
    sending.on('response', (response) => (state.status = response.resume().statusCode ?? 0)).on('error', () => {});
    const index = arrived.length;
    sending.flushHeaders();
    const { socket } = await until(() => arrived[index], 'the headers');
    const before = socket.bytesRead;
    async function send(bytes = LENGTH - state.sent) {
      sending.write(Buffer.alloc(bytes));
      state.sent += bytes;
      await until(() => socket.bytesRead === before + state.sent, 'the bytes to be read');
    }
    return { state, send };
  }

  const timers = new Set<() => void>();
  mock.method(globalThis, 'setInterval', (act) => timers.add(act) && act);
  mock.method(globalThis, 'clearInterval', (act) => timers.delete(act));
  try {
    const uploads: Awaited<ReturnType<typeof upload>>[] = [];
    for (const owner of ['steady', 'patient', ...'aaabbb']) uploads.push(await upload(owner));
    const [steady, patient, trickling, ...silent] = uploads;
    async function passSecond() {
      await Promise.all([steady.send(10_000), trickling.send(100)]);
      for (const act of timers) act();
    }
    await patient.send();
    // Nobody waits yet, so a pause costs nothing.
    for (let second = 0; second < 7; second++) await passSecond();
    ok(uploads.every(({ state }) => state.status === 0));

    const newcomer = await upload('newcomer');
    await passSecond();
    await until(() => [trickling, ...silent].every(({ state }) => state.status === 408), 'the stalled uploads to end');
    await Promise.all([newcomer.send(), steady.send()]);
    answering.dispatchEvent(new Event('go'));
    await until(() => [newcomer, steady, patient].every(({ state }) => state.status === 200), 'the others to succeed');
    await until(() => timers.size === 0, 'every turn to end');
  } finally {
    mock.restoreAll();
    await server.close();
  }
});

test.run();
