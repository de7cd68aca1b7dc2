import { agent } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { tryTests } from "../../src/cli/print-test.ts";
import { testOf } from "../../src/eval/rule-tests/from-call.ts";
import { untestedRules } from "../../src/eval/rule-tests/run.ts";
import { storedChecks } from "../../src/eval/rule-tests/stored.ts";
import { runnerOf } from "../../src/run/agent.ts";
import { runTests } from "./support.ts";

const mustNotRun = () => expect.unreachable("A tool ran.");
const tools = {
  get_order: {
    description: "",
    input: z.object({ id: z.string() }),
    output: z.looseObject({ total: z.number() }),
    readOnly: true,
    run: mustNotRun,
  },
  get_stock: { description: "", input: z.object({ id: z.string() }), readOnly: true, run: null },
  get_risk: { description: "", readOnly: true, hidden: true, run: mustNotRun },
  refund: { description: "", input: z.object({ order: z.string(), amount: z.number().default(5) }), run: mustNotRun },
};

const REFUND = "call: { tool: refund, args: { order: A, amount: 50 } }";
const order = (more = "") => `{ tool: get_order, args: { id: A }, result: { total: 40 }${more} }`;
const refunded = (more: string) => `{ tool: refund, args: { order: B, amount: 30 }, ${more} }`;

/** Runs one test, whose keys are `body`, under rules that are on `refund` and named `a`, `b` and so on unless they say otherwise. */
async function tryOne(rules: object[], body: string, more: object = {}) {
  const named = rules.map((rule, i) => ({ id: "abc"[i], ...(!("call" in rule) && { on: "refund" }), ...rule }));
  const { faults, results } = await runTests(
    { tools, rules: named, ...more },
    `tests: [{ name: t, ${body} }]`,
    /^Oops/,
  );
  expect(faults).toEqual([]);
  return results[0];
}

const WITHIN = { require: 'args.amount <= last("get_order").total', message: "Too much." };
const FRESH = { require: 'args.amount <= fresh("get_order", {"id": args.order}).total' };
const STOCK = { require: 'fresh("get_stock", {"id": args.order}) > 0' };
const CAP = { limit: { sum: "args.amount", within: "1h", max: 70 } };
const RECENT = { require: 'age("get_order") < duration("5m")' };
const JUDGED = { judge: "There is a reason." };

