// What rules cost, in CPU time: tsx bench/rules.ts. It exits with 1 if a typical rule takes over 50 µs.
import type { Json } from "../src/base/json.ts";
import type { Fact } from "../src/log/events.ts";
import { Thread } from "../src/log/thread.ts";
import { compileRules } from "../src/rules/compile.ts";
import type { Scope } from "../src/rules/definition.ts";

const BUDGET_MICROSECONDS = 50;
const TOOLS = { list_orders: { input: {} }, get_order: { input: {} }, refund: { input: {} } };

const order = (id: number): Json => ({
  id,
  status: "paid",
  total: 80,
  lines: [1, 2, 3].map((n) => ({ sku: `S${id}-${n}`, n })),
});

function record(thread: Thread, fact: Fact): void {
  thread.apply({ ...fact, run: "run", at: 0, seq: thread.length });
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
  addCall(
    thread,
    "list_orders",
    {},
    Array.from({ length: size }, (_, id) => id),
  );
  return thread;
}

/** The median of five rounds, after one to warm up. `prepare` is not timed. */
function microseconds(prepare: () => () => void): number {
  const rounds = Array.from({ length: 6 }, () => {
    const work = prepare();
    const start = process.cpuUsage();
    work();
    const { user, system } = process.cpuUsage(start);
    return user + system;
  });
  return rounds.slice(1).sort((a, b) => a - b)[2] as number;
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

function costOfGuard(require: unknown): number {
  const CHECKS = 5000;
  const rules = compileRules({ rules: [{ id: "rule", on: "refund", require }] }, TOOLS);
  const thread = listing(99);
  for (let id = 0; id < 99; id++) addCall(thread, "get_order", { id }, order(id));
  const call = { tool: "refund", args: { id: 0, amount: 20 }, position: 100 };
  const work = () => {
    for (let i = 0; i < CHECKS; i++) if (rules.check(thread, call, 0).denial) throw new Error(`Denied: ${require}`);
  };
  return microseconds(() => work) / CHECKS;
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

/** Rules are asked about each call, and for what is owed, as the history grows. Growing it is subtracted. */
function costOfRun(rule: object, calls: number): number {
  const runs = 10_000 / calls;
  const timeOf = (rules: object[]) => {
    const rulebook = compileRules({ rules }, TOOLS);
    return microseconds(() => {
      const threads = Array.from({ length: runs }, () => listing(1));
      return () => {
        for (const thread of threads) {
          for (let id = calls - 1; id >= 0; id--) {
            const { denial } = rulebook.check(
              thread,
              { tool: "get_order", args: { id }, position: thread.calls.length },
              0,
            );
            addCall(thread, "get_order", { id }, { id });
            if (denial || rulebook.owed(thread, 0).length > 1) throw new Error("The run went wrong.");
          }
        }
      };
    });
  };
  return (timeOf([rule]) - timeOf([])) / runs;
}

const round = (number: number) => Number(number.toPrecision(2));

const costs = Object.entries(GUARDS).map(([name, require]) => [name, costOfGuard(require)] as const);
console.log("One check, on a history of 100 calls");
console.table(Object.fromEntries(costs.map(([name, cost]) => [name, { µs: round(cost) }])));

console.log("All the rule time of one run. A ratio of 10 is linear; a rule that reads every call needs up to 100.");
const growth = Object.entries(RUNS).map(([name, rule]) => {
  const [small, large] = [costOfRun(rule, 100), costOfRun(rule, 1000)];
  return [
    name,
    { "100 calls, ms": round(small / 1000), "1,000 calls, ms": round(large / 1000), ratio: round(large / small) },
  ];
});
console.table(Object.fromEntries(growth));

if (costs.some(([, cost]) => cost > BUDGET_MICROSECONDS)) process.exitCode = 1;
