import type { z } from 'zod';
import { isRejection, messageOf, Rejection } from './errors.ts';
import { compiled, isIterable, MAX_JSON_DEPTH } from './json.ts';
import { lostField, mayDropDeclaredFields } from './lost-fields.ts';
import { attempt, differenceOf, roundTrip, toSchemaInput } from './schema-input.ts';
import { type Fields, withoutFallbacks } from './schema-parts.ts';

/** A fault in a handler's own code. Another attempt would repeat it, and a caller is not to blame for it. */
export const handlerFault = (message: string): Rejection => new Rejection(message, { code: 'internal' });

/**
 * Gives the plain JSON value from which the schema reads this value back, without the fields that the schema does not
 * name. Throws, naming `what`, if there is none.
 */
export function encode(what: string, schema: z.ZodType, value: unknown): unknown {
  const parsed = attempt(() => compiled(schema).safeParse(value))?.value;
  if (parsed?.success && isUnchangedJson(parsed.data, value, MAX_JSON_DEPTH - 1, !mayDropDeclaredFields(schema))) {
    return parsed.data;
  }
  try {
    const strict = withoutFallbacks(schema);
    const { input, meant } = toSchemaInput(strict, value);
    if (strict !== schema) roundTrip(strict, input);
    const { json, read } = roundTrip(schema, input);
    const changed = differenceOf(read, meant);
    if (changed) throw new Error(`${nameOf(changed)} would not be read back as it was given`);
    // A field that was never written can still be read, as its default.
    const lost = lostField([schema], value, meant) ?? lostField([schema], value, read);
    if (!lost) return json;
    throw new Error(
      `${nameOf(lost)} would be lost, though the schema declares it: look for a transform that removes it, or a ` +
        'union with an option that fits without it (put the fuller option first, or use z.discriminatedUnion)',
    );
  } catch (error) {
    throw handlerFault(`${what} ${isRejection(error) ? 'does not fit its schema' : 'is refused'}: ${messageOf(error)}`);
  }
}

const nameOf = (path: string[]) => path.join('.') || 'the value';

/** The common case, which needs no round trip: plain JSON that parsing has left alone, but for fields it may strip. */
function isUnchangedJson(parsed: unknown, given: unknown, depthLeft: number, mayStrip: boolean): boolean {
  if (typeof parsed === 'number') return parsed === given && Number.isFinite(parsed);
  if (typeof parsed === 'string' || typeof parsed === 'boolean' || parsed === null) return parsed === given;
  if (typeof parsed !== 'object' || typeof given !== 'object' || given === null || depthLeft === 0) return false;
  if (Array.isArray(parsed)) {
    if (!Array.isArray(given) || parsed.length !== given.length) return false;
    return parsed.findIndex((item, i) => !isUnchangedJson(item, given[i], depthLeft - 1, mayStrip)) < 0;
  }
  if (parsed.constructor !== Object || (parsed === given && isIterable(parsed))) return false;
  for (const field in parsed) {
    const ours = (parsed as Fields)[field];
    const theirs = (given as Fields)[field];
    if ((ours !== undefined || theirs !== undefined) && !isUnchangedJson(ours, theirs, depthLeft - 1, mayStrip))
      return false;
  }
  if (mayStrip) return true;
  for (const field in given) {
    if (!Object.hasOwn(parsed, field) && (given as Fields)[field] !== undefined) return false;
  }
  return given.constructor === Object;
}
