// What an operator is given to decide on, and that nobody else is.
import { agent } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import type { CallGrounds, CardList, RunCards } from "../../src/server/runs/card-schemas.ts";
import { RULES, refund, refunding, shop, TOOLS } from "../evidence/support.ts";
import { CLIENTS, handLoop, inbox, post, serve, spec } from "../gateway/support.ts";
import * as log from "../log/support.ts";
import { shop as proxy } from "../mcp-proxy/support.ts";
import { calls, ofType, read, spy } from "../run/support.ts";
import { bank, client, host, paying, TOKENS } from "./support.ts";

const LOOK_UP = { tool: "get_order", args: {} };
const WITHIN = { id: "within", on: "refund", require: 'args.amount <= last("get_order").total' };
const DAILY = { id: "daily", on: "refund", limit: { sum: "args.amount", within: "24h", max: 1000 } };

async function cardOf(url: string, run: string, token?: string): Promise<RunCards & { first: CallGrounds }> {
  const [cards] = (await client(url, token).get<CardList>(`/api/cards?runs=${run}`)).body.cards as [RunCards];
  return { ...cards, first: Object.values(cards.grounds)[0] as CallGrounds };
}

const said = ({ turns }: RunCards) =>
  turns.flatMap(({ entries }) => entries.map((entry) => ("text" in entry ? entry.text : entry.kind)));

test("a held call logs what its rules read, for operators and for why, and for nobody else", async () => {
  const { open, why } = shop();
  const most = { id: "most", on: "refund", when: ({ args, last }) => args.amount > last("get_order").total / 2 };
  const rules = [
    ...[WITHIN, RULES.risk, { ...RULES.large, description: "Large refunds" }],
    { ...most, approve: true, message: "{{ args.amount }} is most of it." },
    { id: "tiny", on: "refund", require: "args.amount < 5", message: "Not tiny.", mode: "warn" },
    { id: "huge", on: "refund", when: "args.amount > 9000", approve: true },
  ];
  const model = scripted([calls(LOOK_UP), "Shall I?", ...refunding(300)]);
  const { url, as } = await host(open(rules, [], { model }), { tokens: TOKENS });
  await as("ada").run("Refund 300 on order A.", { thread: "t" });
  const stream = { method: "POST", body: JSON.stringify({ input: "Yes please", thread: "t", stream: true }) };
  const streamed = await (await as("ada").events("/api/runs", stream)).rest();
  const { run: id } = streamed[0];

  const card = await cardOf(url, id, "olga-secret");
  expect(card.request).toBe("Refund 300 on order A.");
  expect(said(card)).toEqual(["Refund 300 on order A.", "call", "Shall I?", "Yes please"]);
  expect(card.first).toMatchObject({
    held: [
      { rule: "large", message: "Over 100.", saw: { "args.amount": 300 }, written: { description: "Large refunds" } },
      { rule: "most", message: "300 is most of it.", saw: { 'last("get_order")': { total: 500 } } },
    ],
    warned: [{ rule: "tiny", message: "Not tiny." }],
    passed: [{ rule: "within", saw: { 'last("get_order").total': 500 } }, { rule: "risk" }],
    skipped: [{ rule: "huge" }],
    facts: [
      { tool: "get_risk", result: { score: "risk-4711" }, isFresh: true, at: expect.any(Number) },
      { tool: "get_order", result: { total: 500 }, at: expect.any(Number) },
    ],
  });
  expect(card.first.note).toBeUndefined();
  expect(await why.text(id, "call_2")).toMatch(/Held by.*args\.amount = 300.*Passed.*only warned.*Looked up.*500/s);

  const denied = [await as("ada").get(`/api/cards?runs=${id}`), await as("ada").get(`/api/runs/${id}/evidence?call=1`)];
  expect(denied.map(({ status }) => status)).toEqual([403, 403]);
  await as("olga").post(`/api/runs/${id}/decisions`, { decisions: { call_2: { approve: true } }, wait: true });
  const seen = [streamed, (await as("ada").get(`/api/runs/${id}`)).body, model.requests];
  expect(JSON.stringify(seen)).not.toMatch(/risk-4711|"held"|"lookups"|Not tiny/);
  expect(ofType((await as("olga").get(`/api/runs/${id}`)).body.events, "warning")).toHaveLength(1);
  const { body: allowed } = await as("olga").get<CallGrounds>(`/api/runs/${id}/evidence?call=call_2`);
  expect(allowed.passed.map(({ rule }) => rule)).toEqual(["within", "risk", "large", "most"]);
  expect(allowed).toMatchObject({ verdict: "allowed", held: [] });
});

