import { Validator } from "@cfworker/json-schema";
import { Ajv2020 } from "ajv/dist/2020.js";
import { agent } from "bylaw";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { chat, modelAt, refuse, serve, watch } from "../models/server.ts";
import { serve as loopback } from "../testing/support.ts";
import { inputs, nonsense } from "./arbitrary.ts";
import { object, PROVIDERS, toolsOf } from "./support.ts";

const ajv = new Ajv2020();
const SEED = Number(process.env.SEED ?? 13);
const CASES = Number(process.env.SCHEMA_CASES ?? 50);

const schemaIn = (tool) => tool.input_schema ?? (tool.function ?? tool).parameters;

/** The value as a model would write it for the schema that it was sent: under the aliases that the schema explains. */
function asOffered(value, sent) {
  const found = JSON.stringify(sent).matchAll(/"(\w+_[0-9a-f]{8})":\{/g);
  const aliases = new Map([...found].map(([, alias]) => [realName(sent, alias), alias]));
  return JSON.parse(JSON.stringify(value), (_, each) =>
    each?.constructor === Object
      ? Object.fromEntries(Object.entries(each).map(([key, item]) => [aliases.get(key) ?? key, item]))
      : each,
  );
}

function realName(schema, alias) {
  if (typeof schema !== "object" || schema === null) return undefined;
  return (
    /^Stands for "(.*?)"/.exec((schema[alias]?.anyOf?.[0] ?? schema[alias])?.description)?.[1] ??
    Object.values(schema)
      .map((each) => realName(each, alias))
      .find(Boolean)
  );
}

test.each(PROVIDERS.map((provider, i) => [provider, i]))(
  "%s accepts any schema, and a valid argument runs",
  async (provider, i) => {
    const cases = fc.sample(inputs, {
      seed: SEED + i,
      numRuns: provider.includes("v1") ? 12 : CASES,
    });
    const tools = await toolsOf(cases.map(({ schema }, i) => ({ name: `t${i}`, inputSchema: schema })));
    let offered = [];
    const calls = () => offered.map(({ name, input }, i) => ({ tool: name, args: asOffered(cases[i].value, input) }));
    const server = await loopback(provider, (request) => {
      offered = request.tools;
      const made = request.messages.filter(({ role }) => role === "tool").length;
      return made === cases.length
        ? "Done."
        : { calls: calls().slice(made, provider.includes("v1") ? made + 1 : undefined) };
    });
    const runner = agent({ model: server.model, tools });
    onTestFinished(() => runner.close());
    const result = await runner.run("Go.");

    for (const [i, { input }] of offered.entries()) {
      const story = JSON.stringify({ ...cases[i], sent: input });
      expect(ajv.validateSchema(input), story).toBe(true);
      const { errors } = new Validator(structuredClone(input), "2020-12").validate(calls()[i].args);
      expect(errors, story).toEqual([]);
    }
    server.assertDone();
    expect(result.calls.map((call) => call.result ?? call.error)).toEqual(cases.map(({ value }) => value));
  },
);

test.each(["openai", "anthropic", "gemini"])("%s is sent a valid schema, whatever a server lists", async (provider) => {
  const schemas = fc.sample(nonsense, { seed: SEED + provider.length, numRuns: 128 });
  const tools = await toolsOf(
    schemas.map((v, i) => ({ name: `t${i}`, inputSchema: i % 2 ? v : object({ v }), outputSchema: v })),
  );
  const server = await loopback(provider, [
    { calls: Object.keys(tools).map((tool) => ({ tool, args: { v: { type: [1] } } })) },
    "Done.",
  ]);
  const runner = agent({ model: server.model, tools });
  onTestFinished(() => runner.close());
  const { calls } = await runner.run("Go.");

  for (const [i, tool] of server.requests[0].body.tools.entries()) {
    expect(ajv.validateSchema(schemaIn(tool)), JSON.stringify([schemas[i], tool, ajv.errors])).toBe(true);
  }
  server.assertDone();
  // A problem that does not come from the validator's own words is a crash in it.
  const crashes = calls.filter(
    ({ error }) =>
      error && !/Instance|False boolean|Array|Items|Object has|Property|less than|greater than|multiple/.test(error),
  );
  expect(crashes).toEqual([]);
});

const text = { type: "string" };
const toolWith = (input) => ({ find: { description: "Finds", input, run: (args) => args } });

async function sentTo(model, input) {
  const server = await loopback(model, ["Hi."]);
  await agent({ model: server.model, tools: toolWith(input) }).run("Hi.");
  server.assertDone();
  return schemaIn(server.requests[0].body.tools[0]);
}

test("a pattern is sent only if every provider can compile it", async () => {
  const input = z.object({
    host: z.hostname(),
    slug: z.string().regex(/^[\w-.]+$/),
    bin: z.string().regex(/^(?:B\(?)[\d-]+$/),
  });
  expect((await sentTo("openai", input)).properties).toEqual({
    host: { ...text, format: "hostname" },
    slug: text,
    bin: { ...text, pattern: "^(?:B\\(?)[\\d-]+$" },
  });
});

test("a tool with aliases keeps the properties that it inherits", async () => {
  const body = { allOf: [{ $ref: "#/$defs/Base" }, object({ age: text })] };
  const input = object(
    { "page[size]": text, body },
    { $defs: { Base: object({ name: text }, { required: ["name"] }) } },
  );
  expect((await sentTo("anthropic", input)).properties.body).toEqual(
    object({ name: text, age: text }, { required: ["name"] }),
  );
});

test("rules, duties and a fallback model know an aliased property by its real name", async () => {
  const input = object({ "page[size]": { type: "integer" } }, { required: ["page[size]"] });
  const find = (size) => (request) => ({
    calls: [{ tool: "find", args: asOffered({ "page[size]": size }, request.tools[0].input) }],
  });
  const first = await loopback("anthropic:claude-haiku-4-5", [find(500), find(5), { error: { status: 401 } }]);
  const second = await loopback("openai-chat", ["Done."]);
  const { calls, status } = await agent({
    model: [first.model, second.model],
    tools: toolWith(input),
    rules: [
      { id: "small-pages", on: "find", require: 'args["page[size]"] <= 10' },
      { id: "look-first", call: "find" },
    ],
  }).run("Go.");

  first.assertDone();
  second.assertDone();
  expect(status).toBe("done");
  expect(calls).toMatchObject([
    { args: { "page[size]": 500 }, outcome: "denied" },
    { result: { "page[size]": 5 }, outcome: "ok" },
  ]);
  const { tool_choice, tools } = first.requests[0].body;
  expect(tool_choice).toMatchObject({ type: "tool", name: "find" });
  const [alias] = Object.keys(schemaIn(tools[0]).properties);
  expect(alias).not.toBe("page[size]");
  const earlier = second.requests[0].body.messages.flatMap((message) => message.tool_calls ?? []);
  expect(earlier.map((call) => JSON.parse(call.function.arguments))).toEqual(calls.map((call) => call.args));
});

test("a root that is a reference keeps all of its target", async () => {
  const labels = { type: "object", description: "Labels", additionalProperties: text };
  expect(await sentTo("anthropic", { $ref: "#/$defs/Labels", $defs: { Labels: labels } })).toMatchObject(labels);
});

test("a definition that is used a thousand times is not written out as often", async () => {
  const uses = Object.fromEntries(Array.from({ length: 1000 }, (_, i) => [`p${i}`, { $ref: "#/$defs/Long" }]));
  const sent = await sentTo("gemini", object(uses, { $defs: { Long: { ...text, description: "x".repeat(10_000) } } }));
  expect(JSON.stringify(sent).length).toBeLessThan(500_000);
  expect(sent.properties.p999).toEqual(text);
});

test("definitions that nothing uses are not sent", async () => {
  const input = object({ a: { $ref: "#/definitions/Used" } }, { definitions: { Used: text, Unused: text } });
  expect(await sentTo("anthropic", input)).toEqual(object({ a: { $ref: "#/$defs/Used" } }, { $defs: { Used: text } }));
});

test.each(["gemini", "openrouter:google/gemini-3-flash"])(
  "%s gets the basic keywords, and is told of the rest",
  async (model) => {
    const input = object(
      {
        id: { type: ["string", "integer"], minimum: 1, description: "An id" },
        sort: { enum: ["", "asc"] },
        note: { anyOf: [{ not: {} }, text] },
        one: object({ a: text }, { oneOf: [{ required: ["a"] }, { required: ["b"] }] }),
        kind: { const: "crate" },
        size: { type: "integer", enum: [1, 2] },
        at: { ...z.toJSONSchema(z.tuple([z.number(), z.number()])) },
        map: { ...z.toJSONSchema(z.record(z.string(), z.string())) },
      },
      { required: ["id", "unlisted"] },
    );
    expect(await sentTo(model, input)).toEqual(
      object(
        {
          id: {
            anyOf: [
              { ...text, description: "An id" },
              { type: "integer", minimum: 1 },
            ],
          },
          sort: { ...text, description: '{"enum":["","asc"]}' },
          note: text,
          one: object({ a: text }),
          kind: { ...text, enum: ["crate"] },
          size: { type: "integer", description: '{"enum":[1,2]}' },
          at: { type: "array", items: { type: "number" }, minItems: 2, maxItems: 2 },
          map: { type: "object", additionalProperties: text },
        },
        { required: ["id"] },
      ),
    );
  },
);

test("a server that refuses a schema is sent the basic one, and arguments are still held to the whole", async () => {
  const refusal = refuse(400, {
    error: { message: "Invalid schema for function 'find': 'propertyNames' is not permitted." },
  });
  const server = await serve(refusal, chat.calls("find", '{"map":{"long":1}}'), chat.says("Sorry."));
  const input = object({ map: { type: "object", propertyNames: { maxLength: 1 } } });
  const { result } = await watch({ model: modelAt(server), tools: toolWith(input) });
  expect(server.requests.map(({ body }) => JSON.stringify(body.tools).includes("propertyNames"))).toEqual([
    true,
    false,
    false,
  ]);
  expect(result).toMatchObject({ status: "done", calls: [{ outcome: "invalid" }] });
});
