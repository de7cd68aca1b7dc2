// The `tools` of an agent file: modules, MCP servers and bare schemas.
import { resolve } from "node:path";
import { BylawError, type Fault, throwFaults } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import { fields, listOf, recordOf, type Shape, text } from "../base/shape.ts";
import { didYouMean } from "../base/text.ts";
import type { Tools } from "../run/options.ts";
import { toolOptions } from "../tools/mcp/options.ts";
import { marksOf, type Selection, unknownNames } from "../tools/selection.ts";
import { FileError, readDataFile } from "./document.ts";
import { importDefault, isModule } from "./modules.ts";
import { shortPath } from "./read.ts";

type Server =
  | { command: string; args?: string[]; env?: Record<string, string>; cwd?: string }
  | { url: string; headers?: Record<string, string> };

export type Source = Selection & ({ module: string } | { schemas: string } | { mcp: Server; trustHints?: boolean });

const names = listOf(text);
const stdioServer = fields({ command: text, args: names, env: recordOf(text), cwd: text }, ["command"]);
const httpServer = fields({ url: text, headers: recordOf(text) }, ["url"]);
const server: Shape = (value, path) => (isObject(value) && "url" in value ? httpServer : stdioServer)(value, path);
const KINDS = { module: text, mcp: server, schemas: text };
const sourceFields = fields({
  ...KINDS,
  ...toolOptions,
});

export const sourceShape: Shape = (value, path) => {
  if (!isObject(value)) return [{ path, message: "must be a source of tools, such as { module: ./tools.ts }." }];
  const faults = sourceFields(value, path);
  if (faults.length > 0 || Object.keys(KINDS).filter((kind) => kind in value).length === 1) return faults;
  return [{ path, message: 'needs exactly one of "module", "mcp" and "schemas".' }];
};

/** Paths in a thrown `DefinitionError` are relative to the source. */
export async function loadSource(source: Source, folder: string): Promise<Tools> {
  if ("mcp" in source) {
    const { mcp: server, ...selection } = source;
    const { mcp } = await import("../tools/mcp/index.ts");
    const placed = "command" in server ? { ...server, cwd: resolve(folder, server.cwd ?? ".") } : server;
    return mcp({ ...placed, ...selection });
  }
  const inFolder = (path: string): string => shortPath(resolve(folder, path));
  const tools =
    "module" in source ? await importTools(inFolder(source.module)) : await readSchemas(inFolder(source.schemas));
  return select(tools, source);
}

async function importTools(path: string): Promise<Tools> {
  if (!isModule(path)) throw new BylawError("invalid_definition", `${path} must be a .ts, .js or .mjs file.`);
  const tools = await importDefault(path);
  if (isObject(tools) && typeof tools.run !== "function") {
    const invalid = Object.entries(tools).find(([, tool]) => !isObject(tool) || typeof tool.run !== "function");
    if (!invalid) return tools as Tools;
    throw new BylawError("invalid_definition", `"${invalid[0]}" in ${path} is no tool: it needs a "run" function.`);
  }
  throw new BylawError(
    "invalid_definition",
    `${path} must export its tools by name: export default { my_tool: tool({ ... }) }.`,
  );
}

/** Reads tool definitions in the format of OpenAI, Anthropic or MCP. These tools have no `run` function. */
async function readSchemas(path: string): Promise<Tools> {
  const { value, locate } = await readDataFile(path);
  const tools = new Map<string, unknown>();
  const declare: Shape = (entry, at): Fault[] => {
    const definition = definitionIn(entry);
    const { name, description, parameters, input_schema, inputSchema, outputSchema: output } = definition;
    if (typeof name !== "string") return [{ path: at, message: 'must be a tool definition, with a "name".' }];
    if (tools.has(name)) return [{ path: at, message: `"${name}" is defined twice.` }];
    const input = parameters ?? input_schema ?? inputSchema;
    tools.set(name, { description: description ?? "", input, output, run: null });
    // A schema under another key would leave the tool with none, and rules on its arguments unchecked.
    const misplaced = Object.entries(definition).find(
      ([key, each]) => !/^output/.test(key) && isObject(each) && each.properties,
    );
    return input === undefined && misplaced
      ? [{ path: at, message: `has a schema under "${misplaced[0]}". Write "parameters".` }]
      : [];
  };
  const wrapped = isObject(value) && "tools" in value;
  const faults = wrapped ? listOf(declare)(value.tools, ["tools"]) : listOf(declare)(value, []);
  if (faults.length > 0) throw new FileError(faults.map((fault) => locate(fault)));
  return Object.fromEntries(tools) as Tools;
}

function definitionIn(entry: unknown): Record<string, unknown> {
  if (!isObject(entry)) return {};
  return isObject(entry.function) ? entry.function : entry;
}

/** Applies `only`, `prefix` and the other source options, as `mcp()` does for a server's tools. */
function select(tools: Tools, selection: Selection): Tools {
  const { only, prefix = "" } = selection;
  const known = Object.keys(tools);
  throwFaults(unknownNames(selection, known, (name) => `there is no tool "${name}".${didYouMean(name, known)}`));
  const chosen = Object.entries(tools).filter(([name]) => only?.includes(name) ?? true);
  return Object.fromEntries(
    chosen.map(([name, tool]) => {
      const marks = marksOf(selection, name, tool.tags);
      // A copy would lose the methods of a tool that is an instance of a class.
      return [prefix + name, Object.keys(marks).length > 0 ? { ...tool, ...marks } : tool];
    }),
  );
}
