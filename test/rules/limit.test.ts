import { agent, UnknownOutcome } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import { afterEach, describe, expect, test, vi } from "vitest";
import { memory } from "../../src/stores/memory.ts";
import { ACCEPT, call, calls, decide, gate, ofType, outcomes, read, spy } from "../run/support.ts";
import { ask, CONFIRM, delegate, obedient, refund, SECRET, shop, shopTools, subAgent } from "./shop.ts";
import { faultsOf } from "./support.ts";

const cap = (limit, more = {}) => ({ id: "cap", on: "refund", limit, ...more });
const DAILY = cap({ sum: "args.amount", per: "context.customer", within: "24h", max: 100 });
const ONCE = cap({ per: "args.order", max: 1 });
const ADA = { context: { customer: "ada" } };
const amounts = (...list) => ask(...list.map((amount) => refund("A", amount)));

afterEach(() => void vi.useRealTimers());

describe.each([
  ["memory", () => undefined],
  ["SQLite", () => sqlite(":memory:")],
])("in %s", (_, open) => {
  const limited = (rules, options = {}) => {
    const made = shop(rules, obedient, { store: open(), ...options });
    return { ...made, run: async (input, given = ADA) => outcomes(await made.bot.run(input, given)).join(" ") };
  };

  test("a cap holds across conversations, for each customer, in a sliding window", async () => {
    vi.useFakeTimers({ toFake: ["Date"] });
    const later = (hours) => vi.setSystemTime(Date.now() + hours * 3_600_000);
    const { run } = limited([DAILY]);
    expect(await run(amounts(60))).toBe("ok");
    later(12);
    expect(await run(amounts(60, 40, 0.01))).toBe("denied ok denied");
    expect(await run(amounts(100), { context: { customer: "bo" } })).toBe("ok");
    later(12);
    expect(await run(amounts(61, 60))).toBe("denied ok");
  });

  test("runs at once cannot share the last of it", async () => {
    const { run, tools } = limited([DAILY]);
    const ended = await Promise.all(Array.from({ length: 30 }, () => run(amounts(30))));
    expect([tools.refund.ran.length, ended.filter((each) => each === "denied").length]).toEqual([3, 27]);
  });

  test("amounts add up as they are written", async () => {
    expect(await limited([cap({ sum: "args.amount", max: 0.3 })]).run(amounts(0.1, 0.2, 0.01))).toBe("ok ok denied");
  });

  test("a call that is denied, or goes over another limit, takes nothing", async () => {
    const rules = [DAILY, { ...ONCE, id: "once" }, { id: "odd", on: "refund", require: "args.amount != 13" }];
    const input = ask(refund("A", 13), refund("A", 200), refund("A", 50), refund("A", 50), refund("B", 50));
    expect(await limited(rules).run(input)).toBe("denied denied ok denied ok");
  });

  test("a call counts whatever comes of it, unless a person records that it failed", async () => {
    const fail = ({ amount }) =>
      Promise.reject(amount === 1 ? new Error("Failed.") : new UnknownOutcome("No receipt."));
    const { bot, run } = limited([ONCE], { tools: { refund: spy(fail) } });
    expect(await run(amounts(1, 2))).toBe("error denied");
    const [failed, worked] = [await bot.run(ask(refund("B"))), await bot.run(ask(refund("C")))];
    expect(await run(ask(refund("B"), refund("C")))).toBe("denied denied");
    await decide(bot, failed, { error: "It never arrived." });
    await decide(bot, worked, { result: null });
    expect(await run(ask(refund("C"), refund("B")))).toBe("denied unknown");
  });

  test("a retry counts once, whether a person's or a duty's", async () => {
    let tries = 0;
    const flaky = (error) => () => (++tries % 3 === 0 ? "ok" : Promise.reject(error));
    const { bot, run } = limited([cap({ max: 2 })], { tools: { refund: spy(flaky(new UnknownOutcome("Lost."))) } });
    const retried = await decide(bot, await decide(bot, await bot.run(amounts(1)), { retry: true }), { retry: true });
    expect([outcomes(retried), await run(amounts(1))]).toEqual([["ok"], "unknown"]);

    tries = 0;
    const tools = { refund: spy(flaky(new Error("Busy.")), { idempotent: true }) };
    const owing = limited([cap({ max: 1 }), { id: "owed", call: "refund", args: {} }], { tools });
    expect([await owing.run("Go."), await owing.run("Go.")]).toEqual(["error error ok", "denied"]);
  });

  test("nobody is asked in vain, a pause reserves nothing, and the limit is checked again after it", async () => {
    const reviewer = scripted(() => ACCEPT);
    const rules = [{ id: "large", on: "refund", approve: true }, { id: "fair", on: "refund", judge: "Fair." }, DAILY];
    const { bot, run } = limited(rules, { reviewer });
    expect([await run(amounts(101)), reviewer.requests.length]).toEqual(["denied", 0]);
    const [first, second] = [await bot.run(amounts(60), ADA), await bot.run(amounts(60), ADA)];
    expect(outcomes(await decide(bot, second))).toEqual(["ok"]);
    expect(outcomes(await decide(bot, first))).toEqual(["denied"]);
  });

  test("an approver's edit is what counts", async () => {
    const { bot, run } = limited([DAILY, { id: "large", on: "refund", when: "args.amount > 50", approve: true }]);
    await decide(bot, await bot.run(amounts(90), ADA), { approve: true, args: { order: "A", amount: 60 } });
    expect(await run(amounts(41, 40))).toBe("denied ok");
  });

  test("reads are limited in their order, and one in a reply that fails takes nothing", async () => {
    const search = read(() => "found");
    const searches = [1, 2, 3].map((n) => call("search", { n }));
    const model = {
      id: "own:model",
      async generate(request, on) {
        on({ type: "call", call: { type: "call", name: "search", arguments: "{}" } });
        await new Promise((resolve) => setTimeout(resolve, 10));
        on({ type: "restart", reason: "Lost." });
        return scripted(obedient).generate(request, () => {});
      },
    };
    const { run } = limited([cap({ within: "1m", max: 2 }, { on: "search" })], { model, tools: { search } });
    expect([await run(ask(...searches)), search.ran]).toEqual(["ok ok denied", [{ n: 1 }, { n: 2 }]]);
  });

  test("mode: warn counts every call, and stops none", async () => {
    const { run, events } = limited([{ ...DAILY, mode: "warn" }]);
    expect(await run(amounts(60, 60, 1))).toBe("ok ok ok");
    expect(ofType(events, "warning").map(({ breach }) => breach.saw["already used"])).toEqual([60, 120]);
  });

  test("an inherited limit is one count for the agent and its sub-agents", async () => {
    const inner = shopTools();
    const { run } = limited([{ ...DAILY, inherit: true }], { tools: { clerk: subAgent(obedient, inner) } });
    const input = ask(refund("A", 50), delegate(refund("B", 60), refund("C", 30)), refund("D", 21), refund("E", 20));
    expect([await run(input), inner.refund.ran]).toEqual(["ok ok denied ok", [{ order: "C", amount: 30 }]]);
  });
});

