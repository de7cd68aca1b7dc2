// Puts a call or an answer that has already happened to the checker, as if nobody had been asked about it yet.
import { parseExact } from "../base/json.ts";
import { unfence } from "../base/text.ts";
import { checkAnswer } from "../check/answer.ts";
import { checkCall, checkValidCall } from "../check/call.ts";
import { findOwed } from "../check/duties.ts";
import { type Policy, toolOf } from "../check/policy.ts";
import type { Ports } from "../check/ports.ts";
import { placeholderProblem } from "../check/redacted.ts";
import type { CallState } from "../log/call-state.ts";
import type { Reservation } from "../log/events.ts";
import type { Thread } from "../log/thread.ts";
import { ANSWER } from "../rules/guards.ts";
import { type Check, dutyOutcomes, guardOutcomes } from "./outcomes.ts";

/**
 * `reservations` is empty for a call that the rules would have stopped, which takes no room from later ones.
 * A run refuses a call with a redacted argument. With `allowsRedacted`, the rules are put to it instead.
 */
export async function checkPastCall(
  policy: Policy,
  thread: Thread,
  past: CallState,
  ports: Ports,
  { allowsRedacted = false } = {},
): Promise<{ check: Check; reservations: readonly Reservation[] }> {
  const call = { ...past, approvals: [], confirmation: undefined };
  const [{ args }, tool] = [call, toolOf(policy, call)];
  const verdict = await (tool && allowsRedacted && placeholderProblem(args)
    ? checkValidCall(policy, thread, call, { tool, args, value: args }, ports)
    : checkCall(policy, thread, call, ports));
  const check: Check = { call: call.position, tool: call.tool, content: args, outcomes: [] };
  if (verdict.outcome !== "invalid") check.outcomes = guardOutcomes(policy.rules.on(verdict.call.tool).guards, verdict);
  else check.invalid = { cause: tool ? "schema" : "unknown_tool", message: verdict.message };
  return { check, reservations: "reservations" in verdict ? verdict.reservations : [] };
}

/** A run would stop at an unmet duty. Here the guards are tried as well, so that no breach hides another. */
export async function checkPastAnswer(
  policy: Policy,
  thread: Thread,
  text: string,
  ports: Ports,
  dutyPorts = ports,
): Promise<Check> {
  const outcomes = dutyOutcomes(await findOwed(policy, thread, dutyPorts), thread);
  // The logged answer stands in for the one that `outputFrom` would build.
  const built = policy.rules.output && { value: parseExact(unfence(text)) ?? text };
  const verdict = await checkAnswer(policy, thread, { text, owed: [], built }, ports);
  const check: Check = { call: null, tool: ANSWER, content: text, outcomes };
  if (verdict.outcome === "rejected" && verdict.code === "invalid_output")
    check.invalid = { cause: "schema", message: verdict.message };
  else outcomes.push(...guardOutcomes(policy.rules.onAnswers, verdict));
  return check;
}
