// What rules read is true: the arguments that the tool will get, the effects that happened, and the user's own words.
import { agent, UnknownOutcome } from "bylaw";
import { scripted } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, calls, decide, outcomes, read, restartable, spy } from "../run/support.ts";

describe("an effect that happened, and left no result", () => {
  const output = z.object({ paid: z.number() });
  const cycle = {};
  cycle.self = cycle;
  const budget = [{ id: "budget", on: "pay", require: 'sum(results("pay").map(r, r.paid)) + args.amount <= 100' }];
  const pay80 = calls(call("pay", { amount: 80 }));

  test.each([
    ["fails its schema", { paid: null }],
    ["is no JSON", cycle],
  ])("makes the tool's results an error, if its result %s", async (_, returned) => {
    const pay = spy(() => returned, { output });
    const result = await agent({ model: scripted([pay80, pay80, "Sorry."]), tools: { pay }, rules: budget }).run("Pay");
    expect([outcomes(result), pay.ran.length]).toEqual([["error", "denied"], 1]);
    expect(result.calls[1].error).toContain("An earlier call of pay had an effect, but its result is not known.");
  });

  test("blocks later runs too, until a person gives the result", async () => {
    const pay20 = calls(call("pay", { amount: 20 }));
    const model = scripted([pay80, "Sorry.", pay20, "Sorry.", pay80, pay20, "Paid."]);
    const open = restartable({ model, tools: { pay: spy(() => null, { output }) }, rules: budget });
    const { id } = await open().run("Pay", { thread: "t" });
    expect(outcomes(await open().run("Pay", { thread: "t" }))).toEqual(["denied"]);
    await expect(open().resume(id, { decisions: { call_1: { retry: true } } })).rejects.toThrow("a result or an error");
    await open().resume(id, { decisions: { call_1: { result: { paid: 80 } } } });
    expect(outcomes(await open().run("Pay", { thread: "t" }))).toEqual(["denied", "error"]);
  });

  test("is also one whose result a person gives in a form that fails its schema", async () => {
    const pay = spy(() => Promise.reject(new UnknownOutcome()), { output });
    const rules = [{ id: "once", on: "pay", require: '!found("pay", {"paid": 80})' }];
    const bot = agent({ model: scripted([pay80, pay80, "Sorry."]), tools: { pay }, rules });
    const result = await decide(bot, await bot.run("Pay"), { result: "The bank says that it went through." });
    expect([outcomes(result), pay.ran.length]).toEqual([["error", "denied"], 1]);
    expect(result.calls[0].error).toContain("does not fit the tool's output schema");
  });

  test.each([
    ["an effect", spy(), ["error", "denied"]],
    ["only a read", read(), ["error", "error"]],
  ])("is how a sub-agent counts that failed after %s", async (_, step, expected) => {
    const model = scripted(({ messages }) =>
      messages.length === 1 ? calls(call("step")) : { error: { status: 529 } },
    );
    const tools = { clerk: agent({ model, tools: { step } }).asTool({ description: "A clerk" }) };
    const ask = calls(call("clerk", { input: "Go" }));
    const rules = [{ id: "once", on: "clerk", require: '!called("clerk")' }];
    expect(outcomes(await agent({ model: scripted([ask, ask, "Sorry."]), tools, rules }).run("Go"))).toEqual(expected);
  });

  test.each([
    ["a read's unusable result", read(() => null, { output })],
    [
      "an error in the same words",
      spy(() => Promise.reject(new Error("The tool ran, but its result cannot be used: x"))),
    ],
  ])("is not %s", async (_, pay) => {
    const open = restartable({ model: scripted([pay80, "Sorry.", pay80, "Sorry."]), tools: { pay }, rules: budget });
    for (const _ of [1, 2]) expect(outcomes(await open().run("Pay", { thread: "t" }))).toEqual(["error"]);
  });
});

