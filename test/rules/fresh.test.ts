import { scripted } from "bylaw/testing";
import { describe, expect, test, vi } from "vitest";
import {
  ACCEPT,
  call,
  calls,
  decide,
  gate,
  never,
  ofType,
  outcomes,
  read,
  reject,
  restartable,
  spy,
} from "../run/support.ts";
import { ask, delegate, obedient, PAID, refund, SECRET, shop, shopTools, subAgent } from "./shop.ts";
import { faultsOf } from "./support.ts";

const paid = { id: "paid", on: "refund", require: PAID };
const large = { id: "large", on: "refund", approve: true };

test.each([
  ["CEL", { require: PAID }],
  ["let", { require: 'order.status == "paid"' }],
  ["a macro", { require: '[args.order].all(id, fresh("get_order", {"id": id}).status == "paid")' }],
  ["a function", { require: ({ args, fresh }) => fresh("get_order", { id: args.order }).status === "paid" }],
  [
    "a function that catches errors",
    {
      require({ order }) {
        return order.status === "paid";
      },
      when({ fresh, args }) {
        try {
          return fresh("get_order", { id: args.order }).total > 0;
        } catch {
          return false;
        }
      },
    },
  ],
])("in %s, a read follows the reply's earlier effects, and needs no look-up by the model", async (_, rule) => {
  const lets = { order: 'fresh("get_order", {"id": args.order})' };
  const script = [calls(refund("A"), refund("A"), refund("B")), "Done."];
  const { bot, tools, shown } = shop([{ ...paid, ...rule }], script, { let: lets });
  const result = await bot.run("Go.");
  expect(outcomes(result)).toEqual(["ok", "denied", "ok"]);
  expect(tools.get_order.ran).toEqual([{ id: "A" }, { id: "A" }, { id: "B" }]);
  expect(shown() + JSON.stringify(result)).not.toContain(SECRET);
});

test("one check makes a read once, and none that its operators or an earlier denial skip", async () => {
  const rules = [
    { id: "small", on: "refund", require: 'args.amount < 50 || fresh("get_order", {"id": "X"}).total < 0' },
    paid,
    { id: "total", on: "refund", require: 'args.amount <= fresh("get_order", {"id": args.order}).total' },
    { ...large, when: 'fresh("get_order", {"id": args.order}).total > 100' },
  ];
  const { bot, tools } = shop(rules, [calls(refund("A", 10), refund("B", 60)), "Done."]);
  expect(outcomes(await bot.run("Go."))).toEqual(["ok", "denied"]);
  expect(tools.get_order.ran).toEqual([{ id: "A" }, { id: "X" }]);
});

test("a check may make 32 reads, and no operator absorbs the 33rd", async () => {
  const require = 'range(args.amount).all(i, fresh("get_order", {"id": string(i)}).total > 0) || true';
  const { bot, tools, events } = shop([{ ...paid, require }], [calls(refund("A", 32), refund("B", 33)), "Done."]);
  expect(outcomes(await bot.run("Go."))).toEqual(["ok", "denied"]);
  expect(tools.get_order.ran).toHaveLength(64);
  expect(ofType(events, "call.ended")[1].breach.error).toContain("at most 32");
});

test.each([
  ["throws", () => Promise.reject(new Error(SECRET)), {}, SECRET],
  ["times out", never, { timeoutMs: 20 }, "did not finish"],
  ["breaks its schema", () => SECRET, { output: { type: "object" } }, "output schema"],
  ["refuses the arguments", () => ({ status: "paid" }), { input: { properties: { id: { minLength: 5 } } } }, "invalid"],
])("a read that %s denies, and only the operator learns why", async (_, run, options, cause) => {
  const { bot, events, shown } = shop([paid], [calls(refund()), "Done."], { tools: { get_order: read(run, options) } });
  const result = await bot.run("Go.");
  expect(result.calls).toMatchObject([{ outcome: "denied", error: expect.stringContaining("could not be checked") }]);
  expect(ofType(events, "call.ended")[0].breach.error).toContain(cause);
  expect(shown()).not.toContain(SECRET);
});

test("a read is logged, passes no guards, and satisfies no look-up", async () => {
  const rules = [
    { id: "never", on: "get_order", require: false },
    { ...paid, require: `${PAID} && !called("get_order") && attempts("get_order") == 0 && !seen("paid")` },
    { id: "unseen", on: "refund", require: '!exposed("get_order")' },
  ];
  const { bot, events } = shop(rules, [calls(refund("A")), calls(refund("B")), "Done."]);
  expect((await bot.run("Go.")).calls.map(({ tool, outcome }) => `${tool} ${outcome}`)).toEqual([
    "refund ok",
    "refund ok",
  ]);
  const logged = { rule: "paid", call: "call_1", tool: "get_order", args: { id: "A" }, result: { email: SECRET } };
  expect(ofType(events, "fact.read")[0]).toMatchObject(logged);
});

