import { type AgentOptions, tool } from "bylaw";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { type Body, chat, claude, modelAt, refuse, responses, serve, stock, watch } from "./server.ts";

const OPENAI = "openai:gpt-5.5";
const CLAUDE = "anthropic:claude-sonnet-5-5";
const text = { type: "string" };

function toolOf(input: object): NonNullable<AgentOptions["tools"]> {
  return { find: tool({ description: "Finds", input: input as { type: "object" }, run: (args) => args }) };
}

async function firstRequest(id: string, options: Partial<AgentOptions>): Promise<Body> {
  const server = await serve(refuse(400, {}));
  await watch({ ...options, model: modelAt(server, id) });
  return server.requests[0]?.body;
}

async function sentTool(id: string, input: object): Promise<Body> {
  const [sent] = (await firstRequest(id, { tools: toolOf(input) })).tools;
  return sent.function ?? sent;
}

describe("strict mode", () => {
  test.each([
    ["an open object", { labels: { type: "object" } }],
    ["a map", { labels: { type: "object", properties: { a: text }, additionalProperties: text } }],
    ["an unknown format", { site: { type: "string", format: "uri" } }],
    ["any value", { value: {} }],
    ["a null that differs from an absence", { owner: { type: ["string", "null"] } }],
    ["oneOf", { id: { oneOf: [text, { type: "integer" }] } }],
  ])("is off for %s", async (_, properties) => {
    const input = { type: "object", properties };
    expect(await sentTool(OPENAI, input)).toMatchObject({ strict: false, parameters: input });
  });

  test("makes optional properties nullable, even those named like keywords", async () => {
    const input = {
      type: "object",
      properties: { default: text, page: { type: "integer", default: 1 } },
      required: ["default"],
    };
    const { strict, parameters } = await sentTool(OPENAI, input);
    expect(strict).toBe(true);
    expect(parameters).toEqual({
      type: "object",
      properties: {
        default: text,
        page: { anyOf: [{ type: "integer", description: "Default: 1." }, { type: "null" }] },
      },
      required: ["default", "page"],
      additionalProperties: false,
    });
  });

  const line = z.object({ note: z.string().optional(), owner: z.string().nullable() });
  const order = z.object({
    page: z.number().default(1),
    owner: z.string().nullable(),
    lines: z.array(line).nullable(),
  });
  const written = '{"page":null,"owner":null,"lines":[{"note":null,"owner":null}]}';
  const meant = { page: 1, owner: null, lines: [{ owner: null }] };

  test("has only its own nulls taken out of arguments, at any depth", async () => {
    const server = await serve(responses.items(responses.call("find", written)), responses.says("Done."));
    const { result } = await watch({ model: modelAt(server, OPENAI), tools: toolOf(order) });
    expect(result.calls[0]?.result).toEqual(meant);
  });

  test("has its nulls taken out of the answer before any is shown", async () => {
    const { result, shown } = await watch({
      model: modelAt(await serve(responses.says(written)), OPENAI),
      output: order,
    });
    expect(result).toMatchObject({ output: meant });
    expect(shown).not.toContain("note");
  });

  test("keeps every digit while it takes nulls out", async () => {
    const call = responses.call("find", '{"id":7301234567890123457,"note":null}');
    const server = await serve(responses.items(call), responses.says("Done."));
    const tools = toolOf(z.object({ id: z.number(), note: z.string().optional() }));
    const { result } = await watch({ model: modelAt(server, OPENAI), tools });
    expect(result.calls).toMatchObject([{ outcome: "invalid", error: expect.stringContaining("7301234567890123457") }]);
  });
});

test("a union at the root is flattened for the wire and enforced here", async () => {
  const branch = (key: string): object => ({
    type: "object",
    properties: { [key]: text, depot: text },
    required: [key, "depot"],
  });
  const server = await serve(
    claude.start() + claude.call(0, "find", '{"depot":"A"}') + claude.end(),
    claude.says("Sorry."),
  );
  const { result } = await watch({
    model: modelAt(server, CLAUDE),
    tools: toolOf({ anyOf: [branch("sku"), branch("barcode")] }),
  });
  expect(server.requests[0]?.body.tools[0].input_schema).toEqual({
    type: "object",
    properties: { sku: text, barcode: text, depot: text },
    required: ["depot"],
    description: "Give one of these sets of properties: (sku, depot) or (barcode, depot).",
  });
  expect(result.calls).toMatchObject([{ outcome: "invalid" }]);
});

