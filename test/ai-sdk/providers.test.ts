import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { createAnthropic as createAnthropicV3 } from "ai-sdk-anthropic-v3";
import { createOpenAI as createOpenAIV3 } from "ai-sdk-openai-v3";
import { type AgentOptions, agent, type RunEvent, type RunOptions, ToolResult } from "bylaw";
import { type LoopbackModel, loopback, type Script, type Step } from "bylaw/testing";
import { describe, expect, onTestFinished, test } from "vitest";

type Connect = (baseURL: string, apiKey: string) => AgentOptions["model"];
type Provider = { name: string; api: LoopbackModel; connect: Connect; extra?: { openai: { store: false } } };

const CLAUDE = "claude-sonnet-5-5";
const providers = [
  { spec: "v3", openai: createOpenAIV3, anthropic: createAnthropicV3 },
  { spec: "v4", openai: createOpenAI, anthropic: createAnthropic },
].flatMap(({ spec, openai, anthropic }): Provider[] => [
  {
    name: `Anthropic ${spec}`,
    api: "anthropic",
    connect: (url, apiKey) => anthropic({ baseURL: `${url}/v1`, apiKey })(CLAUDE),
  },
  {
    name: `OpenAI Responses ${spec}`,
    api: "openai",
    connect: (baseURL, apiKey) => openai({ baseURL, apiKey }).responses("gpt-5.5"),
    // The loopback server keeps no items to refer back to.
    extra: { openai: { store: false } },
  },
  {
    name: `OpenAI Chat ${spec}`,
    api: "openai-chat:gpt-4o",
    connect: (baseURL, apiKey) => openai({ baseURL, apiKey }).chat("gpt-4o"),
  },
]);

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const PDF = Buffer.from("%PDF-1.4").toString("base64");
const tools = {
  double: {
    description: "Doubles n",
    input: { type: "object", properties: { n: { type: "number" } }, required: ["n"] },
    run: ({ n }: { n: number }) => n * 2,
  },
  photo: {
    description: "Takes a photo",
    run: () => new ToolResult({ text: "", attachments: [{ mediaType: "image/png", data: PNG }] }),
  },
};
const double = (n: number, id?: string) => ({ tool: "double", args: { n }, id });

async function serve(api: LoopbackModel, script: Script) {
  const server = await loopback(api, script);
  onTestFinished(() => server.close());
  return server;
}

async function play(provider: Provider, script: Script, options: Partial<AgentOptions> = {}, run?: RunOptions) {
  const server = await serve(provider.api, script);
  const events: RunEvent[] = [];
  const result = await agent({
    model: provider.connect(server.model.baseUrl, server.model.apiKey),
    instructions: "Be brief.",
    tools,
    onEvent: (event) => events.push(event),
    ...options,
    settings: { extra: provider.extra, ...options.settings },
  }).run("Go.", run);
  const shown = events.reduce(
    (text, event) => (event.type === "text.reset" ? "" : event.type === "text.delta" ? text + event.text : text),
    "",
  );
  return { server, result, events, shown, sent: JSON.stringify(server.requests.at(-1)?.body) };
}

