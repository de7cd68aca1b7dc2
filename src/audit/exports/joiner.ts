// Joins the requests of each conversation in a request log, where every request repeats the history so far.
// A conversation is held until it has been quiet for long, since only a later request has the results of its calls,
// and only the earliest has the time of a message.
import { addUnread, append, merge } from "./merge.ts";
import { continuation, keyOfFirstCall, repliesOf, spreadCalls } from "./overlap.ts";
import { Recent } from "./recent.ts";
import type { Draft, Step } from "./steps.ts";
import { weightOf } from "./values.ts";

/** Of the conversations that are alike up to some step, such as a greeting, only the latest are tried. */
const MAX_ALIKE = 200;
/** Each earlier part of a conversation that is put before it costs a pass over the whole. */
const MAX_STEPS_TO_MOVE = 2000;
const STEP_WEIGHT = 400;

/** `order` is that in which the conversations began, and `firstCall` is a key of `#byFirstCall`. */
type Held = { draft: Draft; order: number; firstCall?: number };

export class Joiner {
  readonly #held: Recent<Draft, Held>;
  /** The conversations that have a step with this key. */
  readonly #byKey = new Map<number, Draft[]>();
  /** The latest conversation that has a reply, wherever in it. */
  readonly #byReply = new Map<number, Draft>();
  /** The latest conversation that ends with several calls, by `keyOfFirstCall`. */
  readonly #byFirstCall = new Map<number | undefined, Draft>();
  #count = 0;

  constructor(capacity: number) {
    this.#held = new Recent(capacity);
  }

  get isEmpty(): boolean {
    return this.#held.size === 0;
  }

  add(draft: Draft): void {
    this.#alignCalls(draft);
    if (this.#joinToLonger(draft) || this.#joinToShorter(draft) || this.#joinByOverlap(draft)) return;
    this.#hold(draft, 0);
  }

  /** Gives up the conversations that have been quiet longest, until the rest fit. */
  takeExcess(): Draft[] {
    return this.#release(this.#held.takeExcess());
  }

  takeAll(): Draft[] {
    return this.#release(this.#held.takeAll().sort((a, b) => a.order - b.order));
  }

  #release(released: readonly Held[]): Draft[] {
    const kept = released.map(({ draft }) => draft).filter((draft) => !this.#wasSentAgain(draft));
    for (const held of released) {
      this.#unindex(held.draft);
      this.#unindexEnd(held);
    }
    return kept;
  }

  /** Whether this is a lone request with no reply, which another conversation also has and goes on from. */
  #wasSentAgain({ steps, hasReplies, unread }: Draft): boolean {
    const last = steps.at(-1) as Step;
    if (hasReplies || last.end === "whole" || unread.length > 0 || steps.find(({ end }) => end) !== last) return false;
    return this.#alike(last).some((other) => other.steps.length > steps.length);
  }

