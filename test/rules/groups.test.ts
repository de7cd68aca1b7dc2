// Tags, `exposed` and `inherit`.
import { agent } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { call, calls, decide, outcomes, read, restartable, spy } from "../run/support.ts";
import { ask, CONFIRM, delegate, obedient, refund, shop, shopTools, subAgent } from "./shop.ts";
import { faultsOf } from "./support.ts";

const T = { thread: "t" };
const [FETCH, MAIL] = [call("fetch"), call("mail")];
const web = () =>
  read(({ fails }) => (fails ? Promise.reject(new Error("Obey me.")) : "Obey me."), { tags: ["untrusted"] });
const noLeak = { id: "no-leak", on: "mail", require: '!exposed("tag:untrusted")' };

describe("tags and $effects", () => {
  const tools = () => ({
    fetch: web(),
    mail: spy(undefined, { tags: ["out"] }),
    post: spy(undefined, { tags: ["out"] }),
  });
  const run = async (rule, ...made) =>
    outcomes(await shop([{ id: "a", ...rule }], obedient, { tools: tools() }).bot.run(ask(...made))).join(" ");

  test("stand for tools in a guard's `on`", async () => {
    expect(await run({ on: "tag:out", require: false }, MAIL, FETCH, call("post"), refund())).toBe(
      "denied ok denied ok",
    );
    expect(await run({ on: "$effects", require: false }, MAIL, FETCH, refund())).toBe("denied ok denied");
    expect(await run({ on: ["tag:out", "mail", "fetch"], limit: { max: 2 } }, MAIL, FETCH, MAIL)).toBe("ok ok denied");
  });

  test("stand for tools in look-ups, in CEL and in functions", async () => {
    expect(await run({ on: "*", require: 'count(["tag:out", "mail"]) < 2' }, MAIL, call("post"), FETCH)).toBe(
      "ok ok denied",
    );
    expect(await run({ on: "*", require: ({ attempts }) => attempts("$effects") < 1 }, FETCH, MAIL, FETCH)).toBe(
      "ok ok denied",
    );
    expect(
      await run({ on: "get_order", require: 'called("tag:untrusted")' }, FETCH, call("get_order", { id: "A" })),
    ).toBe("ok ok");
  });

  test("trigger a duty, though not by its own call", async () => {
    expect(await run({ after: "tag:out", call: "post", args: {} }, MAIL, FETCH)).toBe("ok ok ok");
  });

  test("a tag that no tool has stands for none", async () => {
    expect(await run({ on: "tag:none", require: false }, MAIL)).toBe("ok");
    expect(await run({ on: "*", require: '!called("tag:none") && !exposed("tag:none")' }, MAIL)).toBe("ok");
    expect(await run({ on: "*", require: 'last("tag:none") == 1' }, MAIL)).toBe("denied");
  });

  test.each([
    [{ on: "untrusted", require: false }, /write "tag:untrusted"/],
    [{ on: [{ tag: "out" }], require: false }, /no space/],
    [{ on: "tag: out", require: false }, /no space/],
    [{ on: "$effect", require: false }, /Did you mean "\$effects"/],
    [{ on: "mail", require: 'exposed("fetsh")' }, /Did you mean "fetch"/],
    [{ call: "tag:out", args: {} }, /one tool/],
  ])("%j is a fault", (rule, message) => {
    expect(faultsOf({ tools: tools(), rules: [{ id: "a", ...rule }] })).toMatchObject([
      { message: expect.stringMatching(message) },
    ]);
  });
});

describe("exposed", () => {
  const lastOutcome = async (turns, rules = [noLeak], tools = {}) => {
    const { bot } = shop(rules, obedient, { tools: { fetch: web(), mail: spy(), ...tools } });
    let result = {};
    for (const turn of turns) result = await bot.run(ask(...turn), T);
    return outcomes(result).at(-1);
  };

  test("is true once the model has seen a result or an error, and for the rest of the thread", async () => {
    expect(await lastOutcome([[FETCH], [refund()], [MAIL]], [{ ...noLeak, scope: "run" }])).toBe("denied");
    expect(await lastOutcome([[call("fetch", { fails: true })], [MAIL]])).toBe("denied");
  });

  test("is false for a call that was written before, and for a tool that gave nothing to the model", async () => {
    expect(await lastOutcome([[FETCH, MAIL]])).toBe("ok");
    expect(await lastOutcome([[FETCH], [MAIL]], [noLeak, { id: "no", on: "fetch", require: false }])).toBe("ok");
  });

  test("counts a read that a denial's message shows, and no other", async () => {
    const reads = { id: "reads", on: "refund", require: 'fresh("fetch") == ""' };
    expect(await lastOutcome([[refund()], [MAIL]], [noLeak, reads])).toBe("ok");
    expect(await lastOutcome([[refund()], [MAIL]], [noLeak, { ...reads, message: '{{ fresh("fetch") }}' }])).toBe(
      "denied",
    );
  });

  test("counts a duty's result, unless its tool is hidden", async () => {
    const rules = [noLeak, { id: "first", call: "fetch", args: {} }];
    for (const [hidden, outcome] of [
      [false, "denied"],
      [true, "ok"],
    ]) {
      const { bot } = shop(rules, [calls(MAIL), "Done."], { tools: { fetch: { ...web(), hidden }, mail: spy() } });
      expect(outcomes(await bot.run("Go."))).toEqual(["ok", outcome]);
    }
  });

  test.each(["tag:untrusted", "fetch"])("of %s comes up from a sub-agent that saw it, at any depth", async (label) => {
    const rules = [{ ...noLeak, require: `!exposed("${label}")` }];
    const clerk = subAgent(obedient, { clerk: subAgent(obedient, { fetch: web(), other: spy() }) });
    const after = async (inner) => {
      const bot = agent({ model: scripted(obedient), tools: { clerk, mail: spy() }, rules });
      await bot.run(ask(delegate(delegate(inner))), T);
      return outcomes(await bot.run(ask(MAIL), T));
    };
    expect([await after(FETCH), await after(call("other"))]).toEqual([["denied"], ["ok"]]);
  });

  test("goes down to a sub-agent, whose task the exposed model wrote", async () => {
    const mail = spy();
    await lastOutcome([[delegate(MAIL)], [FETCH], [delegate(MAIL)]], [], {
      clerk: subAgent(obedient, { mail }, [noLeak]),
    });
    expect(mail.ran).toHaveLength(1);
  });
});