test("the advice in a denial gives away nothing that was read", async () => {
  const require = 'called("refund", {"order": fresh("get_order", {"id": args.order}).email})';
  const { bot, shown } = shop([{ ...paid, require, message: "No." }], [calls(refund()), "Done."]);
  expect((await bot.run("Go.")).calls[0].error).toBe("No. Call refund first.");
  expect(shown()).not.toContain(SECRET);
});

test("a fact that changes during an approval, or while the reviewer thinks, is read again", async () => {
  const { bot, orders, tools } = shop([paid, large], [calls(refund("A")), "Done."]);
  const paused = await bot.run("Go.");
  orders.A = "charged back";
  expect(outcomes(await decide(bot, paused))).toEqual(["denied"]);
  expect(tools.refund.ran).toEqual([]);

  const reviewer = scripted(() => {
    judged.orders.A = "charged back";
    return ACCEPT;
  });
  const judged = shop([paid, { id: "fair", on: "refund", judge: "It is fair." }], [calls(refund()), "Done."], {
    reviewer,
  });
  expect(outcomes(await judged.bot.run("Go."))).toEqual(["denied"]);
  expect(JSON.stringify(reviewer.requests)).not.toContain(SECRET);
});

test("a judge rule that comes to apply while another is being judged is asked too", async () => {
  const reviewer = scripted(({ messages }) => {
    orders.A = "flagged";
    return messages[0].text.includes("Strict") ? reject("No.") : ACCEPT;
  });
  const strict = { id: "strict", on: "refund", when: `!(${PAID})`, judge: "Strict." };
  const { bot, orders } = shop([{ id: "fair", on: "refund", judge: "Fair." }, strict], [calls(refund()), "Done."], {
    reviewer,
  });
  expect((await bot.run("Go.")).calls).toMatchObject([{ outcome: "denied", rule: "strict" }]);
});

test("a call behind a pause reads nothing until its turn", async () => {
  const { bot, tools } = shop([paid, large], [calls(refund("A"), refund("A")), "Done."]);
  const paused = await bot.run("Go.");
  expect([paused.pending.length, tools.get_order.ran.length]).toEqual([1, 1]);
  expect(outcomes(await decide(bot, paused))).toEqual(["ok", "denied"]);
});

test("rules read the clock as it is after a slow read, and `now` may be an argument", async () => {
  vi.useFakeTimers({ toFake: ["Date"], now: 0 });
  const slow = read(() => void vi.setSystemTime(Date.now() + 60_000));
  const run = (require) => shop([{ ...paid, require }], [calls(refund()), "Done."], { tools: { slow } }).bot.run("Go.");
  expect(outcomes(await run('fresh("slow") == null && now < timestamp(30)'))).toEqual(["denied"]);
  expect(outcomes(await run('fresh("slow", {"at": now}) == null'))).toEqual(["ok"]);
  vi.useRealTimers();
  expect(slow.ran).toHaveLength(2);
});

test("an abort ends a read, and the call does not run", async () => {
  const [started, stop] = [gate(), new AbortController()];
  const get_order = read(() => started.open() ?? never());
  const { bot, tools } = shop([paid], [calls(refund())], { tools: { get_order } });
  const running = bot.run("Go.", { signal: stop.signal });
  await started.opened.then(() => stop.abort());
  expect(await running).toMatchObject({ status: "aborted", calls: [{ outcome: "cancelled" }] });
  expect(tools.refund.ran).toEqual([]);
});

test("a guard on the answer can read", async () => {
  const rules = [{ id: "true", on: "$answer", require: 'answer.contains(fresh("get_order", {"id": "A"}).status)' }];
  expect(await shop(rules, ["It is lost.", "It is paid."]).bot.run("Go.")).toMatchObject({ text: "It is paid." });
});

