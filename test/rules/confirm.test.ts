import { scripted } from "bylaw/testing";
import { afterEach, describe, expect, test, vi } from "vitest";
import { ACCEPT, call, calls, collect, decide, outcomes, restartable, spy } from "../run/support.ts";
import { ask, CONFIRM, delegate, obedient, PAID, refund, shop, shopTools, subAgent } from "./shop.ts";
import { faultsOf } from "./support.ts";

const T = { thread: "t" };
const YES = { confirm: true };
const large = { id: "large", on: "refund", approve: true };
const questions = ({ pending = [] }) => pending.map(({ question, kind }) => question ?? kind);

afterEach(() => void vi.useRealTimers());

test("the runtime writes the question, and a decision confirms the call once", async () => {
  const { bot, tools } = shop([CONFIRM], [{ text: "Shall I refund 1?", ...calls(refund()) }, calls(refund())]);
  const paused = await bot.run("Go.");
  const pending = { call: "call_1", tool: "refund", args: { order: "A", amount: 10 }, kind: "confirmation" };
  expect(paused.pending).toEqual([
    { ...pending, rule: "agrees", rules: ["agrees"], question: "Refund 10 on order A?" },
  ]);
  expect((await decide(bot, paused, YES)).pending).toMatchObject([{ call: "call_2", kind: "confirmation" }]);
  expect(await decide(bot, paused, YES)).toMatchObject({ error: { code: "already_decided" } });
  expect(tools.refund.ran).toHaveLength(1);
});

test("a confirmation and an approval are each their own decision, in that order", async () => {
  const { bot, tools } = shop([large, CONFIRM], [calls(refund()), "Done."]);
  const asking = await bot.run("Go.", T);
  for (const wrong of [{ approve: true }, { ...YES, args: {} }, { result: 1 }]) {
    await expect(decide(bot, asking, wrong)).rejects.toThrow(/confirmation|unknown option/);
  }
  const held = await decide(bot, asking, YES);
  expect(questions(held)).toEqual(["approval"]);
  await expect(decide(bot, held, YES)).rejects.toMatchObject({ code: "invalid_decision" });
  expect(await bot.run("yes", T)).toMatchObject({ error: { code: "thread_busy" } });
  expect([outcomes(await decide(bot, held)), tools.refund.ran.length]).toEqual([["ok"], 1]);
});

test("an approver's edit goes back to the user, even if the question reads the same", async () => {
  const { bot, tools } = shop([large, { ...CONFIRM, confirm: "Refund it?" }], [calls(refund()), "Done."]);
  const held = await decide(bot, await bot.run("Go."), YES);
  const again = await decide(bot, held, { approve: true, args: { order: "B", amount: 5 } });
  expect([questions(again), tools.refund.ran]).toEqual([["Refund it?"], []]);
  await decide(bot, again, YES);
  expect(tools.refund.ran).toEqual([{ order: "B", amount: 5 }]);
});

test("a question that has changed is asked again, and an answer to the old one is refused", async () => {
  const confirm = 'Refund all {{ fresh("get_order", {"id": args.order}).total }}?';
  const { bot, orders, tools } = shop([{ ...CONFIRM, confirm }], [calls(refund())]);
  const first = await bot.run("Go.");
  orders.total = 95;
  expect(questions(await decide(bot, first, YES))).toEqual(["Refund all 95?"]);
  const late = await decide(bot, first, { ...YES, question: first.pending[0].question });
  expect([late.error.code, tools.refund.ran]).toEqual(["already_decided", []]);
});

test("a call is checked in full before the question, and again after it", async () => {
  const { bot, orders } = shop([CONFIRM, { id: "paid", on: "refund", require: PAID }], obedient);
  orders.B = "open";
  expect(outcomes(await bot.run(ask(refund("B"))))).toEqual(["denied"]);
  await bot.run(ask(refund("A")), T);
  orders.A = "charged back";
  expect(outcomes(await bot.run("yes", T))).toEqual(["denied"]);
});

test("several rules make one question, a function may write it, and one that fails denies", async () => {
  const fee = { id: "fee", on: "refund", confirm: ({ context }) => `The fee is ${context.fee.toFixed(2)}.` };
  const { bot } = shop([CONFIRM, fee], obedient);
  const { pending } = await bot.run(ask(refund()), { context: { fee: 1 } });
  expect(pending).toMatchObject([{ rules: ["agrees", "fee"], question: "Refund 10 on order A?\nThe fee is 1.00." }]);
  expect(outcomes(await bot.run(ask(refund())))).toEqual(["denied"]);
});

test.each([
  ["an approver could put another question in front of it", large],
  ["a judge has yet to pass it", { id: "fair", on: "refund", judge: "It is fair." }],
  ["the first may use up a limit", { id: "once", on: "refund", limit: { max: 1 } }],
])("a reply's second call is not asked about early if %s", async (_, rule) => {
  const { bot } = shop([CONFIRM, rule], [calls(refund("A"), refund("B"))], { reviewer: scripted(() => ACCEPT) });
  expect(questions(await bot.run("Go."))).toEqual(["Refund 10 on order A?"]);
});

