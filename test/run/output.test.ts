import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { call, calls, collect, DIALECTS, lastMessage, read, serve, shownText, spy } from "./support.ts";

const output = z.object({ count: z.number() });

test.each([...DIALECTS, "ollama", "groq"])(
  "%s: tools run first, and an answer in prose is then put into form",
  async (dialect) => {
    const server = await serve(dialect, [
      calls(call("stock", { sku: 3 })),
      "There are 7.",
      '```json\n{"count":7}\n```',
    ]);
    const { events, result } = await collect(
      agent({ model: server.model, tools: { stock: read() }, output }).stream("How many?"),
    );
    server.assertDone();
    expect(result).toMatchObject({ status: "done", output: { count: 7 } });
    expect(shownText(events)).toBe(result.text);
  },
);

test("only the rewrite has tools switched off", async () => {
  const model = scripted(['{"count":"seven"}', '{"count":7}']);
  await agent({ model, tools: { stock: read() }, output }).run("How many?");
  expect(model.requests.map((request) => request.toolChoice)).toEqual(["auto", "none"]);
  expect(lastMessage(model).text).toMatch(/count: .*expected number/);
});

test("an answer that never fits is rejected", async () => {
  const result = await agent({ model: scripted(() => "Seven"), output, limits: { revisions: 1 } }).run("How many?");
  expect(result).toMatchObject({ status: "rejected", error: { code: "invalid_output" }, usage: { requests: 2 } });
});

test("an answer beside a call is not the answer: the call runs and the model is asked again", async () => {
  const book = spy();
  const model = scripted([{ text: '{"count":1}', calls: [call("book")] }, '{"count":2}']);
  const { events, result } = await collect(agent({ model, tools: { book }, output }).stream("Book"));
  expect([result.output, book.ran.length, shownText(events)]).toEqual([{ count: 2 }, 1, '{"count":2}']);
});

test("the output is the schema's value, with its transforms", async () => {
  const dated = z.object({ day: z.string().transform((day) => new Date(day)) });
  const result = await agent({ model: scripted(['{"day":"2026-01-02"}']), output: dated }).run("When?");
  expect(result.output.day).toEqual(new Date("2026-01-02"));
});

test("outputFrom answers with no further request, and never from the model's own words", async () => {
  const options = { tools: { stock: read(() => ({ left: 7 })) }, outputFrom: { count: 'last("stock").left' } };
  const model = scripted(['{"count":99}', calls(call("stock"))]);
  const { events, result } = await collect(agent({ model, ...options }).stream("How many?"));
  model.assertDone();
  expect(result).toMatchObject({ status: "done", text: '{"count":7}', output: { count: 7 } });
  expect(shownText(events)).toBe('{"count":7}');

  const stubborn = await agent({ model: scripted(() => "99"), ...options }).run("How many?");
  expect(stubborn.error).toEqual({ code: "output_missing", message: expect.stringContaining("stock") });
});
