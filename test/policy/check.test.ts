import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { loadPolicy, policy } from "bylaw/policy";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { memory } from "../../src/stores/memory.ts";
import { WRITERS } from "../audit/forms-support.ts";
import { ACCEPT, read, reject, spy } from "../run/support.ts";
import { getOrder, ONCE, order, payment, RULES, refund, reply, result, shop, TOOLS, user } from "./support.ts";

const ask = user("Refund order A.");
const looked = [ask, reply(getOrder("g")), result("g", { total: 40 })];
const outcomes = (verdicts) => verdicts.map(({ outcome }) => outcome);

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "bylaw-policy-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

describe("a verdict", () => {
  test("is allowed, denied, invalid or held", async () => {
    const { check } = shop([RULES.small, RULES.large]);
    expect(await check(refund(5))).toEqual({ outcome: "allowed", args: { order: "A", amount: 5 } });
    expect(await check(refund(5000, "r"))).toEqual({
      outcome: "denied",
      rule: "small",
      message: "That is too much.",
      toolResult: "Denied, not run (r): That is too much.",
      breach: {
        rule: "small",
        message: "That is too much.",
        test: "args.amount <= 1000",
        saw: { "args.amount": 5000 },
      },
    });
    expect(await check(refund(500))).toMatchObject({ outcome: "held", kind: "approval", rule: "large" });
    for (const args of [{ order: "A" }, '{"order": "A", "amo', [1]]) {
      expect((await check({ tool: "refund", args })).outcome).toBe("invalid");
    }
    expect((await check({ tool: "refund", args: '{"order":"A","amount":5}' })).outcome).toBe("allowed");
  });

  test("has the breaches of rules that only warn", async () => {
    const verdict = await shop([{ ...RULES.small, mode: "warn" }]).check(refund(5000));
    expect(verdict).toMatchObject({ outcome: "allowed", warnings: [{ rule: "small" }] });
  });

  test("on an undeclared tool is invalid, unless those are allowed as effects. A hidden tool stays out of reach", async () => {
    const rules = [{ id: "staff", on: "$effects", require: "context.staff" }];
    const tools = { ...TOOLS, secret: read(undefined, { hidden: true }) };
    const wire = { tool: "wire", args: { to: "B" } };
    expect((await shop(rules).check(wire)).message).toContain('There is no tool named "wire"');
    const { check } = shop(rules, { tools, undeclaredTools: "allow" });
    expect(await check(wire, { context: { staff: true } })).toEqual({ outcome: "allowed", args: { to: "B" } });
    expect((await check(wire, { context: { staff: false } })).rule).toBe("staff");
    expect((await check({ tool: "secret" })).outcome).toBe("invalid");
  });

  test("needs no description of a tool, and reads every argument of one that has no schema", async () => {
    const rules = [{ id: "small", on: "*", require: "!has(args.amount) || args.amount < 10" }];
    const { check } = shop(rules, { tools: { refund: {} } });
    expect(await check(refund(5))).toEqual({ outcome: "allowed", args: refund(5).args });
    expect((await check(refund(50))).rule).toBe("small");
  });

  test("comes from fresh facts and the reviewer, and runs neither the tool nor a duty", async () => {
    const tools = { get_order: read(() => ({ total: 40 }), { input: order }), refund: spy(), log: spy() };
    const rules = [
      { id: "paid", on: "refund", require: 'args.amount <= fresh("get_order", {"id": args.order}).total' },
      { id: "reason", on: "refund", judge: "The user gave a reason." },
      { id: "logged", call: "log" },
    ];
    const reviewer = scripted([ACCEPT, reject("No reason.")]);
    const { check } = shop(rules, { tools, reviewer });
    expect((await check(refund(50))).rule).toBe("paid");
    expect(await check(refund(40), { messages: [ask] })).toMatchObject({ outcome: "allowed", notChecked: ["logged"] });
    expect(JSON.stringify(reviewer.requests[0].messages)).toContain("Refund order A.");
    expect((await check(refund(40))).rule).toBe("reason");
    const reads = tools.get_order.ran.length;
    expect((await check(getOrder())).outcome).toBe("allowed");
    expect([tools.refund.ran, tools.log.ran, tools.get_order.ran.length]).toEqual([[], [], reads]);
  });
});

