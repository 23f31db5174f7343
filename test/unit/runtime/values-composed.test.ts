// Schemas are composed at random. Each comes with its own values and its own account of what it declares, so that the
// checks here share no code with `encode`.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { test } from 'uvu';
import { encode } from '../../../internal/runtime/api/encode.ts';
import { validate } from '../../../internal/runtime/api/json.ts';
import { z } from '../../../internal/runtime/index.ts';

const day = new Date('2030-05-06T07:08:09.010Z');
const big = z.codec(z.string().regex(/^\d+$/), z.bigint(), { decode: BigInt, encode: String });
const isObject = (value) => value?.constructor === Object;
const mapValues = (fields, change) => Object.fromEntries(Object.entries(fields).map(([k, v]) => [k, change(v, k)]));

/** `good` are values of the schema's type. Those of a `sure` schema must be accepted; others may be ambiguous as JSON. */
const leaf = (text, schema, ...values) => ({ text, schema, good: fc.constantFrom(...values), sure: true });
const leaves = fc.constantFrom(
  leaf('int', z.int(), 1, 2),
  leaf('string', z.string(), 'x', '7', day.toISOString()),
  leaf('boolean', z.boolean(), true, false),
  leaf('literal', z.literal('k'), 'k'),
  leaf('date', z.date(), day),
  leaf('big', big, 5n),
);

const from = (name, parts, schema, good, sure = true) => ({
  text: `${name}(${parts.map(({ text }) => text).join(', ')})`,
  schema,
  good,
  sure: sure && parts.every((part) => part.sure),
});

function objectOf(fields, optional: boolean) {
  const schema = z.object(mapValues(fields, ({ schema }) => (optional ? schema.optional() : schema)));
  const good = fc.record(
    mapValues(fields, ({ good }) => good),
    { noNullPrototype: true, ...(optional && { requiredKeys: [] }) },
  );
  return from(`${optional ? 'partial' : 'object'}<${Object.keys(fields)}>`, Object.values(fields), schema, good);
}

const unionOf = (a, b) => from('union', [a, b], z.union([a.schema, b.schema]), fc.oneof(a.good, b.good), false);
const both = (a, b) => fc.tuple(a.good, b.good);

function composed(depth: number) {
  if (depth === 0) return leaves;
  const inner = composed(depth - 1);
  const objects = (...names) =>
    fc
      .tuple(fc.dictionary(fc.constantFrom(...names), inner, { minKeys: 1, maxKeys: 2 }), fc.boolean())
      .map(([fields, optional]) => objectOf(fields, optional));
  const unions = fc.tuple(objects('a', 'b'), objects('a', 'b')).map(([a, b]) => unionOf(a, b));
  const wrapped = (name, wrap, values = (good) => good, isSure = (_) => true) =>
    inner.map((it) =>
      from(name, [it], wrap(it.schema, fc.sample(it.good, { seed: 1, numRuns: 1 })[0]), values(it.good), isSure(it)),
    );
  const listed = (good) => fc.array(good, { maxLength: 2 });
  const tagged = (tag, it) => objectOf({ tag: leaf(tag, z.literal(tag), tag), a: it }, false);
  return fc.oneof(
    leaves,
    objects('a', 'b'),
    unions,
    fc.tuple(inner, inner).map(([a, b]) => unionOf(a, b)),
    fc.tuple(inner, inner).map(([a, b]) => {
      const [p, q] = [tagged('p', a), tagged('q', b)];
      return from('tagged', [p, q], z.discriminatedUnion('tag', [p.schema, q.schema]), fc.oneof(p.good, q.good));
    }),
    fc.tuple(fc.oneof(unions, objects('a', 'b')), objects('c', 'd')).map(([a, b]) => {
      const good = both(a, b).map(([left, right]) => ({ ...left, ...right }));
      return from('and', [a, b], z.intersection(a.schema, b.schema), good);
    }),
    wrapped(
      'tuple',
      (it, one) => z.tuple([it, it.default(one)]),
      (good) => fc.array(good, { minLength: 1, maxLength: 2 }),
    ),
    wrapped('array', (it) => z.array(it), listed),
    wrapped(
      'record',
      (it) => z.record(z.string(), it),
      (good) => good.map((a) => ({ a })),
    ),
    wrapped(
      'nullable',
      (it) => it.nullable(),
      (good) => fc.option(good),
    ),
    wrapped('catch', (it, one) => it.catch(one)),
    wrapped('default', (it, one) => it.default(one)),
    wrapped('lazy', (it) => z.lazy(() => it)),
    wrapped('readonly', (it) => it.readonly()),
    wrapped('pipe', (it) => it.pipe(z.any())),
    wrapped(
      'piped',
      (it) => z.any().pipe(it),
      undefined,
      () => false,
    ),
    wrapped('transform', (it) => it.transform((value) => value)),
  );
}

/** Whether all that was given is there. Defaults may have been added. */
function holds(read, given): boolean {
  if (given instanceof Date) return read instanceof Date && +read === +given;
  if (!isObject(given) && !Array.isArray(given)) return read === given;
  return read?.constructor === given.constructor && Object.keys(given).every((name) => holds(read[name], given[name]));
}

/** The value with its nth leaf replaced by one that no schema here takes. */
function spoiled(value, n: { left: number }) {
  if (Array.isArray(value)) return value.map((item) => spoiled(item, n));
  if (isObject(value)) return mapValues(value, (field) => spoiled(field, n));
  return n.left-- === 0 ? 0.5 : value;
}

const cases = composed(3).chain((it) =>
  it.good.map((value) => ({ ...it, value, [fc.toStringMethod]: () => `${it.text} with ${fc.stringify(value)}` })),
);
const options = { seed: 13, includeErrorInReport: true, numRuns: 1500 };

function send(schema, value) {
  let json: string;
  try {
    json = JSON.stringify(encode('it', schema, value));
  } catch (error) {
    return { refusal: error.message };
  }
  return { json, read: validate(schema, JSON.parse(json)) };
}

test('a good value comes back whole, and is refused only where its schema is ambiguous', () => {
  const property = fc.property(cases, ({ schema, value, sure }) => {
    const { refusal, read, json } = send(schema, value);
    assert.ok(refusal ? !sure : holds(read, value), refusal ?? json);
  });
  fc.assert(property, options);
});

test('a bad value is never dropped or replaced', () => {
  const property = fc.property(cases, fc.nat(2), ({ schema, value }, left) => {
    const bad = spoiled(value, { left });
    const { refusal, read, json } = send(schema, bad);
    assert.ok(refusal || holds(read, bad), json);
  });
  fc.assert(property, options);
});

test('a field that nothing declares is left out, and the rest is kept', () => {
  const property = fc.property(cases, ({ schema, value, text, sure }) => {
    fc.pre(isObject(value) && !/record|pipe/.test(text));
    const { refusal, read, json } = send(schema, { ...value, secret: 1 });
    assert.ok(refusal ? !sure : holds(read, value) && !json.includes('secret'), refusal ?? json);
  });
  fc.assert(property, { ...options, numRuns: options.numRuns / 3 });
});

test.run();
