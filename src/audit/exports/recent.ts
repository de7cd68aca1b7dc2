// What the readers remember between records, within a fixed amount of memory.

export const MIB = 2 ** 20;

/** The maps that share one limit, beside the limit that each has. */
export class Memory {
  readonly maps: { weight: number }[] = [];
  readonly #capacity: number;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  /** When they are too heavy together, the heaviest makes room. */
  mustShrink(map: { weight: number }): boolean {
    const total = this.maps.reduce((sum, { weight }) => sum + weight, 0);
    return total > this.#capacity && this.maps.every(({ weight }) => weight <= map.weight);
  }
}

/** A map whose entries have weights. It is up to its owner to take out those that no longer fit. */
export class Recent<K, V> {
  readonly #entries = new Map<K, { value: V; weight: number }>();
  readonly #capacity: number;
  readonly #memory: Memory | undefined;
  #weight = 0;

  constructor(capacity: number, memory?: Memory) {
    this.#capacity = capacity;
    this.#memory = memory;
    memory?.maps.push(this);
  }

  get weight(): number {
    return this.#weight;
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
    if (this.#weight <= this.#capacity && !this.#memory?.mustShrink(this)) return taken;
    const target = 0.9 * Math.min(this.#weight, this.#capacity);
    for (const [key, { value }] of this.#entries) {
      if (this.#weight <= target) break;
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