test("no part of a redacted value is in a pause, and a placeholder is warned of before the call runs", async () => {
  const card = "4242 4242 4242 4242";
  const tools = { ...TOOLS, get_order: read(() => ({ total: 500, note: `${"x".repeat(345)} ${card}` })) };
  const rules = [WITHIN, { ...RULES.large, when: 'context.card != ""', message: "On {{ context.card }}." }];
  const made = shop().open(rules, [calls(LOOK_UP, refund(300))], { tools, redact: ["card"] });
  const { url, get } = await host(made);
  const { id } = await made.run("Refund.", { context: { card } });
  const { first } = await cardOf(url, id);
  expect(first.warnings).toMatchObject([{ code: "placeholder_passed" }]);
  expect(first.held[0]?.message).toBe("On [redacted:card].");
  expect(JSON.stringify([first, (await get(`/api/runs/${id}`)).body])).not.toContain("4242 ");
});

test("a limit's use is today's, and a call that is asked about early claims no rule that it has yet to meet", async () => {
  const after = { id: "after", on: "email", require: 'called("refund")' };
  const rules = [DAILY, RULES.large, after, { id: "mail", on: "email", approve: true }];
  const script = [calls(refund(600), { tool: "email", args: {} }), ...refunding(50)];
  const made = shop().open(rules, script, { tools: { ...TOOLS, email: spy(() => "sent") } });
  const { url } = await host(made);
  const { id } = await made.run("Refund both.");
  await made.run("Refund a little.");
  const [first, second] = Object.values((await cardOf(url, id)).grounds);
  expect(first?.limits).toMatchObject([{ rule: "daily", used: 0, now: 50, amount: 600, max: 1000 }]);
  expect(second).toMatchObject({ early: true, held: [{ rule: "mail" }], passed: [] });
});

test("a confirmation names the approval that follows, and an edit to the rules loses no evidence", async () => {
  const { open } = shop();
  const sure = { id: "sure", on: "refund", confirm: "Refund {{ args.amount }}?" };
  const pair = (count: number) => [sure, RULES.risk, { ...RULES.large, approve: { count } }];
  const made = open(pair(2), refunding(300));
  const { url } = await host(made);
  const { id } = await made.run("Refund.");
  const asked = await cardOf(url, id);
  expect(asked.first.held.map(({ rule }) => rule)).toEqual(["sure", "large"]);
  expect(said(asked)).toEqual(["Refund."]);

  await made.resume(id, { decisions: { call_1: { confirm: true } } });
  await open(pair(3), []).resume(id, { decisions: { call_1: { approve: true, by: "olga" } } });
  expect((await cardOf(url, id)).first).toMatchObject({
    held: [{ rule: "large", saw: { "args.amount": 300 } }],
    passed: [{ rule: "risk" }, { rule: "sure" }],
    facts: [{ tool: "get_risk" }],
  });
});

test("a sub-agent's call has the evidence of its own run, under inherited rules too", async () => {
  const clerk = agent({ name: "clerk", model: scripted([calls(LOOK_UP, refund(300))]), tools: TOOLS, rules: [WITHIN] });
  const tools = { clerk: clerk.asTool({ description: "Refunds" }) };
  const script = [calls({ tool: "clerk", args: { input: "Refund A." } })];
  const made = shop().open([{ ...RULES.large, inherit: true }], script, { tools });
  const { id } = await made.run("Refund me.");
  expect((await cardOf((await host(made)).url, id)).first).toMatchObject({
    subAgent: { run: `${id}.call_1`, name: "clerk" },
    held: [{ rule: "large", written: { inheritedFrom: "shop", when: "args.amount > 100" } }],
    facts: [{ tool: "get_order" }],
  });
});

