// Works out the input from which a schema reads a given value. `z.encode` does that only if every field can be run
// backwards, which a default, a `trim` or a transform cannot, so this goes through the schema one field at a time.
import { z } from 'zod';
import { MAX_JSON_DEPTH, TOO_DEEP, toJson, validate } from './json.ts';
import { lostField } from './lost-fields.ts';
import { definitionOf, type Fields, hasFields, isPlain, likelyOptions, type Schema, schemaAt } from './schema-parts.ts';

interface Encoding {
  input: unknown;
  /** What a reader should get: the value with its defaults, tidied by the schema, and without undeclared fields. */
  meant: unknown;
}

interface Place {
  path: string[];
  /** Results so far. Each option of a recursive union asks for them again, which would take exponential time. */
  known: Map<Schema, Map<unknown, Encoding>>;
}

const asGiven = (value: unknown): Encoding => ({ input: value, meant: value });

/** A value that does not fit is passed on as it is, so that reading the whole input names the field at fault. */
export function toSchemaInput(schema: Schema, value: unknown, at: Place = { path: [], known: new Map() }): Encoding {
  if (at.path.length > MAX_JSON_DEPTH) {
    throw new Error(`${at.path.slice(0, 8).join('.')} is ${TOO_DEEP}, which is the limit for a message`);
  }
  if (value === undefined) return ofOmitted(schema, at);
  const known = at.known.get(schema) ?? new Map<unknown, Encoding>();
  const encoding = known.get(value) ?? ofGiven(schema, value, at);
  at.known.set(schema, known.set(value, encoding));
  return encoding;
}

function ofGiven(schema: Schema, value: unknown, at: Place): Encoding {
  const def = definitionOf(schema);
  if (def.checks?.some((check) => check._zod.def.check === 'overwrite')) return ofLeaf(schema, value);
  switch (def.type) {
    case 'object':
      if (!hasFields(value) || Array.isArray(value) || value instanceof Date) return asGiven(value);
      return ofFields(schema, Object.keys({ ...def.shape, ...(def.catchall && value) }), value, at);
    case 'record':
      if (!isPlain(value)) return asGiven(value);
      return def.mode === 'loose' ? ofLeaf(schema, value) : ofFields(schema, Object.keys(value), value, at);
    case 'array':
    case 'tuple':
      return Array.isArray(value) ? ofItems(schema, def.type === 'tuple' ? def.items : [], value, at) : asGiven(value);
    case 'union':
      return ofUnion(schema, likelyOptions(def, value), value, at);
    case 'intersection':
      return merged(toSchemaInput(def.left, value, at), toSchemaInput(def.right, value, at)) ?? ofLeaf(schema, value);
    case 'pipe':
      return def.reverseTransform ? ofLeaf(schema, value) : ofPipe(schema, def, value, at);
    case 'lazy':
      return toSchemaInput((schema as z.core.$ZodLazy)._zod.innerType, value, at);
    case 'nullable':
      return value === null ? asGiven(value) : toSchemaInput(def.innerType, value, at);
    case 'optional':
    case 'nonoptional':
    case 'default':
    case 'prefault':
    case 'readonly':
      return toSchemaInput(def.innerType, value, at);
    default:
      return ofLeaf(schema, value);
  }
}

const defaultOf = (schema: Schema): unknown => schema._zod.optin && attempt(() => z.parse(schema, undefined))?.value;

/** A default is written out, so that all readers get the same one, unless the schema would refuse it as input. */
function ofOmitted(schema: Schema, at: Place): Encoding {
  const filled = defaultOf(schema);
  const encoding = filled === undefined ? undefined : attempt(() => toSchemaInput(schema, filled, at))?.value;
  return encoding && readsBack(schema, encoding) ? encoding : asGiven(undefined);
}

function ofPart(schema: Schema, value: object, name: string, at: Place): Encoding {
  const [inner, part] = [schemaAt(schema, value, name), Reflect.get(value, name)];
  return inner ? toSchemaInput(inner, part, { ...at, path: [...at.path, name] }) : asGiven(part);
}

function ofFields(schema: Schema, names: string[], value: Fields, at: Place): Encoding {
  const fields = names.map((name) => [name, ofPart(schema, value, name, at)] as const);
  return {
    input: Object.fromEntries(fields.map(([name, { input }]) => [name, input])),
    meant: Object.fromEntries(fields.map(([name, { meant }]) => [name, meant])),
  };
}