describe("a verdict", () => {
  const DENIED = "{ denied: a }";
  test.each([
    ["reads given results", [WITHIN], `given: [${order()}]`, DENIED],
    [
      "does not read a failed call",
      [{ require: 'called("get_order")' }],
      "given: [{ tool: get_order, error: Down }]",
      DENIED,
    ],
    [
      "reads context and the clock",
      [{ require: "now.getFullYear() == context.year" }],
      "now: 2001-02-03, context: { year: 2001 }",
      "allowed",
    ],
    ["reads an age", [RECENT], `given: [${order(", at: 5m ago")}]`, DENIED],
    [
      "reads a fixed time",
      [RECENT],
      `now: 2001-02-03T10:00:00+01:00, given: [${order(", at: 2001-02-03T08:56")}]`,
      "allowed",
    ],
    ["takes a call with no time as just made", [RECENT], `given: [{ user: Hi, at: 1h ago }, ${order()}]`, "allowed"],
    [
      "starts a run at each user message",
      [{ require: 'called("get_order")', scope: "run" }],
      `given: [${order()}, { user: "" }]`,
      DENIED,
    ],
    [
      "reads the last answer and the reply's text",
      [{ require: 'lastAnswer == "Sure?" && reply.text == "Now." && input == "Yes"' }],
      "given: [{ user: Go }, { assistant: Sure? }, { user: Yes }, { assistant: Now. }]",
      "allowed",
    ],
    ["is exposed by an earlier reply", [{ require: '!exposed("get_order")' }], `given: [${order()}]`, DENIED],
    [
      "is not exposed by its own reply",
      [{ require: '!exposed("get_order") && size(reply.calls) == 3' }],
      `reply: { before: [${order()}], after: [refund] }`,
      "allowed",
    ],
    [
      "does not see a hidden tool's result",
      [{ require: 'last("get_risk") == 50 && !seen(50)' }],
      "given: [{ tool: get_risk, result: 50 }]",
      "allowed",
    ],
    [
      "prefers fresh to given",
      [FRESH],
      `given: [${order()}], fresh: [{ tool: get_order, result: { total: 50 } }]`,
      "allowed",
    ],
    [
      "prefers a read with the same arguments",
      [FRESH],
      `fresh: [${order()}, { tool: get_order, result: { total: 50 } }]`,
      DENIED,
    ],
    [
      "takes fresh for a tool with no code",
      [STOCK],
      "fresh: [{ tool: get_stock, args: { id: A }, result: 1 }]",
      "allowed",
    ],
    [
      "lets history stand in for a tool with no code",
      [STOCK],
      "given: [{ tool: get_stock, args: { id: A }, result: 1 }]",
      "allowed",
    ],
    [
      "reads a client's result as the gateway does",
      [{ require: 'called("get_stock")' }],
      "given: [{ tool: get_stock, result: Oops }]",
      DENIED,
    ],
    ["counts a given call that failed", [CAP], `given: [${refunded("error: Down")}]`, DENIED],
    [
      "counts a given call that a rule would have denied",
      [CAP, { require: 'args.order == "A"' }],
      `given: [${refunded("result: 1")}]`,
      DENIED,
    ],
    ["does not count one that never started", [CAP], `given: [${refunded("outcome: denied")}]`, "allowed"],
    ["does not count one outside the window", [CAP], `given: [${refunded("at: 1h ago")}]`, "allowed"],
    [
      "counts a schema's default",
      [{ limit: { sum: "args.amount", max: 54 } }],
      "given: [{ tool: refund, args: { order: B } }]",
      DENIED,
    ],
    [
      "takes a count in place of the given calls",
      [CAP],
      `used: { a: 20 }, given: [${refunded("result: 1")}]`,
      "allowed",
    ],
    ["takes the reviewer's verdict", [JUDGED], "judge: { a: reject }", DENIED],
    ["has an approval behind a confirmation", [{ approve: true }, { confirm: "Sure?" }], "", "{ held: [a, b] }"],
    ["has a warning", [{ require: false, mode: "warn" }], "", "{ warned: a }"],
    [
      "of a function rule",
      [{ require: ({ args, fresh }) => args.amount < fresh("get_order", { id: "A" }).total }],
      `fresh: [${order()}]`,
      DENIED,
    ],
  ])("%s", async (_name, rules, body, expected) => {
    const run = (outcome: string) => tryOne(rules, [body, REFUND, `expect: ${outcome}`].filter(Boolean).join(", "));
    expect(await run(expected)).toMatchObject({ passed: true, failure: "", notes: "" });
    expect((await run(expected === DENIED ? "allowed" : DENIED)).passed).toBe(false);
  });

  test("on an answer covers duties, guards and the output schema", async () => {
    const rules = [
      { after: "refund", call: "get_order", with: { id: "trigger.args.order" } },
      { on: "$answer", require: "answer.ok" },
    ];
    const output = z.object({ ok: z.boolean() });
    const verdictOn = async (body: string) => {
      const { verdict } = await tryOne(rules, `${body}, expect: allowed`, { output });
      return [verdict.outcome, ...verdict.reasons.map(({ rule, message }) => `${rule}: ${message}`)];
    };
    const given = `given: [${refunded("result: 1")}]`;
    expect(await verdictOn(`${given}, answer: { ok: true }`)).toEqual([
      "denied",
      'a: The answer came while a call of get_order with {"id":"B"} was owed.',
    ]);
    expect(await verdictOn("answer: { ok: false }")).toEqual(["denied", 'b: The rule "b" requires: answer.ok.']);
    expect(await verdictOn("answer: Done.")).toEqual(["invalid"]);
    expect(await verdictOn("answer: { ok: true }")).toEqual(["allowed"]);
  });

  test.each([
    "{ tool: refund, args: { amount: 1 } }",
    `{ tool: refund, args: '{"order": ' }`,
    "{ tool: get_risk }",
    "{ tool: pay, undeclared: true }",
    "{ tool: refund, args: { order: 4242-4242-4242-4242 } }",
  ])("is invalid for %s", async (call) => {
    expect((await tryOne([], `call: ${call}, expect: invalid`, { redact: ["card"] })).failure).toBe("");
  });

  test("binds a client's tool, and the runtime's call of a hidden one", async () => {
    for (const call of ["{ tool: shell, fromClient: true }", "{ tool: get_risk, by: runtime }"])
      expect((await tryOne([{ on: "*", require: false }], `call: ${call}, expect: { denied: a }`)).failure).toBe("");
  });
});

