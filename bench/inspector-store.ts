// Fills a store for bench/inspector.ts. A real agent plays each kind of run once, and its events are then written again
// and again through the store's own port, with other ids, words, customers and times.
import { agent, type LogEvent, type Store } from "../dist/index.js";
import { server } from "../dist/server/index.js";
import { sqlite } from "../dist/stores/sqlite/index.js";
import { scripted } from "../dist/testing/index.js";

export const RUNS = 200_000;
export const WAITING = 5000;
export const LONG_TURNS = 5000;
export const DAY_MS = 86_400_000;
const DAYS = 90;

const CALLS: Record<string, { tool: string; args: Record<string, string | number> }[]> = {
  asks: [{ tool: "get_order", args: { order: 1 } }],
  refunded: [{ tool: "refund", args: { amount: 20 } }],
  warned: [{ tool: "refund", args: { amount: 60 } }],
  waits: [{ tool: "refund", args: { amount: 900 } }],
  denied: [{ tool: "refund", args: { amount: 5000 } }],
  rare: [{ tool: "close_account", args: {} }],
  delegates: [{ tool: "courier", args: { input: "denied MESSAGE" } }],
  loops: [1, 2, 3, 4, 5].map((order) => ({ tool: "get_order", args: { order } })),
};

/** A message names its kind of run first. */
const model = scripted(({ messages }) => {
  const start = messages.findLastIndex(({ role }) => role === "user");
  const [kind = ""] = (messages[start] as { text: string }).text.split(" ");
  const next = CALLS[kind]?.[messages.slice(start).filter(({ role }) => role === "assistant").length];
  return next ? { calls: [next] } : "ANSWER";
});

export function shop(name: string, store: Store) {
  const input = { type: "object", properties: { order: { type: "number" }, amount: { type: "number" } } };
  const refund = { description: "Refund", input, run: () => "refunded" };
  const courier = agent({
    name: "courier",
    model,
    tools: { refund },
    rules: [{ id: "small-only", on: "refund", require: "args.amount < 10" }],
  });
  return agent({
    name,
    model,
    store,
    limits: { steps: 4 },
    tools: {
      refund,
      get_order: { description: "An order", input, readOnly: true, run: () => ({ status: "paid", total: 1000 }) },
      get_policy: { description: "The policy", readOnly: true, run: () => "30 days" },
      close_account: { description: "Close", run: () => "closed" },
      courier: courier.asTool({ description: "Ask the courier" }),
    },
    rules: [
      { id: "read-policy", call: "get_policy", args: {} },
      { id: "within-total", on: "refund", require: 'args.amount <= fresh("get_order", {"order": 1}).total' },
      { id: "usual", on: "refund", require: "args.amount < 50", mode: "warn" },
      { id: "daily", on: "refund", limit: { sum: "args.amount", per: "context.customer", within: "24h", max: 1e6 } },
      { id: "ever", on: "refund", limit: { max: 1e6 } },
      { id: "large", on: "refund", when: "args.amount > 500", approve: true },
      { id: "never-close", on: "close_account", require: "false" },
    ],
  });
}

/** The threads that one play left, in the order in which their runs started, each as JSON text. */
type Play = string[];

async function record(name: string, store: Store, kind: string): Promise<Play> {
  const scratch = sqlite(":memory:");
  const clerk = shop(name, { ...scratch, policies: store.policies });
  if (kind === "gateway") await chatThroughGateway(clerk);
  else await clerk.run(`${kind} MESSAGE`, { thread: "THREAD", owner: "CUSTOMER", context: { customer: "CUSTOMER" } });
  const runs = (await scratch.listRuns()).reverse();
  return Promise.all(runs.map(async ({ thread }) => JSON.stringify(await scratch.read(thread))));
}

async function chatThroughGateway(clerk: ReturnType<typeof shop>): Promise<void> {
  const gateway = server(clerk);
  const messages: unknown[] = [];
  for (const content of ["asks where my order is", "asks about the lamp", "denied all of it back", "thanks"]) {
    messages.push({ role: "user", content });
    const body = JSON.stringify({ model: "any", user: "CUSTOMER", messages });
    const headers = { "content-type": "application/json" };
    const reply = await gateway.fetch(
      new Request("http://localhost/v1/chat/completions", { method: "POST", headers, body }),
    );
    if (!reply.ok) throw new Error(await reply.text());
    messages.push(((await reply.json()) as { choices: [{ message: unknown }] }).choices[0].message);
  }
  await gateway.close();
}

