// What a handler hands to the runtime comes back the same, or is refused at that call.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { test } from 'uvu';
import {
  command,
  defineEvent,
  defineJoin,
  defineService,
  defineTimer,
  on,
  onAsync,
  onDeadline,
  onStart,
  onTimer,
  query,
  z,
} from '../../../internal/runtime/index.ts';
import { simulate, testService } from '../../../internal/testing/index.ts';

const eventOf = (name: string, data = z.object({}) as z.ZodType) =>
  defineEvent({ type: `shop.${name}`, summary: '', data });
const Go = eventOf('go');
const Tick = defineTimer('tick');
const noop = () => {};

/** Each runs `act` in another kind of handler. */
const KINDS = {
  on: (emits, act) => [on(Go, { emits }, (_, context) => act(context))],
  onAsync: (emits, act) => [onAsync(Go, { emits }, async (_, context) => act(context))],
  onTimer: (emits, act) => [
    on(Go, { sets: [Tick] }, (_, { setTimer, now }) => setTimer(Tick, 'a', now)),
    onTimer(Tick, { emits }, (_, context) => act(context)),
  ],
};

/** Emits the value, and gives what a reader got, or why the emitter failed. */
async function send(schema, value, kind = 'on') {
  const Sent = eventOf('sent', schema);
  const got: unknown[] = [];
  const system = await simulate([
    defineService({ name: 'writer', handlers: KINDS[kind]([Sent], ({ emit }) => emit(Sent, value)) }),
    defineService({ name: 'reader', handlers: [on(Sent, {}, (data) => void got.push(data))] }),
  ]);
  system.publish(Go, {});
  await system.settle();
  const letters = system.deadLetters.map(({ service, reason }) => `${service}: ${reason}`);
  return { got, letters, system, Sent };
}

const day = new Date('2030-05-06T07:08:09.010Z');
const cents = z.codec(z.number(), z.number(), { decode: (euros) => euros * 100, encode: (value) => value / 100 });

for (const kind of Object.keys(KINDS)) {
  test(`${kind}: data that breaks its schema is refused at emit, and nothing is published`, async () => {
    const { letters, system } = await send(z.object({ cents: z.int() }), { cents: 19.99 * 100 }, kind);
    assert.match(letters.join(), /^writer: shop.sent does not fit its schema: cents/);
    assert.deepEqual(system.events, []);
  });

  test(`${kind}: a Date arrives as a Date, in the test kit's record too`, async () => {
    const schema = z.object({ at: z.date(), all: z.array(z.date().nullable()), or: z.union([z.int(), z.date()]) });
    const value = { at: day, all: [null, day], or: day };
    const { got, system, Sent } = await send(schema, value, kind);
    assert.deepEqual([got, system.emitted(Sent)], [[value], [value]]);
  });
}

test('a field that the schema does not name never leaves, at any depth', async () => {
  const seen: unknown[] = [];
  const Strict = eventOf('sent', z.object({ cents: z.int(), by: z.object({ name: z.string() }) }));
  const emitting = ({ emit }) => emit(Strict, { cents: 5, card: '4242', by: { name: 'a', pin: 1 } });
  const system = await simulate([
    defineService({ name: 'writer', handlers: KINDS.on([Strict], emitting) }),
    defineService({ name: 'spy', handlers: [on(eventOf('sent', z.unknown()), {}, (data) => void seen.push(data))] }),
  ]);
  system.publish(Go, {});
  await system.settle();
  assert.deepEqual(seen, [{ cents: 5, by: { name: 'a' } }]);
});

test('what onAsync has emitted is fixed at that call', async () => {
  const Sent = eventOf('sent', z.object({ n: z.number() }));
  const twice = ({ emit }) => {
    const data = { n: 1 };
    emit(Sent, data);
    data.n = 2;
    emit(Sent, data);
  };
  const service = await testService(defineService({ name: 'writer', handlers: KINDS.onAsync([Sent], twice) }));
  await service.when(Go, {});
  service.thenEmitted([Sent, { n: 1 }], [Sent, { n: 2 }]);
});

