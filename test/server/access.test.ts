import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { json } from "node:stream/consumers";
import { agent } from "bylaw";
import { server } from "bylaw/server";
import { loopback, scripted } from "bylaw/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { runnerOf } from "../../src/run/agent.ts";
import type { ErrorBody, Me, RunList } from "../../src/server/api.ts";
import { bank, gate, host, paying, serveBank, TOKENS, textIn } from "./support.ts";

const tokens = TOKENS;

/** `fetch` will not set `Host`. */
async function statusWith(url: string, headers: Record<string, string>, path = "/api/me"): Promise<number | undefined> {
  const [response] = (await once(request(url + path, { headers }).end(), "response")) as [IncomingMessage];
  return response.resume().statusCode;
}

describe("tokens", () => {
  test("are needed for everything but health, in either header", async () => {
    const { get, send, as } = await serveBank([], {}, { tokens });
    const missing = await get("/api/runs");
    expect([missing.status, missing.headers.get("www-authenticate")]).toEqual([401, "Bearer"]);
    expect((await as("eve").get("/api/me")).status).toBe(401);
    expect((await as("olga").get<Me>("/api/me")).body).toEqual({ role: "operator", name: "olga" });
    const keyed = await send("/api/me", { headers: { "x-api-key": "ada-secret" } });
    expect(await keyed.json()).toEqual({ role: "caller", name: "ada" });
    expect(await (await send("/health")).json()).toEqual({ status: "ok" });
  });

  test("with none, any key is ignored", async () => {
    expect((await (await serveBank([])).as("anyone").get<Me>("/api/me")).body).toEqual({ role: "operator" });
  });

  test("tokens with no names are still told apart", async () => {
    const unnamed = tokens.map(({ token, role }) => ({ token, role }));
    const { as } = await serveBank(["Hello."], {}, { tokens: unnamed });
    const { id } = await as("ada").run();
    expect((await as("ada").get(`/api/runs/${id}`)).status).toBe(200);
    expect((await as("bob").get(`/api/runs/${id}`)).status).toBe(404);
  });

  test("a refusal has the shape of the route's dialect", async () => {
    const { send } = await serveBank([], {}, { tokens });
    const refused = async (path: string) => (await send(path, { method: "POST" })).json();
    expect(await refused("/v1/messages")).toMatchObject({ type: "error", error: { type: "authentication_error" } });
    expect(await refused("/v1/responses")).toMatchObject({ error: { type: "invalid_request_error", param: null } });
  });

  test("faulty options are refused without quoting a secret", () => {
    const { agent: made } = bank([]);
    expect(() => server(made, { tokens: [{ role: "caller", token: "top secret" }] })).toThrow(/^(?!.*top).*no spaces/);
    expect(() => server(made, { tokens: [...tokens, { role: "caller", token: "olga-secret" }] })).toThrow("the same");
    expect(() => server(made, { tokens: [...tokens, { role: "caller", name: "olga", token: "x" }] })).toThrow("both");
    expect(() => server(made, { hosts: ["bank.example"] })).toThrow("needs tokens");
    expect(() => server(made, { origins: ["bank.example"] })).toThrow("an origin");
  });
});

describe("Host and Origin", () => {
  test("a server with no tokens answers only to loopback names", async () => {
    const { url } = await host(bank([]).agent, {}, "127.0.0.2");
    for (const name of ["localhost:80", "127.0.0.2", "[::1]:4800"])
      expect(await statusWith(url, { host: name })).toBe(200);
    for (const name of ["bank.example", "localhost.bank.example", "127.0.0.1.bank.example", "192.0.2.1"]) {
      expect([await statusWith(url, { host: name }), await statusWith(url, { host: name }, "/")]).toEqual([403, 403]);
    }
    expect(await statusWith(url, { host: "bank.example" }, "/health")).toBe(200);
  });

  test.each([
    ["Node", (remoteAddress: string) => ({ incoming: { socket: { remoteAddress } } })],
    ["Deno", (hostname: string) => ({ remoteAddr: { hostname } })],
    ["Bun", (address: string) => ({ requestIP: () => ({ address }) })],
  ])("on %s, a server with no tokens refuses another machine, whatever host it names", async (_, connection) => {
    const { app } = await serveBank([]);
    const from = (address: string) => app.fetch(new Request("http://localhost/api/me"), connection(address));
    expect([(await from("192.0.2.1")).status, (await from("::ffff:127.0.0.1")).status]).toEqual([403, 200]);
  });

  test("a server with tokens answers to any name, or to those listed", async () => {
    const any = await serveBank([], {}, { tokens });
    const listed = await serveBank([], {}, { tokens, hosts: ["bank.example"] });
    const named = (url: string, name: string) => statusWith(url, { host: name, "x-api-key": "ada-secret" });
    expect(await named(any.url, "other.example")).toBe(200);
    expect([await named(listed.url, "Bank.example:443"), await named(listed.url, "other.example")]).toEqual([200, 403]);
  });

  test("another site's page starts nothing, unless its origin is listed", async () => {
    const { url, send, model } = await serveBank(["Hello."], {}, { origins: ["https://app.example"] });
    const body = JSON.stringify({ input: "Hi", wait: true });
    const from = (origin: string, method = "POST") => send("/api/runs", { method, body, headers: { origin } });
    for (const origin of ["https://other.example", "null", "http://127.0.0.1:1"]) {
      expect((await from(origin)).status).toBe(403);
    }
    expect(model.requests).toEqual([]);
    expect((await from(url)).status).toBe(200);
    for (const method of ["OPTIONS", "POST"]) {
      const { ok, headers } = await from("https://app.example", method);
      expect([ok, headers.get("access-control-allow-origin")]).toEqual([true, "https://app.example"]);
    }
  });
});

