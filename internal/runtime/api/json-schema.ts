import { z } from 'zod';

/** Marks a schema that also reads values which do not fit it, because it converts them or has a fallback. */
export const LENIENT = 'x-lenient';

/** The JSON Schema, draft 7, of the data as it travels. */
export const jsonSchemaOf = (schema: z.ZodType): Record<string, unknown> =>
  z.toJSONSchema(schema, {
    target: 'draft-7',
    io: 'input',
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }) {
      const { def } = zodSchema._zod;
      if (def.type === 'date') Object.assign(jsonSchema, { type: 'string', format: 'date-time' });
      const isPreprocessed = def.type === 'pipe' && def.in._zod.def.type === 'transform';
      if (def.type === 'catch' || isPreprocessed || ('coerce' in def && def.coerce)) jsonSchema[LENIENT] = true;
    },
  });
