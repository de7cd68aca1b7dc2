// What rules make of the results that other people's frameworks send.
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import { CLIENTS, call, declared, serve, spec } from "./support.ts";

const TOOLS = [spec("look"), spec("act")];

/** Answers one call of `look` with each text, and gives what a rule then reads of it. */
async function readBack(texts, look = {}, serverOptions = {}) {
  const seen = [];
  const record = ({ called, last }) => seen.push(called("look") ? last("look") : "error") > 0;
  const model = scripted(({ messages }) => ({ calls: [call(messages.length === 1 ? "look" : "act")] }));
  const tools = declared(...TOOLS);
  Object.assign(tools.look, look);
  const { url } = await serve({ model, tools, rules: [{ id: "spy", on: "act", require: record }] }, serverOptions);
  for (const text of texts) {
    const client = CLIENTS.chat({ url, tools: TOOLS });
    client.say("Go.");
    client.answer([[(await client.ask()).calls[0], text]]);
    await client.ask();
    expect(model.requests.at(-1).messages.at(-1).text).toBe(text);
  }
  return seen;
}

test("Python's notation is read as the value that it stands for", async () => {
  const written = new Map([
    [
      String.raw`{'a': "it's", 'b': 'say "hi"\n\\ \x00é\u200b\U000e0001', 'n': [1, -2.5, 1e-07, None, True], 1: (1,), 's': {3}}`,
      { a: "it's", b: 'say "hi"\n\\ \0é\u200b\u{e0001}', n: [1, -2.5, 1e-7, null, true], 1: [1], s: [3] },
    ],
    ["['A', 1180591620717411303424]", ["A", "1180591620717411303424"]],
    ["Order(id='A', total=Decimal('19.90'), status=<Status.PAID: 'paid'>)", { id: "A", total: 19.9, status: "paid" }],
    [
      "id='A b=1' items=[Item(at=datetime.datetime(2026, 1, 2, 3, 4, 5, tzinfo=TzInfo(0)))]",
      { id: "A b=1", items: [{ at: "2026-01-02T03:04:05Z" }] },
    ],
    [
      "{'id': UUID('0-1'), 'on': datetime.date(2026, 1, 2), 'e': set(), 'b': b'x', 'n': nan, 'o': <object object at 0x7f>}",
      { id: "0-1", on: "2026-01-02", e: [], b: "x", n: "nan", o: "<object object at 0x7f>" },
    ],
    ["{'__proto__': {'paid': True}}", JSON.parse('{"__proto__": {"paid": true}}')],
  ]);
  expect(await readBack(written.keys())).toEqual([...written.values()]);
});

test("text that only looks like Python stays text, unless the tool's schema wants a value", async () => {
  const texts = [
    "None",
    "True",
    "count=3",
    "(1)",
    "[1] is the source",
    "{'a': 1} and more",
    "print('x')",
    "[".repeat(5000),
  ];
  expect(await readBack(texts)).toEqual(texts);
  expect(await readBack(["['a']"], { output: { type: "string" } })).toEqual(["['a']"]);
  const output = { type: ["boolean", "object"], properties: { count: { type: "integer" } } };
  expect(await readBack(["True", "count=3", "count='x'"], { output, readOnly: true })).toEqual([
    true,
    { count: 3 },
    "error",
  ]);
});

test("each framework's words for a failed tool are a failure", async () => {
  const texts = [
    "An error occurred while running the tool.",
    "An error occurred while running the tool. Please try again. Error: Down.",
    "Tool execution was not approved.",
    "Error: There is no order Z9.",
    "TypeError: fetch failed",
    "Tool call execution denied.",
    "Tool 'look' timed out after 5 seconds.",
    '{"error":"There is no order Z9."}',
    "{'error': {'code': 404}}",
    "There is no order Z9.\n\nFix the errors and try again.",
    "Down.\n Please fix your mistakes.",
    "Error invoking tool 'look' with kwargs {} with error:\n Down.",
    '{"content":[{"type":"text","text":"Down."}],"isError":true}',
    "Script failed\nWall time 0.2 seconds",
    "Nope",
  ];
  expect(await readBack(texts, { readOnly: true }, { toolErrors: /^Nope/ })).toEqual(texts.map(() => "error"));
});

test("a result that speaks of errors is no failure", async () => {
  const values = [
    { error: null },
    { error: 0.5 },
    { error: "" },
    { error: "E1", rows: 2 },
    "Errors: 0",
    "No Error: all is well",
  ];
  expect(await readBack(values.map((value) => (typeof value === "string" ? value : JSON.stringify(value))))).toEqual(
    values,
  );
  const output = { type: "object", properties: { error: { type: "string" } } };
  expect(await readBack(['{"error":"E1"}'], { output })).toEqual([{ error: "E1" }]);
});

test("an effect that timed out in the client is not taken for one that never happened", async () => {
  const model = scripted([{ calls: [call("act")] }, { calls: [call("act")] }, "It may have gone through."]);
  const rules = [{ id: "once", on: "act", require: '!called("act")' }];
  const { url } = await serve({ model, tools: declared(...TOOLS), rules });
  const client = CLIENTS.chat({ url, tools: TOOLS });
  client.say("Go.");
  client.answer([[(await client.ask()).calls[0], "Tool 'act' timed out after 5000ms."]]);
  expect((await client.ask()).calls).toEqual([]);
});
