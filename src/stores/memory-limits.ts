// The counts of `limit` rules, in memory. Each count keeps a running sum, so its cost does not grow with its entries.
import { fromBillionths, toBillionths } from "../base/decimal.ts";
import type { Counter, LogEvent, Reservation } from "../log/events.ts";
import { checkRoom, counterName, limitChanges, onePerCount, windowStart } from "./common.ts";
import type { LimitCounts, LimitEntry } from "./store.ts";

type Entry = LimitEntry & Pick<Counter, "agent" | "rule"> & { count: Count; next?: Entry };

/**
 * A queue of entries, oldest first. `live` has those that are not released, and `sum` their total. They are kept for
 * `windowMs`, the longest window that the count has been used with.
 */
type Count = { first?: Entry; last?: Entry; live: Map<string, Entry>; sum: bigint; windowMs: number };

export class MemoryLimits implements LimitCounts {
  readonly #counts = new Map<string, Count>();
  /** The live entries, by their call's key, oldest first. */
  readonly #byKey = new Map<string, Entry[]>();
  readonly #now: () => number;

  constructor(now = () => Date.now()) {
    this.#now = now;
  }

  async used(counter: Counter, except?: string): Promise<number> {
    return fromBillionths(this.#used(counter, except));
  }

  async entries(counter: Counter, limit: number): Promise<LimitEntry[]> {
    const since = windowStart(counter, this.#now());
    const found = [...this.#byKey.values()]
      .flat()
      .filter((entry) => isUnder(entry, counter) && entry.at > since && entry.per === (counter.per ?? entry.per));
    return found
      .reverse()
      .slice(0, limit)
      .map(({ key, per, amount, max, at }) => ({ key, per, amount, max, at }));
  }

  async release(counter: Pick<Counter, "agent" | "rule">, key: string): Promise<boolean> {
    const entries = this.#byKey.get(key)?.filter((entry) => isUnder(entry, counter)) ?? [];
    for (const entry of entries) this.#remove(entry);
    return entries.length > 0;
  }

  /** Carries out what the events reserve and release, or throws `limit_reached` and changes nothing. */
  apply(events: readonly LogEvent[]): void {
    const { reserves, releases } = limitChanges(events);
    for (const limit of reserves?.limits ?? []) checkRoom(limit, this.#used(limit, reserves?.key));
    for (const key of releases) for (const entry of this.#byKey.get(key) ?? []) this.#remove(entry);
    if (reserves) this.add(reserves.key, reserves.limits);
  }

  /** Counts a call, whether or not there is room for it. */
  add(key: string, limits: readonly Reservation[]): void {
    for (const limit of onePerCount(limits)) {
      const { agent, rule, per, amount, max, windowMs = Infinity } = limit;
      const count: Count = this.#counts.get(counterName(limit)) ?? { live: new Map(), sum: 0n, windowMs };
      this.#counts.set(counterName(limit), count);
      const entry: Entry = { key, agent, rule, per, amount, max, at: this.#now(), count };
      if (count.first && count.last) count.last.next = entry;
      count.first ??= entry;
      count.last = entry;
      count.live.set(key, entry);
      count.sum += toBillionths(amount);
      this.#byKey.set(key, [...(this.#byKey.get(key) ?? []), entry]);
    }
  }

  #used(counter: Counter, except = ""): bigint {
    const count = this.#counts.get(counterName(counter));
    if (!count) return 0n;
    const now = this.#now();
    count.windowMs = Math.max(count.windowMs, counter.windowMs ?? Infinity);
    for (; count.first && count.first.at <= now - count.windowMs; count.first = count.first.next) {
      this.#remove(count.first);
    }
    const since = windowStart(counter, now);
    const excluded = new Set([count.live.get(except)]);
    for (let entry = count.first; entry && entry.at <= since; entry = entry.next) excluded.add(entry);
    let used = count.sum;
    for (const entry of excluded) if (entry && count.live.get(entry.key) === entry) used -= toBillionths(entry.amount);
    return used;
  }

  #remove(entry: Entry): void {
    const { key, count, amount } = entry;
    if (count.live.get(key) !== entry) return;
    count.live.delete(key);
    count.sum -= toBillionths(amount);
    const others = this.#byKey.get(key)?.filter((each) => each !== entry) ?? [];
    if (others.length > 0) this.#byKey.set(key, others);
    else this.#byKey.delete(key);
  }
}

function isUnder(entry: Entry, { agent, rule }: Pick<Counter, "agent" | "rule">): boolean {
  return entry.agent === agent && entry.rule === rule;
}
