// Makes one JSON value of a request's body, query string and path. The last two are text, which the schema gives a type.
import { isDeepStrictEqual } from 'node:util';
import { readDecimal } from '../../../streams/coercion.ts';
import { Rejection } from '../api/errors.ts';
import { parseJson } from '../api/json.ts';
import { attempt } from '../api/schema-input.ts';
import { alternativesOf, type Fields, type Schema } from './fields.ts';
import { type DeclaredRoute, schemaOf } from './table.ts';
import { unknownField } from './unknown-fields.ts';

export interface RequestParts {
  body: unknown;
  query: Readonly<Record<string, string | string[] | undefined>>;
  params: Readonly<Record<string, string>>;
}

type Kinds = ReturnType<typeof alternativesOf>;

const FREE_TEXT = ['string', 'template_literal', 'any', 'unknown', 'custom', 'transform'];
const BOOLEANS = new Map([
  ['true', true],
  ['1', true],
  ['false', false],
  ['0', false],
]);

const refuse = (field: string, problem: string): never => {
  throw new Rejection(`${field.slice(0, 60)}: ${problem}`, { field: field.slice(0, 60) });
};

const takesFreeText = (kinds: Kinds) => kinds.length === 0 || kinds.some(({ type }) => FREE_TEXT.includes(type));

/** Text that fits no kind stays as it is, so that the schema says what is wrong with it. Blank text is no value. */
function readText(text: string, kinds: Kinds): unknown {
  if (takesFreeText(kinds)) return text;
  const has = (...types: string[]) => kinds.some(({ type }) => types.includes(type));
  const constants = kinds.flatMap((def) =>
    def.type === 'literal' ? def.values : def.type === 'enum' ? Object.values(def.entries) : [],
  );
  const constant = constants.find((value) => String(value) === text);
  if (constant !== undefined) return constant;
  const word = text.trim().toLowerCase();
  if (word === '') return undefined;
  if (has('null') && word === 'null') return null;
  const number = has('number') ? readDecimal(word) : undefined;
  const boolean = has('boolean') ? BOOLEANS.get(word) : undefined;
  const nested = has('object', 'record', 'tuple') ? attempt(() => parseJson(Buffer.from(text)))?.value : undefined;
  return number ?? boolean ?? nested ?? text;
}

/** A list is a repeated name. Where no item can hold a comma, commas separate items too. */
function readField(name: string, texts: string[], schemas: Schema[]): unknown {
  const kinds = schemas.flatMap(alternativesOf);
  const items = kinds.flatMap((def) => (def.type === 'array' ? alternativesOf(def.element) : []));
  const takesOne = kinds.some(({ type }) => !['array', 'null', 'undefined'].includes(type));
  if (items.length > 0 && (texts.length > 1 || !takesOne)) {
    const splits = items.every(({ type }) => ['number', 'boolean', 'enum', 'literal', 'null'].includes(type));
    const parts = splits ? texts.flatMap((text) => text.split(',').map((part) => part.trim())) : texts;
    return parts.filter((text) => text !== '').map((text) => readText(text, items));
  }
  const [first, ...rest] = texts.map((text) => readText(text, kinds));
  return rest.every((value) => isDeepStrictEqual(value, first)) ? first : twice(name);
}

const twice = (name: string) => refuse(name, 'is given twice, with different values');

/** Throws a `Rejection` for a name that has two values, or that the schema lacks. */
export function inputOf({ fields, target }: DeclaredRoute, parts: RequestParts): unknown {
  const input = merged(fields, parts);
  // To ignore a field such as `dryRun` would be to seem to have obeyed it.
  const unknown = unknownField([schemaOf(target)], input);
  if (unknown) refuse(unknown.path.join('.'), `is not a known field; it takes ${unknown.known.join(', ') || 'none'}`);
  return input;
}

function merged({ named, others }: Fields, { body, query, params }: RequestParts): unknown {
  const given = [...Object.entries(params), ...Object.entries(query)];
  if (given.length === 0) return body === undefined ? {} : body;
  if (body != null && (typeof body !== 'object' || Array.isArray(body))) {
    throw new Rejection('the body must be a JSON object');
  }
  const input = new Map(Object.entries(body ?? {}));
  for (const [name, texts = []] of given) {
    const value = readField(name, [texts].flat(), named.get(name) ?? others ?? []);
    if (value === undefined) continue;
    if (input.has(name) && !isDeepStrictEqual(input.get(name), value)) twice(name);
    input.set(name, value);
  }
  return Object.fromEntries(input);
}
