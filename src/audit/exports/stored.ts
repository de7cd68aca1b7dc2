// Completes a request that leaves out turns which the provider holds.
import type { Turn, Unread } from "../conversation.ts";
import type { Entry } from "./body.ts";
import { MIB, Recent } from "./recent.ts";
import { weightOf } from "./values.ts";

export class StoredTurns {
  readonly #turns = new Recent<string, readonly Turn[]>(40 * MIB);
  /** The entries that came before what they follow, by its id. */
  readonly #waiting = new Recent<string, Entry[]>(20 * MIB);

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
    this.#turns.takeExcess();
    return ready;
  }

  takeExcess(): Unread[] {
    return this.#waiting.takeExcess().flat().map(unreadOf);
  }

  takeAll(): Unread[] {
    return this.#waiting.takeAll().flat().map(unreadOf);
  }
}

/** It is not checked, since rules that read the history would find breaches that are none. */
function unreadOf({ place, follows }: Entry): Unread {
  return {
    place,
    problem: `This request was not checked, since the turns that it goes on from (${follows}) were not found.`,
  };
}