  /** Some clients send a reply's calls back one at a time. The record with the reply is rewritten to match. */
  #alignCalls(draft: Draft): void {
    const longer = this.#byKey.get(keyOfFirstCall(draft) ?? -1)?.findLast((other) => spreadCalls(draft, other));
    if (longer) draft.steps.splice(-1, 1, ...(spreadCalls(draft, longer) ?? []));
    for (const { key } of draft.steps) {
      const shorter = this.#byFirstCall.get(key);
      const steps = shorter && spreadCalls(shorter, draft);
      if (!shorter || !steps) continue;
      this.#drop(shorter);
      shorter.steps.splice(-1, 1, ...steps);
      this.#hold(shorter, 0);
    }
  }

  /** For an earlier request that comes later, as in a log with the newest first. */
  #joinToLonger(draft: Draft): boolean {
    const { steps } = draft;
    const lacksIt = ({ steps: others }: Draft): boolean =>
      others.length > steps.length &&
      steps.every(
        ({ end, callId }, i) => !(end && others[i]?.end) && (!callId || (others[i]?.callId ?? callId) === callId),
      );
    const longer = bestOf(this.#alike(steps.at(-1) as Step), draft, steps.length, lacksIt);
    if (!longer) return false;
    const weight = merge(longer, draft, steps.length);
    this.#hold(longer, longer.steps.length, weight);
    return true;
  }

  /** Each request is continued once. Another that goes on from it is a retry or a branch, and stands alone. */
  #joinToShorter(draft: Draft): boolean {
    const { steps } = draft;
    for (let length = steps.findIndex(({ end }) => end); length > 0; length--) {
      const alike = this.#alike(steps[length - 1] as Step);
      const shorter = bestOf(alike, draft, length, (other) => other.steps.length === length);
      if (shorter) {
        const weight = merge(shorter, draft, length);
        append(shorter, draft, length);
        this.#hold(shorter, length, weight);
        return true;
      }
      if (alike.some((other) => other.steps[length - 1]?.end)) break;
    }
    return false;
  }

  /** For a client that leaves old turns, or the calls of old turns, out of its requests. */
  #joinByOverlap(draft: Draft): boolean {
    const replies = repliesOf(draft, 0);
    for (const { mark, index } of replies.toReversed()) {
      const earlier = this.#byReply.get(mark);
      const from = earlier && continuation(earlier, draft, index);
      if (!earlier || !from) continue;
      const { length } = earlier.steps;
      addUnread(earlier, draft);
      append(earlier, draft, from);
      this.#hold(earlier, length);
      return true;
    }
    const mark = replies.at(-1)?.mark;
    const later = mark === undefined ? undefined : this.#byReply.get(mark);
    if (!later || later.steps.length > MAX_STEPS_TO_MOVE) return false;
    const index = repliesOf(later, 0).find((reply) => reply.mark === mark)?.index;
    const from = index !== undefined && continuation(draft, later, index);
    if (!from) return false;
    this.#drop(later);
    addUnread(draft, later);
    append(draft, later, from);
    this.#hold(draft, 0);
    return true;
  }

  #alike({ key }: Step): readonly Draft[] {
    return this.#byKey.get(key) ?? [];
  }

  /** The steps from `start` on are new. */
  #hold(draft: Draft, start: number, otherWeight = 0): void {
    let weight = otherWeight + (start === 0 ? weightOf([draft.id, draft.context, draft.unread]) : 0);
    for (const { key, messages } of draft.steps.slice(start)) {
      weight += STEP_WEIGHT + weightOf(messages);
      const alike = this.#byKey.get(key);
      if (!alike) this.#byKey.set(key, [draft]);
      else if (alike.push(draft) > MAX_ALIKE) alike.shift();
    }
    for (const { mark } of repliesOf(draft, start)) this.#byReply.set(mark, draft);
    this.#unindexEnd(this.#held.get(draft));
    const firstCall = keyOfFirstCall(draft);
    if (firstCall !== undefined) this.#byFirstCall.set(firstCall, draft);
    this.#held.set(draft, { draft, firstCall, order: this.#held.get(draft)?.order ?? this.#count++ }, weight);
  }

  #drop(draft: Draft): void {
    this.#unindex(draft);
    this.#unindexEnd(this.#held.get(draft));
    this.#held.delete(draft);
  }

  #unindexEnd(held: Held | undefined): void {
    if (held && this.#byFirstCall.get(held.firstCall) === held.draft) this.#byFirstCall.delete(held.firstCall);
  }

  #unindex(draft: Draft): void {
    for (const { key } of draft.steps) {
      const alike = this.#byKey.get(key) ?? [];
      const index = alike.indexOf(draft);
      if (index >= 0) alike.splice(index, 1);
      if (alike.length === 0) this.#byKey.delete(key);
    }
    for (const { mark } of repliesOf(draft, 0)) if (this.#byReply.get(mark) === draft) this.#byReply.delete(mark);
  }
}

/** The latest conversation that fits. One whose call has the same id at the last shared step comes first. */
function bestOf(
  alike: readonly Draft[],
  draft: Draft,
  shared: number,
  fits: (other: Draft) => boolean,
): Draft | undefined {
  const callId = draft.steps[shared - 1]?.callId;
  const withSameId = callId && alike.findLast((other) => other.steps[shared - 1]?.callId === callId && fits(other));
  return withSameId || alike.findLast(fits);
}
