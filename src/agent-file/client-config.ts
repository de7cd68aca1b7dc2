// Reads the MCP servers in an editor's or a desktop client's config file, with the restrictions set around them.
import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import type { Path } from "../base/errors.ts";
import { isObject, valueAt } from "../base/json.ts";
import { listOf, text } from "../base/shape.ts";
import { flatten, isComment, urlOf } from "../tools/mcp/entry.ts";
import { type DataFile, FileError } from "./document.ts";
import { readJsoncFile } from "./jsonc.ts";
import type { EditorContext } from "./variables.ts";

export type ClientConfig = {
  data: DataFile;
  /** By name, and not yet validated. What the rest of the file forbids is written into each entry. */
  entries: Record<string, unknown>;
  /** Where in the file each server is. */
  pathOf(server: string): Path;
  editor: EditorContext;
};

/** Where clients keep their servers. */
const SERVER_MAPS = [
  ["mcpServers"],
  ["servers"], // VS Code's mcp.json
  ["mcp", "servers"], // VS Code's settings
  ["mcp.servers"],
  ["context_servers"], // Zed
];

// Lists in the settings of Gemini CLI and Claude Code that restrict the servers beside them.
const ALLOWED_SERVERS = [["mcp", "allowed"], ["allowMCPServers"]];
const DENIED_SERVERS = [["mcp", "excluded"], ["excludeMCPServers"], ["disabledMcpjsonServers"], ["disabledMcpServers"]];
const DENIED_TOOLS = [["tools", "exclude"], ["excludeTools"], ["permissions", "deny"]];

/** Throws a `FileError`. `agentFolder` is the workspace of a file in the home folder, which belongs to no project. */
export async function readClientConfig(file: string, agentFolder: string): Promise<ClientConfig> {
  const data = await readJsoncFile(file);
  const servers = serversIn(data);
  const allowed = listsAt(data, ALLOWED_SERVERS);
  const denied = listsAt(data, DENIED_SERVERS).flat();
  const deniedTools = listsAt(data, DENIED_TOOLS).flat();

  const entries = [...servers].map(([name, { entry }]): [string, unknown] => {
    if (denied.includes(name) || allowed.some((list) => !list.includes(name))) return [name, { disabled: true }];
    // An entry with a fault is passed on as it is, so that the fault is reported.
    const own = isObject(entry) ? (flatten(entry).excludeTools ?? []) : undefined;
    if (!isObject(entry) || !Array.isArray(own)) return [name, entry];
    return [name, { ...entry, excludeTools: [...own, ...deniedTools.map((tool) => unqualified(tool, name))] }];
  });
  return {
    data,
    entries: Object.fromEntries(entries),
    pathOf: (server) => servers.get(server)?.path ?? [],
    editor: { workspace: workspaceOf(file, agentFolder), inputs: inputDefaults(data.value), isClientFile: true },
  };
}

function serversIn({ value, locate }: DataFile): Map<string, { path: Path; entry: unknown }> {
  const isEntry = (each: unknown): boolean => isObject(each) && Boolean(each.command ?? each.transport ?? urlOf(each));
  // A Claude Code plugin lists its servers at the top.
  const maps = isObject(value) && Object.values(value).every(isEntry) ? [[]] : SERVER_MAPS;
  const servers = new Map<string, { path: Path; entry: unknown }>();
  for (const map of maps) {
    const found = valueAt(value, map);
    for (const [name, entry] of Object.entries(isObject(found) ? found : {})) {
      if (isComment(name) && !isObject(entry)) continue;
      const path = [...map, name];
      if (servers.has(name)) throw new FileError([locate({ path, atKey: true, message: "is listed twice." })]);
      servers.set(name, { path, entry });
    }
  }
  if (servers.size > 0) return servers;
  const message = 'This file lists no MCP servers. They go under "mcpServers" or "servers", each by its name.';
  throw new FileError([locate({ path: [], message })]);
}

function listsAt({ value, locate }: DataFile, paths: readonly string[][]): string[][] {
  const present = paths.filter((path) => valueAt(value, path) != null);
  const faults = present.flatMap((path) => listOf(text)(valueAt(value, path), path));
  if (faults.length > 0) throw new FileError(faults.map((fault) => locate(fault)));
  return present.map((path) => valueAt(value, path) as string[]);
}

/** Turns a client's `mcp__SERVER__TOOL` into `TOOL`, and `mcp__SERVER` into `*`, if they are about this server. */
function unqualified(tool: string, server: string): string {
  // There a name such as "my.db" becomes "my_db", and `*` stands for any server.
  const names = [server, server.replace(/[^\w-]/g, "_"), "*"];
  if (tool === "mcp_*" || names.some((name) => tool === `mcp__${name}`)) return "*";
  const prefixes = names.flatMap((name) => [`mcp__${name}__`, `mcp_${name}_`, `${name}__`]);
  const prefix = prefixes.find((each) => tool.startsWith(each));
  return tool.slice(prefix?.length);
}

/** The project that a file belongs to: its own folder, or the one above a folder such as `.vscode`. */
function workspaceOf(file: string, agentFolder: string): string {
  const folder = dirname(resolve(file));
  const project = /^\.(vscode|cursor|gemini|claude|roo|zed)$/.test(basename(folder)) ? dirname(folder) : folder;
  return project === homedir() ? agentFolder : project;
}

function inputDefaults(value: unknown): Map<string, string> {
  const inputs = [["inputs"], ["mcp", "inputs"], ["mcp.inputs"]].flatMap((path) => valueAt(value, path));
  return new Map(
    inputs.flatMap((input) => (isObject(input) && input.default != null ? [[`${input.id}`, `${input.default}`]] : [])),
  );
}