describe("the conversation", () => {
  const rules = [RULES.withinTotal, { id: "asked", on: "refund", require: 'said(args.order) && input != ""' }];
  const args = { id: "A" };

  test.each([
    ["Chat Completions", looked],
    ["a request's body", { model: "any", messages: looked }],
    [
      "Responses",
      [
        ask,
        { type: "function_call", call_id: "g", name: "get_order", arguments: JSON.stringify(args) },
        { type: "function_call_output", call_id: "g", output: '{"total":40}' },
      ],
    ],
    [
      "Anthropic Messages",
      [
        ask,
        { role: "assistant", content: [{ type: "tool_use", id: "g", name: "get_order", input: args }] },
        user([{ type: "tool_result", tool_use_id: "g", content: '{"total":40}' }]),
      ],
    ],
  ])("is read from %s", async (_form, messages) => {
    const { check } = shop(rules);
    expect(outcomes([await check(refund(40), { messages }), await check(refund(41), { messages })])).toEqual([
      "allowed",
      "denied",
    ]);
  });

  test.each(Object.entries(WRITERS))("is read as %s writes it", async (form, write) => {
    const calls = [{ id: "g", name: "get_order", args, result: { total: 40 }, failed: false }];
    const turns = write([{ user: "Refund order A.", steps: [{ text: "", calls }], answer: "It cost 40." }]);
    const messages = form === "Qwen" ? [{ role: "system", content: "Write calls as <tool_call>." }, ...turns] : turns;
    const { check } = shop(rules);
    const verdicts = [await check(refund(40), { messages }), await check(refund(41), { messages })];
    expect(outcomes(verdicts)).toEqual(["allowed", "denied"]);
  });

  test("may hold a call with broken arguments, before and after its refusal", async () => {
    const { check } = shop([], { toolErrors: /^Oops/ });
    const broken = { role: "assistant", tool_calls: [{ id: "r", function: { name: "refund", arguments: "{" } }] };
    const refused = await check({ tool: "refund", args: "{", id: "r" }, { messages: [ask, broken] });
    const after = (text) => check(refund(5), { messages: [ask, broken, result("r", text)] });
    expect(outcomes([refused, await after(refused.toolResult), await after("Oops.")])).toEqual([
      "invalid",
      "allowed",
      "allowed",
    ]);
  });

  test("may end with the answer that is checked, whatever markup that has", async () => {
    const content = '<tool_call>{"name": "refund", "argu';
    const { checkAnswer } = shop([{ id: "no-tags", on: "$answer", require: '!answer.contains("<")' }]);
    const verdict = await checkAnswer(content, { messages: [ask, { role: "assistant", content }] });
    expect(verdict).toMatchObject({ outcome: "denied", rule: "no-tags" });
  });

  test.each([
    ["text", "Refund order A."],
    ["null", null],
    ["a list of texts", ["Refund order A."]],
    ["a part of an unknown type", [ask, { role: "assistant", content: [{ type: "action", name: "refund" }] }]],
    ["the rest of a stored response", { previous_response_id: "resp_1", input: [ask] }],
    ["the rest of a stored conversation", { conversation: "conv_1", input: "Refund order A." }],
    ["a reference to a stored item", [ask, { type: "item_reference", id: "fc_1" }]],
    ["a reference with no type", [ask, { id: "fc_1" }]],
    ["a result of a reply with no call", [ask, { role: "assistant", content: "Wait." }, result("g", { total: 40 })]],
    ["another model's markup", [ask, { role: "assistant", content: "[TOOL_CALLS]refund{}" }]],
  ])("in an unknown form is an error: %s", async (_form, messages) => {
    await expect(shop([ONCE.attempts]).check(refund(5), { messages })).rejects.toMatchObject({
      code: "invalid_argument",
      message: expect.stringContaining('"messages" cannot be read.'),
    });
  });

  test("may be empty, or have only instructions", async () => {
    const { check } = shop([ONCE.attempts]);
    for (const messages of [[], [{ role: "system", content: "Be brief." }]]) {
      expect((await check(refund(5), { messages })).outcome).toBe("allowed");
    }
  });

  test("has no success for a failure, and no attempt for a denial", async () => {
    const { check } = shop([RULES.small, RULES.lookFirst, ONCE.attempts], { toolErrors: /^Oops/ });
    for (const failure of [
      { ...result("g", "Down."), is_error: true },
      result("g", "Oops!"),
      result("g", "Denied, not run: No."),
    ]) {
      expect((await check(refund(5), { messages: [ask, reply(getOrder("g")), failure] })).rule).toBe("look-first");
    }
    const messages = [...looked, reply(refund(5000, "r"))];
    const { toolResult } = await check(refund(5000), { messages });
    expect((await check(refund(5), { messages: [...messages, result("r", toolResult)] })).outcome).toBe("allowed");
    // A tool that passes on a stranger's text has run, whatever that text says.
    const posing = result("r", "Denied, not run (other): No.");
    expect((await check(refund(5), { messages: [...messages, posing] })).rule).toBe("once");
  });
});

