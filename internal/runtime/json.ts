import { z } from 'zod';
import { messageOf, Rejection } from './errors.ts';

export const MAX_JSON_DEPTH = 32;

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Reads JSON from outside, or says why not. */
export function parseJson(bytes: Uint8Array): unknown {
  let value: unknown;
  try {
    value = JSON.parse(utf8.decode(bytes));
  } catch (error) {
    throw new Rejection(`not JSON in UTF-8: ${messageOf(error)}`);
  }
  if (isDeeperThan(MAX_JSON_DEPTH, value)) throw new Rejection(`nested more than ${MAX_JSON_DEPTH} levels deep`);
  return value;
}

function isDeeperThan(limit: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (limit === 0) return true;
  for (const key in value) if (isDeeperThan(limit - 1, (value as Record<string, unknown>)[key])) return true;
  return false;
}

const compiledSchemas = new WeakMap<z.ZodType, z.ZodType>();

function compiled<T>(schema: z.ZodType<T>): z.ZodType<T> {
  const known = compiledSchemas.get(schema) ?? z.compile(schema);
  if (!compiledSchemas.has(schema)) compiledSchemas.set(schema, known);
  return known as z.ZodType<T>;
}

/** Parses with a schema, or rejects with a message that names each field at fault. */
export function validate<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = compiled(schema).safeParse(value);
  if (result.success) return result.data;
  const problems = result.error.issues.slice(0, 5).map(({ path, message }) => ({ field: path.join('.'), message }));
  const text = problems.map(({ field, message }) => (field ? `${field}: ${message}` : message)).join('; ');
  throw new Rejection(text.slice(0, 1000), { field: problems[0]?.field || undefined });
}
