// An agent's tools, checked and ready to be offered and called.
import { collectFaults, DefinitionError, type Fault, type Path, throwFaults } from "../base/errors.ts";
import { fingerprint } from "../base/hash.ts";
import type { JsonSchema } from "../base/json.ts";
import * as shape from "../base/shape.ts";
import { type CompiledSchema, compileSchema } from "./schema.ts";
import type { Tool } from "./tool.ts";

/** A tool with a schema and no code. Rules can name it, and a client of the gateway runs it. */
export type DeclaredTool = Omit<Tool, "run"> & { run: null };

export type ReadyTool = {
  /** What rules, results and people call it. */
  name: string;
  /** What the model calls it: the same, unless a provider would refuse that. */
  alias: string;
  definition: Tool | DeclaredTool;
  input: CompiledSchema;
  output?: CompiledSchema;
  /** Changes when a paused call could come to mean something else. A new description does not count. */
  fingerprint: string;
};

/** By name. */
export type Toolbox = ReadonlyMap<string, ReadyTool>;

const toolShape = shape.fields(
  {
    description: shape.text,
    input: shape.anything,
    output: shape.anything,
    readOnly: shape.flag,
    idempotent: shape.flag,
    timeoutMs: shape.wholeNumber(1),
    run: (value, path) => (value === null ? [] : shape.callback(value, path)),
    close: shape.callback,
  },
  ["description", "run"],
);

const NO_INPUT: CompiledSchema = { json: { type: "object", properties: {} }, validate: async () => ({ value: {} }) };

export function prepareTools(tools: Readonly<Record<string, unknown>>): Toolbox {
  const toolbox = new Map<string, ReadyTool>();
  const faults: Fault[] = [];
  for (const [name, tool] of Object.entries(tools)) {
    collectFaults(faults, () => toolbox.set(name, prepareTool(name, tool, ["tools", name])));
  }
  throwFaults(faults);
  return toolbox;
}

function prepareTool(name: string, tool: unknown, path: Path): ReadyTool {
  throwFaults(toolShape(tool, path));
  const definition = tool as ReadyTool["definition"];
  const input = definition.input === undefined ? NO_INPUT : compileSchema(definition.input, [...path, "input"]);
  if (!mayBeObject(input.json)) {
    throw new DefinitionError([{ path: [...path, "input"], message: "must describe an object of named arguments." }]);
  }
  const output = definition.output === undefined ? undefined : compileSchema(definition.output, [...path, "output"]);
  const { readOnly = false, idempotent = false } = definition;
  const print = fingerprint({ input: input.json, readOnly, idempotent });
  return { name, alias: aliasOf(name), definition, input, output, fingerprint: print };
}

function mayBeObject(schema: JsonSchema): boolean {
  return schema.type === undefined || [schema.type].flat().includes("object");
}

/** Depends on the name alone, so it is the same in every process. */
function aliasOf(name: string): string {
  if (/^[\w-]{1,64}$/.test(name)) return name;
  return `${name.replace(/[^\w-]/g, "_").slice(0, 55)}_${fingerprint(name).slice(0, 8)}`;
}
