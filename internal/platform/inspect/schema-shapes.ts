// Reads the JSON Schema that zod writes as a list of simple alternatives, with no references, unions or intersections.
import { LENIENT } from '../../runtime/api/json-schema.ts';

type Bound = 'minimum' | 'maximum' | 'exclusiveMinimum' | 'exclusiveMaximum' | 'multipleOf';
type Length = 'minLength' | 'maxLength' | 'minItems' | 'maxItems';

export interface Keywords extends Partial<Record<Bound | Length, number>> {
  $ref?: string;
  definitions?: Record<string, Schema>;
  anyOf?: Schema[];
  oneOf?: Schema[];
  allOf?: Schema[];
  not?: Schema;
  type?: string | string[];
  const?: unknown;
  enum?: unknown[];
  default?: unknown;
  format?: string;
  pattern?: string;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema;
  propertyNames?: Schema;
  items?: Schema | Schema[];
  additionalItems?: Schema;
  [LENIENT]?: boolean;
}

export type Schema = Keywords | boolean;

/** One type, or one value of it. Without a type it is anything. */
export interface Shape extends Keywords {
  type?: string;
  patterns?: string[];
}

const typeOf = (value: unknown): string =>
  value === null ? 'null' : Number.isInteger(value) ? 'integer' : typeof value;

/** The alternatives of the schemas in one document. A schema always gives the same objects, so recursion can be noticed. */
export class Shapes {
  readonly #root: Keywords;
  readonly #known = new Map<Schema, Shape[]>();

  constructor(root: Keywords) {
    this.#root = root;
  }

  of(schema: Schema): Shape[] {
    let shapes = this.#known.get(schema);
    if (shapes) return shapes;
    // A union that contains itself gains no alternative by that.
    this.#known.set(schema, []);
    shapes = typeof schema === 'boolean' ? (schema ? [{}] : []) : this.#expand(schema);
    this.#known.set(schema, shapes);
    return shapes;
  }

  /** Whether a field of this schema is filled in when it is left out. The default may lie inside a union or a reference. */
  hasDefault(schema: Schema): boolean {
    const parts = new Set([schema]);
    for (const part of parts) {
      if (typeof part === 'boolean') continue;
      if ('default' in part) return true;
      const { $ref, anyOf = [], allOf = [] } = part;
      for (const inner of [...anyOf, ...allOf, ...($ref ? [this.#target($ref)] : [])]) parts.add(inner);
    }
    return false;
  }

  #expand({ $ref, anyOf, oneOf, allOf = [], not, enum: values, type, pattern, ...rest }: Keywords): Shape[] {
    if (not) return [];
    const own = { ...rest, ...(pattern && { patterns: [pattern] }) };
    const literals = 'const' in rest ? [rest.const] : values;
    const typed = (name: string): Shape[] => {
      if (name === 'null') return [{ ...own, type: name, const: null }];
      return name === 'boolean'
        ? [true, false].map((it) => ({ ...own, type: name, const: it }))
        : [{ ...own, type: name }];
    };
    const simple =
      literals?.map((value) => ({ ...own, type: typeOf(value), const: value })) ??
      (type ? [type].flat().flatMap(typed) : [own]);
    const options = anyOf ?? oneOf;
    const parts = [
      ...($ref ? [this.of(this.#target($ref))] : []),
      ...(options ? [options.flatMap((option) => this.of(option))] : []),
      ...allOf.map((part) => this.of(part)),
    ];
    return parts.reduce((shapes, part) => shapes.flatMap((one) => part.flatMap((other) => both(one, other))), simple);
  }

  #target(ref: string): Schema {
    if (ref === '#') return this.#root;
    const name = ref.slice('#/definitions/'.length).replaceAll('~1', '/').replaceAll('~0', '~');
    return this.#root.definitions?.[name] ?? true;
  }
}

const isNumeric = ({ type }: Shape) => type === 'number' || type === 'integer';

/** What fits two shapes at once. Nothing if they exclude each other. */
function both(one: Shape, other: Shape): Shape[] {
  if (!one.type && !one[LENIENT] && Object.keys(one).every((keyword) => !CONSTRAINT.test(keyword))) return [other];
  const agree = !one.type || !other.type || one.type === other.type || (isNumeric(one) && isNumeric(other));
  if (!agree || ('const' in one && 'const' in other && one.const !== other.const)) return [];
  const shape: Shape = { ...one, ...other, patterns: [...(one.patterns ?? []), ...(other.patterns ?? [])] };
  if (one.type === 'integer') shape.type = one.type;
  for (const [keywords, tighter] of TIGHTER) {
    for (const keyword of keywords) {
      const [a, b] = [one[keyword], other[keyword]];
      if (a !== undefined && b !== undefined) shape[keyword] = tighter(a, b);
    }
  }
  shape.required = [...(one.required ?? []), ...(other.required ?? [])];
  shape.properties = { ...one.properties, ...other.properties };
  for (const [name, field] of Object.entries(one.properties ?? {})) {
    const theirs = other.properties?.[name];
    if (theirs !== undefined) shape.properties[name] = { allOf: [field, theirs] };
  }
  return [shape];
}

const CONSTRAINT = /^(m(in|ax|ultiple)|exclusive|pattern|format|items|propert|required)/;

const TIGHTER = [
  [['minimum', 'exclusiveMinimum', 'minLength', 'minItems'], Math.max],
  [['maximum', 'exclusiveMaximum', 'maxLength', 'maxItems'], Math.min],
] as const;
