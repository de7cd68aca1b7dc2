// Routes without /v1, token counts and embeddings, through the official clients.
import { text } from "node:stream/consumers";
import Anthropic from "@anthropic-ai/sdk";
import { agent } from "bylaw";
import { server } from "bylaw/server";
import { scripted } from "bylaw/testing";
import OpenAI from "openai";
import { describe, expect, onTestFinished, test } from "vitest";
import { createAgent } from "../../src/run/agent.ts";
import { call, ENDPOINTS, listen, post, serve } from "./support.ts";

const QIANFAN_V1 = "/rpc/2.0/ai_custom/v1/wenxinworkshop";
const tokens = [
  { role: "operator", token: "olga-secret" },
  { role: "caller", token: "ada-secret" },
] as const;

const clients = (url: string, apiKey = "ada-secret") => ({
  openai: new OpenAI({ baseURL: `${url}/v1`, apiKey }),
  anthropic: new Anthropic({ baseURL: url, apiKey }),
});

/** A provider that gives these responses in turn, and the last one from then on. */
async function provider(...responses: [status: number, body: unknown][]) {
  const requests: { url?: string; key: unknown; body: Record<string, unknown> }[] = [];
  const baseUrl = await listen(async (request, response) => {
    const { url, headers } = request;
    const [status, body] = responses[requests.length] ?? responses.at(-1) ?? [];
    requests.push({ url, key: headers.authorization ?? headers["x-api-key"], body: JSON.parse(await text(request)) });
    response.writeHead(status ?? 500, { "retry-after-ms": "1" }).end(JSON.stringify(body));
  });
  return { requests, model: (id: string, more = {}) => ({ id, baseUrl, apiKey: "operators-key", ...more }) };
}

describe("without /v1", () => {
  test.each(ENDPOINTS)("$path has the same replies, checks and errors", async ({ path, body }) => {
    const { url } = await serve({ model: scripted(["Hello."]) }, { tokens, limits: { bodyBytes: 200 } });
    const headers = { authorization: "Bearer ada-secret" };
    const bare = url + path.slice("/v1".length);
    expect(await (await post(bare, body, { headers })).text()).toContain("Hello.");
    const faults = [
      [401, body, {}],
      [400, "{", { headers }],
      [413, { ...body, user: "x".repeat(200) }, { headers }],
    ] as const;
    for (const [status, sent, init] of faults) {
      const [one, other] = [await post(bare, sent, init), await post(url + path, sent, init)];
      expect([one.status, await one.json()]).toEqual([status, await other.json()]);
    }
  });

  test("the models need a token, and the server's other paths stay as they were", async () => {
    const { url } = await serve({ name: "desk", model: scripted([]) }, { tokens });
    const { models } = new OpenAI({ baseURL: url, apiKey: "ada-secret" });
    expect([(await models.list()).data, await models.retrieve("a/b")]).toMatchObject([[{ id: "desk" }], { id: "a/b" }]);
    const paths = ["/models", "/responses/resp_1", "/health", "/api/runs", "/modelsx"];
    const statuses = await Promise.all(paths.map(async (path) => (await fetch(url + path)).status));
    expect(statuses).toEqual([401, 401, 200, 401, 404]);
  });
});

test("an agent with no model lists none, says so when asked for a reply or a count, and still embeds", async () => {
  const { model } = await provider([200, { data: [] }]);
  const served = createAgent({ tools: {} }, undefined, { needsModel: false });
  const app = server(served, { gateway: { embeddings: model("ollama:m") } });
  onTestFinished(() => app.close().then(() => served.close()));
  const ask = async (path: string, body?: object) => {
    const init = body && { method: "POST", body: JSON.stringify(body) };
    return (await app.fetch(new Request(`http://localhost${path}`, init))).text();
  };
  const paths = ["/v1/responses", "/messages/count_tokens", "/v2/chat/completions", `${QIANFAN_V1}/chat/completions`];
  for (const path of paths) expect(await ask(path, {})).toContain("so it cannot answer");
  expect(JSON.parse(await ask("/v1/models")).data).toEqual([]);
  expect(await ask("/v1/embeddings", { input: "Hi" })).toBe('{"data":[]}');
});

