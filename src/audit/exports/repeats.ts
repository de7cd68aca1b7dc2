// Tells how much of a conversation has been handed out before: it may be a retry or a branch of an earlier one,
// or may go on after that was let go. Only hashes are kept.
import type { Conversation, Unread } from "../conversation.ts";
import { hashOf } from "./hash.ts";
import { withoutPath } from "./merge.ts";
import { type Draft, firstEndOf, isReply, isUnique, messagesOf, type Step } from "./steps.ts";

/** What is remembered of a step that was handed out. */
type SeenStep = {
  /** Of its conversation. */
  id: string | number;
  at?: number;
  end?: Step["end"];
  callId?: string;
  /** How many conversations stopped here, and have not gone on since. */
  stopped: number;
};

const STEPS_IN_GENERATION = 100_000;

export class Repeats {
  /** By the steps' keys. When `#newer` is full, `#older` is forgotten. */
  #newer = new Map<number, SeenStep>();
  #older = new Map<number, SeenStep>();

  *handOut(draft: Draft): Generator<Conversation | Unread> {
    const { log, context, steps } = draft;
    const seen = this.#seenStartOf(steps);
    const earlier = earlierConversation(steps, seen);
    if (earlier?.stopped) earlier.stopped--;
    const id = earlier?.id ?? draft.id;
    const shared = earlier ? steps.slice(0, seen.length) : [];
    const hasNew = shared.length < steps.length;
    for (const [i, step] of shared.entries()) keepEarlierTime(step, seen[i]?.at);
    for (const [i, { key, end, callId, messages }] of steps.entries()) {
      const stopped = (seen[i]?.stopped ?? 0) + Number(hasNew && i === steps.length - 1);
      this.#remember(key, { id, at: messages.at(-1)?.at, end: end ?? seen[i]?.end, callId, stopped });
    }
    // A conversation's problems are remembered beside its steps, so that each is reported once.
    for (const unread of draft.unread) {
      const key = hashOf(withoutPath(unread.problem), steps[0]?.key);
      if (!earlier || !this.#find(key)) yield unread;
      this.#remember(key, { id, stopped: 0 });
    }
    const repeated = shared.reduce((sum, { messages }) => sum + messages.length, 0);
    if (hasNew) yield { id, log, messages: messagesOf(steps), context, repeated };
  }

  /** What is remembered of the first steps, as far as some conversation has had them. */
  #seenStartOf(steps: readonly Step[]): SeenStep[] {
    const seen: SeenStep[] = [];
    for (const { key } of steps) {
      const step = this.#find(key);
      if (!step) break;
      seen.push(step);
    }
    // A call that only has the same arguments is another call. A result's key already has its call's id.
    const [known, own] = [seen.at(-1)?.callId, steps[seen.length - 1]?.callId];
    if (known && own && known !== own) seen.pop();
    return seen;
  }

  #find(key: number): SeenStep | undefined {
    return this.#newer.get(key) ?? this.#older.get(key);
  }

  #remember(key: number, step: SeenStep): void {
    if (this.#newer.size >= STEPS_IN_GENERATION) [this.#older, this.#newer] = [this.#newer, new Map()];
    this.#newer.set(key, step);
  }
}

function keepEarlierTime(step: Step, at: number | undefined): void {
  if (at !== undefined) step.messages = step.messages.map((each) => ({ ...each, at: Math.min(at, each.at ?? at) }));
}

/**
 * The step that shows this conversation to be an earlier one, if any does. To begin alike is not enough: each
 * conversation has a first record of its own, so they are one only if one of them lacks a record that the other has.
 */
function earlierConversation(steps: readonly Step[], seen: readonly SeenStep[]): SeenStep | undefined {
  const firstEnd = firstEndOf(steps);
  const shared = steps.slice(0, seen.length);

  // They share a call with a random id. That is not enough for a single record, since identical lines count separately.
  const sameCall = shared.findIndex(({ kind, callId }) => kind === "result" && isUnique(callId));
  if (sameCall >= 0 && steps.findLastIndex(({ end }) => end) > firstEnd) return seen[sameCall];

  // All of this is the start of the other, which lacks its first record.
  if (seen.length === steps.length && !seen[firstEnd]?.end) return seen[firstEnd];

  // A user's first words, or a greeting, could be anyone's. So what they share must have a result, or a reply to those.
  const asked = steps.findIndex(({ kind }) => kind === "user");
  const answered = steps.findIndex((step, i) => i > asked && isReply(step));
  const sharesResult = shared.some(({ kind }) => kind === "result");
  return seen.slice(0, firstEnd + 1).findLast(({ end, stopped }, i) => {
    if (!sharesResult && (answered < 0 || i < answered)) return false;
    // The other lacks the first record of this one.
    if (i === firstEnd) return !end;
    // This lacks a record of the other's: it goes on where that stopped, or branches off after one of its requests.
    return stopped > 0 || (end === "request" && steps[firstEnd]?.end !== "whole");
  });
}
