// The loop and the audit are the references: each call that they checked becomes a test, which must give their verdict.
import { setImmediate as tick } from "node:timers/promises";
import { agent, ToolResult } from "bylaw";
import { scripted } from "bylaw/testing";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { parseData } from "../../src/agent-file/document.ts";
import { auditConversation } from "../../src/audit/auditor.ts";
import { openCounts } from "../../src/audit/counts.ts";
import { compilePolicy } from "../../src/check/policy.ts";
import { tryTests } from "../../src/cli/print-test.ts";
import { escaped } from "../../src/cli/terminal.ts";
import { auditedCheck } from "../../src/eval/rule-tests/audited.ts";
import { testOf } from "../../src/eval/rule-tests/from-call.ts";
import { storedChecks } from "../../src/eval/rule-tests/stored.ts";
import { testAsYaml } from "../../src/eval/rule-tests/write.ts";
import { runnerOf } from "../../src/run/agent.ts";

const RULES = [
  { on: "pay", require: 'called("peek")', scope: "run" },
  { on: "pay", require: 'attempts("pay", {"n": args.n}) == 0' },
  { on: "pay", require: 'last("peek") != "1"' },
  { on: "pay", require: 'fresh("peek", {"n": args.n}) != "1"' },
  { on: "pay", require: 'fresh("secret", {"n": args.n}) < 2' },
  { on: "pay", require: "args.n < 2", mode: "warn" },
  { on: "pay", require: "said(args.n)" },
  { on: "pay", require: "said(args.n)", scope: "run" },
  { on: "pay", require: "seen(args.n)" },
  { on: "pay", require: '!exposed("peek")' },
  { on: "pay", require: 'age("list") < duration("90s")' },
  { on: "*", require: 'size(reply.calls) < 3 && reply.text != "Wait."' },
  { on: "peek", require: 'lastAnswer != "Early." && input != "2"' },
  { on: "peek", require: "args.n != context.banned" },
  { on: "pay", approve: true },
  { on: "pay", when: 'count("pay") == 0', approve: true },
  { on: "pay", when: "args.n > 0", confirm: "Pay {{ args.n }}?" },
  { on: "list", judge: "It is needed." },
  { after: "list", each: "trigger.result", call: "peek", with: { n: "item" } },
  { after: "peek", call: "secret", with: { n: "trigger.args.n" } },
].map((rule, i) => ({ id: `rule-${i}`, ...rule }));
const LIMITS = [
  { id: "once", on: "pay", limit: { per: "args.n", max: 1 } },
  { id: "rate", on: ["pay", "peek"], limit: { sum: "args.n", per: "context.banned", within: "2m", max: 3 } },
];

const toolOf = (result: (n: number) => unknown, more: object) => ({
  description: "A tool that fails on 3",
  input: { type: "object", properties: { n: { type: "integer" } }, required: ["n"] },
  ...more,
  async run({ n }) {
    await tick();
    if (n === 3) throw new Error("Failed");
    return result(n);
  },
});
const tools = {
  list: toolOf((n) => [n, 1], { readOnly: true }),
  peek: toolOf((n) => new ToolResult({ value: String(n) }), { readOnly: true }),
  secret: toolOf((n) => n, { readOnly: true, hidden: true }),
  pay: toolOf((n) => (n === 2 ? "no number" : n), { output: { type: "number" } }),
};

const anyCall = fc.record({
  tool: fc.constantFrom("list", "peek", "peek", "pay", "pay", "pay", "pay", "unheard_of"),
  args: fc.record({ n: fc.constantFrom(0, 0, 1, 1, 1, 2, 2, 3, "wrong type") }),
});
const anyCalls = fc.record({
  text: fc.constantFrom("", "", "Wait."),
  calls: fc.array(anyCall, { minLength: 1, maxLength: 3 }),
});
const anyRules = fc
  .tuple(fc.subarray(RULES, { minLength: 1, maxLength: 4 }), fc.subarray(LIMITS))
  .map((lists) => lists.flat());

/** The user declines a payment with a message, which a rule then reads. */
const DECLINED = [
  RULES.filter(({ confirm, require }) => confirm || require === "said(args.n)"),
  [2, 0].map((n) => ({ calls: [{ tool: "pay", args: { n } }] })),
  [{ input: "2", thread: "a", banned: 0 }],
];

const KINDS = ["allowed", "denied", "held", "warned", "invalid"];

function kindOf(yaml: string): string {
  const [{ expect }] = parse(yaml);
  return typeof expect === "string" ? expect : Object.keys(expect)[0];
}

