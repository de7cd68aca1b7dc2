import { createAnthropic } from "@ai-sdk/anthropic";
import { type AgentOptions, agent, ModelError } from "bylaw";
import { scripted } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { chat, claude, modelAt, serve, sse } from "../models/server.ts";
import { ACCEPT, call, calls, collect, decide, ofType, restartable, spy } from "../run/support.ts";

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

describe("cache writes that are kept for an hour", () => {
  const written = { input_tokens: 0, cache_creation_input_tokens: 100_000 };
  const split = (hour: number) => ({ ...written, cache_creation: { ephemeral_1h_input_tokens: hour } });

  // $3.75 for five minutes, and $6 for an hour.
  test.each([
    ["as the server counts them", split(40_000), "5m", 0.465],
    ["not at all, if the server counts none", split(0), "1h", 0.375],
    ["as they were asked for, if the server does not say", written, "1h", 0.6],
  ])("are priced %s", async (_, counts, cache, cost) => {
    const server = await serve(claude.start(counts) + claude.text(0, "Hi") + claude.end("end_turn", written));
    const model = modelAt(server, "anthropic:claude-sonnet-4-5", { profile: { cache } });
    expect((await agent({ model, prices: "auto" }).run("Go.")).usage.cost).toBeCloseTo(cost, 9);
  });

  test("cost the same through OpenRouter, whose list has no rate for them", async () => {
    const counts = { prompt_tokens: 100_000, prompt_tokens_details: { cache_write_tokens: 100_000 } };
    const server = await serve(chat.text("Hi") + sse({ choices: [], usage: counts }) + chat.end());
    const model = modelAt(server, "openrouter:anthropic/claude-sonnet-4.6", { profile: { cache: "1h" } });
    expect((await agent({ model, prices: "auto" }).run("Go.")).usage.cost).toBeCloseTo(0.6, 9);
  });

  test("are counted through the AI SDK", async () => {
    const whole = {
      type: "message",
      content: [{ type: "text", text: "Hi" }],
      stop_reason: "end_turn",
      usage: { ...split(40_000), output_tokens: 0 },
    };
    const server = await serve(whole);
    const model = createAnthropic({ baseURL: server.url, apiKey: "key" })("claude-sonnet-4-5");
    const { usage } = await agent({ model, prices: "auto", settings: { stream: false } }).run("Go.");
    expect(usage.cost).toBeCloseTo(0.465, 9);
  });

  test("may have a price of your own", async () => {
    const tokens = { input: 1e6, output: 0, cached: 0, cacheWrites: 1e6, hourCacheWrites: 250_000 };
    const price = { input: 1, output: 1, cacheWrites: 4 };
    expect(await costOn("a:b", { "a:b": { ...price, hourCacheWrites: 8 } }, tokens)).toBe(5);
    expect(await costOn("a:b", { "a:b": price }, tokens)).toBe(4);
  });
});

describe("a run with several models", () => {
  /** Each request to `known` costs $1. */
  const prices = { "a:known": { input: 1, output: 0 } };
  const million = { input: 1e6, output: 0, cached: 0 };
  const playing = (id: string, ...steps: (string | object)[]) =>
    scripted(
      steps.map((step) => ({ ...(typeof step === "string" ? { text: step } : step), usage: million })),
      { id },
    );
  const delegating = (sub: AgentOptions) => ({
    model: playing("a:known", calls(call("sub", { input: "Go." })), "Done."),
    tools: { sub: agent(sub).asTool({ description: "Helps" }) },
  });
  const setUps: Record<string, (id: string) => AgentOptions> = {
    reviewer: (id) => ({ model: playing("a:known", "Done."), reviewer: playing(id, ACCEPT), principles: ["Be kind."] }),
    fallback: (id) => ({
      model: [playing("a:known", calls(call("look")), { error: "Down" }), playing(id, "Done.")],
      tools: { look: spy() },
    }),
    "sub-agent": (id) => delegating({ model: playing(id, "Helped.") }),
    "sub-agent's sub-agent": (id) => delegating(delegating({ model: playing(id, "Helped.") })),
  };

  test.each(Object.keys(setUps))("has a cost only if its %s has a price", async (role) => {
    const { usage } = await agent({ ...setUps[role]("a:known"), prices }).run("Go.");
    expect(usage.cost).toBe(usage.input / 1e6);

    const { events, result } = await collect(agent({ ...setUps[role]("a:other"), prices }).stream("Go."));
    expect([result.status, result.usage.cost]).toEqual(["done", undefined]);
    expect(ofType(events, "model.replied")[0].usage.cost).toBe(1);

    const limited = await agent({ ...setUps[role]("a:other"), prices, limits: { cost: 9 } }).run("Go.");
    expect(limited).toMatchObject({ error: { code: "price_unknown" }, usage: { requests: 0 } });
  });

  test("counts a sub-agent at its own prices, against the parent's limit", async () => {
    const options = delegating({
      model: playing("a:known", "Helped."),
      prices: { "a:known": { input: 5, output: 0 } },
    });
    const result = await agent({ ...options, prices, limits: { cost: 3 } }).run("Go.");
    expect(result).toMatchObject({ error: { code: "max_cost" }, usage: { cost: 6 } });
  });

  test("counts what a reviewer used before it failed", async () => {
    const error = Object.assign(new ModelError("network", "Cut off."), { usage: million });
    const reviewer = { id: "a:known", generate: () => Promise.reject(error) };
    const { usage } = await agent({ ...setUps.reviewer("a:known"), reviewer, prices }).run("Go.");
    expect(usage.cost).toBe(2);
  });

  test("is still limited if it had no prices before a pause", async () => {
    const model = playing("a:known", calls(call("pay")), calls(call("look")), "Done.");
    const rules = [{ id: "ask", on: "pay", approve: true }];
    const open = restartable({ model, tools: { pay: spy(), look: spy() }, rules });
    const result = await decide(open({ prices, limits: { cost: 1 } }), await open().run("Go."));
    expect([result.error?.code, result.usage.cost]).toEqual(["max_cost", undefined]);
  });
});
