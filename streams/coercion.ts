// Lenient parsers for client input. Each returns the canonical value, or refuses with a message that says what is wrong.
import { z } from 'zod';

class Problem {
  readonly message: string;
  constructor(message: string) {
    this.message = message;
  }
}

export function refuse(message: string): never {
  throw new Problem(message);
}

/** A field read by a function, and described to OpenAPI by a JSON Schema. */
export function field<T>(jsonSchema: Record<string, unknown>, read: (value: unknown) => T) {
  return z
    .transform((value: unknown, context): T => {
      try {
        return read(value);
      } catch (problem) {
        if (!(problem instanceof Problem)) throw problem;
        context.issues.push({ code: 'custom', input: value, message: value == null ? 'is required' : problem.message });
        return z.NEVER;
      }
    })
    .meta(jsonSchema) as z.ZodType<T, unknown>;
}

const fold = (name: string) => name.trim().toLowerCase();
export const quoted = (value: unknown): string => JSON.stringify(value)?.slice(0, 60) ?? 'nothing';

/** An object whose keys may come in any letter case. An unknown key is refused, as it is probably a misspelt one. */
export function looseKeys<Shape extends z.ZodRawShape>(shape: Shape, { unknown = 'refuse' } = {}) {
  const names = new Set(Object.keys(shape));
  const byFolded = new Map([...names].map((name) => [fold(name), name]));
  const advice = names.size > 0 ? `use ${[...names].join(', ')}` : 'none is taken here';
  // A `field` is handed a missing value too, which would make it look optional in the API documents.
  const required = Object.entries(shape).flatMap(([name, schema]) =>
    z.safeParse(schema, undefined).success ? [] : name,
  );
  return z.preprocess(
    (value, context) => {
      if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
      if (Object.keys(value).every((key) => names.has(key))) return value;
      const renamed: Record<string, unknown> = {};
      for (const [key, inner] of Object.entries(value)) {
        const name = byFolded.get(fold(key));
        const issue = (message: string) =>
          context.issues.push({ code: 'custom', input: inner, path: [key.slice(0, 60)], message });
        if (name && name in renamed) issue('is given twice, in different letter case');
        else if (name) renamed[name] = inner;
        else if (unknown === 'refuse') issue(`is not a known field; ${advice}`);
      }
      return renamed;
    },
    z
      .object(shape, { error: ({ input }) => (input === undefined ? 'is required' : 'must be a JSON object') })
      .meta({ required }),
  );
}

export const isBlank = (value: unknown): boolean => value == null || (typeof value === 'string' && value.trim() === '');

export function readText(value: unknown, longest: number): string {
  const text = Number.isSafeInteger(value) ? String(value) : value;
  if (typeof text !== 'string') refuse('must be a string');
  const trimmed = text.trim();
  if (trimmed === '') refuse('must not be empty');
  return trimmed.length <= longest ? trimmed : refuse(`is longer than ${longest} characters`);
}

export const text = (longest: number) =>
  field({ type: ['string', 'integer'], minLength: 1, maxLength: longest }, (value) => readText(value, longest));

// Each digit can match in one place only, or a long run of them would take quadratic time to refuse.
const NUMBER = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

/** The number that the text is, in decimal notation. */
export const readDecimal = (text: string): number | undefined => (NUMBER.test(text) ? Number(text) : undefined);

export function readNumber(value: unknown, least: number, most: number, what = ''): number {
  const written = typeof value === 'string' ? value.trim().replace('−', '-') : undefined;
  const number = readDecimal(written ?? '') ?? value;
  if (number == null) refuse(`${what}is required`);
  if (typeof number !== 'number') {
    refuse(`${what}${quoted(value)} is not a number${written?.includes(',') ? '; write decimals with a point' : ''}`);
  }
  if (number >= least && number <= most) return number;
  return refuse(`${what}${number} is out of range: it must be from ${least} to ${most}`);
}

export const number = (least: number, most: number) =>
  field({ type: ['number', 'string'], minimum: least, maximum: most }, (value) => readNumber(value, least, most));

export function oneOf<const Option extends string>(options: readonly Option[], fallback?: Option) {
  const byFolded = new Map(options.map((option) => [fold(option), option]));
  const anyCase = options.join('|').replace(/[a-z]/gi, (letter) => `[${letter.toUpperCase()}${letter.toLowerCase()}]`);
  const anyOf = [
    { type: 'string', enum: options },
    { type: fallback ? ['string', 'null'] : 'string', pattern: `^\\s*(${anyCase})${fallback ? '?' : ''}\\s*$` },
  ];
  return field({ anyOf }, (value): Option => {
    if (fallback && isBlank(value)) return fallback;
    const option = typeof value === 'string' ? byFolded.get(fold(value)) : undefined;
    return option ?? refuse(`${quoted(value)} is not one of ${options.join(', ')}`);
  });
}

export const flag = field({ type: ['boolean', 'string', 'null'] }, (value) => {
  const word = isBlank(value) ? 'false' : typeof value === 'object' ? '' : fold(String(value));
  return word === 'true' || (word === 'false' ? false : refuse(`${quoted(value)} is neither true nor false`));
});
