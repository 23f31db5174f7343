import { deepEqual, ok } from 'node:assert/strict';
import fc from 'fast-check';
import { test } from 'uvu';
import { checkSchemas } from '../../../internal/platform/inspect/compatibility.ts';
import { mismatchesBetween } from '../../../internal/platform/inspect/schema-comparison.ts';
import { describe } from '../../../internal/runtime/api/description.ts';
import { encode } from '../../../internal/runtime/api/encode.ts';
import { validate } from '../../../internal/runtime/api/json.ts';
import { jsonSchemaOf } from '../../../internal/runtime/api/json-schema.ts';
import { defineEvent, on, onStart, z } from '../../../internal/runtime/index.ts';

const compare = (writer, reader) => mismatchesBetween(jsonSchemaOf(writer), jsonSchemaOf(reader));
const fields = (writer, reader) =>
  compare(z.object(writer), z.object(reader)).map(({ field, uncertain }) => field + (uncertain ? '?' : ''));
const [text, number] = [z.string(), z.number()];
const tagged = (kind, shape = {}) => z.object({ kind: z.literal(kind), ...shape });
const tree = (leaf) => {
  const node = z.object({
    leaf,
    get children() {
      return z.array(node);
    },
  });
  return node;
};

test('a change that would break a reader is found, at its field', () => {
  const breaking: [writer: any, reader: any, field: string][] = [
    [text.optional(), text, 'a'],
    [number, text, 'a'],
    [number, z.int(), 'a'],
    [text.nullable(), text, 'a'],
    [z.enum(['x', 'y']), z.enum(['x']), 'a'],
    [text, z.enum(['x']), 'a'],
    [text, z.uuid(), 'a'],
    [text, text.min(1), 'a'],
    [number.min(0), number.positive(), 'a'],
    [number, z.date(), 'a'],
    [z.date(), number, 'a'],
    [z.array(z.object({ b: text })), z.array(z.object({ b: number })), 'a[].b'],
    [z.tuple([text, text]), z.tuple([text, number]), 'a[1]'],
    [z.record(text, number), z.record(text, text), 'a.*'],
    [z.object({ b: text }), z.strictObject({}), 'a.b'],
    [z.union([tagged('x'), tagged('y')]), z.discriminatedUnion('kind', [tagged('x'), tagged('z')]), 'a.kind'],
    [z.union([tagged('x'), tagged('y')]), z.union([tagged('x'), tagged('y', { b: text })]), 'a.b'],
    [tree(number), tree(text), 'a.leaf'],
    [z.unknown(), text, 'a?'],
    [z.email(), z.uuid(), 'a?'],
  ];
  for (const [i, [a, b, field]] of breaking.entries()) deepEqual([i, fields({ a }, { a: b })], [i, [field]]);
  deepEqual(fields({}, { a: text }), ['a']);
});

test('a compatible change passes', () => {
  const compatible = [
    [text, text.nullish()],
    [text.default('x'), text],
    [text.default('x').nullable(), text.nullable()],
    [text.default('x').meta({ id: 'named' }), text],
    [text.optional(), text.default('x')],
    [z.int(), number],
    [z.int().positive(), number.min(1)],
    [z.enum(['x']), z.enum(['x', 'y'])],
    [z.enum(['ab', 'ac']), text.startsWith('a').max(2)],
    [z.uuid(), text],
    [z.date(), text],
    [z.iso.datetime(), z.date()],
    [text, z.coerce.number()],
    [text, z.enum(['x']).catch('x')],
    [number, z.preprocess(String, text)],
    [z.tuple([text, text]), z.array(text)],
    [z.object({ b: number }), z.record(text, number)],
    [z.object({ kind: z.enum(['x', 'y']) }), z.discriminatedUnion('kind', [tagged('x'), tagged('y')])],
    [z.intersection(z.object({ b: text }), tree(text)), z.object({ b: text, leaf: text })],
    [tree(z.int()), tree(number)],
    [z.json(), z.json()],
  ];
  for (const [i, [a, b]] of compatible.entries())
    deepEqual([i, fields({ a, added: text }, { a: b, new: text.optional() })], [i, []]);
});

/** A zod schema, with a generator of its values. */
const leaf = (schema, values) => ({ schema, values });
const LEAVES = [
  leaf(text, fc.string({ maxLength: 4 })),
  leaf(text.min(1).max(2), fc.string({ minLength: 1, maxLength: 2 })),
  leaf(number, fc.constantFrom(-1, 0, 0.5, 2, 1e20)),
  leaf(number.positive(), fc.constantFrom(0.5, 2, 1e20)),
  leaf(z.int().min(0).max(2), fc.constantFrom(0, 1, 2)),
  leaf(z.boolean(), fc.boolean()),
  leaf(z.literal('x'), fc.constant('x')),
  leaf(z.literal(0), fc.constant(0)),
  leaf(z.enum(['x', 'y', '']), fc.constantFrom('x', 'y', '')),
];

