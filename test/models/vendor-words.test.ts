// What vendors say when they stop a reply, refuse a request or ask for a wait.
import type { ServerResponse } from "node:http";
import { type AgentOptions, agent } from "bylaw";
import { describe, expect, test } from "vitest";
import { type Answer, chat, claude, modelAt, refuse, responses, serve, sse, stock, watch } from "./server.ts";

const [CHAT, CLAUDE, GPT] = ["openai-chat:local", "anthropic:claude-sonnet-5-5", "openai:gpt-5.5"];

async function failureOf(answer: Answer, id = CHAT) {
  const { result } = await watch({ model: modelAt(await serve(answer), id, { retries: 0 }), tools: { stock } });
  expect(result.calls).toEqual([]);
  return "error" in result ? result.error : undefined;
}

describe("a reply runs no effect", () => {
  const call = chat.call({ index: 0, id: "a", name: "stock", args: '{"sku":1}' });

  test.each([
    ["content_filter: RECITATION", "content_filtered"],
    ["SAFETY", "content_filtered"],
    ["SPII", "content_filtered"],
    ["IMAGE_PROHIBITED_CONTENT", "content_filtered"],
    ["guardrail_intervened", "content_filtered"],
    ["function_call_filter: MALFORMED_FUNCTION_CALL", "unavailable"],
    ["UNEXPECTED_TOOL_CALL", "unavailable"],
    ["OTHER", "unavailable"],
  ])("if it ends with %s, which is %s", async (reason, code) => {
    expect(await failureOf(call + chat.end(reason))).toMatchObject({ code });
  });

  const output = [responses.call("stock", '{"sku":1}')];
  test.each([
    ["before a closing stop", CHAT, call + chat.finish("BLOCKLIST") + chat.end()],
    [
      "as the native reason",
      CHAT,
      call + sse({ choices: [{ finish_reason: "tool_calls", native_finish_reason: "SAFETY" }] }),
    ],
    ["to Anthropic's clients", CLAUDE, claude.call(0, "stock", "{}") + claude.end("sensitive")],
    ["to Responses' clients", GPT, { status: "incomplete", incomplete_details: { reason: "RECITATION" }, output }],
  ])("if a filter is reported %s", async (_, id, answer) => {
    expect(await failureOf(answer, id)).toMatchObject({ code: "content_filtered" });
  });
});

test.each(["token_limit", "time_limit", "repetition_truncation"])(
  "an answer that ends with %s is cut off",
  async (reason) => {
    expect(await failureOf(chat.text("Half") + chat.end(reason))).toMatchObject({ code: "answer_cut_off" });
  },
);

test.each([
  [400, "Your request exceeded model token limit: 262144 (requested: 291351)", "context_overflow"],
  [400, "Range of input length should be [1, 129024]", "context_overflow"],
  [400, "Prompt exceeds max length", "context_overflow"],
  [400, "Input length 9 exceeds the maximum allowed input length of 8 tokens.", "context_overflow"],
  [400, "characters_too_long", "context_overflow"],
  [400, "prompt token count of 9 exceeds the limit of 8", "context_overflow"],
  [400, "too many tokens: the limit is 8", "context_overflow"],
  [429, "Too many tokens, please wait before trying again.", "rate_limited"],
  [400, "Incorrect API key provided.", "auth"],
  [403, "Your team has reached its monthly spending limit.", "quota"],
  [403, "This model requires moderation. Your input was flagged.", "bad_request"],
])("status %i with %j is %s", async (status, message, code) => {
  expect(await failureOf(refuse(status, { message }))).toMatchObject({ code });
});

