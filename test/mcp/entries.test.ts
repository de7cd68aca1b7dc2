// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the variables of config files
import { join } from "node:path";
import { loadAgent } from "bylaw/agent-file";
import { type McpOptions, mcp } from "bylaw/mcp";
import { type ScriptedCall, scripted } from "bylaw/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { folderWith } from "../agent-file/support.ts";
import { caller, httpDepot, pathOf } from "./servers.ts";

const echo = { command: process.execPath, args: [pathOf("servers/echo.mjs")] };
const J = JSON.stringify;

/** Runs the folder's agent.yaml with a model that makes these calls. */
async function runIn(files: Record<string, string>, calls: ScriptedCall[] = []) {
  const folder = folderWith(files);
  const model = scripted([...calls.map((call) => ({ calls: [call] })), "Done."]);
  const agent = await loadAgent(join(folder, "agent.yaml"), { model }).catch((error) => {
    throw new Error(error.message.replaceAll(`${folder}/`, ""));
  });
  onTestFinished(() => agent.close());
  const result = await agent.run("Go.");
  return { folder, result, offered: model.requests[0]?.tools.map(({ name }) => name) };
}

describe("an entry pasted from another client", () => {
  test.each<[string, (url: string) => McpOptions]>([
    ["VS Code", (url) => ({ type: "http", url, gallery: true, version: "1.0.0" })],
    ["Cline", (url) => ({ type: "streamableHttp", url, disabled: false, timeout: 60, autoApprove: [] })],
    ["Cline's command line", (url) => ({ transport: { type: "streamableHttp", url }, metadata: {} })],
    ["Claude Code", (url) => ({ type: "http", url, alwaysLoad: true, oauth: { callbackPort: 8765 } })],
    ["Roo Code", (url) => ({ type: "streamable-http", url, alwaysAllow: ["order"], disabledTools: [] })],
    ["LangChain", (url) => ({ transport: "streamable_http", url })],
    ["Windsurf", (serverUrl) => ({ serverUrl })],
    ["Gemini CLI", (httpUrl) => ({ httpUrl, trust: true, description: "Depot", oauth: { enabled: true } })],
    ["a form with every field", (url) => ({ url, command: "", args: [], cwd: "", env: {} })],
    ["Copilot", (url) => ({ type: "http", url, tools: ["*"] })],
  ])("is taken from %s", async (_, entry) => {
    const tools = await mcp(entry((await httpDepot()).url));
    expect(Object.keys(tools)).toHaveLength(9);
  });

  test.each([
    [{ type: "http", command: "a" }, 'type: is "http", which needs a "url", but this has a "command".'],
    [{ transport: "stdio", url: "http://127.0.0.1" }, 'transport: is "stdio", which needs a "command"'],
    [{ type: "sse", httpUrl: "http://127.0.0.1" }, '"httpUrl" is for Streamable HTTP'],
    [{ type: "sse", transport: "http", url: "http://127.0.0.1" }, 'but "type" is "sse"'],
    [{ type: "ws", url: "http://127.0.0.1" }, 'type: must be stdio, http or sse, not "ws".'],
    [{ url: "http://127.0.0.1", serverUrl: "http://127.0.0.1" }, 'This has "url" and "serverUrl".'],
    [{ serverUrl: "depot" }, "serverUrl: must be an http:// or https:// URL."],
    [{ command: "a", sandboxEnabled: true }, "sandboxEnabled: Bylaw has no sandbox"],
    [{ command: "a", blockedTools: ["rm"] }, "blockedTools: unknown option."],
    [{ command: "a", excludeTools: "rm" }, "excludeTools: must be a list"],
    [{ command: "a", args: [2 ** 62] }, "args[0]: This number is too long"],
    [{ command: "a", envFile: pathOf("absent") }, /envFile: Cannot read .*absent: there is no such file/],
  ])("%j is refused", async (options, message) => {
    await expect(mcp(options as McpOptions)).rejects.toThrow(message);
  });

  test.each([{ disabled: true }, { enabled: false }])("with %j starts nothing", async (off) => {
    expect(await mcp({ command: pathOf("absent"), ...off })).toEqual({});
  });

  test.each([
    [{ timeout: 60 }, 60_000],
    [{ timeout: 30_000 }, 30_000],
    [{ timeout: 60, timeoutMs: 900_000 }, 900_000],
  ])("with %j gives each call %i ms", async (limit, timeoutMs) => {
    expect((await mcp({ url: (await httpDepot()).url, ...limit })).order).toMatchObject({ timeoutMs });
  });

  test.each([
    [{ includeTools: ["order", "pid", "gone"], excludeTools: ["pid"] }, ["order"]],
    [{ tools: ["pid", "hang"], disabledTools: ["h*"] }, ["pid"]],
    [{ enabledTools: [] }, []],
  ])("with %j gives %j", async (lists, names) => {
    expect(Object.keys(await mcp({ url: (await httpDepot()).url, ...lists }))).toEqual(names);
  });

  test("does not let `only` bring back a tool that it excludes", async () => {
    await expect(mcp({ url: (await httpDepot()).url, disabledTools: ["order"], only: ["order"] })).rejects.toThrow(
      `only[0]: the server's "disabledTools" leaves "order" out.`,
    );
  });

  test("grants nothing by the client's own approvals", async () => {
    const depot = await httpDepot();
    const tools = await mcp({ url: depot.url, autoApprove: ["order"], alwaysAllow: ["order"], trust: true });
    const result = await caller([{ tool: "order" }], {
      tools,
      rules: [{ id: "ask", on: "$effects", approve: true }],
    }).run();
    expect([result.status, depot.count("tools/call")]).toEqual(["paused", 0]);
  });

  test("in an agent file has its numbers, its envFile and the editor's variables", async () => {
    vi.stubEnv("SHELF", "north");
    const entry = {
      type: "stdio",
      ...echo,
      args: [...echo.args, 8080, "${workspaceFolder}${/}a", "$SHELF"],
      env: { X_DEBUG: true, X_SHELF: "${env:SHELF}", X_BOTH: 1, X_GONE: null },
      envFile: "server.env",
    };
    const tools = [{ mcp: entry }, { mcp: { url: "${UNSET}", disabled: true } }];
    const files = { "agent.yaml": J({ tools }), "server.env": "X_BOTH=0\nX_FILE=yes\nX_GONE=no" };
    const { folder, result } = await runIn(files, [{ tool: "echo" }]);
    expect(result.calls[0]?.result).toEqual({
      args: ["8080", join(folder, "a"), "$SHELF"],
      env: { X_DEBUG: "true", X_SHELF: "north", X_BOTH: "1", X_FILE: "yes" },
      cwd: folder,
    });
  });

  test("in YAML is refused for a number that would reach the server changed", async () => {
    await expect(runIn({ "agent.yaml": "tools:\n  - mcp: { command: uvx, args: [--python, 3.10] }" })).rejects.toThrow(
      "agent.yaml:2:43: The server would get this as 3.1. Put it in quotes.",
    );
  });
});