describe("counting", () => {
  const tools = { secret_lookup: { description: "The agent's own", readOnly: true, run: () => "x".repeat(3000) } };
  const messages = [{ role: "user" as const, content: "Hi" }];

  test.each([
    ["anthropic:claude-sonnet-5-5", "/v1/messages/count_tokens", ["messages", "model", "system", "tools"]],
    ["openai:gpt-5.5", "/responses/input_tokens", ["input", "instructions", "model", "tools"]],
  ])("%s counts the agent's instructions and tools too, and no run starts", async (id, path, fields) => {
    const { requests, model } = await provider([200, { input_tokens: 42 }]);
    const { url, events } = await serve({ model: model(id), instructions: "Be exact.", tools }, { tokens });
    const { openai, anthropic } = clients(url);
    const theirs = [{ name: "pay", input_schema: { type: "object" as const } }];
    const { data, response } = await anthropic.messages
      .countTokens({ model: "any", system: "Be brief.", messages, tools: theirs })
      .withResponse();
    expect([data, response.headers.get("x-bylaw-count")]).toEqual([{ input_tokens: 42 }, "provider"]);
    const counted = await openai.responses.inputTokens.count({ input: "Hi" });
    expect(counted).toEqual({ object: "response.input_tokens", input_tokens: 42 });
    expect(requests[0]).toMatchObject({ url: path, key: expect.stringContaining("operators-key") });
    expect(Object.keys(requests[0].body).sort()).toEqual(fields);
    for (const sent of ["Be exact.\\n\\nBe brief.", "secret_lookup", "pay", id.split(":")[1]]) {
      expect(JSON.stringify(requests[0].body)).toContain(sent);
    }
    expect(events).toEqual([]);
  });

  test("a model that calls in text is counted with its tools in the prompt", async () => {
    const { requests, model } = await provider([200, { input_tokens: 7 }]);
    const { url } = await serve({ model: model("openai:gpt-5.5", { toolCalls: "text" }), tools });
    await clients(url).anthropic.messages.countTokens({ model: "any", messages });
    expect(requests[0].body).toMatchObject({ instructions: expect.stringContaining("Name: secret_lookup") });
  });

  test.each(["openai-chat:m", "anthropic:m"])("%s, on a server with no such route, gives an estimate", async (id) => {
    const { model } = await provider([404, { error: { message: "No such route." } }]);
    const { url } = await serve({ model: model(id), instructions: "x".repeat(300) });
    const { data, response } = await clients(url)
      .anthropic.messages.countTokens({ model: "any", messages })
      .withResponse();
    expect([data.input_tokens, response.headers.get("x-bylaw-count")]).toEqual([104, "estimate"]);
  });

  test("hidden turns count, since the model is sent them", async () => {
    const { url } = await serve({ model: scripted([{ calls: [call("secret_lookup")] }, "Found."]), tools });
    const api = clients(url).anthropic.messages;
    await api.create({ model: "any", max_tokens: 10, messages });
    const after = async (content: string) => {
      const history = [...messages, { role: "assistant" as const, content }, ...messages];
      return (await api.countTokens({ model: "any", messages: history })).input_tokens;
    };
    expect((await after("Found.")) - (await after("Other."))).toBeGreaterThan(1000);
  });

  test.each(["null", "[]", '{"model":"m","messages":[]}'])("refuses %s", async (body) => {
    const { url } = await serve({ model: scripted([]) });
    expect((await post(`${url}/messages/count_tokens`, body)).status).toBe(400);
  });
});

