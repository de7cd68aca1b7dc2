import { expect, test } from "vitest";
import type { Reply } from "../../src/models/model.ts";
import { anthropicServer } from "../../src/models/server/anthropic/index.ts";
import { chatServer } from "../../src/models/server/chat/index.ts";
import { responsesServer } from "../../src/models/server/responses/index.ts";
import { read } from "../audit/forms-support.ts";
import { stock } from "./support.ts";

const user = { role: "user", content: "Hi" };
const calls = (...ids: (string | undefined)[]) => ({
  role: "assistant",
  tool_calls: ids.map((id) => ({ id, function: { name: "stock", arguments: "{}" } })),
});
const result = (id: string | undefined, content: unknown) => ({ role: "tool", tool_call_id: id, content });
const pairs = (messages: object[]) =>
  read(messages).messages.flatMap((message) => (message.role === "tool" ? `${message.call}=${message.text}` : []));

test("results find their calls, however ids repeat, go missing or come out of order", () => {
  expect(pairs([calls("a", "b"), result("b", "2"), result("a", "1")])).toEqual(["c1=1", "c2=2"]);
  expect(pairs([calls("a", "a"), result("a", "1"), result("a", "2"), calls("a"), result("a", "3")])).toEqual([
    "c1=1",
    "c2=2",
    "c3=3",
  ]);
  expect(pairs([calls(undefined, ""), result(undefined, "1"), result("x", "2")])).toEqual(["c1=1", "c2=2"]);
  expect(pairs([calls("a"), user, calls("a"), result("a", "2")])).toEqual(["c2=2"]);
});

test("a log is read past what a request would be refused for", () => {
  const log = [{ role: "critic" }, result("lost", "0"), calls("a", "b"), result("a", { n: 1 }), result("b", [1, 2])];
  expect(pairs(log)).toEqual(['c1={"n":1}', "c2=[1,2]"]);
  expect(() => chatServer.decode({ model: "m", messages: log })).toThrow("messages[0].role");
});

test.each([
  [[], "The body: must be an object."],
  [{ messages: [user] }, "model: is required, and must be a string."],
  [{ model: "m", messages: [user, calls(...Array(1001).fill("a"))] }, "[1000]: over 1000 calls await a result."],
  [{ model: "m", messages: "Hi" }, "messages: must be a list."],
  [
    { model: "m", messages: [{ role: "user", content: [{ type: "text", text: 1 }] }] },
    "messages[0].content[0].text: must be a string.",
  ],
  [
    { model: "m", messages: [user], tool_choice: { function: { name: "x" } } },
    "tool_choice.function.name: names none of",
  ],
])("a malformed body is refused by its field: %#", (body, message) => {
  expect(() => chatServer.decode(body)).toThrow(message);
});

test("the same request reads alike in each dialect", () => {
  const { name, description, input: schema } = stock;
  const url = "data:image/png;base64,AAAA";
  const shared = { model: "m", temperature: 0.5, stream: true };
  const requests = [
    chatServer.decode({
      ...shared,
      max_tokens: 50,
      tools: [{ type: "function", function: { name, description, parameters: schema } }],
      tool_choice: { type: "function", function: { name } },
      response_format: { type: "json_schema", json_schema: { schema } },
      messages: [
        { role: "system", content: "Be brief" },
        {
          role: "user",
          content: [
            { type: "text", text: "Hi" },
            { type: "image_url", image_url: { url } },
          ],
        },
        calls("k"),
        result("k", "3"),
        user,
      ],
    }),
    responsesServer.decode({
      ...shared,
      max_output_tokens: 50,
      tools: [{ type: "function", name, description, parameters: schema }],
      tool_choice: { type: "function", name },
      text: { format: { type: "json_schema", schema } },
      instructions: "Be brief",
      input: [
        {
          role: "user",
          content: [
            { type: "input_text", text: "Hi" },
            { type: "input_image", image_url: url },
          ],
        },
        { type: "function_call", call_id: "k", name, arguments: "" },
        { type: "function_call_output", call_id: "k", output: "3" },
        user,
      ],
    }),
    anthropicServer.decode({
      ...shared,
      max_tokens: 50,
      tools: [{ name, description, input_schema: schema }],
      tool_choice: { type: "tool", name },
      output_config: { format: { type: "json_schema", schema } },
      system: [{ type: "text", text: "Be brief" }],
      messages: [
        {
          role: "user",
          content: [
            { type: "text", text: "Hi" },
            { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } },
          ],
        },
        { role: "assistant", content: [{ type: "tool_use", id: "k", name, input: {} }] },
        {
          role: "user",
          content: [
            { type: "tool_result", tool_use_id: "k", content: "3" },
            { type: "text", text: "Hi" },
          ],
        },
      ],
    }),
  ];
  for (const request of requests) {
    expect(request).toMatchObject({
      instructions: "Be brief",
      tools: [stock],
      toolChoice: [{ name }],
      output: schema,
      settings: { temperature: 0.5, maxTokens: 50 },
      stream: true,
      messages: [
        { role: "user", text: "Hi", attachments: [{ mediaType: "image/png", data: "AAAA" }] },
        { role: "assistant", parts: [{ type: "call", id: "c1", providerId: "k", name, args: {} }] },
        { role: "tool", call: "c1", name, text: "3", isError: false },
        { role: "user", text: "Hi" },
      ],
    });
  }
});

test("a failed result and unreadable arguments keep their marks", () => {
  const { messages } = read([
    { role: "assistant", content: [{ type: "tool_use", id: "k", name: "stock", input: '{"sku":' }] },
    { role: "user", content: [{ type: "tool_result", tool_use_id: "k", content: "No", is_error: true }] },
  ]);
  expect(messages).toMatchObject([{ parts: [{ args: {}, unreadable: '{"sku":' }] }, { isError: true }]);
});

test.each([chatServer, responsesServer, anthropicServer])("a stream's end sends what no delta did, once", (codec) => {
  const request = chatServer.decode({ model: "m", messages: [user] });
  const call = (name: string) => ({ type: "call" as const, name, arguments: "{}", opaque: { secret: "upstream" } });
  const reply: Reply = {
    parts: [{ type: "text", text: "Hi" }, call("a"), call("b")],
    stop: "end",
    usage: { input: 1, output: 1, cached: 0 },
  };
  const [piecemeal, atOnce] = [0, 1].map(() => codec.stream({ request, id: "x", created: 0 }));
  const early = piecemeal.delta({ type: "text", text: "Hi" }) + piecemeal.delta({ type: "call", call: call("a") });
  const events = atOnce.end(reply);
  expect(early + piecemeal.end(reply)).toBe(events);
  expect(events).toContain('"name":"b"');
  expect(events).not.toContain("upstream");
});
