// Compiled, never run. Each `@ts-expect-error` fails the build if its line stops being an error.
import {
  agent,
  type Json,
  type Lease,
  type LogEvent,
  type Model,
  type ReplyCall,
  type RunErrorCode,
  type RunEvent,
  type RunQuery,
  type RunSummary,
  type Scope,
  type Store,
  summarize,
  type Tokens,
  type ToolSpec,
  tool,
} from "bylaw";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const pay = tool({
  description: "Pay",
  input: z.object({ amount: z.number(), memo: z.string().default(""), to: z.enum(["a", "b"]).optional() }),
  run(args, ctx) {
    expectTypeOf(args).toEqualTypeOf<{ amount: number; memo: string; to?: "a" | "b" | undefined }>();
    expectTypeOf(ctx.key).toBeString();
    // @ts-expect-error: no such argument
    return args.amont;
  },
});

tool({
  description: "Plain JSON Schema gives unknown values",
  input: { type: "object", properties: { n: { type: "number" } } },
  run: (args) => expectTypeOf(args).toEqualTypeOf<Record<string, unknown>>(),
});

// @ts-expect-error: the function does not fit the schema
tool({ description: "Misfit", input: z.object({ n: z.number() }), run: (args: { n: string }) => args.n });

const clerk = agent({
  model: "openai:gpt-5.5",
  tools: { pay, plain: { description: "A plain object is a tool", run: () => 1 } },
  output: z.object({ paid: z.boolean() }),
  rules: [
    { id: "small", on: "pay", require: ({ args }) => args.amount < 100 },
    { id: "cel", on: ["pay", "plain"], require: "true" },
    { id: "duty", after: "pay", call: "plain" },
  ],
});

const result = await clerk.run("Pay");
if (result.status === "done") expectTypeOf(result.output).toEqualTypeOf<{ paid: boolean } | undefined>();
else if (result.status === "paused")
  expectTypeOf(result.pending[0]?.kind).toEqualTypeOf<"approval" | "confirmation" | "unknown" | undefined>();
else expectTypeOf(result.error.code).toBeString();

// @ts-expect-error: only a finished run has text
result.text;

for await (const event of agent({ model: "openai:gpt-5.5" }).stream("Hi")) {
  expectTypeOf(event).toEqualTypeOf<RunEvent<Json>>();
  if (event.type === "text.delta") expectTypeOf(event.text).toBeString();
}

// @ts-expect-error: no such tool
agent({ model: "openai:gpt-5.5", tools: { pay }, rules: [{ id: "typo", on: "pya", require: "true" }] });

agent({
  model: "openai:gpt-5.5",
  tools: { pay },
  // @ts-expect-error: no such argument
  rules: [{ id: "typo", on: "pay", require: ({ args }) => args.amont > 1 }],
});

agent({
  model: "openai:gpt-5.5",
  tools: { pay, risk: tool({ description: "Risk", readOnly: true, hidden: true, tags: ["bank"], run: () => 1 }) },
  let: { max: 5 },
  rules: [
    {
      id: "fresh",
      on: "pay",
      require: ({ args, fresh, max }) => args.amount * fresh<number>("risk") < (max as number),
    },
    {
      id: "limit",
      on: "pay",
      limit: { sum: ({ args }) => args.amount, per: "context.customer", within: "24h", max: 500 },
    },
    { id: "confirm", on: "pay", confirm: ({ args }) => `Pay ${args.amount.toFixed(2)}?` },
    {
      id: "groups",
      on: "$effects",
      require: ({ exposed, count, reply }) => !exposed("tag:web") && count("tag:bank") < reply.calls.length,
    },
    { id: "inherited", on: "a_sub_agents_tool", inherit: true, require: ({ args }: Scope) => args.amount !== null },
    { id: "also-own", on: "pay", inherit: true, require: ({ args }) => args.amount < 5 },
    // @ts-expect-error: no such tool
    { id: "typo", on: "pay", require: ({ fresh }) => fresh("rsik") === 1 },
  ],
});

// @ts-expect-error: no such option
agent({ model: "openai:gpt-5.5", instruction: "Be brief." });

// A store and a model of one's own need only what the package exports.
const log: LogEvent[] = [];
const lease: Lease = {
  append: async (events) => void log.push(...events),
  renew: async () => {},
  release: async () => {},
};
const summaries = (): RunSummary[] => [log.reduce(summarize, undefined) ?? []].flat();
const store: Store = {
  acquire: async () => lease,
  read: async (_, from) => log.slice(from),
  findRun: async () => summaries()[0],
  listRuns: async ({ limit }: RunQuery = {}) => summaries().slice(0, limit),
  prune: async () => 0,
  close: async () => {},
};
const callOf = ({ name }: ToolSpec): ReplyCall => ({ type: "call", name, arguments: "{}" });
const usage: Tokens = { input: 0, output: 0, cached: 0 };
const own: Model = {
  id: "own:model",
  generate: async ({ tools }) => ({ parts: tools.map(callOf), stop: "end", usage }),
};
const ended = await agent({ model: own, store }).run("Hi");
// @ts-expect-error: no such code
if (ended.status === "failed" && ended.error.code === "thread_bussy") ended.error.code satisfies RunErrorCode;