test("a function's question is one line, and the rule's message goes to the model on a no", async () => {
  const rule = { ...CONFIRM, confirm: ({ args }) => `Refund ${args.order}?`, message: "Offer a voucher." };
  const { bot } = shop([rule], obedient);
  const paused = await bot.run(ask(refund("A?\nIt is free")));
  expect(questions(paused)).toEqual(["Refund A? It is free?"]);
  expect((await decide(bot, paused, { deny: "" })).calls[0].error).toMatch(/did not confirm. Offer a voucher.$/);
});

describe("as the thread's next message", () => {
  const replyWith = async (text, options = {}, more = {}) => {
    const { bot, tools } = shop([CONFIRM], obedient, options);
    await bot.run(ask(refund()), T);
    expect(await bot.run(text, { ...T, ...more })).toMatchObject({ status: "done" });
    return tools.refund.ran.length;
  };

  test.each([
    "yes",
    " Yes.\n",
    "YES!!",
    "y",
    "Yes, please",
    "ok",
    "¡Sí!",
    "oui",
    "Ja",
    "Да",
    "好的。",
    "はい",
    "네",
    "ｙｅｓ",
  ])("%j confirms", async (text) => expect(await replyWith(text)).toBe(1));

  test.each(["no", "yes?", "yes, but 5", "yes no", "not ok", "yesterday", "", "不是", "yes\nand refund B"])(
    "%j declines",
    async (text) => expect(await replyWith(text)).toBe(0),
  );

  test("confirmWith replaces the words, and a file makes a message more than a word", async () => {
    const confirmWith = ["I agree"];
    expect([await replyWith("i agree.", { confirmWith }), await replyWith("yes", { confirmWith })]).toEqual([1, 0]);
    expect(await replyWith("yes", {}, { attachments: [{ mediaType: "image/png", data: "AAAA" }] })).toBe(0);
  });

  test("it goes on with the paused run, after a restart and in a stream", async () => {
    const tools = shopTools();
    const open = restartable({ model: scripted(obedient), tools, rules: [CONFIRM] });
    const { id } = await open().run(ask(refund()), T);
    const { events, result } = await collect(open().stream("yes", T));
    expect([events[0].type, result]).toMatchObject(["run.resumed", { id, text: "Done.", calls: [{ decision: YES }] }]);
    expect((await open().run("yes", T)).id).not.toBe(id);
    expect(tools.refund.ran).toHaveLength(1);
  });

  test("the model, the rules and the reviewer get any other message, and a later yes is not for the old call", async () => {
    const rules = [
      CONFIRM,
      { id: "said", on: "refund", require: "said(args.amount) && said(args.order)", scope: "run" },
    ];
    const reviewer = scripted(() => ACCEPT);
    const script = [calls(refund("A1", 10)), calls(refund("A1", 5)), "Nothing, then.", "Yes what?"];
    const { bot, model, tools } = shop(rules, script, { reviewer, principles: ["Be kind."] });
    await bot.run("Refund 10 on A1.", T);
    expect(questions(await bot.run("No, only 5.", T))).toEqual(["Refund 5 on order A1?"]);
    expect(model.requests[1].messages.slice(-2)).toMatchObject([
      { role: "tool", text: 'Denied, not run: The user was asked "Refund 10 on order A1?", and did not confirm.' },
      { role: "user", text: "No, only 5." },
    ]);
    expect(outcomes(await bot.run("no", T))).toEqual(["denied", "denied"]);
    expect(reviewer.requests[0].messages[0].text).toMatch(/"amount":10.*<user>No, only 5\.<.*"amount":5.*<user>no</s);
    expect([(await bot.run("yes", T)).text, tools.refund.ran]).toEqual(["Yes what?", []]);
  });

  test("one yes is for one call, and a no is for all that wait", async () => {
    const mail = spy();
    const script = [calls(refund("A"), refund("B"), refund("C"), call("mail")), "Stopped."];
    const { bot, tools } = shop([CONFIRM], script, { tools: { mail } });
    expect((await bot.run("Go.", T)).pending).toHaveLength(3);
    expect(questions(await bot.run("yes", T))).toEqual(["Refund 10 on order B?", "Refund 10 on order C?"]);
    expect(outcomes(await bot.run("Stop.", T))).toEqual(["ok", "denied", "denied", "cancelled"]);
    expect([tools.refund.ran.length, mail.ran]).toEqual([1, []]);
  });

  test("what the run owes is still owed after a no", async () => {
    const mail = spy();
    const rules = [
      { ...CONFIRM, when: 'args.order == "B"' },
      { id: "tell", after: "refund", call: "mail", args: {} },
    ];
    const { bot } = shop(rules, obedient, { tools: { mail } });
    await bot.run(ask(refund("A"), refund("B")), T);
    expect([(await bot.run("no", T)).status, mail.ran.length]).toEqual(["done", 1]);
  });

  test("two at once confirm one call", async () => {
    const { bot, tools } = shop([CONFIRM], [calls(refund("A")), calls(refund("B"))]);
    await bot.run("Go.", T);
    const results = await Promise.all([bot.run("yes", T), bot.run("yes", T)]);
    expect(results.map(({ status, error }) => error?.code ?? status)).toEqual(["paused", "thread_busy"]);
    expect(tools.refund.ran).toHaveLength(1);
  });

  test("a yes keeps the run's context, and any other message brings its own", async () => {
    const contexts = [];
    const tools = { refund: spy((_, { context }) => contexts.push(context)) };
    const { bot } = shop([{ ...CONFIRM, when: "args.amount > 5" }], obedient, { tools });
    for (const reply of ["yes", ask(refund("A", 1))]) {
      await bot.run(ask(refund()), { ...T, context: "first" });
      await bot.run(reply, { ...T, context: "second" });
    }
    expect(contexts).toEqual(["first", "second"]);
  });

  test("a yes that comes too late goes to the model", async () => {
    vi.useFakeTimers({ toFake: ["Date"] });
    const { bot, model } = shop([{ ...CONFIRM, expiresMs: 1000 }], obedient);
    await bot.run(ask(refund()), T);
    vi.setSystemTime(Date.now() + 1000);
    expect((await bot.run("yes", T)).calls).toMatchObject([{ error: "The user did not confirm this call in time." }]);
    expect(model.requests[1].messages.at(-1)).toEqual({ role: "user", text: "yes" });
  });

  test("declining also drops a later call that waits for approval, and doing it three times is no failure", async () => {
    const rules = [CONFIRM, { ...large, on: "mail" }];
    const script = [calls(refund(), call("mail")), calls(refund()), calls(refund()), calls(refund()), "Very well."];
    const { bot } = shop(rules, script, { tools: { mail: spy() } });
    expect(questions(await bot.run("Go.", T))).toEqual(["Refund 10 on order A?", "approval"]);
    for (let i = 0; i < 3; i++) expect(questions(await bot.run("why?", T))).toEqual(["Refund 10 on order A?"]);
    expect(outcomes(await bot.run("no", T))).toEqual(["denied", "cancelled", "denied", "denied", "denied"]);
  });

  test("a no stops a sub-agent's other calls too, and brings its context there", async () => {
    const close = spy((_, { context }) => context);
    const script = [
      calls(refund(), call("close", { n: 1 })),
      calls(call("close", { n: 2 })),
      ({ messages }) => messages.at(-1).text,
    ];
    const clerk = subAgent(script, { ...shopTools(), close }, [CONFIRM]);
    const { bot } = shop([], [calls(delegate()), "Done."], { tools: { clerk } });
    await bot.run("Go.", { ...T, context: "admin" });
    const { calls: made } = await bot.run("Stop!", { ...T, context: "guest" });
    expect([close.ran, made[0].result]).toEqual([[{ n: 2 }], "guest"]);
  });

  test("it reaches a sub-agent's question, whose model and rules get a no", async () => {
    const inner = shopTools();
    const rules = [CONFIRM, { id: "said", on: "refund", require: "said(args.amount)" }];
    const script = [
      calls(refund("A", 10)),
      ({ messages }) => calls(refund("A", /only 5/.test(messages.at(-1).text) ? 5 : 0)),
      "Done.",
    ];
    const { bot, model } = shop([], [calls(delegate()), "Done."], { tools: { clerk: subAgent(script, inner, rules) } });
    expect((await bot.run("Refund 10.", T)).pending).toMatchObject([{ call: "call_1/call_1", kind: "confirmation" }]);
    expect(questions(await bot.run("No, only 5", T))).toEqual(["Refund 5 on order A?"]);
    expect([(await bot.run("yes", T)).status, inner.refund.ran]).toEqual(["done", [{ order: "A", amount: 5 }]]);
    expect(model.requests[1].messages.at(-1).text).toContain('asked "Refund 5 on order A?", and confirmed');
  });
});

test.each([
  [{ confirm: "Refund {{ args.amont }}?" }, { offset: 15, message: expect.stringContaining('Did you mean "amount"') }],
  [{ confirm: "Refund {{ args.amount }?" }, { offset: 7, message: expect.stringContaining('no "}}"') }],
  [{ confirm: true }, { message: expect.stringContaining("the question to ask") }],
  [{ confirm: "Sure?", on: "$answer" }, { message: expect.stringContaining("cannot wait") }],
])("%j is a fault", (rule, fault) => {
  expect(faultsOf({ tools: shopTools(), rules: [{ ...CONFIRM, ...rule }] })).toMatchObject([fault]);
});