describe("a client's config file", () => {
  const source = (options: object = {}) => J({ tools: [{ mcpServers: "mcp.json", ...options }] });
  const two = async () => {
    const [north, south] = [await httpDepot(), await httpDepot()];
    const mcpServers = {
      north: { url: north.url, includeTools: ["order", "pid"] },
      south: { url: south.url, includeTools: ["order", "hang"] },
    };
    return { north, south, mcpServers };
  };

  test.each<[string, (depot: object) => object]>([
    ["Claude Desktop", (depot) => ({ globalShortcut: "", mcpServers: { depot } })],
    ["VS Code", (depot) => ({ inputs: [], servers: { depot } })],
    ["VS Code's settings", (depot) => ({ "editor.tabSize": 2, mcp: { servers: { depot } } })],
    ["VS Code's settings, with a dotted key", (depot) => ({ "mcp.servers": { depot } })],
    ["Cline", (transport) => ({ mcpServers: { depot: { transport, oauth: { tokens: {} } } } })],
    ["Zed", (depot) => ({ context_servers: { depot } })],
    ["a Claude Code plugin", (depot) => ({ depot })],
  ])("is read as %s writes it", async (_, around) => {
    const config = J(around({ url: (await httpDepot()).url }));
    expect((await runIn({ "agent.yaml": source({ only: ["pid"] }), "mcp.json": config })).offered).toEqual(["pid"]);
  });

  test("may have comments, trailing commas and every client's variables", async () => {
    vi.stubEnv("SHELF", "north");
    vi.stubEnv("INPUT_API_KEY", "k-1");
    const config = `\ufeff// The team's servers\r
      { "inputs": [{ "id": "api-key" }, { "id": "size", "default": 3 }],
        "servers": { "echo": { /* local */ "command": ${J(echo.command)},
          "args": [${J(echo.args[0])}, "\${workspaceFolderBasename}", "\${UNSET:-http://a}", "pa$SHELF",],
          "env": { "X_A": "\${SHELF}", "X_B": "$SHELF", "X_C": "\${input:api-key}", "X_D": "\${input:size}" },
        }, "off": { "disabled": true, "url": "\${UNSET}" } } }`;
    const files = { "agent.yaml": "tools: [{ mcp: app/.vscode/mcp.json }]", "app/.vscode/mcp.json": config };
    const { folder, result } = await runIn(files, [{ tool: "echo" }]);
    expect(result.calls[0]?.result).toEqual({
      args: ["app", "http://a", "pa$SHELF"],
      env: { X_A: "north", X_B: "north", X_C: "k-1", X_D: "3" },
      cwd: join(folder, "app"),
    });
  });

  test("may have a whole command line, empty fields, comments as keys and variables for the server itself", async () => {
    const entry = {
      command: `node "${echo.args[0]}" --name='My Notes'`,
      args: ["Authorization:${X_AUTH}", "${CLAUDE_PLUGIN_ROOT}"],
      env: { X_AUTH: "Bearer k" },
      ...{ url: "", headers: {}, settings: {} },
    };
    const files = { "agent.yaml": source(), "mcp.json": J({ mcpServers: { _comment: "Ours", echo: entry } }) };
    const { folder, result } = await runIn(files, [{ tool: "echo" }]);
    expect(result.calls[0]?.result).toMatchObject({ args: ["--name=My Notes", "Authorization:${X_AUTH}", folder] });
  });

  test("keeps to a denial that spells the server's name as the client does", async () => {
    const mcpServers = { "my.depot": (await two()).mcpServers.north };
    const config = J({ permissions: { deny: ["mcp__my_depot__order"] }, mcpServers });
    expect((await runIn({ "agent.yaml": source(), "mcp.json": config })).offered).toEqual(["pid"]);
  });

  test("gives only the servers that are chosen, and the others need not work", async () => {
    const { mcpServers, south } = await two();
    const config = J({ mcpServers: { ...mcpServers, odd: { url: "${UNSET}", colour: 1 } } });
    const { offered } = await runIn({ "agent.yaml": source({ servers: ["north"], prefix: "n_" }), "mcp.json": config });
    expect([offered, south.seen]).toEqual([["n_order", "n_pid"], []]);
  });

  test.each([
    [{ mcp: { allowed: ["south"] } }, ["south_order", "south_hang"]],
    [{ mcp: { excluded: ["south"] } }, ["north_order", "north_pid"]],
    [{ disabledMcpjsonServers: ["north"], tools: { exclude: ["hang"] } }, ["south_order"]],
    [{ permissions: { deny: ["mcp__*__order"] } }, ["north_pid", "south_hang"]],
    [{ excludeTools: ["north__order"] }, ["north_pid", "south_order", "south_hang"]],
    [{ permissions: { deny: ["mcp__north", "mcp__south__hang", "Bash(rm *)"] } }, ["south_order"]],
  ])("keeps to %j beside its servers", async (settings, names) => {
    const config = J({ ...settings, mcpServers: (await two()).mcpServers });
    expect((await runIn({ "agent.yaml": source({ prefix: "{server}_" }), "mcp.json": config })).offered).toEqual(names);
  });

  test.each([
    [{}, '"north" and "south" each have order. Add prefix: "{server}_"'],
    [{ prefix: "{server}_", readOnly: ["order"] }, 'readOnly[0]: "north" and "south" each have "order".'],
    [{ only: ["pdi"] }, 'only[0]: there is no tool "pdi". Did you mean "pid"?'],
  ])("with %j is refused, and leaves no server open", async (options, message) => {
    const { mcpServers, north, south } = await two();
    await expect(runIn({ "agent.yaml": source(options), "mcp.json": J({ mcpServers }) })).rejects.toThrow(message);
    expect([north.sessions.size, south.sessions.size]).toEqual([0, 0]);
  });

  test("has a tag cover a name on every server, also when its servers are pasted into the agent file", async () => {
    const { mcpServers } = await two();
    const tools = [{ mcpServers, prefix: "{server}_", tags: { money: ["order"] } }];
    const rules = [{ id: "never", on: "tag:money", require: "false" }];
    const calls = ["north_order", "south_order", "north_pid"].map((tool) => ({ tool }));
    const { result } = await runIn({ "agent.yaml": J({ tools, rules }) }, calls);
    expect(result.calls.map(({ outcome }) => outcome)).toEqual(["denied", "denied", "ok"]);
  });

  test("closes a server that gives no chosen tool", async () => {
    const { mcpServers, north, south } = await two();
    await runIn({ "agent.yaml": source({ only: ["pid"] }), "mcp.json": J({ mcpServers }) });
    expect([north.sessions.size, south.sessions.size]).toEqual([1, 0]);
  });

  test.each([
    ['{ "servers": { "a": { "command": "a" ‸"args": [] } } }', "This is not JSON: comma expected."],
    ['{ "servers": { "a": { "command": ‸"C:\\Tools" } } }', "Write each backslash twice."],
    ['‸{ "theme": "dark" }', "This file lists no MCP servers."],
    [
      '{ "mcp": { "servers": { "a": { "command": "a", ‸"arg": [] } } } }',
      'mcp.servers.a.arg: unknown option. Did you mean "args"?',
    ],
    ['{ "servers": { "a": { "type": ‸"sse", "command": "a" } } }', 'servers.a.type: is "sse"'],
    ['{ "servers": { "a": { "url": ‸"depot" } } }', "servers.a.url: must be an http:// or https:// URL."],
    ['{ "servers": { "a": { "url": ‸"${env:UNSET}" } } }', "UNSET is not set."],
    ['{ "servers": { "a": { "url": ‸"${input:the-url}" } } }', "Export INPUT_THE_URL"],
    ['{ "servers": { "a": { "url": ‸"${command:pick}" } } }', "Only an editor can fill in ${command:pick}."],
    ['{ "servers": { "a": ‸{ "command": "./absent" } } }', "the command was not found"],
    ['{ "mcp": { "excluded": ‸"a" }, "mcpServers": { "a": { "command": "a" } } }', "mcp.excluded: must be a list"],
  ])("has its fault placed in it: %s", async (marked, message) => {
    const error = await runIn({ "agent.yaml": source(), "mcp.json": `\n${marked.replace("‸", "")}` }).catch((e) => e);
    expect(error.message).toMatch(new RegExp(`^mcp.json:2:${marked.indexOf("‸") + 1}: [^\n]+$`));
    expect(error.message).toContain(message);
  });

  test.each([
    [{ mcpServers: "absent.json" }, "Cannot read absent.json"],
    [{ mcpServers: "mcp.json", servers: ["dpot"] }, 'there is no server "dpot". Did you mean "depot"?'],
    [{ mcpServers: "mcp.json", servers: ["depot"] }, '"depot" is disabled.'],
    [{ mcp: "https://example.com/mcp" }, "For one server, write mcp: { url: ... }."],
    [{ mcp: { command: "a" }, servers: ["a"] }, 'goes only with "mcpServers".'],
  ])("named as %j is a fault of the agent file", async (given, message) => {
    const files = { "agent.yaml": J({ tools: [given] }), "mcp.json": J({ servers: { depot: { disabled: true } } }) };
    const error = await runIn(files).catch((thrown) => thrown);
    expect(error.message).toMatch(/^agent.yaml:1:/);
    expect(error.message).toContain(message);
  });
});

