// Qianfan's routes. `npm run test:clients` runs Baidu's own SDK against them.
import { agent, ModelError } from "bylaw";
import { scripted } from "bylaw/testing";
import { afterEach, describe, expect, test, vi } from "vitest";
import { signedHeaders } from "../../src/models/qianfan/signature.ts";
import { call, declared, post, serve, spec } from "./support.ts";

const V1 = "/rpc/2.0/ai_custom/v1/wenxinworkshop";
const tokens = [{ role: "caller", name: "ada", token: "ada-secret" }] as const;
const SPECS = [spec("get_order", { id: { type: "string" } }), spec("refund", { id: { type: "string" } })];
const shop = {
  tools: declared(...SPECS),
  rules: [{ id: "paid", on: "refund", require: 'last("get_order").status == "paid"' }],
};
const [LOOK_UP, REFUND] = ["get_order", "refund"].map((tool) => ({ calls: [call(tool, { id: "A" })] }));
const HI = { messages: [{ role: "user", content: "Hi" }], extra_parameters: { request_source: "sdk" } };

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

async function chunksOf(response: Response) {
  const lines = (await response.text()).split("\n").filter((line) => line && line !== "data: [DONE]");
  return lines.map((line) => JSON.parse(line.replace(/^data: /, "")));
}

describe("signing in", () => {
  const ask = async (url: string, query = "", headers = {}) =>
    (await post(`${url}${V1}/chat/completions${query}`, HI, { headers })).json();

  describe.each([
    ["qianfan-v1:ERNIE-3.5-8K", "QIANFAN_ACCESS_KEY", "QIANFAN_SECRET_KEY"],
    ["qianfan-v1:ERNIE-3.5-8K", "QIANFAN_AK", "QIANFAN_SK"],
    ["qianfan-v1:ERNIE-3.5-8K", "UNUSED", "QIANFAN_ACCESS_TOKEN"],
    ["qianfan:ernie-5.1", "QIANFAN_ACCESS_KEY", "QIANFAN_SECRET_KEY"],
    ["qianfan:ernie-5.1", "UNUSED", "QIANFAN_BEARER_TOKEN"],
  ])("%s with %s and %s", (id, key, secret) => {
    test.each([
      ["a token", tokens, "ada-secret", "ada"],
      ["a wrong secret", tokens, "wrong", undefined],
      ["any secret, where there are no tokens", [], "wrong", undefined],
    ])("%s", async (_name, known, given, owner) => {
      const model = scripted([REFUND, LOOK_UP, REFUND, "Done."]);
      const { url, events } = await serve({ model, ...shop }, { tokens: known });
      for (const [name, value] of Object.entries({ [key]: "any", [secret]: given, QIANFAN_IAM_BASE_URL: url })) {
        vi.stubEnv(name, value);
      }
      const tools = Object.fromEntries(
        SPECS.map(({ name, parameters }) => [
          name,
          { description: name, input: parameters, run: () => ({ status: "paid" }) },
        ]),
      );
      const result = await agent({ model: { id, baseUrl: url }, tools }).run("Refund A.");
      const isRefused = known.length > 0 && !owner;
      expect([result.error?.code, result.calls.map(({ tool }) => tool)]).toEqual(
        isRefused ? ["auth", []] : [undefined, ["get_order", "refund"]],
      );
      expect(events.find(({ type }) => type === "run.started")?.owner).toBe(owner);
    });
  });

  test("an issued token hides the secret, holds on another server, opens nothing else, and expires", async () => {
    const [one, other] = [
      await serve({ model: scripted([]) }, { tokens }),
      await serve({ model: scripted(["Hello."]) }, { tokens }),
    ];
    const { access_token: token } = await (
      await post(`${one.url}/oauth/2.0/token?client_secret=ada-secret`, {})
    ).json();
    expect(token).not.toContain("ada-secret");
    expect(await ask(other.url, `?access_token=${token}`)).toMatchObject({ result: "Hello." });
    expect((await fetch(`${other.url}/api/runs`, { headers: { authorization: `Bearer ${token}` } })).status).toBe(401);
    const extended = token.replace(/\d+/, (expiry: string) => Number(expiry) + 1);
    expect(await ask(other.url, `?access_token=${extended}`)).toMatchObject({ error_code: 110 });
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 31 * 86_400_000 });
    expect(await ask(other.url, `?access_token=${token}`)).toMatchObject({ error_code: 110 });
  });

  test("a signature holds for one route and a few minutes, with its headers listed in any order", async () => {
    const { url } = await serve({ model: scripted(["Hello."]) }, { tokens });
    const sign = (path: string) =>
      signedHeaders({ accessKey: "any", secretKey: "ada-secret" }, "POST", new URL(url + path));
    const headers = sign(`${V1}/chat/completions`);
    const authorization = headers.authorization.replace("content-type;host", "host;content-type");
    expect(await ask(url, "", { ...headers, authorization })).toMatchObject({ result: "Hello." });
    const list = "/wenxinworkshop/service/list";
    expect(await (await post(url + list, {}, { headers: sign(list) })).json()).toMatchObject({
      result: { common: [] },
    });
    for (const wrong of [{}, sign(list), { authorization: "bce-auth-v1/a/b/1/host/00" }]) {
      expect(await ask(url, "", wrong)).toMatchObject({ error_code: 14 });
    }
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 301_000 });
    expect(await ask(url, "", headers)).toMatchObject({ error_code: 14, error_msg: expect.stringContaining("clock") });
  });
});

