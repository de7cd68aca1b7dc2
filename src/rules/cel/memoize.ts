/** Caches the results of `make`. Keys can come from a model, so the cache holds at most 100. */
export function memoize<T>(make: (key: string) => T): (key: string) => T {
  const cache = new Map<string, T>();
  return (key) => {
    const value = cache.get(key) ?? make(key);
    if (cache.size >= 100) cache.clear();
    cache.set(key, value);
    return value;
  };
}