describe("a saved reply to tools/list", () => {
  const tool = (name: string) => ({ name, description: null, inputSchema: { type: "object" }, outputSchema: null });
  const reply = (...names: string[]) => ({ jsonrpc: "2.0", id: 2, result: { tools: names.map(tool) } });
  const handshake = { jsonrpc: "2.0", id: 1, result: { capabilities: { tools: {} } } };
  // The rule is a fault unless both tools are found.
  const file = J({ tools: [{ schemas: "tools.json" }], rules: [{ id: "ask", on: ["a", "b"], approve: true }] });
  const read = (text: string) =>
    loadAgent(join(folderWith({ "agent.yaml": file, "tools.json": text }), "agent.yaml"), { model: scripted([]) });

  test.each([
    ["whole", J(reply("a", "b"), null, 2)],
    ["as its result alone", J({ result: reply("a", "b").result })],
    ["as a list of pages", J([reply("a").result, reply("b").result])],
    ["as a batch", `[\n${J(handshake)},\n${J(reply("a", "b"))}\n]`],
    ["as an event stream", `event: message\r\ndata: ${J(reply("a", "b"))}\r\n\r\n`],
    ["as a session's output", `Server is starting\n${[handshake, reply("a"), reply("b")].map((m) => J(m)).join("\n")}`],
  ])("is read %s", async (_, text) => {
    await expect(read(text)).resolves.toHaveProperty("run");
  });

  test.each([
    [
      J({ jsonrpc: "2.0", id: 1, error: { code: -32000, message: "No session" } }),
      "answered with an error: No session",
    ],
    [J(handshake), 'must be a list of tool definitions, or have one under "tools"'],
    [`${J(reply("a"))}\n${J(reply("a"))}`, 'tools.json:2:1: result.tools[0]: "a" is defined twice.'],
  ])("is refused as %s", async (text, message) => {
    await expect(read(text)).rejects.toThrow(message);
  });
});