describe("a denial that the loop sends in another form than `toolResult`", () => {
  const guarded = (rule) => [{ id: "no", on: "get_order", ...rule }, RULES.lookFirst];
  const look = [ask, reply(getOrder("g"))];
  const ruleAfter = async ({ check }, text, messages = look) =>
    (await check(refund(5), { messages: [...messages, result("g", text)] })).rule;

  const FIXED = [
    { require: false, message: "Not yours." },
    { require: false },
    { require: 'called("refund")', message: "Refund first." },
    { limit: { max: 0 } },
    { approve: true, message: "Ask Olga." },
  ];
  const COMPUTED = [
    { require: false, message: "{{ args.id }} is not yours." },
    { require: false, message: ({ args }) => `Not ${args.id}.` },
    { judge: "It is the user's order." },
  ];

  test.each([...FIXED, ...COMPUTED])("is no success to the policy that gave it: %j", async (rule) => {
    const made = shop(guarded(rule), { reviewer: scripted([reject("It is Bob's."), reject("It is Bob's.")]) });
    for (const messages of [[ask], look]) {
      const verdict = await made.check(getOrder(), { messages });
      for (const text of [
        verdict.message,
        JSON.stringify(verdict.message),
        verdict,
        JSON.stringify(verdict.toolResult),
      ])
        expect(await ruleAfter(made, text)).toBe("look-first");
    }
    expect(await ruleAfter(made, "It came to 40.")).toBeUndefined();
  });

  test.each(FIXED)("is no success in another process, if its message is fixed: %j", async (rule) => {
    const { message } = await shop(guarded(rule)).check(getOrder(), { messages: look });
    expect(await ruleAfter(shop(guarded(rule)), message)).toBe("look-first");
    expect(await ruleAfter(shop(guarded(rule)), `${message} Or so we thought.`)).toBeUndefined();
  });

  test("is no success in another process, if the call was invalid", async () => {
    const call = { ...getOrder("g"), args: { id: 7 } };
    const { message } = await shop([]).check(call);
    expect(await ruleAfter(shop([RULES.lookFirst]), message, [ask, reply(call)])).toBe("look-first");
  });

  test("is no attempt only for the call that it was given to", async () => {
    const { check } = shop([RULES.small, ONCE.attempts]);
    const { message } = await check(refund(5000), { messages: [ask, reply(refund(5000, "r"))] });
    const after = (call) => check(refund(5), { messages: [ask, reply(call), result(call.id, message)] });
    expect((await after(refund(5000, "r"))).outcome).toBe("allowed");
    expect([(await after(refund(5000, "other"))).rule, (await after(refund(6, "r"))).rule]).toEqual(["once", "once"]);
  });

  test("meets no duty", async () => {
    const made = shop([...guarded(COMPUTED[0]), { id: "look", call: "get_order" }]);
    const { message } = await made.check(getOrder(), { messages: look });
    expect((await made.checkAnswer("Done.", { messages: [...look, result("g", message)] })).rule).toBe("look");
  });
});