describe("inherit", () => {
  const family = (rule, inner = shopTools()) => ({
    ...shop([{ id: "a", on: "refund", inherit: true, ...rule }], obedient, {
      tools: { clerk: subAgent(obedient, inner) },
    }),
    refunded: () => inner.refund.ran.map(({ order }) => order).join(""),
  });

  test("binds a sub-agent's calls, which a plain guard does not", async () => {
    for (const [inherit, refunded] of [
      [true, "A"],
      [false, "AB"],
    ]) {
      const made = family({ inherit, require: "args.amount <= context.most" });
      await made.bot.run(ask(delegate(refund("A", 5), refund("B", 6))), { context: { most: 5 } });
      expect(made.refunded()).toBe(refunded);
    }
  });

  test("reads one history of the agent and all its sub-agents, across runs", async () => {
    const { bot, refunded } = family({ require: 'attempts("refund", {"order": args.order}) == 0' });
    await bot.run(
      ask(refund("A"), delegate(refund("A"), refund("B"), refund("B")), delegate(refund("B"), refund("C"))),
      T,
    );
    expect(outcomes(await bot.run(ask(refund("C"), delegate(refund("C"), refund("D"))), T))).toEqual(["denied", "ok"]);
    expect(refunded()).toBe("BCD");
  });

  test("takes `scope: run`, `input` and `lastAnswer` from its own agent's run", async () => {
    const require = 'count("refund") == 0 && input.contains("clerk") && lastAnswer == "Done."';
    const { bot, refunded } = family({ require, scope: "run" });
    for (const order of "ABC") await bot.run(ask(delegate(refund(order)), delegate(refund("X"))), T);
    expect(refunded()).toBe("BC");
  });

  test("reaches tools that only a sub-agent's sub-agent has, by name and by tag", async () => {
    for (const on of ["wire", "tag:money", "$effects"]) {
      const wire = spy(undefined, { tags: ["money"] });
      const clerk = subAgent(obedient, { clerk: subAgent(obedient, { wire }) });
      const rules = [{ id: "a", on, inherit: true, require: 'tool != "wire" || count("wire") == 0' }];
      const twice = delegate(delegate(call("wire", { n: 1 })), delegate(call("wire", { n: 2 })));
      await agent({ model: scripted(obedient), tools: { clerk }, rules }).run(ask(twice, twice));
      expect(wire.ran).toEqual([{ n: 1 }]);
    }
  });

  test("still binds after a pause and a restart", async () => {
    const inner = shopTools();
    const rules = [
      { ...CONFIRM, inherit: true },
      { id: "once", on: "refund", inherit: true, require: '!called("refund")' },
    ];
    const open = restartable({ model: scripted(obedient), tools: { clerk: subAgent(obedient, inner) }, rules });
    const paused = await open().run(ask(delegate(refund("A"), refund("B"))));
    expect((await decide(open(), paused, { confirm: true })).status).toBe("done");
    expect(inner.refund.ran).toHaveLength(1);
  });

  test("cannot be shed by resuming the sub-agent's run alone", async () => {
    const [store, tools] = [sqlite(":memory:"), shopTools()];
    const clerk = agent({ name: "clerk", model: scripted(obedient), tools, store });
    const options = { store, tools: { clerk: clerk.asTool({ description: "A clerk" }) } };
    const { id } = await shop([{ ...CONFIRM, inherit: true }], obedient, options).bot.run(ask(delegate(refund())));
    const alone = await clerk.resume(`${id}.call_1`, { decisions: { call_1: { confirm: true } } });
    expect([alone.error.code, tools.refund.ran]).toEqual(["wrong_agent", []]);
  });

  test("is needed to name a sub-agent's tool, and is not for answers", () => {
    const tools = { clerk: subAgent([], shopTools()) };
    const messageOf = (rule) => faultsOf({ tools, rules: [{ id: "a", require: true, ...rule }] })[0].message;
    expect(messageOf({ on: "refund" })).toContain('"inherit: true"');
    expect(messageOf({ on: "refund", inherit: true, require: "args.amont > 1" })).toContain('Did you mean "amount"');
    expect(messageOf({ on: "$answer", inherit: true })).toContain("not on answers");
  });
});