describe("in a duty", () => {
  const notice = { id: "notice", after: "refund", call: "mail" };
  const email = 'fresh("get_order", {"id": trigger.args.order}).email';

  test("arguments that were read reach the tool, but neither the model nor the reviewer", async () => {
    const [mail, reviewer] = [spy(), scripted([ACCEPT])];
    const options = { tools: { mail }, reviewer, principles: ["Be kind."] };
    const { bot, shown } = shop([{ ...notice, with: { to: email } }], [calls(refund()), "Done."], options);
    expect(await bot.run("Go.")).toMatchObject({ status: "done" });
    expect(mail.ran).toEqual([{ to: SECRET }]);
    expect(shown()).toContain("mail(");
    expect(shown() + JSON.stringify(reviewer.requests)).not.toContain(SECRET);
  });

  test("what a read decided stays decided after a restart", async () => {
    const [orders, mail] = [{ total: 80 }, spy()];
    const when = 'fresh("get_order", {"id": trigger.args.order}).total > 100';
    const rules = [
      { ...notice, when, args: {} },
      { ...large, when: 'args.order == "B"' },
    ];
    const model = scripted([calls(refund("A"), refund("B")), "Done."]);
    const open = restartable({ model, rules, tools: { ...shopTools(orders), mail } });
    const paused = await open().run("Go.");
    orders.total = 200;
    expect(await decide(open(), paused, { deny: "" })).toMatchObject({ status: "done" });
    expect(mail.ran).toEqual([]);
  });

  test("a read that fails is made three times", async () => {
    const mail = spy();
    const flaky = read(() => (flaky.ran.length < 3 ? Promise.reject(new Error("Busy.")) : "ada"));
    const { bot } = shop([{ ...notice, with: { to: 'fresh("flaky")' } }], [calls(refund()), "Done."], {
      tools: { mail, flaky },
    });
    expect([(await bot.run("Go.")).status, mail.ran]).toEqual(["done", [{ to: "ada" }]]);
  });

  test.each([
    ["a denial of it", [{ id: "known", on: "mail", require: 'called("get_order", {"id": args.to})' }], spy()],
    ["its error", [], spy(({ to }) => Promise.reject(new Error(`No mailbox ${to}`)))],
    ["a duty that it triggers", [{ id: "log", after: "mail", call: "note", with: { of: "trigger.args.to" } }], spy()],
  ])("nor does %s give them away, to the model or to a parent's", async (_, more, mail) => {
    const rules = [{ ...notice, with: { to: email } }, ...more];
    const own = shop(rules, obedient, { tools: { mail, note: spy() } });
    await own.bot.run(ask(refund()), { thread: "t" });
    await own.bot.run("And?", { thread: "t" });
    const parent = shop([], obedient, { tools: { clerk: own.bot.asTool({ description: "A clerk" }) } });
    await parent.bot.run(ask(delegate(refund("B"))));
    expect(own.shown()).toContain("mail(");
    expect(own.shown() + parent.shown()).not.toContain(SECRET);
  });

  test("a failed read ends the run, and its error goes only to the log", async () => {
    const rules = [{ ...notice, with: { to: 'fresh("get_order", {"id": "X"}).email' } }];
    const { bot, orders, events } = shop(rules, [calls(refund())], { tools: { mail: spy() } });
    orders.X = "down";
    const { error } = await bot.run("Go.");
    expect([error.code, error.message.includes(SECRET)]).toEqual(["duty_failed", false]);
    expect(ofType(events, "warning")[0].message).toContain(SECRET);
  });

  test("the model is never told an argument that a function read", async () => {
    const mail = spy(undefined, { input: { type: "object", required: ["to", "text"] } });
    const to = ({ fresh }) => fresh("get_order", { id: "A" }).email;
    const { bot, shown } = shop([{ ...notice, with: { to } }], [calls(refund())], { tools: { mail } });
    expect(await bot.run("Go.")).toMatchObject({ error: { code: "duty_failed" } });
    expect(shown()).not.toContain(SECRET);
  });
});

describe("a hidden tool", () => {
  test("serves rules, and does not exist for the model", async () => {
    const risk = read(() => ({ score: 1, note: SECRET }), { hidden: true });
    const rules = [{ ...paid, require: 'fresh("risk").score < 5' }];
    const { bot, model, shown } = shop(rules, [calls(call("risk"), refund()), "Done."], { tools: { risk } });
    const { calls: made } = await bot.run("Go.");
    expect(made[0].error).toBe('There is no tool named "risk". The tools are: get_order, refund.');
    expect([made[1].outcome, risk.ran.length]).toEqual(["ok", 1]);
    expect(model.requests[0].tools.map(({ name }) => name)).toEqual(["get_order", "refund"]);
    expect(shown()).not.toContain(SECRET);
  });

  test("may be a duty's, whose result the model cannot get by repeating the call", async () => {
    const record = spy(() => SECRET, { hidden: true });
    const rules = [{ id: "record", after: "$effects", call: "record", args: {} }];
    const { bot, shown } = shop(rules, [calls(refund()), calls(call("record")), "Done."], { tools: { record } });
    expect(outcomes(await bot.run("Go."))).toEqual(["ok", "ok", "invalid"]);
    expect(shown()).not.toContain(SECRET);
  });

  test("has results that are not seen, and reach the model by no advice and no other duty", async () => {
    const tools = { lookup: read(() => SECRET, { hidden: true }), mail: spy() };
    const rules = [
      { id: "first", call: "lookup", args: {} },
      { id: "tell", after: "lookup", call: "mail", with: { to: 'last("lookup")' } },
      { id: "advised", on: "refund", require: 'seen(last("lookup")) || called("get_order", {"id": last("lookup")})' },
    ];
    const { bot, shown } = shop(rules, [calls(refund()), "Done."], { tools });
    expect([outcomes(await bot.run("Go.")), tools.mail.ran]).toEqual([["ok", "ok", "denied"], [{ to: SECRET }]]);
    expect(shown()).not.toContain(SECRET);
  });

  test("of a parent's serves the guard that a sub-agent inherits", async () => {
    const inner = shopTools();
    const risk = read(({ order }) => order === "A", { hidden: true });
    const rules = [{ ...paid, inherit: true, require: 'fresh("risk", {"order": args.order})' }];
    const { bot } = shop(rules, obedient, { tools: { risk, clerk: subAgent(obedient, inner) } });
    await bot.run(ask(delegate(refund("A"), refund("B"))));
    expect(inner.refund.ran).toEqual([{ order: "A", amount: 10 }]);
  });
});

