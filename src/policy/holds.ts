// A check never waits for a person. It gives the hold to its caller, who brings it back once they have said yes.
import { equal, isObject, type Json } from "../base/json.ts";
import { parseArguments, type ValidCall } from "../check/arguments.ts";
import type { Hold } from "../check/hold.ts";
import type { CallPaused, CallProposed, EventBody } from "../log/events.ts";
import type { Decision, Pending } from "../log/result.ts";
import { breachOfHolders } from "../log/steps.ts";
import type { ReadyTool } from "../tools/toolbox.ts";
import { deniedResult } from "./denials.ts";
import type { Grant, Held } from "./verdicts.ts";

const LAPSED = {
  approval: "Nobody approved this call in time, so the approval lapsed.",
  confirmation: "The user did not confirm this call in time.",
};

/** `id` is the call's in the caller's conversation. */
export function heldVerdict(proposal: CallProposed, id: string | undefined, { args }: ValidCall, hold: Hold): Held {
  const { expiresMs, ...details } = hold;
  const refusal =
    hold.kind === "approval"
      ? "A person denied this call."
      : `The user was asked ${JSON.stringify(hold.question)}, and did not confirm. ${hold.message ?? ""}`.trimEnd();
  return {
    outcome: "held",
    rule: hold.rules[0] as string,
    ...details,
    ...(expiresMs !== undefined && { expiresAt: Date.now() + expiresMs }),
    args,
    call: { tool: proposal.tool, args: proposal.args },
    toolResult: deniedResult(id, refusal),
  };
}

export function pauseEvent({ call, tool }: CallProposed, held: Held, fingerprint: string): CallPaused {
  const { kind, rules, needs, signed, message, question, expiresAt, args } = held;
  const pending: Pending = {
    call,
    tool,
    args,
    kind,
    rule: rules[0],
    rules,
    needs,
    signed,
    message,
    question,
    expiresAt,
  };
  return { type: "call.paused", call, tool, pending: [pending], fingerprint };
}

/** Logs each yes as the loop would have, so that the checker weighs it in the same way. Those for other calls are left out. */
export async function grantEvents(
  proposal: CallProposed,
  ready: ReadyTool,
  granted: readonly Grant[],
  owner: string | undefined,
): Promise<EventBody[]> {
  const { call, tool, args: written } = proposal;
  const parsed = granted.length > 0 ? await parseArguments(ready, written) : undefined;
  if (!parsed || "problem" in parsed) return [];
  // The tool gets the arguments that the person saw, so those may differ from today's only in what the schema generates.
  const fits = (shown: Json): boolean =>
    ready.input.mayTransform ? agreeOn(written, shown, parsed.args) : equal(shown, parsed.args);
  const own = granted.filter((held) => held.call.tool === tool && equal(held.call.args, written) && fits(held.args));
  const lapsed = own.find(({ expiresAt = Infinity }) => expiresAt <= Date.now());
  if (lapsed) {
    const breach = breachOfHolders(lapsed.rules, LAPSED[lapsed.kind]);
    return [{ type: "call.ended", call, tool, outcome: "denied", error: breach.message, breach }];
  }
  return own.flatMap(({ by, roles, needs: _needs, signed: _signed, ...held }): EventBody[] => {
    // Logged without `needs`, the pause ends with this one decision. The checker then counts all the grants.
    const decision: Decision =
      held.kind === "approval" ? { approve: true, by, roles } : { confirm: true, by: by ?? owner };
    return [pauseEvent(proposal, held, ready.fingerprint), { type: "call.decided", call, decision }];
  });
}

/** Whether `a` and `b` are the same wherever `written` has a value. */
function agreeOn(written: Json | undefined, a: Json | undefined, b: Json | undefined): boolean {
  if (Array.isArray(written) && Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && written.every((item, i) => agreeOn(item, a[i], b[i]));
  }
  if (!isObject(written) || !isObject(a) || !isObject(b)) return equal(a, b);
  return Object.keys(written).every((key) => agreeOn(written[key], a[key], b[key]));
}