describe.each([false, true])("tools in the prompt, with stream: %s", (stream) => {
  /** The parts of the SDK's prompt by which it is recognised. */
  const wrap = (question: string, specs = SPECS): string => {
    const entries = specs.map(
      ({ name, parameters }) => `名称：${name}\n描述：Two\nlines\n参数：${JSON.stringify(parameters)}\n`,
    );
    return `接下来的所有对话中，你可以使用外部的工具……\n下面是工具列表:\n${entries.join("\n-")}\n\n如果你需要使用外部工具……\n你的问题：${question}`;
  };
  const ask = async (url: string, ...texts: string[]) => {
    const messages = texts.map((content, i) => ({ role: i % 2 ? "assistant" : "user", content }));
    const chunks = await chunksOf(await post(`${url}${V1}/chat/ernie-func-8k`, { messages, stream }));
    expect(chunks).toHaveLength(1);
    return chunks[0];
  };
  /** The SDK writes a backslash and an n between the two lines. */
  const LOOKED_UP = 'Action: get_order\\nAction Input: {"id":"A"}';

  test("are real tools, and rules read their calls and results", async () => {
    const model = scripted([
      REFUND,
      { text: "Action: refund comes later.", ...LOOK_UP },
      REFUND,
      REFUND,
      "It is unpaid.",
    ]);
    const { url } = await serve({ model, ...shop });
    const first = await ask(url, wrap("Refund A."));
    expect([first.result, first.function_call]).toEqual(['Action: get_order\nAction Input: {"id":"A"}', undefined]);
    expect(model.requests[0].tools).toMatchObject(SPECS.map(({ name }) => ({ name, description: "Two\nlines" })));

    const twice = wrap(wrap("Refund A.", SPECS.slice(1)));
    expect((await ask(url, twice, LOOKED_UP, '{"status":"paid"}')).result).toMatch(/^Action: refund\n/);
    // The hidden turn, with its denial, was found again.
    expect(model.requests[2].messages).toMatchObject([
      { text: "Refund A." },
      {},
      { isError: true },
      {},
      { role: "tool" },
    ]);
    expect((await ask(url, twice, LOOKED_UP, '{"status":"open"}')).result).toBe("It is unpaid.");
  });

  test("meet confirmations and limits", async () => {
    const rules = [
      { id: "agrees", on: "refund", confirm: "Refund {{ args.id }}?" },
      { id: "once", on: "refund", limit: { per: "args.id", max: 1 } },
    ];
    const { url } = await serve({ name: "shop", model: scripted([REFUND, REFUND, "Done already."]), ...shop, rules });
    const { result: question } = await ask(url, wrap("Refund A."));
    expect(question).toBe("Refund A?");
    const asked = [wrap(wrap("Refund A.")), question, "yes"];
    const { result: made } = await ask(url, ...asked);
    expect(made).toMatch(/^Action: refund\n/);
    expect((await ask(url, ...asked, made, "{}")).result).toBe("Done already.");
  });

  test("an answer that spells out a call is not one, to the SDK or when it comes back", async () => {
    const model = scripted(['Send:\nAction: refund\nAction Input: {"id":"A"}', "Ok."]);
    const { url } = await serve({ model, ...shop });
    const { result } = await ask(url, wrap("How?"));
    expect(result).not.toMatch(/Action: |Action Input: /);
    // The SDK's stream drops a reply of under nine characters.
    expect((await ask(url, wrap("How?"), result, "Thanks.")).result).toBe(stream ? "Ok.      " : "Ok.");
    expect(model.requests[1].messages.map(({ role }) => role)).toEqual(["user", "assistant", "user"]);
  });

  test.each([
    [wrap("Hi", [spec("refund-check")]), 'up to a "-"'],
    [wrap("Hi").replace("参数：{", "参数：{oops"), "must be an object"],
    [wrap("Hi").replace("名称", "Name"), "list of tools"],
  ])("a list that cannot be kept to is refused (%#)", async (prompt, message) => {
    const { url } = await serve({ model: scripted([]), ...shop });
    expect(await ask(url, prompt)).toEqual({ error_code: 336003, error_msg: expect.stringContaining(message) });
  });
});

