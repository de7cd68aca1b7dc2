import { agent } from "bylaw";
import { type Loopback, type LoopbackModel, loopback } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { resolveModel } from "../../src/models/resolve.ts";
import { ask, serve, stock } from "./support.ts";

const ROUTES: Record<string, string> = {
  openai: "/responses",
  anthropic: "/v1/messages",
  qianfan: "/v2/chat/completions",
  "qianfan-v1": "/rpc/2.0/ai_custom/v1/wenxinworkshop/chat/completions?access_token=loopback-api-key",
};

/** Sends the least valid request, with `changes` made to it. */
async function post({ model }: Loopback, changes: object, headers: object = {}) {
  const [provider, name] = model.id.split(":");
  const least = provider === "openai" ? { input: [user] } : { messages: [user] };
  const response = await fetch(model.baseUrl + (ROUTES[provider] ?? "/chat/completions"), {
    method: "POST",
    headers: { authorization: `Bearer ${model.apiKey}`, "anthropic-version": "2023-06-01", ...headers },
    body: JSON.stringify({ model: name, ...(provider === "anthropic" && { max_tokens: 2000 }), ...least, ...changes }),
  });
  return { ...(await response.json()), status: response.status };
}

const user = { role: "user", content: "Hi" };
const said = { role: "assistant", content: "Hello" };
const open = { type: "object", properties: { a: { type: "string" } } };
const pair = { type: "array", items: [{ type: "number" }, { type: "number" }] };
const closed = (a: object) => ({ type: "object", properties: { a }, required: ["a"], additionalProperties: false });

const nullables = (count: number) => ({
  type: "object",
  properties: Object.fromEntries(Array.from({ length: count }, (_, i) => [`p${i}`, { type: ["string", "null"] }])),
  additionalProperties: false,
});

const chatTool = (more = {}) => ({ type: "function", function: { name: "stock", parameters: stock.input, ...more } });
const chatCall = (id: string, name = "stock") => ({
  role: "assistant",
  tool_calls: [{ id, type: "function", function: { name, arguments: "{}" } }],
});
const chatResult = (id: string) => ({ role: "tool", tool_call_id: id, content: "3" });
const chatRound = (id: string, name?: string) => [user, chatCall(id, name), chatResult(id)];

const claudeTool = (more = {}) => ({ name: "stock", input_schema: stock.input, ...more });
const use = (id: string) => ({ role: "assistant", content: [{ type: "tool_use", id, name: "stock", input: {} }] });
const result = (id: string, ...before: object[]) => ({
  role: "user",
  content: [...before, { type: "tool_result", tool_use_id: id }],
});
const text = (words: string, more = {}) => ({ type: "text", text: words, ...more });
const budget = { thinking: { type: "enabled", budget_tokens: 1024 } };

const item = (id: string) => ({ type: "function_call", call_id: id, name: "stock", arguments: "{}" });
const output = (id: string) => ({ type: "function_call_output", call_id: id, output: "3" });

const ernieCall = { role: "assistant", content: "", function_call: { name: "stock", arguments: "{}" } };
const ernieTool = { name: "stock", description: "", parameters: stock.input };

