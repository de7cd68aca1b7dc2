// What a request asks for is done, or refused by name.
import Anthropic from "@anthropic-ai/sdk";
import { scripted } from "bylaw/testing";
import OpenAI from "openai";
import { zodResponseFormat, zodTextFormat } from "openai/helpers/zod";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { CLIENTS, call, declared, ENDPOINTS, FORMS, post, serve, spec, upstream } from "./support.ts";

const tools = [spec("weather"), spec("clock")];
const weather = { calls: [call("weather")] };
const clock = { calls: [call("clock")] };

async function askOnce(api: keyof typeof CLIENTS, options: object, extra: object, stream = false) {
  const client = CLIENTS[api]({ url: (await serve(options)).url, tools, stream });
  client.say("Hi");
  return client.ask(extra);
}

const namesIn = ({ calls }: { calls: { name: string }[] }) => calls.map(({ name }) => name);

describe("tool_choice holds with a model that ignores it", () => {
  const only = { mode: "required", tools: [{ type: "function", name: "clock" }] };
  test.each([
    ["chat", { tool_choice: { type: "function", function: { name: "clock" } } }],
    ["functions", { function_call: { name: "clock" } }],
    ["responses", { tool_choice: { type: "function", name: "clock" } }],
    ["responses", { tool_choice: { type: "allowed_tools", ...only } }],
    ["messages", { tool_choice: { type: "tool", name: "clock" } }],
  ] as const)("a named tool: %s %#", async (api, extra) => {
    const model = scripted(["It is late.", weather, clock]);
    const said = await askOnce(api, { model }, extra, true);
    expect([said.text, namesIn(said)]).toEqual(["", ["clock"]]);
    expect(model.requests[0]?.toolChoice).toEqual([{ name: "clock" }]);
  });

  test("any tool", async () => {
    const said = await askOnce("messages", { model: scripted(["No.", weather]) }, { tool_choice: { type: "any" } });
    expect(namesIn(said)).toEqual(["weather"]);
    await expect(askOnce("chat", { model: scripted(() => "No.") }, { tool_choice: "required" })).rejects.toMatchObject({
      status: 422,
      code: "duty_unmet",
    });
  });

  test("none, or only some", async () => {
    const some = { mode: "auto", tools: [{ type: "function", function: { name: "clock" } }] };
    for (const choice of ["none", { type: "allowed_tools", allowed_tools: some }]) {
      const said = await askOnce("chat", { model: scripted([weather, "Fine."]) }, { tool_choice: choice });
      expect(said).toMatchObject({ text: "Fine.", calls: [] });
    }
  });

  test("but gives way to a rule", async () => {
    const model = scripted([clock, "I may not."]);
    const options = { model, tools: declared(...tools), rules: [{ id: "never", on: "clock", require: "false" }] };
    expect(await askOnce("chat", options, { tool_choice: "required" })).toMatchObject({
      text: "I may not.",
      calls: [],
    });
    expect(model.requests[1]?.toolChoice).toBe("auto");
  });
});

test.each([
  ["chat", {}, 2],
  ["chat", { parallel_tool_calls: false }, 1],
  ["functions", {}, 1],
  ["responses", { parallel_tool_calls: false }, 1],
  ["messages", { tool_choice: { type: "auto", disable_parallel_tool_use: true } }, 1],
] as const)("%s with %j gets %i of two parallel calls", async (api, extra, count) => {
  const said = await askOnce(api, { model: scripted([{ calls: [call("weather"), call("clock")] }]) }, extra);
  expect(namesIn(said)).toEqual(["weather", "clock"].slice(0, count));
});

