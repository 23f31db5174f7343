import { field, flag, looseKeys, refuse } from '../../../streams/coercion.ts';

const WORDS = new Map([
  ['', true],
  ['1', true],
  ['0', false],
]);

/** A bare `?dryRun` asks for one: it must never be taken as leave to make the change. */
export const dryRunQuery = looseKeys({
  dryRun: field({ type: 'boolean', description: 'Only tell what would happen' }, (value) => {
    return WORDS.get(String(value)) ?? flag.safeParse(value).data ?? refuse('must be true or false');
  }),
});
