// How much of a policy an audit put to the test.
import { type Policy, unguardedEffects } from "../check/policy.ts";
import type { Tally } from "./tally.ts";

/** `applied` is the sum of the next four. `skipped` and `unreached` count the times that the rule did not apply. */
export type RuleCoverage = { rule: string } & Record<
  "applied" | "passed" | "held" | "denied" | "undecided" | "skipped" | "unreached",
  number
>;

export type Coverage = {
  conversations: number;
  calls: number;
  rules: RuleCoverage[];
  /** The effects that no guard is on, the most called first. */
  unguarded: { tool: string; calls: number }[];
  /** The tools that the logs call, and the policy lacks. */
  unknownTools: string[];
};

/** A rule with `mode: warn` counts as denying, since that is what it would do if it were turned on. */
export function coverageOf(tally: Tally, policy: Policy): Coverage {
  const rules = [...tally.rules].map(([rule, { passed, held, skipped, unreached, ...rest }]) => {
    const [denied, undecided] = [rest.denied + rest.warned, rest.undecided + rest.unjudged];
    return { rule, applied: passed + held + denied + undecided, passed, held, denied, undecided, skipped, unreached };
  });
  const unguarded = unguardedEffects(policy).map((tool) => ({ tool, calls: tally.tools.get(tool) ?? 0 }));
  const { conversations, calls, unknownTools } = tally;
  unguarded.sort((a, b) => b.calls - a.calls);
  return { conversations, calls, rules, unguarded, unknownTools: [...unknownTools] };
}
