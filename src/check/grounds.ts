// What the rules read to reach a verdict on a call, as evidence for operators.
import type { HoldGrounds } from "../log/events.ts";
import { succeeded } from "../log/history.ts";
import type { FullGrounds } from "../log/readings.ts";
import { MAX_LOOKUPS } from "../rules/evidence.ts";
import type { Examined } from "../rules/guards.ts";
import { preview } from "../rules/values.ts";
import type { CallVerdict } from "./call.ts";

/** The verdict on a call that got as far as the rules. */
export type CheckedCall = Exclude<CallVerdict, { outcome: "invalid" }>;

/** A rule that denied, held, only warned, or was left undecided, has not been passed. */
export function groundsOf(verdict: CheckedCall): FullGrounds {
  const grounds: FullGrounds = { passed: [], skipped: [] };
  for (const examined of verdict.examined) {
    const { guard, applies, frame } = examined;
    if (applies && !isPassed(verdict, examined)) continue;
    grounds[applies ? "passed" : "skipped"].push({ rule: guard.id, saw: frame.sawBriefly() });
  }
  return grounds;
}

export function holdGroundsOf(verdict: CheckedCall): Pick<HoldGrounds, "held" | "lookups"> {
  const held = verdict.examined
    .filter((examined) => holdsCall(verdict, examined))
    .map(({ guard, frame, referral }) => ({
      rule: guard.id,
      saw: frame.sawBriefly(),
      ...(referral?.message && { message: referral.message }),
    }));
  const lookups = [...new Set(verdict.examined.flatMap(({ frame }) => frame.evidence.found))]
    .filter(succeeded)
    .sort((a, b) => a.position - b.position)
    .slice(-MAX_LOOKUPS)
    .map(({ tool, args, result, endedAt }) => ({
      tool,
      args: preview(args),
      result: preview(result),
      ...(endedAt !== undefined && { at: endedAt }),
    }));
  return { held, ...(lookups.length > 0 && { lookups }) };
}

function isPassed(verdict: CheckedCall, examined: Examined): boolean {
  const isAbout = ({ rule }: { rule?: string }): boolean => rule === examined.guard.id;
  if (examined.breach || holdsCall(verdict, examined)) return false;
  return !verdict.warnings.some(isAbout) && !verdict.undecided.some(isAbout);
}

/** While the user has yet to confirm, the approvals that follow hold the call too. */
function holdsCall(verdict: CheckedCall, { guard, referral }: Examined): boolean {
  const hold = verdict.outcome === "allowed" ? undefined : verdict.hold;
  if (!hold || !referral || guard.warnOnly) return false;
  return hold.rules.includes(guard.id) || (hold.kind === "confirmation" && guard.kind === "approve");
}