describe("calls of one reply", () => {
  test.each(Object.keys(ONCE))("do not both get past a once-only rule: %s", async (form) => {
    const checkAll = async (calls, messages) => {
      const { check } = shop([ONCE[form]]);
      return outcomes(await Promise.all(calls.map((call) => check(call, { messages })))).sort();
    };
    const [twins, differing] = [
      [refund(5, "a"), refund(5, "b")],
      [refund(5, "a"), refund(6, "b")],
    ];
    expect(await checkAll(twins, [ask, reply(...twins)])).toEqual(["allowed", "denied"]);
    expect(await checkAll([refund(5), refund(6)], [ask, reply(...differing)])).toEqual(["allowed", "denied"]);
    expect(await checkAll([refund(5), refund(5)], [ask, reply(...twins)])).toContain("denied");
  });

  test("count when they have ended, even if they come later, or when the call is not among them", async () => {
    const { check } = shop([ONCE.attempts]);
    const both = [ask, reply(refund(5, "a"), refund(6, "b"))];
    expect((await check(refund(5, "a"), { messages: [...both, result("b", "Done.")] })).rule).toBe("once");
    expect((await check(refund(7), { messages: both })).rule).toBe("once");
  });

  test("keep a fresh read from overtaking an effect, and reserve nothing", async () => {
    const paid = { id: "paid", on: "refund", require: 'fresh("get_order", {"id": args.order}).paid' };
    const tools = { ...TOOLS, get_order: read(() => ({ paid: true }), { input: order }) };
    const { check } = shop([paid, ONCE.limit], { tools });
    const messages = [ask, reply(refund(5, "a"), refund(6, "b"))];
    expect((await check(refund(6, "b"), { messages })).message).toContain("has to wait for the result of refund");
    expect((await check(refund(5, "a"), { messages })).outcome).toBe("allowed");
  });

  test("are limited in number", async () => {
    const { check } = shop([]);
    const lastOf = (length) => check(refund(5), { messages: [ask, reply(...Array(length).fill(refund(5)))] });
    expect(outcomes([await lastOf(200), await lastOf(201)])).toEqual(["allowed", "denied"]);
    await expect(lastOf(1001)).rejects.toThrow("over 1000 calls");
  });

  test("are what `reply` reads, and do not expose each other", async () => {
    const seen = vi.fn(() => true);
    const rules = [{ id: "r", on: "refund", require: (s) => seen(s.reply, s.exposed("get_order")) }];
    const messages = [ask, { ...reply(getOrder("g"), refund(5, "r")), content: "One moment." }, result("g", {})];
    await shop(rules).check(refund(5, "r"), { messages });
    expect(seen).toHaveBeenLastCalledWith({ calls: ["get_order", "refund"], text: "One moment." }, false);
  });
});

