// A policy is everything that decides a call or an answer: tools, rules and the form of the answer. It has no model.
import { collectFaults, DefinitionError, type Fault, type Notice } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import type { InnerCall } from "../log/events.ts";
import type { CallRecord, RunRecord } from "../log/history.ts";
import { compileRedactor } from "../redact/definition.ts";
import type { Redactor } from "../redact/redactor.ts";
import { Catalog } from "../rules/catalog.ts";
import { compileRules } from "../rules/compile.ts";
import type { Guard } from "../rules/guards.ts";
import type { Rulebook } from "../rules/rulebook.ts";
import type { CompiledSchema } from "../tools/compiled-schema.ts";
import { compileSchema } from "../tools/schema.ts";
import { prepareTools, type ReadyTool, type Toolbox, toolNotices } from "../tools/toolbox.ts";
import { type Version, versionOf } from "./version.ts";

export type Policy = {
  readonly tools: Toolbox;
  /** The names of the tools that the model is offered, by their aliases. */
  readonly names: ReadonlyMap<string, string>;
  readonly rules: Rulebook;
  readonly principles: readonly string[];
  /** They decide nothing, except that JSON which they ask for is not taken for a call. */
  readonly instructions: string;
  /** The schema that an answer must fit. */
  readonly output?: CompiledSchema;
  /** Whether guards were written for the answer's value. If not they read its text, even where it is JSON. */
  readonly guardsReadOutput: boolean;
  /** Names these rules in the log. A variant for one request, such as with a client's tools, keeps the agent's. */
  readonly version: Version;
  /** Replaces what `redact` names, before anything is logged or read by a rule. */
  readonly redactor?: Redactor;
  /** For a sub-agent's run: what binds it from the agents above, the topmost first. */
  readonly inherited?: readonly Inheritance[];
};

/** One agent's guards with `inherit`, the calls that came before the sub-agent's, and that agent's run and version. */
export type Inheritance = {
  guards: readonly Guard[];
  earlier: readonly (CallRecord | InnerCall)[];
  run: RunRecord;
  version: Version;
};

export type PolicyOptions = {
  name?: unknown;
  instructions?: string;
  tools?: unknown;
  rules?: unknown;
  let?: unknown;
  output?: unknown;
  outputFrom?: unknown;
  principles?: readonly string[];
  redact?: unknown;
};

/** Throws one `DefinitionError` with every fault. */
export function compilePolicy(options: PolicyOptions): Policy {
  const faults: Fault[] = [];
  const declared = isObject(options.tools) ? options.tools : {};
  const tools = collectFaults(faults, () => prepareTools(declared));
  const output = options.output
    ? collectFaults(faults, () => compileSchema(options.output, ["output"], "answer"))
    : undefined;
  // Rules are checked even when tools are faulty, though then only against the tools' names.
  const catalog = Catalog.of(Object.keys(declared), tools);
  const rules = collectFaults(faults, () => compileRules(options, catalog, output?.json));
  const redactor = compileRedactor(options, faults);
  if (faults.length > 0 || !tools || !rules) throw new DefinitionError(faults);
  const { principles = [], instructions = "" } = options;
  return {
    tools,
    names: namesOf(tools),
    rules,
    principles,
    instructions,
    output,
    guardsReadOutput: output !== undefined,
    redactor,
    version: versionOf(options, { tools, output, labels: rules.labels, redactor }),
  };
}

export function noticesOf({ tools, rules }: Policy): Notice[] {
  return [...toolNotices(tools), ...rules.notices];
}

/** The names of the effects that no guard is on. Any call to one that fits its schema will run. */
export function unguardedEffects({ tools, rules }: Policy): string[] {
  return [...tools.values()]
    .filter((tool) => !tool.definition.readOnly && rules.on(tool).guards.length === 0)
    .map(({ name }) => name);
}

/** A gateway's client may bring a tool that the agent does not declare. It counts as an effect, with any arguments. */
export function withClientTool(policy: Policy, name: string): Policy {
  if (policy.tools.has(name)) return policy;
  const added = prepareTools({ [name]: { description: "", input: { type: "object" }, run: null } });
  const tools = new Map([...policy.tools, ...added]);
  return { ...policy, tools, names: namesOf(tools) };
}

export function namesOf(tools: Toolbox): Policy["names"] {
  return new Map(offered(tools).map(({ alias, name }) => [alias, name]));
}

export function offered(tools: Toolbox): ReadyTool[] {
  return [...tools.values()].filter(({ definition }) => !definition.hidden);
}

/** The tool that a call is to. For the model, a hidden tool does not exist. */
export function toolOf({ tools }: Policy, call: Pick<CallRecord, "tool" | "by">): ReadyTool | undefined {
  const tool = tools.get(call.tool);
  return tool?.definition.hidden && call.by === "model" ? undefined : tool;
}

/** The name that the model knows a tool by. */
export function aliasOf({ tools }: Policy, tool: string): string {
  return tools.get(tool)?.alias ?? tool;
}

/** The name of the tool that the model called `alias`. A name that no tool has stays as it is. */
export function nameOf({ names }: Policy, alias: string): string {
  return names.get(alias) ?? alias;
}