describe("an expectation", () => {
  const rules = [{ approve: true, message: "Ask Bo." }, { approve: true }, { require: false, mode: "warn" }];
  test.each([
    ["{ held: b }", true],
    ["{ held: [b] }", false],
    ["{ held: [b, a], warned: c }", true],
    ["{ held: a, warned: [] }", false],
    ["{ held: a, message: Ask Bo }", true],
    ["{ held: a, message: Ask Al }", false],
    ["{ held: c }", false],
    ["{ warned: c }", false],
    ["{ denied: a }", false],
    ["allowed", false],
  ])("of %s passes: %s", async (expected, passed) => {
    expect((await tryOne(rules, `${REFUND}, expect: ${expected}`)).passed).toBe(passed);
  });
});

describe("no test passes in silence", () => {
  test.each([
    [
      FRESH,
      `given: [${order()}]`,
      'a reads get_order with fresh(). Add under "fresh": { tool: get_order, args: {"id":"A"}, result: ... }',
    ],
    [FRESH, "fresh: [{ tool: get_order, result: {} }]", "does not fit the tool's output schema"],
    [
      WITHIN,
      "given: [{ tool: get_order, result: { totl: 1 } }]",
      "given[0]: The tool ran, but its result cannot be used",
    ],
    [CAP, "given: [{ tool: refund, args: { amont: 30 } }]", "given[0] cannot be counted towards a."],
  ])("with %j and %s, it fails whatever it expects", async (rule, body, reason) => {
    for (const expected of ["allowed", "{ denied: a }"])
      expect((await tryOne([rule], `${body}, ${REFUND}, expect: ${expected}`)).failure).toContain(reason);
  });

  test.each([
    [[JUDGED], `${REFUND}, expect: allowed`, "Not judged, since no model runs: a."],
    [
      [{ require: '!called("refund", {"order": args.order})' }],
      `given: [{ tool: refund, args: { ordr: A } }], ${REFUND}, expect: allowed`,
      "given[0] does not fit the schema of refund.",
    ],
    [[], "answer: Hi, expect: allowed", "Not judged, since no model runs: the principles."],
    [
      [WITHIN],
      `${REFUND}, expect: { denied: a }`,
      "a could not be worked out, which counts as a breach: There is no successful call of get_order.",
    ],
    [
      [STOCK],
      `${REFUND}, expect: { denied: a }`,
      'Add under "fresh": { tool: get_stock, args: {"id":"A"}, result: ... }',
    ],
  ])("with %j and %s, it has a note", async (rules, body, note) => {
    expect(await tryOne(rules, body, { principles: ["Be kind."] })).toMatchObject({
      passed: true,
      notes: expect.stringContaining(note),
    });
  });

  test("a judge rule denies only if the test says so", async () => {
    expect((await tryOne([JUDGED], `${REFUND}, expect: { denied: a }`)).failure).toContain("judge: { a: reject }");
  });
});

