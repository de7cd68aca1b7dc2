import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Validator } from "@cfworker/json-schema";
import { agent } from "bylaw";
import { loadAgent } from "bylaw/agent-file";
import { expect, test } from "vitest";
import { parse } from "yaml";
import schema from "../../agent.schema.json" with { type: "json" };
import { folderWith } from "./support.ts";

const { definitions, properties } = schema;
const STRAY = { zzzzzzzzzzzz: 1 };

/** Bylaw answers a key that is like no other by listing the ones that it takes. */
function listed(error: Error): string[] {
  return /The options are (.*?)\./.exec(error.message)?.[1]?.split(", ") ?? [];
}

async function optionsAt(file: object): Promise<string[]> {
  const folder = folderWith({ "agent.json": JSON.stringify({ model: "local:a.gguf", ...file }) });
  return listed(await loadAgent(join(folder, "agent.json")).catch((error) => error));
}

test.each([
  ["the file", { ...schema, properties: { ...properties, $schema: undefined } }, STRAY],
  ["settings", definitions.settings, { settings: STRAY }],
  ["reviewerSettings", definitions.settings, { reviewerSettings: STRAY }],
  ["limits", properties.limits, { limits: STRAY }],
  ["a price", definitions.price, { prices: { "a:b": STRAY } }],
  ["a source", definitions.source, { tools: [STRAY] }],
  ["an MCP command", definitions.mcpCommand, { tools: [{ mcp: STRAY }] }],
  ["an MCP URL", definitions.mcpUrl, { tools: [{ mcp: { url: "http://127.0.0.1", ...STRAY } }] }],
  ["a guard", definitions.guard, { rules: [{ on: "*", ...STRAY }] }],
  ["a limit", definitions.limit, { rules: [{ on: "*", limit: STRAY }] }],
  ["a duty", definitions.duty, { rules: [{ call: "a", ...STRAY }] }],
  ["timeouts", definitions.modelOptions.properties.timeouts, { model: { id: "openai:a", timeouts: STRAY } }],
])("the schema describes every option of %s, and no other", async (_name, part, file) => {
  const described = Object.entries(part.properties).flatMap(([key, option]) => (option?.description ? [key] : []));
  expect((await optionsAt(file)).sort()).toEqual(described.sort());
});

test("the schema has the options of every provider", async () => {
  const providers = ["openai", "openai-chat", "anthropic", "qianfan", "qianfan-v1", "ollama", "local", "@ai-sdk/azure"];
  const lists = await Promise.all(providers.map((name) => optionsAt({ model: { id: `${name}:a`, ...STRAY } })));
  const writable = new Set(lists.flat().filter((option) => option !== "fetch"));
  expect([...writable].sort()).toEqual(Object.keys(definitions.modelOptions.properties).sort());
});

test("a file takes every option of agent() that is not a function", async () => {
  const error = await (async () => agent({ model: "local:a.gguf", ...STRAY }))().catch((thrown) => thrown);
  expect(listed(error).filter((option) => !(option in properties))).toEqual(["onEvent"]);
});

const EXAMPLES = readdirSync("examples").filter((name) => existsSync(`examples/${name}/agent.yaml`));

test.each(EXAMPLES)("examples/%s fits the schema, and a faulty copy does not", (name) => {
  const validator = new Validator(structuredClone(schema) as object, "7");
  const file = parse(readFileSync(`examples/${name}/agent.yaml`, "utf8"));
  expect(validator.validate(file).errors).toEqual([]);
  expect(validator.validate({ ...file, rules: [{ id: "a", on: "b" }] }).valid).toBe(false);
});