test("a count is by the agent's name and the rule's id, and outlives prune and an edit of the window", async () => {
  const store = sqlite(":memory:");
  const run = async (name, rule) => outcomes(await shop([rule], obedient, { name, store }).bot.run(amounts(1)))[0];
  expect(await run("a", cap({ max: 1 }))).toBe("ok");
  expect(await store.prune(Date.now() + 1000)).toBe(1);
  expect(await run("a", cap({ max: 1, within: "1d" }))).toBe("denied");
  expect([await run("b", cap({ max: 1 })), await run("a", cap({ max: 1 }, { id: "other" }))]).toEqual(["ok", "ok"]);
});

test("sum, per and max may be functions, lists and reads, and `when` exempts a call", async () => {
  const limit = {
    sum: ({ args }) => args.amount,
    per: ["args.order", ({ context }) => context.customer],
    max: 'fresh("get_order", {"id": args.order}).total',
  };
  const { bot } = shop([cap(limit, { when: "args.amount != 500" })], obedient);
  const input = ask(refund("A", 50), refund("A", 500), refund("A", 31), refund("B", 80), refund("A", 30));
  expect(outcomes(await bot.run(input, ADA))).toEqual(["ok", "ok", "denied", "ok", "ok"]);
});

test.each([
  ["negative", { amount: -1 }, "must not be negative"],
  ["text", { amount: "5" }, '"sum" must be a number'],
  ["missing", {}, 'no field "amount"'],
])("a sum that is %s denies", async (_, args, cause) => {
  const { bot, events } = shop([DAILY], obedient, { tools: { refund: spy() } });
  expect(outcomes(await bot.run(ask(call("refund", args)), ADA))).toEqual(["denied"]);
  expect(ofType(events, "call.ended")[0].breach.error).toContain(cause);
});

test("a missing `per` denies, and a number and its text are one key", async () => {
  const { calls: made } = await shop([{ ...DAILY, message: "Used up." }], obedient).bot.run(amounts(1));
  expect(made).toMatchObject([{ outcome: "denied", error: expect.stringMatching(/^The rule "cap" .* missing/) }]);
  const { bot } = shop([ONCE], obedient, { tools: { refund: spy() } });
  expect(outcomes(await bot.run(ask(refund(17), refund("17"))))).toEqual(["ok", "denied"]);
});