let seed = 1;
function random(): number {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed / 2_147_483_647;
}

const COMMON = "the a to and you your order is for i it please refund that this with have of my can".split(" ");

/** 20,000 words, of which the nth is used about 1/n as often as the first, as in real text. */
function sentence(length: number): string {
  const words = Array.from({ length }, () => {
    const rank = Math.floor(20_000 ** random()) - 1;
    const digits = ((rank * 2_654_435_761) % 26 ** 6).toString(26);
    return COMMON[rank] ?? digits.replace(/\d/g, (digit) => "qrstuvwxyz"[Number(digit)] as string);
  });
  return `${words.join(" ")} order ${Math.floor(random() * 100_000)}`;
}

function hex(): string {
  return [0, 0].map(() => (Math.floor(random() * 2 ** 32) >>> 0).toString(16).padStart(8, "0")).join("");
}

/** Of each twenty turns. */
const MIX = [
  ...Array(12).fill("asks"),
  "refunded",
  "refunded",
  "warned",
  "denied",
  "denied",
  "denied",
  "delegates",
  "loops",
];

export async function fill(store: Store): Promise<void> {
  const plays = new Map<string, Play>();
  for (const name of ["shop", "outlet"]) {
    for (const kind of [...Object.keys(CALLS), "gateway"])
      plays.set(`${name} ${kind}`, await record(name, store, kind));
  }
  const began = Date.now() - DAYS * DAY_MS;
  let [runs, waiting] = [0, 0];

  /** Gives the events of a conversation, by thread. */
  const conversation = (name: string, thread: string, kinds: string[], said = ""): LogEvent[][] => {
    const customer = `customer-${Math.floor(random() * 20_000)}`;
    const main: LogEvent[] = [];
    const others: LogEvent[][] = [];
    for (const [turn, kind] of kinds.entries()) {
      const ids = new Map<string, string>();
      const words = { MESSAGE: said + sentence(15), ANSWER: sentence(40), call_: `call_${turn}x` };
      const values: Record<string, string | undefined> = { THREAD: thread, CUSTOMER: customer, ...words };
      for (const text of plays.get(`${name} ${kind}`) as Play) {
        const copy = text.replace(/(?<=(?:run|gw)_)[0-9a-f]{16}|THREAD|CUSTOMER|MESSAGE|ANSWER|call_/g, (found) => {
          if (found.length === 16) return ids.get(found) ?? (ids.set(found, hex()).get(found) as string);
          return values[found] ?? found;
        });
        const at = Math.floor(began + (runs++ / (RUNS + 100)) * DAYS * DAY_MS);
        const log = text.includes('"thread":"THREAD"') ? main : (others[others.push([]) - 1] as LogEvent[]);
        for (const event of JSON.parse(copy) as LogEvent[]) log.push(Object.assign(event, { at, seq: log.length }));
      }
    }
    return [main, ...others];
  };
  const turns = (length: number) => Array.from({ length }, () => MIX[Math.floor(random() * MIX.length)] as string);

  await write(store, conversation("shop", "oldest", ["rare"], "xylophone "));
  let hasLong = false;
  for (let n = 0; runs < RUNS || waiting < WAITING; n++) {
    if (!hasLong && runs > RUNS - 6000) {
      await write(store, conversation("shop", "long", [...turns(LONG_TURNS - 1), "waits"]));
      hasLong = true;
      waiting++;
    }
    const waits = waiting < (WAITING - 1) * Math.min(1, runs / (RUNS - 7000));
    if (waits) waiting++;
    const kinds = n % 5 === 0 && !waits ? ["gateway"] : [...turns(1 + (n % 6)), ...(waits ? ["waits"] : [])];
    await write(store, conversation(n % 100 === 99 && !waits ? "outlet" : "shop", `ticket-${n}`, kinds));
  }
  // A gateway's history is checked against its hash when it is read, which a copy's would fail.
  await chatThroughGateway(shop("shop", store));
}

/** In as few commits as the port allows: an event that reserves comes alone. */
async function write(store: Store, threads: readonly LogEvent[][]): Promise<void> {
  for (const events of threads) {
    const [first] = events;
    if (first?.type !== "run.started") continue;
    const lease = await store.acquire(first.thread);
    let from = 0;
    for (const [i, event] of events.entries()) {
      if (event.type !== "call.started" || !event.reserves) continue;
      await lease.append(events.slice(from, i));
      await lease.append([event]);
      from = i + 1;
    }
    await lease.append(events.slice(from));
    await lease.release();
  }
}
