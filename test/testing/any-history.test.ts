// Each provider's encoder, against that provider's strict server.
import { agent } from "bylaw";
import type { LoopbackModel, LoopbackRequest, ScriptedReply } from "bylaw/testing";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { Message } from "../../src/log/messages.ts";
import { resolveModel } from "../../src/models/resolve.ts";
import { ask, serve, stock } from "./support.ts";

const MODELS: LoopbackModel[] = [
  "openai",
  "openai:gpt-4.1",
  "openai:gpt-6.1-sol",
  "openai-chat",
  "openai-chat:gpt-5.5",
  "openai-chat:gpt-5.6-sol",
  "anthropic",
  "anthropic:claude-haiku-4-5",
  "anthropic:claude-opus-4-6",
  "anthropic:claude-fable-5-1",
  "qianfan",
  "qianfan-v1",
  "qianfan-v1:ERNIE-4.0-8K",
  "qianfan-v1:ERNIE-Functions-8K",
  "ollama",
  "gemini",
  "deepseek",
  "mistral",
  "groq",
  "openrouter",
];

const maybe = <T>(arbitrary: fc.Arbitrary<T>) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const text = fc.constantFrom("", " \n", "Hello", "库存 😀", "half \ud83d", '{"units":3}', "[1]", "\\ud83d");
const providerId = maybe(
  fc.constantFrom(
    "",
    "t0",
    "fn.stock:7",
    "abcDEF123",
    "call00000",
    "\udc00",
    `${"x".repeat(70)}1`,
    `${"x".repeat(70)}2`,
  ),
);
const name = fc.constantFrom("stock", "stock", "order lookup!", "", "库存", "n".repeat(80));
const attachments = fc.option(
  fc.subarray([
    { mediaType: "image/png", data: "AAAA" },
    { mediaType: "application/pdf", data: "AAAA", name: "a.pdf" },
  ]),
  { nil: undefined, freq: 2 },
);

function histories(withFiles: boolean): fc.Arbitrary<Message[]> {
  const content = fc.record({ text, attachments: withFiles ? attachments : fc.constant(undefined) });
  const user = content.map((said): Message[] => [{ role: "user", ...said }]);
  const call = fc.record({
    name,
    providerId,
    args: fc.dictionary(text, text, { maxKeys: 2 }),
    result: content,
    isError: fc.boolean(),
  });
  const prose = fc.array(fc.record({ type: fc.constantFrom("text", "reasoning"), text }), { maxLength: 3 });
  const reply = fc.record({ prose, calls: fc.array(call, { maxLength: 3 }) });
  return fc.tuple(user, fc.array(fc.oneof(user, reply, reply), { maxLength: 6 }), user).map(([first, turns, last]) => {
    const middle = turns.flatMap((turn, t): Message[] => {
      if (Array.isArray(turn)) return turn;
      const calls = turn.calls.map(({ name, providerId, args }, i) => ({
        type: "call" as const,
        id: `c${t}_${i}`,
        name,
        providerId,
        args,
      }));
      const results = turn.calls.map(({ name, result, isError }, i) => ({
        role: "tool" as const,
        call: calls[i].id,
        name,
        isError,
        ...result,
      }));
      return [{ role: "assistant", parts: [...turn.prose, ...calls] }, ...results];
    });
    return [...first, ...middle, ...(middle.at(-1)?.role === "assistant" ? last : [])];
  });
}

const settings = fc.record({
  temperature: maybe(fc.constantFrom(0, 0.5, 2)),
  maxTokens: maybe(fc.constantFrom(1, 1024, 4096)),
  reasoning: maybe(fc.constantFrom("none", "minimal", "high", "xhigh", "max")),
  stream: fc.boolean(),
});
const noInput = { name: "ping", description: "", input: { type: "object" } };
const bounded = {
  type: "object",
  properties: { n: { type: "integer", minimum: 1 }, note: { type: "string" } },
  required: ["n"],
};
const requests = fc.record({
  instructions: text,
  messages: fc.boolean().chain(histories),
  tools: fc.constantFrom([], [stock, noInput]),
  toolChoice: fc.constantFrom("auto", "none", "required", [{ name: "stock" }]),
  output: maybe(fc.constant(bounded)),
  settings,
});

describe.each(MODELS)("%s", (id) => {
  test("accepts any history, with any settings, the first time", async () => {
    const server = await serve(id, () => "Fine");
    const property = fc.asyncProperty(requests, async (request) => {
      const before = server.requests.length;
      // A fresh model, so that it has learnt nothing from a refusal.
      const outcome = await ask(resolveModel(server.model, []), request).catch((error) => error);
      const hasFiles = request.messages.some((message) => "attachments" in message && message.attachments?.length);
      const sent = hasFiles && outcome.code === "unsupported_input" ? [] : [undefined];
      expect(server.requests.slice(before).map(({ refused }) => refused)).toEqual(sent);
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  test("is sent requests that only grow within a thread, signed reasoning and all", async () => {
    const call = fc.record({
      tool: fc.constant("stock"),
      args: fc.record({ sku: fc.nat(999) }),
      id: maybe(fc.constant("t0")),
    });
    const reasoning = maybe(fc.constantFrom("", "Let me think."));
    const round = fc.record({
      reasoning,
      text: fc.constantFrom("", "\n", "Looking."),
      calls: fc.array(call, { minLength: 1, maxLength: 3 }),
    });
    const run = fc.tuple(fc.array(round, { maxLength: 2 }), fc.record({ reasoning, text: fc.constant("Done.") }));
    const property = fc.asyncProperty(
      fc.array(run, { minLength: 2, maxLength: 3 }),
      settings,
      text,
      async (runs, settings, result) => {
        const server = await serve(id, runs.flat(2) as ScriptedReply[]);
        const tools = { stock: { description: stock.description, input: stock.input, run: () => result } };
        const depot = agent({ model: server.model, instructions: "Mind the depot.", settings, tools });
        for (const _ of runs) expect(await depot.run("How many?", { thread: "t" })).toMatchObject({ status: "done" });
        server.assertDone();
        const prompts = server.requests.map(promptOf);
        for (const [i, prompt] of prompts.slice(1).entries())
          expect(prompt.slice(0, prompts[i].length)).toEqual(prompts[i]);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 5 });
  });
});

/** What a prompt cache keys on, in order. Its own markers move, and do not count. */
function promptOf({ body }: LoopbackRequest): unknown[] {
  const plain = JSON.parse(JSON.stringify(body, (key, value) => (key === "cache_control" ? undefined : value)));
  return [plain.tools ?? plain.functions, plain.system ?? plain.instructions, ...(plain.messages ?? plain.input)];
}
