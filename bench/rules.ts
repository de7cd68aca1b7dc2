// What rules cost, in CPU time: npm run bench:rules. It exits with 1 if a typical rule takes over 50 µs.
import type { Json } from "../dist/base/json.js";
import { findOwed } from "../dist/check/duties.js";
import { compilePolicy, type Policy } from "../dist/check/policy.js";
import type { CallState } from "../dist/log/call-state.js";
import type { EventBody } from "../dist/log/events.js";
import { Thread } from "../dist/log/thread.js";
import type { Scope } from "../dist/rules/definition.js";
import { Facts } from "../dist/rules/facts.js";
import { evaluateGuards } from "../dist/rules/guards.js";
import type { ReadyTool } from "../dist/tools/toolbox.js";
import { cpuMicroseconds, median } from "./measure.ts";

const BUDGET_MICROSECONDS = 50;
const declared = { description: "", input: {}, run: null };
const tools = { list_orders: declared, get_order: declared, refund: declared };

const order = (id: number): Json => ({
  id,
  status: "paid",
  total: 80,
  lines: [1, 2, 3].map((n) => ({ sku: `S${id}-${n}`, n })),
});

function record(thread: Thread, event: EventBody): void {
  thread.apply({ ...event, run: "run", at: 0, seq: thread.length });
}

function addCall(thread: Thread, tool: string, args: Json, result: Json): void {
  const call = thread.nextCallId;
  record(thread, { type: "call.proposed", call, tool, args, by: "model" });
  record(thread, { type: "call.started", call, tool, args });
  record(thread, { type: "call.ended", call, tool, outcome: "ok", result });
}

/** A thread whose first call lists `size` orders. */
function listing(size: number): Thread {
  const thread = new Thread();
  record(thread, { type: "run.started", thread: "bench", input: "Please refund order 0, which came broken." });
  addCall(thread, "list_orders", {}, [...Array(size).keys()]);
  return thread;
}

/** The time of one `work`: the median of five rounds of `times`, after one round to warm up. */
async function microseconds(times: number, work: () => Promise<void> | void): Promise<number> {
  const rounds: number[] = [];
  while (rounds.length < 6) rounds.push(await cpuMicroseconds(work, times));
  return median(rounds.slice(1));
}

/** Order 0 is the oldest, so each look-up goes through the whole history. */
const GUARDS = {
  arguments: "args.amount <= 500",
  order: 'called("get_order", {"id": args.id})',
  provenance: 'args.id in last("list_orders") && said(args.id)',
  seen: 'seen("S0-1")',
  state: 'last("get_order", {"id": args.id}).status == "paid"',
  find: 'find("get_order", {"id": args.id}).total >= args.amount',
  once: 'attempts("refund", {"id": args.id}) == 0',
  sum: 'sum(results("get_order").map(o, o.total)) > args.amount',
  freshness: 'age("get_order", {"id": args.id}) < duration("5m")',
  function: ({ args, last }: Scope) => last<{ status: string }>("get_order", { id: args.id }).status === "paid",
};

function isDenied(
  { rules, tools }: Policy,
  history: Thread,
  call: Pick<CallState, "tool" | "args" | "position">,
): boolean {
  const { guards } = rules.on(tools.get(call.tool) as ReadyTool);
  const moment = { history, before: call.position, now: 0, tool: call.tool, args: call.args, facts: new Facts() };
  return evaluateGuards(guards, moment).denial !== undefined;
}

function costOfGuard(require: unknown): Promise<number> {
  const policy = compilePolicy({ tools, rules: [{ id: "rule", on: "refund", require }] });
  const thread = listing(99);
  for (let id = 0; id < 99; id++) addCall(thread, "get_order", { id }, order(id));
  const call = { tool: "refund", args: { id: 0, amount: 20 }, position: 100 };
  return microseconds(5000, () => {
    if (isDenied(policy, thread, call)) throw new Error(`Denied: ${require}`);
  });
}

const RUNS = {
  "guard on the latest result": { id: "r", on: "get_order", require: 'size(last(["list_orders", "get_order"])) > 0' },
  "duty after every call": {
    id: "r",
    after: "get_order",
    call: "get_order",
    when: "trigger.args.id > 0",
    with: { id: "trigger.args.id - 1" },
  },
  "guard that counts every call": { id: "r", on: "get_order", require: 'attempts("get_order", {"id": args.id}) == 0' },
};

/** A history that grows by records made beforehand, so that only the rules are timed. */
function growing({ calls: records, said, run }: Thread): Thread & { grow(): void } {
  const calls: CallState[] = [];
  const byTool = new Map(Object.keys(tools).map((tool) => [tool, [] as CallState[]]));
  const grow = () => {
    const call = records[calls.length] as CallState;
    calls.push(call);
    byTool.get(call.tool)?.push(call);
  };
  grow();
  const callsTo = (tool: string) => byTool.get(tool) ?? [];
  return { calls, said, run: { ...run, duties: new Map() }, grow, callsTo } as unknown as ReturnType<typeof growing>;
}

/** Each call is checked before it joins the history, and after it the rules are asked what is owed. */
function costOfRun(rule: object, size: number): Promise<number> {
  const policy = compilePolicy({ tools, rules: [rule] });
  const thread = listing(1);
  for (let id = size - 1; id >= 0; id--) addCall(thread, "get_order", { id }, { id });
  const runs = 20_000 / size;
  const run = async () => {
    const history = growing(thread);
    for (const call of thread.calls.slice(1)) {
      if (isDenied(policy, history, call)) throw new Error("A call was denied.");
      history.grow();
      if ((await findOwed(policy, history, { now: () => 0 })).owed.length > 1)
        throw new Error("A duty was not settled.");
    }
  };
  return microseconds(runs, run);
}

const round = (number: number) => Number(number.toPrecision(2));

const costs: [name: string, cost: number][] = [];
for (const [name, require] of Object.entries(GUARDS)) costs.push([name, await costOfGuard(require)]);
console.log("One check, on a history of 100 calls");
console.table(Object.fromEntries(costs.map(([name, cost]) => [name, { µs: round(cost) }])));

console.log("All the rule time of one run. A ratio of 10 is linear; a rule that reads every call needs up to 100.");
const growth: Record<string, object> = {};
for (const [name, rule] of Object.entries(RUNS)) {
  const [small, large] = [await costOfRun(rule, 100), await costOfRun(rule, 1000)];
  growth[name] = {
    "100 calls, ms": round(small / 1000),
    "1,000 calls, ms": round(large / 1000),
    ratio: round(large / small),
  };
}
console.table(growth);

if (costs.some(([, cost]) => cost > BUDGET_MICROSECONDS)) process.exitCode = 1;
