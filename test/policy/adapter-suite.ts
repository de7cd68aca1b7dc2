// What every adapter must do. Each framework's test file runs this on the real framework, with a scripted model.
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { memory } from "../../src/stores/memory.ts";
import { CARD, secretsIn } from "../redact/values.ts";
import { read } from "../run/support.ts";
import { getOrder, ONCE, order, payment, RULES, refund, shop, TOOLS } from "./support.ts";

/**
 * `start({ guarding, tools, replies })` gives a session. `guarding()` gives the arguments of `guard`, and `replies` has a
 * list of calls, or a text, for each request to the model.
 * - `say(text)` and `decide(approvals)` give the tools of the calls that are paused.
 * - `reload()` puts the framework's state through text, and guards its tools anew.
 * - `told()` gives the results in the model's latest request, as text by call id.
 */
export function adapterSuite(start) {
  function session(rules, replies, { options = {}, policyOptions = {}, fails = () => false } = {}) {
    const ran = [];
    const run = (name, value) => async (args) => {
      // Calls that were started together overlap here, unless something keeps them apart.
      await new Promise(setImmediate);
      if (fails(name)) throw new Error("The database is down.");
      ran.push([name, ...Object.values(args).slice(1)].join(" "));
      return value;
    };
    const tools = {
      get_order: { input: order, run: run("get_order", { total: 400 }) },
      refund: { input: payment, run: run("refund", { ok: true }) },
    };
    const store = memory();
    const guarding = () => [shop(rules, { store, ...policyOptions }), options];
    return { ran, ...start({ guarding, tools, replies }) };
  }

  test("a denial reaches the model, and is no attempt", async () => {
    const replies = [[refund(5000, "a")], "No.", [refund(5001, "b")], [refund(5, "c")], "Done."];
    const { say, told, ran } = session([RULES.small, ONCE.attempts], replies);
    await say("Refund A.");
    expect(told().a).toBe("Denied, not run (a): That is too much.");
    await say("Less, then.");
    expect(ran).toEqual(["refund 5"]);
  });

  test("calls run in the model's order, however long it takes to find that one needs no approval", async () => {
    let checks = 0;
    const context = () => new Promise((resolve) => setTimeout(resolve, checks++ === 0 ? 20 : 0, {}));
    const replies = [[refund(1, "a"), refund(2, "b")], "Done."];
    const { say, ran } = session([RULES.large], replies, { options: { context } });
    await say("Refund A.");
    expect(ran).toEqual(["refund 1", "refund 2"]);
  });

  test("with redact, a card in the conversation stops only the call that holds it", async () => {
    const events = [];
    const policyOptions = { redact: ["card"], onEvent: (event) => events.push(event) };
    const toCard = { ...refund(6, "a"), args: { order: CARD, amount: 6 } };
    const rules = [{ id: "asked", on: "refund", require: "said(args.amount)" }];
    const { say, told, ran } = session(rules, [[toCard], [refund(5, "b")], "Done."], { policyOptions });
    await say(`Refund 5 or 6 to ${CARD}.`);
    expect([ran, told().a]).toEqual([["refund 5"], expect.stringContaining("redacted value")]);
    expect([events.length > 0, secretsIn(events)]).toEqual([true, []]);
  });

  test("rules read structured results and the user's words, in this run and in later ones", async () => {
    const rules = [RULES.withinTotal, { id: "asked", on: "refund", require: "said(args.amount)" }];
    const replies = [
      [getOrder("g")],
      [refund(401, "a"), refund(7, "b"), refund(400, "c")],
      "Done.",
      [refund(401, "d"), refund(9, "e")],
      "Done.",
    ];
    const { say, ran } = session(rules, replies);
    await say("Refund 401, or 400.");
    await say("And 9.");
    expect(ran).toEqual(["get_order", "refund 400", "refund 9"]);
  });

  test.each([
    ["denied", [{ id: "no", on: "get_order", require: false }], () => false],
    ["thrown", [], (name) => name === "get_order"],
  ])("a call that was %s is no success", async (_how, rules, fails) => {
    const replies = [[getOrder("g"), refund(1, "a")], [refund(2, "b")], "Sorry.", [refund(3, "c")], "Sorry."];
    const { say, told, ran } = session([...rules, RULES.lookFirst], replies, { fails });
    await say("Refund A.");
    await say("Try again.");
    expect(ran).toEqual([]);
    for (const id of ["a", "b", "c"]) expect(told()[id]).toContain("Look first.");
  });

  test.each(Object.keys(ONCE))("parallel calls cannot get past a once-only rule: %s", async (form) => {
    const { say, told, ran } = session([ONCE[form]], [[refund(5, "a"), refund(5, "b"), refund(6, "c")], "Done."]);
    await say("Refund A.");
    expect(ran).toEqual(["refund 5"]);
    expect([told().b, told().c]).toEqual(["Denied, not run (b): Only once.", "Denied, not run (c): Only once."]);
  });

  test("a call is checked once the earlier ones of its reply have ended, with fresh facts", async () => {
    const rules = [RULES.withinTotal, { id: "unpaid", on: "refund", require: 'fresh("refunds") < 2' }];
    const tools = { ...TOOLS, refunds: read(() => made.ran.length - 1, { hidden: true }) };
    const calls = [getOrder("g"), refund(1, "a"), refund(2, "b"), refund(3, "c")];
    const made = session(rules, [calls, "Done."], { policyOptions: { tools } });
    await made.say("Refund A.");
    expect(made.ran).toEqual(["get_order", "refund 1", "refund 2"]);
  });

  test("a call that takes a role or a count is denied, and nobody is asked in vain", async () => {
    const rules = [{ ...RULES.large, approve: { role: "finance", count: 2 } }];
    const { say, told, ran } = session(rules, [[refund(300, "a"), refund(5, "b")], "Done."]);
    expect([await say("Refund A."), ran]).toEqual([[], ["refund 5"]]);
    expect(told().a).toContain("needs the approval of 2 people with the role finance (large), which cannot be given");
  });

  describe.each([
    ["in memory", false],
    ["from serialised state", true],
  ])("a pause, resumed %s,", (_how, isSerialised) => {
    async function paused(...args) {
      const made = session(...args);
      const waiting = await made.say("Refund A.");
      if (isSerialised) await made.reload();
      return { ...made, waiting };
    }

    test("runs an approved call once, with the history that it had, and reserves once", async () => {
      const onHeld = vi.fn();
      const cap = { id: "cap", on: "refund", limit: { max: 2 } };
      const replies = [[getOrder("g")], [refund(300, "a")], [refund(1, "b"), refund(2, "c")], "Done."];
      const rules = [RULES.withinTotal, RULES.large, cap];
      const { waiting, decide, ran } = await paused(rules, replies, { options: { onHeld } });
      expect([waiting, ran]).toEqual([["refund"], ["get_order"]]);
      expect(await decide([true])).toEqual([]);
      expect(ran).toEqual(["get_order", "refund 300", "refund 1"]);
      expect(onHeld.mock.calls).toEqual([[expect.objectContaining({ kind: "approval", message: "Over 100." }), "a"]]);
    });

    test("does not run a rejected call, which is no attempt", async () => {
      const replies = [[refund(300, "a")], [refund(5, "b")], "Done."];
      const { decide, told, ran } = await paused([RULES.large, ONCE.attempts, { ...ONCE.limit, id: "cap" }], replies);
      await decide([false]);
      expect(told().a).toContain("Not today.");
      expect(ran).toEqual(["refund 5"]);
    });

    test("settles each of several calls, and holds the approved ones to a limit", async () => {
      const replies = [[refund(200, "a"), refund(300, "b"), refund(400, "c")], "Done."];
      const { waiting, decide, told, ran } = await paused([RULES.agrees, RULES.large, ONCE.limit], replies);
      expect(waiting).toHaveLength(3);
      await decide([false, true, true]);
      expect([ran, told().c]).toEqual([["refund 300"], "Denied, not run (c): Only once."]);
    });

    test.each(Object.keys(ONCE))(
      "lets only one of a held call and its sibling past a once-only rule: %s",
      async (form) => {
        const { decide, ran } = await paused([RULES.large, ONCE[form]], [[refund(300, "a"), refund(5, "b")], "Done."]);
        await decide([true]);
        expect(ran).toHaveLength(1);
      },
    );

    test("checks the approved call again in full", async () => {
      const order = { isOpen: true };
      const tools = { ...TOOLS, state: read(() => order, { hidden: true }) };
      const rules = [RULES.large, { id: "open", on: "refund", require: 'fresh("state").isOpen', message: "Closed." }];
      const { decide, told, ran } = await paused(rules, [[refund(300, "a")], "Sorry."], { policyOptions: { tools } });
      order.isOpen = false;
      await decide([true]);
      expect([ran, told().a]).toEqual([[], "Denied, not run (a): Closed."]);
    });

    test("denies a call whose approval has lapsed", async () => {
      const { decide, told, ran } = await paused(
        [{ ...RULES.large, expiresMs: 60_000 }],
        [[refund(300, "a")], "Sorry."],
      );
      vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 60_000 });
      onTestFinished(() => vi.useRealTimers());
      await decide([true]);
      expect([ran, told().a]).toEqual([[], expect.stringContaining("the approval lapsed")]);
    });
  });

  test("a yes is for the question that was asked", async () => {
    const fee = { amount: 1 };
    const tools = { ...TOOLS, fee: read(() => fee, { hidden: true }) };
    const rules = [{ id: "fee", on: "refund", confirm: 'Pay {{ fresh("fee").amount }}?', expiresMs: 3_600_000 }];
    const replies = [[refund(5, "a")], [refund(5, "b")], "Done."];
    const { say, decide, told, ran } = session(rules, replies, { policyOptions: { tools } });
    await say("Refund A.");
    fee.amount = 2;
    expect(await decide([true])).toEqual(["refund"]);
    expect([ran, told().a]).toEqual([[], expect.stringContaining("needs the user's confirmation")]);
    await decide([true]);
    expect(ran).toEqual(["refund 5"]);
  });

  test("rules read a context that is made from the framework's, which may take time", async () => {
    const rules = [{ id: "budget", on: "refund", require: "args.amount <= context.budget" }];
    const options = { context: async ({ cents }) => ({ budget: cents / 100 }) };
    const { say, ran } = session(rules, [[refund(6, "a"), refund(5, "b")], "Done."], { options });
    await say("Refund A.", { cents: 500 });
    expect(ran).toEqual(["refund 5"]);
  });

  test("an undeclared tool never runs, unless the policy allows those as effects", async () => {
    const rules = [{ id: "small", on: "$effects", require: ({ args }) => args.amount < 10 }];
    const replies = [[refund(50, "a"), refund(5, "b")], "Done."];
    const refusal = await (async () => {
      const { say, told } = session(rules, replies, { policyOptions: { tools: {} } });
      await say("Refund A.");
      return told().b;
    })().catch((error) => error.message);
    expect(refusal).toMatch(/refund: is not one of the policy's tools|There is no tool named "refund"/);

    const { say, ran } = session(rules, replies, { policyOptions: { tools: {}, undeclaredTools: "allow" } });
    await say("Refund A.");
    expect(ran).toEqual(["refund 5"]);
  });

  test("rules on answers are refused, unless they are left to checkAnswer", async () => {
    const rules = [{ id: "look", on: "$answer", require: 'called("get_order")' }];
    expect(() => session(rules, [])).toThrow("cannot enforce these rules on answers: look.");
    const { say, conversation } = session(rules, [[getOrder("g")], "Done."], { options: { callsOnly: true } });
    await say("Look at A.");
    expect(await shop(rules).checkAnswer("Done.", { messages: await conversation() })).toEqual({ outcome: "allowed" });
  });
}

export const mapValues = (object, map) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value, key)]));