describe("a wait in the body", () => {
  test.each([
    [{ message: "Please retry in 3.2s.", details: [{ retryDelay: "3s" }] }, 4],
    [{ message: "Later", details: [{ retryDelay: { seconds: 7 } }] }, 7],
    [{ message: "Later", details: [{ metadata: { quotaResetDelay: "2h1m" } }] }, 7260],
    [{ message: "Limit 30000, used 29000. Please try again in 1m2.5s." }, 63],
    [{ message: "Please try again in 820ms." }, 1],
    [{ message: "Please wait 60 seconds before retrying." }, 60],
    [{ message: "Later", retry_after: 9 }, 9],
    [{ message: "Later", retry_after_ms: 2000 }, 2],
    [{ message: "Provider error", metadata: { raw: '{"retryDelay": "12s"}' } }, 12],
    [{ message: "Try again later. The limit is 5 requests in 60 seconds." }, undefined],
  ])("%j is of %s s", async (error, seconds) => {
    const failure = await failureOf(refuse(429, error, {}));
    expect(failure?.message.match(/asks for a wait of (\d+) s/)?.[1]).toBe(seconds?.toString());
  });

  test("counts inside a stream too, where a long one is not sat out", async () => {
    const server = await serve(sse({ error: { code: "rate_limit_exceeded", message: "Try again in 5 minutes." } }));
    const { result } = await watch({ model: modelAt(server, GPT) });
    expect([result, server.requests.length]).toMatchObject([{ error: { code: "rate_limited" } }, 1]);
  });
});

describe("a refusal is learnt", () => {
  const output = { type: "object", properties: { note: { type: "string" } } };
  const says = { [CHAT]: chat.says, [CLAUDE]: claude.says, [GPT]: responses.says };

  test.each<[string, string, object, Partial<AgentOptions>?]>([
    ['"format"', CLAUDE, { message: "The compiled grammar is too large." }, { output }],
    ['"format"', CLAUDE, { message: "Schemas contains too many optional parameters (25)." }, { output }],
    ["32000", CLAUDE, { message: "max_tokens: 32000 > 8192, which is the maximum allowed." }],
    ['"include"', GPT, { message: "Encrypted content is not supported with this model." }],
    ['"include"', GPT, { message: "Invalid value.", param: "include" }],
    ['"stream":true', GPT, { message: "Your organization must be verified to stream this model." }],
    ['"effort"', GPT, { message: "Unknown parameter: 'reasoning'." }, { settings: { reasoning: "low" } }],
  ])("and %s is no longer sent to %s after %j", async (field, id, error, options) => {
    const server = await serve(refuse(400, error), says[id]?.("{}") ?? "");
    const clerk = agent({ ...options, model: modelAt(server, id) });
    expect([await clerk.run("Go."), await clerk.run("Go.")]).toMatchObject([{ text: "{}" }, { text: "{}" }]);
    expect(server.requests.map(({ text }) => text.includes(field))).toEqual([true, false, false]);
  });

  test("only for the field that it names", async () => {
    const message = "Unsupported parameter: 'temperature' is not supported with reasoning. Others include top_p.";
    const server = await serve(refuse(400, { message }), responses.says("Hi"));
    const model = modelAt(server, GPT, { profile: { temperature: "always" } });
    await watch({ model, settings: { temperature: 1, reasoning: "low" } });
    expect(server.requests[1]?.body).toMatchObject({ reasoning: { effort: "low" }, include: { length: 1 } });
  });
});

describe("silent reasoning", () => {
  const thinking = { type: "content_block_start", index: 1, content_block: { type: "thinking", thinking: "" } };

  test.each([
    [GPT, sse({ type: "response.output_item.added", item: { type: "reasoning" } })],
    [CLAUDE, claude.text(0, "Let me think.") + sse(thinking)],
    [CHAT, chat.delta({ reasoning_details: [{ type: "reasoning.encrypted", data: "x" }] })],
  ])("on %s outlasts the idle limit, and is not paid for again", async (id, opening) => {
    const server = await serve((response: ServerResponse) => {
      response.write(opening);
      const timer = setInterval(() => response.write(": alive\n\n"), 5);
      response.on("close", () => clearInterval(timer));
    });
    const { result } = await watch({ model: modelAt(server, id, { timeouts: { firstContentMs: 200, idleMs: 1 } }) });
    expect(result).toMatchObject({ error: { message: expect.stringContaining("reasoned in silence for 200 ms") } });
    expect(server.requests).toHaveLength(1);
  });
});
