// Matches two records of a conversation where the client did not send its history back just as it was.
import { callsOf } from "./leftovers.ts";
import { timeOf } from "./merge.ts";
import { combine, type Draft, hashOf, hashOfCalls, isReply, isUnique, type Step } from "./steps.ts";

/** The replies from `start` on, each marked by its call's id or else by the user's words that it answers. */
export function repliesOf({ steps, scope }: Draft, start: number): { mark: number; index: number }[] {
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
export function continuation(earlier: Draft, later: Draft, index: number): number | undefined {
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

/** For a draft that ends with several calls: the key that its last step would have with only the first of them. */
export function keyOfFirstCall({ steps, scope }: Draft): number | undefined {
  const calls = callsOf(steps.at(-1)?.messages ?? []);
  return calls.length > 1 ? combine(steps.at(-2)?.key ?? scope, hashOfCalls(calls.slice(0, 1))) : undefined;
}

/** If `later` has the calls that `earlier` ends with, but each with its result before the next: its steps for them. */
export function spreadCalls(earlier: Draft, later: Draft): Step[] | undefined {
  const reply = earlier.steps.at(-1) as Step;
  const { length } = callsOf(reply.messages);
  const steps: Step[] = [];
  const calls = [];
  for (const step of later.steps.slice(earlier.steps.length - 1)) {
    if (calls.length >= length || step.kind === "user" || step.kind === "answer") break;
    const at = step.kind === "calls" ? timeOf(reply) : Infinity;
    steps.push({
      ...step,
      messages: at < timeOf(step) ? step.messages.map((each) => ({ ...each, at })) : step.messages,
    });
    calls.push(...callsOf(step.messages));
  }
  const last = steps.at(-1);
  if (!last || hashOfCalls(calls) !== reply.hash || steps[0]?.callId !== reply.callId) return undefined;
  last.end = reply.end;
  return steps;
}
