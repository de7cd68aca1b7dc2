import { ModelError, type Reply } from "bylaw";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { textOf } from "../../src/log/messages.ts";
import { resolveModel } from "../../src/models/resolve.ts";
import { chat, claude, responses, sse } from "./server.ts";

const ARGS = '{"dish":"饺子🥟 \\"}","note":null}';
const usage = { input_tokens: 5, output_tokens: 9, prompt_tokens: 5, completion_tokens: 9 };
const input = {
  type: "object",
  properties: { dish: { type: "string" }, note: { type: "string" } },
  required: ["dish"],
};
const tools = [{ name: "cook", description: "", input }];
const thought = {
  type: "reasoning",
  id: "rs_1",
  summary: [{ type: "summary_text", text: "想" }],
  encrypted_content: "e",
};
const output = [thought, responses.message("好🥟"), responses.call("cook", ARGS)];

const SAMPLES = [
  {
    id: "openai-chat:local",
    stream:
      `: wait\n\n${chat.delta({ reasoning: "想", reasoning_details: [{ type: "reasoning.text", text: "想", index: 0 }] })}` +
      chat.delta({ content: [{ type: "thinking", thinking: [{ text: "!" }] }] }) +
      chat.text("<think>嗯</think>好🥟") +
      chat.call({ index: 0, id: "a", name: "cook", args: ARGS.slice(0, 11) }) +
      chat.call({ index: 0, args: ARGS.slice(11) }) +
      sse({ choices: [], usage }) +
      chat.end("tool_calls"),
    whole: {
      choices: [
        { message: { content: "好🥟", tool_calls: [{ id: "a", function: { name: "cook", arguments: ARGS } }] } },
      ],
      usage,
    },
  },
  {
    id: "anthropic:claude-sonnet-5-5",
    stream:
      claude.start(usage) +
      claude.block(0, { type: "thinking" }, { thinking: "想" }, { signature: "s" }) +
      claude.text(1, "好🥟") +
      claude.call(2, "cook", ARGS) +
      claude.end("tool_use", usage),
    whole: {
      content: [
        { type: "text", text: "好🥟" },
        { type: "tool_use", id: "a", name: "cook", input: JSON.parse(ARGS) },
      ],
      usage,
    },
  },
  {
    id: "openai:gpt-5.5",
    stream:
      sse(
        { type: "response.reasoning_summary_text.delta", output_index: 0, delta: "想" },
        { type: "response.output_item.added", output_index: 1, item: { type: "message" } },
        { type: "response.output_text.delta", output_index: 1, delta: "好" },
      ) + responses.items(...output),
    whole: { status: "completed", output, usage },
  },
];

/** A socket would join pieces as it pleased, so they are handed over by `fetch`. */
async function decode(id: string, pieces: readonly Uint8Array[]): Promise<Reply> {
  const fetch = async (): Promise<Response> => new Response(ReadableStream.from(pieces));
  const model = resolveModel({ id, baseUrl: "http://127.0.0.1", apiKey: "sk-test", retries: 0, fetch }, []);
  const messages = [{ role: "user", text: "Cook." }] as const;
  const signal = new AbortController().signal;
  let streamed = "";
  const reply = await model.generate(
    { instructions: "", messages, tools, toolChoice: "auto", settings: {}, signal },
    (delta) => {
      if (delta.type === "text") streamed += delta.text;
      if (delta.type === "restart") streamed = "";
    },
  );
  expect(streamed).toBe(textOf(reply.parts));
  return reply;
}

async function expectReplyOrModelError(id: string, body: string | Uint8Array): Promise<void> {
  const outcome = await decode(id, [Buffer.from(body)]).catch((error) => error);
  // A decoder that crashed in the middle of a body would pass for a broken connection.
  if (outcome instanceof ModelError && !outcome.message.includes("broke during")) return;
  if (outcome instanceof Error) throw outcome;
  const { parts, usage }: Reply = outcome;
  const texts = parts.flatMap((part) => (part.type === "call" ? [part.name, part.arguments] : part.text));
  expect(texts.every((text) => typeof text === "string") && Object.values(usage).every(Number.isInteger)).toBe(true);
}

/** `json` with its nth value, counting through all depths, replaced. */
function replaceValue(json: string, n: number, replacement: unknown): string {
  let count = 0;
  JSON.parse(json, () => count++);
  let seen = 0;
  return JSON.stringify(JSON.parse(json, (_, value) => (seen++ === n % count ? replacement : value))) ?? "";
}

describe.each(SAMPLES)("$id", ({ id, stream, whole }) => {
  const events = stream.split("\n\n").flatMap((event) => (event.startsWith("data: {") ? event.slice(6) : []));

  test("gives the same reply wherever the bytes are split", async () => {
    const body = fc.constantFrom(
      stream,
      stream.replaceAll("\n", "\r\n"),
      stream.replaceAll("\n", "\r"),
      JSON.stringify(whole),
    );
    const property = fc.asyncProperty(
      body,
      fc.array(fc.nat(), { maxLength: 300, size: "max" }),
      async (text, offsets) => {
        const bytes = Buffer.from(text);
        const cuts = [0, ...offsets.map((offset) => offset % bytes.length).sort((a, b) => a - b)];
        const reply = await decode(
          id,
          cuts.map((cut, i) => bytes.subarray(cut, cuts[i + 1])),
        );
        expect(reply).toEqual(await decode(id, [Buffer.from(text.startsWith("{") ? text : stream)]));
        expect(reply.parts.slice(-2)).toMatchObject([
          { text: "好🥟" },
          { arguments: expect.stringContaining("饺子🥟") },
        ]);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 50 });
  });

  test("gives a reply or a ModelError, whatever the events hold and however they are ordered", async () => {
    const odd = fc.oneof(
      fc.jsonValue({ maxDepth: 2 }),
      fc.constantFrom(undefined, null, -1, "__proto__", [null], { toString: 1 }),
    );
    const edits = fc.array(fc.tuple(fc.nat(), fc.nat(), odd), { maxLength: 4 });
    const order = fc.oneof(fc.constant(events), fc.array(fc.constantFrom(...events), { minLength: 1, maxLength: 20 }));
    const property = fc.asyncProperty(order, edits, async (chosen, changes) => {
      const edit = (json: string, i: number, length: number): string =>
        changes.reduce(
          (text, [at, n, value]) => (text && at % length === i ? replaceValue(text, n, value) : text),
          json,
        );
      await expectReplyOrModelError(id, chosen.map((json, i) => `data: ${edit(json, i, chosen.length)}\n\n`).join(""));
      await expectReplyOrModelError(id, edit(JSON.stringify(whole), 0, 1));
    });
    await fc.assert(property, { seed: 2, numRuns: 300 });
  });

  test("gives a reply or a ModelError, whatever happens to the bytes", async () => {
    const property = fc.asyncProperty(
      fc.nat(stream.length),
      fc.nat(40),
      fc.uint8Array({ maxLength: 8 }),
      (at, lost, noise) => {
        const bytes = Buffer.from(stream);
        return expectReplyOrModelError(id, Buffer.concat([bytes.subarray(0, at), noise, bytes.subarray(at + lost)]));
      },
    );
    await fc.assert(property, { seed: 3, numRuns: 150 });
  });

  test("refuses JSON that nests without end", async () => {
    const deep = `{"error":${"[".repeat(100_000)}${"]".repeat(100_000)}}`;
    for (const body of [deep, `data: ${deep}\n\n`]) {
      await expect(decode(id, [Buffer.from(body)])).rejects.toMatchObject({ code: "bad_reply" });
    }
  });
});
