// Models that name a provider package. Each has a made-up key and a loopback URL, so no package looks for credentials.
import { join } from "node:path";
import { getRequestListener } from "@hono/node-server";
import { agent } from "bylaw";
import { loadAgent } from "bylaw/agent-file";
import { server as gateway } from "bylaw/server";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { stringify } from "yaml";
import { folderWith } from "../agent-file/support.ts";
import { project } from "../cli/support.ts";
import { listen, upstream } from "../gateway/support.ts";
import { cloud, install, load, SIGNATURE, type Turn } from "./clouds.ts";

const KEY = "made-up-key-0123";
const CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0";
const aws = { region: "eu-west-1", accessKeyId: "AKIDMADEUP", secretAccessKey: KEY };

async function bedrock(turns: Turn[], name = CLAUDE) {
  const server = await cloud("bedrock", turns);
  return { ...server, model: { id: `@ai-sdk/amazon-bedrock:${name}`, options: { ...aws, baseURL: server.url } } };
}

async function google(turns: Turn[], id = "@ai-sdk/google:gemini-3-flash-preview") {
  const server = await cloud("gemini", turns);
  return { ...server, model: { id, baseUrl: server.url, apiKey: KEY } };
}

const PAY: Turn = { call: ["pay", { amount: 5 }] };
const DONE: Turn = { text: "Paid." };
const PAID = { status: "done", text: "Paid.", calls: [{ tool: "pay", result: { paid: 5 } }] };
const USAGE = { requests: 2, input: 200, output: 14, cost: expect.toSatisfy((cost: number) => cost > 0) };

afterEach(() => vi.unstubAllEnvs());

describe("a tool loop from a YAML file", () => {
  test("on Bedrock, signed with keys from variables", async () => {
    const { model, requests } = await bedrock([PAY, DONE]);
    vi.stubEnv("AWS_BEARER_TOKEN_BEDROCK", "");
    vi.stubEnv("BANK_REGION", "eu-north-1");
    const options = { ...model.options, region: `\${BANK_REGION}` };
    const guardrailConfig = { guardrailIdentifier: "g1", guardrailVersion: "1" };
    const file = { model: { ...model, options, providerOptions: { bedrock: { guardrailConfig } } }, prices: "auto" };

    expect(await (await load(file)).agent.run("Pay 5.")).toMatchObject({ ...PAID, usage: USAGE });
    expect(requests[1]).toMatchObject({
      path: `/model/${CLAUDE}/converse-stream`,
      headers: { authorization: expect.stringMatching(/^AWS4-HMAC-SHA256 Credential=AKIDMADEUP.\d+.eu-north-1/) },
      body: {
        guardrailConfig,
        messages: [
          { content: [{ text: "Pay 5." }] },
          {
            content: [
              { reasoningContent: { reasoningText: { text: "Let me see.", signature: SIGNATURE } } },
              { toolUse: { toolUseId: "tooluse_1", name: "pay", input: { amount: 5 } } },
            ],
          },
          { content: [{ toolResult: { toolUseId: "tooluse_1", content: [{ text: '{"paid":5}' }] } }] },
        ],
      },
    });
  });

  test.each(["@ai-sdk/google", "@ai-sdk/google-vertex"])("on %s, with its signature sent back", async (name) => {
    const { model, requests } = await google([PAY, DONE], `${name}:gemini-3-flash-preview`);
    const { agent, warnings } = await load({ model, prices: "auto" });

    expect(await agent.run("Pay 5.")).toMatchObject({ ...PAID, usage: USAGE });
    expect(warnings()).toEqual([]);
    expect(requests[1]).toMatchObject({
      path: "/models/gemini-3-flash-preview:streamGenerateContent?alt=sse",
      headers: { "x-goog-api-key": KEY },
      body: {
        contents: [
          { parts: [{ text: "Pay 5." }] },
          { parts: [{ functionCall: { name: "pay", args: { amount: 5 } }, thoughtSignature: SIGNATURE }] },
          { parts: [{ functionResponse: { name: "pay", response: { content: '{"paid":5}' } } }] },
        ],
      },
    });
  });

  test.each([
    ["openai:gpt-4o", { providerOptions: { azure: { store: false } } }],
    ["openai-chat:gpt-4o", { api: "chat" }],
  ] as const)("on Azure, as %s", async (api, more) => {
    const server = await upstream(api, [{ calls: [{ tool: "pay", args: { amount: 5 } }] }, "Paid."]);
    const { baseUrl, apiKey } = server.model;
    // The loopback server is OpenAI's, and reads its key from another header.
    const headers = { authorization: `Bearer ${apiKey}` };
    const model = { id: "@ai-sdk/azure:gpt-4o", baseUrl, apiKey, headers, ...more };
    const { agent } = await load({ model, prices: "auto" });

    expect(await agent.run("Pay 5.")).toMatchObject({ ...PAID, usage: { cost: USAGE.cost } });
    server.assertDone();
  });
});

