import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { project } from "../cli/support.ts";
import { warningsOf } from "./lint-support.ts";
import { echo } from "./support.ts";

const withAmount = (amount: object, more = {}) => ({ type: "object", properties: { amount }, ...more });
const TOOLS = { pay: { ...echo, tags: ["money"] }, a: echo, b: echo, secret: { ...echo, hidden: true } };

/** The rules are on `pay` unless they say otherwise, and are named r0, r1 and so on. */
function lint(rules: object[], { input = echo.input, ...options }: Record<string, unknown> = {}): string[] {
  const named = rules.map((rule, i) => ({ id: `r${i}`, ...("call" in rule ? {} : { on: "pay" }), ...rule }));
  const tools = { ...TOOLS, pay: { ...TOOLS.pay, input }, ...(options.tools as object) };
  return warningsOf({ ...options, tools, rules: named }).map(({ place, message }) => `${place}: ${message}`);
}

const cap = { require: "args.amount <= 500" };
const large = { when: "args.amount > 1000", approve: true };

test("a rule that forbids outright is quoted as a ban", () => {
  expect(lint([{ when: "args.amount > 100", require: false }, large])).toEqual([
    expect.stringContaining('args.amount > 1000 contradicts the ban on args.amount > 100 in "r0".'),
  ]);
});

test("a tool that needs an earlier attempt of itself can never be called", () => {
  expect(lint([{ require: 'attempts("pay") > 0' }])).toEqual([
    expect.stringContaining("an earlier call of pay itself"),
  ]);
});

describe("in one expression", () => {
  test.each([
    "args.amount > 100 && args.amount < 50",
    "args.amount > 5 && args.amount <= 5",
    "args.amount >= 5 && args.amount <= 5 && args.amount != 5",
    "-5 > args.amount && args.amount == 2 * 3",
    'args.how == "cash" && args.how == "card"',
    'args.how in ["a", "b"] && !(args["how"] in ["b", "a", "c"])',
    "(args.amount < 0 || args.amount > 9) && args.amount == 4",
    "!has(args.amount) && args.amount > 0",
    "args.vip ? !args.vip : args.vip",
    "said(args.to) && !said(args.to)",
    "size(args.items) > 1 && size(args.items) < 2",
    'context.tier > 3 && context.tier == "gold"',
    "size(args.items) > 3 && args.items.size() < 2",
    'age("a") < duration("5m") && duration("1h") < age("a")',
    'now >= timestamp("2030-06-01") && now < timestamp("2030-01-01")',
  ])("%s is never true", (when) => {
    expect(lint([{ when, approve: true }])).toEqual([expect.stringMatching(/^rules\[0\].when: This is never true: /)]);
  });

  test.each([
    "args.amount >= 5 && args.amount <= 5",
    "args.amount > 1 && args.amount < 2",
    "args.amount > 100 || args.amount < 50",
    "args.amount > 100 && args.fee < 50",
    "args.amount > 100 && args.items.all(args, args.amount < 50)",
    "args.items.exists(i, i > 100) && args.items.exists(i, i < 50)",
    'age("a") < duration("1h") && age("a") > duration("59m")',
    'age("a") < duration("5m") && age("b") > duration("1h")',
    "false",
    "false && args.amount > 1",
  ])("%s gets no warning", (when) => {
    expect(lint([{ when, approve: true }])).toEqual([]);
  });

  test.each([
    ["!((args.n + 1) > 9 && (args.n + 1) < 5)", "never true: (args.n + 1) < 5 contradicts (args.n + 1) > 9."],
    ['args.how != "a" || args.how != "b"', 'never false: args.how != "a" || args.how != "b".'],
    ["args.items.all(i, i.n > 3 && i.n < 2)", "never true: i.n < 2 contradicts i.n > 3."],
  ])("a part of %s has one result", (require, message) => {
    expect(lint([{ require }])).toEqual([`rules[0].require: This part is ${message}`]);
  });

  test("a duty's condition, a name under let, and a rule that only warns are checked too", () => {
    const duty = { after: "pay", call: "a", when: "trigger.args.n > 2 && trigger.args.n < 1" };
    const trial = { when: "args.amount > top", require: "args.amount < top", mode: "warn" };
    expect(lint([duty, trial], { let: { top: 100, odd: "args.n == 1 && args.n == 2" } })).toEqual([
      "let.odd: This part is never true: args.n == 2 contradicts args.n == 1.",
      "rules[0].when: This is never true: trigger.args.n < 1 contradicts trigger.args.n > 2.",
      "rules[1].require: This rule fails whenever it applies: args.amount < top contradicts args.amount > top.",
    ]);
  });

  test("names under let that double at each step are read once each", () => {
    const steps = Array.from({ length: 40 }, (_, i) => [`n${i + 1}`, `n${i} && (n${i} || args.x${i} > 1)`]);
    const names = { n0: "args.amount > 9", ...Object.fromEntries(steps) };
    expect(lint([{ when: "n40 && args.amount < 1", approve: true }], { let: names })).toHaveLength(1);
  });
});

