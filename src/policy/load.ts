// The policy of an agent file.
import { BylawError, messageOf, throwFaults } from "../base/errors.ts";
import { runnerOf } from "../run/agent.ts";
import type { AgentOptions } from "../run/options.ts";
import type { Policy, PolicyOptions } from "./options.ts";
import { createPolicy, withToolDefaults } from "./policy.ts";
import { optionsShape } from "./shapes.ts";

/**
 * The tools, rules and store of an agent file, which needs no `model`. `overrides` replace the file's options.
 * A faulty file throws an error with a line for each fault: `file:line:column: message`.
 */
export async function loadPolicy(path: string, overrides: PolicyOptions = {}): Promise<Policy> {
  throwFaults(optionsShape(overrides, []));
  // These need a file system and installed packages, which the rest of this entry point does not.
  const { readAgentFile } = await import("../agent-file/load.ts").catch(explainMissingReader);
  const { isModule } = await import("../agent-file/modules.ts");
  const { toolErrors, undeclaredTools, ...rest } = withToolDefaults(overrides);
  const file = await readAgentFile(path, { overrides: rest as Partial<AgentOptions>, purpose: "serve" });
  const agent = await file.createAgent(isModule(path) ? {} : onlyReviewer(file.options));
  return createPolicy(runnerOf(agent), { toolErrors: toolErrors ?? file.toolErrors, undeclaredTools });
}

function explainMissingReader(cause: unknown): never {
  const [detail] = messageOf(cause).split("\n", 1);
  const message =
    `The reader of agent files did not load (${detail}). It cannot be bundled: ` +
    "mark bylaw as external, or pass the tools and rules to policy().";
  throw new BylawError("missing_package", message, { cause });
}

/** A model is made only if it has something to judge, since making one takes its API key. */
function onlyReviewer({ model, reviewer = model, rules = [], principles = [] }: AgentOptions): Partial<AgentOptions> {
  const isNeeded = principles.length > 0 || rules.some((rule) => "judge" in rule);
  return { model: undefined, reviewer: isNeeded ? reviewer : undefined };
}
