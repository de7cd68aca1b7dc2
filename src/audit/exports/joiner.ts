// Joins the requests of each conversation in a request log, where every request repeats the history so far.
// A conversation is held until it has been quiet for long, since only a later request has the results of its calls,
// and only the earliest has the time of a message.

import { Recent } from "./recent.ts";
import { combine, type Draft, hashOf, isReply, isUnique, rekey, type Step } from "./steps.ts";
import { weightOf } from "./values.ts";

/** Of the conversations that are alike up to some step, such as a greeting, only the latest are tried. */
const MAX_ALIKE = 200;
/** Each earlier part of a conversation that is put before it costs a pass over the whole. */
const MAX_STEPS_TO_MOVE = 2000;
const STEP_WEIGHT = 400;

export class Joiner {
  /** Each conversation, with the order in which it began. */
  readonly #held: Recent<Draft, { draft: Draft; order: number }>;
  /** The conversations that have a step with this key. */
  readonly #byKey = new Map<number, Draft[]>();
  /** The latest conversation that has a reply, wherever in it. */
  readonly #byReply = new Map<number, Draft>();
  #count = 0;

  constructor(capacity: number) {
    this.#held = new Recent(capacity);
  }

  get isEmpty(): boolean {
    return this.#held.size === 0;
  }

  add(draft: Draft): void {
    if (this.#joinToLonger(draft) || this.#joinToShorter(draft) || this.#joinByOverlap(draft)) return;
    this.#hold(draft, 0);
  }

  /** Gives up the conversations that have been quiet longest, until the rest fit. */
  takeExcess(): Draft[] {
    return this.#release(this.#held.takeExcess().map(({ draft }) => draft));
  }

  takeAll(): Draft[] {
    const held = this.#held.takeAll().sort((a, b) => a.order - b.order);
    return this.#release(held.map(({ draft }) => draft));
  }

  #release(drafts: readonly Draft[]): Draft[] {
    const kept = drafts.filter((draft) => !this.#wasSentAgain(draft));
    for (const draft of drafts) this.#unindex(draft);
    return kept;
  }

  /** Whether this is a lone request with no reply, which another conversation also has and goes on from. */
  #wasSentAgain({ steps, hasReplies, unread }: Draft): boolean {
    const last = steps.at(-1) as Step;
    if (hasReplies || last.end === "whole" || unread.length > 0 || steps.find(({ end }) => end) !== last) return false;
    return this.#alike(last).some((other) => other.steps.length > steps.length);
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
    this.#unindex(later);
    this.#held.delete(later);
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
    this.#held.set(draft, this.#held.get(draft) ?? { draft, order: this.#count++ }, weight);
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

/** The replies from `start` on, each marked by its call's id or else by the user's words that it answers. */
function repliesOf({ steps, scope }: Draft, start: number): { mark: number; index: number }[] {
  const replies = [];
  let asked = steps.findLast(({ kind }, i) => i < start && kind === "user")?.hash ?? 0;
  for (let index = start; index < steps.length; index++) {
    const step = steps[index] as Step;
    if (step.kind === "user") asked = step.hash;
    if (!isReply(step)) continue;
    replies.push({
      mark: combine(combine(scope, step.hash), isUnique(step.callId) ? hashOf(step.callId) : asked),
      index,
    });
  }
  return replies;
}

/**
 * The first step of `later` that is new, if it goes on from `earlier`, whose last reply is its step `index`.
 * All that it has before must be in `earlier` too, but for a summary in place of the first turns.
 */
function continuation(earlier: Draft, later: Draft, index: number): number | undefined {
  const from = index + earlier.steps.length - earlier.steps.findLastIndex(isReply);
  const shortest = Math.min(earlier.steps.length, later.steps.length) - 1;
  // If one is the start of the other, a model that repeats itself could make them seem to overlap elsewhere too.
  const isStart = earlier.steps[shortest]?.key === later.steps[shortest]?.key;
  if (isStart || from > later.steps.findIndex(({ end }) => end)) return undefined;
  let left = from;
  let sharesId = false;
  let sharesWords = false;
  for (let i = earlier.steps.length - 1; i >= 0 && left > 0; i--) {
    const [old, step] = [earlier.steps[i] as Step, later.steps[left - 1] as Step];
    if (old.hash === step.hash) {
      left--;
      sharesId ||= isUnique(step.callId) && step.callId === old.callId;
      sharesWords ||= step.kind === "user";
    } else if (later.steps[left]?.kind !== "answer" || old.kind === "user" || old.kind === "answer") break;
  }
  const isAllKnown = later.steps.slice(0, left).every(({ kind }) => kind === "user");
  if (left > index) return undefined;
  const isSame = sharesId ? isAllKnown : left === 0 && sharesWords && earlier.hasReplies && later.hasReplies;
  return isSame ? from : undefined;
}

/** Takes what `other` knows of the steps that they share. Gives the weight that this adds. */
function merge(draft: Draft, other: Draft, shared: number): number {
  let weight = addUnread(draft, other);
  draft.hasReplies ||= other.hasReplies;
  for (let i = 0; i < shared; i++) {
    const [step, copy] = [draft.steps[i] as Step, other.steps[i] as Step];
    const at = Math.min(timeOf(step), timeOf(copy));
    step.end ??= copy.end;
    if (step.kind === "result" && detailOf(copy) > detailOf(step)) {
      weight += weightOf(copy.messages);
      step.messages = copy.messages;
    }
    if (at < timeOf(step)) step.messages = step.messages.map((message) => ({ ...message, at }));
  }
  return weight;
}

function timeOf({ messages }: Step): number {
  return messages.at(-1)?.at ?? Infinity;
}

/** Of two copies of a result, the one to keep is that which is known to have failed, or else was not cut. */
function detailOf({ messages }: Step): number {
  const result = messages.find((message) => message.role === "tool");
  return result?.isError ? Infinity : (result?.text.length ?? 0);
}

/** The conversation takes the id of its latest record, which has the most of it. */
function append(draft: Draft, later: Draft, from: number): void {
  const { length } = draft.steps;
  for (const step of later.steps.slice(from)) draft.steps.push(step);
  rekey(draft.steps, draft.scope, length);
  Object.assign(draft, { id: later.id, log: later.log, hasReplies: draft.hasReplies || later.hasReplies });
}

/** A part that could not be read is reported once, though its path changes as it moves from a reply to the history. */
function addUnread(draft: Draft, other: Draft): number {
  if (other.unread.length === 0) return 0;
  const known = draft.unread.map(({ problem }) => withoutPath(problem));
  const added = other.unread.filter(({ problem }) => {
    const index = known.indexOf(withoutPath(problem));
    return index < 0 || known.splice(index, 1).length === 0;
  });
  draft.unread = draft.unread.concat(added);
  return weightOf(added);
}

export function withoutPath(problem: string): string {
  return problem.slice(problem.indexOf(": ") + 1);
}