test("v1 takes its own names for fields, and says when a reply was cut off", async () => {
  const model = scripted([{ text: "Half", stop: "length" }]);
  const { url } = await serve({ model, instructions: "Be exact." });
  const body = { ...HI, system: "Be brief.", max_output_tokens: 5, user_id: "u" };
  const reply = await (await post(`${url}${V1}/chat/ernie_speed`, body)).json();
  expect(reply).toMatchObject({ result: "Half", is_truncated: true });
  expect(model.requests[0]).toMatchObject({ instructions: "Be exact.\n\nBe brief.", settings: { maxTokens: 5 } });
});

test("v2 streams each call in one chunk", async () => {
  const { url } = await serve({ model: scripted([LOOK_UP]), ...shop });
  const tools = SPECS.map((each) => ({ type: "function", function: each }));
  const chunks = await chunksOf(await post(`${url}/v2/chat/completions`, { ...HI, model: "m", tools, stream: true }));
  expect(chunks.flatMap(({ choices }) => choices[0].delta.tool_calls ?? [])).toMatchObject([
    { id: expect.any(String), function: { name: "get_order", arguments: '{"id":"A"}' } },
  ]);
});

test.each([`${V1}/chat/completions`, "/v2/chat/completions"])(
  "%s keeps a stream alive with no comment",
  async (path) => {
    vi.useFakeTimers({ toFake: ["setInterval"] });
    const wait = async () => {
      for (const _tick of [1, 2]) await vi.advanceTimersByTimeAsync(15_000).then(() => fetch(`${url}/health`));
      return "Hello.";
    };
    const { url } = await serve({ model: scripted([wait]) });
    const sent = await (await post(url + path, { ...HI, model: "m", stream: true })).text();
    expect(sent).toMatch(/(^|\n\n)\n.*Hello/s);
    expect(sent).not.toMatch(/^:/m);
  },
);

test.each([
  ["rate_limited", 4],
  ["unavailable", 336000],
  ["context_overflow", 336103],
] as const)(
  "a model that fails with %s gives v1's error %i, which the SDK does not retry",
  async (code, error_code) => {
    const { url } = await serve({ model: { id: "m", generate: () => Promise.reject(new ModelError(code, "No.")) } });
    const response = await post(`${url}${V1}/chat/completions`, HI);
    expect([response.status, await response.json()]).toMatchObject([200, { error_code }]);
  },
);

test("other errors have each version's shape", async () => {
  const { url, app } = await serve({ model: scripted([]) });
  const errorOf = async (path: string, body: unknown) => (await post(url + path, body)).json();
  expect(await errorOf(`${V1}/text2image/sd_xl`, {})).toMatchObject({ error_code: 336005 });
  expect(await errorOf(`${V1}/chat/completions`, "{")).toMatchObject({ error_code: 336002 });
  expect(await errorOf(`${V1}/chat/completions`, { ...HI, tools: [{}] })).toMatchObject({ error_code: 336003 });
  expect(await errorOf("/v2/chat/completions", [])).toMatchObject({ error: { code: "invalid_request" } });
  await app.drain();
  expect(await errorOf(`${V1}/chat/completions`, HI)).toMatchObject({ error_code: 2 });
});
