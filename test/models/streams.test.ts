import type { ServerResponse } from "node:http";
import { setImmediate as nextTurn } from "node:timers/promises";
import { tool } from "bylaw";
import { describe, expect, test } from "vitest";
import { chat, claude, echo, modelAt, responses, serve, sse, stock, watch } from "./server.ts";

async function argumentsOf(reply: string | object, id?: string): Promise<unknown[]> {
  const server = await serve(reply, id?.startsWith("anthropic") ? claude.says("Done.") : chat.says("Done."));
  const { result } = await watch({ model: modelAt(server, id), tools: { echo } });
  expect(result.status).toBe("done");
  return result.calls.map((call) => (call.outcome === "ok" ? call.args : call.outcome));
}

describe("fragments of calls", () => {
  const name = "echo";
  test.each([
    [
      "one index for two ids",
      [
        { index: 0, id: "a", name, args: '{"n":1}' },
        { index: 0, id: "b", name, args: '{"n":2}' },
      ],
      2,
    ],
    ["no index", [{ id: "a", name, args: '{"n":1}' }, { id: "b", name, args: '{"n"' }, { args: ":2}" }], 2],
    [
      "a drifting index",
      [
        { index: 0, id: "a", name, args: '{"n"' },
        { index: 1, args: ":1}" },
      ],
      1,
    ],
    [
      "alternating fragments",
      [
        { index: 0, id: "a", name, args: '{"n"' },
        { index: 1, id: "b", name, args: '{"n"' },
        { index: 0, args: ":1}" },
        { index: 1, args: ":2}" },
      ],
      2,
    ],
    [
      "one id for two calls",
      [
        { index: 0, id: "a", name, args: '{"n":1}' },
        { index: 1, id: "a", name, args: '{"n":2}' },
      ],
      2,
    ],
    [
      "neither id nor index",
      [
        { name, args: '{"n":1}' },
        { name, args: '{"n":2}' },
      ],
      2,
    ],
    [
      "id and name on every fragment",
      [
        { index: 0, id: "a", name, args: '{"n"' },
        { index: 0, id: "a", name, args: ":1}" },
      ],
      1,
    ],
    [
      "a fresh id on every fragment",
      [
        { index: 0, id: "a", name, args: '{"n"' },
        { index: 0, id: "b", args: ":1}" },
      ],
      1,
    ],
    [
      "a blank id and name later",
      [
        { index: 0, id: "a", name, args: "" },
        { index: 0, id: "", name: "", args: '{"n":1}' },
      ],
      1,
    ],
    [
      "the name after the arguments",
      [
        { index: 0, id: "a", args: '{"n":1}' },
        { index: 0, name },
      ],
      1,
    ],
    ["arguments that are already parsed", [{ index: 0, id: "a", name, args: { n: 1 } }], 1],
  ])("are put together despite %s", async (_, fragments, count) => {
    const reply = fragments.map(chat.call).join("") + chat.end("tool_calls");
    expect(await argumentsOf(reply)).toEqual([{ n: 1 }, { n: 2 }].slice(0, count));
  });

  test("are refused when they could belong to either of two calls", async () => {
    const opened = chat.call({ id: "a", name, args: "{" }) + chat.call({ id: "b", name, args: "{" });
    const server = await serve(opened + chat.call({ args: "}" }) + chat.end());
    const { result } = await watch({ model: modelAt(server, undefined, { retries: 0 }), tools: { echo } });
    expect(result).toMatchObject({ error: { code: "bad_reply" }, calls: [] });
  });

  test("are not taken for the whole because one is valid JSON", async () => {
    const pieces = ['{"code":"let m = ', "{}", '; \\"}\\\\', '"}'].map((args) => chat.call({ index: 0, args }));
    const reply = chat.call({ index: 0, id: "a", name }) + pieces.join("") + chat.end();
    expect(await argumentsOf(reply)).toEqual([{ code: 'let m = {}; "}\\' }]);
  });

  test("may number a hundred thousand", async () => {
    const pieces = chat.call({ index: 0, args: "ab{}," }).repeat(100_000);
    const reply = chat.call({ index: 0, id: "a", name, args: '{"s":"' }) + pieces + chat.call({ index: 0, args: '"}' });
    expect(await argumentsOf(reply + chat.end())).toEqual([{ s: "ab{},".repeat(100_000) }]);
  });

  test.each(["", "null", null, undefined])("give no arguments for %j", async (args) => {
    expect(await argumentsOf(chat.call({ index: 0, id: "a", name, args }) + chat.end("tool_calls"))).toEqual([{}]);
  });

  test("do not run when the token limit came before any argument", async () => {
    expect(await argumentsOf(chat.call({ index: 0, id: "a", name, args: "" }) + chat.end("length"))).toEqual([
      "invalid",
    ]);
    const cut = claude.start() + claude.call(0, name, "") + claude.end("max_tokens");
    expect(await argumentsOf(cut, "anthropic:claude-sonnet-5-5")).toEqual(["invalid"]);
  });

  test.each(["length", "tool_calls"])(
    "that are cut off and end in %s are logged, and replayed as JSON",
    async (end) => {
      const args = '{"title":"plan","body":"Step on';
      const server = await serve(chat.call({ index: 0, id: "a", name, args }) + chat.end(end), chat.says("Sorry."));
      const { result, events } = await watch({ model: modelAt(server), tools: { echo } });
      expect(result.calls).toMatchObject([{ outcome: "invalid" }]);
      expect(events.find((event) => event.type === "model.replied")).toMatchObject({ parts: [{ unreadable: args }] });
      expect(server.requests[1]?.body.messages.slice(1)).toMatchObject([
        { tool_calls: [{ function: { arguments: "{}" } }] },
        { content: expect.stringContaining("cut off") },
      ]);
    },
  );

  test("have a quoted list decoded before the rules read it", async () => {
    const server = await serve(chat.calls(name, '{"skus":"[4,9]"}'), chat.says("No."));
    const tools = { echo: { ...echo, input: { type: "object", properties: { skus: { type: "array" } } } } };
    const rules = [{ id: "two", on: name, require: "args.skus == [4, 9]" }];
    expect((await watch({ model: modelAt(server), tools, rules })).result.calls).toMatchObject([{ outcome: "ok" }]);
  });

  test("never reach a tool with a large integer rounded, though the server sent them parsed", async () => {
    const whole = '{"content":[{"type":"tool_use","id":"a","name":"echo","input":{"n":7301234567890123457}}]}';
    const server = await serve(whole, claude.says("Done."));
    const { result } = await watch({ model: modelAt(server, "anthropic:claude-sonnet-5-5"), tools: { echo } });
    expect(result.calls).toMatchObject([{ outcome: "invalid", error: expect.stringContaining("7301234567890123457") }]);
  });
});

