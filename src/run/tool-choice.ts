// Decides what the model's next reply must be. No guarantee depends on it: a forced call meets the rules like any other.
import { equal, hasFields } from "../base/json.ts";
import type { Owed } from "../check/duties.ts";
import { isNothingButACall, leakedTools } from "../check/leaks.ts";
import { aliasOf, nameOf, type Policy } from "../check/policy.ts";
import type { CallState } from "../log/call-state.ts";
import type { Breach } from "../log/events.ts";
import { textOf } from "../log/messages.ts";
import type { Thread } from "../log/thread.ts";
import type { ToolChoice } from "../models/model.ts";
import type { Run } from "./run.ts";

type Lookup = NonNullable<Breach["lookup"]>;

/** `owed` is what the model has been told to call. */
export function toolChoiceOf({ agent, thread, constraints }: Run, owed: readonly Owed[]): ToolChoice {
  const { policy, offer } = agent;
  const callers = constraints.toolChoice?.(thread) ?? "auto";
  const oneOf = (calls: readonly Lookup[]): ToolChoice =>
    calls.map(({ tool, args }) => ({ name: aliasOf(policy, tool), args }));

  // An inherited guard may miss a call that only the agent above can make.
  const lookups = missedLookups(thread).filter(({ tool }) => policy.names.has(aliasOf(policy, tool)));
  const isOpen = callers === "auto" || callers === "required";
  if (lookups.length > 0 && isOpen) return oneOf(lookups);
  if (owed.length > 0) {
    // After a failed call any tool will do, since another may have to come first.
    const hasFailed = thread.calls.length > thread.run.firstCall && thread.calls.at(-1)?.outcome !== "ok";
    return hasFailed ? "required" : oneOf(owed);
  }
  const meant = isOpen ? callsLeftInText(policy, thread) : [];
  if (meant.length > 0) return meant;
  // An answer in the wrong form is rewritten with tools off, which lets any server enforce the schema.
  return thread.run.rejectedFor === "output" && offer.specs.length > 0 ? "none" : callers;
}

/**
 * The look-ups that the latest reply's calls were denied for, and that have not been tried since. Each is forced once
 * in a run, so that a model whose look-up fails is free to tell the user.
 */
function missedLookups(thread: Thread): Lookup[] {
  const { calls, run } = thread;
  return (run.reply?.parts ?? []).flatMap((part) => {
    const denied = part.type === "call" ? thread.call(part.id) : undefined;
    const lookup = denied && lookupOf(denied);
    if (!denied || !lookup) return [];
    const wasForced = (call: CallState): boolean =>
      call.reply !== denied.reply && equal(lookupOf(call) ?? null, lookup);
    const isTry = (call: CallState): boolean => call.tool === lookup.tool && hasFields(call.args, lookup.args);
    const isSettled =
      calls.slice(run.firstCall, denied.position).some(wasForced) || calls.slice(denied.position + 1).some(isTry);
    return isSettled ? [] : [lookup];
  });
}

/**
 * The calls in an answer that has just been sent back. Merely told to make them, a small model says that it has.
 * The text may instead be an offer or a report, so an effect is forced only where it can be neither.
 */
function callsLeftInText(policy: Policy, thread: Thread): { name: string }[] {
  if (thread.run.rejectedFor !== "reminder") return [];
  const text = textOf(thread.transcript.messages().findLast((message) => message.role === "assistant")?.parts ?? []);
  const isMeant = (name: string): boolean => {
    const tool = nameOf(policy, name);
    const isTry = (call: CallState): boolean => call.tool === tool && call.started;
    if (policy.tools.get(tool)?.definition.readOnly) return !thread.callsOf(thread.run).some(isTry);
    return isNothingButACall(text) && !thread.calls.some(isTry);
  };
  return leakedTools(policy, thread, text)
    .filter(isMeant)
    .map((name) => ({ name }));
}

function lookupOf(call: CallState): Lookup | undefined {
  return call.ended?.breach?.lookup;
}