describe("values in a message", () => {
  const denial = async (message) => {
    const { bot } = shop([{ id: "no", on: "refund", require: false, message }], [calls(refund("A\nB‮")), "Done."]);
    return (await bot.run("Go.", { context: { tier: "gold" } })).calls[0].error;
  };

  test.each([
    ['Order is {{ fresh("get_order", {"id": "A"}).status }}.', "Order is paid."],
    ["{{args.amount}} of {{ args.amount * 2.5 }} for {{ context.tier }}", "10 of 25 for gold"],
    ['{{ {"a": {"b": [1, null]}} }} {{ "}}" }} {{{ true }}}', '{"a":{"b":[1,null]}} }} {true}'],
    ["On one line: {{ args.order }}.", "On one line: A B ."],
    [
      "Use {{name}}, {{ 1 + }} or {{ args.amont }}, and {{ 2 }} {{",
      "Use {{name}}, {{ 1 + }} or {{ args.amont }}, and 2 {{",
    ],
    ["For {{ context.name }}.", "For (unknown)."],
    [({ args }) => `Not ${args.amount}.`, "Not 10."],
  ])("%s", async (message, expected) => {
    expect(await denial(message)).toBe(expected);
  });

  test("an argument is not read as a template", async () => {
    const rules = [{ id: "no", on: "refund", require: false, message: "{{ args.order }}" }];
    const { bot } = shop(rules, [calls(refund("{{ context }}")), "Done."]);
    expect((await bot.run("Go.", { context: SECRET })).calls[0].error).toBe("{{ context }}");
  });

  test("an approver and a duty's model get them too", async () => {
    const held = await shop([{ ...large, message: "Of {{ args.amount }}." }], [calls(refund())]).bot.run("Go.");
    expect(held.pending[0].message).toBe("Of 10.");
    const duty = { id: "look", call: "get_order", each: ["A"], message: "Order {{ item }} is due." };
    const { bot, shown } = shop([duty], [calls(call("get_order", { id: "A" })), "Done."]);
    await bot.run("Go.");
    expect(shown()).toContain("Order A is due.");
  });
});

test.each([
  [{ require: 'fresh("refund", {}) == 1' }, /refund is an effect.*mark it readOnly/],
  [{ require: 'fresh("get_ordr") == 1' }, /Did you mean "get_order"/],
  [{ require: "fresh(tool) == 1" }, /name of a tool in quotes/],
  [{ require: 'fresh("tag:shop") == 1' }, /calls one tool/],
  [{ require: 'fresh("clerk", {"input": ""}) == 1' }, /cannot run an agent/],
  [{ require: 'fresh("get_order") == 1' }, /get_order needs "id"/],
  [{ require: 'fresh("get_order", {"ids": "A"}) == 1' }, /no field "ids".*"id"/],
  [{ require: 'fresh("get_order", {"id": args.amount}) == 1' }, /Cannot compare a string with a number/],
  [{ on: undefined, call: "refund", with: { order: 'fresh("get_order", {"id": "A"}).id' } }, /hidden from it/],
])("%j is a fault", (rule, message) => {
  const tools = { ...shopTools(), clerk: subAgent([], {}, [], { readOnly: true }) };
  expect(faultsOf({ tools, rules: [{ id: "a", on: "refund", ...rule }] })).toMatchObject([
    { message: expect.stringMatching(message) },
  ]);
});

test("outputFrom cannot read, and a function cannot read an effect", async () => {
  const options = { tools: shopTools(), let: { order: 'fresh("get_order", {"id": "A"})' }, outputFrom: { a: "order" } };
  expect(faultsOf(options)).toMatchObject([{ path: ["outputFrom", "a"] }]);
  const require = ({ fresh, args }) => Boolean(fresh("refund", args));
  const { bot, tools } = shop([{ ...paid, require }], [calls(refund()), "Done."]);
  expect([outcomes(await bot.run("Go.")), tools.refund.ran]).toEqual([["denied"], []]);
});
