// `mcpServers: FILE`: puts the file's servers in its place, and remembers where each came from. From then on they are
// expanded and validated as if the agent file had listed them.
import { homedir } from "node:os";
import { resolve } from "node:path";
import { type Fault, hasCode, type Path } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import { didYouMean } from "../base/text.ts";
import { isDisabled } from "../tools/mcp/entry.ts";
import { type ClientConfig, readClientConfig } from "./client-config.ts";
import { type DataFile, FileError } from "./document.ts";
import { expandEnvironment } from "./environment.ts";
import { shortPath } from "./read.ts";
import type { EditorContext } from "./variables.ts";

export type ServerFiles = {
  /** The agent file's `tools`. A server that `servers` does not choose is marked as disabled. */
  tools: unknown;
  /** For a fault in a client's file: that file, and the fault's path there. */
  originOf(fault: Fault): { data: DataFile; fault: Fault } | undefined;
  /** For a path at or under a source's `mcp` or `mcpServers`. */
  editorAt(path: Path): EditorContext | undefined;
  /** The folder that the paths of this source's servers are relative to. */
  workspaceOf(source: number): string;
};

/** `data` is the agent file, which is in `folder`. Throws a `FileError`. */
export async function withServerFiles(tools: unknown, data: DataFile, folder: string): Promise<ServerFiles> {
  const configs = new Map<unknown, ClientConfig>();
  const sources: unknown[] = [];
  for (const [i, source] of (Array.isArray(tools) ? tools : []).entries()) {
    const key = ["mcpServers", "mcp"].find((each) => isObject(source) && typeof source[each] === "string");
    // A source of two kinds is left for validation to report.
    if (!key || ("mcp" in source && "mcpServers" in source)) {
      sources.push(choose(source, ["tools", i], data));
      continue;
    }
    const { [key]: written, ...options } = source;
    const config = await read(written, ["tools", i, key], data, folder);
    configs.set(i, config);
    sources.push(choose({ ...options, mcpServers: config.entries }, ["tools", i], data));
  }
  return {
    tools: Array.isArray(tools) ? sources : tools,
    originOf(fault) {
      const [section, i, key, server, ...within] = fault.path;
      const config = section === "tools" && key === "mcpServers" && server !== undefined && configs.get(i);
      if (!config) return undefined;
      return { data: config.data, fault: { ...fault, path: [...config.pathOf(String(server)), ...within] } };
    },
    editorAt([section, i, key]) {
      if (section !== "tools" || (key !== "mcp" && key !== "mcpServers")) return undefined;
      return configs.get(i)?.editor ?? { workspace: folder };
    },
    workspaceOf: (i) => configs.get(i)?.editor.workspace ?? folder,
  };
}

async function read(written: string, path: Path, data: DataFile, folder: string): Promise<ClientConfig> {
  const faultWith = (message: string): FileError => new FileError([data.locate({ path, message })]);
  if (written.includes("://")) throw faultWith("must be the path of a file. For one server, write mcp: { url: ... }.");
  const { value, unset } = expandEnvironment({ written });
  if (unset[0]) throw faultWith(unset[0].message);
  const file = shortPath(resolve(folder, String(value.written).replace(/^~(?=[\\/])/, homedir)));
  return readClientConfig(file, folder).catch((error) => {
    throw hasCode(error, "unreadable_file") ? faultWith(error.message) : error;
  });
}

/** Applies `servers` before anything else, so that the other entries need be neither valid nor have their variables. */
function choose(source: unknown, path: Path, data: DataFile): unknown {
  if (!isObject(source) || !isObject(source.mcpServers) || !Array.isArray(source.servers)) return source;
  const { mcpServers: entries, servers } = source;
  const names = Object.keys(entries);
  const faults = servers.flatMap((name, i): Fault[] => {
    const entry = entries[name];
    const fault = (message: string): Fault[] => [{ path: [...path, "servers", i], message }];
    if (names.includes(name)) return isObject(entry) && isDisabled(entry) ? fault(`"${name}" is disabled.`) : [];
    return fault(
      `there is no server "${name}".${didYouMean(String(name), names) || ` There are ${names.join(", ")}.`}`,
    );
  });
  if (faults.length > 0) throw new FileError(faults.map((fault) => data.locate(fault)));
  const chosen = names.map((name) => [name, servers.includes(name) ? entries[name] : { disabled: true }]);
  return { ...source, mcpServers: Object.fromEntries(chosen) };
}
