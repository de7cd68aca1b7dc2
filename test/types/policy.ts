// Compiled, never run. Each `@ts-expect-error` fails the build if its line stops being an error.
import { Agent, RunState, run } from "@openai/agents";
import { tool as sdkTool } from "ai";
import { agent, type DeclaredTool, tool } from "bylaw";
import { guard } from "bylaw/ai-sdk";
import { guard as guardAgent, restore } from "bylaw/openai-agents";
import { policy } from "bylaw/policy";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const input = z.object({ amount: z.number() });
const declared = tool({ description: "Pay", input });
const anyTool: DeclaredTool = declared;

const shop = policy({
  tools: {
    declared,
    anyTool,
    plain: { description: "Pay", input },
    withNull: { description: "Pay", input, run: null },
    coded: tool({ description: "Pay", input, run: ({ amount }) => amount }),
  },
  rules: [
    { id: "a", on: "declared", require: ({ args }) => args.amount.toFixed() === "1" },
    { id: "b", on: "plain", require: ({ args }) => args.amount.toFixed() === "1" },
    { id: "c", on: "withNull", require: ({ args }) => args.amount.toFixed() === "1" },
    { id: "d", on: "coded", require: ({ args }) => args.amount.toFixed() === "1" },
    // @ts-expect-error: no such argument
    { id: "e", on: "plain", require: ({ args }) => args.amont > 1 },
  ],
});

// @ts-expect-error: no such tool
policy({ tools: { declared }, rules: [{ id: "a", on: "pay", require: true }] });
agent({
  model: "openai:gpt-5.5",
  tools: { declared },
  rules: [{ id: "a", on: "declared", require: ({ args }) => args.amount > 0 }],
});

const verdict = await shop.check({ tool: "plain", args: { amount: 1 } });
expectTypeOf(verdict.rule).toEqualTypeOf<string | undefined>();
if (verdict.outcome === "held") await shop.check(verdict.call, { granted: [verdict] });
// @ts-expect-error: only a held verdict can be granted
await shop.check({ tool: "plain" }, { granted: [verdict] });

const tools = { plain: sdkTool({ inputSchema: input, execute: ({ amount }) => amount }) };
expectTypeOf(guard(tools, shop, { context: ({ user }: { user: string }) => ({ user }) })).toEqualTypeOf(tools);

const typed = new Agent<{ user: string }, typeof input>({ name: "Shop", outputType: input });
const guarded = guardAgent(typed, shop, { context: ({ user }) => ({ user }) });
expectTypeOf(guarded).toEqualTypeOf(typed);
await run(guarded, restore(await RunState.fromString<{ user: string }, typeof guarded>(guarded, "")));