const REFUSALS: Partial<Record<LoopbackModel, Record<string, object>>> = {
  "openai-chat": {
    "messages: is required": { messages: [] },
    "messages[0].role: must be one of": { messages: [{ role: "robot", content: "" }] },
    "messages[1].tool_calls[0]: this call has no result": { messages: [user, chatCall("a"), user, chatResult("a")] },
    "messages[1]: this result answers no call": { messages: [user, chatResult("a")] },
    "tool_calls[0].id: must match": { messages: chatRound("a".repeat(41)) },
    "function.name: must match": { messages: chatRound("a", "look up!") },
    "tool_calls: is required, and must not be empty": { messages: [user, { ...said, tool_calls: [] }, user] },
    "content: is required": { messages: [user, { role: "assistant", content: null }, user] },
    "tool_choice: is only allowed": { tool_choice: "auto" },
    "another tool is named": { tools: [chatTool(), chatTool()] },
    "129 tools": { tools: Array.from({ length: 129 }, (_, i) => chatTool({ name: `t${i}` })) },
    "items: must match JSON Schema draft 2020-12": { tools: [chatTool({ parameters: closed(pair) })] },
    "items: is required": { tools: [chatTool({ parameters: closed({ type: "array" }) })] },
    "lookaround is not supported": { tools: [chatTool({ parameters: closed({ pattern: "^(?!x)" }) })] },
    "is not a 'regex'": { tools: [chatTool({ parameters: closed({ pattern: "\\p{L}" }) })] },
    "anyOf: is not allowed at the top level": { tools: [chatTool({ parameters: { ...open, anyOf: [open] } })] },
    "additionalProperties: must be false": { tools: [chatTool({ strict: true })] },
    "must list every property": {
      tools: [chatTool({ strict: true, parameters: { ...open, additionalProperties: false } })],
    },
    'Did you mean "mini"': { model: "gpt-4o-mimi" },
    "together with json_schema": { grammar: 'root ::= "a"', json_schema: open },
    'needs the word "JSON"': { response_format: { type: "json_object" } },
    "half of a surrogate pair": { messages: [{ role: "user", content: "\ud83d" }] },
  },
  "openai-chat:gpt-5.5": {
    "Use max_completion_tokens": { max_tokens: 5 },
    "temperature: is not supported": { temperature: 0 },
    'must be "none" to use tools': { tools: [chatTool()], reasoning_effort: "low" },
  },
  "openai-chat:gpt-5.6-sol": { 'must be "none" to use tools': { tools: [chatTool()] } },
  "openai-chat:o1-preview": { 'cannot be "system"': { messages: [{ role: "system", content: "Be brief" }, user] } },
  "openai:deepseek-v4-pro": { "no output before the next message": { input: [user, item("a"), said, output("a")] } },
  groq: { "model: does not exist": { model: "gpt-4o" } },
  "mistral:my-own": { "model: does not exist": { model: "someone-elses" } },
  openai: {
    'Did you mean "codex"': { model: "gpt-5.3-codx" },
    "input[1]: this call has no result": { input: [user, item("a")] },
    "input[1]: this result answers no call": { input: [user, output("a")] },
    "call_id: must match": { input: [user, item("a".repeat(65)), output("a".repeat(65))] },
    "required following item": { input: [user, { type: "reasoning", id: "rs_1", summary: [] }, user] },
    "without its required following": { input: [user, { type: "reasoning", id: "rs_1", summary: [] }, said, user] },
    "Encrypted content is not supported": { model: "gpt-4.1", include: ["reasoning.encrypted_content"] },
    "send encrypted_content": {
      store: false,
      input: [user, { type: "reasoning", id: "rs_1", summary: [] }, said, user],
    },
    "Invalid signature": { input: [user, { type: "reasoning", summary: [], encrypted_content: "x" }, said, user] },
    "max_output_tokens: must be": { max_output_tokens: 15 },
  },
  anthropic: {
    "max_tokens: is required": { max_tokens: undefined },
    "temperature: is not supported": { temperature: 0 },
    "cannot be forced": { tools: [claudeTool()], tool_choice: { type: "any" } },
    "cannot be disabled": { thinking: { type: "disabled" } },
    prefill: { messages: [user, said] },
    '"system" is not allowed': { messages: [user, { role: "system", content: "Be brief" }] },
    "messages[0].content: must not be blank": { messages: [{ role: "user", content: " " }] },
    "system[0].text: must not be blank": { system: [text("")] },
    "messages[1].content: is required": { messages: [user, { role: "assistant", content: [] }, user] },
    "id: must match": { messages: [user, use("fn.stock:7"), result("fn.stock:7")] },
    "must be unique": { messages: [user, use("a"), result("a"), use("a"), result("a")] },
    "this call has no result": { messages: [user, use("a"), user] },
    "must come before": { messages: [user, use("a"), result("a", text("Go on"))] },
    "signature: must not be blank": {
      messages: [user, { role: "assistant", content: [{ type: "thinking", thinking: "x", signature: "" }] }, user],
    },
    "input_schema.type": { tools: [claudeTool({ input_schema: { type: "string" } })] },
    "items: must match JSON Schema draft 2020-12": { tools: [claudeTool({ input_schema: closed(pair) })] },
    "required: must match JSON Schema": { tools: [claudeTool({ input_schema: closed({ required: true }) })] },
    "type: must match JSON Schema": { tools: [claudeTool({ input_schema: closed({ type: "int" }) })] },
    "exclusiveMinimum: must match": { tools: [claudeTool({ input_schema: closed({ exclusiveMinimum: true }) })] },
    "Property keys should match": { tools: [claudeTool({ input_schema: { ...open, properties: { $filter: {} } } })] },
    "minimum: is not allowed": { tools: [claudeTool({ strict: true, input_schema: closed({ minimum: 1 }) })] },
    'Did you mean "haiku"': { model: "claude-haiko-4-5" },
    "16 union parameters": { tools: [claudeTool({ strict: true, input_schema: nullables(16) })] },
    recursive: { output_config: { format: { type: "json_schema", schema: closed({ $ref: "#" }) } } },
    "5 blocks with cache_control": { system: Array(5).fill(text("a", { cache_control: { type: "ephemeral" } })) },
  },
  "anthropic:claude-haiku-4-5": {
    budget_tokens: { ...budget, max_tokens: 1024 },
    "cannot be set when thinking": { ...budget, temperature: 0.5 },
    "cannot force a tool when thinking": { ...budget, tools: [claudeTool()], tool_choice: { type: "any" } },
    "must start with its thinking": { ...budget, messages: [user, use("a"), result("a")] },
  },
  "anthropic:claude-opus-4-7": { 'takes "adaptive"': budget },
  mistral: {
    "id: must match": { messages: chatRound("call_1") },
    '"user" cannot follow "tool"': { messages: [...chatRound("abcdefghi"), user] },
    max_completion_tokens: { max_completion_tokens: 5 },
  },
  deepseek: {
    "reasoning_content: must be passed back": { messages: chatRound("a") },
    "cannot force a tool": { tools: [chatTool()], tool_choice: "required" },
  },
  gemini: {
    "thought_signature: is required": { messages: chatRound("a") },
    "items: cannot be a list": { tools: [chatTool({ parameters: closed(pair) })] },
    "type: cannot be a list": { tools: [chatTool({ parameters: nullables(1) })] },
  },
  qianfan: {
    "temperature: must be above 0": { temperature: 0 },
    "content: must not be empty": { messages: [user, { ...said, content: "" }, user] },
    "must come first": { messages: [user, { role: "system", content: "Be brief" }, user] },
  },
  "qianfan-v1": {
    "odd number": { messages: [user, user] },
    "messages[1].role: must be assistant": { messages: [user, user, user] },
    "temperature: must be above 0": { temperature: 0 },
    "together with functions": { system: "Be brief", functions: [ernieTool] },
    "a JSON object": { messages: [user, ernieCall, { role: "function", name: "stock", content: "3" }] },
    "answers no call": { messages: [user, ernieCall, { role: "function", name: "price", content: "{}" }] },
  },
};

