// Confirmations through the Run API and `useChat`, and what a caller is shown of rules' reads.
import { validateUIMessages } from "ai";
import { describe, expect, test } from "vitest";
import { ask, CONFIRM, delegate, obedient, PAID, refund, SECRET, shop, shopTools, subAgent } from "../rules/shop.ts";
import { call, calls, spy } from "../run/support.ts";
import { Chat } from "./chat.ts";
import { host, TOKENS } from "./support.ts";

const T = { thread: "t" };
const large = { id: "large", on: "refund", when: "args.amount > 50", approve: true };

async function serveShop(rules = [CONFIRM, large], script = obedient, options = {}) {
  const made = shop(rules, script, options);
  const served = await host(made.bot, { tokens: TOKENS });
  const decide = (name, { id }, decision) =>
    served.as(name).post(`/api/runs/${id}/decisions`, { decisions: { call_1: decision }, wait: true });
  return { ...served, ...made, decide, refunded: made.tools.refund.ran };
}

test("a caller sees its own question and confirms it, with no operator", async () => {
  const { as, decide, refunded } = await serveShop();
  const run = await as("ada").run(ask(refund()));
  expect(run.pending).toEqual([
    { call: "call_1", tool: "refund", kind: "confirmation", question: "Refund 10 on order A?" },
  ]);
  expect((await decide("ada", run, { confirm: true, by: "olga" })).body.status).toBe("done");
  expect((await as("olga").get(`/api/runs/${run.id}`)).body.result.calls[0].decision).toEqual({
    confirm: true,
    by: "ada",
  });
  expect([(await decide("ada", run, { confirm: true })).status, refunded.length]).toEqual([409, 1]);
});

test("nobody else can confirm, by a decision or a message, though an operator may decline", async () => {
  const { as, decide, refunded } = await serveShop();
  const run = await as("ada").run(ask(refund()), T);
  expect((await decide("bob", run, { confirm: true })).status).toBe(404);
  expect((await decide("olga", run, { confirm: true })).status).toBe(403);
  expect((await decide("olga", run, { approve: true })).status).toBe(400);
  expect((await as("olga").run("yes", { thread: "ada/t" })).error.code).toBe("thread_busy");
  for (const thread of ["t", "ada/t", "../ada/t"]) expect((await as("bob").run("yes", { thread })).id).not.toBe(run.id);
  expect([(await decide("olga", run, { deny: "" })).body.status, refunded]).toEqual(["done", []]);
});

test("a caller cannot answer for a run that it did not start, on a thread with its name", async () => {
  const { as, bot, refunded } = await serveShop();
  await bot.run(ask(refund()), { thread: "ada/t" });
  expect([(await as("ada").run("yes", T)).error.code, refunded]).toEqual(["thread_busy", []]);
});

test("a caller can decide nothing but a confirmation", async () => {
  const { as, decide, refunded } = await serveShop();
  const run = await as("ada").run(ask(refund("A", 60)), T);
  expect((await decide("ada", run, { approve: true })).status).toBe(403);
  expect((await as("ada").run("yes", T)).pending).toMatchObject([{ kind: "approval" }]);
  const tries = [{ approve: true }, { deny: "" }, { confirm: true }, { confirm: true, approve: true }];
  const statuses = await Promise.all(tries.slice(0, 2).map(async (each) => (await decide("ada", run, each)).status));
  for (const each of tries.slice(2)) statuses.push((await decide("ada", run, each)).status);
  expect([statuses, refunded]).toEqual([[403, 403, 400, 400], []]);
});

test("the thread's next message streams only what follows it", async () => {
  const { as, refunded } = await serveShop();
  const { id } = await as("ada").run(ask(refund()), T);
  const body = JSON.stringify({ input: "Yes.", stream: true, ...T });
  const events = await (await as("ada").events("/api/runs", { method: "POST", body })).rest();
  const stored = events.filter((event) => "seq" in event).map(({ type, run }) => run === id && type);
  expect([stored, refunded.length]).toEqual([["run.resumed", "call.started", "call.ended", "run.ended"], 1]);
});