for (const [what, schema, value, expected = value] of [
  ['a codec', cents, 500],
  ['a coerced date', z.coerce.date(), day],
  ['text that is parsed to a date', z.string().transform((text) => new Date(text)), day],
  ['text that is trimmed', z.string().trim(), ' a ', 'a'],
  ['a default', z.number().default(3), undefined, 3],
  ['an omitted value with a fallback', z.number().catch(3), undefined, 3],
  ['a date with a fallback', z.date().catch(new Date(0)), day],
  ['a date in the fuller option of a union', z.union([z.object({ day: z.date() }), z.object({})]), { day }],
  ['a date in an open intersection', z.object({ day: z.date() }).and(z.looseObject({})), { day, more: 1 }],
  ['an object piped from anything', z.unknown().pipe(z.object({ a: z.int() })), { a: 1, b: 2 }, { a: 1 }],
  ['text that could be a date', z.union([z.date(), z.string()]), day.toISOString()],
  ['a tuple without its default', z.tuple([z.int(), z.int().default(3)]), [1], [1, 3]],
  ['a tuple without a default that it would refuse', z.tuple([z.int(), z.email().default('')]), [1], [1, '']],
  ['a tuple without its optional item', z.tuple([z.date(), z.int().optional()]), [day]],
] as [string, z.ZodType, unknown, unknown?][]) {
  test(`${what} comes back as it was meant`, async () => {
    const { got, letters } = await send(z.object({ value: schema }), { value });
    assert.deepEqual([letters, got], [[], [{ value: expected }]]);
  });
}

for (const [what, schema, value] of [
  ['a transform that would be applied again', z.number().transform((x) => x * 100), 500],
  ['a BigInt', z.bigint(), 1n],
  ['a Map', z.map(z.string(), z.int()), new Map([['a', 1]])],
  ['a Date where anything may be', z.unknown(), { at: day }],
  ['a Date where text fits too', z.union([z.string(), z.date()]), day],
  ['a Date that an object would empty', z.union([z.object({}), z.date()]), day],
  ['a list that a fallback would replace', z.union([z.object({}).catch({}), z.array(z.int())]), []],
  ['NaN', z.any(), Number.NaN],
  ['a gap in a list', z.array(z.int().optional()), [undefined]],
  ['bytes', z.instanceof(Uint8Array), new Uint8Array(1)],
  ['what is nested too deeply to be read', z.unknown(), JSON.parse('['.repeat(31) + ']'.repeat(31))],
] as [string, z.ZodType, unknown][]) {
  test(`${what} is refused at emit`, async () => {
    const { got, letters } = await send(z.object({ value: schema }), { value });
    assert.deepEqual(got, []);
    assert.match(letters.join(), /^writer: shop.sent .*value/);
  });
}

const big = z.codec(z.string(), z.bigint(), { decode: BigInt, encode: String });

for (const [what, schema, given, expected] of [
  ['a default', z.string().default('d'), undefined, 'd'],
  ['a trim', z.string().trim(), ' x ', 'x'],
  ['a transform', z.string().transform((text) => text.toLowerCase()), 'X', 'x'],
] as [string, z.ZodType, unknown, unknown][]) {
  test(`a codec works beside ${what}, at any depth`, async () => {
    const one = z.object({ big, cents, other: schema });
    const whole = one.extend({ list: z.array(z.union([z.null(), one])), map: z.record(z.string(), one.optional()) });
    const valueWith = (other) => {
      const item = { big: 5n, cents: 500, other };
      return { ...item, list: [null, item], map: { a: item } };
    };
    const { got, letters } = await send(whole, valueWith(given));
    assert.deepEqual([letters, got], [[], [valueWith(expected)]]);
  });
}

const [Short, Long] = [z.object({ a: z.string() }), z.object({ a: z.string(), b: z.int() })];

