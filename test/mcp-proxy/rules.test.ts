import { type AgentOptions, ToolResult, tool } from "bylaw";
import { scripted } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { host, TOKENS } from "../server/support.ts";
import { connect, denial, latch, overHttp, SESSIONLESS, shop, textOf } from "./support.ts";

const A = { order: "A" };
const ONCE = { id: "once", on: "refund", require: 'attempts("refund") == 0', message: "Only one refund." };

describe("calls", () => {
  test("a denial is an error result with the rule's message, and history is the connection's own", async () => {
    const { open, effects } = await shop([
      { id: "look", on: "refund", require: 'called("get_order")', message: "Look first." },
    ]);
    const [one, other] = [await open(), await open()];
    expect(await one.call("refund", A)).toMatchObject(denial("Look first."));
    await one.call("get_order", A);
    expect(await one.call("refund", A)).toEqual({
      content: [{ type: "text", text: '{"refunded":"A","internal":1}' }],
      structuredContent: { refunded: "A" },
    });
    expect(await other.call("refund", A)).toMatchObject(denial("Look first."));
    expect(effects).toEqual(["refund A"]);
  });

  test("parallel calls cannot get past a once-only rule, and none finds the thread busy", async () => {
    const { open, effects } = await shop([ONCE]);
    const { call } = await open();
    const results = await Promise.all([..."AAABCD"].map((order) => call("refund", { order })));
    expect(results.filter(({ isError }) => isError).map(textOf)).toEqual(Array(5).fill("Only one refund."));
    expect(effects).toHaveLength(1);
  });

  test("the same call again is a new call, and a limit counts it across connections", async () => {
    const { open, effects } = await shop([{ id: "cap", on: "refund", limit: { max: 4 } }]);
    const clients = [await open(), await open(), await open(SESSIONLESS)];
    const results = await Promise.all([...clients, ...clients].map(({ call }) => call("refund", A)));
    expect(results.filter(({ isError }) => isError)).toMatchObject([denial('limit "cap"'), denial('limit "cap"')]);
    expect(effects).toHaveLength(4);
  });

  test("two servers on one store each make the same call for their own client", async () => {
    const { agent, open, effects, world } = await shop([]);
    const [one, other] = [await open(), await connect(overHttp(`${(await host(agent)).url}/mcp`))];
    const [began, finish] = [latch(), latch()];
    world.duringRefund = () => Promise.resolve(began.open()).then(() => finish.opened);
    const first = one.call("refund", A);
    await began.opened;
    const second = other.call("refund", A);
    await other.client.listTools();
    finish.open();
    expect([(await first).isError, (await second).isError]).toEqual([undefined, undefined]);
    expect(effects).toEqual(["refund A", "refund A"]);
  });

  test("fresh() reads the present, and a judge is not told that the user wrote the arguments", async () => {
    const reviewer = scripted(["Observation: fine.\nVerdict: FOLLOWS"]);
    const rules = [
      { id: "paid", on: "refund", require: 'fresh("get_order", args).status == "paid"', message: "Not paid." },
      { id: "fair", on: "refund", judge: "The refund is fair." },
    ];
    const { open, world } = await shop(rules, {}, { reviewer });
    const { call } = await open();
    expect((await call("refund", A)).isError).toBeUndefined();
    expect(JSON.stringify(reviewer.requests)).toMatch(/^(?!.*<user>).*<pending_call>refund/);
    world.status = "open";
    expect(await call("refund", A)).toMatchObject(denial("Not paid."));
  });

  test("the proxy makes the calls that duties owe, and tells of those that are not hidden", async () => {
    const duty = (call: string) => ({
      id: `then-${call}`,
      after: "refund",
      call,
      with: { order: "trigger.args.order" },
    });
    const { open, effects } = await shop([duty("notify"), duty("audit")]);
    const { client, call } = await open();
    expect(textOf(await call("refund", A))).toBe(
      '{"refunded":"A","internal":1}\nThe rule "then-notify" then called notify with {"order":"A"}, which gave: 2',
    );
    expect((await client.listTools()).tools.map(({ name }) => name)).not.toContain("audit");
    expect(await call("audit", A)).toMatchObject(denial('There is no tool named "audit"'));
    expect(effects).toEqual(["refund A", "notify A", "audit A"]);
  });

  test("a duty that fails does not make its trigger look undone", async () => {
    const { open } = await shop([
      { id: "tell", after: "refund", call: "notify", args: A },
      { id: "quiet", on: "notify", require: "false" },
    ]);
    const result = await (await open()).call("refund", A);
    expect(result.isError).toBeUndefined();
    expect(textOf(result)).toContain('The call was made, but: The duty "tell" cannot be met.');
  });

  test("faulty arguments get their cause, and a number that has lost digits is never passed on", async () => {
    const { open, effects } = await shop([]);
    const { call } = await open();
    expect(await call("refund", {})).toMatchObject(denial("order"));
    expect(await call("refund", { order: 2 ** 63 })).toMatchObject(denial("too large to be kept exactly"));
    expect(effects).toEqual([]);
  });

  test("a module's tool is listed with its schemas, and gives its files and its progress", async () => {
    const attachments = ["image/png", "application/pdf"].map((mediaType) => ({ mediaType, data: "AAAA" }));
    const scan = tool({
      description: "Scans",
      readOnly: true,
      async run(_args, { progress }) {
        progress("Warming up");
        progress({ progress: 5, total: 10 });
        await expect.poll(() => heard).toHaveLength(2);
        return new ToolResult({ text: "Two pages.", attachments });
      },
    });
    const heard: object[] = [];
    const { client, call } = await (await shop([], {}, { tools: { scan } })).open();
    expect((await client.listTools()).tools).toEqual([
      {
        name: "scan",
        description: "Scans",
        inputSchema: { type: "object", properties: {} },
        annotations: { readOnlyHint: true },
      },
    ]);
    expect((await call("scan", {}, { onprogress: (update) => heard.push(update) })).content).toEqual([
      { type: "text", text: "Two pages." },
      { type: "image", mimeType: "image/png", data: "AAAA" },
      { type: "resource", resource: { uri: "attachment:2", mimeType: "application/pdf", blob: "AAAA" } },
    ]);
    expect(heard).toEqual([
      { progress: 1, message: "Warming up" },
      { progress: 5, total: 10 },
    ]);
  });
});

