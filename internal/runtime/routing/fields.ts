// What a schema takes as input, read from its definition. It imports no library, as every command loads it.
import type { z } from 'zod';

export type Schema = z.core.$ZodType;
type Definition = z.core.$ZodTypes['_zod']['def'];

const definitionOf = (schema: Schema): Definition => (schema as z.core.$ZodTypes)._zod.def;

/** The kinds of value that it takes, with wrappers such as `optional` removed and unions taken apart. */
export function alternativesOf(schema: Schema): Definition[] {
  const def = definitionOf(schema);
  if (def.type === 'union') return def.options.flatMap(alternativesOf);
  if (def.type === 'intersection') return [def.left, def.right].flatMap(alternativesOf);
  if (def.type === 'lazy') return alternativesOf((schema as z.core.$ZodLazy)._zod.innerType);
  if (def.type === 'pipe') return alternativesOf(definitionOf(def.in).type === 'transform' ? def.out : def.in);
  if (def.type === 'nullable') return [...alternativesOf(def.innerType), { type: 'null' }];
  return 'innerType' in def ? alternativesOf(def.innerType) : [def];
}

export interface Fields {
  /** A field has several schemas if several members of a union have it. */
  readonly named: ReadonlyMap<string, Schema[]>;
  /** The schemas of any other field. Absent if it takes no other, and empty if it takes any value. */
  readonly others: Schema[] | undefined;
}

export function fieldsOf(schema: Schema): Fields {
  const named = new Map<string, Schema[]>();
  let others: Schema[] | undefined;
  for (const def of alternativesOf(schema)) {
    if (def.type === 'object') {
      for (const [name, field] of Object.entries(def.shape)) named.set(name, [...(named.get(name) ?? []), field]);
      if (def.catchall && definitionOf(def.catchall).type !== 'never') others = [...(others ?? []), def.catchall];
    } else if (def.type === 'record') {
      others = [...(others ?? []), def.valueType];
    } else if (['any', 'unknown', 'custom', 'transform'].includes(def.type)) {
      others ??= [];
    }
  }
  return { named, others };
}