describe("a held call", () => {
  test("is allowed once it is confirmed and then approved, and reserves only then", async () => {
    const { check } = shop([RULES.agrees, RULES.large, ONCE.limit]);
    const first = await check(refund(500));
    expect(first).toMatchObject({ kind: "confirmation", question: "Refund 500?", args: { order: "A", amount: 500 } });
    const second = await check(refund(500), { granted: [first] });
    expect(second).toMatchObject({ kind: "approval", rules: ["large"], message: "Over 100." });
    const granted = JSON.parse(JSON.stringify([first, second]));
    expect((await check(refund(500), { granted })).outcome).toBe("allowed");
    expect((await check(refund(500), { granted })).rule).toBe("once");
  });

  test("is held again for other arguments or another question, and is checked again in full", async () => {
    const stock = { price: 10, left: 1 };
    const tools = { ...TOOLS, stock: read(() => stock) };
    const rules = [
      { id: "left", on: "refund", require: 'fresh("stock").left > 0' },
      { id: "price", on: "refund", confirm: 'Pay {{ fresh("stock").price }}?' },
    ];
    const { check } = shop(rules, { tools });
    const granted = [await check(refund(5))];
    expect((await check(refund(6), { granted })).outcome).toBe("held");
    stock.price = 11;
    expect((await check(refund(5), { granted })).question).toBe("Pay 11?");
    Object.assign(stock, { price: 10, left: 0 });
    expect((await check(refund(5), { granted })).rule).toBe("left");
  });

  test("keeps the generated values that the person saw", async () => {
    const input = z.object({ ref: z.string().default(() => crypto.randomUUID()) });
    const { check } = shop([{ id: "ask", on: "pay", approve: true }], { tools: { pay: { description: "", input } } });
    const held = await check({ tool: "pay" });
    expect(await check({ tool: "pay" }, { granted: [held] })).toEqual({ outcome: "allowed", args: held.args });
  });

  test.each([payment, z.toJSONSchema(payment)])(
    "is not passed by a grant that shows other arguments: %#",
    async (input) => {
      const { check } = shop([RULES.agrees, RULES.large], { tools: { refund: { description: "", input } } });
      const altered = { ...(await check(refund(5))), call: refund(500) };
      expect(await check(refund(500), { granted: [altered] })).toMatchObject({
        outcome: "held",
        question: "Refund 500?",
      });
    },
  );

  test("lapses", async () => {
    const { check } = shop([{ ...RULES.large, expiresMs: 60_000 }]);
    const held = await check(refund(500));
    vi.useFakeTimers({ toFake: ["Date"], now: held.expiresAt });
    onTestFinished(() => vi.useRealTimers());
    expect(await check(refund(500), { granted: [held] })).toMatchObject({ outcome: "denied", rule: "large" });
  });
});

describe("the store", () => {
  test("counts a call once under a key, and not at all in a dry run", async () => {
    const { check } = shop([ONCE.limit], { store: sqlite(join(scratch(), "runs.db")) });
    const verdicts = [
      await check(refund(5), { dryRun: true }),
      await check(refund(5), { key: "k" }),
      await check(refund(5), { key: "k" }),
      await check(refund(6), { key: "k" }),
      await check(refund(5), { key: "other" }),
      await check(refund(5), { dryRun: true }),
    ];
    expect(outcomes(verdicts)).toEqual(["allowed", "allowed", "allowed", "denied", "denied", "denied"]);
  });

  test("gives a crowd only the room that a limit has, across policies", async () => {
    const path = join(scratch(), "runs.db");
    const rules = [{ id: "cap", on: "refund", limit: { sum: "args.amount", max: 30 } }];
    const both = [0, 1].map(() => shop(rules, { name: "shop", store: sqlite(path) }));
    const verdicts = await Promise.all(Array.from({ length: 12 }, (_, i) => both[i % 2].check(refund(10))));
    expect(outcomes(verdicts).filter((outcome) => outcome === "allowed")).toHaveLength(3);
  });

  test("has only finished runs, and in memory none", async () => {
    for (const [store, kept] of [
      [sqlite(join(scratch(), "runs.db")), 3],
      [memory(), 0],
    ]) {
      const { check } = shop([RULES.small, RULES.large], { store });
      for (const amount of [5, 500, 5000]) await check(refund(amount), { messages: looked });
      const runs = await store.listRuns();
      expect(runs.map(({ kind, status }) => [kind, status])).toEqual(Array(kept).fill(["check", "done"]));
    }
  });

  test("that fails, or an abort, gives no verdict", async () => {
    const store = memory();
    store.limits.used = () => Promise.reject(new Error("Down."));
    await expect(shop([ONCE.limit], { store }).check(refund(5))).rejects.toMatchObject({ code: "store_failed" });
    await expect(shop([]).check(refund(5), { signal: AbortSignal.abort() })).rejects.toMatchObject({ code: "aborted" });
  });
});