test("a gateway's card has the client's results and the gaps in coverage, and no age that it cannot know", async () => {
  const tools = { get_order: { ...TOOLS.get_order, run: null }, refund: { ...TOOLS.refund, run: null } };
  const rules = [WITHIN, RULES.large];
  const model = scripted([calls(LOOK_UP), ...refunding(300), ...refunding(300)]);
  const { url } = await serve({ name: "shop", model, tools, rules, store: sqlite(":memory:") });
  const specs = [spec("get_order"), spec("refund", { order: { type: "string" }, amount: { type: "number" } })];
  const decide = async (asking: Promise<unknown>) => {
    const card = await cardOf(url, (await inbox(url).next()).id);
    await inbox(url).settle({ deny: "No." });
    await asking;
    return card;
  };

  const handlers = { get_order: () => ({ total: 500 }) };
  const own = await decide(handLoop(CLIENTS.chat({ url, tools: specs }), "Refund 300.", handlers));
  expect(said(own)).toEqual(["Refund 300.", "call"]);
  expect(own.first.facts).toEqual([{ tool: "get_order", args: {}, result: { total: 500 }, at: expect.any(Number) }]);

  const made = { id: "theirs", type: "function", function: { name: "get_order", arguments: "{}" } };
  const messages = [
    { role: "user", content: "Refund me." },
    { role: "assistant", tool_calls: [made] },
    { role: "tool", tool_call_id: "theirs", content: '{"total": 400}' },
  ];
  const offered = [specs[1], spec("find_order")].map((each) => ({ type: "function", function: each }));
  const other = await decide(post(`${url}/v1/chat/completions`, { model: "shop", messages, tools: offered }));
  expect(other.first.facts).toEqual([{ tool: "get_order", args: {}, result: { total: 400 } }]);
  expect(other.warnings).toMatchObject([{ code: "tool_absent" }]);
});

test("an MCP client's card has its connection's earlier calls", async () => {
  const rule = { id: "paid", on: "refund", when: 'last("get_order").status == "paid"', approve: true } as const;
  const { url, open, paused } = await proxy([rule], {}, { store: sqlite(":memory:") });
  const connection = await open();
  await connection.call("get_order", { order: "A" });
  const calling = connection.call("refund", { order: "A" });
  const { id, decide } = await paused();
  const card = await cardOf(url, id);
  expect(said(card)).toEqual(["call"]);
  expect(card.first.facts).toMatchObject([{ tool: "get_order", result: { status: "paid" } }]);
  await decide({ deny: "No." });
  await calling;
});

test("an older log keeps its rule and message, and a faulty request is refused", async () => {
  const store = sqlite(":memory:");
  const pending = { ...log.approval(60, "large"), message: "Over 50." };
  await log.append(store, [log.start, log.propose, log.reply, ...log.pause(pending)]);
  const { url, get } = await host(bank([], { name: "support", store }).agent);
  const { first } = await cardOf(url, `run_gone,${log.RUN}`);
  expect(first).toMatchObject({ hasReadings: false, held: [{ rule: "large", saw: {} }], note: "Over 50." });

  const tooMany = Array.from({ length: 11 }, (_, i) => `run_${i}`).join();
  const paths = [
    "cards",
    `cards?runs=${tooMany}`,
    `runs/${log.RUN}/evidence`,
    `runs/${log.RUN}/evidence?call=call_1/x`,
  ];
  const answers = await Promise.all(paths.map((path) => get(`/api/${path}`)));
  expect(answers.map(({ status }) => status)).toEqual([400, 400, 400, 404]);
});

test("a run that cannot be read is reported, and the others are given", async () => {
  const store = sqlite(":memory:");
  const { agent: made } = bank([paying(60)], { store });
  const { id } = await made.run("Pay.");
  await log.append(
    store,
    log.HELD.map((event) => (event.type === "call.paused" ? { ...event, held: [], passed: [7] } : event)),
  );
  const { get, errors } = await host(made);
  const { body } = await get<CardList>(`/api/cards?runs=${log.RUN},${id}`);
  expect(body).toMatchObject({ failed: [log.RUN], cards: [{ run: { id } }] });
  expect(errors.splice(0)).toHaveLength(1);
});

test.each([
  ["Shall I?", "Yes, go ahead.", "Refund my lamp, please."],
  ["好吗？", "好的", "Refund my lamp, please."],
  ["Which order?", "1043", "Refund my lamp, please."],
  ["Anything else?", "Cancel my subscription", "Cancel my subscription"],
  ["That is done.", "Refund more", "Refund more"],
  ["Shall I?", "Yes, and refund the kettle from last week too", "Yes, and refund the kettle from last week too"],
])("after %s and %s, the request is %s", async (asked, answer, request) => {
  const { agent: made } = bank([asked, calls({ tool: "pay", args: { amount: 60 } })], {
    rules: [{ id: "all", on: "pay", approve: true }],
  });
  await made.run("Refund my lamp, please.", { thread: "t" });
  const { id } = await made.run(answer, { thread: "t" });
  expect((await cardOf((await host(made)).url, id)).request).toBe(request);
});