for (const [what, schema, value, reason] of [
  ['an iterator', z.any(), [1].values(), /value is an iterator/],
  ['an iterable', z.any(), { *[Symbol.iterator]() {} }, /value is an iterator/],
  ['a bad number with a fallback', z.int().catch(0), 0.5, /does not fit its schema: value: .*expected int/],
  ['a bad object with a fallback', Short.partial().catch({}), { a: 1 }, /value\.a: .*expected string/],
  ['a field that a union would lose', z.union([Short, Long]), { a: 'x', b: 1 }, /value\.b would be lost/],
  [
    'a field that a union in an intersection would lose',
    z.union([Short, Long]).and(z.object({})),
    { a: 'x', b: 1 },
    /value\.b would be lost/,
  ],
  [
    'a bad field that a shorter option would hide',
    z.union([Long, Short]),
    { a: 'x', b: 0.5 },
    /value\.b would be lost/,
  ],
  ['a field that a pipe would drop', Long.pipe(Short), { a: 'x', b: 1 }, /schema: value\.b/],
  ['an optional field that a pipe would drop', Long.partial().pipe(Short), { a: 'x', b: 1 }, /value\.b would be lost/],
  ['a bad number with a fallback in a pipe', z.number().pipe(z.int().catch(0)), 0.5, /value: .*expected int/],
  [
    'a field that a pipe would reset',
    Short.pipe(Long.extend({ b: z.int().default(0) })),
    { a: 'x', b: 1 },
    /value\.b would not/,
  ],
  [
    'a bad field that a default would hide',
    z.union([z.object({ b: z.int().default(0) }), z.object({})]),
    { b: 0.5 },
    /value\.b would be lost/,
  ],
  [
    'a Map that an object would empty',
    z.union([z.object({}), z.map(z.int(), z.int())]),
    new Map([[1, 1]]),
    /value would be lost/,
  ],
  ['a missing field that could be coerced', z.object({ text: z.coerce.string() }), {}, /schema: value\.text/],
  [
    'a field that a transform would empty',
    Short.partial().transform(({ a }) => ({ b: a })),
    { b: 'x' },
    /value\.b would be lost/,
  ],
  ['a bad field beside a codec', z.object({ big, n: z.int() }), { big: 1n, n: 'x' }, /schema: value\.n: [^;]*$/],
  ['deep nesting', z.unknown(), JSON.parse('['.repeat(31) + ']'.repeat(31)), /deep, which is the limit for a message/],
] as [string, z.ZodType, unknown, RegExp][]) {
  test(`${what} is refused with the true reason`, async () => {
    assert.match((await send(z.object({ value: schema }), { value })).letters.join(), reason);
  });
}

test('a default that its own schema would refuse is left for the reader to fill in', async () => {
  assert.deepEqual((await send(z.object({ email: z.email().default('') }), {})).got, [{ email: '' }]);
});

test('a union keeps a field whose codec reads an enum', async () => {
  const flag = z.codec(z.enum(['yes', 'no']), z.boolean(), {
    decode: (it) => it === 'yes',
    encode: (it) => (it ? 'yes' : 'no'),
  });
  assert.deepEqual((await send(z.union([Short.extend({ flag }), Short]), { a: 'x', flag: true })).got, [
    { a: 'x', flag: true },
  ]);
});

test('a union still drops a field that none of its options declares', async () => {
  assert.deepEqual((await send(z.union([Long, Short]), { a: 'x', b: 1, c: 2 })).got, [{ a: 'x', b: 1 }]);
});

test('a deep recursive union is not tried once for each path through it', async () => {
  const unseen = z.preprocess((it) => it, z.date());
  for (const at of [z.date(), z.date().catch(new Date(0)), z.date().or(z.string().max(3)), unseen]) {
    let checks = 0;
    const counted = z.int().refine(() => assert.ok(++checks < 20_000) ?? true);
    const Tree = z.lazy(() =>
      z.union(['a', 'b'].map((name) => z.object({ next: Tree.optional(), at, [name]: counted }))),
    );
    const value = Array.from({ length: 28 }).reduce((next) => ({ next, at: day, b: 1 }), { at: day, a: 1 });
    const { got, letters } = await send(Tree, value);
    assert.deepEqual([letters, got], [[], [value]]);
  }
});

test('a value that holds itself is refused', async () => {
  const Tree = z.lazy(() => z.union([z.date(), z.array(Tree)]));
  const value: unknown[] = [];
  value.push(value, value);
  for (const schema of [Tree, Tree.pipe(z.any())])
    assert.match((await send(schema, value)).letters.join(), /^writer: .*deep/);
});

test("a query's answer cannot be an iterator", async () => {
  const rows = query('rows', z.null(), (_, db) => db.each('SELECT 1'));
  const service = await testService(defineService({ name: 'a', handlers: [rows] }));
  await assert.rejects(service.call(rows, null), /is an iterator/);
});

test('any value at all either arrives the same or is refused by its writer', () => {
  const anything = fc.anything({ withDate: true, withBigInt: true, withMap: true, withSet: true, maxDepth: 3 });
  const text = (value) =>
    JSON.stringify(value, function (key) {
      return this[key] instanceof Date ? ['date', +this[key]] : this[key];
    });
  const property = fc.asyncProperty(anything, async (value) => {
    const { got, letters } = await send(z.object({ value: z.unknown().optional() }), { value });
    if (letters.length > 0) assert.match(letters.join(), /^writer: /);
    else assert.equal(text(got), text([{ value }]));
  });
  return fc.assert(property, { seed: 11, numRuns: 150 });
});

