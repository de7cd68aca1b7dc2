// What the readers remember between records, within a fixed amount of memory.

export const MIB = 2 ** 20;

/** A map whose entries have weights. It is up to its owner to take out those that no longer fit. */
export class Recent<K, V> {
  readonly #entries = new Map<K, { value: V; weight: number }>();
  readonly #capacity: number;
  #weight = 0;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get size(): number {
    return this.#entries.size;
  }

  get(key: K): V | undefined {
    return this.#entries.get(key)?.value;
  }

  /** Makes this the newest entry, and adds to its weight. */
  set(key: K, value: V, addedWeight: number): void {
    const weight = (this.#entries.get(key)?.weight ?? 0) + addedWeight;
    this.#entries.delete(key);
    this.#entries.set(key, { value, weight });
    this.#weight += addedWeight;
  }

  delete(key: K): void {
    this.#weight -= this.#entries.get(key)?.weight ?? 0;
    this.#entries.delete(key);
  }

  /** Once it is full, takes out the entries that were set longest ago. It takes a tenth, so that this is seldom. */
  takeExcess(): V[] {
    const taken: V[] = [];
    if (this.#weight <= this.#capacity) return taken;
    for (const [key, { value }] of this.#entries) {
      if (this.#weight <= 0.9 * this.#capacity) break;
      this.delete(key);
      taken.push(value);
    }
    return taken;
  }

  takeAll(): V[] {
    const all = [...this.#entries.values()].map(({ value }) => value);
    this.#entries.clear();
    this.#weight = 0;
    return all;
  }
}
