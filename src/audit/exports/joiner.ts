// Joins the requests of each conversation in a request log, where every request repeats the history so far.
// A conversation is held until it has been quiet for long, since only a later request has the results of its calls,
// and only the earliest has the time of a message.
//
// A step's `end` says that some record ended there. A conversation has one record for each of its requests, so where
// two records end at the same step, they are of two conversations that only happen to be alike.
import { HeldDrafts } from "./held.ts";
import { addUnread, append, merge } from "./merge.ts";
import { continuation, keyOfFirstCall, repliesOf, spreadCalls } from "./overlap.ts";
import type { Memory } from "./recent.ts";
import { type Draft, firstEndOf, type Step } from "./steps.ts";

/** Each earlier part of a conversation that is put before it costs a pass over the whole. */
const MAX_STEPS_TO_MOVE = 2000;

export class Joiner {
  readonly #held: HeldDrafts;

  constructor(capacity: number, memory?: Memory) {
    this.#held = new HeldDrafts(capacity, memory);
  }

  get isEmpty(): boolean {
    return this.#held.isEmpty;
  }

  add(draft: Draft): void {
    this.#alignCalls(draft);
    const isJoined =
      this.#joinAsStart(draft) ||
      this.#joinAsContinuation(draft) ||
      this.#joinAfterOverlap(draft) ||
      this.#joinBeforeOverlap(draft);
    if (!isJoined) this.#held.hold(draft);
  }

  /** Gives up the conversations that have been quiet longest, until the rest fit. */
  takeExcess(): Draft[] {
    return this.#held.takeExcess((draft) => !this.#wasSentAgain(draft));
  }

  takeAll(): Draft[] {
    return this.#held.takeAll((draft) => !this.#wasSentAgain(draft));
  }

  /** Whether this is a single request with no reply, which another conversation also has and goes on from. */
  #wasSentAgain({ steps, hasReplies, unread }: Draft): boolean {
    const last = steps.at(-1) as Step;
    const isSingleRequest = last.end === "request" && firstEndOf(steps) === steps.length - 1;
    if (!isSingleRequest || hasReplies || unread.length > 0) return false;
    return this.#held.withStep(last.key).some((other) => other.steps.length > steps.length);
  }

  /**
   * Some clients send a reply's calls back one at a time, each with its result. The draft that ends with the whole reply
   * is rewritten in that way, whether it is the new one or one that is held, so that it is the start of the other.
   */
  #alignCalls(draft: Draft): void {
    const longer = this.#held.withStep(keyOfFirstCall(draft)).findLast((other) => spreadCalls(draft, other));
    if (longer) draft.steps.splice(-1, 1, ...(spreadCalls(draft, longer) ?? []));
    for (const { key } of draft.steps) {
      const shorter = this.#held.withFirstCall(key);
      const steps = shorter && spreadCalls(shorter, draft);
      if (!shorter || !steps) continue;
      this.#held.remove(shorter);
      shorter.steps.splice(-1, 1, ...steps);
      this.#held.hold(shorter);
    }
  }

  /** The draft is the start of a held conversation, as in a log with the newest first. */
  #joinAsStart(draft: Draft): boolean {
    const { steps } = draft;
    const fits = ({ steps: others }: Draft): boolean =>
      others.length > steps.length && steps.every((step, i) => canMerge(step, others[i] as Step));
    const longer = this.#findAlike(steps.at(-1) as Step, steps.length, fits);
    if (!longer) return false;
    const weight = merge(longer, draft, steps.length);
    this.#held.hold(longer, longer.steps.length, weight);
    return true;
  }

  /** A held conversation is the start of the draft. The longest such one is taken. */
  #joinAsContinuation(draft: Draft): boolean {
    const { steps } = draft;
    for (let length = firstEndOf(steps); length > 0; length--) {
      const step = steps[length - 1] as Step;
      const shorter = this.#findAlike(step, length, (other) => other.steps.length === length);
      if (shorter) {
        const weight = merge(shorter, draft, length);
        append(shorter, draft, length);
        this.#held.hold(shorter, length, weight);
        return true;
      }
      // Another record has gone on from this request already. So the draft is a retry or a branch, which `Repeats` tells.
      if (this.#held.withStep(step.key).some((other) => other.steps[length - 1]?.end)) break;
    }
    return false;
  }

  /** The draft goes on from a held conversation, but leaves out old turns, or the calls of old turns. */
  #joinAfterOverlap(draft: Draft): boolean {
    for (const { mark, index } of repliesOf(draft, 0).toReversed()) {
      const earlier = this.#held.withReply(mark);
      const from = earlier && continuation(earlier, draft, index);
      if (!earlier || !from) continue;
      const { length } = earlier.steps;
      addUnread(earlier, draft);
      append(earlier, draft, from);
      this.#held.hold(earlier, length);
      return true;
    }
    return false;
  }

  /** The same in a log with the newest first: a held conversation goes on from the draft. */
  #joinBeforeOverlap(draft: Draft): boolean {
    const last = repliesOf(draft, 0).at(-1);
    const later = last && this.#held.withReply(last.mark);
    if (!later || later.steps.length > MAX_STEPS_TO_MOVE) return false;
    const shared = repliesOf(later, 0).find(({ mark }) => mark === last.mark);
    const from = shared && continuation(draft, later, shared.index);
    if (!from) return false;
    this.#held.remove(later);
    addUnread(draft, later);
    append(draft, later, from);
    this.#held.hold(draft);
    return true;
  }

  /** The latest conversation that fits, of those whose first `length` steps end in `step`. The same call id counts most. */
  #findAlike({ key, callId }: Step, length: number, fits: (other: Draft) => boolean): Draft | undefined {
    const alike = this.#held.withStep(key);
    const withSameId = callId && alike.findLast((other) => other.steps[length - 1]?.callId === callId && fits(other));
    return withSameId || alike.findLast(fits);
  }
}

/** Whether two equal steps can be one: their calls' ids do not differ, and not both are the end of a record. */
function canMerge(step: Step, other: Step): boolean {
  const hasOtherId = step.callId && other.callId && step.callId !== other.callId;
  return !hasOtherId && !(step.end && other.end);
}
