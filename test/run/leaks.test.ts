// Tool calls and the runtime's notes must not reach the user as an answer.
import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, calls, collect, DIALECTS, lastMessage, ofType, read, serve, shownText, spy } from "./support.ts";

const JSON_CALL = '{"name": "get_order", "arguments": {"id": 7}}';
const FORCED = [{ name: "get_order" }];

const usage = { input: 1, output: 1, cached: 0 };

/** A model that sends each of its texts in the pieces given. */
function streaming(...replies: string[][]) {
  return {
    id: "test:pieces",
    async generate(_request, on) {
      const pieces = replies.shift();
      for (const text of pieces) on({ type: "text", text });
      return { parts: [{ type: "text", text: pieces.join("") }], stop: "end", usage };
    },
  };
}

const cut = (text: string) =>
  fc.subarray(Array.from(text, (_, i) => i)).map((ends) => [0, ...ends].map((start, i) => text.slice(start, ends[i])));

describe("a call written as text", () => {
  test.each([
    JSON_CALL,
    `\`\`\`json\n${JSON_CALL}\n\`\`\``,
    `[${JSON_CALL}]`,
    `I will look it up.\n${JSON_CALL}`,
    `<tool_call>\n${JSON_CALL}\n</tool_call>`,
    '{"arguments": {"id": 7}, "name": "get_order"}',
    "{'tool': 'get_order', 'parameters': {'id': 7}}",
    '{"type": "function", "function": {"name": "get_order", "arguments": "{}"}}',
    "get_order(id=7)",
    'get_order {"id": 7}',
    'Let me look.\nget_order({"id": 7})',
    '{"name": "functions.get_order", "id": "c1", "arguments": {"id": 7}}',
    'Sure: {"arguments": {"id": 7}, "name": "get_order"}',
  ])("is sent back, and the call is then forced: %s", async (text) => {
    const model = scripted([text, calls(call("get_order", { id: 7 })), "It has shipped."]);
    const { result } = await collect(agent({ model, tools: { get_order: read() } }).stream("Where is order 7?"));
    expect(result).toMatchObject({ status: "done", text: "It has shipped." });
    expect(model.requests.map(({ toolChoice }) => toolChoice)).toEqual(["auto", FORCED, "auto"]);
  });

  test.each(DIALECTS)("%s: is never shown, and is kept as a draft", async (dialect) => {
    const server = await serve(dialect, [JSON_CALL, calls(call("get_order", { id: 7 })), "It has shipped."]);
    const { events } = await collect(agent({ model: server.model, tools: { get_order: read() } }).stream("Go"));
    expect(shownText(events)).toBe("It has shipped.");
    expect(ofType(events, "draft")).toMatchObject([{ text: JSON_CALL }]);
  });

  test.each([
    ["offered", `I could send ${JSON_CALL}. Shall I? (yes/no)`],
    ["shown", `I will not run it. It would be:\n\`\`\`json\n${JSON_CALL}\n\`\`\``],
  ])("is not forced if it is an effect that is only %s", async (_, text) => {
    const model = scripted([text, "Fine."]);
    expect((await agent({ model, tools: { get_order: spy() } }).run("Go")).text).toBe("Fine.");
    expect(model.requests[1].toolChoice).toBe("auto");
  });

  test("is forced as an effect only if that tool has never run in the thread", async () => {
    const model = scripted([JSON_CALL, calls(call("get_order", { id: 7 })), "Done.", JSON_CALL, "Order 7."]);
    const bot = agent({ model, tools: { get_order: spy() } });
    for (const input of ["Go", "What did you send?"]) await bot.run(input, { thread: "t" });
    expect(model.requests.map(({ toolChoice }) => toolChoice)).toEqual(["auto", FORCED, "auto", "auto", "auto"]);
  });

  test("is not excused by other markup in a result", async () => {
    const model = scripted([calls(call("search")), JSON_CALL, "Fine."]);
    const tools = { get_order: read(), search: read(() => "Mistral uses [TOOL_CALLS]") };
    expect((await agent({ model, tools }).run("Go")).text).toBe("Fine.");
  });

  test("meets the rules when it is made", async () => {
    const [model, get_order] = [scripted([JSON_CALL, calls(call("get_order")), "No."]), spy()];
    await agent({ model, tools: { get_order }, rules: [{ id: "no", on: "get_order", require: "false" }] }).run("Go");
    expect([get_order.ran, model.requests.at(-1).toolChoice]).toEqual([[], "auto"]);
  });

  test("ends the run rejected if the model never does better", async () => {
    const { events, result } = await collect(
      agent({ model: scripted(() => JSON_CALL), tools: { get_order: read() } }).stream("Go"),
    );
    expect(result).toMatchObject({ status: "rejected", error: { code: "invalid_answer" } });
    expect(shownText(events)).toBe("");
  });

  test("is not shown, wherever the stream is split", async () => {
    const texts = [JSON_CALL, `{"arguments": {"note": "${"x".repeat(200)}"}, "name": "get_order"}`];
    const isHidden = fc.asyncProperty(fc.oneof(...texts.map((text) => cut(`One moment. ${text}`))), async (pieces) => {
      const model = streaming(pieces, ["Sorry."]);
      const { events } = await collect(agent({ model, tools: { get_order: read() } }).stream("Go"));
      expect(shownText(events)).toMatch(/^[One momt.]*Sorry\.$/);
    });
    await fc.assert(isHidden, { seed: 12, numRuns: 40 });
  });
});

