import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { caller, listen } from "../mcp/servers.ts";
import { object, toolsOf, tryTool } from "./support.ts";

const DRAFT_4 = { $schema: "http://json-schema.org/draft-04/schema#" };
const DRAFT_7 = { $schema: "http://json-schema.org/draft-07/schema#" };
const [text, number] = [{ type: "string" }, { type: "number" }];
const matching = (pattern: string) => ({ ...text, pattern });
const short = { $ref: "#/definitions/text", maxLength: 1 };

/** The schema of the property `v`, values that pass, values that fail, and more keywords for the root. */
const READINGS: Record<string, [object, unknown[], unknown[], object?]> = {
  "z.record()": [z.toJSONSchema(z.record(z.string().max(3), z.number())), [{ a: 1 }], [{ long: 1 }, { a: "1" }]],
  "counts of properties": [{ minProperties: 1, maxProperties: 1 }, [{ a: 1 }], [{}, { a: 1, b: 2 }]],
  "boolean exclusive bounds": [
    { minimum: 1, exclusiveMinimum: true, maximum: 3, exclusiveMaximum: false },
    [2, 3],
    [1, 4],
  ],
  "a draft-04 id": [{ $ref: "#count" }, [1], ["1"], { ...DRAFT_4, definitions: { a: { id: "#count", ...number } } }],
  nullable: [{ ...text, nullable: true }, ["a", null], [1]],
  "nullable choices": [{ ...text, enum: ["a"], nullable: true }, ["a", null], ["b"]],
  "a nullable reference": [
    { allOf: [{ $ref: "#/components/schemas/T" }], nullable: true },
    ["a", null],
    [1],
    { components: { schemas: { T: text } } },
  ],
  "required on a property": [object({ a: { ...text, required: true }, b: { required: false } }), [{ a: "" }], [{}]],
  "a draft-07 tuple": [
    { items: [text, number], additionalItems: false },
    [["a", 1]],
    [
      [1, 1],
      ["a", 1, 1],
    ],
  ],
  dependencies: [{ dependencies: { a: ["b"], c: { required: ["d"] } } }, [{ a: 1, b: 1 }], [{ a: 1 }, { c: 1 }]],
  "keywords beside a $ref, in draft-07": [short, ["ab"], [1], { ...DRAFT_7, definitions: { text } }],
  "keywords beside a $ref, since": [short, ["a"], ["ab"], { definitions: { text } }],
  "a pointer into a tuple": [{ items: [text, { $ref: "#/properties/v/items/0" }] }, [["a", "b"]], [["a", 1]]],
  "an escaped pointer": [{ $ref: "#/$defs/List%3Ca~1b%3E" }, ["a"], [1], { $defs: { "List<a/b>": text } }],
  "a dynamic reference": [{ $dynamicRef: "#item" }, ["a"], [1], { $defs: { a: { $dynamicAnchor: "item", ...text } } }],
  "a format, which the server checks": [
    { ...text, format: "uri" },
    ["https://example.invalid/München?a[]=1"],
    [1],
    DRAFT_7,
  ],
  "any case": [matching("(?i)^b[-a-c\\d]+[^X]\\x41$"), ["Bc-1yA", "bCZA"], ["bcxA", "bdyA"]],
  "types in capitals, and bounds as text": [{ type: "INTEGER", maximum: "5" }, [5], [6, "5"]],
  "keywords that are null or empty": [
    { type: "object", properties: [], required: null, enum: null, title: 5 },
    [{}],
    [1],
  ],
  "a needless escape": [matching("^BIN\\-\\d{3}\\_\\:$"), ["BIN-042_:"], ["shelf"]],
  "a hyphen beside a class": [matching("^[\\w-.]+$"), ["a-b.c"], ["a,b"]],
  "bare braces": [matching("^{\\w{2}}]$"), ["{ab}]"], ["{a}]"]],
  "Python's forms": [matching("\\A(?P<n>a{,2})\\Z"), ["", "aa"], ["aaa", "AaZ"]],
  "look-ahead": [matching("^(?!x)\\p{L}+$"), ["é"], ["xé"]],
  "patterns on names": [
    { patternProperties: { "^x\\-": number }, additionalProperties: false },
    [{ "x-a": 1 }],
    [{ "x-a": "" }, { y: 1 }],
  ],
};

test.each(Object.entries(READINGS))("a server's schema is read: %s", async (_, [v, valid, invalid, root]) => {
  const { outcomes, warnings } = await tryTool(
    { inputSchema: object({ v }, root) },
    [...valid, ...invalid].map((v) => ({ v })),
  );
  expect(outcomes).toEqual([...valid.map(() => "ok"), ...invalid.map(() => "invalid")]);
  expect(warnings).toEqual([]);
});

