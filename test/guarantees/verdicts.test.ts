// One conversation, four ways in. The loop runs it and is the reference. The gateway, audit and replay must then give
// the same verdict on each of its calls and on its answer.
import { agent } from "bylaw";
import { server } from "bylaw/server";
import { scripted } from "bylaw/testing";
import fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { auditConversation } from "../../src/audit/auditor.ts";
import { openCounts } from "../../src/audit/counts.ts";
import { readLogs } from "../../src/audit/read-log.ts";
import { aliasOf } from "../../src/check/policy.ts";
import { replayRun } from "../../src/eval/replay/replay.ts";
import { runnerOf } from "../../src/run/agent.ts";

const RUNS = process.env.GUARANTEES_TEST === "whole" ? 1500 : 200;

/** Each tool returns the text that the test chose for the call, or fails with it. */
const TOOLS = {
  code: { readOnly: true, tags: ["untrusted"], output: { type: "string" } },
  "shop.order": { readOnly: true, input: { type: "object", properties: { n: { type: "integer", default: 1 } } } },
  pay: {
    input: z.object({
      n: z
        .int()
        .default(1)
        .transform((n) => n * 100),
      day: z.iso
        .date()
        .default("2999-01-01")
        .transform((day) => new Date(day)),
    }),
    output: { type: "object", required: ["total"] },
  },
};
const TEXTS = ["12345", '{"total": 200}', '{"total": 100}', "null", "", "true", "12345678901234567890", "Failed"];

const RULES = [
  { on: "pay", require: 'last("code") == "12345"' },
  { on: "pay", require: 'type(last("shop.order")) != string' },
  { on: "pay", require: 'called("shop.order", {"n": 1})' },
  { on: "pay", require: 'sum(results("pay").map(r, r.total)) + args.n <= 300' },
  { on: "pay", require: 'attempts("pay", {"n": args.n}) == 0', scope: "run" },
  { on: "pay", require: ({ args, now }) => args.day > now },
  { on: "shop.order", require: "said(args.n) || seen(args.n)" },
  { on: "*", require: 'count("code") < 2', mode: "warn" },
  { on: "code", require: '!called("pay")', scope: "run" },
  { on: "code", judge: "Only before any other call." },
  { on: "$effects", limit: { sum: "args.n", max: 300 } },
  { on: "tag:untrusted", limit: { max: 1 }, mode: "warn" },
  { on: "$effects", require: '!exposed("tag:untrusted") || lastAnswer != ""' },
  { on: "*", require: 'reply.calls == [tool] && attempts("$effects") < 2' },
  { on: "$answer", require: 'seen("12345") || called("pay")' },
  { on: "$answer", require: 'count("pay") < 2', mode: "warn" },
  { after: "code", when: 'trigger.result == "12345"', call: "pay" },
].map((rule, i) => ({ id: `rule-${i}`, ...rule }));

const anyCall = fc.record({
  tool: fc.constantFrom("code", "shop.order", "pay", "pay"),
  args: fc.constantFrom({}, {}, { n: 1 }, { n: 2 }, { n: "two" }, { day: "2001-01-01" }),
  text: fc.constantFrom(...TEXTS),
});
const anyCase = fc.record({
  rules: fc.subarray(RULES, { minLength: 1, maxLength: 5 }),
  /** The calls that follow each of the user's messages. */
  turns: fc.array(fc.array(anyCall, { maxLength: 4 }), { minLength: 1, maxLength: 2 }),
});

const INPUT = "Order 2, please.";
const judge = scripted(({ messages }) => JSON.stringify({ acceptable: !messages[0].text.includes("<result>") }));

function define(rules, model, run, onEvent?) {
  const tools = Object.entries(TOOLS).map(([name, tool]) => [name, { description: name, ...tool, run }]);
  const limits = { revisions: 0 };
  return agent({ model, reviewer: judge, tools: Object.fromEntries(tools), rules, limits, onEvent });
}

/** The verdict on the first call or answer among these events, in one form. */
function verdictIn(events) {
  const last = events.findIndex(({ type }) => ["call.started", "call.ended", "run.ended"].includes(type));
  const { type, outcome, breach, result } = events[last];
  const before = events.slice(0, last);
  const warned = before.flatMap((event) => (event.type === "warning" && event.breach ? [event.breach.rule] : []));
  if (type === "call.started") return { outcome: "allowed", warned };
  if (type === "call.ended") return { outcome, rule: breach?.rule, warned };
  if (result.status === "done") return { outcome: "accepted", warned };
  const isDuty = result.error.code.startsWith("duty");
  return {
    outcome: "rejected",
    rule: isDuty ? "a duty" : before.findLast((event) => event.breach && event.type === "review").rule,
    warned,
  };
}

/**
 * Runs the conversation, a call in each reply. Gives each verdict with the messages that led to it, as a client would
 * have kept them: it never hears of a call that was stopped.
 */