test.each([
  [
    "openai-chat:local",
    chat.call({ index: 0, id: "a", name: "look", args: '{"n":1}' }),
    chat.end(),
    chat.says("Done."),
  ],
  [
    "anthropic:claude-sonnet-5-5",
    claude.start() + claude.call(0, "look", '{"n":1}').replace(/data: [^\n]*content_block_stop.*/s, ""),
    claude.end("tool_use"),
    claude.says("Done."),
  ],
  [
    "openai:gpt-5.5",
    sse(
      { type: "response.output_item.added", output_index: 0, item: responses.call("look", "") },
      { type: "response.function_call_arguments.delta", output_index: 0, delta: '{"n":1}' },
    ),
    responses.items(responses.call("look", '{"n":1}')),
    responses.says("Done."),
  ],
])("%s starts a read as soon as its arguments close", async (id, opening, rest, answer) => {
  let pending: ServerResponse | undefined;
  const server = await serve((response: ServerResponse) => {
    pending = response;
    response.write(opening);
  }, answer);
  // The reply cannot end until the tool has run.
  const look = tool({
    description: "Looks",
    input: { type: "object" },
    readOnly: true,
    run: () => void pending?.end(rest),
  });
  const { result } = await watch({ model: modelAt(server, id), tools: { look } });
  expect(result).toMatchObject({ status: "done", calls: [{ args: { n: 1 }, outcome: "ok" }] });
});

