const MAX_SIZE = 2000;

/** Remembers what `make` gives for a key. A full cache is emptied, which is cheaper than tracking use. */
export function cached<Key, Value>(cache: Map<Key, Value>, key: Key, make: () => Value): Value {
  const known = cache.get(key);
  if (known !== undefined) return known;
  if (cache.size >= MAX_SIZE) cache.clear();
  const value = make();
  cache.set(key, value);
  return value;
}
