// The console bundles this file, so it imports nothing.
const MAX_NAMES = 5;

export type Changes = Record<'added' | 'changed' | 'removed', string[]>;

export const some = (names: string[]) =>
  [...names.slice(0, MAX_NAMES), ...(names.length > MAX_NAMES ? ['…'] : [])].join(', ');

export const describeChanges = (changes: Record<string, Changes>): string[] =>
  Object.entries(changes).map(([part, kinds]) => {
    const words = Object.entries(kinds).filter(([, names]) => names.length > 0);
    return `${part}: ${words.map(([kind, names]) => `${names.length} ${kind} (${some(names)})`).join('; ')}`;
  });
