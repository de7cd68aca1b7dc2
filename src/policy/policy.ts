// `policy()`: it checks what callers pass, and exposes only the promised part of a checker.
import { BylawError, collectFaults, DefinitionError, describeFault, type Fault } from "../base/errors.ts";
import { isPlainObject } from "../base/json.ts";
import * as shape from "../base/shape.ts";
import { compileAgent } from "../run/compiled.ts";
import type { AgentOptions } from "../run/options.ts";
import { Runner } from "../run/runner.ts";
import { Checker } from "./checker.ts";
import type { Policy, PolicyOptions, PolicyTools, ReadingOptions } from "./options.ts";
import { answerShape, callShape, checkShape, optionsShape } from "./shapes.ts";

/** Rules for a loop that is not Bylaw's. Throws a `DefinitionError` that lists every fault in the options. */
export function policy<T extends PolicyTools = PolicyTools>(options: PolicyOptions<T>): Policy {
  const faults = optionsShape(options, []);
  if (faults.length > 0) throw new DefinitionError(faults);
  const { toolErrors, undeclaredTools, ...rest } = withToolDefaults(options as PolicyOptions);
  if (rest.principles?.length && rest.reviewer === undefined) {
    faults.push({ path: ["principles"], message: 'need a model to apply them. Add a "reviewer".' });
  }
  const agent = collectFaults(faults, () => compileAgent(rest as AgentOptions, undefined, { needsModel: false }));
  if (faults.length > 0 || !agent) throw new DefinitionError(faults);
  return createPolicy(new Runner(agent), { toolErrors, undeclaredTools });
}

/**
 * Bylaw's own loop drops the arguments of a tool that has no `input`. Another loop passes them on, so rules must see them.
 * What is no tool at all is left for the compiler to report.
 */
export function withToolDefaults(options: PolicyOptions): PolicyOptions {
  if (!isPlainObject(options.tools)) return options;
  const tools = Object.entries(options.tools).map(([name, tool]) => [
    name,
    isPlainObject(tool)
      ? { ...tool, description: tool.description ?? "", input: tool.input ?? { type: "object" } }
      : tool,
  ]);
  return { ...options, tools: Object.fromEntries(tools) };
}

const checkers = new WeakMap<object, Checker>();

export function checkerOf(policy: Policy): Checker {
  const checker = checkers.get(policy);
  if (!checker) throw new BylawError("invalid_argument", "Expected a policy, as made by policy() or loadPolicy().");
  return checker;
}

export function createPolicy(runner: Runner, reading: ReadingOptions): Policy {
  const checker = new Checker(runner, reading);
  const face: Policy = {
    async check(call, options = {}) {
      refuse([...callShape(call, ["call"]), ...checkShape(options, [])]);
      return checker.check(call, options);
    },
    async checkAnswer(text, options = {}) {
      refuse([...shape.text(text, ["text"]), ...answerShape(options, [])]);
      return checker.checkAnswer(text, options);
    },
    close: () => runner.close(),
  };
  checkers.set(face, checker);
  return face;
}

function refuse(faults: readonly Fault[]): void {
  if (faults.length > 0) throw new BylawError("invalid_argument", faults.map(describeFault).join("\n"));
}