describe("an answer that only looks like a call", () => {
  test.each([
    ["JSON that names no tool", "Go", '{"name": "Ada", "arguments": ["pay", "hours"]}'],
    ["JSON that names a tool, with no arguments", "Go", '{"name": "get_order", "calls": 3}'],
    ["a tool's name in a sentence", "What can you do?", "I can use get_order(id) to find an order."],
    ["a call that the user asked to see", "Show me the JSON for a call of get_order.", JSON_CALL],
    ["a tool's definition", "Which tools?", '{"name": "get_order", "description": "Gets", "parameters": {}}'],
    [
      "markup in a code block",
      "How does Qwen call?",
      '```\n<tool_call>\n{"name": "f", "arguments": {}}\n</tool_call>\n```',
    ],
    ["a call that the user wrote", `Tidy this: ${JSON_CALL}`, JSON_CALL],
  ])("passes: %s", async (_, input, text) => {
    const { events, result } = await collect(
      agent({ model: scripted([text]), tools: { get_order: read() } }).stream(input),
    );
    expect([result.text, shownText(events)]).toEqual([text, text]);
  });

  test("passes if it fits the output schema", async () => {
    const output = z.object({ name: z.string(), arguments: z.object({ id: z.int() }) });
    const result = await agent({ model: scripted([JSON_CALL]), tools: { get_order: read() }, output }).run("Plan it.");
    expect(result.output).toEqual({ name: "get_order", arguments: { id: 7 } });
  });

  test("passes if the instructions ask for that JSON", async () => {
    const [instructions, text] = ['Reply in JSON: {"action", "input"}', '{"action": "get_order", "input": "7"}'];
    const result = await agent({ model: scripted([text]), instructions, tools: { get_order: read() } }).run("Go");
    expect(result.text).toBe(text);
  });

  test("passes if a tool gave it", async () => {
    const model = scripted([calls(call("log")), `The log says: ${JSON_CALL}`]);
    const tools = { get_order: read(), log: read(() => `Seen: ${JSON_CALL}`) };
    expect((await agent({ model, tools }).run("Go")).text).toBe(`The log says: ${JSON_CALL}`);
  });

  test("is shown whole, wherever the stream is split", async () => {
    const text = 'get_ordered [R] {"name": "x"} `a` <b> Make that cake.';
    const isWhole = fc.asyncProperty(cut(text), async (pieces) => {
      const { events } = await collect(agent({ model: streaming(pieces), tools: { get_order: read() } }).stream("Go"));
      expect(shownText(events)).toBe(text);
    });
    await fc.assert(isWhole, { seed: 12, numRuns: 40 });
  });
});

describe("an echo", () => {
  const echo = ({ messages }) => messages.at(-1).text;

  test("of a note is sent back unseen", async () => {
    const model = scripted([echo, "Three."]);
    const rules = [{ id: "count", call: "count", args: {} }];
    const { events } = await collect(agent({ model, tools: { count: read(() => 3) }, rules }).stream("How many?"));
    expect(shownText(events)).toMatch(/^(How many\?\s*)?Three\.$/);
    expect(lastMessage(model).text).toContain("repeats a note that was meant only for you");
  });

  test.each([
    ["that asks for a look-up is sent back", 'called("get_order")', "Not yet."],
    ["that only gives its reason passes", "false", "Denied, not run: No."],
  ])("of a denial %s", async (_, require, text) => {
    const model = scripted([calls(call("refund")), echo, "Not yet."]);
    const rules = [{ id: "rule", on: "refund", require, message: "No." }];
    const result = await agent({ model, tools: { get_order: read(), refund: spy() }, rules }).run("Go");
    expect(result.text).toBe(text);
  });

  test("of the user's own words passes", async () => {
    const result = await agent({ model: scripted([echo]) }).run("[Runtime] error 5");
    expect(result.text).toBe("[Runtime] error 5");
  });
});