test("an answer fits the format that the client asks for, and has no fence", async () => {
  const Count = z.object({ count: z.number() });
  const model = scripted(({ messages }) => (messages.length === 1 ? '{"count":"3"}' : '```json\n{"count":3}\n```'));
  const { url } = await serve({ model });
  const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: "unused" });
  const messages = [{ role: "user" as const, content: "How many?" }];

  const chat = await openai.chat.completions.parse({
    model: "m",
    messages,
    response_format: zodResponseFormat(Count, "c"),
  });
  expect(chat.choices[0]?.message.parsed).toEqual({ count: 3 });
  const response = openai.responses.stream({
    model: "m",
    input: messages,
    text: { format: zodTextFormat(Count, "c") },
  });
  expect((await response.finalResponse()).output_parsed).toEqual({ count: 3 });
  const format = { type: "json_schema", schema: z.toJSONSchema(Count) };
  expect(JSON.parse((await askOnce("messages", { model }, { output_config: { format } })).text)).toEqual({ count: 3 });
  expect(JSON.parse((await askOnce("chat", { model, output: Count }, {})).text)).toEqual({ count: 3 });
});

test("system text, images and settings reach an upstream of another dialect", async () => {
  const model = await upstream("openai-chat", ["A dot."]);
  const { url } = await serve({ model: model.model, instructions: "House rules.", settings: { maxTokens: 200 } });
  const cached = { cache_control: { type: "ephemeral" } };
  const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" }, ...cached };
  const response = await post(`${url}/v1/messages`, {
    ...{ model: "claude", max_tokens: 4096, temperature: 0.2, top_p: 0.9, metadata: { user_id: "u" }, ...cached },
    system: [{ type: "text", text: "Be brief.", ...cached }],
    messages: [{ role: "user", content: [{ type: "text", text: "What is it?" }, image] }],
  });
  expect(await response.json()).toMatchObject({ model: "claude", content: [{ text: "A dot." }] });
  expect(model.requests[0]?.body).toMatchObject({
    ...{ model: "gpt-4.1", max_completion_tokens: 200, temperature: 0.2, top_p: 0.9 },
    messages: [
      { role: "system", content: "House rules.\n\nBe brief." },
      {
        role: "user",
        content: expect.arrayContaining([{ type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } }]),
      },
    ],
  });
});

test("Claude gets a temperature without top_p, since it refuses both together", async () => {
  const model = await upstream("anthropic:claude-haiku-4-5", ["Hello."]);
  await askOnce("chat", { model: model.model }, { temperature: 0, top_p: 0.5 });
  expect(model.requests[0]?.body).toHaveProperty("temperature", 0);
  expect(model.requests[0]?.body).not.toHaveProperty("top_p");
});

test("values that ask for nothing are accepted", async () => {
  const model = scripted(["Hello."]);
  const idle = {
    n: 1,
    top_p: 1,
    frequency_penalty: 0,
    logit_bias: {},
    logprobs: false,
    stop: [],
    seed: null,
    user: "u",
  };
  expect((await askOnce("chat", { model }, idle)).text).toBe("Hello.");
  expect(model.requests[0]?.settings.extra).toEqual({});
});

const [CHAT, RESPONSES, MESSAGES] = ENDPOINTS;
const linked = { type: "image_url", image_url: { url: "https://example.com/dot.png" } };

test.each([
  [CHAT, { stop: [1] }, "stop[0]: must be a string"],
  [CHAT, { stop: Array(33).fill("x") }, "stop: must have at most 32"],
  [CHAT, { n: 2 }, "n: only 1"],
  [CHAT, { logprobs: true }, "has no log probabilities"],
  [CHAT, { guided_regex: "a+" }, "only a JSON Schema can be enforced"],
  [CHAT, { top_p: "high" }, "top_p: must be a number"],
  [CHAT, { system: "Be brief." }, "system: belongs to another API"],
  [CHAT, { tool_choice: "required" }, "the request has no tools"],
  [CHAT, { messages: [{ role: "user", content: [linked] }] }, "Send the file itself"],
  [CHAT, { messages: [{ role: "tool", tool_call_id: "x", content: "1" }] }, "answers no call"],
  [RESPONSES, { previous_response_id: "resp_1" }, "Send the whole conversation"],
  [RESPONSES, { conversation: "conv_1" }, "Send the whole conversation"],
  [RESPONSES, { background: true }, "background: a reply is given while"],
  [RESPONSES, { prompt: { id: "pmpt_1" } }, "Send the text itself"],
  [RESPONSES, { input: [{ type: "compaction", encrypted_content: "x" }] }, '"compaction" is not supported'],
  [RESPONSES, { tools: [{ type: "computer" }] }, "Declare its actions as function tools"],
  [MESSAGES, { tools: [{ type: "computer_20250124", name: "computer" }] }, "Declare its actions as function tools"],
  [MESSAGES, { inference_geo: "us" }, "the agent's settings.extra"],
])("%#: a request that cannot be met is refused before the model is asked", async (endpoint, extra, reason) => {
  const model = scripted([]);
  const response = await post(`${(await serve({ model })).url}${endpoint?.path}`, { ...endpoint?.body, ...extra });
  expect(response.status).toBe(400);
  expect(await response.json()).toMatchObject({
    error: { type: "invalid_request_error", message: expect.stringContaining(reason) },
  });
  expect(model.requests).toEqual([]);
});

