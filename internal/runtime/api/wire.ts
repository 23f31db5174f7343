import type { z } from 'zod';
import { encode } from './encode.ts';
import { messageOf, Rejection } from './errors.ts';
import { toJson, validate } from './json.ts';
import { attempt } from './schema-input.ts';

/** Checks JSON from outside, and gives it with its defaults and without unknown fields, if the schema runs backwards. */
export function normalised(schema: z.ZodType, json: unknown): unknown {
  const read = validate(schema, json);
  const encoded = attempt(() => encode('the data', schema, read));
  return encoded ? encoded.value : json;
}

/** The JSON from which a schema reads a program's value. Throws a `Rejection` that names the field, if there is none. */
export function jsonFor(schema: z.ZodType, value: unknown): unknown {
  const encoded = attempt(() => encode('the value', schema, value));
  if (encoded) return encoded.value;
  let json: unknown;
  try {
    json = JSON.parse(toJson(value));
  } catch (error) {
    throw new Rejection(messageOf(error));
  }
  validate(schema, json);
  return json;
}