test("a command that emits bad data fails as the service's fault, and changes nothing", async () => {
  const Sent = eventOf('sent', z.object({ n: z.int() }));
  const act = command('act', z.null(), { emits: [Sent] }, (_, { db, emit }) => {
    db.run('INSERT INTO marks VALUES (1)');
    emit(Sent, { n: 0.5 });
  });
  const service = await testService(
    defineService({ name: 'a', migrations: ['CREATE TABLE marks (n)'], handlers: [act] }),
  );
  await assert.rejects(service.call(act, null), { name: 'InternalError', message: /does not fit its schema/ });
  assert.deepEqual(service.db.all('SELECT * FROM marks'), []);
});

const [Paid, Packed] = [eventOf('paid'), eventOf('packed')];

function joining(parts, paid: unknown, results: unknown[]) {
  const Ready = defineJoin('ready', { ...parts, shelf: z.string() });
  const arriving =
    (part) =>
    (_, { arrive, now }) =>
      void results.push(arrive(Ready, 'o-1', part, now + 1000));
  return defineService({
    name: 'shop',
    handlers: [
      on(Paid, { sets: [Ready] }, arriving({ paid })),
      on(Packed, { sets: [Ready] }, arriving({ shelf: 'A' })),
      onDeadline(Ready, {}, ({ parts }) => void results.push(parts)),
    ],
  });
}

test("a join's part has its declared type in any order, and at the deadline", async () => {
  for (const events of [[Paid, Packed], [Packed, Paid], [Paid]]) {
    const results: unknown[] = [];
    const service = await testService(joining({ paid: z.date() }, day, results));
    for (const event of events) await service.when(event, {});
    await service.whenTimePasses(2000);
    assert.deepEqual(results.at(-1), { paid: day, ...(events.length > 1 && { shelf: 'A' }) });
  }
});

test('a part that breaks its schema is refused, and one stored under an older schema is read with the new', async () => {
  const bad = await testService(joining({ paid: z.int() }, 0.5, []));
  await bad.when(Paid, {});
  bad.thenDeadLettered(/the part paid of ready does not fit/);

  for (const [currency, check] of [
    [z.string().default('EUR'), (results) => assert.deepEqual(results[0].paid, { cents: 5, currency: 'EUR' })],
    [z.string(), (_, service) => service.thenDeadLettered(/stored part paid of ready no longer fits.*currency/)],
  ] as const) {
    const results: unknown[] = [];
    const service = await testService(joining({ paid: z.object({ cents: z.int() }) }, { cents: 5 }, []));
    await service.when(Paid, {});
    await service.simulation.restart(joining({ paid: z.object({ cents: z.int(), currency }) }, null, results));
    await service.when(Packed, {});
    check(results, service);
  }
});

test('an optional part that is undefined is refused', async () => {
  const service = await testService(joining({ paid: z.int().optional() }, undefined, []));
  await service.when(Paid, {});
  service.thenDeadLettered(/the part paid of ready is undefined/);
});

test('a generator is refused as a handler', () => {
  for (const handler of [on(Go, {}, function* () {}), onAsync(Go, {}, async function* () {})]) {
    assert.throws(() => defineService({ name: 'a', handlers: [handler] }), /is a generator/);
  }
});

test("a timer's key that would not come back the same is refused", async () => {
  for (const key of [42, '\ud83d']) {
    const handlers = [
      on(Go, { sets: [Tick] }, (_, { setTimer, now }) => setTimer(Tick, key, now)),
      onTimer(Tick, {}, noop),
    ];
    const service = await testService(defineService({ name: 'shop', handlers }));
    await service.when(Go, {});
    service.thenDeadLettered(/the key of tick/);
  }
});

test('what onStart notifies is sent', async () => {
  const heard: unknown[] = [];
  const listen = command('listen', z.unknown(), { subject: 'lobby.hello' }, (data) => void heard.push(data));
  const system = await simulate([defineService({ name: 'lobby', handlers: [listen] })]);
  const greet = onStart({ notifies: ['lobby.hello'] }, ({ notify }) => notify('lobby.hello', { from: 'guest' }));
  await system.restart(defineService({ name: 'guest', handlers: [greet] }));
  assert.deepEqual(heard, [{ from: 'guest' }]);
});

test.run();