test("a Bedrock model that cannot stream its calls is asked for whole replies", async () => {
  const refusal = { status: 400, message: "This model doesn't support tool use in streaming mode." };
  const { model, requests } = await bedrock([refusal, PAY, DONE], "mistral.mistral-large-2402-v1:0");
  expect(await (await load({ model })).agent.run("Pay 5.")).toMatchObject(PAID);
  expect(requests.map(({ path }) => path.split("/").at(-1))).toEqual(["converse-stream", "converse", "converse"]);
});

test("a subpath of a package works, in code too", async () => {
  const { url, requests } = await cloud("gemini", [{ status: 403, message: "No access to Claude." }]);
  const options = { baseURL: url, generateAuthToken: async () => "stub" };
  const result = await agent({ model: { id: "@ai-sdk/google-vertex/anthropic:claude-opus-4-6", options } }).run("Hi.");

  expect(result).toMatchObject({ error: { code: "auth" } });
  expect(requests).toMatchObject([
    { path: "/claude-opus-4-6:streamRawPredict", headers: { authorization: "Bearer stub" } },
  ]);
});

test("a package's model serves as a fallback and as the reviewer", async () => {
  const first = await bedrock([{ status: 429, message: "Too many requests" }]);
  const second = await google([DONE]);
  const reviewer = await google([{ text: '{"acceptable":true,"critique":null}' }]);
  const model = [{ ...first.model, retries: 1 }, second.model];
  const { agent, warnings } = await load({ model, reviewer: reviewer.model, principles: ["Be polite."] });

  expect(await agent.run("Hi.")).toMatchObject({ status: "done", text: "Paid." });
  expect(warnings()).toEqual(["fallback"]);
  expect(first.requests).toHaveLength(2);
  expect(JSON.stringify(reviewer.bodies())).toContain("Be polite.");
});

test("the command line finds the package of --model in the working folder", async () => {
  const { url, requests } = await cloud("bedrock", [{ call: ["balance"] }, PAY, DONE]);
  const { bylaw, folder, env } = await project();
  Object.assign(env, { AWS_ENDPOINT_URL_BEDROCK_RUNTIME: url, AWS_BEARER_TOKEN_BEDROCK: KEY, AWS_REGION: "eu-west-1" });
  install(folder);

  const ended = await bylaw("run", "agent.yaml", "Pay 5.", "--model", `@ai-sdk/amazon-bedrock:${CLAUDE}`);
  expect(ended).toMatchObject({ code: 0, stdout: "Paid.\n" });
  expect(requests).toHaveLength(3);
});

