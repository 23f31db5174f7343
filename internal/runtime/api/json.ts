import { z } from 'zod';
import { messageOf, Rejection } from './errors.ts';
import { withCertainDates, withWantedDates } from './json-dates.ts';
import { perSchema } from './schema-parts.ts';

export const MAX_JSON_DEPTH = 32;
export const TOO_DEEP = `nested more than ${MAX_JSON_DEPTH} levels deep`;

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Reads JSON from outside, or says why not. */
export function parseJson(bytes: Uint8Array): unknown {
  let value: unknown;
  try {
    value = JSON.parse(utf8.decode(bytes));
  } catch (error) {
    throw new Rejection(`not JSON in UTF-8: ${messageOf(error)}`);
  }
  if (isDeeperThan(MAX_JSON_DEPTH, value)) throw new Rejection(TOO_DEEP);
  return value;
}

function isDeeperThan(limit: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (limit === 0) return true;
  for (const key in value) if (isDeeperThan(limit - 1, (value as Record<string, unknown>)[key])) return true;
  return false;
}

/**
 * Writes JSON that reads back as it was given, or says which field would not. A Date becomes its ISO text, and a field
 * that is `undefined` is left out.
 */
export function toJson(value: unknown): string {
  const problem = unfitForJson(value, MAX_JSON_DEPTH);
  if (problem === undefined) return JSON.stringify(value) ?? 'null';
  const field = problem.path.slice(0, 8).join('.');
  const why = problem.what === TOO_DEEP ? 'which is the limit for a message' : 'which JSON cannot hold';
  throw new TypeError(`${field || 'the value'} is ${problem.what}, ${why}`);
}

export const isIterable = (value: object): boolean => Symbol.iterator in value || Symbol.asyncIterator in value;

function unfitForJson(value: unknown, depthLeft: number): { path: string[]; what: string } | undefined {
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : { path: [], what: String(value) };
  if (typeof value === 'bigint') return { path: [], what: 'a BigInt' };
  if (typeof value === 'function' || typeof value === 'symbol') return { path: [], what: `a ${typeof value}` };
  if (typeof value !== 'object' || value === null) return undefined;
  if (depthLeft === 0) return { path: [], what: TOO_DEEP };
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? { path: [], what: 'an invalid Date' } : undefined;
  if (!Array.isArray(value) && value.constructor !== Object) {
    if (!ArrayBuffer.isView(value) && 'toJSON' in value) return undefined;
    const kind = Object.prototype.toString.call(value).slice('[object '.length, -1);
    if (kind !== 'Object' && !('next' in value)) return { path: [], what: `a ${kind}` };
  }
  if (!Array.isArray(value) && isIterable(value)) return { path: [], what: 'an iterator' };
  for (const key in value) {
    const problem = unfitForJson((value as Record<string, unknown>)[key], depthLeft - 1);
    if (problem) return { ...problem, path: [key, ...problem.path] };
  }
  return undefined;
}

export const compiled = perSchema((schema) => z.compile(schema as z.ZodType));

/** Parses JSON's values with a schema, or rejects with a message that names each field at fault. */
export function validate<T>(schema: z.ZodType<T>, value: unknown): T {
  const input = withCertainDates(schema, value, MAX_JSON_DEPTH);
  let result = compiled(schema).safeParse(input);
  const dated = result.success ? undefined : withWantedDates(result.error.issues, input);
  if (dated !== undefined) result = schema.safeParse(dated);
  if (result.success) return result.data as T;
  const problems = result.error.issues.slice(0, 5).map(({ path, message }) => ({ field: path.join('.'), message }));
  const text = problems.map(({ field, message }) => (field ? `${field}: ${message}` : message)).join('; ');
  throw new Rejection(text.slice(0, 1000), { field: problems[0]?.field || undefined });
}