describe("arguments that a schema transforms", () => {
  const outcomesOf = async (transform, rule, ...values) => {
    const post = spy(undefined, { input: z.object({ v: z.string().transform(transform) }) });
    const model = scripted([calls(...values.map((v) => call("post", { v }))), "Done."]);
    return outcomes(await agent({ model, tools: { post }, rules: [{ id: "rule", on: "post", ...rule }] }).run("Go"));
  };
  const toDate = (text) => new Date(text);

  test.each([
    [toDate, ({ args, now }) => args.v < now, "2001-01-01", "2999-01-01"],
    [BigInt, ({ args }) => args.v === 7n, "7", "8"],
    [(text) => new Set(text), ({ args }) => args.v.has("a"), "ab", "bc"],
    [(text) => new URL(text), ({ args }) => args.v.protocol === "http:", "http://a.example", "https://a.example"],
  ])("have their own types in a function rule (%#)", async (transform, when, held, free) => {
    expect(await outcomesOf(transform, { when, require: false }, held, free)).toEqual(["denied", "ok"]);
  });

  test("are JSON where the rule's types say so, and in expressions", async () => {
    const isText = ({ args }) => args.v === "2001-01-01T00:00:00.000Z";
    for (const rule of [{ on: "*", require: isText }, { require: "timestamp(args.v) < now" }]) {
      expect(await outcomesOf(toDate, rule, "2001-01-01")).toEqual(["ok"]);
    }
  });

  test("match the history when a function rule looks them up", async () => {
    const require = ({ args, attempts }) => attempts("post", { v: args.v }) === 0;
    expect(await outcomesOf(toDate, { require }, "2001-01-01", "2001-01-01")).toEqual(["ok", "denied"]);
  });

  test("match as a whole, although a field is left undefined", async () => {
    const withGap = (text) => ({ text, note: undefined });
    const require = ({ args, attempts }) => attempts("post", args) === 0;
    expect(await outcomesOf(withGap, { require }, "a", "a")).toEqual(["ok", "denied"]);
  });

  test("cannot be changed by a rule", async () => {
    const post = spy(undefined, { input: z.object({ v: z.string().transform(toDate) }) });
    const rules = [{ id: "rule", on: "post", require: ({ args }) => args.v.setFullYear(1999) > 0 }];
    await agent({ model: scripted([calls(call("post", { v: "2001-01-01" })), "ok"]), tools: { post }, rules }).run(
      "Go",
    );
    expect(post.ran).toEqual([{ v: new Date("2001-01-01") }]);
  });

  test.each([
    [Number, "1e999"],
    [Number, "many"],
    [toDate, "soon"],
    [(text) => [{ deep: -Number(text) }], "1e999"],
    [(text) => () => text, "a function"],
    [RegExp, ".*"],
  ])("are invalid if JSON cannot hold them (%#)", async (transform, value) => {
    expect(await outcomesOf(transform, { require: true }, value)).toEqual(["invalid"]);
  });
});

test("a number in the model's own text that JSON would turn into null is invalid", async () => {
  const model = scripted([{ calls: [{ tool: "post", args: '{"v": 1e999}' }] }, "Done."]);
  const { calls: made } = await agent({ model, tools: { post: spy() } }).run("Go");
  expect(made).toMatchObject([{ outcome: "invalid", error: expect.stringContaining("1e999") }]);
});

test.each([z.string(), z.string().nullable(), z.enum(["12345"]), z.union([z.string(), z.object({})])])(
  "text that is JSON stays text where the output schema wants that (%#)",
  async (output) => {
    const result = await agent({
      model: scripted([calls(call("code")), "ok"]),
      tools: { code: spy(() => "12345", { output }) },
    }).run("Go");
    expect(result.calls[0].result).toBe("12345");
  },
);

test("a string that a tool returns keeps its own quotes", async () => {
  const etag = spy(() => '"v1"', { output: z.string() });
  const result = await agent({ model: scripted([calls(call("etag")), "ok"]), tools: { etag } }).run("Go");
  expect(result.calls[0].result).toBe('"v1"');
});

describe("said() in a sub-agent", () => {
  /** Mails the address in its input, or passes that input on. */
  const relay = (tools, rules = []) => {
    const [tool] = Object.keys(tools);
    const model = scripted(({ messages }) =>
      messages.length === 1 ? calls(call(tool, { input: messages[0].text })) : "ok",
    );
    return agent({ model, tools, rules }).asTool({ description: "A relay" });
  };

  test.each([
    ["ada@example.com", "thread", 1],
    ["ada@example.com", "run", 0],
    ["bo@example.com", "run", 1],
    ["made.up@example.com", "thread", 0],
  ])("reads only the user's words, at any depth and after a restart: %s in the %s", async (input, scope, sent) => {
    const mail = spy();
    const rules = [
      { id: "known", on: "mail", require: "said(args.input)", scope },
      { id: "ask", on: "mail", approve: true },
    ];
    const model = scripted(["Noted.", calls(call("outer", { input })), "Done."]);
    const open = restartable({ model, tools: { outer: relay({ inner: relay({ mail }, rules) }) } });
    await open().run("My accountant is ada@example.com.", { thread: "t" });
    const result = await open().run("Mail her, and bo@example.com.", { thread: "t" });
    if (result.pending) await decide(open(), result);
    expect(mail.ran).toHaveLength(sent);
  });
});

describe("the thread of a run that had none", () => {
  const options = () => ({
    model: scripted(({ messages }) => (messages.at(-1).role === "user" ? calls(call("pay")) : "Done.")),
    tools: { pay: spy() },
    rules: [{ id: "once", on: "pay", require: 'attempts("pay") == 0' }],
  });

  test("fails by name on the default store, which has forgotten it", async () => {
    const bot = agent(options());
    const again = await bot.run("Pay", { thread: (await bot.run("Pay")).thread });
    expect(again).toMatchObject({ status: "failed", error: { code: "thread_not_found" }, calls: [] });
  });

  test("goes on in a store", async () => {
    const open = restartable(options());
    expect(outcomes(await open().run("Pay", { thread: (await open().run("Pay")).thread }))).toEqual(["denied"]);
  });
});
