// Matches two records of a conversation where the client did not send its history back just as it was.
import { callsOf } from "../../log/messages.ts";
import { combine, hashOf } from "./hash.ts";
import { timeOf } from "./merge.ts";
import { type Draft, firstEndOf, hashOfCalls, isReply, isUnique, type Step } from "./steps.ts";

/**
 * The replies from step `start` on. A `mark` finds the same reply in a record with another history: it is a hash of the
 * reply with its call's id, or else with the user's words that it answers.
 */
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
 * The first step of `later` that is new, if it goes on from `earlier`. Its step `index` is the last reply of `earlier`.
 * All that it has before must be in `earlier` too, but for a summary in place of the first turns.
 */
export function continuation(earlier: Draft, later: Draft, index: number): number | undefined {
  const from = index + earlier.steps.length - earlier.steps.findLastIndex(isReply);
  const shortest = Math.min(earlier.steps.length, later.steps.length) - 1;
  // If one is the start of the other, a model that repeats itself could make them seem to overlap elsewhere too.
  const isStart = earlier.steps[shortest]?.key === later.steps[shortest]?.key;
  if (isStart || from > firstEndOf(later.steps)) return undefined;
  const { unmatched, sharesId, sharesWords } = matchBackwards(earlier.steps, later.steps, from);
  if (unmatched > index) return undefined;
  const isSame = sharesId
    ? later.steps.slice(0, unmatched).every(({ kind }) => kind === "user")
    : unmatched === 0 && sharesWords && earlier.hasReplies && later.hasReplies;
  return isSame ? from : undefined;
}

/** Matches the first `length` steps of `later` with the end of `earlier`, and counts those at the start that are left. */
function matchBackwards(earlier: readonly Step[], later: readonly Step[], length: number) {
  const match = { unmatched: length, sharesId: false, sharesWords: false };
  for (let i = earlier.length - 1; i >= 0 && match.unmatched > 0; i--) {
    const [old, step] = [earlier[i] as Step, later[match.unmatched - 1] as Step];
    if (old.hash === step.hash) {
      match.unmatched--;
      match.sharesId ||= isUnique(step.callId) && step.callId === old.callId;
      match.sharesWords ||= step.kind === "user";
      continue;
    }
    // A client may keep an answer, and drop the calls and results that led to it.
    const wasDropped = later[match.unmatched]?.kind === "answer" && (old.kind === "calls" || old.kind === "result");
    if (!wasDropped) break;
  }
  return match;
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