test("a tool whose input can never be an object is named, and nothing is sent", async () => {
  const server = await serve(claude.says("Hi"));
  const tools = toolOf({ anyOf: [text, { type: "integer" }] });
  const { result } = await watch({ model: modelAt(server, CLAUDE), tools });
  expect(result).toMatchObject({ error: { message: expect.stringContaining('"find" must be an object') } });
  expect(server.requests).toEqual([]);
});

describe("definitions", () => {
  const ref = { $ref: "#/$defs/Crate" };
  const crate = { type: "object", properties: { inside: { type: "array", items: ref } }, required: ["inside"] };
  const input = { type: "object", properties: { crate: ref }, required: ["crate"], $defs: { Crate: crate } };

  test("are kept", async () => {
    expect((await sentTool(CLAUDE, input)).input_schema).toEqual(input);
    expect(await sentTool(OPENAI, input)).toMatchObject({ strict: true, parameters: input });
  });

  test("are written out, up to a cycle, for a server that ignores them", async () => {
    const { parameters } = await sentTool("gemini:gemini-3-flash-preview", input);
    const written = { ...crate, properties: { inside: { type: "array", items: { type: "object" } } } };
    expect(parameters).toEqual({ type: "object", properties: { crate: written }, required: ["crate"] });
  });
});

test("what a local server cannot compile is checked here instead", async () => {
  const properties = {
    bin: { ...text, pattern: "BIN-\\d{3}" },
    pattern: { ...text, maxLength: 50_000 },
    row: { ...text, pattern: "^[A-Z]$" },
  };
  const server = await serve(chat.calls("find", '{"place":{"bin":"7"}}'), chat.says("Sorry."));
  const tools = toolOf({ type: "object", properties: { place: { type: "object", properties } } });
  const { result } = await watch({ model: modelAt(server), tools });
  const sent = server.requests[0]?.body.tools[0].function.parameters.properties.place.properties;
  expect(sent).toEqual({ bin: text, pattern: text, row: properties.row });
  expect(result.calls).toMatchObject([{ outcome: "invalid" }]);
});

describe("the answer's schema", () => {
  const output = z.object({ count: z.number().min(0) });

  test.each([
    [OPENAI, true, true],
    [CLAUDE, true, true],
    ["ollama:qwen3", false, true],
    ["openai-chat:local", false, true],
    ["deepseek:deepseek-v4-flash", false, false],
  ])("is enforced by %s beside tools: %s, and alone: %s", async (id, ...expected) => {
    const bodies = [await firstRequest(id, { output, tools: { stock } }), await firstRequest(id, { output })];
    expect(bodies.map((body) => JSON.stringify(body).includes('"json_schema"'))).toEqual(expected);
  });

  test("is enforced by a local server once the tools have run and the answer came as prose", async () => {
    const server = await serve(chat.calls("stock", '{"sku":3}'), chat.says("Seven."), chat.says('{"count":7}'));
    const { result } = await watch({ model: modelAt(server), tools: { stock }, output });
    expect(result).toMatchObject({ output: { count: 7 }, calls: [{ outcome: "ok" }] });
    expect(server.requests.map(({ body }) => body.response_format?.type)).toEqual([
      undefined,
      undefined,
      "json_schema",
    ]);
  });

  test("goes to Anthropic closed and without bounds, or not at all", async () => {
    const schema = {
      type: "object",
      properties: { count: { type: "number" } },
      required: ["count"],
      additionalProperties: false,
    };
    expect((await firstRequest(CLAUDE, { output })).output_config).toEqual({ format: { type: "json_schema", schema } });
    const open = z.object({ counts: z.record(z.string(), z.number()) });
    expect((await firstRequest(CLAUDE, { output: open })).output_config).toBeUndefined();
  });
});
