import { alternativesOf, definitionOf, hasFields, type Schema, schemaAt } from '../api/schema-parts.ts';

/** These may make use of any field. */
const OPEN = ['any', 'unknown', 'custom', 'transform'];

/** The first field of this JSON, at any depth, that the schemas have no place for, and the names that they take there. */
export function unknownField(schemas: Schema[], json: unknown): { path: string[]; known: string[] } | undefined {
  if (!hasFields(json)) return undefined;
  const alternatives = alternativesOf(schemas, 'json', json);
  const definitions = alternatives.map(definitionOf);
  if (definitions.some(({ type }) => OPEN.includes(type))) return undefined;
  for (const name of Object.keys(json)) {
    // This runs for each field of each request, and `flatMap` is several times slower.
    const declared = alternatives.map((schema) => schemaAt(schema, json, name)).filter((it) => it !== undefined);
    if (declared.length === 0) {
      const shapes = Array.isArray(json) ? [] : definitions.flatMap((it) => (it.type === 'object' ? [it.shape] : []));
      // Where no object is expected, the schema says what is wrong.
      return shapes.length > 0 ? { path: [name], known: [...new Set(shapes.flatMap(Object.keys))] } : undefined;
    }
    const found = unknownField(declared, json[name]);
    if (found) return { ...found, path: [name, ...found.path] };
  }
  return undefined;
}