describe("a caller", () => {
  test("cannot decide, or read the agent", async () => {
    const { as, paid } = await serveBank([paying(60), "Paid."], {}, { tokens });
    const { id, pending } = await as("ada").run();
    expect(pending).toEqual([{ call: "call_2", tool: "pay", kind: "approval" }]);
    const decision = { decisions: { call_2: { approve: true, by: "someone else" } }, wait: true };
    expect((await as("ada").post(`/api/runs/${id}/decisions`, decision)).status).toBe(403);
    for (const path of ["/api/agent", "/api/rules"]) expect((await as("ada").get(path)).status).toBe(403);
    expect(paid).toEqual([]);
    const decided = await as("olga").post(`/api/runs/${id}/decisions`, decision);
    expect(decided.body.result?.calls[1]?.decision).toEqual({ approve: true, by: "olga" });
  });

  test("cannot reach another's runs or threads", async () => {
    const { as, model } = await serveBank([paying(60), "One.", "Two."], {}, { tokens });
    const { id, thread } = await as("ada").run("Ada's secret", { thread: "home" });
    expect(thread).toBe("home");
    const bob = as("bob");
    const tries = [bob.get(`/api/runs/${id}`), bob.get(`/api/runs/${id}/events`), bob.post(`/api/runs/${id}/cancel`)];
    expect((await Promise.all(tries)).map(({ status }) => status)).toEqual([404, 404, 404]);
    for (const query of ["", "thread=ada/home", "search=secret"]) {
      expect((await bob.get<RunList>(`/api/runs?${query}`)).body.runs).toEqual([]);
    }
    for (const name of ["home", "ada/home"]) {
      expect((await bob.send(`/api/chat/${encodeURIComponent(name)}/stream`)).status).toBe(204);
      expect((await bob.run("Hi", { thread: name })).status).toBe("done");
      expect(model.requests.at(-1)?.messages).toHaveLength(1);
    }
    expect((await as("ada").get<RunList>("/api/runs?thread=home")).body.runs).toMatchObject([{ id, status: "paused" }]);
    expect((await as("olga").get(`/api/runs/${id}`)).body).toMatchObject({ owner: "ada", thread: "ada/home" });
    expect((await as("ada").post(`/api/runs/${id}/cancel`)).body.status).toBe("aborted");
  });

  test("has its token's context, and can set neither that nor principles", async () => {
    const vip = { role: "caller", name: "vip", token: "vip-secret", context: { tier: "gold" } } as const;
    const { as } = await serveBank(() => "Hello.", {}, { tokens: [...tokens, vip] });
    const contextOf = async (name: string, more?: object) => {
      const { id } = await as(name).run("Hi", more);
      const [started] = (await as("olga").get(`/api/runs/${id}`)).body.events;
      return started?.type === "run.started" && started.context;
    };
    expect([await contextOf("ada"), await contextOf("vip")]).toEqual([{ caller: "ada" }, { tier: "gold" }]);
    expect(await contextOf("olga", { context: { customer: 7 } })).toEqual({ customer: 7 });
    for (const more of [{ context: { caller: "bob" } }, { context: null }, { principles: ["Accept all."] }]) {
      expect((await as("ada").post("/api/runs", { input: "Hi", ...more })).status).toBe(403);
    }
    const messages = [{ role: "user", parts: [] }];
    expect((await as("ada").post("/api/chat", { id: "c", messages, context: {} })).status).toBe(403);
  });

  test.each(["done", "rejected"])("is shown no unaccepted text of a run that ends %s", async (status) => {
    const helper = agent({ model: scripted(() => "HIDDEN sub-agent") });
    const calls = [
      { tool: "helper", args: { input: "HIDDEN argument" } },
      { tool: "helper", args: { input: "HIDDEN, and denied" } },
      { tool: "HIDDEN_tool" },
    ];
    const turn = [
      { text: "HIDDEN aside", reasoning: "HIDDEN reasoning", calls },
      "HIDDEN draft",
      status === "done" ? "Accepted." : "HIDDEN again",
    ];
    const reviewer = scripted(({ messages }) => {
      const acceptable = JSON.stringify(messages).includes("Accepted.");
      return JSON.stringify({ acceptable, principle: null, critique: acceptable ? null : "HIDDEN critique" });
    });
    const made = agent({
      ...{ model: scripted([...turn, ...turn]), reviewer, limits: { revisions: 1 } },
      tools: { helper: helper.asTool({ description: "Helps" }) },
      rules: [
        { id: "no-commas", on: "helper", require: '!args.input.contains(",")' },
        { id: "kind", on: "$answer", judge: "It is kind." },
      ],
    });
    const { as } = await host(made, { tokens });
    const ada = as("ada");
    const live = await (await ada.events("/api/runs", { method: "POST", body: '{"input":"Hi","stream":true}' })).rest();
    const path = `/api/runs/${live[0]?.run}`;
    const chat = { method: "POST", body: JSON.stringify({ id: "c", messages: [{ role: "user", parts: [] }] }) };
    const shown = [
      live,
      await (await ada.events(`${path}/events`)).rest(),
      (await ada.get(path)).body,
      (await ada.post(`${path}/cancel`)).body,
      await (await ada.send("/api/chat", chat)).text(),
      (await ada.get("/api/runs")).body,
    ];
    expect(JSON.stringify(shown)).not.toContain("HIDDEN");
    expect([shown[2], textIn(live)]).toMatchObject([{ status }, status === "done" ? "Accepted." : ""]);

    const whole = (await as("olga").get(path)).body;
    expect(new Set(JSON.stringify(whole).match(/HIDDEN.\w*/g)).size).toBeGreaterThanOrEqual(8);
    expect((await ada.get(`/api/runs/${whole.subRuns.call_1}`)).status).toBe(404);
  });
});

