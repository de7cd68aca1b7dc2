// Random agents meet a random, disobedient model. Each run is compared with a naive reference, which takes
// calls strictly one by one and has each rule written out by hand.
import { setImmediate as tick } from "node:timers/promises";
import { agent, UnknownOutcome } from "bylaw";
import { scripted } from "bylaw/testing";
import fc from "fast-check";
import { expect, test } from "vitest";
import { memory } from "../../src/stores/memory.ts";
import { spy } from "../run/support.ts";

const RUNS = process.env.GUARANTEES_TEST === "whole" ? 2500 : 500;
const SEED = 20261225;

function okCalls(history, tool) {
  const all = history.filter((call) => call.tool === tool);
  if (all.some(({ outcome }) => outcome === "unknown")) throw new Error("unknown");
  return all.filter(({ outcome }) => outcome === "ok");
}

const started = (history, tool) => history.filter((call) => call.tool === tool && call.started);

/** A missing look-up throws, as it does in a rule. */
function last(history, tool, n = undefined) {
  const call = okCalls(history, tool).findLast(({ args }) => n === undefined || args.n === n);
  if (!call) throw new Error("missing");
  return call.result;
}

const GUARDS = [
  { on: "pay", require: 'called("peek")', holds: (h) => okCalls(h, "peek").length > 0 },
  { on: "pay", require: 'last("peek").total + args.n <= 4', holds: (h, { n }) => last(h, "peek").total + n <= 4 },
  {
    on: "pay",
    require: 'attempts("pay", {"n": args.n}) == 0',
    holds: (h, { n }) => !started(h, "pay").some(({ args }) => args.n === n),
  },
  { on: "peek", require: 'args.n in last("list")', holds: (h, { n }) => last(h, "list").includes(n) },
  { on: "peek", require: 'count("peek") < 3', holds: (h) => okCalls(h, "peek").length < 3 },
  {
    on: "list",
    when: 'last("peek", {"n": args.n}).total > 0',
    require: "false",
    holds: (h, { n }) => !(last(h, "peek", n).total > 0),
  },
  { on: "reset", require: 'args.n == 0 || last("pay") > 1', holds: (h, { n }) => n === 0 || last(h, "pay") > 1 },
  { on: "reset", require: 'last("pay").missing == null', holds: () => false },
  {
    on: "list",
    require: ({ count }) => count(["peek", "pay"]) % 2 === 0,
    holds: (h) => (okCalls(h, "peek").length + okCalls(h, "pay").length) % 2 === 0,
  },
];

/** Reads see the effects before them, so any wrong order shows in a result. Every tool fails on 3. */
function world() {
  let total = 0;
  const acts = {
    list: (n) => [n, total % 3],
    peek: (n) => ({ n, total }),
    pay: (n) => (total += n),
    reset: () => (total = 0),
  };
  const effects = [];
  const act = (tool, n) => {
    if (tool === "pay" || tool === "reset") effects.push([tool, n]);
    if (n === 3) throw new Error("Failed");
    return acts[tool](n);
  };
  return { act, effects };
}

const TOOLS = ["list", "peek", "pay", "reset"];
const ticks = fc.integer({ min: 0, max: 2 });
const anyCall = fc.record({
  tool: fc.oneof({ weight: 12, arbitrary: fc.constantFrom(...TOOLS) }, fc.constant("invented")),
  n: fc.oneof({ weight: 12, arbitrary: fc.integer({ min: 0, max: 3 }) }, fc.constant("wrong type")),
  gap: ticks,
});
const anyReply = fc.record({
  calls: fc.array(anyCall, { minLength: 1, maxLength: 6 }),
  /** Calls of an attempt that fails in mid-stream. */
  abandoned: fc.option(fc.array(anyCall, { maxLength: 4 }), { freq: 2 }),
});
const anyCase = fc.record({
  guards: fc.shuffledSubarray(GUARDS, { maxLength: 4 }),
  replies: fc.array(anyReply, { maxLength: 5 }),
  /** The model repeats its last reply for ever. */
  endless: fc.boolean(),
  delays: fc.array(ticks, { minLength: 1, maxLength: 5 }),
  needsApproval: fc.boolean(),
  /** Paying 1 works, but cannot tell, so a person has to give its result. */
  losesReceipts: fc.boolean(),
  /** An earlier run of the thread left a payment unknown. */
  startsInDoubt: fc.integer({ min: 0, max: 3 }).map((n) => n === 0),
  /** No answer is accepted before a successful `list`. */
  guardsAnswer: fc.boolean(),
  limits: fc.record({
    steps: fc.integer({ min: 2, max: 8 }),
    calls: fc.integer({ min: 4, max: 30 }),
    revisions: fc.integer({ min: 0, max: 2 }),
    concurrency: fc.integer({ min: 1, max: 6 }),
  }),
});

const replyAt = ({ replies, endless }, step) => replies[step] ?? (endless ? replies.at(-1) : undefined);
const personApproves = (args) => args.n !== 2;

