/** `make`, with its results kept. Keys can come from a model, so only so many are kept. */
export function remembered<T>(make: (key: string) => T): (key: string) => T {
  const made = new Map<string, T>();
  return (key) => {
    const value = made.get(key) ?? make(key);
    if (made.size >= 100) made.clear();
    made.set(key, value);
    return value;
  };
}