async function throughLoop({ rules, turns }) {
  const messages = [];
  const verdicts = [];
  let script = [];
  let current: { text: string } | undefined;
  let events = [];
  const settle = () => {
    if (!current) return;
    const { tool, args, text } = current;
    const id = `id${verdicts.length}`;
    const calls = [
      {
        id,
        type: "function",
        function: { name: aliasOf(runnerOf(bot).agent.policy, tool), arguments: JSON.stringify(args) },
      },
    ];
    const reply = tool ? { role: "assistant", tool_calls: calls } : { role: "assistant", content: text };
    const verdict = verdictIn(events);
    verdicts.push({ verdict, before: [...messages], reply, step: tool ? { calls: [{ tool, args }] } : text });
    if (verdict.outcome === "allowed") messages.push(reply, { role: "tool", tool_call_id: id, content: text });
    if (verdict.outcome === "accepted") messages.push(reply);
    [current, events] = [undefined, []];
  };
  const model = scripted(() => {
    settle();
    current = script.shift() ?? { text: "Done." };
    return current.tool ? { calls: [{ tool: current.tool, args: current.args }] } : current.text;
  });
  const run = () => (current.text === "Failed" ? Promise.reject(new Error("Failed")) : current.text);
  const bot = define(rules, model, run, (event) => current && events.push(event));
  const runs = [];
  for (const calls of turns) {
    script = [...calls];
    messages.push({ role: "user", content: INPUT });
    runs.push((await bot.run(INPUT, { thread: "t" })).id);
    settle();
  }
  return { verdicts, runs, runner: runnerOf(bot) };
}

/** The client has the tools, and the server has never seen the conversation. */
async function throughGateway(rules, policy, verdicts) {
  let events = [];
  let steps = [];
  const model = scripted(() => steps.shift() ?? { error: { status: 400 } });
  const app = server(
    define(rules, model, null, (event) => events.push(event)),
    { toolErrors: /^Failed$/ },
  );
  const tools = [...policy.names.keys()].map((name) => ({
    type: "function",
    function: { name, parameters: { type: "object" } },
  }));
  const found = [];
  for (const { before, step } of verdicts) {
    [events, steps] = [[], [step]];
    const body = JSON.stringify({ model: "any", tools, messages: before });
    await app.fetch(new Request("http://127.0.0.1/v1/chat/completions", { method: "POST", body }));
    found.push(verdictIn(events));
  }
  await app.close();
  return found;
}

async function throughAudit(policy, { before, reply }) {
  const options = {
    policy,
    now: Date.now(),
    toolErrors: /^Failed$/,
    reviewer: { models: [judge], settings: {}, signal: new AbortController().signal },
  };
  const audit = async (messages) => {
    const chunks = (async function* () {
      yield Buffer.from(JSON.stringify({ messages }));
    })();
    const { value } = await readLogs([{ name: "log", open: () => chunks }], policy).next();
    const counts = await openCounts();
    return auditConversation(value, { ...options, counts });
  };
  const [earlier, whole] = [await audit(before), await audit([...before, reply])];
  const added = whole.findings.slice(earlier.findings.length).map(({ rule }) => RULES.find(({ id }) => id === rule));
  const invalid = ({ checks }) => checks.filter(({ invalid, call }) => invalid && call !== null).length;
  if (invalid(whole) > invalid(earlier)) return { outcome: "invalid", warned: added };
  if (added.some((rule) => rule.call)) return { outcome: "rejected", rule: "a duty", warned: [] };
  const warned = added.filter(({ mode }) => mode).map(({ id }) => id);
  const rule = added.find(({ mode }) => !mode)?.id;
  const outcomes = reply.tool_calls ? ["allowed", "denied"] : ["accepted", "rejected"];
  return { outcome: outcomes[rule ? 1 : 0], rule, warned };
}

test("the loop, the gateway, audit and replay give the same verdicts", { timeout: 600_000 }, async () => {
  const seen = { allowed: 0, denied: 0, invalid: 0, accepted: 0, rejected: 0 };
  const property = fc.asyncProperty(anyCase, async (given) => {
    const { verdicts, runs, runner } = await throughLoop(given);
    const expected = verdicts.map(({ verdict }) => verdict);
    const { policy } = runner.agent;

    expect(await throughGateway(given.rules, policy, verdicts), "the gateway").toEqual(expected);
    for (const each of verdicts) expect(await throughAudit(policy, each), "audit").toEqual(each.verdict);
    for (const id of runs) {
      const { changes, stopped, replies } = await replayRun(policy, await runner.store.read("t"), id);
      expect([changes, stopped, replies.replayed], "replay").toEqual([[], undefined, replies.stored]);
    }
    for (const { outcome } of expected) seen[outcome]++;
  });
  await fc.assert(property, { numRuns: RUNS, seed: 20261226, endOnFailure: Boolean(process.env.MUTATION) });
  for (const [outcome, count] of Object.entries(seen)) expect(count, outcome).toBeGreaterThan(RUNS / 10);
});