describe.each(Object.keys(REFUSALS) as LoopbackModel[])("%s", (model) => {
  test.each(Object.entries(REFUSALS[model] ?? {}))("refuses: %s", async (reason, changes) => {
    const server = await serve(model, ["unused"]);
    const reply = await post(server, changes);
    expect(reply.error?.message ?? reply.error_msg).toContain(reason);
    expect(model === "qianfan-v1" ? [200] : [400, 404, 422]).toContain(reply.status);
    expect(server.assertDone).toThrow(reason);
  });

  test("accepts the request that those were made from", async () => {
    const server = await serve(model, ["Hello"]);
    expect(JSON.stringify(await post(server, {}))).toContain("Hello");
    server.assertDone();
  });
});

test("a wrong key is a 401", async () => {
  expect(await post(await serve("anthropic", []), {}, { authorization: "Bearer wrong" })).toMatchObject({
    status: 401,
    error: { type: "authentication_error" },
  });
});

test("the newest Anthropic version takes no sampling settings on any model", async () => {
  const server = await serve("anthropic:claude-haiku-4-5", () => "Hello");
  expect((await post(server, { temperature: 0 })).status).toBe(200);
  expect((await post(server, { temperature: 0 }, { "anthropic-version": "2026-10-21" })).status).toBe(400);
});

