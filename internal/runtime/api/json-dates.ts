// JSON holds a Date as ISO text. This finds the texts that a schema wants as Dates.
import { z } from 'zod';
import { Rejection } from './errors.ts';
import {
  alternativesOf,
  definitionOf,
  hasFields,
  hasPart,
  isPlain,
  isUntaggedUnion,
  perSchema,
  type Schema,
  schemaAt,
} from './schema-parts.ts';

const isoTime = z.iso.datetime({ offset: true });
const asDate = (value: unknown) => (isoTime.safeParse(value).success ? new Date(value as string) : value);

const hasDate = hasPart(({ type }) => type === 'date');
const hidesIssues = hasPart((def) => def.type === 'catch' || isUntaggedUnion(def));
const hidesDates = perSchema((schema) => hasDate(schema) && hidesIssues(schema));
const isDate = (schema: Schema) => definitionOf(schema).type === 'date';
const isFunction = (schema: Schema) => ['transform', 'custom'].includes(definitionOf(schema).type);

/** A `catch`, or another option of a union, can hide that a Date was wanted. So what can only be a Date becomes one first. */
export const withCertainDates = (schema: Schema, value: unknown, maxDepth: number): unknown =>
  hidesDates(schema) ? convert([schema], value, maxDepth) : value;

function convert(schemas: Schema[], value: unknown, depthLeft: number): unknown {
  if (!schemas.some(hasDate)) return value;
  if (depthLeft < 0) throw new Rejection('nested too deeply');
  const alternatives = alternativesOf(schemas, 'json', value);
  // There is no telling what a function wants.
  if (alternatives.some(isFunction)) return value;
  if (typeof value === 'string' && alternatives.some(isDate)) {
    return alternatives.some((schema) => !isDate(schema) && z.safeParse(schema, value).success) ? value : asDate(value);
  }
  const at = (inner: unknown, name: string) =>
    convert(
      alternatives.flatMap((schema) => schemaAt(schema, value as object, name) ?? []),
      inner,
      depthLeft - 1,
    );
  if (Array.isArray(value)) return value.map((item, i) => at(item, String(i)));
  if (!isPlain(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, at(inner, name)]));
}

/** A copy of the value with a Date wherever the issues ask for one, or `undefined` if they ask for none. */
export function withWantedDates(issues: readonly z.core.$ZodIssue[], value: unknown): unknown {
  const paths: PropertyKey[][] = [];
  // The options of a recursive union share their inner issues, and to follow each share would take exponential time.
  const seen = new Map<object, Set<string>>();
  function collect(list: readonly z.core.$ZodIssue[], base: PropertyKey[]): void {
    for (const issue of list) {
      const path = [...base, ...issue.path];
      if (issue.code === 'invalid_type' && issue.expected === 'date') paths.push(path);
      if (issue.code !== 'invalid_union') continue;
      const [places, place] = [seen.get(issue.errors) ?? new Set<string>(), JSON.stringify(path)];
      if (!places.has(place)) collect(issue.errors.flat(), path);
      seen.set(issue.errors, places.add(place));
    }
  }
  collect(issues, []);
  return paths.length > 0 ? paths.reduce(withDateAt, structuredClone(value)) : undefined;
}

function withDateAt(value: unknown, [field, ...rest]: PropertyKey[]): unknown {
  if (field === undefined) return asDate(value);
  if (!hasFields(value) || !Object.hasOwn(value, field)) return value;
  return Object.assign(value, { [field]: withDateAt(Reflect.get(value, field), rest) });
}
