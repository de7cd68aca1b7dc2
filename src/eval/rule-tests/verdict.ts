// Puts a test's call or answer to the checker.
import { checkAnswer, type Draft, findDraft } from "../../check/answer.ts";
import { type CallVerdict, checkCall } from "../../check/call.ts";
import { describeUnmet, findOwed } from "../../check/duties.ts";
import type { Policy } from "../../check/policy.ts";
import type { Ports, Remarks } from "../../check/ports.ts";
import type { CallState } from "../../log/call-state.ts";
import type { Breach } from "../../log/events.ts";
import type { Thread } from "../../log/thread.ts";
import type { Outcome } from "./format.ts";

/** One form for calls and answers. An answer that is accepted is `allowed`. */
export type Verdict = Remarks & {
  outcome: Outcome;
  /** The guard that denied it, each call that is still owed, or each rule that holds it. */
  reasons: Breach[];
  /** Why it is invalid. */
  problem?: string;
  /** The answer that `outputFrom` built, which was checked in place of the test's. */
  built?: string;
};

export async function verdictOnCall(policy: Policy, thread: Thread, call: CallState, ports: Ports): Promise<Verdict> {
  const verdict = await checkCall(policy, thread, call, ports);
  switch (verdict.outcome) {
    case "invalid":
      return { ...verdict, reasons: [], problem: verdict.message };
    case "denied":
      return { ...verdict, reasons: [verdict.breach] };
    case "allowed":
      return { ...verdict, reasons: [] };
    case "held": {
      if (verdict.hold.kind === "approval") return { ...verdict, reasons: holdersOf(verdict) };
      // An approval is asked for only after the user's yes, and a test should see both.
      const confirmation = { question: verdict.hold.question, args: verdict.call.args };
      const confirmed = await checkCall(policy, thread, { ...call, confirmation }, ports);
      return { ...verdict, reasons: [verdict, confirmed].flatMap(holdersOf) };
    }
  }
}

function holdersOf(verdict: CallVerdict): Breach[] {
  if (verdict.outcome !== "held") return [];
  const { rules, question, message } = verdict.hold;
  return rules.map((rule) => ({ rule, message: question ?? message ?? "" }));
}

export async function verdictOnAnswer(policy: Policy, thread: Thread, ports: Ports): Promise<Verdict> {
  const { owed, undecided } = await findOwed(policy, thread, ports);
  // The thread ends with a reply that has no calls, so there is a draft.
  const draft = findDraft(policy, thread, owed, ports.now()) as Draft;
  const verdict = await checkAnswer(policy, thread, draft, ports);
  const shared = {
    ...verdict,
    undecided: [...undecided.map((duty) => ({ ...duty, lacks: "fact" as const })), ...verdict.undecided],
    built: draft.built && "value" in draft.built ? draft.text : undefined,
  };
  if (verdict.outcome === "accepted") return { ...shared, outcome: "allowed", reasons: [] };
  const unmet = owed.map((each) => ({ rule: each.rule, message: describeUnmet(each), error: each.error }));
  const reasons = verdict.breach ? [verdict.breach] : unmet;
  return reasons.length > 0
    ? { ...shared, outcome: "denied", reasons }
    : { ...shared, outcome: "invalid", reasons, problem: verdict.message };
}