/** The same choices give the same schema, and one other choice gives a near one. */
function schemaFrom(choices: number[], depth = 0) {
  const next = (n) => (choices.shift() ?? 0) % n;
  const kind = depth === 0 ? 0 : depth > 2 ? 9 : next(9);
  const inner = () => schemaFrom(choices, depth + 1);
  if (kind > 5) return LEAVES[next(LEAVES.length)];
  if (kind === 0) {
    const [shape, values] = [{}, {}];
    for (const name of ['a', 'b']) {
      const [presence, field] = [next(6), inner()];
      if (presence === 5) continue;
      const fallback = () => fc.sample(field.values, { seed: 1, numRuns: 1 })[0];
      shape[name] =
        presence === 4 ? field.schema.optional() : presence === 3 ? field.schema.default(fallback) : field.schema;
      values[name] = presence >= 3 ? fc.option(field.values, { nil: undefined, freq: 2 }) : field.values;
    }
    return leaf((next(4) === 3 ? z.strictObject : z.object)(shape), fc.record(values, { noNullPrototype: true }));
  }
  const one = inner();
  if (kind === 1) return leaf(z.array(one.schema), fc.array(one.values, { maxLength: 2 }));
  if (kind === 2) return leaf(one.schema.nullable(), fc.option(one.values, { freq: 2 }));
  if (kind === 3)
    return leaf(
      z.record(text, one.schema),
      fc.dictionary(fc.constantFrom('a', 'c'), one.values, { maxKeys: 2, noNullPrototype: true }),
    );
  const other = inner();
  if (kind === 4) return leaf(z.tuple([one.schema, other.schema]), fc.tuple(one.values, other.values));
  return leaf(z.union([one.schema, other.schema]), fc.oneof(one.values, other.values));
}

test('whatever passes, zod itself reads, and every schema passes against itself', () => {
  const choices = fc.array(fc.nat(35), { minLength: 30, maxLength: 30 });
  const verdicts = { passed: 0, failed: 0 };
  const property = fc.property(choices, fc.nat(7), fc.nat(35), (ours, place, choice) => {
    const [writer, reader] = [schemaFrom([...ours]), schemaFrom(ours.with(place, choice))];
    deepEqual(compare(writer.schema, writer.schema), []);
    if (compare(writer.schema, reader.schema).length > 0) return void verdicts.failed++;
    verdicts.passed++;
    for (const value of fc.sample(writer.values, { seed: 1, numRuns: 20 })) {
      let sent;
      try {
        sent = JSON.stringify(encode('the event', writer.schema, value));
      } catch {
        continue; // `emit` refuses a value that a union would misread.
      }
      validate(reader.schema, JSON.parse(sent));
    }
  });
  fc.assert(property, { seed: 13, numRuns: 400 });
  ok(verdicts.passed > 50 && verdicts.failed > 50, JSON.stringify(verdicts));
});

const weighed = (shape, more = {}) =>
  defineEvent({ type: 'parcel.weighed', summary: '', data: z.object(shape), ...more });
const scale = (event) => describe({ name: 'scale', handlers: [onStart({ emits: [event] }, () => {})] });
const till = (event) => describe({ name: 'till', handlers: [on(event, {}, () => {})] });
const said = (...lists: [any, any?]) =>
  checkSchemas(...lists).map(({ severity = 'problem', message }) => `${severity}: ${message}`);
const [Kg, Grams] = [weighed({ kg: number }), weighed({ grams: number })];
const Grams2 = weighed({ grams: number }, { version: 2, upgrades: { 1: ({ kg }) => ({ grams: kg * 1000 }) } });

test('a finding names the field, the emitter and the reader, of a pattern too', () => {
  const found = ['problem: kg: scale may send no such field, and till expects a number.'];
  deepEqual(said([scale(Grams), till(Kg)]), found);
  deepEqual(said([scale(Grams), till({ ...Kg, type: 'parcel.*' })]), found);
  deepEqual(said([scale(Grams2), till({ ...Kg, data: z.unknown(), opaque: true })]), []);
});

test('a reader takes an older version through its upgrade, and no newer one', () => {
  deepEqual(said([scale(Kg), till(Grams2)]), []);
  deepEqual(said([scale(Kg), till({ ...Grams2, upgrades: {} })]).length, 1);
  deepEqual(said([scale(Grams2), till(Kg)]), [
    'problem: scale emits version 2, and till reads up to version 1. Upgrade the reader first.',
  ]);
});

test('changing both sides at once breaks the running ones, unless the version is raised', () => {
  const running = [scale(Kg), till(Kg)];
  deepEqual(said([scale(Kg), till(Kg)], running), []);
  deepEqual(said([scale(Grams), till(Grams)], running), [
    'problem: kg: scale may send no such field, and the running till expects a number.',
    'problem: grams: the running scale may send no such field, and till expects a number.',
  ]);
  deepEqual(said([scale(Grams2), till(Grams2)], running), [
    'warning: scale emits version 2, and the running till reads up to version 1. Upgrade the reader first.',
  ]);
});

test('a changed key is found, and is only a warning where its value may be the same', () => {
  const keyed = (key, more = {}) => weighed({ id: text, owner: text }, { key, ...more });
  const severities = (now, before) => said([now], [before]).map((line) => line.split(':')[0]);
  deepEqual(said([scale(keyed('owner'))], [scale(keyed('id'))]), [
    'problem: scale gives it the key "owner", and the running scale the key "id". ' +
      'Unless the value is the same, traces, gates and erasure will miss earlier events.',
  ]);
  deepEqual(severities(till(keyed('owner')), till(keyed('id'))), ['problem']);
  deepEqual(severities(scale(keyed('owner', { version: 2 })), scale(keyed('id'))), ['warning']);
  deepEqual(severities(scale(keyed(undefined)), scale(keyed('id'))), ['warning']);
  deepEqual(severities(scale(keyed('id')), scale(keyed(undefined))), ['warning']);
  deepEqual(severities(scale(keyed('id')), scale(keyed('id'))), []);
  // A reader may have a key of its own, and a service of version 0.3 did not register its keys.
  deepEqual(said([scale(keyed('id')), till(keyed('owner'))]), []);
  const old = scale(keyed('id'));
  deepEqual(severities(scale(keyed('owner')), { ...old, events: old.events.map(({ key: _, ...event }) => event) }), []);
});

test.run();
