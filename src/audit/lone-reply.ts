// A log may have a reply without its request, as a batch's output file does. Rules that read only the call or the answer
// can still be tried on it. The others would find breaches that are none, so they are left undecided.
import { memoise } from "../base/memoise.ts";
import type { Policy } from "../check/policy.ts";
import { COMPUTATIONS } from "../rules/computations.ts";
import type { Duty } from "../rules/duties.ts";
import { Undecided } from "../rules/facts.ts";
import type { Condition, Guard } from "../rules/guards.ts";
import { HELPERS } from "../rules/helpers.ts";
import { Rulebook } from "../rules/rulebook.ts";

const KNOWN_VARIABLES = ["args", "tool", "answer", "now"];

const UNDECIDED: Condition = {
  run: () => {
    throw new Undecided("The log lacks what came before this reply.");
  },
};

/** The ids of the rules that cannot be tried on a lone reply. Any duty may have been met before it. */
export function rulesNeedingHistory({ rules }: Policy): string[] {
  return [...rules.guards.filter(needsHistory), ...rules.duties].map(({ id }) => id);
}

/** The policy for a lone reply. */
export const withoutHistory = memoise((policy: Policy): Policy => {
  const undecided = <Rule extends Guard | Duty>(rule: Rule): Rule => ({ ...rule, when: UNDECIDED });
  const guards = policy.rules.guards.map((guard) => (needsHistory(guard) ? undecided(guard) : guard));
  return { ...policy, rules: new Rulebook({ ...policy.rules, guards, duties: policy.rules.duties.map(undecided) }) };
});

function needsHistory({ reads, calls, variables = [] }: Guard): boolean {
  return (
    reads === "everything" ||
    calls.some(({ name }) => name in HELPERS && !(name in COMPUTATIONS)) ||
    variables.some((name) => !KNOWN_VARIABLES.includes(name))
  );
}