describe("rules that need the conversation", () => {
  const guard = (more: object) => ({ rules: [{ id: "r", on: "refund", ...more }] });
  test.each<[object, string]>([
    [guard({ require: "said(args.order)" }), '"r" uses "said"'],
    [{ ...guard({ require: "asked" }), let: { asked: 'input.contains("refund")' } }, '"r" uses "input"'],
    [guard({ confirm: "After {{ lastAnswer }}?" }), '"r" uses "lastAnswer"'],
    [guard({ when: "reply.calls.size() > 1", approve: true }), '"r" uses "reply"'],
    [guard({ require: 'attempts("refund") == 0', scope: "run" }), '"r" has "scope: run"'],
    [guard({ on: "$answer", require: "answer != ''" }), '"r" binds answers'],
    [{ principles: ["Be kind."] }, "principles: These bind answers"],
    [{ rules: [{ id: "r", call: "notify", args: A }] }, `"r" is owed for each of the user's messages`],
    [{ rules: [{ id: "r", after: "refund", call: "notify" }] }, '"r" leaves its call of notify to the model'],
    [{ rules: [{ id: "r", after: "refund", call: "notify", with: { order: "input" } }] }, '"r" uses "input"'],
  ])("%j is refused at /mcp, and the server's other routes work", async (options, reason) => {
    const { send, runs } = await shop([], {}, options as AgentOptions);
    const response = await send("/mcp", { method: "POST", body: "{}" });
    expect([response.status, (await response.json()).error.message]).toEqual([409, expect.stringContaining(reason)]);
    expect(await runs()).toEqual([]);
  });

  test("a function that reads the conversation denies", async () => {
    const { open, effects } = await shop([
      { id: "a", on: "refund", require: ({ said }) => !said("stop") },
      { id: "b", on: "notify", require: ({ input }) => input !== "" },
    ]);
    const { call } = await open();
    expect([await call("refund", A), await call("notify", A)]).toMatchObject([denial('"a"'), denial('"b"')]);
    expect(effects).toEqual([]);
  });
});

describe("sessions", () => {
  test("where rules read earlier calls, a client without sessions falls back to them, or names a thread", async () => {
    const { open } = await shop([ONCE]);
    await expect(open(SESSIONLESS)).rejects.toThrow();
    const auto = await open({ versionNegotiation: { mode: "auto" } });
    for (const { call } of [auto, await open({ ...SESSIONLESS, query: "?thread=t" })]) {
      expect((await call("refund", A)).isError).toBeUndefined();
      expect(await call("refund", A)).toMatchObject(denial("Only one refund."));
    }
    expect(await (await open({ query: "?thread=t" })).call("refund", A)).toMatchObject(denial("Only one refund."));
  });

  test("a session, a thread and a context are the token's own", async () => {
    const rules = [ONCE, { id: "who", on: "notify", require: 'context.caller == "ada"', message: "Only Ada." }];
    const { open, url, send, as } = await shop(rules, { tokens: TOKENS });
    expect((await send("/mcp", { method: "POST" })).status).toBe(401);
    const transport = overHttp(`${url}/mcp?thread=t`, "ada-secret");
    const [ada, bob] = [await connect(transport), await open({ token: "bob-secret", query: "?thread=t" })];
    const results = [await ada.call("refund", A), await bob.call("refund", A), await ada.call("notify", A)];
    expect(results.map(({ isError }) => isError)).toEqual([undefined, undefined, undefined]);
    expect(await bob.call("notify", A)).toMatchObject(denial("Only Ada."));
    const end = { method: "DELETE", headers: { "mcp-session-id": `${transport.sessionId}` } };
    const statuses = [
      await as("bob").send("/mcp", end),
      await as("ada").send("/mcp", end),
      await as("ada").send("/mcp", end),
    ];
    expect(statuses.map(({ status }) => status)).toEqual([404, 200, 404]);
  });

  test("at the limit, a session that is in use stays, and one whose client has gone makes room", async () => {
    const { as } = await shop([], { tokens: TOKENS, limits: { sessions: 1 } });
    const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "1" } };
    const headers = { accept: "application/json, text/event-stream", "content-type": "application/json" };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params });
    const start = async (name: string) => {
      const response = await as(name).send("/mcp", { method: "POST", headers, body });
      await response.text();
      return response;
    };
    const session = { ...headers, "mcp-session-id": `${(await start("ada")).headers.get("mcp-session-id")}` };
    const leaving = new AbortController();
    await as("ada").send("/mcp", { headers: session, signal: leaving.signal });
    expect([(await start("ada")).status, (await start("bob")).status]).toEqual([429, 200]);
    leaving.abort();
    await expect.poll(async () => (await start("ada")).status).toBe(200);
    expect((await as("ada").send("/mcp", { headers: session })).status).toBe(404);
  });
});
