// The MCP servers of an agent file: `mcp` for one, and `mcpServers` for several by name.
import { resolve } from "node:path";
import { DefinitionError, type Fault, faultsOf, type Path, throwFaults } from "../base/errors.ts";
import type { Tools } from "../run/options.ts";
import { DECLARED_IN } from "../tools/mcp/address.ts";
import { flatten, isDisabled, type ServerEntry, urlOf } from "../tools/mcp/entry.ts";
import { marksOf, type Selection, unknownNames } from "../tools/selection.ts";
import { closeTools } from "../tools/tool.ts";

export type ServerSource = Selection & { trustHints?: boolean } & (
    | { mcp: ServerEntry }
    | { mcpServers: Record<string, ServerEntry>; servers?: string[] }
  );

/** `path` is the entry's, within its source. */
export type NamedServer = { name: string; path: Path; entry: ServerEntry };

/** In a `prefix`, this stands for each server's name. */
const SERVER_NAME = "{server}";

/** The servers that are not disabled. One that has no name goes by its host. */
export function serversOf(source: ServerSource): NamedServer[] {
  const written = "mcp" in source ? [[undefined, source.mcp] as const] : Object.entries(source.mcpServers);
  return written.flatMap(([name, given]) => {
    const entry = flatten(given);
    const path = name === undefined ? ["mcp"] : ["mcpServers", name];
    return isDisabled(entry) ? [] : [{ name: name ?? URL.parse(String(urlOf(entry)))?.host ?? "", path, entry }];
  });
}

/** Resolves each server's paths against `workspace`, and tells it the agent `file`, for `bylaw login`. */
export function placeServers(source: ServerSource, workspace: string, file: string): ServerSource {
  const placed = serversOf(source).map(({ name, entry }): [string, ServerEntry] => {
    const declaration = { [DECLARED_IN]: { file, server: name } };
    if (!("command" in entry && entry.command)) return [name, { ...entry, ...declaration }];
    const envFile = entry.envFile ? resolve(workspace, entry.envFile) : undefined;
    return [name, { ...entry, cwd: resolve(workspace, entry.cwd ?? "."), envFile }];
  });
  return "mcp" in source
    ? { ...source, mcp: placed[0]?.[1] ?? source.mcp }
    : { ...source, mcpServers: Object.fromEntries(placed) };
}

/** Paths in a thrown `DefinitionError` are relative to the source. */
export async function loadServers(source: ServerSource): Promise<Tools> {
  const { mcp } = await import("../tools/mcp/index.ts");
  if ("mcp" in source) {
    const { mcp: entry, ...options } = source;
    return mcp({ ...entry, ...options }).catch((error) => {
      if (!(error instanceof DefinitionError)) throw error;
      const isInEntry = ({ path: [key = ""] }: Fault): boolean => key in entry;
      throw new DefinitionError(error.faults.map((f) => (isInEntry(f) ? { ...f, path: ["mcp", ...f.path] } : f)));
    });
  }
  const faults: Fault[] = [];
  const loaded = await Promise.all(
    serversOf(source).map(async ({ name, path, entry }) => {
      const tools: Tools = await mcp({ ...entry, trustHints: source.trustHints }).catch((error) => {
        faults.push(...faultsOf(error, path));
        return {};
      });
      return { name, tools };
    }),
  );
  let kept: Tools = {};
  try {
    throwFaults(faults);
    kept = combine(loaded, source);
    return kept;
  } finally {
    // An agent closes only the servers that it has a tool from.
    const inUse = new Set(Object.values(kept).map((tool) => tool.close));
    const unused = loaded.filter(({ tools }) => !Object.values(tools).some((tool) => inUse.has(tool.close)));
    await Promise.all(unused.map(({ tools }) => closeTools(tools)));
  }
}

/** A name that two servers share is a fault. Renaming either tool would take it away from the rules that name it. */
function combine(servers: readonly { name: string; tools: Tools }[], selection: Selection): Tools {
  const { only, prefix = "" } = selection;
  const offered = servers.flatMap(({ name: server, tools }) =>
    Object.entries(tools).map(([name, tool]) => ({ server, name, tool })),
  );
  const known = offered.map(({ name }) => name);
  const chosen = offered
    .filter(({ name }) => only?.includes(name) ?? true)
    .map((each) => ({ ...each, fullName: prefix.split(SERVER_NAME).join(each.server) + each.name }));
  const serversIn = (tools: typeof chosen): string => `"${tools.map(({ server }) => server).join('" and "')}"`;

  const clashes = new Map<string, string[]>();
  for (const fullName of new Set(chosen.map((each) => each.fullName))) {
    const sharing = chosen.filter((each) => each.fullName === fullName);
    if (sharing.length > 1) clashes.set(serversIn(sharing), [...(clashes.get(serversIn(sharing)) ?? []), fullName]);
  }
  const hint = `Add prefix: "${SERVER_NAME}_", or choose with "servers" or "only".`;
  // A tool with one of these marks may be run again, so the name must not also match another server's tool.
  const ambiguous = (["readOnly", "idempotent"] as const).flatMap((key) =>
    (selection[key] ?? []).flatMap((name, i) => {
      const sharing = chosen.filter((each) => each.name === name);
      const message = `${serversIn(sharing)} each have "${name}". List the source once for each, with "servers".`;
      return sharing.length > 1 ? [{ path: [key, i], message }] : [];
    }),
  );
  throwFaults([
    ...unknownNames(selection, known),
    ...[...clashes].map(([who, names]) => ({ path: [], message: `${who} each have ${names.join(", ")}. ${hint}` })),
    ...ambiguous,
  ]);
  return Object.fromEntries(
    chosen.map(({ name, fullName, tool }) => [fullName, { ...tool, ...marksOf(selection, name) }]),
  );
}
