// Makes one draft of two that are known to be of the same conversation.
import { type Draft, rekey, type Step } from "./steps.ts";
import { weightOf } from "./values.ts";

/** Takes what `other` knows of the steps that they share. Gives the weight that this adds. */
export function merge(draft: Draft, other: Draft, shared: number): number {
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

export function timeOf({ messages }: Step): number {
  return messages.at(-1)?.at ?? Infinity;
}

/** Of two copies of a result, the one to keep is that which is known to have failed, or else was not cut. */
function detailOf({ messages }: Step): number {
  const result = messages.find((message) => message.role === "tool");
  return result?.isError ? Infinity : (result?.text.length ?? 0);
}

/** The conversation takes the id of its latest record, which has the most of it. */
export function append(draft: Draft, later: Draft, from: number): void {
  const { length } = draft.steps;
  for (const step of later.steps.slice(from)) draft.steps.push(step);
  rekey(draft.steps, draft.scope, length);
  Object.assign(draft, { id: later.id, log: later.log, hasReplies: draft.hasReplies || later.hasReplies });
}

/** A part that could not be read is reported once, though its path changes as it moves from a reply to the history. */
export function addUnread(draft: Draft, other: Draft): number {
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