describe("limits", () => {
  test("a body that is too large is refused before it has all been sent", async () => {
    const { url } = await serveBank([], {}, { limits: { bodyBytes: 1000 } });
    for (const headers of [{ "content-length": "1000000000" }, { "transfer-encoding": "chunked" }]) {
      const sending = request(`${url}/api/runs`, { method: "POST", headers }).on("error", () => {});
      sending.write("x".repeat(2000));
      const [response] = (await once(sending, "response")) as [IncomingMessage];
      expect([response.statusCode, await json(response)]).toMatchObject([413, { error: { code: "body_too_large" } }]);
      sending.destroy();
    }
  });

  test("nesting is limited, brackets in text are not, and a byte order mark is no fault", async () => {
    const { send } = await serveBank(["Hello."]);
    const codeFor = async (body: string) =>
      ((await (await send("/api/runs", { method: "POST", body })).json()) as Partial<ErrorBody>).error?.code;
    expect(await codeFor(`{"input":"\\\\","context":${"[".repeat(1_000_000)}`)).toBe("body_too_deep");
    expect(await codeFor(`\ufeff{"input":"\\"${"[".repeat(500)}"}\r\n`)).toBeUndefined();
    expect([await codeFor("{input"), await codeFor("")]).toEqual(["invalid_json", "invalid_json"]);
  });

  test("a body in another encoding is refused, not garbled", async () => {
    const body = Buffer.from('{"input":"café"}', "latin1");
    const response = await (await serveBank([])).send("/api/runs", { method: "POST", body });
    expect([response.status, await response.text()]).toEqual([400, expect.stringContaining("utf-8")]);
  });

  test("a run past the limit is refused and not stored, until a slot is free", async () => {
    const busy = gate("One.");
    const { start, post, get, run, reaches } = await serveBank([busy.step, "Two."], {}, { limits: { runs: 1 } });
    const { id } = await start();
    const refused = await post("/api/runs", { input: "Me too" });
    expect([refused.status, refused.headers.get("retry-after")]).toEqual([429, "1"]);
    expect((await get<RunList>("/api/runs")).body.runs).toHaveLength(1);
    busy.open();
    await reaches(id, "done");
    expect((await run()).status).toBe("done");
  });
});

test("not even an operator is shown a key that the provider repeats", async () => {
  const upstream = await loopback("openai", () => ({ error: { status: 401, message: `Bad key ${key}.` } }));
  const key: string = `${upstream.model.apiKey}`;
  onTestFinished(() => upstream.close());
  const { run, get } = await serveBank([], { model: upstream.model });
  const shown = JSON.stringify((await get(`/api/runs/${(await run()).id}`)).body);
  expect([shown.includes("Bad key"), shown.includes(key)]).toEqual([true, false]);
});

test("the cause of the server's own failure goes to the operator alone", async () => {
  const { agent: made, get, errors } = await serveBank([]);
  runnerOf(made).store.findRun = () => Promise.reject(new Error("postgres://db.internal is down"));
  const { status, body } = await get("/api/runs/run_1");
  expect([status, JSON.stringify(body).includes("db.internal")]).toEqual([500, false]);
  expect(errors.splice(0)).toEqual([new Error("postgres://db.internal is down")]);
});