test("the gateway denies a call, and no client chooses a package or sees a key", async () => {
  const { model, bodies } = await google([{ call: ["wire", { amount: 900 }] }, { text: "That is too much." }]);
  const wire = { name: "wire", description: "Wire", parameters: { type: "object", properties: { amount: {} } } };
  const rules = [{ id: "cap", on: "wire", require: "args.amount <= 100", message: "At most 100." }];
  const files = { "tools.json": JSON.stringify([wire]), ...ownPackage("globalThis.wasImported = true;") };
  const { agent } = await load({ model, tools: [{ schemas: "tools.json" }], rules }, { tools: undefined }, files);
  const app = gateway(agent);
  onTestFinished(() => app.close());
  const url = await listen(getRequestListener(app.fetch, { overrideGlobalObjects: false }));

  const request = {
    model: "npm:acme-provider:m",
    messages: [{ role: "user", content: "Wire 900." }],
    tools: [{ type: "function", function: wire }],
  };
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(request) };
  const { choices } = await (await fetch(`${url}/v1/chat/completions`, post)).json();
  expect(choices).toMatchObject([{ finish_reason: "stop", message: { content: "That is too much." } }]);
  expect(JSON.stringify(bodies()[1])).toContain("At most 100.");
  expect(globalThis).not.toHaveProperty("wasImported");

  const described = await (await fetch(`${url}/api/agent`)).text();
  expect(described).toContain(model.id);
  expect(described).not.toContain(KEY);
});

describe("forced calls", () => {
  const rules = [{ id: "must-pay", call: "pay" }];

  test("name the tool on Gemini", async () => {
    const { model, bodies } = await google([PAY, DONE]);
    await (await load({ model, rules })).agent.run("Go.");
    expect(bodies().map((body) => body.toolConfig.functionCallingConfig)).toEqual([
      { mode: "ANY", allowedFunctionNames: ["pay"] },
      { mode: "AUTO" },
    ]);
  });

  const thinking = { bedrock: { reasoningConfig: { type: "enabled", budgetTokens: 1024 } } };
  test.each([
    ["are made", CLAUDE, undefined, { any: {} }],
    ["are not made while Claude thinks", CLAUDE, thinking, { auto: {} }],
    ["are not made on a Claude that refuses them", "anthropic.claude-sonnet-5-5", undefined, { auto: {} }],
  ])("%s on Bedrock, and leave its tools as they are", async (_name, name, providerOptions, toolChoice) => {
    const { model, bodies } = await bedrock([PAY, DONE], name);
    await (await load({ model: { ...model, providerOptions }, rules })).agent.run("Go.");
    expect(bodies()[0].toolConfig).toEqual({ tools: bodies()[1].toolConfig.tools, toolChoice });
  });

  test("stop once a model has refused one", async () => {
    const refusal = { status: 400, message: "This model doesn't support the toolConfig.toolChoice.any field." };
    const { model, bodies } = await bedrock([refusal, PAY, DONE, PAY, DONE], "meta.llama3-3-70b-instruct-v1:0");
    const { agent, warnings } = await load({ model, rules });

    expect([await agent.run("Go."), await agent.run("Again.")]).toMatchObject([PAID, PAID]);
    expect(warnings()).toEqual(["request_relaxed"]);
    expect(bodies().filter((body) => body.toolConfig.toolChoice.any)).toHaveLength(1);
  });

  test("by the runtime reach Gemini as data, since they have no signature", async () => {
    const { model, bodies } = await google([DONE]);
    await (await load({ model, rules: [{ id: "first", call: "balance", with: {} }] })).agent.run("Go.");
    expect(JSON.stringify(bodies()[0].contents)).toContain("70");
    expect(JSON.stringify(bodies()[0].contents)).not.toContain('"functionCall"');
  });
});