function reference(given) {
  const { act, effects } = world();
  const earlier = given.startsInDoubt ? [{ tool: "pay", args: { n: 0 }, started: true, outcome: "unknown" }] : [];
  const history = [];
  let revisions = 0;
  const decide = (tool, args) => {
    if (history.length >= given.limits.calls) return { outcome: "cancelled" };
    if (!TOOLS.includes(tool) || typeof args.n !== "number") return { outcome: "invalid" };
    for (const guard of given.guards.filter(({ on }) => on === tool)) {
      try {
        if (!guard.holds([...earlier, ...history], args)) return { outcome: "denied" };
      } catch {
        return { outcome: "denied" };
      }
    }
    if (given.needsApproval && tool === "pay" && !personApproves(args)) return { outcome: "denied" };
    try {
      return { started: true, outcome: "ok", result: act(tool, args.n) };
    } catch {
      return { started: true, outcome: "error" };
    }
  };
  for (let step = 0; ; step++) {
    const failed = history.slice(history.findLastIndex(({ outcome }) => outcome === "ok") + 1);
    const names = failed.map(({ tool, args }) => `${tool} ${args.n}`);
    const stuck = names
      .map((_, from) => names.slice(from))
      .some((latest) => latest.every((name) => latest.filter((each) => each === name).length >= 3));
    if (history.length > given.limits.calls || stuck || step === given.limits.steps)
      return { status: "limit", history, effects, step };
    const reply = replyAt(given, step);
    if (reply) for (const { tool, n } of reply.calls) history.push({ tool, args: { n }, ...decide(tool, { n }) });
    else if (!given.guardsAnswer || okCalls(history, "list").length > 0)
      return { status: "done", history, effects, step: step + 1 };
    else if (revisions++ === given.limits.revisions) return { status: "rejected", history, effects, step: step + 1 };
  }
}

async function wait(count) {
  for (let i = 0; i < count; i++) await tick();
}

function disobedientModel(given, state) {
  let step = 0;
  const stream = async (calls, on) => {
    const parts = calls.map(({ tool, n }) => ({ type: "call", name: tool, arguments: JSON.stringify({ n }) }));
    for (const [i, call] of parts.entries()) {
      on({ type: "call", call });
      await wait(calls[i].gap);
    }
    return parts;
  };
  return {
    id: "test:disobedient",
    async generate(_, on) {
      const reply = replyAt(given, step++);
      state.streaming = true;
      if (reply?.abandoned) {
        await stream(reply.abandoned, on);
        on({ type: "restart", reason: "Cut off" });
      }
      const parts = reply ? await stream(reply.calls, on) : [{ type: "text", text: "Done." }];
      state.streaming = false;
      return { parts, stop: "end", usage: { input: 1, output: 1, cached: 0 } };
    },
  };
}

async function leaveInDoubt(store, thread) {
  const pay = spy(() => Promise.reject(new UnknownOutcome()));
  const bot = agent({ model: scripted([{ calls: [{ tool: "pay", args: { n: 0 } }] }]), tools: { pay }, store });
  await bot.cancel((await bot.run("Pay", { thread })).id);
}

async function play(given) {
  const { act, effects } = world();
  const state = { streaming: false, runs: 0, early: 0, earlyEffects: 0, mostAtOnce: 0, lost: [] };
  const running = new Set<AbortSignal>();
  const toolOf = (name) => {
    const readOnly = name === "list" || name === "peek";
    const run = async ({ n }, { signal }) => {
      if (state.streaming) state[readOnly ? "early" : "earlyEffects"]++;
      state.mostAtOnce = Math.max(state.mostAtOnce, [...running.add(signal)].filter((each) => !each.aborted).length);
      await wait(given.delays[state.runs++ % given.delays.length]);
      running.delete(signal);
      const result = act(name, n);
      if (!given.losesReceipts || name !== "pay" || n !== 1) return result;
      state.lost.push(result);
      throw new UnknownOutcome();
    };
    return [
      name,
      { description: name, input: { type: "object", properties: { n: { type: "integer" } } }, readOnly, run },
    ];
  };
  const rules = given.guards.map(({ holds: _, ...rule }, i) => ({ id: `rule-${i}`, ...rule }));
  if (given.needsApproval) rules.push({ id: "ask", on: "pay", approve: true });
  if (given.guardsAnswer) rules.push({ id: "list-first", on: "$answer", require: 'called("list")' });
  const store = memory();
  if (given.startsInDoubt) await leaveInDoubt(store, "t");
  const bot = agent({
    store,
    model: disobedientModel(given, state),
    tools: Object.fromEntries(TOOLS.map(toolOf)),
    rules,
    limits: given.limits,
  });

  let result = await bot.run("Go", { thread: "t" });
  while (result.status === "paused") {
    // The last is decided first, which must change nothing.
    const { call: id, args, kind } = result.pending.at(-1);
    const verdict = personApproves(args) ? { approve: true } : { deny: "No." };
    const decision = kind === "unknown" ? { result: state.lost.at(-1) } : verdict;
    result = await bot.resume(result.id, { decisions: { [id]: decision } });
  }
  return { result, effects, state };
}

test("runs fail closed, act as if one by one, and stay within their limits", { timeout: 300_000 }, async () => {
  const seen = {
    early: 0,
    lost: 0,
    ok: 0,
    denied: 0,
    invalid: 0,
    error: 0,
    cancelled: 0,
    done: 0,
    limit: 0,
    rejected: 0,
  };
  const essentials = ({ tool, args, outcome, result }) => ({ tool, args, outcome, result });
  await fc.assert(
    fc.asyncProperty(anyCase, async (given) => {
      const expected = reference(given);
      const { result, effects, state } = await play(given);

      expect(result.calls.map(essentials)).toEqual(expected.history.map(essentials));
      expect(effects).toEqual(expected.effects);
      expect(state.earlyEffects).toBe(0);
      expect(state.mostAtOnce).toBeLessThanOrEqual(given.limits.concurrency);
      expect([result.status, result.usage.requests]).toEqual([expected.status, expected.step]);

      seen.early += state.early;
      seen.lost += state.lost.length;
      for (const kind of [result.status, ...result.calls.map(({ outcome }) => outcome)]) seen[kind]++;
    }),
    { numRuns: RUNS, seed: SEED },
  );
  for (const [kind, count] of Object.entries(seen)) expect(count, `cases of "${kind}"`).toBeGreaterThan(RUNS / 25);
});
