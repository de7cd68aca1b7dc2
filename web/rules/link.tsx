// A link to a rule on the Rules page. An agent and its sub-agents may each have a rule of one id.
import { createContext, type VNode } from "preact";
import { useContext } from "preact/hooks";
import type { RuleDetail } from "../../src/server/runs/rule-schemas.ts";
import { href, type Query } from "../route.ts";

/** Stands for a sub-agent with no name, since its run does not say which tools lead to it. */
export const UNNAMED = "*";

/** The sub-agent whose steps are being drawn. */
export const SubAgent = createContext<string | undefined>(undefined);

export function RuleLink({ rule, isInherited }: { rule: string; isInherited?: boolean }): VNode {
  const subAgent = useContext(SubAgent);
  return (
    <a href={href("rules", { rule, subAgent: isInherited ? undefined : subAgent })}>
      <code>{rule}</code>
    </a>
  );
}

/** The rule that a link means. If its sub-agent has no such rule, that was inherited, and the topmost is taken. */
export function linkedRule(rules: readonly RuleDetail[], { rule, subAgent }: Query): RuleDetail | undefined {
  const named = rules.filter(({ id }) => id === rule);
  return named.find((each) => (subAgent === UNNAMED ? each.subAgent : each.subAgent === subAgent)) ?? named[0];
}
