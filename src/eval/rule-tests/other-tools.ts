// Guards also bind tools that are not the agent's own: its sub-agents', and those that a gateway's client brings.
import { namesOf, type Policy, withClientTool } from "../../check/policy.ts";
import { Catalog } from "../../rules/catalog.ts";
import { Rulebook } from "../../rules/rulebook.ts";
import type { TestedCall } from "./format.ts";

/** The names of the agent's tools, and of its sub-agents' at any depth. */
export function familyTools({ tools }: Policy): string[] {
  return Catalog.of([], tools).family.names;
}

/** The policy that a call meets. A sub-agent's call meets only the guards with `inherit`. */
export function policyFor(policy: Policy, { tool, fromClient }: Pick<TestedCall, "tool" | "fromClient">): Policy {
  if (policy.tools.has(tool)) return policy;
  const inner = Catalog.of([], policy.tools).family.get(tool)?.ready;
  if (!inner) return fromClient ? withClientTool(policy, tool) : policy;
  const tools = new Map(policy.tools).set(tool, inner);
  const rules = new Rulebook({ ...policy.rules, guards: policy.rules.passedOn });
  return { ...policy, tools, names: namesOf(tools), rules };
}