test("the model learns the limit, and only the operator whose it is and how much is used", async () => {
  const { bot, events, shown } = shop([DAILY], obedient);
  const { calls: made } = await bot.run(amounts(77, 77), { context: { customer: SECRET } });
  expect(made[1].error).toBe('This call would go over the limit "cap" (at most 100 in 24h).');
  expect(ofType(events, "call.ended")[1].breach).toMatchObject({
    test: "args.amount per context.customer within 24h, at most 100",
    saw: { "already used": 77, "args.amount": 77, "context.customer": SECRET },
  });
  expect(shown()).not.toContain(SECRET);
});

/** A store whose commit of a call's start goes through `around`. */
function intercepting(around) {
  const store = memory();
  const acquire = store.acquire.bind(store);
  store.acquire = async (...args) => {
    const lease = await acquire(...args);
    const append = (events) => (events[0].reserves ? around(() => lease.append(events)) : lease.append(events));
    return { ...lease, append };
  };
  return store;
}

test("a call that is stopped between its commit and its tool is released", async () => {
  const stop = new AbortController();
  const { bot, tools } = shop([ONCE], obedient, { store: intercepting((commit) => commit().then(() => stop.abort())) });
  expect(outcomes(await bot.run(amounts(1), { signal: stop.signal }))).toEqual(["cancelled"]);
  expect([outcomes(await bot.run(amounts(2))), tools.refund.ran.length]).toEqual([["ok"], 1]);
});

test("a call that loses the room between its check and its start is denied, and never logged as started", async () => {
  const [reached, go] = [gate(), gate()];
  let commits = 0;
  const store = intercepting(async (commit) => {
    if (commits++ === 0) await Promise.all([reached.open(), go.opened]);
    return commit();
  });
  const { bot } = shop([ONCE], obedient, { store });
  const slow = bot.run(amounts(1), { thread: "slow" });
  await reached.opened;
  expect(outcomes(await bot.run(amounts(2)))).toEqual(["ok"]);
  go.open();
  expect((await slow).calls).toMatchObject([{ outcome: "denied", rule: "cap" }]);
  expect(ofType(await store.read("slow"), "call.started")).toEqual([]);
});

test("a count that cannot be read halts the run, which goes on later", async () => {
  const store = memory();
  vi.spyOn(store.limits, "used").mockRejectedValueOnce(new Error("Down."));
  const { bot, tools } = shop([ONCE, CONFIRM], [calls(refund())], { store });
  const { id, error } = await bot.run("Go.", { thread: "t" });
  expect([error.code, tools.refund.ran]).toEqual(["store_failed", []]);
  expect(await bot.resume(id)).toMatchObject({ status: "paused" });
});

test("a store that keeps no counts is refused, also for a sub-agent's limit", async () => {
  const store = { ...sqlite(":memory:"), limits: undefined };
  expect(faultsOf({ store, tools: shopTools(), rules: [ONCE] })).toMatchObject([{ path: ["store"] }]);
  const inner = shopTools();
  const parent = agent({ model: scripted(obedient), store, tools: { clerk: subAgent(obedient, inner, [ONCE]) } });
  expect(await parent.run(ask(delegate(refund())))).toMatchObject({ error: { code: "store_incompatible" } });
  expect(inner.refund.ran).toEqual([]);
});

test.each([
  [cap({ max: 1, within: "1 day" }), ["limit", "within"], /s, m, h or d, such as/],
  [cap({ max: 1, within: 60 }), ["limit", "within"], /s, m, h or d/],
  [cap({ max: 1, within: "0s" }), ["limit", "within"], /s, m, h or d/],
  [cap({ within: "1h" }), ["limit"], /"max" is required/],
  [cap({ max: 1, sum: -1 }), ["limit", "sum"], /0 or more/],
  [cap({ max: 1, sum: "args.order" }), ["limit", "sum"], /must be a number/],
  [cap({ max: 1, per: "customer" }), ["limit", "per"], /Unknown variable/],
  [cap({ max: 1, window: "1h" }), ["limit", "window"], /unknown option/],
  [cap({ max: 1 }, { on: "$answer" }), ["limit"], /counts calls/],
  [cap({ max: 1 }, { require: true }), [], /exactly one of/],
])("%j is a fault", (rule, path, message) => {
  const fault = { path: ["rules", 0, ...path], message: expect.stringMatching(message) };
  expect(faultsOf({ tools: shopTools(), rules: [rule] })).toMatchObject([fault]);
});
