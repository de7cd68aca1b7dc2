// Whether to ask a person about a call ahead of its turn, while an earlier call is paused, so that one pause lists both.
import type { CallState } from "../log/call-state.ts";
import { isOpen } from "../log/history.ts";
import type { Thread } from "../log/thread.ts";
import type { Guard } from "../rules/guards.ts";
import type { CallVerdict } from "./call.ts";
import { type Policy, toolOf } from "./policy.ts";

type Asking = Extract<CallVerdict, { outcome: "held" | "denied" }>;

export function mayNeedPerson(policy: Policy, call: CallState): boolean {
  return hasGuard(policy, call, "approve", "confirm");
}

/** `verdict` is the call's as things stand, with no judge asked. The call is checked again in its turn. */
export function isWorthAsking(policy: Policy, thread: Thread, call: CallState, verdict: Asking): boolean {
  const earlier = thread.calls.slice(thread.run.firstCall, call.position).filter(isOpen);
  // The earlier calls may take the room that this one needs.
  if (hasGuard(policy, call, "limit") && earlier.some((each) => hasGuard(policy, each, "limit"))) return false;

  if (verdict.hold?.kind === "confirmation") {
    // A "yes" goes to the first question. So none may come up in front of this one later, as after an approver's edit.
    const mayAskLater = (each: CallState) =>
      hasGuard(policy, each, "approve") || toolOf(policy, each)?.kind === "agent";
    return !hasGuard(policy, call, "judge") && !earlier.some(mayAskLater);
  }
  if (verdict.outcome === "held") return true;
  // It is denied for now, but an earlier call may change that. If the user has to confirm it then, that comes first.
  const { reads } = policy.rules.on(verdict.call.tool);
  return !hasGuard(policy, call, "confirm") && earlier.some(({ tool }) => reads === "everything" || reads.has(tool));
}

function hasGuard(policy: Policy, call: CallState, ...kinds: Guard["kind"][]): boolean {
  const tool = toolOf(policy, call);
  return tool !== undefined && policy.rules.on(tool).guards.some(({ kind }) => kinds.includes(kind));
}