test("a thread is refused with the code on which Anthropic's tool runner goes on without one", async () => {
  const { url } = await serve({ model: scripted([]) });
  const response = await post(`${url}/v1/messages?beta=true`, { ...MESSAGES?.body, thread: { type: "create" } });
  expect(response.status).toBe(400);
  expect(await response.json()).toMatchObject({ error: { details: { error_code: "thread_unsupported_request" } } });
});

test("Responses events have the fields that the SDK's types require, though there is nothing to put in them", async () => {
  const { url } = await serve({ model: scripted(["Hello."]) });
  const { responses } = new OpenAI({ baseURL: `${url}/v1`, apiKey: "unused" });
  const events: Record<string, unknown> = {};
  for await (const event of await responses.create({ model: "m", input: "Hi", stream: true }))
    events[event.type] = event;
  expect(events).toMatchObject({
    "response.output_text.delta": { logprobs: [] },
    "response.output_text.done": { logprobs: [] },
    "response.completed": { response: { usage: { input_tokens_details: { cache_write_tokens: 0 } } } },
  });
});

test.each(FORMS)("$name says that an answer was cut off, and counts the hidden requests", async (form) => {
  const usage = { input: 100, output: 7, cached: 40 };
  const model = scripted([
    { calls: [call("nothing")], usage },
    { text: "Once upon", stop: "length", usage },
  ]);
  const client = form.connect({ url: (await serve({ model })).url });
  client.say("A story?");
  const said = await client.ask(
    form.stream && "chat functions".includes(form.api) ? { stream_options: { include_usage: true } } : {},
  );
  expect(said).toMatchObject({ text: "Once upon", stop: expect.stringMatching(/^(length|max_(output_)?tokens)$/) });
  const counted = {
    responses: { input_tokens: 200, output_tokens: 14 },
    messages: { input_tokens: 120, cache_read_input_tokens: 80, output_tokens: 14 },
  }[form.api] ?? { prompt_tokens: 200, completion_tokens: 14 };
  expect(said.raw).toMatchObject({ usage: counted });
});

test("a Messages client gets thinking only if it asks", async () => {
  const model = scripted(() => ({ reasoning: "Hm.", text: "Hello." }));
  expect((await askOnce("messages", { model }, {})).raw).toMatchObject({ content: [{ text: "Hello." }] });
  const asked = await askOnce("messages", { model }, { thinking: { type: "adaptive" } });
  expect(asked.raw).toMatchObject({ content: [{ thinking: "Hm." }, { text: "Hello." }] });
});

test("both SDKs list the agent as the one model, and are told what is not served", async () => {
  const { url } = await serve({ name: "desk", model: scripted([]) });
  const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: "unused" });
  const anthropic = new Anthropic({ baseURL: url, apiKey: "unused" });
  expect((await openai.models.list()).data).toMatchObject([{ id: "desk" }]);
  expect((await anthropic.models.list()).data).toMatchObject([{ id: "desk" }]);
  await expect(openai.responses.retrieve("resp_1")).rejects.toThrow("It serves POST /v1/chat/completions");
});
