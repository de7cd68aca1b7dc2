// Refuses an approval that cannot count, before it is logged. Whether the call may then run is for the checker to say.
import { BylawError } from "../base/errors.ts";
import { equal } from "../base/json.ts";
import type { Policy } from "../check/policy.ts";
import type { Decision, Pending } from "../log/result.ts";
import type { RunState } from "../log/run-state.ts";
import { type Approving, describeNeeds, isEdit, listedRules, recount, whyNotCounted } from "../log/signatures.ts";
import { guardsWithin } from "./sub-agent.ts";

/** `pending` with each rule's role and count as they are now, since the rules may have been edited while it waited. */
export function underRulesInForce(pending: Pending, policy: Policy, owner: string | undefined): Pending {
  if (pending.kind !== "approval") return pending;
  const inherited = policy.inherited?.flatMap((layer) => layer.guards) ?? [];
  const guards = [...inherited, ...(pending.call.includes("/") ? guardsWithin(policy) : policy.rules.guards)];
  const rules = listedRules(pending).map((listed) => {
    const [first, ...others] = guards.filter(({ id, kind }) => id === listed.id && kind === "approve");
    // Sub-agents may use one id for different rules. The checker knows which is meant.
    const isAmbiguous = others.some(({ quorum }) => !equal(quorum, first?.quorum));
    return isAmbiguous ? listed : { id: listed.id, quorum: first?.quorum };
  });
  if (!pending.needs && rules.every(({ quorum }) => !quorum)) return pending;
  return recount(pending, rules, pending.signed ?? [], owner);
}

/**
 * Throws `already_decided` if an approver saw other arguments, and `invalid_decision` if an approval cannot count. For
 * a sub-agent's call this is done in the topmost run, where the decision is given.
 */
export function checkApprovals(
  pending: readonly Pending[],
  decisions: Readonly<Record<string, Decision>>,
  policy: Policy,
  run: Pick<RunState, "id" | "owner">,
): void {
  for (const waiting of pending) {
    const decision = decisions[waiting.call];
    if (waiting.kind === "approval" && decision && "approve" in decision) {
      // A call that was stored before the agent had `redact` is shown as stored, and read here redacted.
      const shown = decision.shown && (policy.redactor?.json(decision.shown) ?? decision.shown);
      checkApproval(underRulesInForce(waiting, policy, run.owner), { ...decision, shown }, run);
    }
  }
}

function checkApproval(pending: Pending, decision: Approving, { id, owner }: Pick<RunState, "id" | "owner">): void {
  if (isOutdated(pending, decision)) throw editedSince(id, pending.call);
  const reason = whyNotCounted(pending, decision, owner, { isEditing: isEdit(pending, decision) });
  if (reason === undefined) return;
  const needs = describeNeeds(pending.needs);
  throw new BylawError("invalid_decision", needs ? `${reason} ${pending.call} needs ${needs}.` : reason);
}

/** Whether a decision that could be given earlier still can, under the rules in force. */
export function wouldCount(waiting: Pending, decision: Decision, policy: Policy, owner: string | undefined): boolean {
  if (!("approve" in decision)) return true;
  const pending = underRulesInForce(waiting, policy, owner);
  return whyNotCounted(pending, decision, owner, { isEditing: isEdit(pending, decision) }) === undefined;
}

/** Whether the decision approves other arguments than those that the call has now. */
export function isOutdated({ args }: Pending, decision: Decision): boolean {
  return "approve" in decision && decision.shown !== undefined && !equal(decision.shown, args);
}

export function editedSince(run: string, call: string): BylawError {
  const message = `The arguments of ${call} of ${run} have been edited since they were shown. Look at them again.`;
  return new BylawError("already_decided", message);
}