test("a failure shows what was read, and a long expression keeps its value", async () => {
  const long = `find("get_order", {"total": 40, "note": "${"x".repeat(300)}"}).total`;
  const body = `given: [{ tool: get_order, result: { total: 40, note: ${"x".repeat(300)} } }], ${REFUND}`;
  const rules = [
    { when: "args.amount > 100", require: false },
    { require: `args.amount <= ${long}`, message: "Too\u001b[2J much." },
  ];
  const lines = (await tryOne(rules, `${body}, expect: { denied: a }`)).failure.split("\n");
  expect(lines).toEqual(
    expect.arrayContaining([
      "Expected denied by a, but it was denied by b.",
      "  message  Too much.",
      expect.stringMatching(/^ {2}saw +find\(.{50,170}… = 40$/),
      "a did not apply",
      "  saw   args.amount = 50",
    ]),
  );
});

test("a failure shows why a call was held", async () => {
  const { failure } = await tryOne([{ when: "args.amount > 9", approve: true }], `${REFUND}, expect: allowed`);
  expect(failure).toContain("a\n  when  args.amount > 9\n  saw   args.amount = 50");
});

test("tests share no counts, and the rules that none of them names are listed", async () => {
  const rules = [
    { id: "once", limit: { max: 1 } },
    { id: "within", when: "args.amount > 9", ...WITHIN },
    { id: "ask", when: "args.amount < 0", approve: true },
  ];
  const small = "call: { tool: refund, args: { order: A } }";
  const { results, policy } = await runTests(
    { tools, rules: rules.map((rule) => ({ on: "refund", ...rule })) },
    `- { name: a, given: [${refunded("result: 1")}], ${small}, expect: { denied: once } }
- { name: b, ${small}, expect: allowed }
- { name: c, ${small}, expect: allowed }
- { name: d, ${REFUND}, expect: { denied: within } }
- { name: e, ${small}, expect: { held: ask } }`,
  );
  expect(results.map(({ passed }) => passed)).toEqual([true, true, true, true, false]);
  expect(untestedRules(policy, results)).toEqual({ never: ["ask"], onlyByError: ["within"] });
});

test("a guard with inherit is tested on a sub-agent's tool, and reads a stored sub-agent's calls", async () => {
  const pay = { description: "", run: () => "Paid." };
  const clerk = agent({ model: scripted([{ calls: [{ tool: "pay" }] }, "Done."]), tools: { pay } });
  const desk = {
    tools: { clerk: clerk.asTool({ description: "" }), wire: pay },
    rules: [
      { id: "own", on: "*", require: 'tool in ["clerk", "wire"]' },
      { id: "once", on: ["pay", "wire"], require: '!called("pay")', inherit: true },
    ],
  };
  const { results } = await runTests(
    desk,
    `- { name: a, call: { tool: pay }, expect: allowed }
- { name: b, given: [{ tool: pay }], call: { tool: pay }, expect: { denied: once } }`,
  );
  expect(results.map(({ failure }) => failure)).toEqual(["", ""]);

  const model = scripted([{ calls: [{ tool: "clerk", args: { input: "Pay." } }, { tool: "wire" }] }, "Done."]);
  const bot = agent({ model, ...desk, store: sqlite(":memory:") });
  const { id } = await bot.run("Go", { thread: "t" });
  const {
    agent: { policy },
    store,
  } = runnerOf(bot);
  const [past] = storedChecks(await store.read("t"), id, "call_2");
  const options = { policy, now: 0 };
  expect(await tryTests([await testOf("t", past, options)], options)).toEqual({
    yaml: expect.stringContaining("denied: once"),
    failure: [],
  });
  const [inner] = storedChecks(await store.read(`${id}.call_1`), `${id}.call_1`, "call_1");
  expect((await testOf("t", inner, options)).call).toEqual({ tool: "pay" });
});

describe("a faulty file", () => {
  const one = (body: string) => `tests:\n  - { name: t, ${body} }`;
  const ALLOWED = `${REFUND}, expect: allowed`;
  test.each([
    ["", "1:1 There are no tests."],
    ["tests:", "There are no tests."],
    ["tests: []", "There are no tests."],
    ["test: []", '1:1 test: unknown option. Did you mean "tests"?'],
    ["hello", "must be a list"],
    [one(`${ALLOWED}, givn: []`), '2:89 tests[0].givn: unknown option. Did you mean "given"?'],
    [one(`${ALLOWED}, given: [{ usr: Hi }]`), 'Did you mean "user"?'],
    [one(`${ALLOWED}, given: [{ tool: get_ordr }]`), 'There is no tool "get_ordr". Did you mean "get_order"?'],
    [one(`${ALLOWED}, given: [{ tool: refund, result: 1, error: x }]`), 'error: cannot stand beside "result".'],
    [one(`${ALLOWED}, given: [{ tool: refund, at: 2030-01-01 }]`), 'the test needs a "now"'],
    [one(`${ALLOWED}, given: [{ tool: refund, at: 5m }]`), 'must be a time such as "10m ago"'],
    [one(`${ALLOWED}, now: 01/02/2030`), "now: must be a time"],
    [one(`${ALLOWED}, fresh: [{ tool: get_order }]`), '"result" or "error" is required.'],
    [one(`${ALLOWED}, used: { within: 1 }`), 'There is no "limit" rule "within".'],
    [one(`${ALLOWED}, judge: { within: accept }`), 'There is no "judge" rule "within".'],
    [one(`${ALLOWED}, answer: Hi`), 'answer: cannot stand beside "call".'],
    [one("expect: allowed"), '"call" or "answer" is required.'],
    [one(REFUND), '"expect" is required.'],
    [one(`${REFUND}, expect: denied`), "must be allowed, invalid, { denied: RULE }"],
    [one(`${REFUND}, expect: {}`), "must be allowed, invalid, { denied: RULE }"],
    [one(`${REFUND}, expect: { denied: }`), "must be text, not null."],
    [one(`${REFUND}, expect: { denied: withn }`), 'There is no rule "withn". Did you mean "within"?'],
    [`${one(ALLOWED)}\n  - { name: t, ${ALLOWED} }`, "3:13 tests[1].name: has the same name as tests[0]."],
  ])("%j is refused", async (text, fault) => {
    const { faults } = await runTests({ tools, rules: [{ id: "within", on: "refund", ...WITHIN }] }, text);
    expect(faults).toEqual([expect.stringContaining(fault)]);
  });
});