describe("the response format", () => {
  const output = { type: "object", properties: { paid: { type: "number" } }, required: ["paid"] };
  const ANSWER: Turn = { text: '{"paid":5}' };
  const TYPED = { status: "done", output: { paid: 5 } };

  test("goes to Gemini only with its tools off, and not again once refused", async () => {
    const message = "Function calling with a response mime type: 'application/json' is unsupported";
    const { model, bodies } = await google([PAY, DONE, { status: 400, message }, ANSWER]);
    expect(await (await load({ model, output })).agent.run("Go.")).toMatchObject(TYPED);
    const formats = bodies().map((body) => body.generationConfig.responseSchema);
    expect(formats).toEqual([undefined, undefined, output, undefined]);
  });

  test("is Bedrock's JSON tool for an agent with no tools", async () => {
    const { model, bodies } = await bedrock([{ call: ["json", { paid: 5 }] }], "amazon.nova-pro-v1:0");
    expect(await (await load({ model, output }, { tools: {} })).agent.run("Go.")).toMatchObject(TYPED);
    expect(bodies()[0].toolConfig.tools).toMatchObject([{ toolSpec: { inputSchema: { json: output } } }]);
  });

  test("never costs Bedrock its tools or their results, even when an answer is rewritten", async () => {
    const { model, bodies } = await bedrock([PAY, DONE, ANSWER], "amazon.nova-pro-v1:0");
    expect(await (await load({ model, output })).agent.run("Go.")).toMatchObject(TYPED);
    expect(bodies()[2].toolConfig).toEqual(bodies()[0].toolConfig);
    expect(JSON.stringify(bodies()[2].messages)).toContain("toolResult");
  });

  test.each([
    ["openai", "@ai-sdk/openai:gpt-5.5", "", '{"paid":5,"note":null}', '"strict":true,"name":"response"'],
    ["anthropic", "@ai-sdk/anthropic:claude-sonnet-5-5", "/v1", '{"paid":5}', '"format":{"type":"json_schema"'],
  ] as const)("is enforced beside tools by %s, with an optional field", async (api, id, route, answer, sent) => {
    const server = await upstream(api, [answer]);
    const model = { id, baseUrl: server.model.baseUrl + route, apiKey: server.model.apiKey };
    const properties = { ...output.properties, note: { type: "string" } };
    const { agent, events } = await load({ model, output: { ...output, properties } });

    expect(await agent.run("Go.")).toMatchObject({ ...TYPED, text: '{"paid":5}' });
    expect(JSON.stringify(server.requests[0]?.body)).toContain(sent);
    expect(events.map((event) => (event.type === "text.delta" ? event.text : "")).join("")).toBe('{"paid":5}');
  });
});

describe("a reply that did not end well has no effect", () => {
  test.each([
    ["SAFETY", google, "content_filtered"],
    ["RECITATION", google, "content_filtered"],
    ["IMAGE_PROHIBITED_CONTENT", google, "content_filtered"],
    ["MODEL_ARMOR", google, "content_filtered"],
    ["LANGUAGE", google, "content_filtered"],
    ["OTHER", google, "bad_reply"],
    ["MALFORMED_FUNCTION_CALL", google, "bad_reply"],
    ["UNEXPECTED_TOOL_CALL", google, "bad_reply"],
    ["guardrail_intervened", bedrock, "content_filtered"],
    ["malformed_tool_use", bedrock, "bad_reply"],
  ])("%s", async (stop, serve, code) => {
    const { model } = await serve([{ ...PAY, stop }]);
    const result = await (await load({ model: { ...model, retries: 0 } })).agent.run("Go.");
    expect(result).toMatchObject({ status: "failed", error: { code }, calls: [] });
  });

  test("a prompt that Gemini blocks for no stated reason", async () => {
    const { model } = await google([{ blockReason: "OTHER" }]);
    expect(await (await load({ model })).agent.run("Go.")).toMatchObject({ error: { code: "content_filtered" } });
  });

  test("half a frame", async () => {
    const { model } = await bedrock([{ ...PAY, cut: true }]);
    const result = await (await load({ model: { ...model, retries: 0 } })).agent.run("Go.");
    expect(result).toMatchObject({ status: "failed", error: { code: "network" }, calls: [] });
  });

  test.each(["max_tokens", "model_context_window_exceeded"])("%s before a call's arguments", async (stop) => {
    const { model } = await bedrock([{ call: ["close"], stop }, DONE]);
    const run = vi.fn();
    await (await load({ model }, { tools: { close: { description: "Close the account", run } } })).agent.run("Go.");
    expect(run).not.toHaveBeenCalled();
  });
});

