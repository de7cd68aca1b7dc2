// The loop is the reference: the same replies are run under two sets of rules, and a replay of the first run under
// the second set must tell what the second run did.
import { setImmediate as tick } from "node:timers/promises";
import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import fc from "fast-check";
import { expect, test } from "vitest";
import { replayRun } from "../../src/eval/replay/replay.ts";
import { runnerOf } from "../../src/run/agent.ts";
import { expectStoredVerdicts } from "../guarantees/stored-audit.ts";

const RULES = [
  { on: "pay", require: 'called("peek")' },
  { on: "pay", require: 'attempts("pay", {"n": args.n}) == 0' },
  { on: "peek", require: 'args.n in last("list")' },
  { on: "peek", require: 'count("peek") < 2' },
  { on: "pay", require: "args.n < 2", mode: "warn" },
  { on: "pay", approve: true },
  { on: "pay", when: 'count("pay") == 0', approve: true },
  { on: "peek", when: "args.n == 1", approve: true },
  { on: "list", judge: "It is needed." },
  { on: "$answer", require: 'answer != "Early." || called("pay")' },
  { call: "list" },
  { after: "list", each: "trigger.result", call: "peek", with: { n: "item" } },
  { after: "peek", when: "trigger.args.n == 0", call: "pay", args: { n: 1 } },
].map((rule, i) => ({ id: `rule-${i}`, ...rule }));

const anyCall = fc.record({
  tool: fc.constantFrom("list", "peek", "pay"),
  args: fc.record({ n: fc.constantFrom(0, 0, 1, 1, 2, 2, 3, "wrong type") }),
});
const anyReply = fc.oneof(
  { weight: 12, arbitrary: fc.record({ calls: fc.array(anyCall, { minLength: 1, maxLength: 4 }) }) },
  { weight: 2, arbitrary: fc.constant("Early.") },
  fc.tuple(anyCall, anyCall).chain((calls) => fc.constantFrom({ calls, error: "Down" }, { calls, stop: "length" })),
);
const anyCase = fc.record({
  rules: fc.subarray(RULES, { maxLength: 5 }),
  toggled: fc.constantFrom(...RULES),
  replies: fc.array(anyReply, { maxLength: 4 }),
  /** How many pauses a person answers. */
  patience: fc.constantFrom(0, 1, Infinity, Infinity),
});

const toolOf = (readOnly: boolean, result: (n: number) => unknown) => ({
  description: "A tool that fails on 3",
  input: { type: "object", properties: { n: { type: "integer" } }, required: ["n"] },
  readOnly,
  async run({ n }) {
    await tick();
    if (n === 3) throw new Error("Failed");
    return result(n);
  },
});
const tools = { list: toolOf(true, (n) => [n, 1]), peek: toolOf(true, (n) => n), pay: toolOf(false, (n) => n) };

async function play(rules, replies, patience) {
  let step = 0;
  const verdict = JSON.stringify({ acceptable: true, principle: null, critique: null });
  const model = scripted(() => replies[step++] ?? "Done.");
  const bot = agent({ model, reviewer: scripted(() => verdict), tools, rules });
  let result = await bot.run("Go", { thread: "t" });
  for (let answered = 0; result.status === "paused" && answered < patience; answered++) {
    const { call, args } = result.pending.at(-1);
    result = await bot.resume(result.id, { decisions: { [call]: args.n === 2 ? { deny: "" } : { approve: true } } });
  }
  const { agent: compiled, store } = runnerOf(bot);
  return { result, policy: compiled.policy, log: await store.read("t") };
}

test("a replay finds nothing under the same rules, and under others finds what the loop does", async () => {
  const seen = { same: 0, denied: 0, allowed: 0, held: 0, owed: 0, rejected: 0 };
  const essentials = ({ status, calls }) => [
    status,
    calls.map(({ tool, args, by, outcome }) => [tool, args, by, outcome]),
  ];
  await fc.assert(
    fc.asyncProperty(anyCase, async ({ rules, toggled, replies, patience }) => {
      const then = await play(rules, replies, patience);
      const again = await replayRun(then.policy, then.log, then.result.id);
      expect([again.changes, again.stopped, again.replies.replayed]).toEqual([[], undefined, again.replies.stored]);
      await expectStoredVerdicts(then.policy, { read: async () => then.log }, "t");
      if (patience < Infinity) return;

      const today = await play(
        RULES.filter((rule) => rules.includes(rule) !== (rule === toggled)),
        replies,
        patience,
      );
      const [first] = (await replayRun(today.policy, then.log, then.result.id)).changes;
      const kind = first?.now.verdict ?? "same";
      if (kind in seen) seen[kind]++;
      const logs = (fields) => expect(today.log).toContainEqual(expect.objectContaining(fields));
      const { call, tool, args, now } = first ?? {};
      if (kind === "same") expect(essentials(today.result)).toEqual(essentials(then.result));
      if (kind === "denied") logs({ call, outcome: "denied", breach: expect.objectContaining({ rule: now.rule }) });
      if (kind === "allowed") logs({ type: "call.started", call });
      if (kind === "held") logs({ type: "call.paused", call });
      if (kind === "owed") logs({ by: "runtime", tool, args });
      if (kind === "rejected") logs({ type: "note", reason: expect.stringMatching(/reminder|critique/) });
    }),
    { numRuns: 700, seed: 20261225 },
  );
  for (const [kind, count] of Object.entries(seen)) expect(count, `cases of "${kind}"`).toBeGreaterThan(5);
});