test("every stored call becomes a test that passes", async () => {
  const features = ["used:", "fresh:", "judge:", "sameRun:", "by: runtime"];
  const seen = new Set<string>();
  const anyTurn = fc.record({
    input: fc.constantFrom("1", "2", "0 and 1"),
    thread: fc.constantFrom("a", "a", "b"),
    banned: fc.nat(2),
  });
  const anyReplies = fc.array(fc.oneof({ weight: 3, arbitrary: anyCalls }, fc.constant("Early.")), {
    minLength: 3,
    maxLength: 7,
  });
  await fc.assert(
    fc.asyncProperty(
      anyRules,
      anyReplies,
      fc.array(anyTurn, { minLength: 2, maxLength: 4 }),
      async (rules, replies, turns) => {
        let [step, judged] = [0, 0];
        const reviewer = scripted(() =>
          JSON.stringify({ acceptable: judged++ % 2 === 0, principle: null, critique: "No." }),
        );
        const bot = agent({ model: scripted(() => replies[step++] ?? "Done."), reviewer, tools, rules });
        for (const { input, thread, banned } of turns) {
          let result = await bot.run(input, { thread, context: { banned } });
          while (result.status === "paused") {
            const { call, args, kind } = result.pending[0];
            const approval = [{ approve: true, args: { n: 1 } }, { approve: true }, { deny: "" }][args.n % 3];
            if (kind === "confirmation") result = await bot.run(args.n === 1 ? "yes" : "Make it 0.", { thread });
            else result = await bot.resume(result.id, { decisions: { [call]: approval } });
          }
        }
        const {
          agent: { policy },
          store,
        } = runnerOf(bot);
        const options = { policy, now: 0 };
        for (const log of [await store.read("a"), await store.read("b")]) {
          for (const { run, call } of log.filter(({ type }) => type === "call.proposed")) {
            const tests = await Promise.all(
              [...storedChecks(log, run, call)].map((past) => testOf(call, past, options)),
            );
            const isChecked = log.some((event) => event.call === call && event.policy && event.type !== "review");
            if (tests.length === 0 && !isChecked) continue;
            const { yaml, failure } = await tryTests(tests, options);
            expect(failure, yaml).toEqual([]);
            for (const each of [kindOf(yaml), ...features.filter((key) => yaml.includes(key))]) seen.add(each);
          }
        }
      },
    ),
    { numRuns: 40, seed: 16, examples: [DECLINED] },
  );
  expect(seen).toEqual(new Set([...KINDS, ...features]));
});

test("every audited call becomes a test with the audit's verdict", async () => {
  const seen = new Set<string>();
  const anyResult = fc.constantFrom("1", '"1"', "[0, 2]", "Error: down", "{'n': 1}", "plain", undefined);
  const anyTurn = fc.record({
    user: fc.constantFrom("1", "2", "", undefined),
    reply: anyCalls,
    results: fc.tuple(anyResult, anyResult, anyResult),
    gap: fc.nat(100_000),
  });
  const anyLog = fc.array(fc.array(anyTurn, { minLength: 1, maxLength: 4 }), { minLength: 1, maxLength: 2 });
  await fc.assert(
    fc.asyncProperty(anyRules, anyLog, fc.boolean(), async (rules, log, isNowFixed) => {
      const options = { policy: compilePolicy({ tools, rules }), now: 1e12, isNowFixed, counts: await openCounts() };
      let [at, ids] = [1.5e12, 0];
      for (const turns of log) {
        const messages = turns.flatMap(({ user, reply: { text, calls }, results, gap }) => {
          const parts = calls.map(({ tool, args }) => ({ type: "call", id: `c${ids++}`, name: tool, args }));
          at += gap;
          return [
            ...(user === undefined
              ? []
              : [
                  { role: "assistant", parts: [{ type: "text", text: "Early." }] },
                  { role: "user", text: user },
                ]),
            { role: "assistant", parts: [{ type: "text", text }, ...parts], at },
            ...parts.flatMap(({ id, name }, i) =>
              results[i] ? { role: "tool", call: id, name, text: results[i], at: at + i } : [],
            ),
          ];
        });
        const tests = [];
        const beforeCall = async (thread, call, ports) => {
          tests.push(await testOf(call.id, await auditedCheck(options.policy, thread, call, ports), options));
        };
        const { checks } = await auditConversation(
          { id: 1, messages, context: { banned: 1 }, repeated: 0 },
          { ...options, beforeCall },
        );
        for (const { call, invalid, outcomes } of checks) {
          if (call === null || outcomes.some(({ status }) => status === "undecided")) continue;
          const { yaml, failure } = await tryTests([tests[call]], options);
          const audited = ["denied", "held", "warned"].find((kind) => outcomes.some(({ status }) => status === kind));
          expect([failure, kindOf(yaml)], yaml).toEqual([[], invalid ? "invalid" : (audited ?? "allowed")]);
          seen.add(kindOf(yaml));
        }
      }
    }),
    { numRuns: 30, seed: 16 },
  );
  expect(seen).toEqual(new Set(KINDS));
});

test("any value is written so that it reads back the same, and prints safely", () => {
  const tricky = [
    "<<",
    "__proto__",
    "null",
    "1e3",
    "0o7",
    "a: b",
    "a #b",
    "- a",
    "*a",
    "a,b",
    "a:",
    "a ",
    "\r\n",
    "\u001b[2J",
    "\u202e",
    "\u2028",
    "\u0085",
    "\ud800",
    "\u3164",
    "k".repeat(1100),
    "```",
    "",
  ];
  const text = fc.oneof(fc.constantFrom(...tricky), fc.string({ unit: "binary" }), fc.string());
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { depthSize: "small" },
      text,
      fc.constantFrom(null, true, 0.1, 2 ** 60, 1e21, -5e-9),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.array(fc.tuple(text, tie("value")), { maxLength: 3 }).map(Object.fromEntries),
    ),
  }));
  fc.assert(
    fc.property(text, value, (user, result) => {
      const written = { name: user, given: [{ user }, { tool: "t", result }], context: result };
      const yaml = escaped(testAsYaml(written));
      expect(yaml).not.toMatch(/(?!\n)[\p{Cc}\p{Cs}\u202e]/u);
      expect(JSON.stringify(parseData("t.yaml", `tests:\n${yaml}${yaml}`).value)).toBe(
        JSON.stringify({ tests: [written, written] }),
      );
    }),
    { numRuns: 300, seed: 16 },
  );
});