describe("an answer", () => {
  test("meets duties, answer guards and principles", async () => {
    const rules = [
      { id: "look", call: "get_order", args: { id: "A" } },
      { id: "no-promise", on: "$answer", require: "!answer.contains(context.banned)", message: "Promise nothing." },
    ];
    const reviewer = scripted([reject("Rude."), ACCEPT]);
    const { check, checkAnswer } = shop(rules, { principles: ["Be polite."], reviewer });
    const options = { messages: looked, context: { banned: "promise" } };
    expect((await check(getOrder())).notChecked).toEqual(["look", "no-promise", "principles"]);
    expect(await checkAnswer("Done.", { messages: [ask] })).toMatchObject({
      rule: "look",
      message: expect.stringContaining('call get_order with {"id":"A"}'),
    });
    expect(await checkAnswer("I promise.", options)).toMatchObject({ outcome: "denied", rule: "no-promise" });
    expect((await checkAnswer("Go away.", options)).message).toContain("Rude.");
    expect(await checkAnswer("It came to 40.", options)).toEqual({ outcome: "allowed" });
  });

  test("is denied for a duty that only the runtime could meet, which stays secret", async () => {
    const tools = { audit_log: spy(undefined, { hidden: true }) };
    const verdict = await shop([{ id: "logged", call: "audit_log", args: {} }], { tools }).checkAnswer("Done.");
    expect(verdict).toMatchObject({ outcome: "denied", rule: "logged" });
    expect([verdict.message.includes("audit_log"), tools.audit_log.ran]).toEqual([false, []]);
  });
});

describe("a definition", () => {
  test.each([
    [{ rule: [] }, 'rule: unknown option. Did you mean "rules"?'],
    [{ tools: TOOLS, rules: [{ id: "r", on: "refnud", require: true }] }, 'Did you mean "refund"?'],
    [{ tools: TOOLS, rules: [{ id: "r", on: "refund", judge: "Fair." }] }, 'Add a "reviewer"'],
    [{ principles: ["Be polite."] }, 'Add a "reviewer"'],
    [{ tools: { pay: { description: "", run: undefined } } }, "For a tool with no code, leave the key out."],
  ])("with a fault is refused: %#", (options, message) => {
    expect(() => policy(options)).toThrow(message);
  });

  test("refuses a faulty check", async () => {
    const { check } = shop([]);
    await expect(check({ name: "refund" })).rejects.toThrow('"tool" is required');
    await expect(check(refund(5), { context: Promise.resolve({}) })).rejects.toThrow("context: is a promise");
    await expect(check(refund(5), { granted: [{ outcome: "allowed" }] })).rejects.toThrow("granted[0].outcome");
  });

  test.each(["", "model: anthropic:claude-sonnet-4-5\n"])(
    "loads from a file with no key for a model: %j",
    async (model) => {
      vi.stubEnv("ANTHROPIC_API_KEY", undefined);
      onTestFinished(() => vi.unstubAllEnvs());
      const folder = scratch();
      const schemas = Object.entries(TOOLS).map(([name, { input }]) => ({ name, parameters: z.toJSONSchema(input) }));
      writeFileSync(join(folder, "tools.json"), JSON.stringify(schemas));
      const rules = JSON.stringify([RULES.lookFirst, ONCE.limit]);
      const text = `${model}store: runs.db\ntoolErrors: ^Oops\ntools: [{ schemas: tools.json }]\nrules: ${rules}\n`;
      writeFileSync(join(folder, "agent.yaml"), text);
      const ruleFor = async (messages) => {
        const loaded = await loadPolicy(join(folder, "agent.yaml"));
        return (await loaded.check(refund(5), { messages }).finally(loaded.close)).rule;
      };
      expect(await ruleFor([ask, reply(getOrder("g")), result("g", "Oops!")])).toBe("look-first");
      expect([await ruleFor(looked), await ruleFor(looked)]).toEqual([undefined, "once"]);
    },
  );
});
