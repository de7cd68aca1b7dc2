import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sqlite } from "bylaw/sqlite";
import { expect, onTestFinished, test } from "vitest";
import { createAgent } from "../../src/run/agent.ts";
import { Journal } from "../../src/run/journal.ts";
import { spy } from "../run/support.ts";
import { host, TOKENS } from "../server/support.ts";
import { getOrder, ONCE, payment, RULES, refund, reply, result, TOOLS, user } from "./support.ts";

function newStore() {
  const folder = mkdtempSync(join(tmpdir(), "bylaw-check-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return sqlite(join(folder, "runs.db"));
}

/** The agent has no model, as that of a file may not. */
async function serveShop(rules, options = { tokens: TOKENS }, store = newStore()) {
  const code = spy(undefined, { input: payment });
  const agent = createAgent({ name: "shop", tools: { ...TOOLS, refund: code }, rules, store }, undefined, {
    needsModel: false,
  });
  onTestFinished(() => agent.close());
  const served = await host(agent, options);
  return { ...served, ran: code.ran, check: (name, body) => served.as(name).post("/api/check", body) };
}

test("a check reads the conversation, reserves once under a key, and runs nothing", async () => {
  const { post, get, ran } = await serveShop([RULES.withinTotal, ONCE.limit], { toolErrors: /^Oops/ });
  const after = (value) => [user("Refund A."), reply(getOrder("g")), result("g", value)];
  const check = async (call, more) =>
    (await post("/api/check", { ...call, messages: after({ total: 40 }), ...more })).body;
  expect(await check(refund(41))).toMatchObject({ outcome: "denied", breach: { saw: { "args.amount": 41 } } });
  expect((await check(refund(40), { messages: after("Oops") })).message).toContain("get_order");
  expect((await check({ tool: "refund" })).outcome).toBe("invalid");
  for (const more of [{ dryRun: true }, { key: "k" }, { key: "k" }]) {
    expect(await check(refund(40), more)).toEqual({ outcome: "allowed", args: { order: "A", amount: 40 } });
  }
  expect([(await check(refund(40))).rule, ran]).toEqual(["once", []]);
  expect((await get("/api/rules")).body.rules.map(({ denied }) => denied)).toEqual([2, 1]);
});

test("a caller gets its token's context, its own keys, and nothing that is for operators", async () => {
  const rules = [
    { id: "ada-only", on: "refund", require: 'context.caller == "ada" || args.amount == 1', message: "No." },
    { ...RULES.small, mode: "warn" },
    { id: "cap", on: "refund", when: "args.amount == 1", limit: { max: 1 } },
  ];
  const { check } = await serveShop(rules);
  expect((await check("ada", refund(5000))).body).toEqual({ outcome: "allowed", args: refund(5000).args });
  expect((await check("bob", refund(5))).body).toEqual({
    outcome: "denied",
    rule: "ada-only",
    message: "No.",
    toolResult: "Denied, not run: No.",
  });
  expect((await check("bob", { ...refund(5), context: { caller: "ada" } })).status).toBe(403);
  expect((await check("olga", { ...refund(5000), context: { caller: "ada" } })).body.warnings).toHaveLength(1);
  const keyed = { ...refund(1), key: "k" };
  expect([(await check("ada", keyed)).body.outcome, (await check("bob", keyed)).body.outcome]).toEqual([
    "allowed",
    "denied",
  ]);
  expect((await check("nobody", refund(5))).status).toBe(401);
});

test("a caller's bare denial is no success, and tells another caller nothing", async () => {
  const mine = { id: "mine", on: "get_order", require: false, message: "{{ args.id }} is not yours." };
  const { check } = await serveShop([mine, RULES.lookFirst]);
  const look = [user("Refund A."), reply(getOrder("g"))];
  const { message } = (await check("ada", { ...getOrder(), messages: look })).body;
  const next = { ...refund(5), messages: [...look, result("g", message)] };
  expect([(await check("ada", next)).body.rule, (await check("bob", next)).body.rule]).toEqual([
    "look-first",
    undefined,
  ]);
});

test("a caller may confirm, only an operator approves, and nothing waits in the inbox", async () => {
  const { check, as } = await serveShop([RULES.agrees, RULES.large]);
  const { body: question } = await check("ada", refund(500));
  const { body: approval } = await check("ada", { ...refund(500), granted: [question] });
  expect([question.question, approval.kind, approval.message]).toEqual(["Refund 500?", "approval", undefined]);
  expect((await check("ada", { ...refund(500), granted: [question, approval] })).status).toBe(403);
  const relabelled = { ...approval, kind: "confirmation", question: question.question };
  expect((await check("ada", { ...refund(500), granted: [relabelled] })).body.kind).toBe("approval");
  expect((await check("olga", { ...refund(500), granted: [question, approval] })).body.outcome).toBe("allowed");
  const { runs } = (await as("olga").get("/api/runs")).body;
  expect(runs.map(({ kind, status }) => `${kind} ${status}`)).toEqual(Array(4).fill("check done"));
});

test.each([
  [{}, '"tool" is required.'],
  [{ call: refund(5) }, "call: unknown option."],
  [{ ...refund(5), messages: "Hello" }, '"messages" cannot be read.'],
  [{ ...refund(5), granted: [true] }, "granted[0]: must be an object"],
])("a faulty request gets a 400: %j", async (sent, message) => {
  const { status, body } = await (await serveShop([])).check("ada", sent);
  expect([status, body.error.message]).toEqual([400, expect.stringContaining(message)]);
});

test("an answer is checked at a route of its own, which a call's verdict points to", async () => {
  const { check, as } = await serveShop([{ id: "look", on: "$answer", require: 'called("get_order")' }]);
  expect((await check("ada", refund(5))).body.notChecked).toEqual(["look"]);
  const answer = async (messages) => (await as("ada").post("/api/check/answer", { answer: "Done.", messages })).body;
  expect(await answer([user("Go.")])).toEqual({
    outcome: "denied",
    rule: "look",
    message: expect.stringContaining("get_order"),
  });
  expect(await answer([user("Go."), reply(getOrder("g")), result("g", {})])).toEqual({ outcome: "allowed" });
});

test("a check that a crash cut off is cancelled, and its tool is never run", async () => {
  const store = newStore();
  const id = "run_0123456789abcdef";
  const journal = await Journal.open(store, { thread: id, run: id });
  journal.record({ type: "run.started", thread: id, input: "", kind: "check", agent: "shop" });
  journal.record({ type: "call.proposed", call: "call_1", by: "model", ...refund(5) });
  await journal.close();
  const { reaches, ran } = await serveShop([], {}, store);
  await reaches(id, "aborted");
  expect(ran).toEqual([]);
});
