import { type AgentOptions, agent } from "bylaw";
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";

const usage = { input: 10_000, cached: 4000, cacheWrites: 1000, output: 2000 };

async function costOn(id: string, prices: AgentOptions["prices"], tokens = usage) {
  const model = scripted([{ text: "Done.", usage: tokens }], { id });
  return (await agent({ model, prices }).run("Go.")).usage.cost;
}

test("your own prices apply to each kind of token", async () => {
  expect(await costOn("a:b", { "a:b": { input: 2, output: 10, cached: 0.5, cacheWrites: 3 } })).toBeCloseTo(0.035, 9);
  expect(await costOn("a:b", { "a:b": { input: 2, output: 10 } })).toBeCloseTo(0.04, 9);
});

test.each([
  // $3 in, $0.30 read, $3.75 written and $15 out.
  ["anthropic:claude-sonnet-4-5", 0.04995],
  ["anthropic.messages:claude-sonnet-4-5", 0.04995],
  // $2.50 in, $1.25 read and $10 out.
  ["openai:gpt-4o", 0.04],
  ["openai-chat:gpt-4o", 0.04],
  ["ollama:qwen3:8b", 0],
  ["local:./model.gguf", 0],
])("%s has a list price, beside your own for other models", async (id, cost) => {
  expect(await costOn(id, "auto")).toBeCloseTo(cost, 9);
  expect(await costOn(id, { "a:b": { input: 1, output: 1 } })).toBeCloseTo(cost, 9);
});

test("a server that leaves cached tokens out of its input count still gets a price", async () => {
  expect(await costOn("openai:gpt-4o", "auto", { input: 0, cached: 1000, cacheWrites: 0, output: 0 })).toBe(0.00125);
});

test("there is no cost unless it is asked for and known", async () => {
  expect(await costOn("openai:gpt-4o", undefined)).toBeUndefined();
  expect(await costOn("openai:unheard-of", "auto")).toBeUndefined();
  expect(await costOn("qianfan:gpt-4o", "auto")).toBeUndefined();
});

test("a run stops once it has spent its budget", async () => {
  const model = scripted(() => ({ calls: [{ tool: "look" }], usage }), { id: "openai:gpt-4o" });
  const tools = { look: { description: "Look", run: () => "nothing" } };
  const result = await agent({ model, tools, limits: { cost: 0.1 } }).run("Go.");
  expect(result).toMatchObject({ status: "limit", usage: { requests: 3, cost: expect.closeTo(0.12, 9) } });
});

test("a budget on a model with no price fails before any request", async () => {
  const model = scripted(["Done."], { id: "openai:unheard-of" });
  const result = await agent({ model, limits: { cost: 1 } }).run("Go.");
  expect(result).toMatchObject({ status: "failed", error: { message: expect.stringContaining("openai:unheard-of") } });
  expect(model.requests).toEqual([]);
});

test.each([
  ["list", 'prices: must be "auto" or prices by model'],
  [{ "a:b": { input: 1 } }, '"output" is required'],
  [{ "a:b": { input: -1, output: 1 } }, "must be a number of dollars"],
])("prices of %j are refused", (prices, message) => {
  expect(() => agent({ model: scripted([]), prices: prices as never })).toThrow(message);
});
