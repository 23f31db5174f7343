// For parsers of nested input that are written as functions, and report the first mistake.
import { field, quoted, refuse } from '../../../../../streams/coercion.ts';
import type { z } from '../../../../runtime/index.ts';

/** An object's fields under their names in lower case. */
export function fieldsOf(value: unknown, what: string): Record<string, unknown> {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    refuse(`${what} must be a JSON object, not ${quoted(value)}`);
  }
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key.trim().toLowerCase(), inner]));
}

export const listOf = (value: unknown, what: string): unknown[] =>
  Array.isArray(value) ? value : refuse(`${what} must be a list, not ${quoted(value)}`);

/** Parses with a schema, and refuses with a message that starts by saying where. */
export function readAs<T>(schema: z.ZodType<T>, value: unknown, where: string): T {
  const result = schema.safeParse(value);
  return result.success ? result.data : refuse(`${where}: ${result.error.issues[0]?.message}`);
}

const called = field({}, (read) => (read as () => unknown)());

/** Runs a parser, and puts the place before the message of its refusal. */
export const within = <T>(where: string, read: () => T): T => readAs(called, read, where) as T;