describe.each(providers)("$name", (provider) => {
  test.each([true, false])("calls tools, with its reasoning sent back (stream: %s)", async (stream) => {
    const usage = { input: 100, cached: 60, output: 7 };
    const answer: Step = ({ messages, instructions }) => {
      expect(instructions).toBe("Be brief.");
      expect(messages.slice(2)).toMatchObject([{ text: "4" }, { text: "6" }]);
      return { text: "Four and six.", usage };
    };
    const script = [{ reasoning: "Both at once.", calls: [double(2), double(3)], usage }, answer];
    const { server, result, shown, sent } = await play(provider, script, { settings: { stream } });

    server.assertDone();
    expect(result).toMatchObject({
      text: "Four and six.",
      usage: { requests: 2, input: 200, cached: 120, output: 14 },
    });
    expect(shown).toBe("Four and six.");
    if (!provider.name.includes("Chat")) expect(sent).toMatch(/"(signature|encrypted_content)":"./);
  });

  test("sends a history that the provider takes after repeated ids, a bad name and an empty reply", async () => {
    const script = [{ calls: [double(1, "same")] }, { calls: [double(2, "same"), { tool: "no such!" }] }, {}, "Done."];
    const rules = [{ id: "speak", on: "$answer", require: 'answer != ""' }];
    const { server, result } = await play(provider, script, { rules });
    server.assertDone();
    expect(result.calls.map((call) => call.outcome)).toEqual(["ok", "ok", "invalid"]);
  });

  test("sends the input's PDF and a result's image", async () => {
    const answer: Step = ({ messages }) =>
      messages.flatMap((message) => (message.role === "user" && message.attachments?.[0]?.data) || []).join();
    const attachments = [{ mediaType: "application/pdf", data: PDF, name: "a.pdf" }];
    const { result } = await play(provider, [{ calls: [{ tool: "photo" }, double(1)] }, answer], {}, { attachments });
    expect(result).toMatchObject({ text: `${PDF},${PNG}` });
  });

  test.each([
    ["auth", { status: 401, message: "Bad key sk-abcdefgh12345678" }, 1],
    ["quota", { status: 429, message: "insufficient_quota" }, 1],
    ["bad_request", { status: 400 }, 1],
    ["unavailable", { status: 503, retryAfterMs: 1 }, 3],
  ])("fails with %s", async (code, error, requests) => {
    const { server, result } = await play(provider, () => ({ error }));
    expect(result).toMatchObject({ status: "failed", error: { code } });
    expect(JSON.stringify(result)).not.toContain("sk-abcdefgh");
    expect(server.requests).toHaveLength(requests);
  });

  test("hands over to a built-in provider in mid-run, and takes over from one", async () => {
    const opening = [{ reasoning: "Private plan.", calls: [double(2)] }, { error: { status: 401 } }];
    const closing: Step[] = [({ messages }) => JSON.stringify(messages.at(-1))];
    const other = provider.api === "anthropic" ? "openai" : "anthropic";
    for (const sdkFirst of [true, false]) {
      const viaSdk = await serve(provider.api, sdkFirst ? opening : closing);
      const native = await serve(other, sdkFirst ? closing : opening);
      const pair = [provider.connect(viaSdk.model.baseUrl, viaSdk.model.apiKey), native.model].flat();
      const result = await agent({ model: sdkFirst ? pair : pair.reverse(), tools }).run("Go.");

      expect(result).toMatchObject({ calls: [{ result: 4 }], text: expect.stringContaining('"text":"4"') });
      expect(JSON.stringify((sdkFirst ? native : viaSdk).requests)).not.toContain("Private plan.");
    }
  });
});

// These wait between attempts, so all providers run at once.
describe.concurrent.each(providers)("$name", (provider) => {
  test.for<[string, Step]>([
    ["a rate limit", { error: { status: 429, retryAfterMs: 1 } }],
    ["an error in the stream", { text: "Half an ", error: { status: 503 } }],
    ["a broken connection", { text: "Half an ", calls: [double(1)], error: new Error("cut") }],
  ])("tries again after %s", async ([, failure], { expect }) => {
    const server = await loopback(provider.api, [failure, "Done."]);
    const model = provider.connect(server.model.baseUrl, server.model.apiKey);
    const result = await agent({ model, tools }).run("Go.").finally(server.close);
    expect(result).toMatchObject({ status: "done", text: "Done.", calls: [] });
  });
});

describe("any AI SDK model", () => {
  const [anthropicV3, , , anthropicV4, responsesV4] = providers as [Provider, Provider, Provider, Provider, Provider];
  const warnings = (events: RunEvent[]) => events.flatMap((event) => (event.type === "warning" ? event.message : []));

  test("gets the settings, and its warnings become events", async () => {
    const settings = { temperature: 0.2, maxTokens: 500, reasoning: "low", extra: { top_k: 5 } } as const;
    const { server, events } = await play(responsesV4, ["Done."], { settings });
    expect(server.requests[0]?.body).toMatchObject({ max_output_tokens: 500, reasoning: { effort: "low" } });
    expect(warnings(events)).toEqual([
      expect.stringContaining("does not take temperature"),
      expect.stringContaining("topK is not supported"),
    ]);

    const old = await play(anthropicV3, ["Done."], { settings: { reasoning: "low" } });
    expect(warnings(old.events)).toContainEqual(expect.stringContaining("no reasoning setting"));
  });

  test("is sent a plain object schema and well-formed text", async () => {
    const input = { anyOf: [tools.double.input, { type: "object", properties: { m: { type: "number" } } }] };
    const halves = { double: { description: "Cuts an emoji in half", input, run: () => "👋".slice(0, 1) } };
    const { server } = await play(anthropicV4, [{ calls: [double(1)] }, "Done."], { tools: halves });
    server.assertDone();
  });

  test("has a list price", async () => {
    const { result } = await play(anthropicV4, ["Done."], { prices: "auto" });
    expect(result.usage.cost).toBeGreaterThan(0);
  });

  test("never acts on a 64-bit number that the SDK has rounded", async () => {
    const script = [{ calls: [{ tool: "double", raw: '{"n":7301234567890123457}' }] }, "Done."];
    const { result } = await play(anthropicV4, script, { settings: { stream: false } });
    expect(result.calls).toMatchObject([{ outcome: "invalid" }]);
  });

  /** A model that streams these parts, and then stops or stays silent. It ignores its signal. */
  function streaming(parts: object[], then: "stop" | "hang") {
    const stream = () =>
      new ReadableStream({
        start(controller) {
          for (const part of parts) controller.enqueue(part);
          if (then === "stop") controller.close();
        },
      });
    const doStream = async () => ({ stream: stream() });
    return { specificationVersion: "v4", provider: "own", modelId: "m", doStream, doGenerate: doStream } as const;
  }
  const call = { type: "tool-call", toolCallId: "1", toolName: "double", input: '{"n":1}' };
  const usage = { inputTokens: {}, outputTokens: {} };
  const unenforced = { unified: "other", raw: "schema_enforcement_failed" };

  test.concurrent.for([
    ["timeout", streaming([call], "hang")],
    ["network", streaming([call], "stop")],
    ["network", streaming([call, { type: "finish", finishReason: { unified: "other" }, usage }], "stop")],
    ["bad_reply", streaming([{ type: "finish", finishReason: { unified: "tool-calls" }, usage }], "stop")],
    ["bad_reply", streaming([call, { type: "finish", finishReason: unenforced, usage }], "stop")],
  ] as const)("whose reply never ends properly fails with %s, and has no effect", async ([code, model], { expect }) => {
    const result = await agent({ model, tools, limits: { idleTimeoutMs: 50 } }).run("Go.");
    expect(result).toMatchObject({ status: "failed", error: { code }, calls: [] });
  });

  test("of an older specification, or of another kind, is refused", () => {
    const old = { ...streaming([], "stop"), specificationVersion: "v2" };
    expect(() => agent({ model: old as never })).toThrow("follows AI SDK specification v2");
    expect(() => agent({ model: createOpenAI({ apiKey: "k" }).embedding("e") as never })).toThrow(
      "not a language model",
    );
  });
});
