// Describes the agent for operators. Models appear only by id, since their options contain API keys.
import type { Json } from "../../base/json.ts";
import type { Rule } from "../../rules/definition.ts";
import { GUARD_KINDS } from "../../rules/definition.ts";
import type { CompiledAgent } from "../../run/compiled.ts";
import type { AgentInfo, RuleInfo } from "../api.ts";

export function describeAgent({ options, policy, models, reviewers }: CompiledAgent): AgentInfo {
  return {
    name: options.name,
    instructions: options.instructions,
    models: models.map(({ model }) => model.id),
    reviewers: reviewers.map(({ id }) => id),
    tools: [...policy.tools.values()].map(
      ({ name, kind, input, definition: { description, readOnly = false, hidden = false, tags = [] } }) => ({
        name,
        description,
        input: input.json,
        readOnly,
        hidden,
        tags: [...tags],
        declaredOnly: kind === "external",
      }),
    ),
    rules: (options.rules ?? []).map(describeRule),
    principles: [...(options.principles ?? [])],
  };
}

function describeRule(rule: Rule): RuleInfo {
  const text = JSON.stringify(rule, (_key, value) => (typeof value === "function" ? String(value) : value));
  const written: Record<string, Json> = JSON.parse(text);
  const kind = GUARD_KINDS.find((key) => key in written) ?? "duty";
  return { id: rule.id, kind, tools: [written.on ?? written.call].flat() as string[], written };
}
