import { readFileSync } from 'node:fs';
import type { z } from 'zod';
import { isRejection, messageOf, UserError } from '../runtime/errors.ts';
import { parseJson, validate } from '../runtime/json.ts';

/** Reads a user's JSON file, or standard input for "-", or explains in one line what is wrong with it. */
export function readJsonFile<T>(path: string, what: string, schema: z.ZodType<T>): T {
  try {
    return validate(schema, parseJson(readFileSync(path === '-' ? 0 : path)));
  } catch (error) {
    throw new UserError(
      `${isRejection(error) ? `Bad ${what}` : `Cannot read the ${what}`} ${path}: ${messageOf(error)}`,
    );
  }
}
