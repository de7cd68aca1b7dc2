// The providers' own SDKs are the judges of what the server writes.
import Anthropic from "@anthropic-ai/sdk";
import type { Loopback, Script } from "bylaw/testing";
import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { serve, stock } from "./support.ts";

const script: Script = [
  {
    reasoning: "Both are needed.",
    text: "Let me look.",
    calls: [
      { tool: "stock", args: { sku: 1 } },
      { tool: "stock", args: { sku: 2 } },
    ],
    usage: { input: 30, cached: 20, output: 7 },
  },
  ({ messages }) => messages.flatMap((message) => (message.role === "tool" ? message.text : [])).join(" and "),
];
const question = { role: "user" as const, content: "How many?" };
const { input: parameters, ...named } = stock;
const lookUp = (args: string): string => `${JSON.parse(args).sku * 10} units`;

const settings = ({ model }: Loopback) => ({ baseURL: model.baseUrl, apiKey: model.apiKey, maxRetries: 0 });
const openai = (server: Loopback) => new OpenAI(settings(server));
const anthropic = (server: Loopback) => new Anthropic(settings(server));

describe.each([true, false])("a hand loop, with stream: %s", (streamed) => {
  test("Chat Completions", async () => {
    const server = await serve("openai-chat", script);
    const { completions } = openai(server).chat;
    const messages: OpenAI.ChatCompletionMessageParam[] = [question];
    const body = {
      model: "gpt-4.1",
      messages,
      tools: [{ type: "function" as const, function: { ...named, parameters } }],
    };
    const next = () =>
      streamed
        ? completions.stream({ ...body, stream_options: { include_usage: true } }).finalChatCompletion()
        : completions.create(body);
    const first = await next();
    expect(first).toMatchObject({
      choices: [{ finish_reason: "tool_calls", message: { content: "Let me look." } }],
      usage: { prompt_tokens: 30, completion_tokens: 7, prompt_tokens_details: { cached_tokens: 20 } },
    });
    const { message } = first.choices[0];
    messages.push(message);
    for (const call of message.tool_calls) {
      messages.push({ role: "tool", tool_call_id: call.id, content: lookUp(call.function.arguments) });
    }
    expect((await next()).choices[0].message.content).toBe("10 units and 20 units");
  });

  test("Chat Completions with the older functions", async () => {
    const server = await serve("openai-chat", script);
    const { completions } = openai(server).chat;
    const messages: OpenAI.ChatCompletionMessageParam[] = [question];
    const body = { model: "gpt-4.1", messages, functions: [{ ...named, parameters }] };
    const next = async () =>
      (await (streamed ? completions.stream(body).finalChatCompletion() : completions.create(body))).choices[0];
    const { message, finish_reason } = await next();
    expect(finish_reason).toBe("function_call");
    messages.push(message, { role: "function", name: "stock", content: lookUp(message.function_call.arguments) });
    expect((await next()).message.content).toBe("10 units");
  });

  test("Responses", async () => {
    const server = await serve("openai", script);
    const { responses } = openai(server);
    const input: OpenAI.Responses.ResponseInputItem[] = [question];
    const tools = [{ type: "function" as const, ...named, parameters, strict: false }];
    const body = { model: "gpt-5.5", input, tools, store: false };
    const next = () => (streamed ? responses.stream(body).finalResponse() : responses.create(body));
    const { output, usage } = await next();
    expect(output.map((item) => item.type)).toEqual(["reasoning", "message", "function_call", "function_call"]);
    expect(usage).toMatchObject({ input_tokens: 30, input_tokens_details: { cached_tokens: 20 } });
    input.push(...output);
    for (const call of output.filter((item) => item.type === "function_call")) {
      input.push({ type: "function_call_output", call_id: call.call_id, output: lookUp(call.arguments) });
    }
    expect((await next()).output_text).toBe("10 units and 20 units");
  });

  test("Anthropic Messages", async () => {
    const server = await serve("anthropic", script);
    const client = anthropic(server).messages;
    const messages: Anthropic.MessageParam[] = [question];
    const body = {
      model: "claude-sonnet-5-5",
      max_tokens: 99,
      messages,
      tools: [{ ...named, input_schema: parameters }],
    };
    const next = () => (streamed ? client.stream(body).finalMessage() : client.create(body));
    const first = await next();
    expect(first).toMatchObject({
      content: [
        { type: "thinking", thinking: "Both are needed." },
        { type: "text", text: "Let me look." },
        { type: "tool_use", input: { sku: 1 } },
        { type: "tool_use", input: { sku: 2 } },
      ],
      stop_reason: "tool_use",
      usage: { input_tokens: 10, cache_read_input_tokens: 20, output_tokens: 7 },
    });
    const results = first.content
      .filter((block) => block.type === "tool_use")
      .map(({ id, input }) => ({
        type: "tool_result" as const,
        tool_use_id: id,
        content: lookUp(JSON.stringify(input)),
      }));
    messages.push({ role: "assistant", content: first.content }, { role: "user", content: results });
    expect((await next()).content).toMatchObject([{ text: "10 units and 20 units" }]);
  });
});