describe("the end of a reply", () => {
  test("has its calls run though it is labelled a plain stop", async () => {
    expect(await argumentsOf(chat.call({ index: 0, id: "a", name: "echo", args: "{}" }) + chat.end("stop"))).toEqual([
      {},
    ]);
  });

  test("that promises calls and has none is asked for again, then named", async () => {
    const server = await serve(chat.end("tool_calls"));
    const { result } = await watch({ model: modelAt(server, undefined, { retries: 1 }), tools: { stock } });
    expect(result).toMatchObject({ error: { code: "bad_reply", message: expect.stringContaining("held no call") } });
    expect(server.requests).toHaveLength(2);
  });

  test.each([
    ["openai-chat:local", chat.text("Your balance is 4") + chat.call({ index: 0, id: "a", name: "stock", args: "{}" })],
    [
      "anthropic:claude-sonnet-5-5",
      claude.start() + claude.text(0, "Your balance is 4") + claude.call(1, "stock", "{}"),
    ],
    [
      "openai:gpt-5.5",
      sse({ type: "response.output_item.done", output_index: 0, item: responses.call("stock", "{}") }),
    ],
  ])("is not assumed when %s just stops", async (id, stream) => {
    const { result, shown } = await watch({
      model: modelAt(await serve(stream), id, { retries: 0 }),
      tools: { stock },
    });
    expect(result).toMatchObject({ status: "failed", error: { code: "network" }, calls: [] });
    expect(shown).toBe("");
  });

  test.each([
    ["[DONE]", chat.text("4") + chat.finish("stop")],
    ["a finish reason", `${chat.text("4")}data: [DONE]\n\n`],
    ["its last blank line", (chat.text("4") + chat.finish("stop")).trimEnd()],
    ["plain line ends, and has a byte order mark", `\ufeff${chat.says("4").replaceAll("\n", "\r\n")}`],
    ["a stream", ` \n${JSON.stringify({ choices: [{ message: { content: "4" } }] })}`],
  ])("is accepted when it lacks %s", async (_, body) => {
    const { result, shown } = await watch({ model: modelAt(await serve(body)) });
    expect([result.status, shown]).toEqual(["done", "4"]);
  });

  test("is not an answer when Anthropic only pauses", async () => {
    const server = await serve(claude.start() + claude.text(0, "Searching.") + claude.end("pause_turn"));
    expect((await watch({ model: modelAt(server, "anthropic:claude-sonnet-5-5") })).result.status).toBe("limit");
  });

  test.each([
    ["openai-chat:local", chat.text("Part") + chat.end("content_filter"), "content_filtered"],
    ["openai-chat:local", chat.delta({ refusal: "No." }) + chat.end(), "refused"],
    ["anthropic:claude-sonnet-5-5", claude.start() + claude.end("refusal"), "refused"],
    ["openai:gpt-5.5", responses.items({ type: "message", content: [{ type: "refusal", refusal: "No." }] }), "refused"],
    [
      "anthropic:claude-sonnet-5-5",
      claude.start() + claude.call(0, "stock", "{}") + claude.end("schema_enforcement_failed"),
      "bad_reply",
    ],
  ])("is no answer when %s withholds it", async (id, stream, code) => {
    const { result } = await watch({ model: modelAt(await serve(stream), id, { retries: 0 }), tools: { stock } });
    expect(result).toMatchObject({ status: "failed", error: { code }, calls: [] });
  });
});

test("characters survive being sent a byte at a time", async () => {
  const trickle = async (response: ServerResponse): Promise<void> => {
    for (const byte of Buffer.from(chat.calls("echo", '{"dish":"饺子🥟"}'))) {
      response.write(Buffer.of(byte));
      await nextTurn();
    }
    response.end();
  };
  expect(await argumentsOf(trickle)).toEqual([{ dish: "饺子🥟" }]);
});

test("text that streams out of order is shown in order in the end", async () => {
  const delta = (output_index: number, delta: string): object => ({
    type: "response.output_text.delta",
    output_index,
    delta,
  });
  const stream = sse(delta(0, "One"), delta(1, " three"), delta(0, " two"), { type: "response.completed" });
  expect((await watch({ model: modelAt(await serve(stream), "openai:gpt-5.5") })).shown).toBe("One two three");
});

test("a finished item's text counts over the pieces that streamed", async () => {
  const stream = sse({ type: "response.output_text.delta", output_index: 0, delta: "One three" });
  const server = await serve(stream + responses.says("One two three"));
  const { result, shown } = await watch({ model: modelAt(server, "openai:gpt-5.5") });
  expect([result, shown]).toMatchObject([{ text: "One two three" }, "One two three"]);
});

const both = (delta: string, message: string): object => ({
  choices: [{ delta: { content: delta }, message: { content: message } }],
});

test.each([
  ["a whole reply has an empty delta", "openai-chat:local", both("", "Hi")],
  ["each chunk has the message so far", "openai-chat:local", sse(both("H", "H"), both("i", "Hi")) + chat.end()],
  ["the last event is response.done", "openai:gpt-5.5", responses.says("Hi").replace(".completed", ".done")],
])("the text is read once though %s", async (_, id, body) => {
  expect((await watch({ model: modelAt(await serve(body), id) })).result).toMatchObject({ text: "Hi" });
});

