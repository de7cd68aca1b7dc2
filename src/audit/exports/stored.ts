// Completes a request that leaves out turns which the provider holds.
import type { Turn } from "../conversation.ts";
import type { Entry } from "./body.ts";
import { type Memory, MIB, Recent } from "./recent.ts";
import { weightOf } from "./values.ts";

export class StoredTurns {
  readonly #turns: Recent<string, readonly Turn[]>;
  /** The entries that came before what they follow, by its id. */
  readonly #waiting: Recent<string, Entry[]>;

  constructor(memory: Memory) {
    this.#turns = new Recent(40 * MIB, memory);
    this.#waiting = new Recent(20 * MIB, memory);
  }

  /** The entries that are whole now: this one, unless it has to wait, and those that were waiting for it. */
  add(entry: Entry): Entry[] {
    if (entry.follows !== undefined && !this.#turns.get(entry.follows)) {
      const waiting = this.#waiting.get(entry.follows) ?? [];
      waiting.push(entry);
      this.#waiting.set(entry.follows, waiting, weightOf(entry));
      return [];
    }
    const ready = [entry];
    for (const each of ready) {
      if (each.follows !== undefined) each.request = [...(this.#turns.get(each.follows) ?? []), ...each.request];
      if (each.storedAs === undefined) continue;
      const turns = [...each.request, ...each.reply];
      this.#turns.delete(each.storedAs);
      this.#turns.set(each.storedAs, turns, weightOf(turns));
      for (const next of this.#waiting.get(each.storedAs) ?? []) ready.push(next);
      this.#waiting.delete(each.storedAs);
    }
    return ready;
  }

  /** Gives the entries that have waited too long. */
  takeExcess(): Entry[] {
    this.#turns.takeExcess();
    return this.#waiting.takeExcess().flat();
  }

  takeAll(): Entry[] {
    return this.#waiting.takeAll().flat();
  }
}
