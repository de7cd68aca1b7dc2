// Compiled, never run. Each `@ts-expect-error` fails the build if its line stops being an error.
import { agent, type Json, type RunEvent, tool } from "bylaw";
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
  expectTypeOf(result.pending[0]?.kind).toEqualTypeOf<"approval" | "unknown" | undefined>();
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

// @ts-expect-error: no such option
agent({ model: "openai:gpt-5.5", instruction: "Be brief." });
