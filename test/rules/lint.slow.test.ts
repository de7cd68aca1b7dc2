// No warning is false: each claim is tried on the real checker, with every call from a small set of values.
import { policy } from "bylaw/policy";
import fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { warningsOf } from "./lint-support.ts";
import { faultsOf } from "./support.ts";

const NAMES = ["a", "b"];
const LETS = { top: 2, n: "args.n", big: "args.n >= top" };
const ARGS = [undefined, -1, 0, 1, 1.5, 2, 3, null, "x"].flatMap((n) =>
  [undefined, "x", "y"].map((s) => JSON.parse(JSON.stringify({ n, s }))),
);

const pick = fc.constantFrom;
const joined = (...parts: fc.Arbitrary<unknown>[]) => fc.tuple(...parts).map((texts) => texts.join(" "));
const order = pick("<", "<=", ">", ">=", "==", "!=");
const number = pick("0", "1", "2", "top", "1.5");
const atom = fc.oneof(
  { weight: 5, arbitrary: joined(pick("args.n", "n"), order, number) },
  joined(number, order, pick("args.n")),
  joined(pick("args.s"), pick("==", "!="), pick('"x"', '"y"')),
  pick("has(args.n)", "big", "args.n == null", "args.n in [1, 2]", 'args.s in ["x", "y"]', 'tool == "a"'),
  pick('called("a")', 'called("b")', 'called("tag:t")', 'last("a") == 1', 'count("b") == 0', 'count("a") > 0'),
);
const { condition } = fc.letrec<{ condition: string }>((tie) => ({
  condition: fc.oneof(
    { maxDepth: 2 },
    { weight: 3, arbitrary: atom },
    {
      weight: 3,
      arbitrary: fc
        .tuple(tie("condition"), pick("&&", "&&", "||"), tie("condition"))
        .map(([a, op, b]) => `(${a}) ${op} (${b})`),
    },
    tie("condition").map((a) => `!(${a})`),
    fc.tuple(atom, atom, atom).map(([a, b, c]) => `${a} ? ${b} : ${c}`),
  ),
}));

const guard = fc
  .tuple(
    pick("a", "a", "b", "tag:t", "*"),
    fc.option(condition, { nil: undefined, freq: 2 }),
    fc.oneof(
      { weight: 5, arbitrary: condition.map((require) => ({ require })) },
      { weight: 3, arbitrary: fc.constant({ approve: true }) },
      pick({ limit: { max: 0 } }, { limit: { sum: "args.n", max: 1 } }),
    ),
    pick({}, {}, {}, { mode: "warn" }, { scope: "run" }),
  )
  .map(([on, when, action, more]) => ({ on, when, ...action, ...more }));

const object = (n: object) => ({ type: "object", properties: { n, s: { enum: ["x", "y"] } } });
const zod = (n: z.ZodType) => z.object({ n, s: z.string().optional() });
const input = pick(
  { type: "object" },
  object({ type: "integer", minimum: 0, exclusiveMaximum: 3 }),
  object({ maximum: 1 }),
  object({ type: ["number", "null"], maximum: 1, default: 3 }),
  object({ anyOf: [{ enum: [0, null] }, { type: "number", exclusiveMinimum: 2 }] }),
  zod(z.number().max(1).optional()),
  zod(
    z
      .number()
      .max(1)
      .transform((n) => n * 3),
  ),
  zod(
    z
      .number()
      .max(1)
      .overwrite((n) => n + 2),
  ),
);

const agents = fc.tuple(input, input, fc.array(guard, { minLength: 1, maxLength: 4 })).map(([a, b, guards]) => ({
  name: "shop",
  let: LETS,
  tools: { a: { description: "", input: a, tags: ["t"] }, b: { description: "", input: b } },
  rules: guards.map((rule, i) => ({ id: `r${i}`, ...rule })),
}));

/** A conversation in which each of these tools has succeeded. */
const historyOf = (called: string[]) => [
  { role: "user", content: "Go." },
  ...called.flatMap((name) => [
    { role: "assistant", tool_calls: [{ id: name, type: "function", function: { name, arguments: '{"n":0}' } }] },
    { role: "tool", tool_call_id: name, content: "1" },
  ]),
];

/** Whether any call of the tool gets through, or as far as a person, after any of these histories. */
async function passes(options, tool: string, histories: string[][]): Promise<boolean> {
  // One policy will do: a limit counts nothing until a call has passed.
  const { check } = policy(options);
  for (const messages of histories.map(historyOf)) {
    for (const args of ARGS) {
      const { outcome } = await check({ tool, args }, { messages });
      if (outcome === "allowed" || outcome === "held") return true;
    }
  }
  return false;
}

async function isEverCalled(options, tool: string): Promise<boolean> {
  if (await passes(options, tool, [[]])) return true;
  const other = NAMES.find((name) => name !== tool);
  return (await passes(options, other, [[]])) && passes(options, tool, [[other]]);
}

/** Whether some call that the rule is on meets `require`, and gets past `others`. */
async function isEverMet(options, { on, scope }, require: string, others: object[] = []): Promise<boolean> {
  const rules = [...others, { id: "probe", on, scope, require }];
  for (const tool of on === "*" ? NAMES : [on === "b" ? "b" : "a"]) {
    const isMet =
      others.length > 0
        ? isEverCalledWith(options, rules, tool)
        : passes({ ...options, rules }, tool, [[], ["a"], ["b"], NAMES]);
    if (await isMet) return true;
  }
  return false;
}

/** The earlier calls are those that the agent's own rules allow. */
async function isEverCalledWith(options, rules: object[], tool: string): Promise<boolean> {
  const called = [];
  for (const name of NAMES) if (await isEverCalled(options, name)) called.push(name);
  return passes({ ...options, rules }, tool, [[], ...called.map((name) => [name]), called]);
}

test("every warning holds for the real checker", async () => {
  const claims = { uncallable: 0, neverTrue: 0, alwaysFails: 0, behindOthers: 0 };
  const property = fc.asyncProperty(agents, async (options) => {
    fc.pre(faultsOf(options).length === 0);
    for (const { place, message } of warningsOf(options)) {
      const rule = options.rules[Number(/\d+/.exec(place))];
      const when = rule.when ?? "true";
      const [, tools] = /^(.*?) can never be called:/.exec(message) ?? [];
      if (tools) {
        claims.uncallable++;
        for (const tool of tools.split(", ")) expect(await isEverCalled(options, tool), message).toBe(false);
      } else if (message.startsWith("This is never true")) {
        claims.neverTrue++;
        expect(await isEverMet(options, rule, when), message).toBe(false);
      } else if (message.startsWith("This rule fails")) {
        claims.alwaysFails++;
        expect(await isEverMet(options, rule, `(${when}) && (${rule.require})`), message).toBe(false);
      } else if (message.startsWith("This rule applies only")) {
        claims.behindOthers++;
        const others = options.rules.filter((each) => each !== rule);
        expect(await isEverMet(options, rule, when, others), message).toBe(false);
      } else {
        const [, part] = /^This part is never false: (.*[^…])\.$/.exec(message) ?? [];
        if (part) expect(await isEverMet(options, rule, `!(${part})`), message).toBe(false);
      }
    }
  });
  await fc.assert(property, { seed: Number(process.env.SEED ?? 16), numRuns: Number(process.env.RUNS ?? 200) });
  expect(Math.min(...Object.values(claims))).toBeGreaterThan(0);
});