const streams = {
  "openai-chat": (server: Loopback) =>
    openai(server)
      .chat.completions.stream({ model: "gpt-4.1", messages: [question] })
      .finalChatCompletion(),
  openai: (server: Loopback) => openai(server).responses.stream({ model: "gpt-5.5", input: "Hi" }).finalResponse(),
  anthropic: (server: Loopback) =>
    anthropic(server)
      .messages.stream({ model: "claude-sonnet-5-5", max_tokens: 9, messages: [question] })
      .finalMessage(),
};

describe.each(["openai-chat", "openai", "anthropic"] as const)("%s's client", (provider) => {
  test("sees an HTTP error with its status and its wait", async () => {
    const server = await serve(provider, [{ error: { status: 429, message: "Slow down", retryAfterMs: 7 } }]);
    const error = await streams[provider](server).catch((thrown) => thrown);
    expect(error).toMatchObject({ status: 429, message: expect.stringContaining("Slow down") });
    expect(error.headers.get("retry-after-ms")).toBe("7");
  });

  test("sees an error in the middle of a stream", async () => {
    const server = await serve(provider, [{ text: "Half an", error: { status: 529, message: "Overloaded" } }]);
    await expect(streams[provider](server)).rejects.toThrow("Overloaded");
  });

  test("sees a dropped connection", async () => {
    const server = await serve(provider, [{ text: "Half an", error: new Error() }]);
    await expect(streams[provider](server)).rejects.toThrow(/terminated|Connection error/);
  });

  test("sees why a reply ended early", async () => {
    const server = await serve(provider, [{ text: "Half an", stop: "length" }, { stop: "refusal" }]);
    expect(JSON.stringify(await streams[provider](server))).toMatch(/reason":"(length|max_output_tokens|max_tokens)"/);
    expect(JSON.stringify(await streams[provider](server))).toMatch(/The model refused|"stop_reason":"refusal"/);
  });
});

test("each Anthropic block is opened and closed before the next", async () => {
  const client = anthropic(await serve("anthropic", script));
  const events = await client.messages.create({
    model: "claude-opus-5",
    max_tokens: 9,
    messages: [question],
    stream: true,
  });
  const seen: string[] = [];
  for await (const event of events) {
    if (event.type === "content_block_start") seen.push(`${event.index}:${event.content_block.type}`);
    else if (event.type === "content_block_stop") seen.push(`/${event.index}`);
    else if (event.type !== "content_block_delta") seen.push(event.type);
  }
  expect(seen.join(" ")).toBe(
    "message_start 0:thinking /0 1:text /1 2:tool_use /2 3:tool_use /3 message_delta message_stop",
  );
});

test("a step sees the client leave", async () => {
  const controller = new AbortController();
  let left: Promise<unknown> | undefined;
  const server = await serve("openai", ({ signal }) => {
    left = new Promise((resolve) => signal.addEventListener("abort", () => resolve("left")));
    controller.abort();
    return new Promise(() => {});
  });
  await expect(
    openai(server).responses.create({ model: "gpt-5.5", input: "Hi" }, { signal: controller.signal }),
  ).rejects.toThrow("aborted");
  expect(await left).toBe("left");
});