/** `fixed` are a tuple's items, of which the last may be omitted. JSON would write those as `null`, so they are cut off. */
function ofItems(schema: Schema, fixed: readonly Schema[], value: unknown[], at: Place): Encoding {
  const length = Math.max(value.length, fixed.length);
  const items = Array.from({ length }, (_, i) => ofPart(schema, value, String(i), at));
  const cut = (list: unknown[]) =>
    length > fixed.length ? list : list.slice(0, list.findLastIndex((item) => item !== undefined) + 1);
  return {
    input: cut(items.map(({ input }) => input)),
    meant: cut(items.map(({ meant }, i) => (meant === undefined && fixed[i] ? defaultOf(fixed[i]) : meant))),
  };
}

/** The first option that fits, and that a reader would not take for another. */
function ofUnion(union: Schema, options: Schema[], value: unknown, at: Place): Encoding {
  let misread: Encoding | undefined;
  for (const option of options) {
    const encoding = toSchemaInput(option, value, at);
    if (options.length === 1) return encoding;
    if (!readsBack(option, encoding)) continue;
    if (readsBack(union, encoding)) return encoding;
    misread ??= encoding;
  }
  return misread ?? asGiven(value);
}

/** A pipe that cannot be run as a whole is taken one end at a time. */
function ofPipe(pipe: Schema, def: z.core.$ZodPipeDef, value: unknown, at: Place): Encoding {
  const whole = ofLeaf(pipe, value);
  if (readsBack(pipe, whole)) {
    // It is more than tidying if one end drops a field and the other fills it in.
    const between = differenceOf(whole.meant, value) && attempt(() => validate(def.in as z.ZodType, value));
    return between && lostField([pipe], value, between.value) ? { input: whole.input, meant: value } : whole;
  }
  const ofEnd = (end: Schema, output: unknown) =>
    definitionOf(end).type === 'transform' ? asGiven(output) : toSchemaInput(end, output, at);
  const last = ofEnd(def.out, value);
  const first = ofEnd(def.in, last.input);
  const parts = { input: first.input, meant: last.input === last.meant ? first.meant : last.meant };
  return readsBack(pipe, parts) ? parts : whole;
}

function merged(left: Encoding, right: Encoding): Encoding | undefined {
  const [input, meant] = [z.core.mergeValues(left.input, right.input), z.core.mergeValues(left.meant, right.meant)];
  return input.valid && meant.valid ? { input: input.data, meant: meant.data } : undefined;
}

/** A codec is run backwards. Any other schema may tidy the value, as `trim` does, if reading it again changes no more. */
function ofLeaf(schema: Schema, value: unknown): Encoding {
  const encoded = attempt(() => ({ input: z.encode(schema, value), meant: value }))?.value;
  if (encoded && readsBack(schema, encoded)) return encoded;
  const parsed = attempt(() => asGiven(validate(schema as z.ZodType, value)))?.value;
  const tidied = parsed ?? attempt(() => ({ input: roundTrip(schema, value).read, meant: value }))?.value;
  return tidied && readsBack(schema, tidied) ? tidied : (encoded ?? parsed ?? asGiven(value));
}

const readsBack = (schema: Schema, { input, meant }: Encoding): boolean =>
  attempt(() => !differenceOf(roundTrip(schema, input).read, meant))?.value ?? false;

export function attempt<T>(act: () => T): { value: T } | undefined {
  try {
    return { value: act() };
  } catch {
    return undefined;
  }
}

/** Wrapped as an envelope wraps it, which counts toward the limit on depth. */
export function roundTrip(schema: Schema, value: unknown) {
  const json: unknown = JSON.parse(toJson({ data: value })).data;
  return { json, read: validate(schema as z.ZodType, structuredClone(json)) };
}

/** The path to a field that was read otherwise than it was given. One that was dropped, or filled in, is no matter. */
export function differenceOf(read: unknown, given: unknown): string[] | undefined {
  if (read instanceof Date || given instanceof Date) {
    return read instanceof Date && given instanceof Date && +read === +given ? undefined : [];
  }
  if (typeof read !== 'object' || typeof given !== 'object' || !read || !given) return read === given ? undefined : [];
  const [ours, theirs] = [read, given].map((value) => Array.isArray(value) && value.length);
  if (ours !== theirs) return [];
  for (const [field, inner] of Object.entries(read)) {
    const original = (given as Fields)[field];
    const path = original === undefined && !Array.isArray(read) ? undefined : differenceOf(inner, original);
    if (path) return [field, ...path];
  }
  return undefined;
}
