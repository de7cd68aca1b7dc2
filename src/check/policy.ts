// A policy is everything that decides a call or an answer: tools, rules and the form of the answer. It has no model.
import { collectFaults, DefinitionError, type Fault } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import { compileRules } from "../rules/compile.ts";
import type { Rulebook } from "../rules/rulebook.ts";
import { type CompiledSchema, compileSchema } from "../tools/schema.ts";
import { prepareTools, type Toolbox } from "../tools/toolbox.ts";

export type Policy = {
  readonly tools: Toolbox;
  /** Tools' names, by their aliases. */
  readonly names: ReadonlyMap<string, string>;
  readonly rules: Rulebook;
  readonly principles: readonly string[];
  /** The schema that an answer must fit. */
  readonly output?: CompiledSchema;
  /** Whether guards were written for the answer's value. If not they read its text, even where it is JSON. */
  readonly guardsReadOutput: boolean;
};

export type PolicyOptions = {
  tools?: unknown;
  rules?: unknown;
  let?: unknown;
  output?: unknown;
  outputFrom?: unknown;
  principles?: readonly string[];
};

/** Throws one `DefinitionError` with every fault. */
export function compilePolicy(options: PolicyOptions): Policy {
  const faults: Fault[] = [];
  const declared = isObject(options.tools) ? options.tools : {};
  const tools = collectFaults(faults, () => prepareTools(declared));
  const output = options.output ? collectFaults(faults, () => compileSchema(options.output, ["output"])) : undefined;
  // Rules are checked even when tools are faulty, though then only against the tools' names.
  const schemas = Object.keys(declared).map((name) => {
    const tool = tools?.get(name);
    return [name, { input: tool?.input.json ?? {}, output: tool?.output?.json }] as const;
  });
  const rules = collectFaults(faults, () => compileRules(options, Object.fromEntries(schemas), output?.json));
  if (faults.length > 0 || !tools || !rules) throw new DefinitionError(faults);
  const { principles = [] } = options;
  return { tools, names: namesOf(tools), rules, principles, output, guardsReadOutput: output !== undefined };
}

export function namesOf(tools: Toolbox): Policy["names"] {
  return new Map([...tools.values()].map(({ alias, name }) => [alias, name]));
}

/** The name that the model knows a tool by. */
export function aliasOf({ tools }: Policy, tool: string): string {
  return tools.get(tool)?.alias ?? tool;
}

/** The name of the tool that the model called `alias`. A name that no tool has stays as it is. */
export function nameOf({ names }: Policy, alias: string): string {
  return names.get(alias) ?? alias;
}
