// Evidence is logged however a call arrives, and only operators see it.
import { policy } from "bylaw/policy";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import { expect, onTestFinished, test } from "vitest";
import { readThread } from "../../src/run/imported.ts";
import { CLIENTS, handLoop, serve, spec } from "../gateway/support.ts";
import { connect, overHttp } from "../mcp-proxy/support.ts";
import { reply, user } from "../policy/support.ts";
import { calls, ofType, read } from "../run/support.ts";
import { host, TOKENS } from "../server/support.ts";
import { RULES, refund, refunding, shop, TOOLS } from "./support.ts";

const PASSED = [{ rule: "risk", saw: { 'fresh("get_risk").score': "risk-4711" } }];
const EVIDENCE = /risk-4711|"passed"|"policy"/;

test("a caller of the Run API, an MCP client and the model see none of it", async () => {
  const { open, why } = shop();
  const model = scripted([...refunding(5), ...refunding(5)]);
  const { url, as } = await host(open([RULES.risk], [], { model }), { tokens: TOKENS });
  const asAda = async (path: string, body?: object): Promise<string> => {
    const headers = { authorization: "Bearer ada-secret", "content-type": "application/json" };
    const response = await fetch(url + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
    expect(response.status).toBe(200);
    return response.text();
  };
  const message = { id: "m", role: "user", parts: [{ type: "text", text: "Refund." }] };
  const seen = [
    await asAda("/api/runs", { input: "Refund.", stream: true }),
    await asAda("/api/chat", { id: "chat", messages: [message] }),
    await asAda("/api/check", refund(5)),
    await (await connect(overHttp(`${url}/mcp`, "ada-secret"))).call("refund", refund(5).args),
  ];
  const { runs } = (await as("olga").get("/api/runs")).body;
  expect(runs.map(({ kind }) => kind)).toEqual(["mcp", "check", undefined, undefined]);
  for (const { id } of runs) {
    const [{ call }] = ofType((await as("olga").get(`/api/runs/${id}`)).body.events, "call.started");
    expect((await why.json(id, call)).passed).toEqual(PASSED);
    seen.push(await asAda(`/api/runs/${id}`), await asAda(`/api/runs/${id}/events`));
  }
  for (const each of [...seen, model.requests]) {
    expect(typeof each === "string" ? each : JSON.stringify(each)).not.toMatch(EVIDENCE);
  }
});

test("the gateway logs it once, under one version whatever tools a client brings", async () => {
  const { db, why } = shop();
  const tools = { ...TOOLS, refund: { ...TOOLS.refund, run: null } };
  const model = scripted([calls(refund(5)), ...refunding(6), ...refunding(7)]);
  const store = sqlite(db);
  const { url, events, results } = await serve({ name: "shop", model, tools, rules: [RULES.risk], store });
  const theirs = spec("refund", { order: { type: "string" }, amount: { type: "number" } });
  const first = await handLoop(CLIENTS.chat({ url, tools: [theirs] }), "Refund twice.", {});
  await handLoop(CLIENTS.chat({ url, tools: [theirs, spec("other")] }), "Refund.", {});

  expect(JSON.stringify([first.replies, model.requests])).not.toMatch(EVIDENCE);
  expect(new Set(ofType(events, "call.started").map(({ policy }) => policy)).size).toBe(1);
  const [, second, third] = results();
  expect((await why.json(second.id, "call_2")).passed).toEqual(PASSED);
  expect(await why.text(second.id, "call_2")).toContain("sent to the client");
  const [imported] = ofType(await readThread(store, third.thread), "history.imported");
  expect(ofType(imported.events, "call.started")).toHaveLength(2);
  expect(JSON.stringify(imported)).not.toMatch(EVIDENCE);
  await expect(why.text(third.id, "call_2")).rejects.toThrow("in the runs that checked them");
});

test("a policy logs its holds, its grants and what a call passed, and claims nothing for other calls", async () => {
  const { db, why } = shop();
  const store = sqlite(db);
  const rules = policy({ tools: TOOLS, rules: [RULES.risk, RULES.large], store });
  onTestFinished(() => rules.close());
  const earlier = { tool: "get_order", args: {}, id: "a" };
  const checked = { ...refund(200), id: "b" };
  const messages = [user("Refund."), reply(earlier, checked)];
  const explain = async (call: string) => why.json((await store.listRuns())[0].id, call);

  const held = await rules.check(checked, { messages });
  expect(await explain("c2")).toMatchObject({ verdict: "held", policy: expect.any(String) });
  expect(await explain("c1")).toMatchObject({ verdict: null, recorded: true });
  const allowed = await rules.check(checked, { messages, granted: [{ ...held, by: "olga" }] });
  expect(allowed).toEqual({ outcome: "allowed", args: checked.args });
  expect(await explain("c2")).toMatchObject({
    passed: [...PASSED, { rule: "large" }],
    decisions: [{ decision: { by: "olga" }, shown: { args: checked.args } }],
  });
  await rules.check(refund(5), { dryRun: true });
  expect(await why.text((await store.listRuns())[0].id, "call_1")).toMatch(/ dry run\n.*would be allowed/s);
  await rules.check(checked, { messages, granted: [{ ...held, expiresAt: 1 }] });
  expect(await explain("c2")).toMatchObject({ verdict: "denied", recorded: true });
});

test("no part of a redacted value is kept where a long value is cut short, or in a version's text", async () => {
  const { open, why } = shop();
  // Each text is 4 characters longer than the last, so that one of them is cut inside the number.
  const notes = Array.from({ length: 8 }, (_, i) => `${"x".repeat(364 + 4 * i)} 4242424242424242 and more to cut`);
  const tools = { ...TOOLS, get_notes: read(() => notes) };
  const rules = notes.map((_, i) => ({
    ...{ id: `note-${i}`, on: "refund", description: "Never pay to 4242424242424242" },
    require: i % 2 ? `fresh("get_notes")[${i}] != null` : `context.notes[${i}] != null`,
  }));
  const { id } = await open(rules, refunding(5), { tools, redact: ["card"] }).run("Refund.", { context: { notes } });
  const found = await why.json(id, "call_1", "--rules");
  expect(found.passed).toHaveLength(notes.length);
  expect(found.passed.at(-1).saw).toEqual({ 'fresh("get_notes")[7]': expect.stringMatching(/^x+…$/) });
  expect(JSON.stringify([found.passed, found.reads[0].result, found.versions[found.policy].rules])).not.toContain("42");
});