describe("embeddings", () => {
  const reply = (embedding: unknown) => ({ object: "list", data: [{ object: "embedding", index: 0, embedding }] });
  const base64 = Buffer.from(Float32Array.of(0.5, -2).buffer).toString("base64");

  test("go to the agent's provider with the operator's key, the client's model and its token arrays", async () => {
    const { requests, model } = await provider([503, {}], [200, reply(base64)]);
    const { url, events } = await serve({ model: model("openai:gpt-5.5") }, { tokens });
    const body = { model: "text-embedding-3-small", input: [[9906, 1917]], dimensions: 2 };
    expect((await clients(url).openai.embeddings.create(body)).data[0].embedding).toEqual([0.5, -2]);
    const sent = { url: "/embeddings", key: "Bearer operators-key", body: { ...body, encoding_format: "base64" } };
    expect([requests, events]).toEqual([[sent, sent], []]);
  });

  test.each([
    ["ollama:nomic-embed-text", "/v1/embeddings"],
    ["qianfan:embedding-v1", "/v2/embeddings"],
  ])("go to gateway.embeddings %s whatever the client names, in the format that it asks for", async (id, path) => {
    const { requests, model } = await provider([200, reply([0.5, -2])]);
    const { url } = await serve({ model: scripted([]) }, { gateway: { embeddings: model(id) } });
    const { embeddings } = clients(url).openai;
    for (const encoding_format of [undefined, "float"] as const) {
      expect((await embeddings.create({ model: "x", input: "Hi", encoding_format })).data[0].embedding).toEqual([
        0.5, -2,
      ]);
    }
    const v1 = `${url}${QIANFAN_V1}/embeddings/bge_large_en`;
    expect(await (await post(v1, { input: ["Hi"], extra_parameters: {} })).json()).toEqual(reply([0.5, -2]));
    expect(requests[2]).toMatchObject({ url: path });
    expect(requests[2].body).toEqual({ model: id.split(":")[1], input: ["Hi"] });
  });

  test("a caller whose token arrays are refused is told to send text", async () => {
    const { model } = await provider([400, { error: { message: "invalid input type" } }]);
    const { url } = await serve({ model: model("ollama:qwen3") }, { tokens, onError: () => {} });
    await expect(clients(url).openai.embeddings.create({ model: "x", input: [[1]] })).rejects.toThrow(
      /400 .*only text/,
    );
  });

  test("with no provider of them, the error names the option, and a wrong option fails at the start", async () => {
    const { model } = await provider();
    const { url } = await serve({ model: model("anthropic:m") });
    await expect(clients(url).openai.embeddings.create({ model: "x", input: "Hi" })).rejects.toThrow(
      /404 .* Set gateway.embeddings/,
    );
    expect(() => server(agent({ model: scripted([]) }), { gateway: { embeddings: model("anthropic:m") } })).toThrow(
      /gateway.embeddings.*anthropic:m has no Embeddings API/s,
    );
  });

  test("take a place among the server's runs, and end when the client leaves", async () => {
    const signals: AbortSignal[] = [];
    const embed = (_body: unknown, signal: AbortSignal) =>
      new Promise((_, reject) => {
        signals.push(signal);
        signal.onabort = () => reject(signal.reason);
      });
    const errors: unknown[] = [];
    const options = { limits: { runs: 1 }, onError: (error: unknown) => errors.push(error) };
    const { url } = await serve({ model: { ...scripted([]), embed } }, options);
    const [body, leave] = [{ model: "x", input: "Hi" }, new AbortController()];
    const first = post(`${url}/embeddings`, body, { signal: leave.signal }).catch(() => {});
    await expect.poll(() => signals.length).toBe(1);
    expect((await post(`${url}/embeddings`, body)).status).toBe(429);
    leave.abort();
    await first;
    await expect.poll(() => signals[0].aborted).toBe(true);
    expect(errors).toEqual([]);
  });
});

test.each([
  ["/v1/embeddings", { model: "x", input: "Hi" }],
  ["/v1/responses/input_tokens", { input: "Hi" }],
])("%s shows a provider's words to operators and the log alone, and its key to nobody", async (path, body) => {
  const { requests, model } = await provider([401, { error: { message: "operators-key is unknown at db.internal" } }]);
  const errors: unknown[] = [];
  const { url } = await serve({ model: model("openai:m") }, { tokens, onError: (error) => errors.push(error) });
  const ask = (token: string) => post(url + path, body, { headers: { "x-api-key": token } });
  const [caller, operator] = [await ask("ada-secret"), await ask("olga-secret")];
  expect([caller.status, caller.headers.get("x-should-retry"), requests.length]).toEqual([502, "false", 2]);
  expect(await caller.text()).not.toContain("db.internal");
  for (const shown of [await operator.text(), String(errors)]) {
    expect(shown).toContain("db.internal");
    expect(shown).not.toContain("operators-key");
  }
});