test("nothing that only a rule read, and no hidden tool, reaches a caller", async () => {
  const rules = [
    { id: "paid", on: "refund", require: `${PAID} && args.amount < 50` },
    { id: "cap", on: "refund", limit: { per: 'fresh("get_order", {"id": args.order}).email', max: 1 } },
    { id: "record", after: "refund", call: "ledger", with: { to: 'fresh("get_order", {"id": "A"}).email' } },
    CONFIRM,
  ];
  const { as, url, events } = await serveShop(rules, obedient, {
    tools: { ledger: spy(() => SECRET, { hidden: true }) },
  });
  const { id } = await as("ada").run(ask(refund("A", 60), refund("B"), refund("C"), call("ledger")), T);
  await as("ada").run("yes", T);
  const chat = new Chat(url, "ada");
  await chat.sendMessage({ text: ask(refund("D")) });
  const seen = [chat.messages, await (await as("ada").events(`/api/runs/${id}/events`)).rest()];
  for (const path of ["/api/runs", `/api/runs/${id}`]) seen.push((await as("ada").get(path)).body);
  expect(events.filter((event) => event.type === "call.ended" && event.outcome === "ok")).toHaveLength(2);
  expect(JSON.stringify(seen).replaceAll('\\"ledger\\"', "")).not.toMatch(new RegExp(`${SECRET}|ledger|get_order`));
});

describe("useChat", () => {
  const requests = (chat) =>
    chat.parts.filter(({ state }) => state === "approval-requested").map(({ approval }) => approval);
  const respond = async (chat, { id }, approved, reason?) => chat.addToolApprovalResponse({ id, approved, reason });
  const settles = (chat, text) => expect.poll(() => [chat.status, chat.parts.at(-1).text]).toEqual(["ready", text]);
  const states = (chat) => chat.parts.flatMap(({ toolCallId, state }) => (toolCallId ? state : []));

  test("gets approval requests, and its responses go on in the same message", async () => {
    const { url, refunded, model } = await serveShop([CONFIRM]);
    const chat = new Chat(url, "ada");
    await chat.sendMessage({ text: ask(refund("A"), refund("B")) });
    const [first, second] = requests(chat);
    expect([chat.status, first.descriptor]).toEqual(["ready", { question: "Refund 10 on order A?" }]);
    await respond(chat, first, true);
    await respond(chat, second, false, "Not B.");
    await settles(chat, "Done.");
    expect([states(chat), chat.messages.length]).toEqual([["output-available", "output-denied"], 2]);
    expect([refunded, model.requests[1].messages.at(-1).text]).toEqual([
      [{ order: "A", amount: 10 }],
      expect.stringContaining("Not B."),
    ]);
    await validateUIMessages({ messages: chat.messages });
  });

  test("waits for an operator after the user, and asks again after an edit", async () => {
    const { url, as, decide, refunded } = await serveShop();
    const chat = new Chat(url, "ada");
    await chat.sendMessage({ text: ask(refund("A", 60)) });
    const [first] = requests(chat);
    await respond(chat, first, true);
    const run = { id: chat.lastMessage.id };
    await expect
      .poll(async () => (await as("olga").get(`/api/runs/${run.id}`)).body.pending?.[0].kind)
      .toBe("approval");
    await decide("olga", run, { approve: true, args: { order: "A", amount: 55 } });
    await expect
      .poll(() => [chat.status, requests(chat)[0]?.descriptor.question])
      .toEqual(["ready", "Refund 55 on order A?"]);

    const parts = [{ state: "approval-responded", approval: { id: first.id, approved: true } }];
    const stale = await as("ada").post("/api/chat", { id: "chat-1", messages: [{ role: "assistant", parts }] });
    expect([stale.status, refunded]).toEqual([409, []]);
    await respond(chat, requests(chat)[0], true);
    await settles(chat, "Done.");
    expect(refunded).toEqual([{ order: "A", amount: 55 }]);
  });

  test("may answer in words, in a message of its own, and the next question with a click", async () => {
    const { url, refunded } = await serveShop([CONFIRM]);
    const chat = new Chat(url, "ada");
    await chat.sendMessage({ text: ask(refund("A"), refund("B")) });
    await chat.sendMessage({ text: "yes" });
    await respond(chat, requests(chat)[0], true);
    await settles(chat, "Done.");
    expect(refunded).toHaveLength(2);
    expect(new Set(chat.messages.map(({ id }) => id)).size).toBe(4);
  });

  test("is asked a sub-agent's question, also after a reload, and another caller cannot answer it", async () => {
    const inner = shopTools();
    const tools = { clerk: subAgent(obedient, inner, [CONFIRM]) };
    const { url, as } = await serveShop([], [calls(delegate(refund())), "Done."], { tools });
    await new Chat(url, "ada").sendMessage({ text: "Go." });
    const chat = new Chat(url, "ada");
    await chat.resumeStream();
    const parts = [{ state: "approval-responded", approval: { id: requests(chat)[0].id, approved: true } }];
    expect((await as("bob").post("/api/chat", { id: "chat-1", messages: [{ role: "assistant", parts }] })).status).toBe(
      409,
    );
    await respond(chat, requests(chat)[0], true);
    await settles(chat, "Done.");
    expect([states(chat), inner.refund.ran.length]).toEqual([["output-available"], 1]);
  });
});
