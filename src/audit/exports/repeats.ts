// Tells how much of a conversation has been handed out before: it may be a retry or a branch of an earlier one,
// or may go on after that was let go. Only hashes are kept.
import type { Conversation, Unread } from "../conversation.ts";
import { withoutPath } from "./merge.ts";
import { type Draft, hashOf, isReply, isUnique, messagesOf, type Step } from "./steps.ts";

/** What is known of a step that was handed out. */
type Trail = {
  id: string | number;
  at?: number;
  end?: Step["end"];
  callId?: string;
  /** How many conversations stopped here, and have not gone on since. */
  stopped: number;
};

const STEPS_IN_GENERATION = 100_000;

export class Repeats {
  /** When `#newer` is full, `#older` is forgotten. */
  #newer = new Map<number, Trail>();
  #older = new Map<number, Trail>();

  *handOut(draft: Draft): Generator<Conversation | Unread> {
    const { log, context, steps } = draft;
    const trails = this.#trailsOf(steps);
    const link = linkOf(steps, trails);
    if (link?.stopped) link.stopped--;
    const id = link?.id ?? draft.id;
    const shared = link ? steps.slice(0, trails.length) : [];
    for (const [i, step] of shared.entries()) {
      const at = trails[i]?.at;
      if (at !== undefined) step.messages = step.messages.map((each) => ({ ...each, at: Math.min(at, each.at ?? at) }));
    }
    for (const [i, { key, end, callId, messages }] of steps.entries()) {
      const [known, isLast] = [trails[i], i === steps.length - 1];
      const stopped = (known?.stopped ?? 0) + Number(isLast && shared.length < steps.length);
      this.#keep(key, { id, at: messages.at(-1)?.at, end: end ?? known?.end, callId, stopped });
    }
    for (const unread of draft.unread) {
      const key = hashOf(withoutPath(unread.problem), steps[0]?.key);
      if (!link || !this.#find(key)) yield unread;
      this.#keep(key, { id, stopped: 0 });
    }
    const repeated = shared.reduce((sum, { messages }) => sum + messages.length, 0);
    if (shared.length < steps.length) yield { id, log, messages: messagesOf(steps), context, repeated };
  }

  /** For as many of the first steps as were handed out before. */
  #trailsOf(steps: readonly Step[]): Trail[] {
    const trails: Trail[] = [];
    for (const { key } of steps) {
      const trail = this.#find(key);
      if (!trail) break;
      trails.push(trail);
    }
    // A call that only has the same arguments is another call. A result's key already has its call's id.
    const [known, own] = [trails.at(-1)?.callId, steps[trails.length - 1]?.callId];
    if (known && own && known !== own) trails.pop();
    return trails;
  }

  #find(key: number): Trail | undefined {
    return this.#newer.get(key) ?? this.#older.get(key);
  }

  #keep(key: number, trail: Trail): void {
    if (this.#newer.size >= STEPS_IN_GENERATION) [this.#older, this.#newer] = [this.#newer, new Map()];
    this.#newer.set(key, trail);
  }
}

/**
 * The step that shows this conversation to be an earlier one, if any does. To begin alike is not enough: each
 * conversation has a first record of its own, so they are one only if one of them lacks a record that the other has.
 */
function linkOf(steps: readonly Step[], trails: readonly Trail[]): Trail | undefined {
  const first = steps.findIndex(({ end }) => end);
  const isWhole = steps[first]?.end === "whole";
  // A random id shows it too, but not for a lone record: identical lines of whole conversations count separately.
  const sameCall = steps.findIndex(({ kind, callId }, i) => i < trails.length && kind === "result" && isUnique(callId));
  if (sameCall >= 0 && steps.findLastIndex(({ end }) => end) > first) return trails[sameCall];
  if (trails.length === steps.length && !trails[first]?.end) return trails[first];
  // A user's first words, or a greeting, could be anyone's.
  const asked = steps.findIndex(({ kind }) => kind === "user");
  const answered = steps.findIndex((step, i) => i > asked && isReply(step));
  const sharesResult = steps.slice(0, trails.length).some(({ kind }) => kind === "result");
  return trails.slice(0, first + 1).findLast((trail, i) => {
    if (!sharesResult && (answered < 0 || i < answered)) return false;
    return i === first ? !trail.end : trail.stopped > 0 || (trail.end === "request" && !isWhole);
  });
}