test("the model is told the pattern or the count that it missed", async () => {
  const inputSchema = object(
    { a: { $ref: "#/$defs/bin" }, b: { maxProperties: 0 } },
    { $defs: { bin: matching("^(?=B)") } },
  );
  const { calls } = await tryTool({ inputSchema }, [{ a: "x", b: { c: 1 } }]);
  expect(calls[0].error).toContain("a: String does not match pattern ^(?=B); b: Object has more than 0 properties.");
});

test("a server's default is filled in only if it fits", async () => {
  const inputSchema = object({ page: { ...number, default: 1 }, sort: { enum: ["asc"], default: "" } });
  expect((await tryTool({ inputSchema }, [{}])).calls[0].result).toEqual({ page: 1 });
});

test("a default inside itself is filled in once", async () => {
  const inputSchema = object({ size: { default: 1 }, child: { $ref: "#", default: {} } });
  expect((await tryTool({ inputSchema }, [{}])).calls[0].result).toEqual({ size: 1, child: { size: 1 } });
});

test("a long id fits a result that may be a number or a string", async () => {
  const outputSchema = object({ id: { oneOf: [{ type: "integer" }, text] } });
  expect((await tryTool({ outputSchema }, [{ id: "7301234567890123457" }, { id: true }])).outcomes).toEqual([
    "ok",
    "error",
  ]);
});

test("a result is held to its types, and never to a format", async () => {
  const output = object({ at: { ...text, format: "date-time" } }, DRAFT_7);
  const tries = [{ at: "2026-12-26T08:30:53.123456" }, { at: 5 }];
  expect((await tryTool({ inputSchema: object({}), outputSchema: output }, tries)).outcomes).toEqual(["ok", "error"]);
  const tools = { book: { description: "", output, run: () => tries[0] } };
  expect((await caller([{ tool: "book" }], { tools }).run()).calls[0].outcome).toBe("ok");
});

test("a long list of a wide union is checked in time", async () => {
  const kinds = Array.from({ length: 25 }, (_, kind) =>
    object({ kind: { const: kind }, note: text }, { required: ["kind"] }),
  );
  const oneOf = kinds.map((_, i) => ({ $ref: `#/$defs/${i}` }));
  const schema = object({ list: { items: { oneOf } } }, { $defs: { ...kinds } });
  const list = Array.from({ length: 300 }, (_, i) => ({ kind: i % 25, note: "On the top shelf" }));
  expect((await tryTool({ inputSchema: schema, outputSchema: schema }, [{ list }])).outcomes).toEqual(["ok"]);
});

const dangling = { $ref: "#/$defs/Gone" };
const doubling = Object.fromEntries(
  Array.from({ length: 40 }, (_, i) => [i, i < 39 ? { allOf: Array(2).fill({ $ref: `#/$defs/${i + 1}` }) } : {}]),
);

