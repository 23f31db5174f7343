import {
  alternativesOf,
  definitionOf,
  hasFields,
  hasPart,
  isPlain,
  isUntaggedUnion,
  type Schema,
  schemaAt,
} from './schema-parts.ts';

const INSTANCES = new Set(['date', 'map', 'set', 'custom']);
const isGiven = (value: unknown): boolean => value !== undefined;

/** The path to a field that was given, and that some part of the schema declares, but that `read` lacks. */
export function lostField(schemas: Schema[], given: unknown, read: unknown): string[] | undefined {
  if (!hasFields(given)) return undefined;
  // A transform has filtered the list, so its items cannot be paired.
  if (Array.isArray(given) && Array.isArray(read) && read.length < given.findLastIndex(isGiven) + 1) return undefined;
  const alternatives = alternativesOf(schemas, 'given', read);
  // An object's schema takes an instance too, and keeps only the fields that it names.
  const isFlattened = !isPlain(given) && isPlain(read);
  if (isFlattened && alternatives.some((schema) => INSTANCES.has(definitionOf(schema).type))) return [];
  const kept = hasFields(read) ? read : {};
  for (const [name, inner] of Object.entries(given).filter(([, field]) => isGiven(field))) {
    const declared = alternatives.flatMap((schema) => schemaAt(schema, given, name) ?? []);
    const isNamed = Object.hasOwn(kept, name);
    // A transform declares the fields of its result, even those that it leaves undefined.
    if (declared.length === 0 && !isNamed) continue;
    const path = isNamed && isGiven(kept[name]) ? lostField(declared, inner, kept[name]) : [];
    if (path) return [name, ...path];
  }
  return undefined;
}

const mayHoldFields = hasPart(({ type }) =>
  ['object', 'record', 'any', 'unknown', 'custom', 'transform'].includes(type),
);

/** Without these parts, parsing removes only the fields that nothing declares. */
export const mayDropDeclaredFields = hasPart(
  (def) =>
    def.type === 'catch' ||
    isUntaggedUnion(def) ||
    (def.type === 'pipe' && mayHoldFields(def.in) && mayHoldFields(def.out)) ||
    (def.type !== 'string' && !!def.checks?.some((check) => check._zod.def.check === 'overwrite')),
);