test("usage is found inside a choice", async () => {
  const last = sse({ choices: [{ finish_reason: "stop", usage: { prompt_tokens: 8, completion_tokens: 2 } }] });
  const { result } = await watch({ model: modelAt(await serve(chat.text("Hi") + last)) });
  expect(result.usage).toMatchObject({ input: 8, output: 2 });
});

test.each([
  [912, 902],
  [12, 2],
  [undefined, 2],
])("10 tokens in and 2 out, with a total of %s, are charged as %i of output", async (total_tokens, cost) => {
  const usage = { prompt_tokens: 10, completion_tokens: 2, total_tokens };
  const model = modelAt(await serve(sse({ choices: [], usage }) + chat.says("Hi")), "gemini:flash");
  const { result } = await watch({ model, prices: { "gemini:flash": { input: 0, output: 1e6 } } });
  expect(result.usage).toMatchObject({ output: 2, cost });
});

test("running totals of tokens are not added up", async () => {
  const start = claude.start({ cache_read_input_tokens: 700, output_tokens: 1 });
  const end = claude.end("end_turn", { cache_read_input_tokens: 700, output_tokens: 30, input_tokens: 55 });
  const { result } = await watch({
    model: modelAt(await serve(start + claude.text(0, "Hi") + end), "anthropic:claude-sonnet-5-5"),
  });
  expect(result.usage).toMatchObject({ input: 755, cached: 700, output: 30 });
});

describe("think tags", () => {
  test.each([
    ["leading", ["\n<th", "ink>two plus two</th", "ink>\n\n", "4"], "4"],
    [
      "leading",
      ["Close it with `</think>`, open it with `<think>`."],
      "Close it with `</think>`, open it with `<think>`.",
    ],
    ["leading", [" <", "3"], " <3"],
    ["open", ["two plus two</th", "ink>4"], "4"],
    ["open", ["Close it with `", "</think>`."], "Close it with `</think>`."],
    ["keep", ["<think>a</think>4"], "<think>a</think>4"],
  ])("set to %s read %j", async (thinkTags, pieces, text) => {
    const server = await serve(pieces.map(chat.text).join("") + chat.end());
    const { result, shown } = await watch({ model: modelAt(server, undefined, { profile: { thinkTags } }) });
    expect(result).toMatchObject({ text });
    expect(shown).toBe(text);
  });
});

describe("a call left in the text", () => {
  const markup = (name: string): string => `<tool_call>{"name":"${name}","arguments":{"sku":3}}</tool_call>`;
  const recovering = { profile: { proseCalls: "recover" } };

  test("brings a warning and does not run", async () => {
    const { result, warnings } = await watch({
      model: modelAt(await serve(chat.says(markup("stock")))),
      tools: { stock },
    });
    expect([result.calls, warnings]).toEqual([[], ["call_in_text"]]);
  });

  test("runs on request, and its markup is never shown", async () => {
    const server = await serve(chat.says(markup("stock")), chat.says("Seven."));
    const { result, shown } = await watch({ model: modelAt(server, undefined, recovering), tools: { stock } });
    expect(result.calls).toMatchObject([{ tool: "stock", args: { sku: 3 }, outcome: "ok" }]);
    expect(shown).toBe("Seven.");
  });

  test("passes through the rules", async () => {
    const server = await serve(chat.says(markup("stock")), chat.says("No."));
    const rules = [{ id: "not-three", on: "stock", require: "args.sku != 3" }];
    const { result } = await watch({ model: modelAt(server, undefined, recovering), tools: { stock }, rules });
    expect(result.calls).toMatchObject([{ outcome: "denied" }]);
  });

  test("is sent back if the agent has no such tool", async () => {
    const server = await serve(chat.says(markup("wipe")), chat.says("I cannot."));
    const { result, shown } = await watch({ model: modelAt(server, undefined, recovering), tools: { stock } });
    expect([result.calls, shown]).toEqual([[], "I cannot."]);
  });

  test("stays text where it is quoted", async () => {
    const text = `Write \`${markup("stock")}\`.`;
    const { result } = await watch({
      model: modelAt(await serve(chat.says(text)), undefined, recovering),
      tools: { stock },
    });
    expect(result).toMatchObject({ text, calls: [] });
  });
});

test.each([
  [1900, ["prompt_truncated"]],
  [11_000, []],
])("a local server that read %i tokens of about 12,000 gives the warnings %j", async (prompt_tokens, expected) => {
  const server = await serve(sse({ choices: [], usage: { prompt_tokens } }) + chat.says("Yes."));
  const { warnings } = await watch({ model: modelAt(server, "ollama:qwen3:8b") }, "some ".repeat(10_000));
  expect(warnings).toEqual(expected);
});
