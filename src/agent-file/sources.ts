// The `tools` of an agent file: modules, MCP servers and bare schemas.
import { resolve } from "node:path";
import { BylawError, describeFault, type Fault, throwFaults } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import { fields, listOf, recordOf, type Shape, text } from "../base/shape.ts";
import type { Tools } from "../run/options.ts";
import { misspeltKeywords, slipsInRoot } from "../tools/json-schema/slips.ts";
import { thirdParty } from "../tools/json-schema/third-party.ts";
import { entryShape } from "../tools/mcp/entry.ts";
import { toolOptions } from "../tools/mcp/options.ts";
import { marksOf, type Selection, unknownNames } from "../tools/selection.ts";
import { eachDefinition, readDefinitionsFile } from "./definitions.ts";
import { FileError } from "./document.ts";
import { withoutEmpty } from "./include.ts";
import { importDefault, isModule } from "./modules.ts";
import { shortPath } from "./read.ts";
import { loadServers, type ServerSource } from "./servers.ts";

export type Source = ServerSource | (Selection & ({ module: string } | { schemas: string }));

const KINDS = { module: text, mcp: entryShape(), mcpServers: recordOf(entryShape()), schemas: text };
const sourceFields = fields({ ...KINDS, servers: listOf(text), ...toolOptions });

export const sourceShape: Shape = (value, path) => {
  if (!isObject(value)) return [{ path, message: "must be a source of tools, such as { module: ./tools.ts }." }];
  const faults = sourceFields(value, path);
  if (faults.length > 0) return faults;
  if (Object.keys(KINDS).filter((kind) => kind in value).length !== 1) {
    return [{ path, message: 'needs exactly one of "module", "mcp", "mcpServers" and "schemas".' }];
  }
  const isStray = "servers" in value && !("mcpServers" in value);
  return isStray ? [{ path: [...path, "servers"], atKey: true, message: 'goes only with "mcpServers".' }] : [];
};

export function isServerSource(source: Source): source is ServerSource {
  return "mcp" in source || "mcpServers" in source;
}

/** Paths in a thrown `DefinitionError` are relative to the source. */
export async function loadSource(source: Source, folder: string): Promise<Tools> {
  if (isServerSource(source)) return loadServers(source);
  const inFolder = (path: string): string => shortPath(resolve(folder, path));
  const tools =
    "module" in source ? await importTools(inFolder(source.module)) : await readSchemas(inFolder(source.schemas));
  return select(tools, source);
}

async function importTools(path: string): Promise<Tools> {
  if (!isModule(path)) throw new BylawError("invalid_definition", `${path} must be a .ts, .js or .mjs file.`);
  const tools = await importDefault(path);
  if (isObject(tools) && typeof tools.run !== "function") {
    const invalid = Object.entries(tools).find(([, tool]) => !isObject(tool));
    if (!invalid) return tools as Tools;
    throw new BylawError("invalid_definition", `"${invalid[0]}" in ${path} is no tool. Write tool({ ... }).`);
  }
  throw new BylawError(
    "invalid_definition",
    `${path} must export its tools by name: export default { my_tool: tool({ ... }) }.`,
  );
}

/** Reads tool definitions in the format of OpenAI, Anthropic or MCP. These tools have no `run` function. */
async function readSchemas(path: string): Promise<Tools> {
  const { value, locate } = await readDefinitionsFile(path);
  const tools = new Map<string, unknown>();
  const declare: Shape = (entry, at): Fault[] => {
    const definition = definitionIn(entry);
    const { name, description, parameters, input_schema, inputSchema, outputSchema: output } = definition;
    if (typeof name !== "string") return [{ path: at, message: 'must be a tool definition, with a "name".' }];
    if (tools.has(name)) return [{ path: at, message: `"${name}" is defined twice.` }];
    const input = parameters ?? input_schema ?? inputSchema;
    tools.set(name, {
      description: description ?? "",
      input: input ? thirdParty(input, "file") : undefined,
      output: output ? thirdParty(output, "file") : undefined,
      run: null,
    });
    // A schema under another key would leave the tool with none, and rules on its arguments unchecked.
    const misplaced = Object.entries(definition).find(
      ([key, each]) => !/^output/.test(key) && isObject(each) && each.properties,
    );
    if (input === undefined && misplaced)
      return [{ path: at, message: `has a schema under "${misplaced[0]}". Write "parameters".` }];
    // The schemas may be a server's, but the file is the user's, who may have typed it and can correct it.
    return [...slipsInRoot(input), ...misspeltKeywords(input), ...misspeltKeywords(output)].map((slip) => ({
      path: at,
      message: describeFault(slip),
    }));
  };
  const faults = eachDefinition(declare)(value, []);
  if (faults.length > 0) throw new FileError(faults.map((fault) => locate(fault)));
  return Object.fromEntries(tools) as Tools;
}

function definitionIn(entry: unknown): Record<string, unknown> {
  if (!isObject(entry)) return {};
  // The Python SDK saves a field that has no value as null.
  return withoutEmpty(isObject(entry.function) ? entry.function : entry);
}

/** Applies `only`, `prefix` and the other source options, as `mcp()` does for a server's tools. */
function select(tools: Tools, selection: Selection): Tools {
  const { only, prefix = "" } = selection;
  throwFaults(unknownNames(selection, Object.keys(tools)));
  const chosen = Object.entries(tools).filter(([name]) => only?.includes(name) ?? true);
  return Object.fromEntries(
    chosen.map(([name, tool]) => {
      const marks = marksOf(selection, name, tool.tags);
      // A copy would lose the methods of a tool that is an instance of a class.
      return [prefix + name, Object.keys(marks).length > 0 ? { ...tool, ...marks } : tool];
    }),
  );
}
