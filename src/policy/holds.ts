// A check never waits for a person. It gives the hold to its caller, who brings it back once they have said yes.
import { equal } from "../base/json.ts";
import type { ValidCall } from "../check/arguments.ts";
import type { Hold } from "../check/hold.ts";
import type { CallPaused, CallProposed, EventBody } from "../log/events.ts";
import type { Pending } from "../log/result.ts";
import { deniedResult } from "./denials.ts";
import type { Held } from "./options.ts";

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
  const { kind, rules, message, question, expiresAt, args } = held;
  const pending: Pending = { call, tool, args, kind, rule: rules[0], rules, message, question, expiresAt };
  return { type: "call.paused", call, tool, pending: [pending], fingerprint };
}

/** Logs each yes as the loop would have, so that the checker weighs it in the same way. Those for other calls are left out. */
export function grantEvents(
  proposal: CallProposed,
  granted: readonly Held[],
  fingerprint: string,
  by: string | undefined,
): EventBody[] {
  const { call, tool } = proposal;
  const own = granted.filter((held) => held.call.tool === tool && equal(held.call.args, proposal.args));
  const lapsed = own.find(({ expiresAt = Infinity }) => expiresAt <= Date.now());
  if (lapsed) {
    const breach = { rule: lapsed.rules[0] ?? "", message: LAPSED[lapsed.kind] };
    return [{ type: "call.ended", call, tool, outcome: "denied", error: breach.message, breach }];
  }
  return own.flatMap((held): EventBody[] => [
    pauseEvent(proposal, held, fingerprint),
    { type: "call.decided", call, decision: held.kind === "approval" ? { approve: true, by } : { confirm: true, by } },
  ]);
}
