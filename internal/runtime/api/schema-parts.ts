// What a schema is made of. All that knows how zod's schemas nest is here, so that no check misses a kind of nesting.
import { z } from 'zod';

export type Schema = z.core.$ZodType;
export type Fields = Record<string, unknown>;
type Definition = ReturnType<typeof definitionOf>;

export const definitionOf = (schema: Schema) => (schema as z.core.$ZodTypes)._zod.def;
export const hasFields = (value: unknown): value is Fields => typeof value === 'object' && value !== null;
export const isPlain = (value: unknown): value is Fields =>
  hasFields(value) && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value) === null;
export const isUntaggedUnion = (def: Definition): boolean => def.type === 'union' && !('discriminator' in def);
const takesAnything = (schema: Schema) => ['any', 'unknown'].includes(definitionOf(schema).type);

/** The entries of a definition that hold a schema or a list of them, beside an object's `shape` and a lazy `getter`. */
const LINKS = 'innerType options left right in out element items rest catchall valueType'.split(' ');
/** A function that makes a new schema for each level has no end. */
const MAX_SCHEMA_DEPTH = 100;

const linksOf = (def: Definition) =>
  LINKS.flatMap((name) => {
    const link: Schema | Schema[] | undefined = Reflect.get(def, name);
    return link ? [[name, link] as const] : [];
  });

function partsOf(schema: Schema): Schema[] {
  const def = definitionOf(schema);
  if (def.type === 'lazy') return [(schema as z.core.$ZodLazy)._zod.innerType];
  return [...linksOf(def).flatMap(([, link]) => link), ...(def.type === 'object' ? Object.values(def.shape) : [])];
}

/** Works an answer out once for each schema. */
export function perSchema<T>(compute: (schema: Schema) => T): (schema: Schema) => T {
  const answers = new WeakMap<Schema, T>();
  return (schema) => answers.get(schema) ?? (answers.set(schema, compute(schema)).get(schema) as T);
}

/** Makes a test of whether any part of a schema matches. A schema without end counts as a match. */
export const hasPart = (matches: (def: Definition) => boolean) =>
  perSchema((schema) => {
    const seen = new Set<Schema>();
    function search(part: Schema, depth: number): boolean {
      if (seen.has(part)) return false;
      seen.add(part);
      if (depth > MAX_SCHEMA_DEPTH || matches(definitionOf(part))) return true;
      return partsOf(part).some((inner) => search(inner, depth + 1));
    }
    return search(schema, 0);
  });

const hasCatch = hasPart(({ type }) => type === 'catch');

/** The schema as a writer must meet it: a `catch` fills in what was omitted, but does not replace a bad value. */
export const withoutFallbacks: (schema: Schema) => Schema = perSchema((schema) => {
  if (!hasCatch(schema)) return schema;
  const def = definitionOf(schema);
  const checks = (def.checks ?? []) as z.core.$ZodCheck<unknown>[];
  const inner = () => withoutFallbacks(partsOf(schema)[0] as Schema);
  if (def.type === 'lazy') return z.lazy(inner).check(...checks);
  if (def.type === 'catch') return z._default(inner(), () => z.parse(schema, undefined)).check(...checks);
  const changes: Fields = {};
  for (const [name, link] of linksOf(def)) {
    changes[name] = Array.isArray(link) ? link.map(withoutFallbacks) : withoutFallbacks(link);
  }
  if (def.type === 'object') {
    // Getters, as a field may lead back to this object.
    changes.shape = {};
    for (const [name, field] of Object.entries(def.shape)) {
      Object.defineProperty(changes.shape, name, { enumerable: true, get: () => withoutFallbacks(field) });
    }
  }
  return z.clone(schema, z.core.util.mergeDefs(def, changes));
});

/**
 * All that may describe one value, with wrappers, unions, intersections and pipes opened. `side` is whether the value is
 * JSON to be read or what a writer gave, and `tags` holds the literal fields that rule a union's options out.
 */
export function alternativesOf(schemas: Schema[], side: 'json' | 'given', tags: unknown): Schema[] {
  const all = new Set(schemas);
  const found: Schema[] = [];
  for (const schema of all) {
    const def = definitionOf(schema);
    let inner: Schema[] = [];
    if (def.type === 'union') inner = likelyOptions(def, tags);
    else if (def.type === 'pipe' && side === 'json') inner = [def.in];
    else if (def.type === 'pipe') inner = def.reverseTransform || takesAnything(def.in) ? [def.out] : [def.in, def.out];
    else if ('innerType' in def || def.type === 'lazy' || def.type === 'intersection') inner = partsOf(schema);
    else found.push(schema);
    for (const part of inner) all.add(part);
  }
  return found;
}

/** The options whose literal fields do not contradict the value, or all of them if there is none. */
export function likelyOptions({ options }: z.core.$ZodUnionDef, value: unknown): Schema[] {
  const likely = options.filter((option) => {
    const def = definitionOf(option);
    if (def.type !== 'object' || !hasFields(value)) return true;
    // A codec lists the values of its input, and the writer gives its output.
    const isLiteral = (field: Schema) => ['literal', 'enum'].includes(definitionOf(field).type);
    return Object.entries(def.shape).every(
      ([name, field]) =>
        !isLiteral(field) || value[name] === undefined || field._zod.values?.has(value[name] as string),
    );
  });
  return likely.length > 0 ? likely : [...options];
}

/** What the schema declares for one field or item of `value`, if anything. */
export function schemaAt(schema: Schema, value: object, name: string): Schema | undefined {
  const def = definitionOf(schema);
  if (takesAnything(schema)) return schema;
  if (Array.isArray(value)) {
    if (def.type === 'tuple') return def.items[Number(name)] ?? def.rest ?? undefined;
    return def.type === 'array' ? def.element : undefined;
  }
  if (def.type === 'object') return Object.hasOwn(def.shape, name) ? def.shape[name] : def.catchall;
  return def.type === 'record' ? def.valueType : undefined;
}
