// The conversations that the joiner holds, and the indexes by which it finds those that a new record may belong to.
import { keyOfFirstCall, repliesOf } from "./overlap.ts";
import { type Memory, Recent } from "./recent.ts";
import type { Draft } from "./steps.ts";
import { weightOf } from "./values.ts";

/** Of the conversations that are alike up to some step, such as a greeting, only the latest are found. */
const MAX_ALIKE = 200;
/** What a step and its entries in the indexes take, beside its messages. */
const STEP_WEIGHT = 400;

/** `order` is that in which the conversations began, and `firstCall` is the draft's key in `#byFirstCall`. */
type Held = { draft: Draft; order: number; firstCall?: number };

export class HeldDrafts {
  readonly #held: Recent<Draft, Held>;
  readonly #byStep = new Map<number, Draft[]>();
  readonly #byReply = new Map<number, Draft>();
  readonly #byFirstCall = new Map<number | undefined, Draft>();
  #count = 0;

  constructor(capacity: number, memory?: Memory) {
    this.#held = new Recent(capacity, memory);
  }

  get isEmpty(): boolean {
    return this.#held.size === 0;
  }

  /** Those that have a step with this key, and so are the same up to it. The latest comes last. */
  withStep(key: number | undefined): readonly Draft[] {
    return (key !== undefined && this.#byStep.get(key)) || [];
  }

  /** The latest that has a reply with this mark, wherever in it. */
  withReply(mark: number): Draft | undefined {
    return this.#byReply.get(mark);
  }

  /** The latest that ends with several calls, and whose `keyOfFirstCall` is `key`. */
  withFirstCall(key: number): Draft | undefined {
    return this.#byFirstCall.get(key);
  }

  /** Adds a draft, or notes that one has grown: by its steps from `firstNew` on, and by `otherWeight` in earlier ones. */
  hold(draft: Draft, firstNew = 0, otherWeight = 0): void {
    const before = this.#held.get(draft);
    let weight = otherWeight + (before ? 0 : weightOf([draft.id, draft.context, draft.unread]));
    for (const { key, messages } of draft.steps.slice(firstNew)) {
      weight += STEP_WEIGHT + weightOf(messages);
      const alike = this.#byStep.get(key);
      if (!alike) this.#byStep.set(key, [draft]);
      else if (alike.push(draft) > MAX_ALIKE) alike.shift();
    }
    for (const { mark } of repliesOf(draft, firstNew)) this.#byReply.set(mark, draft);
    if (before) this.#unindexFirstCall(before);
    const firstCall = keyOfFirstCall(draft);
    if (firstCall !== undefined) this.#byFirstCall.set(firstCall, draft);
    this.#held.set(draft, { draft, firstCall, order: before?.order ?? this.#count++ }, weight);
  }

  remove(draft: Draft): void {
    this.#unindex(this.#held.get(draft) as Held);
    this.#held.delete(draft);
  }

  /** Removes those that have been quiet longest, until the rest fit. It gives the ones that `keep` accepts. */
  takeExcess(keep: (draft: Draft) => boolean): Draft[] {
    return this.#release(this.#held.takeExcess(), keep);
  }

  takeAll(keep: (draft: Draft) => boolean): Draft[] {
    const all = this.#held.takeAll().sort((a, b) => a.order - b.order);
    return this.#release(all, keep);
  }

  /** `keep` is asked while all of them can still be found. */
  #release(released: readonly Held[], keep: (draft: Draft) => boolean): Draft[] {
    const kept = released.map(({ draft }) => draft).filter(keep);
    for (const held of released) this.#unindex(held);
    return kept;
  }

  #unindex(held: Held): void {
    const { draft } = held;
    for (const { key } of draft.steps) {
      const alike = this.#byStep.get(key) ?? [];
      const index = alike.indexOf(draft);
      if (index >= 0) alike.splice(index, 1);
      if (alike.length === 0) this.#byStep.delete(key);
    }
    for (const { mark } of repliesOf(draft, 0)) if (this.#byReply.get(mark) === draft) this.#byReply.delete(mark);
    this.#unindexFirstCall(held);
  }

  #unindexFirstCall({ draft, firstCall }: Held): void {
    if (this.#byFirstCall.get(firstCall) === draft) this.#byFirstCall.delete(firstCall);
  }
}
