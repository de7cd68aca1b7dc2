import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import fc from "fast-check";
import { expect, test } from "vitest";
import { textOf } from "../../src/log/messages.ts";
import type { Model } from "../../src/models/model.ts";
import { withTextCalls } from "../../src/models/text-calls/index.ts";
import { ask, serve, stock } from "../testing/support.ts";

function read(pieces: readonly string[]) {
  const model: Model = {
    id: "pieces",
    async generate(_, on) {
      for (const text of pieces) on({ type: "text", text });
      return {
        parts: [{ type: "text", text: pieces.join("") }],
        stop: "end",
        usage: { input: 0, output: 0, cached: 0 },
      };
    },
  };
  return ask(withTextCalls(model), { tools: [stock] });
}

test.each([
  ['Action: stock\nAction Input: {"sku":1}', "", ['stock {"sku":1}']],
  [
    'I will look.\r\nAction: stock\r\nAction Input: {\r\n"sku":1}\r\nDone!',
    "I will look.\r\n",
    ['stock {\r\n"sku":1}'],
  ],
  ['```text\nAction: `stock`\nAction Input: ```json\n{"a":"}"}\n```', "", ['stock {"a":"}"}']],
  ["**Action:** stock\n**Action Input:** {}", "", ["stock {}"]],
  ["好的。Action：get-stock\\nAction Input：{}", "好的。", ["get-stock {}"]],
  ["Action: stock", "", ["stock "]],
  ['Action: stock\nAction Input: {"sku":', "", ['stock {"sku":']],
  ["Action: a\nAction Input: 7\nAction: b\nAction Input: {}", "", ["a 7", "b {}"]],
  ["Action: stock\nAction Input:\nAction: b\nAction Input: {}", "", ["stock ", "b {}"]],
  ["Action: a\nAction Input: {}\nObservation: 5\nAction: b\nAction Input: {}", "", ["a {}"]],
  [
    'Action: a\nAction Input: {"note":"Action: stock\\nAction Input: {}"}',
    "",
    ['a {"note":"Action: stock\\nAction Input: {}"}'],
  ],
  ["Suggested Action: stock", "Suggested Action: stock", []],
  ["Action: stock\nAction Input:\n{}", "", ["stock {}"]],
  ["Action: order more.\nThat is plan A", "Action: order more.\nThat is plan A", []],
])("reads %j, whole or a character at a time", async (text, prose, calls) => {
  for (const pieces of [[text], [...text]]) {
    const { parts, shown } = await read(pieces);
    expect([shown, textOf(parts)]).toEqual([prose, prose]);
    expect(parts.flatMap((part) => (part.type === "call" ? `${part.name} ${part.arguments}` : []))).toEqual(calls);
  }
});

test("what is shown is exactly the reply's text, wherever it is split", async () => {
  const piece = fc.constantFrom(
    "Action",
    "Act",
    "ion",
    ":",
    " stock",
    "\n",
    "\nAction Input:",
    "{",
    "}",
    "`",
    "```",
    "*",
    "json",
    " ",
  );
  const property = fc.asyncProperty(fc.array(piece, { maxLength: 20, size: "max" }), async (pieces) => {
    const { parts, shown } = await read(pieces);
    expect(shown).toBe(textOf(parts));
    expect(shown).not.toContain("Action: stock\nAction Input:");
  });
  await fc.assert(property, { seed: 1, numRuns: 2000 });
});

test("prose streams as it comes", async () => {
  const { deltas } = await read(["All ", "is ", "well"]);
  expect(deltas.map((delta) => delta.text)).toEqual(["All ", "is ", "well"]);
});

test("the answer's schema is enforced only when no call may be written", async () => {
  const inner = scripted(() => "{}");
  const output = { type: "object" };
  for (const toolChoice of ["auto", "none"] as const)
    await ask(withTextCalls(inner), { tools: [stock], output, toolChoice });
  expect(inner.requests.map((request) => request.output)).toEqual([undefined, output]);
});

test.each(["ollama", "openai", "anthropic"] as const)(
  "any model can call in text, even after a retry: %s",
  async (provider) => {
    const server = await serve(
      provider,
      [
        { text: "One moment. Action: sto", error: { status: 500 } },
        {
          reasoning: "Both",
          text: "Looking.",
          calls: [
            { tool: "stock", args: { sku: 1 } },
            { tool: "stock", args: { sku: "x" } },
          ],
        },
        ({ messages }) =>
          messages
            .flatMap((message) => (message.role === "tool" ? (message.isError ? "failed" : message.text) : []))
            .join(),
      ],
      { toolCalls: "text" },
    );
    const tools = { stock: { description: stock.description, input: stock.input, run: () => 5 } };
    let shown = "";
    for await (const event of agent({ model: server.model, tools }).stream("How many?")) {
      if (event.type === "text.delta") shown += event.text;
      if (event.type === "run.ended") expect(event.result).toMatchObject({ status: "done", text: "5,failed" });
    }
    expect(shown).toContain("Looking.");
    expect(shown).not.toContain("Action");
    expect(server.requests[0].body).not.toHaveProperty("tools");
  },
);