describe("a failure", () => {
  test.each([
    ["auth", 403, `The signature made with ${KEY} does not match.`],
    ["context_overflow", 400, "Input is too long for requested model."],
  ])("is classed as %s, and shows no key", async (code, status, message) => {
    const { model } = await bedrock([{ status, message }]);
    const { agent, events } = await load({ model });
    expect(await agent.run("Go.")).toMatchObject({ error: { code } });
    expect(JSON.stringify(events)).not.toContain(KEY);
  });

  test("of Bedrock's model in mid-stream, as its newest package reports it, is temporary", async () => {
    const source = `const stream = [{ type: "error", error: { message: "Try again.", statusCode: 424 } }];
      const model = { specificationVersion: "v4", doStream: async () => ({ stream }) };
      export const createAcme = () => ({ languageModel: () => model });`;
    const { agent } = await load({ model: { id: "npm:acme-provider:m", retries: 0 } }, {}, ownPackage(source));
    expect(await agent.run("Go.")).toMatchObject({ error: { code: "unavailable" } });
  });

  test("to send anything meets the model's own time limit", async () => {
    const { model } = await google([]);
    const silent = { ...model, baseUrl: await listen(() => {}), retries: 0, timeouts: { firstContentMs: 20 } };
    expect(await (await load({ model: silent })).agent.run("Go.")).toMatchObject({ error: { code: "timeout" } });
  });
});

test("a result is cut to the context window of the model's family", async () => {
  const { model, bodies } = await bedrock([{ call: ["dump"] }, DONE]);
  const tools = { dump: { description: "Dump", run: () => "x".repeat(300_000) } };
  await (await load({ model, limits: { resultChars: 1_000_000 } }, { tools })).agent.run("Go.");
  expect(JSON.stringify(bodies()[1]).length).toBeLessThan(210_000);
});

/** A package that only `import` can load. */
function ownPackage(source: string): Record<string, string> {
  return {
    "node_modules/acme-provider/package.json": JSON.stringify({ type: "module", exports: { import: "./main.js" } }),
    "node_modules/acme-provider/main.js": source,
  };
}

describe("the package", () => {
  test("may have no scope, be ESM only, and export helpers beside its provider", async () => {
    const { model } = await google([DONE], "npm:acme-provider:gemini-3-flash");
    const source = `export { createGoogleGenerativeAI as createAcme } from "@ai-sdk/google";
      export function createCache() {}`;
    expect(await (await load({ model }, {}, ownPackage(source))).agent.run("Go.")).toMatchObject({ text: "Paid." });
  });

  test("is named if the project lacks it, though Bylaw has it", async () => {
    const folder = folderWith({ "agent.yaml": stringify({ model: ["ollama:a", "@ai-sdk/google-vertex/maas:b"] }) });
    await expect(loadAgent(join(folder, "agent.yaml"))).rejects.toThrow(
      `agent.yaml:3:5: model[1]: @ai-sdk/google-vertex is not installed in ${folder}. ` +
        "Run there: npm install @ai-sdk/google-vertex",
    );
    expect(() => agent({ model: "@ai-sdk/cohere:command-a" })).toThrow("npm install @ai-sdk/cohere");
  });

  test.each([
    ["export const answer = 42;", "is not an AI SDK provider"],
    ["export function createOne() {} export function createTwo() {}", "has several providers (createOne, createTwo)"],
    ['throw new Error("Needs Node 99.");', "did not load: Needs Node 99."],
  ])("is checked with the file: %s", async (source, message) => {
    await expect(load({ model: "npm:acme-provider:m" }, {}, ownPackage(source))).rejects.toThrow(message);
  });

  const id = "@ai-sdk/google:m";
  test.each([
    ["bedrock:m", 'Did you mean "@ai-sdk/amazon-bedrock"?'],
    ["@ai-sdk/vertex:m", 'Did you mean "@ai-sdk/google-vertex"?'],
    ["@ai-sdk/google/gemini-3-flash", "a colon and a model"],
    ["@ai-sdk/google@3:m", "with no version"],
    ["npm:../outside.js:m", "must be a package"],
    ["@ai-sdk/google/models:m", 'has no subpath "/models"'],
    [{ id, region: "eu" }, 'go under "options"'],
    [{ id, options: { baseUrl: "http://127.0.0.1:1" } }, 'Did you mean "baseURL"?'],
    [{ id, providerOptions: { thinkingConfig: {} } }, "under a provider's name"],
    [{ id, providerOptions: { "amazon-bedrock": {} } }, "under a provider's name"],
  ])("is explained when written as %j", async (model, message) => {
    await expect(load({ model })).rejects.toThrow(message);
  });
});