describe("between guards", () => {
  test.each(["pay", "tag:money", "$effects", "*"])("a cap on %s leaves an approval above it nothing to do", (on) => {
    expect(lint([{ ...cap, on }, large])).toEqual([
      'rules[1].when: This rule applies only to calls that others deny: args.amount > 1000 contradicts args.amount <= 500 in "r0".',
    ]);
  });

  test("so does a limit on the sum", () => {
    expect(lint([{ limit: { sum: "args.amount", max: 500 } }, large])).toEqual([
      expect.stringContaining('contradicts the limit of 500 on args.amount in "r0"'),
    ]);
  });

  test("only the guards that clash are named, among many", () => {
    const others = Array.from({ length: 20 }, (_, i) => ({ when: `args.x${i} > 0`, require: `args.y${i} > 0` }));
    expect(lint([cap, ...others, { require: "args.fee > 0 && args.amount > 900" }])).toEqual([
      'rules[21].require: pay can never be called: args.amount > 900 contradicts args.amount <= 500 in "r0".',
    ]);
  });

  test("tools that fail for one reason share a warning", () => {
    expect(lint([{ on: ["a", "b"], limit: { max: 0 } }])).toEqual([
      "rules[0].limit: a, b can never be called: no call meets the limit of 0.",
    ]);
  });

  test.each([
    ["the cap only warns", [{ ...cap, mode: "warn" }, large]],
    ["the cap has a condition", [{ ...cap, when: "!context.vip" }, large]],
    ["the cap's condition is a function", [{ ...cap, when: () => false }, large]],
    ["the cap has a way round", [{ require: "args.amount <= 500 || context.vip" }, large]],
    ["the approval is on another tool too", [cap, { ...large, on: ["pay", "a"] }]],
    [
      "a client may bring a tool",
      [
        { ...cap, on: ["pay", "a", "b"] },
        { ...large, on: "$effects" },
      ],
    ],
    ["they read different calls", [{ require: 'count("a") > 1' }, { require: 'count("a") < 1', scope: "run" }]],
    ["a tool is banned", [{ require: false }, large]],
    ["tools are allowed by a list", [{ on: "*", require: 'tool in ["a", "b"]' }]],
    ["a limit of 0 has a condition", [{ when: "args.amount > 5", limit: { max: 0 } }]],
    ["an amount of 0 fits a limit of 0", [{ limit: { sum: "args.amount", max: 0 } }]],
  ])("there is no warning if %s", (_, rules) => {
    expect(lint(rules)).toEqual([]);
  });

  test("an inherited guard may apply to a sub-agent's tool of the same name", () => {
    const helper = agent({ model: scripted([]), tools: { pay: echo } }).asTool({ description: "Helps" });
    const rules = [cap, { ...large, inherit: true }, { on: "a", require: 'called("pay")', inherit: true }];
    expect(lint(rules, { tools: { helper } })).toEqual([]);
    expect(lint([{ require: false }, rules[2]], { tools: { helper } })).toEqual([]);
    expect(lint(rules)).toHaveLength(1);
  });
});

describe("against the schema", () => {
  const small = { type: "number", maximum: 500 };
  const amount = z.number().max(500);

  test.each([
    ["maximum", withAmount(small)],
    ["exclusiveMaximum", withAmount({ exclusiveMaximum: 1000.5, type: "integer" })],
    ["enum", withAmount({ enum: [10, 1000] })],
    ["const", withAmount({ const: 7 })],
    ["a union with null", withAmount({ anyOf: [small, { type: "null" }] })],
    ["a reference", withAmount({ $ref: "#/$defs/Small" }, { $defs: { Small: small } })],
    ["a default within bounds", withAmount({ ...small, default: 1 })],
    ["Zod", z.object({ amount: amount.optional(), at: z.string().transform((text) => text.length) })],
  ])("%s", (_, input) => {
    expect(lint([large], { input })).toEqual([
      "rules[0].when: This is never true: args.amount > 1000 contradicts the schema of pay.",
    ]);
  });

  test.each([
    ["a default outside the bounds", withAmount({ ...small, default: 2000 })],
    ["a default beside them", withAmount(small, { allOf: [withAmount({ default: 2000 })] })],
    ["one branch of a union", withAmount({ anyOf: [small, { minimum: 2000 }] })],
    ["a transform", z.object({ amount: amount.transform((n) => n * 100) })],
    ["an overwrite", z.object({ amount: amount.overwrite((n) => n * 100).optional() })],
    ["an overwrite of the whole", z.object({ amount }).overwrite((args) => ({ amount: args.amount * 100 }))],
    ["a catch", z.object({ amount: amount.catch(2000) })],
    ["a generated default", z.object({ amount: amount.default(() => Math.random() * 1100) })],
  ])("a value may get past them by %s", (_, input) => {
    expect(lint([large], { input })).toEqual([]);
  });

  test("a guard that only repeats the schema is left alone", () => {
    expect(lint([cap], { input: withAmount(small) })).toEqual([]);
  });

  test("no whole number may lie between two bounds", () => {
    expect(
      lint([{ require: "args.amount > 1 && args.amount < 2" }], { input: withAmount({ type: "integer" }) }),
    ).toEqual([
      "rules[0].require: pay can never be called: args.amount < 2 contradicts args.amount > 1 and the schema of pay.",
    ]);
  });
});

