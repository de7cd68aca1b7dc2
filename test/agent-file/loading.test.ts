import { existsSync } from "node:fs";
import { join } from "node:path";
import { loadAgent } from "bylaw/agent-file";
import { loopback, scripted } from "bylaw/testing";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { folderWith, TOOLS } from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

type Files = Record<string, string>;

/** Loads the first file, and has a model make `calls` before it answers. */
async function runWith(files: Files, calls: { tool: string; args?: { amount: number } }[] = []) {
  const folder = folderWith({ ...files, "tools.ts": files["tools.ts"] ?? TOOLS });
  const model = scripted(calls.length > 0 ? [{ calls }, "Done."] : ["Done."]);
  const agent = await loadAgent(join(folder, Object.keys(files)[0] ?? ""), { model });
  onTestFinished(() => agent.close());
  return { folder, result: await agent.run("Go."), request: model.requests[0] };
}

const YAML = `instructions: |
  Сделай 这个
  שלום 🙂
tools:
  - module: ./tools.ts
rules:
  - id: within-balance
    on: pay
    require: >
      args.amount <=
      last("balance")
    message: 余额不足
`;
const JSON_FILE = JSON.stringify(
  {
    $schema: "./agent.schema.json",
    instructions: "Сделай 这个\nשלום 🙂\n",
    tools: [{ module: "./tools.ts" }],
    rules: [{ id: "within-balance", on: "pay", require: 'args.amount <= last("balance")', message: "余额不足" }],
  },
  null,
  "\t",
);
const windows = (text: string): string => `\ufeff${text.replaceAll("\n", "\r\n")}`;

test.each<[string, Files]>([
  ["YAML", { "agent.yaml": YAML }],
  ["YAML and a module saved on Windows", { "agent.yml": windows(YAML), "tools.ts": windows(TOOLS) }],
  ["JSON", { "agent.json": JSON_FILE }],
  ["JSON saved on Windows", { "agent.json": windows(JSON_FILE) }],
  ["a file in another folder than its tools", { "deep/agent.yaml": YAML.replace("./", "../") }],
  ["keys with nothing after them", { "agent.yaml": `${YAML}principles:\nlimits:\n` }],
])("reads %s alike", async (_name, files) => {
  const pay = (amount: number) => ({ tool: "pay", args: { amount } });
  const { result, request } = await runWith(files, [{ tool: "balance" }, pay(71), pay(70)]);
  expect(request?.instructions).toBe("Сделай 这个\nשלום 🙂\n");
  expect(result.calls).toMatchObject([
    { result: 70 },
    { outcome: "denied", error: expect.stringContaining("余额不足") },
    { result: { paid: 70 } },
  ]);
});

test.each(["tools.ts", "tools.js", "tools.mjs"])("%s gets this copy of Bylaw, with none installed", async (name) => {
  const source = `import { ToolResult } from "bylaw";
export default { look: { description: "Look", run: () => new ToolResult({ value: 1, text: "one" }) } };`;
  const { result } = await runWith({ "agent.yaml": `tools: [{ module: ${name} }]`, [name]: source }, [
    { tool: "look" },
  ]);
  expect(result.calls[0]?.result).toBe(1);
});

test("a source can be narrowed and prefixed, so that two do not clash", async () => {
  const yaml = "tools:\n  - module: tools.ts\n  - { module: tools.ts, only: [pay], prefix: bank_ }";
  const { request } = await runWith({ "agent.yaml": yaml });
  expect(request?.tools.map((tool) => tool.name)).toEqual(["balance", "pay", "bank_pay"]);
});

test("a source's timeout and read-only mark reach its tools", async () => {
  const files = {
    "agent.yaml": "tools: [{ module: tools.ts, readOnly: [hang], timeoutMs: 1 }]",
    "tools.ts": 'export default { hang: { description: "Hang", run: () => new Promise(() => {}) } };',
  };
  // An effect that timed out would pause the run.
  expect((await runWith(files, [{ tool: "hang" }])).result).toMatchObject({
    status: "done",
    calls: [{ outcome: "error" }],
  });
});

test("tools with only a schema load, but cannot be run", async () => {
  const definitions = [
    { type: "function", function: { name: "pay", parameters: { type: "object" } } },
    { name: "look" },
  ];
  const files = {
    "agent.yaml": "tools: [{ schemas: tools.json }]\nrules: [{ id: a, on: pay, require: 'called(\"look\")' }]",
    "tools.json": JSON.stringify(definitions),
  };
  await expect(runWith(files)).rejects.toThrow('The tool pay has no "run" function');
});

test("variables fill text and limits, but never an expression", async () => {
  vi.stubEnv("SHOP", "Ada's $& shop");
  vi.stubEnv("CALLS", "1");
  const yaml = `instructions: \${SHOP}, \${UNSET_HERE:-open}, $\${SHOP}
limits:
  calls: \${CALLS}
tools: [{ module: tools.ts }]
rules:
  - { id: literal, on: balance, require: 'size("\${SHOP}") == 7' }`;
  const { result, request } = await runWith({ "agent.yaml": yaml }, [{ tool: "balance" }]);
  expect(request?.instructions).toBe(`Ada's $& shop, open, \${SHOP}`);
  expect(result).toMatchObject({ status: "done", calls: [{ outcome: "ok" }] });
});

test("a model's address and key can come from variables", async () => {
  const server = await loopback("openai-chat", ["Hello."]);
  onTestFinished(() => server.close());
  vi.stubEnv("MY_URL", server.model.baseUrl);
  vi.stubEnv("MY_KEY", server.model.apiKey);
  const folder = folderWith({
    "agent.yaml": `model:\n  id: openai-chat:any\n  baseUrl: \${MY_URL}\n  apiKey: \${MY_KEY}`,
  });
  const agent = await loadAgent(join(folder, "agent.yaml"));
  expect(await agent.run("Hi.")).toMatchObject({ status: "done", text: "Hello." });
});

test("a replaced model needs none of its variables", async () => {
  const { result } = await runWith({ "agent.yaml": `model: { id: "openai:gpt-5.5", apiKey: "\${UNSET_HERE}" }` });
  expect(result.status).toBe("done");
});

test("the paths of a store and of a local model start at the file", async () => {
  const folder = folderWith({ "agent.yaml": "model: local:weights/tiny.gguf\nstore: data/runs.db" });
  const agent = await loadAgent(join(folder, "agent.yaml"));
  onTestFinished(() => agent.close());
  const message = expect.stringContaining(`no model file at ${join(folder, "weights/tiny.gguf")}`);
  expect(await agent.run("Hi.")).toMatchObject({ status: "failed", error: { message } });
  expect(existsSync(join(folder, "data/runs.db"))).toBe(true);
});

test("a module's agent serves in place of a file, and takes another model", async () => {
  const source = `import { agent } from "bylaw";
import tools from "./tools.ts";
export default agent({
  model: "local:absent.gguf",
  tools,
  rules: [{ id: "small", on: "pay", require: ({ args }) => args.amount < 10 }],
});`;
  const { result } = await runWith({ "agent.ts": source }, [{ tool: "pay", args: { amount: 10 } }]);
  expect(result).toMatchObject({ status: "done", calls: [{ outcome: "denied", rule: "small" }] });
});

test("a store at a URL of another database is refused, and not taken for a path", async () => {
  const folder = folderWith({ "agent.yaml": "model: ollama:qwen3\nstore: mysql://ada:secret@127.0.0.1/runs" });
  await expect(loadAgent(join(folder, "agent.yaml"))).rejects.toThrow("A mysql:// URL is not a file.");
});