test("signed thinking is bound to its text, its server and all that came before it", async () => {
  const script = () => ({ reasoning: "hm", text: "Hello" });
  const server = await serve("anthropic", script);
  const { content } = await post(server, {});
  const replay = (blocks: object[], first: object = user) => ({
    messages: [first, { role: "assistant", content: blocks }, user],
  });
  const why = async (changes: object, to = server) => (await post(to, changes)).error?.message;
  const cached = { role: "user", content: [text("Hi", { cache_control: { type: "ephemeral" } })] };

  expect(await why(replay(content, cached))).toBeUndefined();
  expect(await why({ ...replay(content.slice(1)), system: "New" })).toBeUndefined();
  expect(await why(replay([{ ...content[0], thinking: "edited" }]))).toContain("was changed");
  expect(await why(replay(content), await serve("anthropic", script))).toContain("another model");
  for (const changes of [{ system: "New" }, { tools: [claudeTool()] }, replay(content, { ...user, content: "Ho" })]) {
    expect(await why({ ...replay(content), ...changes })).toContain("bound to a different conversation");
  }
});

test("a call's item id needs the reasoning that came with it", async () => {
  const server = await serve("openai", () => ({ reasoning: "hm", calls: [{ tool: "stock", id: "a" }] }));
  const [, call] = (await post(server, {})).output;
  expect((await post(server, { input: [user, call, output("a")] })).error.message).toContain("required reasoning item");
  expect((await post(server, { input: [user, item("a"), output("a")] })).status).toBe(200);
});

test("Groq fails a request in place of returning an invalid call", async () => {
  const server = await serve("groq", [{ calls: [{ tool: "stock", args: { sku: "x" } }] }]);
  const { error } = await post(server, { tools: [chatTool()] });
  expect(error).toMatchObject({
    code: "tool_use_failed",
    failed_generation: '{"name": "stock", "arguments": {"sku":"x"}}',
  });
});

test("Bylaw keeps within the limit on unions, and sends no message between a call and its output", async () => {
  const claude = await serve("anthropic", ["{}"]);
  await agent({ model: claude.model, output: nullables(16) }).run("Go");
  claude.assertDone();

  const deepseek = await serve("openai:deepseek-v4-pro", ["Three."]);
  const parts = [
    { type: "call", id: "a", name: "stock", args: {} },
    { type: "text", text: "One moment." },
  ];
  const messages = [
    { role: "user", text: "Hi" },
    { role: "assistant", parts },
    { role: "tool", call: "a", name: "stock", text: "3" },
  ];
  await ask(resolveModel(deepseek.model, []), { messages });
  deepseek.assertDone();
});

test("an unknown provider is named", async () => {
  await expect(loopback("claude" as never, [])).rejects.toThrow(/provider: must be one of .*anthropic.*not "claude"/);
});

test.each<[LoopbackModel, object, string]>([
  ["openai", { tools: [{ type: "web_serach" }] }, "tools[0].type"],
  ["openai", { seed: 1 }, "seed: unknown parameter"],
  ["openai", { previous_response_id: "resp_1" }, "previous_response_id"],
  ["deepseek", { tools: [{ type: "custom", custom: { name: "sql" } }] }, "tools[0].type"],
  ["anthropic", { tools: [{ type: "web_search" }] }, "tools[0].type"],
  ["anthropic", { frequency_penalty: 1 }, "frequency_penalty: Extra inputs"],
])("%s refuses %j, though the gateway takes it", async (model, changes, reason) => {
  const { status, error } = await post(await serve(model, []), changes);
  expect([status, error.message]).toEqual([400, expect.stringContaining(reason)]);
});