describe("prerequisites", () => {
  const needs = (on: string, require: string) => ({ on, require });

  test.each([
    'called("pay")',
    'count("pay") >= 1',
    'size(results("pay")) > 0',
    'last("pay").total > args.amount',
    'age("pay") < duration("5m")',
    'find("pay", {"id": 1}).open',
    'found(["pay"], {"id": 1})',
  ])("%s on that tool is never met", (require) => {
    expect(lint([{ require }])).toEqual([
      `rules[0].require: pay can never be called: ${require} needs an earlier call of pay itself.`,
    ]);
  });

  test("two tools wait for each other, and so do the duty and the answer that need them", () => {
    const rules = [
      needs("a", 'called("b")'),
      needs("b", 'called("a")'),
      { call: "a" },
      needs("$answer", 'called("b")'),
    ];
    expect(lint(rules)).toEqual([
      'rules[0].require: a can never be called: called("b") needs an earlier call of b, which can never be called.',
      'rules[1].require: b can never be called: called("a") needs an earlier call of a, which can never be called.',
      "rules[2].call: a can never be called, so this duty can never be met.",
      'rules[3].require: No answer can ever be given: called("b") needs an earlier call of b, which can never be called.',
    ]);
  });

  test.each([
    ["which is hidden", [{ require: 'called("secret")' }]],
    [
      "which is hidden",
      [{ require: 'called("secret")' }, { after: "a", call: "secret", args: {} }, needs("a", "false")],
    ],
    ["a tag that no tool has", [{ require: 'called("tag:checks")' }]],
    ["a, which can never be called", [{ require: 'called("a")' }, needs("a", "false")]],
  ])("a tool needs one %s", (why, rules) => {
    expect(lint(rules)[0]).toMatch(new RegExp(`^rules\\[0\\].require: pay can never be called: .*${why}`));
  });

  test.each([
    [[{ require: '!called("pay")' }]],
    [[{ require: 'count("pay") < 3' }]],
    [[{ require: '!called("pay") || age("pay") > duration("1m")' }]],
    [[{ require: 'cel.bind(isFirst, !called("pay"), isFirst || last("pay").ok)' }]],
    [[{ require: '(called("pay") ? last("pay").total : 0) < 5' }]],
    [[{ require: 'args.items.all(item, last("pay").ok)' }]],
    [[{ require: 'called(["pay", "a"])' }]],
    [[{ require: 'called("pay")', when: "args.again" }]],
    [[{ require: 'called("secret")' }, { after: "a", call: "secret", args: {} }]],
    [[{ require: 'called("a")' }, needs("a", 'called("b")')]],
    [[needs("a", 'called("b")'), { ...needs("b", 'called("a")'), mode: "warn" }]],
  ])("%j can be met", (rules) => {
    expect(lint(rules)).toEqual([]);
  });
});

test("check places warnings, names each source's unguarded effects, and fails on a warning only with --strict", async () => {
  const many = Array.from({ length: 40 }, (_, i) => `write_${i}`);
  const head = `tools:
  - { schemas: ./few.json, readOnly: [look] }
  - schemas: ./many.json
rules:
  - { id: cap, on: pay, require: args.amount <= 500 }
`;
  const schemas = (names: string[]) => JSON.stringify(names.map((name) => ({ name, parameters: { type: "object" } })));
  const { bylaw } = await project([], {
    "notes.yaml": head,
    "warnings.yaml": `${head}include: [./shared.yaml]\n`,
    "shared.yaml": "rules:\n  - { id: large, on: pay, when: args.amount > 1000, approve: true }\n",
    "few.json": schemas(["look", "pay", "mail"]),
    "many.json": schemas(many),
  });
  const [plain, strict, notes] = await Promise.all([
    bylaw("check", "warnings.yaml"),
    bylaw("check", "warnings.yaml", "--strict"),
    bylaw("check", "notes.yaml", "--strict"),
  ]);
  expect(plain.stderr.trimEnd().split("\n")).toEqual([
    expect.stringMatching(
      /^warning: shared.yaml:2:33: rules\[0\].when: This rule applies only to calls that others deny/,
    ),
    expect.stringMatching(/^note: warnings.yaml:2:5: tools\[0\]: The effect mail has no guard\./),
    expect.stringMatching(`^note: warnings.yaml:3:5: tools.1.: 40 effects have no guard.*: ${many.join(", ")}.$`),
  ]);
  expect([plain, strict, notes].map(({ code, stdout }) => [code, stdout])).toEqual([
    [0, "! warnings.yaml has no faults (43 tools, 2 rules, 0 principles), but 1 warning and 2 notes\n"],
    [1, "✗ warnings.yaml has no faults (43 tools, 2 rules, 0 principles), but 1 warning and 2 notes\n"],
    [0, "✓ notes.yaml has no faults (43 tools, 1 rule, 0 principles), but 2 notes\n"],
  ]);
});