describe("a fault in a server's schema", () => {
  test.each([
    [dangling, "points to nothing"],
    [{ not: dangling }, "points to nothing"],
    [{ not: { $ref: "#/$defs/broken" } }, "points to nothing"],
    [{ oneOf: [dangling, dangling] }, "one more fault"],
    [{ $ref: "#/%" }, "points to nothing"],
    [{ $ref: "#/properties/v" }, "leads in a circle"],
    [{ $ref: "#/$defs/0" }, "over 5000 schemas"],
    [{ pattern: "\\p{L}".repeat(600) }, "not a regular expression"],
    [{ type: "int" }, "type: must be one of"],
    [{ maxProperties: -1 }, "must be a whole number"],
    [{ pattern: "(?i)[[:alpha:]]++" }, "not a regular expression"],
    [{ patternProperties: { "(": {} }, additionalProperties: false }, "not a regular expression"],
    ["string", "must be a schema"],
  ])("of kind %# loosens that part alone, with one warning", async (v, reason) => {
    const inputSchema = object({ v, n: number }, { $defs: { ...doubling, broken: dangling } });
    const { outcomes, warnings } = await tryTool({ inputSchema }, [{ v: { a: 1 } }, { v: "a" }, { n: "1" }]);
    expect(outcomes).toEqual(["ok", "ok", "invalid"]);
    expect(warnings).toEqual([expect.stringMatching(new RegExp(`^tools.probe: has a faulty schema.*${reason}`))]);
  });

  test("leaves in force the negations that do not depend on it", async () => {
    const inputSchema = object(
      { v: dangling, env: { not: { const: "prod" } } },
      { if: { required: ["a"] }, else: { required: ["b"] } },
    );
    const { outcomes } = await tryTool({ inputSchema }, [{ a: 1, env: "test" }, { a: 1, env: "prod" }, {}]);
    expect(outcomes).toEqual(["ok", "invalid", "invalid"]);
  });

  test("that points to another document fetches nothing", async () => {
    let requests = 0;
    const { url } = await listen((_, response) => response.end(JSON.stringify({ requests: ++requests })));
    const { outcomes, warnings } = await tryTool({ inputSchema: object({ v: { $ref: url } }, { $schema: url }) }, [
      { v: 1 },
    ]);
    expect([outcomes, warnings, requests]).toEqual([["ok"], [expect.stringContaining("never fetched")], 0]);
  });

  const deep = JSON.parse(`${'{"items":'.repeat(1000)}{}${"}".repeat(1000)}`);
  const listed = [
    { name: "sound", inputSchema: object({ n: number }) },
    { name: "bad_output", inputSchema: object({}), outputSchema: object({ inner: dangling }) },
    { name: "no_schema", description: null },
    { name: "no_type", inputSchema: { properties: {}, required: true } },
    { name: "no_object", inputSchema: text },
    { name: "deep", inputSchema: object({ deep }), outputSchema: deep },
    { name: "serialized_zod", inputSchema: { type: "object", "~standard": { vendor: "zod", version: 1 } } },
    { name: "bare_properties", inputSchema: { amount: number } },
    { description: "No name" },
  ];

  test("stops none of the server's tools", async () => {
    const tools = await toolsOf(listed);
    const { run, events } = caller([Object.keys(tools).map((tool) => ({ tool }))], {
      tools,
      rules: [{ id: "r", on: "sound", require: "!has(args.n)" }],
    });
    expect((await run()).calls.map((call) => call.outcome)).toEqual(Array(8).fill("ok"));
    expect(
      events.filter((event) => event.code === "schema_loosened").map(({ message }) => message.split(":")[0]),
    ).toEqual(["tools.bad_output", "tools.no_object", "tools.deep", "tools.serialized_zod", "tools.bare_properties"]);
  });

  test.each([
    { on: "bad_output", require: "true" },
    { on: "sound", require: 'called("bad_output")' },
    { on: "sound", require: 'fresh("bad_output").inner == 1' },
    { after: "sound", call: "bad_output" },
  ])("stops an agent whose rule names the tool: %j", async (rule) => {
    const tools = await toolsOf(listed, { readOnly: ["bad_output"] });
    const message =
      'bad_output has a faulty schema, which a rule could not rely on. output.properties.inner.$ref: "#/$defs/Gone"';
    expect(() => agent({ model: scripted([]), tools, rules: [{ id: "r", ...rule }] })).toThrow(message);
  });

  test("leaves the tool under the rules on its tags", async () => {
    const tools = await toolsOf(listed, { tags: { loose: ["bad_output"] } });
    const { run } = caller([{ tool: "bad_output" }], {
      tools,
      rules: [{ id: "r", on: "tag:loose", require: "false" }],
    });
    expect((await run()).calls[0].outcome).toBe("denied");
  });
});

describe("the user's own schema", () => {
  const withInput = (input: object) => ({ probe: { description: "", input, run: () => "ran" } });

  test.each([
    [{ type: "object", requierd: ["a"] }, 'requierd: unknown keyword. Did you mean "required"?'],
    [object({ a: { type: "strng" } }), '"strng" is not a type'],
    [object({ a: { ...text, required: true } }), "a.required: must be a list"],
    [object({ a: matching("(") }), "a.pattern: is not a regular expression"],
    [object({ a: { minimum: "low" } }), "a.minimum: must be a number"],
    [object({ a: dangling }), "points to nothing"],
  ])("is refused for a slip: %j", (input, message) => {
    expect(() => agent({ model: scripted([]), tools: withInput(input) })).toThrow(message);
  });

  test("has every keyword enforced, whichever draft it names", async () => {
    const properties = { short, day: { format: "date" }, map: { propertyNames: { maxLength: 1 }, minProperties: 1 } };
    const tools = withInput(object(properties, { ...DRAFT_7, definitions: { text } }));
    const tries = [{ short: "a", map: { a: 1 } }, { short: "ab" }, { day: "soon" }, { map: { ab: 1 } }];
    const { calls } = await caller([tries.map((args) => ({ tool: "probe", args }))], { tools }).run();
    expect(calls.map((call) => call.outcome)).toEqual(["ok", "invalid", "invalid", "invalid"]);
  });
});
