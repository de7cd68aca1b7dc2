// Checks the options of `agent()`, and derives all that does not depend on a key, a model or a store.
import { collectFaults, DefinitionError, type Fault, type Path } from "../base/errors.ts";
import { fingerprint } from "../base/hash.ts";
import { isObject } from "../base/json.ts";
import * as shape from "../base/shape.ts";
import type { ToolChoice, ToolSpec } from "../models/model.ts";
import { type Prices, pricesShape } from "../models/prices.ts";
import { checkModel } from "../models/resolve.ts";
import { compileRules } from "../rules/compile.ts";
import type { Rulebook } from "../rules/rulebook.ts";
import { type CompiledSchema, compileSchema } from "../tools/schema.ts";
import { prepareTools, type Toolbox } from "../tools/toolbox.ts";
import type { AgentOptions, Limits } from "./options.ts";

export type Definition = {
  options: AgentOptions;
  /** With the form of the answer, where there is an `output` schema. */
  instructions: string;
  tools: Toolbox;
  /** The tools as the model is offered them. */
  specs: readonly ToolSpec[];
  /** A hash of `specs`. */
  digest: string;
  /** Tools' names, by what the model calls them. */
  names: ReadonlyMap<string, string>;
  rules: Rulebook;
  output?: CompiledSchema;
  limits: Limits;
  prices?: Prices;
  /** Set for a request to the gateway, whose client runs the tools that have no code. Such a run cannot pause. */
  client?: { toolChoice: ToolChoice; allowedTools?: readonly string[]; parallelCalls: boolean };
};

const DEFAULT_LIMITS: Limits = {
  steps: 20,
  calls: 200,
  concurrency: 16,
  revisions: 3,
  toolTimeoutMs: 120_000,
  resultChars: 100_000,
};

export const principlesShape = shape.listOf(
  shape.kind("a sentence", (value) => typeof value === "string" && value.trim() !== ""),
);

function modelsShape(value: unknown, path: Path): Fault[] {
  if (!Array.isArray(value)) return checkModel(value, path);
  return value.length > 0 ? shape.listOf(checkModel)(value, path) : [{ path, message: "must name a model." }];
}

const optionsShape = shape.fields(
  {
    name: shape.text,
    model: modelsShape,
    instructions: shape.text,
    settings: shape.fields({
      temperature: shape.amount,
      maxTokens: shape.wholeNumber(1),
      reasoning: shape.oneOf("none", "minimal", "low", "medium", "high", "xhigh", "max"),
      stream: shape.flag,
      extra: shape.object,
    }),
    tools: shape.object,
    rules: shape.anything,
    let: shape.anything,
    principles: principlesShape,
    reviewer: modelsShape,
    output: shape.anything,
    outputFrom: shape.anything,
    limits: shape.fields({
      steps: shape.wholeNumber(1),
      calls: shape.wholeNumber(0),
      concurrency: shape.wholeNumber(1),
      revisions: shape.wholeNumber(0),
      toolTimeoutMs: shape.wholeNumber(1),
      idleTimeoutMs: shape.wholeNumber(1),
      tokens: shape.wholeNumber(1),
      cost: shape.amount,
      resultChars: shape.wholeNumber(1),
    }),
    prices: pricesShape,
    store: shape.kind(
      'a store, such as sqlite(path) from "bylaw/sqlite"',
      (value) => isObject(value) && typeof value.acquire === "function",
    ),
    onEvent: shape.callback,
  },
  ["model"],
);

export function checkDefinition(options: unknown): Fault[] {
  const faults: Fault[] = [];
  collectFaults(faults, () => define(options));
  return faults;
}

/** Throws one `DefinitionError` with every fault. It needs no key. */
export function define(given: unknown): Definition {
  const faults = optionsShape(given, []);
  if (!isObject(given)) throw new DefinitionError([{ path: [], message: "agent() takes an object of options." }]);
  const options = given as AgentOptions;
  const declared = isObject(options.tools) ? options.tools : {};

  const tools = collectFaults(faults, () => prepareTools(declared));
  const output = collectFaults(faults, () => options.output && compileSchema(options.output, ["output"]));
  // Rules are checked even when tools are faulty, though then only against the tools' names.
  const schemas = Object.keys(declared).map((name) => {
    const tool = tools?.get(name);
    return [name, { input: tool?.input.json ?? {}, output: tool?.output?.json }] as const;
  });
  const rules = collectFaults(faults, () => compileRules(options, Object.fromEntries(schemas), output?.json));
  if (faults.length > 0 || !tools || !rules) throw new DefinitionError(faults);

  const chosen = Object.entries(options.limits ?? {}).filter(([, value]) => value !== undefined);
  const limits: Limits = { ...DEFAULT_LIMITS, ...Object.fromEntries(chosen) };
  return {
    options,
    instructions: [options.instructions, output && !rules.output && answerForm(output)].filter(Boolean).join("\n\n"),
    ...offer(tools),
    rules,
    output,
    limits,
    prices: options.prices ?? (limits.cost === undefined ? undefined : "auto"),
  };
}

export function offer(tools: Toolbox): Pick<Definition, "tools" | "specs" | "names" | "digest"> {
  const ready = [...tools.values()];
  const specs = ready.map(({ alias, definition, input }) => ({
    name: alias,
    description: definition.description,
    input: input.json,
  }));
  return { tools, specs, names: new Map(ready.map(({ alias, name }) => [alias, name])), digest: fingerprint(specs) };
}

export function answerForm(output: CompiledSchema): string {
  return `Give your final answer as JSON alone, fitting this JSON Schema:\n${JSON.stringify(output.json)}`;
}
