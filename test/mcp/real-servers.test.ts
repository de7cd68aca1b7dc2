import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createServer as createEverything } from "@modelcontextprotocol/server-everything/dist/server/index.js";
import { type McpOptions, mcp } from "bylaw/mcp";
import { expect, onTestFinished, test, vi } from "vitest";
import { caller, listen, pathOf } from "./servers.ts";

const installed = (name: string) => pathOf(`../../node_modules/@modelcontextprotocol/${name}/dist/index.js`);
const everything = { command: process.execPath, args: [installed("server-everything"), "stdio"] };

async function everythingOverHttp(): Promise<McpOptions> {
  const { server, cleanup } = createEverything();
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => "only" });
  await server.connect(transport);
  onTestFinished(() => cleanup("only"));
  const { url } = await listen((request, response) =>
    request.headers.authorization === "Bearer let-me-in"
      ? transport.handleRequest(request, response)
      : response.writeHead(401).end(),
  );
  return { url, headers: { authorization: "Bearer let-me-in" } };
}

test.each([
  ["stdio", async () => everything],
  ["Streamable HTTP", everythingOverHttp],
])("text, structured content, images, links and progress arrive over %s", async (_name, address) => {
  const tools = await mcp(await address());
  const { run, results, events } = caller(
    [
      [
        { tool: "get-sum", args: { a: 2, b: 3 } },
        { tool: "get-sum", args: { a: "two", b: 3 } },
        { tool: "get-structured-content", args: { location: "Chicago" } },
        { tool: "get-tiny-image" },
        { tool: "get-resource-links", args: { count: 1 } },
        { tool: "trigger-long-running-operation", args: { duration: 0.02, steps: 2 } },
      ],
    ],
    { tools },
  );
  const { calls } = await run();

  expect(calls.map((call) => call.outcome)).toEqual(["ok", "invalid", "ok", "ok", "ok", "ok"]);
  expect(calls[0]?.result).toBe("The sum of 2 and 3 is 5.");
  expect(calls[2]?.result).toMatchObject({ temperature: 36 });
  expect(results()[3]?.attachments).toEqual([{ mediaType: "image/png", data: expect.stringMatching(/^iVBOR/) }]);
  expect(results()[4]?.text).toContain("](demo://resource/");
  expect(events.find((event) => event.type === "call.progress")).toMatchObject({ progress: { progress: 1, total: 2 } });
  expect(tools).not.toHaveProperty("simulate-research-query");
});

test("a server gets the variables that it was given, and none of the host's keys", async () => {
  vi.stubEnv("OPENAI_API_KEY", "sk-of-the-host");
  onTestFinished(() => void vi.unstubAllEnvs());
  const tools = await mcp({ ...everything, env: { SHELF: "7" }, only: ["get-env"] });
  const [call] = (await caller([{ tool: "get-env" }], { tools }).run()).calls;

  expect(call?.result).toMatchObject({ SHELF: "7", PATH: process.env.PATH });
  expect(call?.result).not.toHaveProperty("OPENAI_API_KEY");
  expect(tools["get-env"]?.readOnly).toBe(false);
});

test("the filesystem server works from its own folder, with a prefix and trusted hints", async () => {
  const cwd = await mkdtemp(join(tmpdir(), "bylaw-mcp-"));
  onTestFinished(() => rm(cwd, { recursive: true }));
  const text = "こんにちは\u2028👋\n".repeat(20_000);
  await writeFile(join(cwd, "long.txt"), text);
  const args = [installed("server-filesystem"), "."];
  const tools = await mcp({ command: process.execPath, args, cwd, prefix: "fs_", trustHints: true });
  const { calls } = await caller(
    [
      { tool: "fs_read_text_file", args: { path: "long.txt" } },
      { tool: "fs_read_text_file", args: { path: "missing.txt" } },
      { tool: "fs_write_file", args: { path: "new.txt", content: "hello" } },
    ],
    { tools },
  ).run();

  expect(calls[0]?.result).toEqual({ content: text });
  expect(calls[1]).toMatchObject({ outcome: "error", error: expect.stringContaining("ENOENT") });
  expect(await readFile(join(cwd, "new.txt"), "utf8")).toBe("hello");
  expect(tools.fs_read_text_file).toMatchObject({ readOnly: true });
  expect(tools.fs_write_file).toMatchObject({ readOnly: false, idempotent: true });
});

test("a server that speaks only the 2026 protocol works too", async () => {
  const tools = await mcp({ command: process.execPath, args: [pathOf("servers/modern.mjs")] });
  expect((await caller([{ tool: "greet" }], { tools }).run()).calls).toMatchObject([{ result: "hello" }]);
});
